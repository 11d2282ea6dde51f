"""Entering a reading from the keyboard."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from PneumoCADLib.reading import ReadingSection
from xraycad import pneumo
from xraycad.scene.gui.messages import Tone, show_message
from xraycad.scene.gui.panel import Panel

_ZONES_AS_SHOWN = ("RU", "LU", "RM", "LM", "RL", "LL")
_CLEAR = "0/0"


class GradeKeys:
    """Two keys give a profusion and one gives the quality. Then the next field gets the focus."""

    def __init__(self, panel: Panel, reading: ReadingSection) -> None:
        self._panel, self._reading = panel, reading
        self._ui = ui = panel.ui
        self._zones = [getattr(ui, f"zone{zone}ComboBox") for zone in _ZONES_AS_SHOWN]
        self._fields = [*self._zones, ui.overallComboBox, ui.qualityComboBox]
        self._first: tuple[str, Any] = ("", None)  # a half-typed profusion, and its field
        for key in "01234-+":
            panel.onKey(key, partial(self._type, key))
        panel.onKey("Z", lambda: ui.restButton.click())
        panel.onKey("Backspace", self._goBack)
        panel.onClick(ui.restButton, self._clearRest)
        self.forget()

    def forget(self) -> None:
        """Drop a half-typed profusion, so that it never passes to another case."""
        self._say("")

    def focusFirstBlank(self) -> None:
        """Give the focus to the first empty field. With none, no field keeps the focus."""
        blank = [field for field in self._fields if field.currentIndex == 0]
        if blank:
            blank[0].setFocus()
            self._ui.scrollArea.ensureWidgetVisible(self._ui.qualityComboBox, 0, 8)
        elif field := self._focused:
            field.clearFocus()

    @property
    def _focused(self) -> Any:
        return next((field for field in self._fields if field.hasFocus()), None)

    def _say(self, first: str, field: Any = None, problem: str = "") -> None:
        self._first = first, field
        hint = _("Type 1 0 for 1/0, or Z for 0/0 in the empty zones.")
        if first:
            hint = _("You have typed {first}/. Type the second part.").format(first=first)
        show_message(self._ui.keysLabel, problem or hint, Tone.ERROR if problem else Tone.PLAIN)

    def _type(self, key: str) -> None:
        blank = (field for field in self._fields if field.currentIndex == 0)
        if self._panel.volume is None or (field := self._focused or next(blank, None)) is None:
            return
        self._ui.readingSection.collapsed = False
        field.setFocus()
        first = self._first[0] if self._first[1] is field else ""
        if field is self._fields[-1]:
            if key in "1234":
                self._enter(field, int(key))
            else:
                self._say("", problem=_("The quality is a number from 1 to 4."))
        elif not first and key in "0123":
            self._say(key, field)
        elif (code := f"{first}/{key}") in pneumo.PROFUSIONS:
            self._enter(field, field.findText(code))
        else:
            self._say("", problem=_("{code} is not a profusion.").format(code=code.lstrip("/")))

    def _enter(self, field: Any, index: int) -> None:
        self.forget()
        field.setCurrentIndex(index)
        following = self._fields[self._fields.index(field) + 1 :]
        if following:
            following[0].setFocus()
        else:
            field.clearFocus()

    def _goBack(self) -> None:
        """Take back a half-typed profusion, or else clear the previous field."""
        if self._panel.volume and not self._first[0]:
            focused = self._focused
            place = self._fields.index(focused) if focused else len(self._fields)
            if filled := [field for field in self._fields[:place] if field.currentIndex]:
                filled[-1].setCurrentIndex(0)
                filled[-1].setFocus()
        self.forget()

    def _clearRest(self) -> None:
        """The overall profusion is the reader's judgement, unless every zone is clear."""
        self._ui.readingSection.collapsed = False
        blank = [field for field in self._zones if field.currentIndex == 0]
        if all(field.currentText in ("", _CLEAR) for field in self._zones):
            blank += [self._fields[-2]] if self._fields[-2].currentIndex == 0 else []
        self._reading.enter(blank, _CLEAR)
        self.forget()
        self.focusFirstBlank()
