"""Lesions in the scene. Each has a segment, and a row in the table of its segmentation."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import slicer

from xraycad import periapical, scene
from xraycad.output import YES_OR_NO
from xraycad.scene import overlays, tables
from xraycad.scene.nodes import Node, link, linked, linking_to, recall, remember

if TYPE_CHECKING:
    from xraycad.imaging.volume import Mask
    from xraycad.periapical.followup.volume_change import FollowUp
    from xraycad.periapical.lesion import Lesion

NUMBERS = {
    "Volume (mm3)": "volume_mm3",
    "90% range, from (mm3)": "volume_low_mm3",
    "90% range, to (mm3)": "volume_high_mm3",
    "Expected Dice": "expected_dice",
    "Sensitivity to clicks (mm3)": "sensitivity_mm3",
    "Largest diameter (mm)": "diameter_mm",
    "Buccolingual extent (mm)": "buccolingual_mm",
    "Mesiodistal extent (mm)": "mesiodistal_mm",
    "Diagonal extent (mm)": "diagonal_mm",
    "Thinnest cortical plate (mm)": "thinnest_plate_mm",
}
FLAGS = {"Perforation": "perforation", "Expansion": "expansion"}
_ANATOMY_TAG = "XRayCAD.anatomy"
INDEX, PROBABILITY = "Periapical index (approximate)", "Probability of a cyst"
GREY = "Grey "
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


def forget(node: Node, segmentID: str) -> None:
    """Remove a segment's row, so that the table never has the numbers of other clicks."""
    rows = tables.rows_of(node)
    if len(kept := [row for row in rows if row[SEGMENT_ID] != segmentID]) < len(rows):
        putRows(node, kept)


def remove(node: Node, segmentID: str) -> None:
    """Remove a lesion with its row, and with its clicks if the panel made them."""
    if linked(pointsNode := pointsFor(node, segmentID), "scan"):
        slicer.mrmlScene.RemoveNode(pointsNode)
    node.RemoveSegment(segmentID)
    forget(node, segmentID)


def putRows(node: Node, rows: list[dict[str, Any]]) -> Node:
    """Replace the table of a segmentation. It lists the lesions in the order of their segments."""
    byID = {row[SEGMENT_ID]: row for row in rows}
    named = [
        byID[ID] | {"Lesion": scene.segments.segment_of(node, ID).GetName()}
        for ID in scene.segments.segment_ids(node)
        if ID in byID
    ]
    columns = {name: float if _isNumber(name) else str for name in (rows[-1] if rows else ())}
    return tables.put_rows(node, columns, named)


def _isNumber(column: str) -> bool:
    return column in NUMBERS or column == PROBABILITY or column.startswith(GREY)


def addLesion(volumeNode: Node, mask: Mask) -> tuple[Node, str]:
    """Add a segmentation that was saved earlier to a scan's lesions."""
    node, segmentID = _newSegment(volumeNode, "Lesion", periapical.pictures.LESION_COLOUR)
    _put(node, segmentID, mask, volumeNode)
    return node, segmentID


def showSegmentation(lesion: Lesion, volumeNode: Node, pointsNode: Node) -> LesionResult:
    """Replace the last segmentation from these clicks, unless the user has edited it."""
    node, segmentID = segmentFor(pointsNode)
    if linked(node, "lesions") != volumeNode or scene.segments.is_edited(node, segmentID):
        node, segmentID = _newSegment(volumeNode, "Lesion", periapical.pictures.LESION_COLOUR)
        link(pointsNode, "segmentation", node)
        remember(pointsNode, "segment", segmentID)
        remember(pointsNode, "firstSegment", recall(pointsNode, "firstSegment", segmentID))
    remember(
        pointsNode,
        METHOD_AND_K,
        [lesion.probability_map and lesion.probability_map.method, lesion.k],
    )
    _put(node, segmentID, lesion.mask, volumeNode)
    return showMeasurements(lesion, volumeNode, node, segmentID)


def anatomyOf(node: Node, segmentID: str, volumeNode: Node) -> dict[str, Any]:
    """The `jaw_direction` and the `expansion` that the user, or else a sheet, gave a lesion."""
    if segmentID and (tag := scene.segments.tag_of(node, segmentID, _ANATOMY_TAG)):
        return dict(json.loads(tag))
    return dict(recall(volumeNode, "anatomy", {"jaw_direction": None, "expansion": None}))


def setAnatomy(node: Node, segmentID: str, anatomy: dict[str, Any]) -> None:
    """Keep what `anatomyOf` gives with the segment, so that it outlasts a new measurement."""
    # A scene saves its tags as name:value|, so the value must hold no colon.
    scene.segments.segment_of(node, segmentID).SetTag(
        _ANATOMY_TAG, json.dumps(list(anatomy.items()))
    )


