"""PneumoCAD for the console and for its panel."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import xraycad
from PneumoCADLib import results
from PneumoCADLib.results import ScreeningResult
from xraycad import pneumo, scene
from xraycad.errors import InputError
from xraycad.progress import Progress
from xraycad.scene import packages
from xraycad.scene.logic import File, StudyLogic, case_stem
from xraycad.scene.nodes import Node, recall, remember, source_file
from xraycad.scene.tasks import Task

if TYPE_CHECKING:
    from xraycad.pneumo.readings.grades import Grades
    from xraycad.study.batch.results import BatchSummary


class PneumoCADLogic(StudyLogic):
    """PneumoCAD for scripts. The methods take nodes, and put their results in the scene.

    A method whose name ends in `Task` prepares the same work without running it.

    ```
    logic = slicer.util.getModuleLogic("PneumoCAD")
    result = logic.screen(logic.loadSample(), model="demo")
    print(result.score, result.status)
    ```
    """

    ENGINE = "pneumo"

    def loadSample(self) -> Node:
        """Add a chest phantom with small opacities to the scene, and return its volume node."""
        node = scene.radiographs.add_radiograph(
            pneumo.simulation.sample().radiograph, "Chest phantom"
        )
        remember(node, "sample", True)
        return node

    def load(self, path: File) -> Node:
        """Load a radiograph into the scene, with the same reader as the command.

        Args:
            path: a DICOM, PNG, JPEG or TIFF file.

        Returns:
            The new volume node.

        Raises:
            InputError: if the file cannot be read.
        """
        return self.loadTask(path).run()

    def loadTask(self, path: File) -> Task[Node]:
        """See `load`."""
        from xraycad.imaging.fingerprint import fingerprint

        def show(radiograph: xraycad.Radiograph) -> Node:
            node = scene.radiographs.add_radiograph(radiograph, Path(path).stem, Path(path))
            remember(node, "fingerprint", fingerprint(radiograph.pixels))
            return node

        return Task(lambda _: xraycad.read_radiograph(path), show)

    def screen(self, volumeNode: Node, **options: Any) -> ScreeningResult:
        """Check a radiograph and measure its six lung zones. With a model, also score them.

        If the user has corrected the lungs or the zones in Segment Editor, those are used.

        Args:
            volumeNode: the radiograph, as a grey or an RGB volume.
            **options: `model`, `method`, `scanner`, `pixel_size_mm` and `inverted`, as in
                `xraycad.pneumo.screen`. `lungsNode` is your own segmentation of the lungs.

        Returns:
            The result, with its segmentation of the zones and its table.

        Raises:
            InputError: if the volume is not a single image, or an option is not valid.
        """
        return self.screenTask(volumeNode, **options).run()

    def screenTask(
        self, volumeNode: Node, *, lungsNode: Node = None, blind: bool = False, **options: Any
    ) -> Task[ScreeningResult]:
        """See `screen`. If `blind`, the zones are not coloured by their scores."""
        radiograph = scene.radiographs.radiograph_of(volumeNode)
        packages.ensure(packages.WAVELETS)
        lungsNode = lungsNode or results.userLungs(volumeNode)
        lungs = results.labelImage(lungsNode, volumeNode) if lungsNode else None

        def compute(progress: Progress) -> tuple[Any, Any]:
            screening = pneumo.screen(radiograph, lungs=lungs, progress=progress, **options)
            return screening, screening.zone_image

        return Task(
            compute,
            lambda found: results.show(found[0], found[1], volumeNode, blind=blind),
            (volumeNode,),
        )

    def editableLungs(self, volumeNode: Node) -> Node:
        """Make a segmentation of the two lungs. After it is edited, `screen` uses it.

        Args:
            volumeNode: the radiograph.

        Returns:
            The segmentation node. Its segments are empty if no lungs have been found yet.
        """
        return results.editableLungs(volumeNode)

    def addToStudy(
        self,
        volumeNode: Node,
        sheet: File,
        patient: str,
        reading: Grades | str,
        reader: str = "",
        **overrides: Any,
    ) -> None:
        """Add a radiograph, with any corrected lungs, to a sheet for `train`.

        Args:
            volumeNode: the radiograph.
            sheet: the .csv sheet. This reader's row for the radiograph is added or replaced.
            patient: the code of the patient.
            reading: the reader's `Grades`, or an ILO code, a GBZ stage, "yes" or "no".
            reader: the name of the reader.
            **overrides: `pixel_size_mm`, `inverted` and `scanner`, as in `screen`.

        Raises:
            InputError: if the sheet is not a .csv file, or the patient or reading is not valid.
            OutputError: if the sheet cannot be written.
        """
        from xraycad.pneumo.readings.sheet_entry import add_radiograph

        radiograph = scene.radiographs.radiograph_of(volumeNode)
        lungs = results.userLungs(volumeNode)
        stem, image, fingerprint = self._caseFiles(volumeNode, sheet, patient)
        mask = results.labelImage(lungs, volumeNode) if lungs else None
        case = {"image": image, "patient": patient.strip(), "reader": reader.strip()}
        add_radiograph(Path(sheet), stem, radiograph, mask, case, reading, fingerprint, **overrides)

    def savedGrades(self, volumeNode: Node, sheet: File, reader: str) -> tuple[Grades | None, str]:
        """Read the grades that a reader has saved for a radiograph.

        Args:
            volumeNode: the radiograph.
            sheet: the .csv sheet.
            reader: the name of the reader.

        Returns:
            The grades and the patient's code, or None and "" if the sheet has no such row.

        Raises:
            InputError: if a cell of that row cannot be understood.
        """
        if Path(sheet).suffix.lower() != ".csv" or not Path(sheet).is_file():
            return None, ""
        _stem, image, fingerprint = self._caseFiles(volumeNode, sheet, "any")
        return pneumo.Grades.load(Path(sheet), image, reader, fingerprint)

    def restoreCase(self, volumeNode: Node, sheet: File) -> None:
        """Give a radiograph the patient and the corrections that a sheet holds for it.

        What the user has entered for this node is kept.

        Args:
            volumeNode: the radiograph.
            sheet: the .csv sheet.

        Raises:
            InputError: if a cell of its rows, or the lung mask that they name, cannot be read.
        """
        from xraycad.pneumo.readings.sheet_entry import saved_case

        if Path(sheet).suffix.lower() == ".csv" and Path(sheet).is_file():
            _stem, image, fingerprint = self._caseFiles(volumeNode, sheet, "any")
            results.restore(volumeNode, saved_case(Path(sheet), image, fingerprint))

    def saveReport(
        self, result: ScreeningResult, path: File, grades: Grades | None = None, **case: str
    ) -> None:
        """Write a printable HTML page about one radiograph.

        Args:
            result: the result of `screen`.
            path: the file to write.
            grades: the reader's grades, if they should be on the page.
            **case: the `patient`, if the page should name another code than the file's.

        Raises:
            OutputError: if the file cannot be written.
        """
        packages.ensure(packages.REPORTS)
        case = {"file": result.volumeNode.GetName()} | case
        pneumo.report.write_report(Path(path), result.screening, grades, case)

    def export(self, result: ScreeningResult, out: File) -> list[Path]:
        """Write a DICOM structured report and a picture of the zones, for a PACS.

        Args:
            result: the result of `screen`.
            out: the folder to write in. The files are named after the radiograph's file.

        Returns:
            The files that were written.

        Raises:
            InputError: if the radiograph did not come from a DICOM file that is still there.
            OutputError: if the files cannot be written, or would overwrite the user's work.
        """
        return self.exportTask(result, out).run()

    def exportTask(self, result: ScreeningResult, out: File) -> Task[list[Path]]:
        """See `export`."""
        from xraycad.pneumo.exports import write_exports

        radiograph = scene.radiographs.radiograph_of(result.volumeNode)
        if (image := source_file(result.volumeNode)) is None:
            raise InputError(
                f"A DICOM export must refer to its source image, but {result.volumeNode.GetName()} "
                "has no file. Open the radiograph's DICOM file."
            )
        packages.ensure(packages.DICOM_EXPORT)
        return Task(lambda _: write_exports(result.screening, radiograph, image, Path(out)), list)

    def screenFiles(self, paths: Any, out: File, **options: Any) -> BatchSummary:
        """Run `xraycad.pneumo.screen_files` in Slicer's own process. It can also `export`."""
        return self._engine().screen_files(paths, out, workers=xraycad.Workers(0), **options)

    def _caseFiles(self, volumeNode: Node, sheet: File, patient: str) -> tuple[Path, Path, str]:
        """The stem of a case's own files, its image, and the fingerprint of an original image."""
        from xraycad.imaging.fingerprint import fingerprint
        from xraycad.imaging.radiograph_files import file_fingerprint

        pixels = scene.radiographs.radiograph_of(volumeNode).pixels
        stem, original = case_stem(sheet, patient, fingerprint(pixels)), recall(volumeNode, "file")
        if not (original and Path(original).is_file()):
            return stem, stem.with_suffix(".nrrd"), ""
        if recall(volumeNode, "fingerprint") is None:  # Slicer's reader may give other grey values
            remember(volumeNode, "fingerprint", file_fingerprint(Path(original)))
        return stem, Path(original), recall(volumeNode, "fingerprint")
