"""Undo and redo. A step is a copy of all lesions of one scan, so nothing is computed again."""

from typing import Any

import slicer

from PeriapicalCADLib import results
from xraycad import scene
from xraycad.scene import overlays, tables
from xraycad.scene.nodes import Node, is_present, linked

_MOST_STEPS = 30


class _Snapshot:
    def __init__(self, volumeNode: Node, current: tuple[str, Node], kind: str) -> None:
        self.current, self.kind = current, kind
        node = results.lesionsOf(volumeNode)
        self.segments, self.rows = slicer.vtkSegmentation(), []
        if node:
            self.segments.DeepCopy(node.GetSegmentation())
            self.rows = tables.rows_of(node)
        self.lists = {points: _copyOf(points) for points in _pointLists(volumeNode)}
        self.content = _content(volumeNode)

    def restore(self, volumeNode: Node) -> None:
        for points in _pointLists(volumeNode):
            if points not in self.lists and linked(points, "scan"):
                slicer.mrmlScene.RemoveNode(points)
        for points, copy in self.lists.items():
            if not is_present(points):
                slicer.mrmlScene.AddNode(points)
                points.CreateDefaultDisplayNodes()
                overlays.set_visible(points, False)
            points.CopyContent(copy)
        if node := results.lesionsOf(volumeNode):
            node.GetSegmentation().RemoveAllSegments()
            for segmentID in self.segments.GetSegmentIDs():
                node.GetSegmentation().CopySegmentFromSegmentation(self.segments, segmentID)
            node.CreateClosedSurfaceRepresentation()
            results.putRows(node, self.rows)


class History:
    """The states of one scan's lesions.

    A current lesion is given as the ID of its segment and its point list. Either may be missing.
    """

    def __init__(self, volumeNode: Node, current: tuple[str, Node]) -> None:
        self._volume = volumeNode
        self._steps = [_Snapshot(volumeNode, current, "")] if volumeNode else []
        self._at = 0

    @property
    def canUndo(self) -> bool:
        """Whether there is an earlier state."""
        return self._at > 0

    @property
    def canRedo(self) -> bool:
        """Whether there is a later state."""
        return self._at < len(self._steps) - 1

    def record(self, current: tuple[str, Node], kind: str = "") -> None:
        """Note the present state, if it is new. Steps of one `kind` in a row become one step."""
        last = self._steps[self._at]
        snapshot = _Snapshot(self._volume, current, kind)
        if snapshot.content == last.content:
            last.rows, last.segments = snapshot.rows, snapshot.segments  # perhaps measured again
            return
        replaces = bool(kind) and (last.kind, last.current) == (kind, current)
        self._steps = [*self._steps[: self._at + (not replaces)], snapshot][-_MOST_STEPS:]
        self._at = len(self._steps) - 1

    def step(self, by: int, current: tuple[str, Node]) -> tuple[str, Node]:
        """Undo (-1) or redo (1), and return the lesion that this has changed.

        The present state is noted first, so that no edit from another module is lost.
        """
        self.record(current)
        if not 0 <= self._at + by < len(self._steps):
            return current
        changed = self._steps[max(self._at, self._at + by)].current
        self._at += by
        snapshot = self._steps[self._at]
        snapshot.restore(self._volume)
        return changed if changed[0] in snapshot.segments.GetSegmentIDs() else snapshot.current


def _pointLists(volumeNode: Node) -> list[Node]:
    nodes = overlays.overlays_of(volumeNode)
    return [node for node in nodes if node.IsA("vtkMRMLMarkupsFiducialNode")]


def _copyOf(pointsNode: Node) -> Node:
    (copy := slicer.vtkMRMLMarkupsFiducialNode()).CopyContent(pointsNode)
    return copy


def _content(volumeNode: Node) -> list[Any]:
    node = results.lesionsOf(volumeNode)
    masks = [
        (ID, scene.segments.mask_of(node, ID).digest, results.anatomyOf(node, ID, volumeNode))
        for ID in scene.segments.segment_ids(node)
    ]
    points = [scene.geometry.points_of(points)[0].tolist() for points in _pointLists(volumeNode)]
    return [masks, sorted(points)]