def showMeasurements(lesion: Lesion, volumeNode: Node, node: Node, segmentID: str) -> LesionResult:
    """Put a lesion's measurements in the table of its segmentation."""
    anatomy = anatomyOf(node, segmentID, volumeNode)
    if any(
        value is not None
        for value in (*anatomy.values(), lesion.expansion, lesion.jaw_direction_lps)
    ):
        lesion = lesion.with_anatomy(**anatomy)
    found, summary = lesion.diagnosis, lesion.summary()
    numbers = {column: summary[name] for column, name in NUMBERS.items()}
    numbers |= {column: YES_OR_NO[summary[name]] for column, name in FLAGS.items()}
    features = {GREY + name: value for name, value in lesion.features.items()}
    row = {"Lesion": "", "Status": lesion.status, **numbers, INDEX: lesion.periapical_index}
    row |= {"Diagnosis": found and found.name, PROBABILITY: found and found.probability, **features}
    sentences = " ".join(lesion.reasons), " ".join(lesion.notes), lesion.model_summary
    row |= dict(zip(SENTENCES, sentences, strict=True))
    row |= {SCAN: volumeNode.GetName(), SEGMENT_ID: segmentID}
    row |= {DIGEST: scene.segments.mask_of(node, segmentID).digest}
    table = putRows(node, [*tables.rows_of(node), row])
    return LesionResult(lesion, volumeNode, node, segmentID, table)


def earlierOutlinesOn(laterNode: Node) -> Node:
    """The segmentation that shows earlier lesions on a later scan, or None."""
    return next(linking_to(laterNode, "earlier", "vtkMRMLSegmentationNode"), None)


def laterSegment(earlierID: str, laterNode: Node) -> str:
    """The ID of the later segment of a follow-up, or an empty string."""
    node = lesionsOf(laterNode)
    segmentID = recall(node, "followUps", {}).get(earlierID, {}).get("later")
    return segmentID if segmentID in scene.segments.segment_ids(node) else ""


def correctedLater(earlierID: str, laterNode: Node) -> str:
    """The ID of the later segment of a follow-up, if the user has edited it."""
    segmentID = laterSegment(earlierID, laterNode)
    isEdited = segmentID and scene.segments.is_edited(lesionsOf(laterNode), segmentID)
    return segmentID if isEdited else ""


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
            remove(node, segmentID)
    _showEarlier(followUp, name, laterNode)
    if followUp.later:
        if not (segmentID := corrected):
            colour = periapical.pictures.LESION_COLOUR
            node, segmentID = _newSegment(laterNode, f"{name} later", colour)
            _put(node, segmentID, followUp.later.mask, laterNode)
        remember(node, "followUps", shown | {earlierID: {"later": segmentID}})
        showMeasurements(followUp.later, laterNode, node, segmentID)
    elif node and not correctedLater(earlierID, laterNode):  # the next measurement needs that
        remember(node, "followUps", shown | {earlierID: {}})
    return followUp


def _showEarlier(followUp: FollowUp, name: str, laterNode: Node) -> None:
    """The outline has a node of its own, so that painting the later lesion cannot cut into it."""
    segments = scene.segments
    if node := earlierOutlinesOn(laterNode):
        overlays.remove(node)
    if followUp.scan:
        node = segments.add_segmentation(laterNode, "earlier")
        remember(node, "earlier", True)
        node.GetDisplayNode().SetOpacity2DFill(0)
        node.GetDisplayNode().SetOpacity3D(0.3)
        colour = periapical.pictures.EARLIER_COLOUR
        segmentID = segments.add_segment(node, f"{name} earlier", segments.MASS, colour)
        _put(node, segmentID, followUp.earlier_mask.on(followUp.scan.grid).tight(), laterNode)


def _put(node: Node, segmentID: str, mask: Mask, volumeNode: Node) -> None:
    scene.segments.put_mask(node, segmentID, mask, volumeNode)
    node.CreateClosedSurfaceRepresentation()
    node.GetDisplayNode().SetSegmentVisibility(segmentID, True)


def lesionsNode(volumeNode: Node) -> Node:
    """The segmentation that holds a scan's lesions. It is added if there is none."""
    if node := lesionsOf(volumeNode):
        return node
    node = scene.segments.add_segmentation(volumeNode, "lesions")
    remember(node, "lesions", True)  # outlasts the link, if the scan is deleted
    node.GetDisplayNode().SetOpacity2DFill(0.15)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    return node


def _newSegment(volumeNode: Node, name: str, colour: tuple[int, ...]) -> tuple[Node, str]:
    segments, node = scene.segments, lesionsNode(volumeNode)
    taken = {segments.segment_of(node, ID).GetName() for ID in segments.segment_ids(node)}
    names = [f"{name} {n + 1}" for n in range(len(taken) + 1)]
    if name != "Lesion":  # a lesion always has a number
        names.insert(0, name)
    free = next(name for name in names if name not in taken)
    return node, segments.add_segment(node, free, segments.MASS, colour)
