"""The panel's Queue: stepping through the rows of the study sheet, and saving each one's marks."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from PeriapicalCADLib import point_lists, results
from PeriapicalCADLib.current_lesion import CurrentLesion
from xraycad import periapical, scene
from xraycad.errors import InputError, XRayCADError
from xraycad.output import cases_folder
from xraycad.scene import overlays, packages
from xraycad.scene.gui import dialogs
from xraycad.scene.gui.messages import Tone, show_message
from xraycad.scene.gui.panel import Panel
from xraycad.scene.nodes import Node, link, linked, recall, remember
from xraycad.scene.tasks import Task
from xraycad.status import Method

if TYPE_CHECKING:
    from xraycad.imaging.volume import Mask
    from xraycad.periapical.marking import OpenRow
    from xraycad.periapical.segmentation.seeds import Seeds
    from xraycad.periapical.sheet import LesionRow
    from xraycad.study.io.rows import Row

DIAGNOSES = ("", "cyst", "granuloma")


class QueueSection:
    """Each row gets a volume node of its own, which keeps the row and what was last saved in it.

    The parameter node keeps the position in the sheet.
    """

    def __init__(self, panel: Panel, lesion: CurrentLesion) -> None:
        self._panel, self._lesion, self._ui = panel, lesion, panel.ui
        panel.onClick(self._ui.scansButton, self._addScans, panel.study.runner)
        panel.onClick(self._ui.anotherButton, self._addAnother, panel.study.runner)
        self._ui.patientEdit.connect("editingFinished()", self.saveCells)
        self._ui.referenceComboBox.connect("activated(int)", self._onDiagnosis)

    @property
    def row(self) -> OpenRow | None:
        """The row of the panel's scan, if that scan came from the queue."""
        stored = recall(self._panel.volume, "row")
        return stored and periapical.marking.OpenRow(**stored)

    @property
    def isInChosenSheet(self) -> bool:
        """Whether the panel's scan is a row of the sheet that is chosen now."""
        row = self.row
        return row is not None and Path(row.sheet) == Path(self._panel.study.sheet)

    def refresh(self) -> None:
        """Show the position, and whether the marks are saved."""
        ui, panel = self._ui, self._panel
        sheet, place, count = recall(panel.state, "place", ("", -1, 0))
        ui.stepFrame.setVisible(Path(panel.study.sheet).is_file())
        isThere = sheet == panel.study.sheet and (panel.volume is None or bool(self.row))
        position = _("Row {number} of {count}").format(number=place + 1, count=count)
        ui.placeLabel.setText(position if isThere and count else _("Queue"))
        ui.anotherButton.setEnabled(self.isInChosenSheet)
        if problem := recall(panel.volume, "notSaved"):
            show_message(ui.savedLabel, problem, Tone.ERROR)
        elif (row := self.row) and self._lesion.row:
            message = _("The lesion is saved in {sheet}.").format(sheet=Path(row.sheet).name)
            show_message(ui.savedLabel, message)
        else:
            show_message(ui.savedLabel, "")

    def step(self, by: int) -> None:
        """Open a neighbouring row. The first step goes to the first row that is not marked."""
        from xraycad.periapical.sheet import is_marked

        panel, rows = self._panel, self._rows()
        sheet, place, _count = recall(panel.state, "place", ("", -1, 0))
        if sheet != panel.study.sheet:
            place = next((n for n, row in enumerate(rows) if not is_marked(row)), 0)
        elif (left := recall(panel.state, "leftAt")) is not None:
            place = left + (by > 0)
        elif 0 <= place + by < len(rows):
            place += by
        elif self.row:
            end = _("This is the last row.") if by > 0 else _("This is the first row.")
            panel.runner.say(end, Tone.INFO)
            return
        self._open(rows, min(max(place, 0), len(rows) - 1))
        remember(panel.state, "leftAt", None)

    def save(self) -> None:
        """Put the lesion that the panel shows in its row, if it has changed."""
        volumeNode = self._panel.volume
        if self.row and _placeOf(volumeNode) != recall(volumeNode, "placeInFile"):
            self._giveUp(
                _(
                    "This scan was moved or resized, so its marks no longer fit its file and are "
                    "not saved. Give a voxel size in the sheet's column voxel_size instead."
                )
            )
        hasLesions = scene.segments.segment_ids(results.lesionsOf(volumeNode))
        if hasLesions and not self._lesion.segment[1]:
            return  # none of them is chosen, which is no reason to clear the row
        with self._saving():
            if (row := self.row) and _digest(marks := self._marks()) != recall(volumeNode, "saved"):
                stem, grid = Path(recall(volumeNode, "stem")), scene.geometry.grid_of(volumeNode)
                remember(volumeNode, "row", asdict(row.with_marks(marks, stem, grid)))
                remember(volumeNode, "saved", _digest(marks))
            self._putCells()

    def saveCells(self) -> None:
        """Put the patient, and any diagnosis that the user has chosen, in the row."""
        if not recall(self._panel.volume, "notSaved"):
            with self._saving():
                self._putCells()

    def checkRestoredRow(self) -> None:
        """The sheet may have gone on since a scene was saved, and then the sheet is right."""
        state = self._panel.state
        last = linked(state, "case")
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            if node != last and recall(node, "row"):  # from the scene to which this one was added
                _release(node)
        stored = recall(last, "row")
        if stored and not periapical.marking.OpenRow(**stored).is_unchanged():
            message = _(
                "This scan's row has changed since the scene was saved. Next opens it again."
            )
            self._giveUp(message)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        problem = ""
        try:
            yield
        except XRayCADError as error:
            problem = _("The lesion is not saved. {cause}").format(cause=error)
        if self.row:
            remember(self._panel.volume, "notSaved", problem)
        self.refresh()

    def _putCells(self) -> None:
        from xraycad.periapical.sheet import anatomy_cells

        if (row := self.row) is None:
            return
        volumeNode, cells = self._panel.volume, {}
        if (patient := self._ui.patientEdit.text.strip()) != row.cells["patient"]:
            cells["patient"] = patient
        if self.isInChosenSheet and (
            diagnosis := DIAGNOSES[self._ui.referenceComboBox.currentIndex]
        ):
            cells["diagnosis"] = diagnosis
        anatomy = self._lesion.anatomy
        before, now = (
            anatomy_cells(**one) for one in (recall(volumeNode, "anatomy", anatomy), anatomy)
        )
        cells |= {name: cell for name, cell in now.items() if cell != before[name]}
        if cells:
            remember(volumeNode, "row", asdict(row.with_cells(**cells)))
            remember(volumeNode, "anatomy", anatomy)

    def _onDiagnosis(self, index: int) -> None:
        """Going back to the first choice gives the row what it had when it was opened."""
        volumeNode, row = self._panel.volume, self.row
        if index:
            self.saveCells()
        elif row and self.isInChosenSheet and not recall(volumeNode, "notSaved"):
            with self._saving():
                row.with_cells(diagnosis=recall(volumeNode, "diagnosisInSheet"))

    def _giveUp(self, message: str) -> None:
        """Leave the open row's scan in the scene as an ordinary one. Next opens the row again."""
        state = self._panel.state
        _release(linked(state, "case"))
        link(state, "case", None)
        remember(state, "leftAt", recall(state, "place")[1] - 1)
        self._panel.runner.say(message, Tone.REVIEW)

    def _marks(self) -> Mask | Seeds | None:
        """A sheet has no column for k or the method, so only a mask can keep their effect."""
        lesion, (node, segmentID) = self._lesion, self._lesion.segment
        isUsual = self._ui.kSlider.value == 1 and self._panel.method is Method.DEFAULT
        if lesion.followsClicks and lesion.points.isComplete and (isUsual or not segmentID):
            return point_lists.seedsOf(lesion.points.node)
        if not segmentID:
            return None
        if not (mask := scene.segments.mask_of(node, segmentID)).voxels.any():
            raise InputError(_("Its segment is empty. Paint it, or press Delete."))
        needsReview = scene.segments.needs_review(node, segmentID)
        if lesion.followsClicks:
            needsReview = lesion.result is None or bool(lesion.result.segmentation_reasons)
        return replace(mask, needs_review=needsReview)

    def _rows(self) -> list[Row]:
        sheet = Path(self._panel.study.sheet)
        if sheet.suffix.lower() != ".csv":
            raise InputError(_("The queue saves into its sheet. Save the sheet as a .csv file."))
        packages.ensure(packages.CSV)
        return periapical.marking.rows_to_mark(sheet)

    def _requireSaved(self) -> None:
        """The open row's scan is about to leave the scene, with its lesion."""
        panel = self._panel
        self._lesion.stopMarking()
        if self.row and panel.runner.doing:
            raise InputError(_("Wait until the lesion is measured, or press Cancel."))
        last = linked(panel.state, "case")
        node = results.lesionsOf(last)
        segmentIDs = scene.segments.segment_ids(node)
        isEdited = any(scene.segments.is_edited(node, ID) for ID in segmentIDs)
        if last and (isEdited or recall(last, "notSaved")):
            panel.choose(last)
            if len(segmentIDs) > 1:
                raise InputError(_("A row holds only one lesion. Delete the other segments."))
            if not self._lesion.segment[1]:
                self._lesion.chooseFirstIn(node)
            self.save()
            if problem := recall(last, "notSaved"):
                raise InputError(problem)

    def _open(self, rows: list[Row], place: int) -> None:
        from xraycad.periapical.sheet import LesionRow

        panel, sheet = self._panel, Path(self._panel.study.sheet)
        self._requireSaved()
        remember(panel.state, "place", (panel.study.sheet, place, len(rows)))
        if last := linked(panel.state, "case"):
            panel.choose(None)
            link(panel.state, "case", None)
            _release(last)
            if not overlays.has_foreign_overlays(last):
                overlays.remove_with_overlays(last)

        def prepare() -> Task[Any]:
            lesionRow = LesionRow.of_any(rows[place])
            return Task(
                lambda _: (scene.volumes.in_memory(lesionRow.volume()), lesionRow.marks()),
                lambda read: self._show(sheet, rows[place], lesionRow, *read),
            )

        panel.load(prepare, lambda _: self._lesion.update(lambda _: self._lesion.centreViews()))

    def _show(self, sheet: Path, row: Row, read: LesionRow, volume: Any, marks: Any) -> None:
        panel, lesion = self._panel, self._lesion
        if marks and not isinstance(marks, periapical.Seeds):
            marks = volume.placed(marks)
            marks = marks.on(volume.grid.cropped(volume.grid.box_around(marks.grid.corners_lps())))
        volumeNode = scene.volumes.add_from_file(volume, read.scan)
        remember(
            volumeNode,
            "anatomy",
            {"jaw_direction": read.jaw_direction_lps, "expansion": read.expansion},
        )
        link(panel.state, "case", volumeNode)
        remember(volumeNode, "scanner", row["scanner"])
        if row["patient"]:
            remember(volumeNode, "patientEdit", row["patient"])
        panel.choose(volumeNode)
        self._ui.methodComboBox.setCurrentIndex(0)  # with which the clicks were saved
        if isinstance(marks, periapical.Seeds):
            lesion.choose(None, "", point_lists.addList(volumeNode, marks))
        elif marks:
            lesion.choose(*results.addLesion(volumeNode, marks))
        lesion.reset()
        # A new name on each visit, so that no earlier file is ever overwritten.
        stem = cases_folder(sheet) / f"marks-{secrets.token_hex(6)}"
        remember(volumeNode, "stem", str(stem))
        remember(volumeNode, "placeInFile", _placeOf(volumeNode))
        remember(volumeNode, "diagnosisInSheet", row["diagnosis"])
        remember(volumeNode, "saved", _digest(self._marks()))
        remember(volumeNode, "row", asdict(periapical.marking.OpenRow.of(sheet, row)))

    def _addScans(self) -> None:
        panel, runner = self._panel, self._panel.study.runner
        if not (folder := dialogs.ask_for_folder(_("Choose a folder of scans"))):
            return
        packages.ensure(packages.CSV)
        if not panel.study.sheet:
            self._ui.sheetPath.currentPath = f"{folder}-study.csv"
        sheet = Path(panel.study.sheet)

        def done(count: int) -> None:
            runner.say(_("{count} scans were added. Press Next to mark them.").format(count=count))
            panel.refresh()

        add = periapical.marking.add_scans
        runner.start(lambda: Task(lambda progress: add(sheet, folder, progress), int), done)

    def _addAnother(self) -> None:
        """The new row is the last, so the next step goes on from the row that was left."""
        state, row = self._panel.state, self.row
        assert row
        self._requireSaved()
        row.add_another()
        if recall(state, "leftAt") is None:
            remember(state, "leftAt", recall(state, "place")[1])
        self._open(rows := self._rows(), len(rows) - 1)


def _release(volumeNode: Node) -> None:
    """Make a scan an ordinary one, which belongs to no row."""
    for key in ("row", "notSaved"):
        remember(volumeNode, key, None)


def _placeOf(volumeNode: Node) -> list[list[float]] | None:
    with suppress(InputError):  # a non-linear transform
        return scene.geometry.grid_of(volumeNode).corners_lps().round(2).tolist()
    return None


def _digest(marks: Mask | Seeds | None) -> str:
    if marks is None:
        return ""
    return marks.to_markups() if isinstance(marks, periapical.Seeds) else marks.digest
