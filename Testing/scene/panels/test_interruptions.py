"""Whatever interrupts the work, the panels stay right and nothing is left half done."""

import numpy as np
import pytest
import slicer
import vtk

from slicer_user import shown_overlays
from xraycad import periapical, scene


def is_placing():
    mode = slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    return mode.GetCurrentInteractionMode() == mode.Place


def point_lists():
    return slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")


@pytest.mark.parametrize("how", ["scan", "module", "right-click", "deleted point", "undo", "Esc"])
def test_interrupted_marking_leaves_only_the_earlier_lesion(marked, app, jaw, how):
    scan, before, points = marked.panel.volume, marked.table(), marked.points
    marked.press("markButton")
    for point in jaw.clicks.points_lps[:2]:
        marked.click_at(point + 1)
    {
        "scan": lambda: marked.choose(scene.volumes.add_volume(jaw.volume, "Other")),
        "module": lambda: app.open_module("Data"),
        "right-click": app.right_click,
        "deleted point": lambda: marked.points.RemoveNthControlPoint(0),
        "undo": lambda: marked.press("undoButton"),
        "Esc": lambda: marked.keys("Esc"),
    }[how]()
    marked.wait()
    assert (is_placing(), point_lists()) == (False, [points])
    marked.come_back()
    marked.choose(scan)
    assert (marked.table(), marked.points) == (before, points)


def test_work_that_a_new_lesion_has_cancelled_is_done_when_that_is_called_off(marked):
    before = marked.table()
    marked.press("measureButton", wait=False)
    marked.keys("M", "Esc")
    assert marked.table() == before


def test_a_correction_that_is_called_off_labels_no_later_point(marked, app, jaw):
    before = marked.table()
    marked.press("outsideButton")
    app.right_click()
    marked.wait()
    assert (marked.status, is_placing()) == ("Lesion measured", False)
    app.press_toolbar_place()
    marked.wait()
    marked.click_at(jaw.clicks.center_lps + 1)
    assert [node.GetNumberOfDefinedControlPoints() for node in point_lists()] == [3, 1]
    assert (marked.table(), marked.ui.messageLabel.text) == (before, "")


def test_a_deleted_point_never_gives_its_role_to_the_next(marked, jaw):
    marked.press("outsideButton")
    marked.click_at(jaw.clicks.center_lps - (0, 0, 1.1 * jaw.clicks.inner_mm))
    before, labels = marked.table(), [*periapical.CLICK_LABELS, "outside"]
    for index, message in ((0, "needs its centre"), (1, "found again")):
        assert marked.table() == before
        marked.points.RemoveNthControlPoint(index)
        marked.wait()
        assert scene.geometry.points_of(marked.points)[1] == labels
        assert message in marked.ui.messageLabel.text
    marked.points.RemoveNthControlPoint(3)
    marked.wait()
    expected = periapical.segment(jaw.volume, scene.geometry.points_of(marked.points)[0][0])
    assert marked.volume_mm3 == pytest.approx(expected.volume_mm3, abs=0.06)


def test_a_segment_that_was_deleted_in_another_module_does_not_come_back(marked, app):
    node, segment_id = marked.segment
    app.open_module("Data")
    node.RemoveSegment(segment_id)
    marked.come_back()
    assert (scene.segments.segment_ids(node), marked.table()) == ([], {})


@pytest.mark.parametrize("elsewhere", [True, False])
def test_the_work_is_tried_again_once_the_transform_is_hardened(dentist, app, jaw, elsewhere):
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    (scan := dentist.panel.volume).SetAndObserveTransformNodeID(warp.GetID())
    dentist.mark_with_one_click(jaw.clicks.center_lps)
    assert "harden" in dentist.ui.messageLabel.text
    if elsewhere:
        app.open_module("Data")
    scan.HardenTransform()
    dentist.come_back() if elsewhere else dentist.wait()
    assert dentist.volume_mm3 == pytest.approx(jaw.lesion.volume_mm3, rel=0.15)
    assert dentist.ui.messageLabel.text == ""


def test_a_lesion_stays_on_its_voxels_when_the_scan_is_moved_or_resized(marked, app, rigid):
    scan, before = marked.panel.volume, marked.volume_mm3
    voxels = scene.segments.mask_of(*marked.segment).on(scene.geometry.grid_of(scan)).voxels
    scan.SetAndObserveTransformNodeID(rigid.GetID())
    marked.wait()
    moved = scene.segments.mask_of(*marked.segment).on(scene.geometry.grid_of(scan))
    assert np.array_equal(moved.voxels, voxels)
    app.open_module("Data")
    scan.SetSpacing(*1.1 * np.array(scan.GetSpacing()))
    marked.come_back()
    assert marked.volume_mm3 == pytest.approx(1.1**3 * before, rel=0.03)
    assert marked.ui.segmentComboBox.count == 1


@pytest.mark.parametrize("how", ["cancel", "volume", "points", "scene"])
def test_interrupted_segmenting_does_no_harm(dentist, how):
    dentist.press("sampleButton", wait=False)
    {
        "cancel": dentist.ui.cancelButton.click,
        "volume": lambda: slicer.mrmlScene.RemoveNode(dentist.panel.volume),
        "points": lambda: slicer.mrmlScene.RemoveNode(dentist.points),
        "scene": slicer.mrmlScene.Clear,
    }[how]()
    dentist.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert how == "cancel" or not shown_overlays()
    dentist.press("sampleButton")
    assert dentist.status == "Predicted: cyst (demonstration)"


@pytest.mark.parametrize("how", ["cancel", "volume", "scene"])
def test_interrupted_screening_does_no_harm(reader, how):
    reader.press("sampleButton", wait=False)
    {
        "cancel": reader.ui.cancelButton.click,
        "volume": lambda: slicer.mrmlScene.RemoveNode(reader.panel.volume),
        "scene": slicer.mrmlScene.Clear,
    }[how]()
    reader.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert reader.status == ("Not screened" if how == "cancel" else "No radiograph is chosen")
