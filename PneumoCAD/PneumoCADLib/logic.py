"""PneumoCAD for the console and for its panel."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import xraycad
from PneumoCADLib import results
from PneumoCADLib.results import ScreeningResult
from xraycad import pneumo, scene
from xraycad.progress import Progress
from xraycad.scene import packages
from xraycad.scene.logic import File, StudyLogic, case_stem
from xraycad.scene.nodes import Node, recall, remember
from xraycad.scene.tasks import Task

if TYPE_CHECKING:
    from xraycad.pneumo.readings.gbz import Grades


class PneumoCADLogic(StudyLogic):
    """Nodes in, and nodes and typed results out. Each `...Task` is its method, not yet run.

    ```
    logic = slicer.util.getModuleLogic("PneumoCAD")
    result = logic.screen(logic.loadSample(), model="demo")
    print(result.score, result.status)
    ```
    """

    ENGINE = "pneumo"

    def loadSample(self) -> Node:
        """A chest phantom with small opacities in its upper and middle zones."""
        node = scene.radiographs.add_radiograph(
            pneumo.simulation.sample().radiograph, "Chest phantom"
        )
        remember(node, "sample", True)
        return node

    def load(self, path: File) -> Node:
        """A radiograph, read as the command reads it."""
        return self.loadTask(path).run()

    def loadTask(self, path: File) -> Task[Node]:
        """See `load`."""
        return Task(
            lambda _: xraycad.read_radiograph(path),
            lambda radiograph: scene.radiographs.add_radiograph(
                radiograph, Path(path).stem, Path(path)
            ),
        )

    def screen(self, volumeNode: Node, **options: Any) -> ScreeningResult:
        """Check a radiograph, measure its six zones and, with a model, score them.

        Args:
            volumeNode: the radiograph, grey or RGB.
            options: `model`, `method`, `scanner`, `pixel_size_mm` and `inverted`, as in
                `xraycad.pneumo.screen`, and `lungsNode`, a segmentation of the lungs. Lungs or
                zones that were corrected in Segment Editor are used without being named.
        """
        return self.screenTask(volumeNode, **options).run()

    def screenTask(
        self, volumeNode: Node, *, lungsNode: Node = None, **options: Any
    ) -> Task[ScreeningResult]:
        """See `screen`."""
        radiograph = scene.radiographs.radiograph_of(volumeNode)
        packages.ensure(packages.WAVELETS)
        lungsNode = lungsNode or results.userLungs(volumeNode)
        lungs = results.labelImage(lungsNode, volumeNode) if lungsNode else None

        def compute(progress: Progress) -> tuple[Any, Any]:
            screening = pneumo.screen(radiograph, lungs=lungs, progress=progress, **options)
            return screening, screening.zone_image

        return Task(
            compute, lambda found: results.show(found[0], found[1], volumeNode), (volumeNode,)
        )

    def editableLungs(self, volumeNode: Node) -> Node:
        """A segmentation of the two lungs. Once it is edited, `screen` uses it."""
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
        """Put a radiograph, with any corrected lungs, in a .csv sheet that `train` reads.

        Args:
            volumeNode: the radiograph.
            sheet: its row for this reader is added or replaced.
            patient: the patient's code.
            reading: the reader's `Grades`, or an ILO code, a GBZ stage, "yes" or "no".
            reader: their name.
            overrides: `pixel_size_mm` and `inverted`, as in `screen`.
        """
        from xraycad.pneumo.readings.sheet_entry import add_radiograph

        radiograph = scene.radiographs.radiograph_of(volumeNode)
        lungs = results.userLungs(volumeNode)
        stem, image = self._caseFiles(volumeNode, sheet, patient)
        mask = results.labelImage(lungs, volumeNode) if lungs else None
        case = {"image": image, "patient": patient.strip(), "reader": reader.strip()}
        add_radiograph(Path(sheet), stem, radiograph, mask, case, reading, **overrides)

    def savedGrades(self, volumeNode: Node, sheet: File, reader: str) -> tuple[Grades | None, str]:
        """The grades and the patient that a reader has entered for a radiograph in a sheet."""
        if Path(sheet).suffix.lower() != ".csv" or not Path(sheet).is_file():
            return None, ""
        return pneumo.Grades.load(Path(sheet), self._caseFiles(volumeNode, sheet, "any")[1], reader)

    def saveReport(self, result: ScreeningResult, path: File, grades: Grades | None = None) -> None:
        """One printable HTML page."""
        packages.ensure(packages.REPORTS)
        pneumo.report.write_report(Path(path), result.screening, grades)

    def _caseFiles(self, volumeNode: Node, sheet: File, patient: str) -> tuple[Path, Path]:
        """The stem of a case's own files, and its image: the original where there is one."""
        from xraycad.imaging.fingerprint import fingerprint

        pixels = scene.radiographs.radiograph_of(volumeNode).pixels
        stem, original = case_stem(sheet, patient, fingerprint(pixels)), recall(volumeNode, "file")
        kept = original and Path(original).is_file()
        return stem, Path(original) if kept else stem.with_suffix(".nrrd")
