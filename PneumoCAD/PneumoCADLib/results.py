"""A screened radiograph in the scene: six zones, a table, and lungs that the user may correct."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from PneumoCADLib import heat_map
from xraycad import pneumo, scene
from xraycad.errors import InputError
from xraycad.scene import tables
from xraycad.scene.nodes import Node, linking_to, recall, remember

if TYPE_CHECKING:
    from xraycad.pneumo.pipeline import Screening

_COLUMNS = {"Zone": str, "Score": float, "Weight": float, "Threshold": float}
_COLUMNS |= dict.fromkeys(("Finding", "Status", "Reasons", "Notes", "Model"), str)
_COLUMNS |= {"Opacity index": float, "Estimated profusion": str}
NO_CORRECTIONS: list[Any] = [{}, []]
_POLARITIES = (None, False, True)
_LUNG_COLOURS = {"Right lung": (120, 190, 255), "Left lung": (255, 170, 120)}


@dataclass(frozen=True)
class ScreeningResult:
    """A `Screening` and its nodes. Its attributes, such as `score`, work on this too."""

    screening: Screening
    volumeNode: Node
    segmentationNode: Node
    tableNode: Node

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "screening"), name)

    def __str__(self) -> str:
        return str(self.screening)


def zonesOf(volumeNode: Node) -> Node:
    """The segmentation of a radiograph's zones, or None."""
    return next(linking_to(volumeNode, "zones", "vtkMRMLSegmentationNode"), None)


def lungsOf(volumeNode: Node) -> Node:
    """The segmentation that the user corrects, or None."""
    return next(linking_to(volumeNode, "lungs", "vtkMRMLSegmentationNode"), None)


def isEdited(node: Node) -> bool:
    """Whether a segment has been added, removed or drawn on since we filled a segmentation."""
    segmentIDs = scene.segments.segment_ids(node)
    if segmentIDs != recall(node, "segments", []):
        return True
    return any(scene.segments.is_edited(node, segmentID) for segmentID in segmentIDs)


def userLungs(volumeNode: Node) -> Node:
    """The lungs that the user has drawn, if any. Zones that they edited become lungs."""
    if isEdited(zones := zonesOf(volumeNode)):
        scene.segments.change_role(zones, "zones", "lungs")
    edited = (n for n in linking_to(volumeNode, "lungs", "vtkMRMLSegmentationNode") if isEdited(n))
    return next((node for node in edited if scene.segments.segment_ids(node)), None)


def overridesOf(volumeNode: Node) -> dict[str, Any]:
    """The polarity and pixel size that the user has set, or reset, for a radiograph."""
    overrides: dict[str, Any] = {}
    if (polarity := recall(volumeNode, "polarityComboBox")) is not None:
        overrides["inverted"] = _POLARITIES[polarity]
    if (size_mm := recall(volumeNode, "pixelSizeSpinBox")) is not None:
        overrides["pixel_size_mm"] = size_mm or None
    return overrides


def restore(volumeNode: Node, case: dict[str, Any]) -> None:
    """Give a radiograph what `saved_case` found, except where the user has set something else."""
    from xraycad.imaging.radiograph_files import read_lung_mask
    from xraycad.imaging.resize import nearest

    settings = {"patientEdit": case.get("patient"), "pixelSizeSpinBox": case.get("pixel_size_mm")}
    settings["polarityComboBox"] = _POLARITIES.index(case.get("inverted"))
    wasUncorrected = corrections(volumeNode) == NO_CORRECTIONS
    for name, value in settings.items():
        if value and recall(volumeNode, name) is None:
            remember(volumeNode, name, value)
    if "mask" in case and not userLungs(volumeNode):
        shape = scene.geometry.grid_of(volumeNode).shape[1:]
        labels = nearest(read_lung_mask(case["mask"]), shape)
        values, numbered = np.unique(labels, return_inverse=True)
        colours = dict.fromkeys(map(str, values[1:]), _LUNG_COLOURS["Right lung"])
        node = lungsOf(volumeNode) or scene.segments.add_segmentation(volumeNode, "lungs")
        _fill(
            node,
            volumeNode,
            numbered.astype(np.uint8),
            _LUNG_COLOURS if len(colours) == 2 else colours,
        )
        remember(node, "segments", [])  # so they count as the user's own
    if wasUncorrected:
        remember(volumeNode, "savedCorrections", corrections(volumeNode))


def isStale(volumeNode: Node) -> bool:
    """Whether the user's lungs have changed since the radiograph was last screened."""
    return volumeNode is not None and _digests(volumeNode) != recall(volumeNode, "screened", [])


