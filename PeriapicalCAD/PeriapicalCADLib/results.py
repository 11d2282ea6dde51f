"""Lesions in the scene. Each has a segment, and a row in the table of its segmentation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import slicer

from xraycad import periapical, scene
from xraycad.scene import tables
from xraycad.scene.nodes import Node, link, linked, linking_to, recall, remember

if TYPE_CHECKING:
    from xraycad.periapical.followup.volume_change import FollowUp
    from xraycad.periapical.lesion import Lesion

NUMBERS = {
    "Volume (mm3)": "volume_mm3",
    "90% range, from (mm3)": "volume_low_mm3",
    "90% range, to (mm3)": "volume_high_mm3",
    "Expected Dice": "expected_dice",
    "Sensitivity to clicks (mm3)": "sensitivity_mm3",
    "Largest diameter (mm)": "diameter_mm",
}
INDEX, PROBABILITY = "Periapical index (approximate)", "Probability of a cyst"
SENTENCES = ("Reasons", "Notes", "Model")
# These column names and this key are part of the format of saved scenes.
SCAN, SEGMENT_ID, DIGEST = "Scan", "Segment ID", "Outline"
METHOD_AND_K = "recipe"


@dataclass(frozen=True)
class LesionResult:
    """A `Lesion` and its nodes. The lesion's attributes, such as `volume_mm3`, work on it too."""

    lesion: Lesion
    volumeNode: Node
    segmentationNode: Node
    segmentID: str
    tableNode: Node

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "lesion"), name)

    def __str__(self) -> str:
        return str(self.lesion)


def segmentFor(pointsNode: Node) -> tuple[Node, str]:
    """The segmentation and the segment that some clicks last gave, if they are still there."""
    node, segmentID = linked(pointsNode, "segmentation"), recall(pointsNode, "segment")
    return (node, segmentID) if segmentID in scene.segments.segment_ids(node) else (None, "")


def pointsFor(node: Node, segmentID: str) -> Node:
    """The clicks that gave a segment, or None."""
    lists = linking_to(node, "segmentation", "vtkMRMLMarkupsFiducialNode")
    return next((points for points in lists if recall(points, "segment") == segmentID), None)


def lesionsOf(volumeNode: Node) -> Node:
    """The segmentation that holds a scan's lesions, or None."""
    return next(linking_to(volumeNode, "lesions", "vtkMRMLSegmentationNode"), None)


def rowFor(node: Node, segmentID: str, volumeNode: Node) -> dict[str, Any]:
    """A segment's results on a scan, or nothing if it has changed since they were measured."""
    row = next((row for row in tables.rows_of(node) if row[SEGMENT_ID] == segmentID), {})
    if not row or volumeNode is None or row[SCAN] != volumeNode.GetName():
        return {}
    return row if row[DIGEST] == scene.segments.mask_of(node, segmentID).digest else {}


