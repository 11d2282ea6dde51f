"""What a user does in a panel, in the desktop application or in the stand-in host."""

import time

import numpy as np
import slicer

from xraycad import scene
from xraycad.imaging.grid import RAS_TO_LPS, transformed

_TIMEOUT_S = 300


class User:
    def __init__(self, app, module_name):
        self.app, self.module_name = app, module_name
        self.panel = slicer.util.getModuleWidget(module_name)
        self.ui = self.panel.ui
        self.come_back()

    def come_back(self):
        self.app.open_module(self.module_name)
        self.wait()

    def wait(self):
        """Until the work is done, and with it whatever that work has set off."""
        deadline, idle = time.monotonic() + _TIMEOUT_S, 0
        while idle < 3:
            self.app.process_events()
            idle = 0 if any(runner.busy for runner in self.panel.runners) else idle + 1
            assert time.monotonic() < deadline

    def press(self, name, wait=True):
        button = getattr(self.ui, name)
        assert button.enabled, name
        self.app.press(button)
        if wait:
            self.wait()

    def press_and_choose(self, name, path):
        """Press a button that asks for a file or a folder."""
        self.app.answer_file_dialog(path)
        self.press(name)

    def keys(self, *keys):
        for key in keys:
            self.app.key(key)
            self.wait()

    def type_in(self, name, text):
        self.app.type_in(getattr(self.ui, name), text)
        self.wait()

    def choose_item(self, name, index):
        self.app.choose_item(getattr(self.ui, name), index)
        self.wait()

    def choose(self, node, selector="volumeSelector"):
        getattr(self.ui, selector).setCurrentNode(node)
        self.wait()

    def add_data(self, path):
        node = self.app.add_data(path)
        self.wait()
        return node

    def click_at(self, point_lps):
        self.app.click(transformed(RAS_TO_LPS, point_lps))
        self.wait()

    def drag(self, points, index, to_lps, steps=3, moved=None):
        """Drag a point in its axial slice."""
        start = tuple(points.GetNthControlPointPositionWorld(index))
        path = np.linspace(start, transformed(RAS_TO_LPS, to_lps), steps + 1)[1:]
        self.app.drag(points, index, path, moved or self.app.process_events)
        self.wait()

    def table(self, name="resultsTable"):
        table = getattr(self.ui, name)
        return {table.item(n, 0).text(): table.item(n, 1).text() for n in range(table.rowCount)}

    @property
    def status(self):
        return self.ui.statusLabel.text


def shown_volumes():
    """What the three slice views show."""
    find = slicer.mrmlScene.GetSingletonNode
    layers = (find(name, "vtkMRMLSliceCompositeNode") for name in ("Red", "Yellow", "Green"))
    return {slicer.mrmlScene.GetNodeByID(node.GetBackgroundVolumeID() or "") for node in layers}


def shown_overlays():
    """The names of all segmentations, markups and models that the slice views draw."""
    kinds = ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode", "vtkMRMLModelNode")
    return {
        node.GetName()
        for kind in kinds
        for node in slicer.util.getNodesByClass(kind)
        if node.GetDisplayVisibility() and not slicer.vtkMRMLSliceLogic.IsSliceModelNode(node)
    }


def erase_first_half(node, segment_id):
    """Returns the volume that is left."""
    labels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(node, segment_id)
    half = labels[:, : labels.shape[1] // 2]
    half[half == node.GetSegmentation().GetSegment(segment_id).GetLabelValue()] = 0
    node.GetBinaryLabelmapInternalRepresentation(segment_id).Modified()
    return scene.segments.mask_of(node, segment_id).volume_mm3