def corrections(volumeNode: Node) -> list[Any]:
    """All that the user has corrected, in a form that a node can keep."""
    return [overridesOf(volumeNode), _digests(volumeNode)]


def _digests(volumeNode: Node) -> list[str]:
    node = userLungs(volumeNode)
    return [scene.segments.mask_of(node, ID).digest for ID in scene.segments.segment_ids(node)]


def forget(volumeNode: Node) -> None:
    """Remove the scores, so that a failed run does not leave those of another model."""
    heat_map.remove(volumeNode)
    if zones := zonesOf(volumeNode):
        tables.put_rows(zones, _COLUMNS, [])


def labelImage(node: Node, volumeNode: Node) -> NDArray[np.uint8]:
    """A segmentation on a radiograph's grid, its segments numbered from 1."""
    grid = scene.geometry.grid_of(volumeNode)
    labels = np.zeros(grid.shape, np.uint8)
    for label, segmentID in enumerate(scene.segments.segment_ids(node)[:8], 1):
        mask = scene.segments.mask_of(node, segmentID)
        box = grid.box_around(mask.grid.corners_lps())
        if labels[box].size:
            labels[box][mask.on(grid.cropped(box)).voxels] = label
    if not labels.any():
        raise InputError(f"{node.GetName()} has no lung segment on this radiograph.")
    return np.asarray(labels[0])


def editableLungs(volumeNode: Node) -> Node:
    """The user's lungs, or else two segments to start from, which may be empty."""
    if node := userLungs(volumeNode):
        return node
    zones = zonesOf(volumeNode)
    found = (
        pneumo.lungs_of(labelImage(zones, volumeNode))
        if scene.segments.segment_ids(zones)
        else None
    )
    node = lungsOf(volumeNode) or scene.segments.add_segmentation(volumeNode, "lungs")
    _fill(node, volumeNode, found, _LUNG_COLOURS)
    return node


def show(
    screening: Screening, zones: NDArray[np.uint8] | None, volumeNode: Node, *, blind: bool
) -> ScreeningResult:
    """Put a result in the scene, replacing the previous one. If `blind`, no score is shown."""
    remember(volumeNode, "screened", _digests(volumeNode))
    node = zonesOf(volumeNode) or scene.segments.add_segmentation(volumeNode, "zones")
    colours = dict.fromkeys(pneumo.ZONES if screening.chest else (), (0, 0, 0))
    _fill(node, volumeNode, zones, colours)
    rows: list[dict[str, Any]] = [
        dict(zip(_COLUMNS, row, strict=False)) for row in pneumo.report.zone_rows(screening)
    ]
    for row in rows:
        row["Opacity index"] = screening.zone_indices.get(row["Zone"])
    overall = {"Zone": "Overall", "Score": screening.score, "Finding": screening.finding}
    overall |= {"Opacity index": screening.opacity_index}
    overall |= {"Estimated profusion": screening.estimated_profusion}
    overall |= {"Threshold": screening.model.threshold if screening.model else None}
    overall |= {"Status": screening.status, "Reasons": " ".join(screening.reasons)}
    overall |= {"Notes": " ".join(screening.notes), "Model": screening.model_summary}
    table = tables.put_rows(node, _COLUMNS, [*rows, overall])
    colourZones(node, byScore=not blind)
    heat_map.put(screening.heat_map, volumeNode)
    return ScreeningResult(screening, volumeNode, node, table)


def colourZones(node: Node, *, byScore: bool) -> None:
    """Colour the zones by their scores in the table, or give them all one colour."""
    scores = {row["Zone"]: row["Score"] for row in tables.rows_of(node) if byScore}
    for segmentID in scene.segments.segment_ids(node):
        segment = scene.segments.segment_of(node, segmentID)
        segment.SetColor(
            [c / 255 for c in pneumo.pictures.zone_colour(scores.get(segment.GetName()))]
        )


def _fill(
    node: Node, volumeNode: Node, labels: NDArray[np.uint8] | None, colours: dict[str, Any]
) -> None:
    """A segment for each label; the first half are the right lung's."""
    from xraycad.imaging.volume import Mask

    segments, grid = scene.segments, scene.geometry.grid_of(volumeNode)
    node.GetSegmentation().RemoveAllSegments()
    for n, (name, colour) in enumerate(colours.items()):
        segmentID = segments.add_segment(node, name, segments.LUNGS[2 * n // len(colours)], colour)
        if labels is not None:
            segments.put_mask(
                node, segmentID, Mask(labels[None] == n + 1, grid).tight(), volumeNode
            )
    remember(node, "segments", segments.segment_ids(node))
    node.GetDisplayNode().SetOpacity2DFill(0.05)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
