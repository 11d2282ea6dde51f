"""The panel's Reading section, which shows a reader's grades and saves each change."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from PneumoCADLib import results
from PneumoCADLib.ilo_form import IloForm
from xraycad import pneumo
from xraycad.errors import InputError, XRayCADError
from xraycad.scene.gui.messages import Tone, show_message, show_text
from xraycad.scene.gui.panel import Panel
from xraycad.scene.nodes import recall, remember

if TYPE_CHECKING:
    from xraycad.pneumo.readings.grades import Grades

_YES_OR_NO = ("", "yes", "no")


class ReadingSection:
    """The radiograph's node keeps each reader's grades, and which of them are not saved yet.

    Args:
        panel: gives the widgets, the chosen radiograph and the logic.
        changed: is called when the grades or the reader have changed.
    """

    def __init__(self, panel: Panel, changed: Callable[[], None]) -> None:
        self._panel, self._changed = panel, changed
        self._ui = ui = panel.ui
        self._loading, self._problem = False, ""
        self._shown: tuple[Any, str, str] = (None, "", "")  # the radiograph, sheet and reader
        self._saved: tuple[Grades | None, str] = (None, "")  # what that sheet holds
        self._zones = {zone: getattr(ui, f"zone{zone}ComboBox") for zone in pneumo.ZONES}
        profusions = (*self._zones.values(), ui.overallComboBox)
        for box in profusions:
            box.addItems(["", *pneumo.PROFUSIONS])
        for box in (*profusions, ui.qualityComboBox, ui.largeComboBox):
            box.connect("currentIndexChanged(int)", self._onEntered)
        for box in (ui.longAxisSpinBox, ui.shortAxisSpinBox):
            box.connect("valueChanged(double)", self._onEntered)
        self.form = IloForm(ui, self._onEntered)
        ui.aggregationCheckBox.connect("toggled(bool)", self._onEntered)
        for edit in (ui.readerEdit, ui.patientEdit):
            edit.connect("editingFinished()", self._onNamed)
        ui.referenceComboBox.addItems([_("As graded under Reading"), _("Positive"), _("Negative")])

    @property
    def grades(self) -> Grades:
        """The grades that have been entered so far."""
        ui = self._ui
        return pneumo.Grades(
            {zone: box.currentText for zone, box in self._zones.items() if box.currentText},
            ui.overallComboBox.currentText,
            ui.qualityComboBox.currentIndex,
            pneumo.LARGE_OPACITIES[ui.largeComboBox.currentIndex],
            (ui.longAxisSpinBox.value, ui.shortAxisSpinBox.value),
            ui.aggregationCheckBox.checked,
            **self.form.fields,
        )

    @property
    def isBlank(self) -> bool:
        """Whether nothing has been entered."""
        return bool(self.grades == pneumo.Grades({}))

    def refresh(self) -> None:
        """Load the grades if the radiograph, the sheet or the reader has changed."""
        if self._shown != self._chosen:
            self._load()
        label = self._ui.savedLabel
        show_text(self._ui.stageLabel, "" if self.isBlank else str(self.grades.stage()))
        show_message(self._ui.questionsLabel, "\n".join(self.grades.questions()), Tone.REVIEW)
        if self._problem:
            message = _("The grades are not saved. {cause}").format(cause=self._problem)
            show_message(label, message, Tone.ERROR)
        elif self.isBlank:
            show_message(label, "")
        elif self._isSaved:
            show_message(label, _("The grades are saved in the study sheet."))
        else:
            unsaved = _(
                "The grades are not saved. Enter the sheet, the patient and the reader, then press "
                "Add to study."
            )
            show_message(label, unsaved, Tone.REVIEW)

    def saveCorrections(self) -> None:
        """The row of a reading also holds the user's lungs, pixel size and polarity."""
        volumeNode = self._panel.volume
        saved = recall(volumeNode, "savedCorrections", results.NO_CORRECTIONS)
        if not self.isBlank and saved != results.corrections(volumeNode):
            self._onEntered()

    def enter(self, comboBoxes: list[Any], code: str) -> None:
        """Give several fields one profusion, and save the sheet only once."""
        self._loading = True
        for box in comboBoxes:
            box.setCurrentIndex(box.findText(code))
        self._loading = False
        self._onEntered()

    def addToStudy(self) -> None:
        """Save the grades, or a plain positive or negative."""
        self.refresh()
        yesOrNo = _YES_OR_NO[self._ui.referenceComboBox.currentIndex]
        if yesOrNo and (self.grades.overall or self.grades.large_opacity):
            raise InputError(_("The radiograph is graded, so choose 'As graded under Reading'."))
        if not yesOrNo and self.isBlank:
            raise InputError(
                _("Grade the radiograph under Reading, or choose Positive or Negative.")
            )
        self._save(yesOrNo or self.grades)
        self._panel.resetReferenceStandard()

    @property
    def _chosen(self) -> tuple[Any, str, str]:
        return self._panel.volume, self._panel.study.sheet, self._ui.readerEdit.text.strip()

    @property
    def _isSaved(self) -> bool:
        return self._saved == (self.grades, self._ui.patientEdit.text.strip())

    def _load(self) -> None:
        """Load this reader's grades, never another's. Any reader gets grades that have no name."""
        if self._shown[2] and self._shown[2] != self._chosen[2]:
            self._panel.resetReferenceStandard()
        self._shown = volumeNode, sheet, reader = self._chosen
        self._saved, self._problem = (None, ""), ""
        if volumeNode:
            with self._panel.runner.reporting():
                self._saved = self._panel.logic.savedGrades(volumeNode, sheet, reader)
        grades, patient = self._saved
        byReader = recall(volumeNode, "grades", {})
        if grades is None or reader in recall(volumeNode, "unsaved", []):
            grades = pneumo.Grades(**byReader.get(reader, byReader.get("", {"zones": {}})))
        self._fill(grades)
        if patient and recall(volumeNode, "patientEdit") is None:  # nobody has typed one
            self._ui.patientEdit.setText(patient)

    def _fill(self, grades: Grades) -> None:
        ui, self._loading = self._ui, True
        for zone, box in self._zones.items():
            box.setCurrentIndex(box.findText(grades.zones.get(zone, "")))
        ui.overallComboBox.setCurrentIndex(ui.overallComboBox.findText(grades.overall))
        ui.qualityComboBox.setCurrentIndex(grades.quality)
        ui.largeComboBox.setCurrentIndex(pneumo.LARGE_OPACITIES.index(grades.large_opacity))
        ui.longAxisSpinBox.setValue(grades.large_opacity_mm[0])
        ui.shortAxisSpinBox.setValue(grades.large_opacity_mm[1])
        ui.aggregationCheckBox.setChecked(grades.aggregation)
        self.form.fill(grades)
        self._loading = False

    def _onNamed(self) -> None:
        self._changed()
        if not self.isBlank and not self._isSaved:
            self._onEntered()

    def _onEntered(self, _value: Any = None) -> None:
        volumeNode, _sheet, reader = self._chosen
        if self._loading or volumeNode is None:
            return
        if self._shown[2] in ("", reader):  # else the widgets still hold the last reader's
            self._keep(unsaved=True)
            try:
                self._save(self.grades)
            except XRayCADError as error:
                self._problem = str(error)
        self._changed()

    def _keep(self, *, unsaved: bool) -> None:
        volumeNode, _sheet, reader = self._chosen
        byReader = {name: g for name, g in recall(volumeNode, "grades", {}).items() if name}
        remember(volumeNode, "grades", byReader | {reader: asdict(self.grades)})
        unsavedReaders = sorted(set(recall(volumeNode, "unsaved", [])) - {"", reader})
        if unsaved:
            unsavedReaders.append(reader)
        remember(volumeNode, "unsaved", unsavedReaders)

    def _withNewerGrades(self, grades: Grades) -> Grades:
        """Keep what another program has changed in this row since it was loaded."""
        newer, loaded = None, self._saved[0]
        with suppress(InputError):  # saving corrects a row that cannot be understood
            newer, _patient = self._panel.logic.savedGrades(*self._chosen)
        if newer is None or newer == loaded:
            return grades
        self._fill(merged := newer.with_changes(loaded or pneumo.Grades({}), grades))
        return merged

    def _save(self, reading: Grades | str) -> None:
        (volumeNode, sheet, reader), patient = self._chosen, self._ui.patientEdit.text.strip()
        if not isinstance(reading, str):
            reading = self._withNewerGrades(reading)
        overrides = results.overridesOf(volumeNode) | {"scanner": self._panel.scanner}
        self._panel.logic.addToStudy(volumeNode, sheet, patient, reading, reader, **overrides)
        remember(volumeNode, "savedCorrections", results.corrections(volumeNode))
        if not isinstance(reading, str):
            self._saved, self._problem = (reading, patient), ""
            self._keep(unsaved=False)
            self.refresh()