def showOnly(volumeNode: Node) -> None:
    """Hide the lesions of other scans, which could be mistaken for those of this scan."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        if recall(node, "lesions"):
            node.SetDisplayVisibility(bool(volumeNode) and linked(node, "lesions") == volumeNode)


def showSegmentation(lesion: Lesion, volumeNode: Node, pointsNode: Node) -> LesionResult:
    """Replace the last segmentation from these clicks, unless the user has edited it."""
    node, segmentID = segmentFor(pointsNode)
    if linked(node, "lesions") != volumeNode or scene.segments.is_edited(node, segmentID):
        node, segmentID = _newSegment(volumeNode, "Lesion", periapical.report.LESION_COLOUR)
        link(pointsNode, "segmentation", node)
        remember(pointsNode, "segment", segmentID)
        remember(pointsNode, "firstSegment", recall(pointsNode, "firstSegment", segmentID))
    remember(
        pointsNode,
        METHOD_AND_K,
        [lesion.probability_map and lesion.probability_map.method, lesion.k],
    )
    scene.segments.put_mask(node, segmentID, lesion.mask, volumeNode)
    node.CreateClosedSurfaceRepresentation()
    return showMeasurements(lesion, volumeNode, node, segmentID)


def showMeasurements(lesion: Lesion, volumeNode: Node, node: Node, segmentID: str) -> LesionResult:
    """Put a lesion's measurements in the table of its segmentation."""
    found = lesion.diagnosis
    summary = lesion.summary()
    numbers = {column: summary[name] for column, name in NUMBERS.items()}
    features = {f"Grey {name}": value for name, value in lesion.features.items()}
    row = {"Lesion": "", "Status": lesion.status, **numbers, INDEX: lesion.periapical_index}
    row |= {"Diagnosis": found and found.name, PROBABILITY: found and found.probability, **features}
    sentences = " ".join(lesion.reasons), " ".join(lesion.notes), lesion.model_summary
    row |= dict(zip(SENTENCES, sentences, strict=True))
    row |= {SCAN: volumeNode.GetName(), SEGMENT_ID: segmentID}
    row |= {DIGEST: scene.segments.mask_of(node, segmentID).digest}
    byID = {old[SEGMENT_ID]: old for old in [*tables.rows_of(node), row]}
    rows = [
        byID[ID] | {"Lesion": scene.segments.segment_of(node, ID).GetName()}
        for ID in scene.segments.segment_ids(node)
        if ID in byID
    ]
    columns = {name: float if name in {*numbers, *features, PROBABILITY} else str for name in row}
    return LesionResult(lesion, volumeNode, node, segmentID, tables.put_rows(node, columns, rows))


def correctedLater(earlierID: str, laterNode: Node) -> str:
    """The ID of the later segment of a follow-up, if the user has edited it."""
    node = lesionsOf(laterNode)
    segmentID = recall(node, "followUps", {}).get(earlierID, {}).get("later")
    present = segmentID in scene.segments.segment_ids(node)
    return segmentID if present and scene.segments.is_edited(node, segmentID) else ""


def showFollowUp(
    followUp: FollowUp, earlierID: str, name: str, laterNode: Node, corrected: str
) -> FollowUp:
    """Show both segmentations on the later scan, replacing earlier ones that are unedited.

    `corrected` is the ID from `correctedLater`, if that segment was measured.
    """
    node = lesionsOf(laterNode)
    shown = recall(node, "followUps", {})
    for segmentID in set(shown.get(earlierID, {}).values()) & set(scene.segments.segment_ids(node)):
        if not scene.segments.is_edited(node, segmentID):
            node.RemoveSegment(segmentID)
    shown[earlierID] = segmentIDs = {"later": corrected}
    masks = []
    if followUp.scan:
        earlier = followUp.earlier_mask.on(followUp.scan.grid).tight()
        masks.append(("earlier", periapical.report.EARLIER_COLOUR, earlier))
    if followUp.later and not corrected:
        masks.append(("later", periapical.report.LESION_COLOUR, followUp.later.mask))
    for visit, colour, mask in masks:
        node, segmentIDs[visit] = _newSegment(laterNode, f"{name} {visit}", colour)
        scene.segments.put_mask(node, segmentIDs[visit], mask, laterNode)
        node.CreateClosedSurfaceRepresentation()
        remember(node, "followUps", shown)
    if followUp.later:
        showMeasurements(followUp.later, laterNode, node, segmentIDs["later"])
    return followUp


def _newSegment(volumeNode: Node, name: str, colour: tuple[int, ...]) -> tuple[Node, str]:
    segments = scene.segments
    node = lesionsOf(volumeNode) or segments.add_segmentation(volumeNode, "lesions")
    remember(node, "lesions", True)  # outlasts the link, if the scan is deleted
    node.GetDisplayNode().SetOpacity2DFill(0.25)
    taken = {segments.segment_of(node, ID).GetName() for ID in segments.segment_ids(node)}
    names = [f"{name} {n + 1}" for n in range(len(taken) + 1)]
    if name != "Lesion":  # a lesion always has a number
        names.insert(0, name)
    free = next(name for name in names if name not in taken)
    return node, segments.add_segment(node, free, segments.MASS, colour)
