"""PeriapicalCAD for the console and for its panel."""

from __future__ import annotations

from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xraycad
from PeriapicalCADLib import point_lists, results
from PeriapicalCADLib.results import LesionResult
from xraycad import periapical, scene
from xraycad.errors import InputError
from xraycad.progress import Progress
from xraycad.scene import packages
from xraycad.scene.logic import File, StudyLogic, case_stem
from xraycad.scene.nodes import Node, recall, remember, require
from xraycad.scene.tasks import Task

if TYPE_CHECKING:
    from xraycad.periapical.followup.volume_change import FollowUp
    from xraycad.periapical.lesion import Lesion
    from xraycad.periapical.segmentation.agreement import Agreement
    from xraycad.study.batch.results import BatchSummary
    from xraycad.study.batch.sheet_study import StudyResult
    from xraycad.study.export.content import Formats


class PeriapicalCADLogic(StudyLogic):
    """PeriapicalCAD for scripts. The methods take nodes, and put their results in the scene.

    A method whose name ends in `Task` prepares the same work without running it.

    ```
    logic = slicer.util.getModuleLogic("PeriapicalCAD")
    result = logic.segment(*logic.loadSample())
    print(result.volume_mm3, result.status)
    ```
    """

    ENGINE = "periapical"

    def loadSample(self) -> tuple[Node, Node]:
        """Add a jaw phantom to the scene, and return its volume node and its three clicks."""
        jaw = periapical.simulation.sample()
        volumeNode = scene.volumes.add_volume(jaw.volume, "Jaw phantom")
        remember(volumeNode, "sample", True)
        display = volumeNode.GetDisplayNode()
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(-200, 1800)
        return volumeNode, point_lists.addList(volumeNode, jaw.clicks)

    def load(self, path: File) -> Node:
        """Load a scan into the scene, with the same reader as the command.

        Args:
            path: a NRRD, NIfTI or MetaImage file, a DICOM folder, or one file of a DICOM series.

        Returns:
            The new volume node.

        Raises:
            InputError: if the scan cannot be read, or if its voxel size is unknown.
        """
        return self.loadTask(path).run()

    def loadTask(self, path: File) -> Task[Node]:
        """See `load`."""
        return Task(
            lambda _: scene.volumes.in_memory(xraycad.read_volume(path)),
            lambda volume: scene.volumes.add_from_file(volume, Path(path)),
        )

    def segment(self, volumeNode: Node, pointsNode: Node, **options: Any) -> LesionResult:
        """Segment and measure a lesion.

        Args:
            volumeNode: the scan.
            pointsNode: a point list with the centre alone, or with the centre, a point inside the
                lesion and a point outside it. Any further points have the label "inside" or
                "outside". A list with the centre alone gets the two points that are found.
            **options: `method`, `k`, `model`, `scanner` and `sensitivity`, as in
                `xraycad.periapical.segment`. `spacingChecked=True` confirms the node's voxel size.

        Returns:
            The lesion, with its segment and its table.

        Raises:
            InputError: if the scan, the points or the model cannot be used.
        """
        return self.segmentTask(volumeNode, pointsNode, **options).run()

    def segmentTask(
        self, volumeNode: Node, pointsNode: Node, *, spacingChecked: bool = False, **options: Any
    ) -> Task[LesionResult]:
        """See `segment`."""
        volume = scene.volumes.volume_of(volumeNode, spacing_checked=spacingChecked)
        require(pointsNode, "vtkMRMLMarkupsNode", "a list of one or three points")
        seeds = point_lists.seedsOf(pointsNode)

        def show(lesion: Lesion) -> LesionResult:
            if lesion.seeds and not seeds.has_spheres:
                point_lists.putFoundSpheres(pointsNode, lesion.seeds, seeds)
            return results.showSegmentation(lesion, volumeNode, pointsNode)

        return Task(
            lambda progress: _measured(
                periapical.segment_from_seeds(volume, seeds, progress=progress, **options)
            ),
            show,
            (volumeNode, pointsNode),
        )

    def withK(self, result: LesionResult, k: float) -> LesionResult:
        """Threshold a lesion at another likelihood ratio, and update its segment.

        Args:
            result: the result of `segment`.
            k: the threshold on the likelihood ratio, from 0.02 to 50.

        Returns:
            The new result.

        Raises:
            InputError: if k is out of range, or if the lesion was not segmented from clicks.
        """
        pointsNode = results.pointsFor(result.segmentationNode, result.segmentID)
        if pointsNode is None or result.lesion.probability_map is None:
            raise InputError("This lesion was not segmented from clicks, so k cannot be changed.")
        return results.showSegmentation(result.lesion.with_k(k), result.volumeNode, pointsNode)

    def measure(self, volumeNode: Node, node: Node, segmentID: str, **options: Any) -> LesionResult:
        """Measure an existing segment, and classify it if there is a model.

        Args:
            volumeNode: the scan.
            node: the segmentation node.
            segmentID: the ID of the segment.
            **options: `model`, `scanner` and `spacingChecked`, as in `segment`.

        Returns:
            The lesion, with its segment and its table.

        Raises:
            InputError: if the segment is empty or lies outside the scan.
        """
        return self.measureTask(volumeNode, node, segmentID, **options).run()

    def measureTask(
        self,
        volumeNode: Node,
        node: Node,
        segmentID: str,
        *,
        model: Any = None,
        scanner: str = "",
        spacingChecked: bool = False,
    ) -> Task[LesionResult]:
        """See `measure`."""
        volume = scene.volumes.volume_of(volumeNode, spacing_checked=spacingChecked)
        mask = scene.segments.mask_of(node, segmentID)
        mask = replace(mask, needs_review=scene.segments.needs_review(node, segmentID))
        return Task(
            lambda _: _measured(periapical.measure(volume, mask, model=model, scanner=scanner)),
            lambda lesion: results.showMeasurements(lesion, volumeNode, node, segmentID),
            (volumeNode, node),
        )

    def describe(self, result: LesionResult, **anatomy: Any) -> LesionResult:
        """Record what you know about a lesion's anatomy. It stays with the segment.

        Args:
            result: the result of `segment` or `measure`.
            **anatomy: `jaw_direction` and `expansion`, as in `Lesion.with_anatomy`. One that you
                leave out stays as it was.

        Returns:
            The new result.

        Raises:
            InputError: if the direction is not valid.
        """
        node, segmentID, volumeNode = result.segmentationNode, result.segmentID, result.volumeNode
        lesion = result.lesion.with_anatomy(
            **results.anatomyOf(node, segmentID, volumeNode) | anatomy
        )
        direction = lesion.jaw_direction_lps
        kept = {"jaw_direction": None if direction is None else direction.tolist()}
        results.setAnatomy(node, segmentID, kept | {"expansion": lesion.expansion})
        return results.showMeasurements(lesion, volumeNode, node, segmentID)

    def followUp(self, result: LesionResult, laterNode: Node, **options: Any) -> FollowUp:
        """Find a lesion again in a later scan, and show both segmentations on that scan.

        If the user has edited the later segmentation, it is measured as it is.

        Args:
            result: the result of `segment` or `measure` on the earlier scan.
            laterNode: the later scan.
            **options: `spacingChecked`, as in `segment`, and `nearNode`. That is a point list whose
                last point is the approximate position of the lesion in the later scan.
                `laterSegment` is your own segmentation of the later scan, as a segmentation node
                and a segment ID. `healed=True` records that you have found the lesion healed.

        Returns:
            Both visits and the change of volume.

        Raises:
            InputError: if a scan cannot be used, or if their dates are in the wrong order.
        """
        return self.followUpTask(result, laterNode, **options).run()

    def followUpTask(
        self,
        result: LesionResult,
        laterNode: Node,
        *,
        nearNode: Node = None,
        laterSegment: tuple[Node, str] | None = None,
        healed: bool = False,
        spacingChecked: bool = False,
    ) -> Task[FollowUp]:
        """See `followUp`."""
        earlier, later = (
            scene.volumes.volume_of(node, spacing_checked=spacingChecked)
            for node in (result.volumeNode, laterNode)
        )
        options: dict[str, Any] = {"healed": healed}
        if nearNode and len(points := scene.geometry.points_of(nearNode)[0]):
            options["near"] = points[-1]
        corrected = ""
        if laterSegment:
            options["later_mask"] = scene.segments.mask_of(*laterSegment)
        elif not healed and (corrected := results.correctedLater(result.segmentID, laterNode)):
            options["later_mask"] = scene.segments.mask_of(results.lesionsOf(laterNode), corrected)
        name = scene.segments.segment_of(result.segmentationNode, result.segmentID).GetName()
        return Task(
            lambda p: periapical.follow_up(result.lesion, earlier, later, progress=p, **options),
            lambda followUp: results.showFollowUp(
                followUp, result.segmentID, name, laterNode, corrected
            ),
            (laterNode,),
        )

    def agree(self, firstNode: Node, firstID: str, secondNode: Node, secondID: str) -> Agreement:
        """Compare two segments.

        Args:
            firstNode: a segmentation node.
            firstID: the ID of a segment in it.
            secondNode: the same or another segmentation node.
            secondID: the ID of a segment in it.

        Returns:
            The Dice coefficient, the surface distances and the difference of volume.

        Raises:
            InputError: if a segment does not exist or is empty.
        """
        return periapical.agree(
            *map(scene.segments.mask_of, (firstNode, secondNode), (firstID, secondID))
        )

    def distanceMm(self, firstNode: Node, firstID: str, secondNode: Node, secondID: str) -> float:
        """The shortest distance between two segments, or 0 if they touch. See `agree`."""
        from xraycad.periapical.anatomy.distance import distance_mm

        return distance_mm(
            *map(scene.segments.mask_of, (firstNode, secondNode), (firstID, secondID))
        )

    def outcomes(self, sheet: File, out: File, **options: Any) -> StudyResult:
        """Run `xraycad.periapical.outcomes` in Slicer's own process."""
        return self._engine().outcomes(sheet, out, workers=xraycad.Workers(0), **options)

    def reliability(self, sheet: File, out: File) -> StudyResult:
        """Run `xraycad.periapical.reliability` in Slicer's own process."""
        return self._engine().reliability(sheet, out, workers=xraycad.Workers(0))

    def addToStudy(
        self,
        result: LesionResult,
        sheet: File,
        patient: str,
        diagnosis: str = "",
        scanner: str = "",
    ) -> None:
        """Add a lesion to a sheet for `train`. If it is there already, its row is replaced.

        Args:
            result: the result of `segment` or `measure`.
            sheet: the .csv sheet. It is created if it does not exist.
            patient: the code of the patient.
            diagnosis: "cyst", "granuloma", or "" if it is not known yet.
            scanner: your name for the device, if the file does not name it.

        Raises:
            InputError: if the sheet is not a .csv file, or the patient is blank.
            OutputError: if the sheet cannot be written.
        """
        from xraycad.imaging.fingerprint import fingerprint
        from xraycad.periapical.sheet import add_lesion, anatomy_cells

        scan = scene.volumes.volume_of(result.volumeNode, spacing_checked=True)
        pointsNode = results.pointsFor(result.segmentationNode, result.segmentID)
        lesionID = recall(pointsNode, "firstSegment", result.segmentID)
        key = sha256((fingerprint(scan.voxels) + lesionID).encode()).hexdigest()
        stem = case_stem(sheet, patient, key)
        cells = {"patient": patient.strip(), "diagnosis": diagnosis or None}
        anatomy = results.anatomyOf(result.segmentationNode, result.segmentID, result.volumeNode)
        if any((given := anatomy_cells(**anatomy)).values()):
            cells |= given
        if scanner:
            cells["scanner"] = scanner
        add_lesion(Path(sheet), stem, result.lesion, scan, cells)

    def saveReport(self, result: LesionResult | Lesion | FollowUp, path: File, **case: str) -> None:
        """Write a printable HTML page about a lesion or a follow-up.

        Args:
            result: the result of `segment`, `measure` or `followUp`.
            path: the file to write.
            **case: the `patient` and the `tooth`, if the page should name them.

        Raises:
            OutputError: if the file cannot be written.
        """
        packages.ensure(packages.REPORTS)
        if isinstance(result, LesionResult):
            case, result = {"file": result.volumeNode.GetName()} | case, result.lesion
        periapical.report.write_report(Path(path), result, case)

    def export(self, result: LesionResult, out: File, formats: Formats | None = None) -> list[Path]:
        """Write a lesion for a PACS, a planning system or a printer.

        Args:
            result: the result of `segment` or `measure`.
            out: the folder to write in. Each lesion needs a folder of its own.
            formats: as in `xraycad.periapical.export`. By default all are written, except the DICOM
                formats if the scan did not come from DICOM files.

        Returns:
            The files that were written.

        Raises:
            InputError: if DICOM is asked for, but the scan is not that of any DICOM files.
            OutputError: if the files cannot be written, or would overwrite the user's work.
        """
        return self.exportTask(result, out, formats).run()

    def exportTask(
        self, result: LesionResult, out: File, formats: Formats | None = None, tooth: str = ""
    ) -> Task[list[Path]]:
        """See `export`."""
        from xraycad.periapical.exports import FORMATS, WITHOUT_DICOM, name_for
        from xraycad.study.export.content import DICOM, parse_formats

        lesion, address = result.lesion, scene.volumes.dicom_address(result.volumeNode)
        if formats is None:
            formats = FORMATS if address else WITHOUT_DICOM
        chosen = parse_formats(formats, FORMATS)
        segment = scene.segments.segment_of(result.segmentationNode, result.segmentID)
        name = name_for(tooth, segment.GetName())
        if address and DICOM in chosen:
            packages.ensure(packages.DICOM_EXPORT)

        def compute(_progress: Progress) -> list[Path]:
            scan = lesion.scan
            if address and DICOM in chosen:
                scan = scene.volumes.with_dicom_source(scan, address)
            return periapical.export(replace(lesion, scan=scan), out, chosen, name=name)

        return Task(compute, list)

    def measureSheet(self, sheet: File, out: File, **options: Any) -> BatchSummary:
        """Run `xraycad.periapical.measure_sheet` in Slicer's own process. It can also `export`."""
        return self._engine().measure_sheet(sheet, out, workers=xraycad.Workers(0), **options)


def _measured(lesion: Lesion) -> Lesion:
    """Do the slow measurements on the thread, since showing the lesion needs them."""
    lesion.summary()
    return lesion
