"""The panel's section Earlier films: a worker's other films, and the last one in a second view."""

from __future__ import annotations

import datetime
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

import xraycad
from xraycad import scene
from xraycad.errors import InputError
from xraycad.scene import packages
from xraycad.scene.gui import dialogs, views
from xraycad.scene.gui.messages import Tone, fill_table, show_message
from xraycad.scene.gui.panel import Panel
from xraycad.scene.gui.runner import Runner
from xraycad.scene.identity import identity_of
from xraycad.scene.nodes import Node, is_present, recall
from xraycad.scene.tasks import Task, command_task

if TYPE_CHECKING:
    from xraycad.imaging.radiograph import Radiograph
    from xraycad.pneumo.surveillance.films import Archive, Film

_APART_MM = 1000  # from the plane of the case, whose overlays must not be drawn on another film


class EarlierFilmsSection:
    """The earlier film is a hidden node that is never saved, screened or graded."""

    def __init__(self, panel: Panel) -> None:
        self._panel, self._ui = panel, panel.ui
        self.runner = Runner(None, self._ui.historyProblemLabel)
        self.filmRunner = Runner(None, self._ui.historyProblemLabel)
        self.pageRunner = Runner(None, self._ui.historyProblemLabel)
        self._archive: Archive | None = None
        self._source: Any = None  # the files from which the archive is, or is being, read
        self._atCase: tuple[Node, list[int]] = (None, [])  # with the times of the sheets then
        self._wanted: Film | None = None
        self._node: Node = None
        panel.onClick(self._ui.historyButton, self._listWorkers, self.pageRunner)

    def refresh(self, *, blind: bool) -> None:
        """List the films. A blind reader sees neither results nor readings."""
        ui, rows = self._ui, []
        ui.historyButton.setEnabled(
            bool(ui.historyPath.currentPath) and not ui.blindCheckBox.checked
        )
        films = self._films
        beingRead = self._own if films and self._atCase[1] != self._sheetTimes() else None
        for film in films:
            result = film.lead.text.removeprefix("Referral: ").capitalize()
            if film.score is not None:
                result += f" ({film.score:.2f})"
            reading = "" if film is beingRead else film.reading_text
            hidden = ["", ""] if blind else [result, reading]
            rows.append([str(film.date or ""), *hidden, film.result["device"]])
        fill_table(ui.filmsTable, rows)
        show_message(ui.historyLabel, *self._remark())

    def show(self) -> None:
        """Read the results if they have changed, and put the right film in the second view."""
        isWanted = self._panel.isOpen and self._ui.besideCheckBox.checked
        with self.runner.reporting():
            self._readIfChanged()
        wanted = self._earlier if isWanted else None
        if wanted is not self._wanted:
            self.release()
            self._wanted = wanted
            if wanted:
                self.filmRunner.start(lambda: Task(lambda _: wanted.read(), self._add), self._shown)
        views.show_beside(self._node if is_present(self._node) else None)

    def release(self) -> None:
        """Take the earlier film out of the scene."""
        self.filmRunner.cancel()
        node, self._node, self._wanted = self._node, None, None
        views.show_beside(None)
        if is_present(node):
            slicer.mrmlScene.RemoveNode(node)

    @property
    def _own(self) -> Film | None:
        """The panel's film among the results."""
        volumeNode = self._panel.volume
        if not (self._archive and volumeNode and (file := recall(volumeNode, "file"))):
            return None
        return self._archive.film_at(
            Path(file), identity_of(volumeNode)["patient"], identity_of(volumeNode)["date"]
        )

    @property
    def _films(self) -> list[Film]:
        if not (self._archive and self._panel.volume):
            return []
        typed, own = self._ui.patientEdit.text.strip(), self._own
        if typed != self._panel.defaultPatient():
            return self._archive.films_of_code(typed)
        if own:
            return self._archive.films_with(own)
        return self._archive.films_of_id(identity_of(self._panel.volume)["patient"])

    @property
    def _earlier(self) -> Film | None:
        if not (films := self._films):
            return None
        from xraycad.pneumo.surveillance.films import earlier_than

        date = (own := self._own) and own.date
        with suppress(ValueError):
            date = datetime.date.fromisoformat(identity_of(self._panel.volume)["date"])
        return earlier_than(date or None, films)

    def _remark(self) -> tuple[str, Tone]:
        if self.runner.doing:
            return _("Reading the results..."), Tone.PLAIN
        if not (self._archive and self._panel.volume):
            return "", Tone.PLAIN
        if (earlier := self._earlier) is None:
            return _("These results hold no film of this worker with an earlier date."), Tone.PLAIN
        if (own := self._own) and not own.has_device_of(earlier):
            text = _(
                "The film of {date} is from another device, so the two can look and score "
                "differently."
            )
            return text.format(date=earlier.date), Tone.REVIEW
        return _("The last earlier film is from {date}.").format(date=earlier.date), Tone.PLAIN

    def _sheets(self) -> list[Path]:
        """The sheets that worklists have written next to their results, and the chosen one."""
        sheets = sorted(Path(self._ui.historyPath.currentPath).glob("*-readings.csv"))
        chosen = Path(self._panel.study.sheet)
        return [*(s for s in sheets if s != chosen), *([chosen] if chosen.is_file() else [])]

    def _sheetTimes(self) -> list[int]:
        return [sheet.stat().st_mtime_ns for sheet in self._sheets()]

    def _readIfChanged(self) -> None:
        """New readings count only at the next case, or each key press would start this."""
        folder, source = self._ui.historyPath.currentPath, None
        if folder and self._panel.isOpen:
            tables = (*Path(folder).glob("results.csv"), *Path(folder).glob("*/results.csv"))
            results = folder, self._sheets(), [table.stat().st_mtime_ns for table in tables]
            isSame = self._source and self._source[0] == results
            if self._atCase[0] is not self._panel.volume or not isSame:
                self._atCase = self._panel.volume, self._sheetTimes()
            source = results, self._atCase[1]
        if source == self._source or (folder and not self._panel.isOpen):
            return
        self._source, self._archive = source, None
        self.runner.cancel()
        if source:
            packages.ensure(packages.CSV + packages.WAVELETS)
            from xraycad.pneumo.surveillance.films import Archive

            sheets = list(map(xraycad.Sheet, self._sheets()))
            self.runner.start(
                lambda: Task(lambda _: Archive.read([Path(folder)], sheets), self._keep),
                self._shown,
            )

    def _keep(self, archive: Archive) -> None:
        self._archive = archive

    def _add(self, radiograph: Radiograph) -> None:
        assert self._wanted
        name = _("Earlier film of {date}").format(date=self._wanted.date)
        self._node = node = scene.radiographs.add_radiograph(radiograph, name)
        node.SetOrigin(0, 0, _APART_MM)
        node.SetHideFromEditors(True)
        for part in (node, node.GetDisplayNode()):
            part.SetSaveWithScene(False)

    def _shown(self, _result: None) -> None:
        self._panel.present()

    def _listWorkers(self) -> None:
        if not (folder := Path(self._ui.historyPath.currentPath).absolute()).is_dir():
            raise InputError(_("Choose the folder that holds the results."))
        words: list[str | Path] = ["pneumo", "history", folder, "--out", folder / "history"]
        for sheet in self._sheets():
            words += ["--readings", sheet]
        page = folder / "history/history.html"
        self.pageRunner.start(lambda: command_task(*words), lambda _: dialogs.open_page(page))
