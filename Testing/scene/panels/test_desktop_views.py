"""What only the desktop application can show: pixels, layouts and dialogs."""

import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import slicer

from slicer_user import User
from xraycad import Grid, scene


@pytest.fixture(autouse=True)
def layouts(app):
    if slicer.app.layoutManager() is None:
        pytest.skip("only `Tools/run.py test-desktop` draws views")
    return slicer.app.layoutManager()


def slice_views(layouts):
    return [layouts.sliceWidget(name) for name in ("Red", "Yellow", "Green")]


def orange(picture):
    red, green, blue = np.moveaxis(picture, -1, 0)
    return (red > green + 15) & (green > blue + 10)


def test_another_scan_is_drawn_in_all_three_views(marked, app, jaw, layouts):
    far = Grid(
        jaw.volume.grid.shape, jaw.volume.grid.kji_to_lps + np.outer([200] * 3 + [0], [0] * 3 + [1])
    )
    marked.choose(scene.volumes.add_volume(replace(jaw.volume, grid=far), "Far"))
    for widget in slice_views(layouts):
        picture = app.picture(widget.sliceView())
        assert (picture.max(axis=-1) > 20).mean() > 0.2
        assert not orange(picture).any()


def test_one_click_centres_every_view_and_no_point_covers_the_lesion(dentist, app, jaw, layouts):
    for widget in slice_views(layouts):
        widget.mrmlSliceNode().JumpSliceByCentering(20, 20, 20)
        widget.sliceLogic().FitFOVToBackground(160)  # a whole head
    dentist.mark_with_one_click(jaw.clicks.center_lps)
    views = [widget.sliceView() for widget in slice_views(layouts)]
    for view in (*views, layouts.threeDWidget(0).threeDView()):
        lesion = orange(app.picture(view))
        assert np.argwhere(lesion).mean(axis=0) / lesion.shape == pytest.approx(0.5, abs=0.08)
        assert (np.ptp(np.argwhere(lesion), axis=0) > 0.15 * min(lesion.shape)).all()
    red = slice_views(layouts)[0]
    red.sliceLogic().FitFOVToBackground(160)
    with_points = app.picture(red.sliceView())
    dentist.points.SetDisplayVisibility(False)
    without = app.picture(red.sliceView())
    covered = (with_points != without).any(axis=-1).sum()
    assert 0 < covered < 0.2 * orange(without).sum()


def test_screening_keeps_the_zoom_and_each_module_has_its_layout(marked, app, layouts):
    reader = User(app, "PneumoCAD")
    reader.press("sampleButton")
    assert layouts.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView
    red = slice_views(layouts)[0]
    assert (app.picture(red.sliceView()).max(axis=-1) > 20).mean() > 0.5
    red.sliceLogic().FitFOVToBackground(100)
    zoomed = red.mrmlSliceNode().GetFieldOfView()
    reader.press("screenButton")
    assert red.mrmlSliceNode().GetFieldOfView() == zoomed
    marked.come_back()
    assert layouts.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
    for widget in slice_views(layouts):
        assert orange(app.picture(widget.sliceView())).any()


@pytest.mark.parametrize("name", ["PeriapicalCAD", "PneumoCAD"])
def test_no_text_is_cut_off_or_overlaps_on_a_later_visit(app, name):
    user = User(app, name)
    places = user.ui.caseLabel.mapToGlobal(user.ui.caseLabel.rect.topLeft()).y()
    app.open_module("Data")
    user.come_back()
    for section in slicer.util.findChildren(user.panel.parent, className="ctkCollapsibleButton"):
        section.collapsed = False
    user.press("sampleButton")
    user.panel.runner.say("A long message. " * 20)
    user.wait()
    kinds = ("QLabel", "QTableWidget", "QPushButton")
    widgets = [w for w in vars(user.ui).values() if w.className() in kinds and w.isVisible()]
    inside = [w for w in widgets if user.ui.scrollContents.isAncestorOf(w)]
    for widget in widgets:
        if widget.className() == "QLabel" and widget.wordWrap:
            assert widget.height >= widget.heightForWidth(widget.width), widget.name
    boxes = {w.name: w.rect.translated(w.mapToGlobal(w.rect.topLeft())) for w in inside}
    assert [
        pair for pair in combinations(boxes, 2) if boxes[pair[0]].intersects(boxes[pair[1]])
    ] == []
    assert not user.ui.scrollArea.horizontalScrollBar().isVisible()
    assert user.ui.caseLabel.mapToGlobal(user.ui.caseLabel.rect.topLeft()).y() == places


def test_text_stays_readable_when_the_theme_is_changed(reading, app):
    reading.keys("1", "0")
    box = slicer.util.findChild(slicer.app.settingsDialog(), "StyleComboBox")
    labels = (reading.ui.statusLabel, reading.ui.keysLabel, reading.ui.rightLabel)
    for theme, is_dark in (("Dark Slicer", True), ("Light Slicer", False)):
        box.setCurrentIndex(box.findText(theme))
        reading.wait()
        window = app.picture(app.window).mean(axis=-1)
        for label in labels:
            corner = label.mapTo(app.window, label.rect.topLeft())
            box_px = corner.y(), corner.y() + label.height, corner.x() + 5, corner.x() + label.width
            top, bottom, left, right = np.multiply(box_px, label.devicePixelRatioF()).astype(int)
            grey = window[top:bottom, left:right]
            assert (np.median(grey) < 128, np.ptp(grey) > 140) == (is_dark, True), label.name


def test_the_answer_to_a_button_is_scrolled_into_view(marked):
    marked.ui.studySection.collapsed = False
    marked.press("exportAllButton")
    marked.wait()
    assert "Choose a study sheet" in marked.ui.studyLabel.text
    assert not marked.ui.studyLabel.visibleRegion().isEmpty()


def test_choosing_an_existing_sheet_asks_nothing(reader, app, tmp_path):
    (sheet := tmp_path / "a.csv").write_text("image,patient\n")
    app.answer_file_dialog(sheet)
    reader.ui.sheetPath.browse()
    assert (Path(reader.panel.study.sheet), set(app.dialogs)) == (sheet, {"QFileDialog"})


def test_a_module_that_is_added_after_start_up_is_in_sample_data(app):
    """Drag and drop makes the module's object then, as this does."""
    page = slicer.util.getModuleWidget("SampleData")
    del slicer.modules.sampleDataSources["XRayCAD"]
    page.setCategoriesFromSampleDataSources(page.categoryLayout, {}, page.logic)
    for name in ("PeriapicalCAD", "PneumoCAD"):
        getattr(sys.modules[name], name)(slicer.util.getModule(name))
    app.press_sample("Chest phantom")
    assert User(app, "PneumoCAD").ui.caseLabel.text == "Chest phantom"


@pytest.mark.parametrize("name", ["PeriapicalCAD", "PneumoCAD"])
def test_the_self_test_passes_with_its_panel_open(app, name):
    user = User(app, name)
    getattr(sys.modules[name], f"{name}Test")().runTest()
    user.wait()
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
