"""PeriapicalCAD for the console and for its panel."""

from __future__ import annotations

from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PeriapicalCADLib import results
from PeriapicalCADLib.results import LesionResult
from xraycad import periapical, scene
from xraycad.errors import InputError
from xraycad.scene import packages
from xraycad.scene.logic import File, StudyLogic, case_stem
from xraycad.scene.nodes import Node, recall, remember, require
from xraycad.scene.tasks import Task

if TYPE_CHECKING:
    from xraycad.periapical.followup.volume_change import FollowUp
    from xraycad.periapical.segmentation.agreement import Agreement


class PeriapicalCADLogic(StudyLogic):
    """Nodes in, and nodes and typed results out. Each `...Task` is its method, not yet run.

    ```
    logic = slicer.util.getModuleLogic("PeriapicalCAD")
    result = logic.segment(*logic.loadSample())
    print(result.volume_mm3, result.status)
    ```
    """

    ENGINE = "periapical"

    def loadSample(self) -> tuple[Node, Node]:
        """A jaw phantom's volume, and three clicks on its cyst."""
        jaw = periapical.simulation.sample()
        volumeNode = scene.volumes.add_volume(jaw.volume, "Jaw phantom")
        remember(volumeNode, "sample", True)
        display = volumeNode.GetDisplayNode()
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(-200, 1800)
        labels = periapical.CLICK_LABELS
        return volumeNode, scene.geometry.add_points("Clicks", jaw.clicks.points_lps, labels)

    def segment(self, volumeNode: Node, pointsNode: Node, **options: Any) -> LesionResult:
        """Outline and measure a lesion.

        Args:
            volumeNode: the scan.
            pointsNode: the centre, a point inside the lesion and a point beyond it. Further
                points are labelled "inside" or "outside".
            options: `method`, `k`, `model`, `scanner` and `sensitivity`, as in
                `xraycad.periapical.segment`, and `spacingChecked`, which says that slices of
                exactly 1 mm are right.
        """
        return self.segmentTask(volumeNode, pointsNode, **options).run()

    def segmentTask(
        self, volumeNode: Node, pointsNode: Node, *, spacingChecked: bool = False, **options: Any
    ) -> Task[LesionResult]:
        """See `segment`."""
        volume = scene.volumes.volume_of(volumeNode, spacing_checked=spacingChecked)
        require(pointsNode, "vtkMRMLMarkupsNode", "a list of three points")
        points, labels = scene.geometry.points_of(pointsNode)
        seeds = periapical.Seeds.labelled(points, labels, pointsNode.GetName())
        return Task(
            lambda progress: periapical.segment_from_seeds(
                volume, seeds, progress=progress, **options
            ),
            lambda lesion: results.showSegmentation(lesion, volumeNode, pointsNode),
            (volumeNode, pointsNode),
        )

    def withK(self, result: LesionResult, k: float) -> LesionResult:
        """Redraw an outline at another likelihood ratio, with no new solve."""
        pointsNode = results.pointsFor(result.segmentationNode, result.segmentID)
        if pointsNode is None or result.lesion.probability_map is None:
            raise InputError("Only an outline from clicks has a k.")
        return results.showSegmentation(result.lesion.with_k(k), result.volumeNode, pointsNode)

    def measure(self, volumeNode: Node, node: Node, segmentID: str, **options: Any) -> LesionResult:
        """Measure any segment of the segmentation `node`, and with `model` classify it."""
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
        return Task(
            lambda _: periapical.measure(volume, mask, model=model, scanner=scanner),
            lambda lesion: results.showMeasurements(lesion, volumeNode, node, segmentID),
            (volumeNode, node),
        )

    def followUp(self, result: LesionResult, laterNode: Node, **options: Any) -> FollowUp:
        """Find a lesion in a later scan, and show both outlines on that.

        `nearNode` is a point list whose last point is roughly the lesion's place in the later
        scan, needed where that is far from where it was. A later outline that was edited by hand
        is used as it is.
        """
        return self.followUpTask(result, laterNode, **options).run()

    def followUpTask(
        self,
        result: LesionResult,
        laterNode: Node,
        *,
        nearNode: Node = None,
        spacingChecked: bool = False,
    ) -> Task[FollowUp]:
        """See `followUp`."""
        earlier, later = (
            scene.volumes.volume_of(node, spacing_checked=spacingChecked)
            for node in (result.volumeNode, laterNode)
        )
        options: dict[str, Any] = {}
        if nearNode and len(points := scene.geometry.points_of(nearNode)[0]):
            options["near"] = points[-1]
        if corrected := results.correctedLater(result.segmentID, laterNode):
            options["later_mask"] = scene.segments.mask_of(results.lesionsOf(laterNode), corrected)
        name = scene.segments.segment_of(result.segmentationNode, result.segmentID).GetName()
        return Task(
            lambda p: periapical.follow_up(result.lesion, earlier, later, progress=p, **options),
            lambda followUp: results.showFollowUp(followUp, result.segmentID, name, laterNode),
            (laterNode,),
        )

    def agree(self, firstNode: Node, firstID: str, secondNode: Node, secondID: str) -> Agreement:
        """Dice, surface distance and volume difference of two segments."""
        return periapical.agree(
            *map(scene.segments.mask_of, (firstNode, secondNode), (firstID, secondID))
        )

    def addToStudy(
        self, result: LesionResult, sheet: File, patient: str, diagnosis: str = ""
    ) -> None:
        """Put a lesion in a .csv sheet that `train` reads; added again, it replaces its row."""
        from xraycad.imaging.fingerprint import fingerprint
        from xraycad.periapical.lesion import with_scan_fingerprint
        from xraycad.periapical.sheet import add_lesion

        scan = scene.volumes.volume_of(result.volumeNode, spacing_checked=True)
        pointsNode = results.pointsFor(result.segmentationNode, result.segmentID)
        lesionID = recall(pointsNode, "firstSegment", result.segmentID)
        key = sha256((fingerprint(scan.voxels) + lesionID).encode()).hexdigest()
        stem = case_stem(sheet, patient, key)
        add_lesion(
            Path(sheet), stem, with_scan_fingerprint(result.lesion, scan), patient, diagnosis
        )

    def saveReport(self, result: LesionResult | FollowUp, path: File) -> None:
        """One printable HTML page."""
        packages.ensure(packages.REPORTS)
        shown = result.lesion if isinstance(result, LesionResult) else result
        periapical.report.write_report(Path(path), shown)
