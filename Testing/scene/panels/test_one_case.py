"""What the views show, what the panel shows and what is saved are one case."""

import numpy as np
import slicer

from dicom_files import write, write_slices
from slicer_user import User, shown_overlays, shown_volumes
from xraycad import periapical, pneumo, scene
from xraycad.imaging.volume_files import volume_bytes


def test_numbered_pictures_that_load_as_a_stack_clear_the_panel(reading, numbered_pictures):
    reading.grade("2/2")
    stack = reading.add_data(numbered_pictures[1])
    assert (shown_volumes(), shown_overlays(), reading.panel.volume) == ({stack}, set(), None)
    assert (reading.ui.caseLabel.text, reading.table()) == ("No case", {})
    assert "002 together with other numbered pictures" in reading.ui.reasonLabel.text
    reading.keys("0", "0", "Z")
    assert not reading.ui.overallComboBox.enabled
    assert reading.saved("patient", "reading") == [["P", "P2_2"]]
    reading.press("aloneButton")
    reading.grade("0/0")
    assert reading.saved("patient", "reading") == [["P", "P2_2"], ["002", "P0_0"]]
    assert reading.saved("image")[1] == ["002.png"]


def test_a_stack_that_was_loaded_in_another_module_is_explained_too(
    reading, app, numbered_pictures
):
    app.open_module("Data")
    stack = reading.add_data(numbered_pictures[0])
    reading.come_back()
    assert (shown_volumes(), reading.status) == ({stack}, "This is not one radiograph")


def test_the_film_in_view_is_named_and_graded(reading, tmp_path):
    first, pixels = reading.panel.volume, pneumo.chest_phantom(3).radiograph.pixels
    reading.grade("2/2")
    path = write(tmp_path / "second.dcm", pixels, PatientID="W 13", StudyDate="20260302")
    reading.add_data(path)
    assert reading.ui.caseLabel.text == "Patient W 13 · 2026-03-02 · second"
    assert (reading.table(), shown_overlays()) == ({}, set())
    reading.grade("0/0")
    assert reading.saved("patient", "reading") == [["P", "P2_2"], ["W 13", "P0_0"]]
    reading.choose(first)
    assert (shown_volumes(), shown_overlays()) == ({first}, {"Chest phantom zones"})


def test_a_second_scan_becomes_the_case_and_gets_the_next_lesion(marked, tmp_path):
    first, other = marked.panel.volume, periapical.jaw_phantom(601)
    before = marked.table()
    marked.choose_item("referenceComboBox", 2)
    (tmp_path / "Second.nrrd").write_bytes(volume_bytes(other.volume))
    second = marked.add_data(tmp_path / "Second.nrrd")
    assert (marked.ui.caseLabel.text, marked.table(), shown_overlays()) == ("Second", {}, set())
    assert marked.ui.referenceComboBox.currentIndex == 0
    marked.mark_with_one_click(other.clicks.center_lps)
    assert (shown_volumes(), marked.segment[0].GetName()) == ({second}, "Second lesions")
    marked.choose(first)
    assert (shown_volumes(), marked.table()) == ({first}, before)
    assert "Second lesions" not in shown_overlays()


def test_one_view_cannot_be_left_on_another_patient(marked, jaw):
    other = scene.volumes.add_volume(jaw.volume, "Other")
    green = slicer.mrmlScene.GetSingletonNode("Green", "vtkMRMLSliceCompositeNode")
    green.SetBackgroundVolumeID(other.GetID())
    assert (shown_volumes(), marked.ui.caseLabel.text) == ({other}, "Other")


def test_removing_the_case_does_not_bring_up_another_patient(marked, jaw):
    marked.choose(other := scene.volumes.add_volume(jaw.volume, "Other"))
    slicer.mrmlScene.RemoveNode(other)
    marked.wait()
    assert (shown_volumes(), shown_overlays(), marked.table()) == ({None}, set(), {})
    assert (marked.ui.caseLabel.text, marked.ui.messageLabel.text) == (
        "No case",
        "Other was removed.",
    )


def test_no_overlay_is_drawn_on_the_other_modules_image(marked, app):
    lesion = shown_volumes(), shown_overlays()
    assert lesion[1] == {"Scan lesions", "Clicks", "Inner sphere", "Outer sphere"}
    reader = User(app, "PneumoCAD")
    assert reader.status == "This is not one radiograph"
    reader.press("sampleButton")
    film = shown_volumes(), {"Chest phantom zones"}
    for user, expected in ((reader, film), (marked, lesion), (reader, film)):
        user.come_back()
        assert (shown_volumes(), shown_overlays()) == expected
    app.open_module("Data")
    slicer.util.setSliceViewerLayers(background=marked.panel.volume)
    assert shown_overlays() == {"Scan lesions"}


def test_another_tools_segmentation_stays_with_its_scan(dentist, app, jaw):
    node = scene.segments.add_segmentation(dentist.panel.volume, "by hand")
    segment_id = scene.segments.add_segment(node, "Mine", scene.segments.MASS, (1, 2, 3))
    scene.segments.put_mask(node, segment_id, jaw.lesion, dentist.panel.volume)
    dentist.choose(node, "segmentationSelector")
    dentist.press("measureButton")
    assert dentist.table()["Volume"] == f"{jaw.lesion.volume_mm3:.1f} mm³"
    dentist.choose(scene.volumes.add_volume(jaw.volume, "Other"))
    assert (shown_overlays(), dentist.table()) == (set(), {})
    app.open_module("Data")
    assert "Scan by hand" in shown_overlays()


def test_the_lesions_of_another_scan_bring_their_scan(marked, jaw):
    scan, lesions = marked.panel.volume, marked.segment[0]
    marked.choose(scene.volumes.add_volume(jaw.volume, "Other"))
    marked.choose(lesions, "segmentationSelector")
    assert (shown_volumes(), marked.ui.caseLabel.text, bool(marked.table())) == (
        {scan},
        "Scan",
        True,
    )


def test_segment_editor_and_volume_rendering_are_not_left_on_the_last_scan(marked, app, jaw):
    rendering = slicer.mrmlScene.AddNode(slicer.vtkMRMLGPURayCastVolumeRenderingDisplayNode())
    marked.panel.volume.AddAndObserveDisplayNodeID(rendering.GetID())
    rendering.SetVisibility(True)
    marked.choose(other := scene.volumes.add_volume(jaw.volume, "Other"))
    assert not rendering.GetVisibility()
    app.open_module("SegmentEditor")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSegmentationNode().GetName() == "Other lesions"
    assert {editor.GetSourceVolumeNode()} == shown_volumes() == {other}


def test_a_scene_that_is_added_to_another_opens_on_its_own_case(marked, app, jaw, tmp_path):
    before = marked.table()
    app.save_scene(tmp_path / "a.mrb")
    slicer.mrmlScene.Clear()
    marked.choose(scene.volumes.add_volume(periapical.jaw_phantom(601).volume, "Other"))
    marked.mark_with_one_click((0, 0, 0))
    app.add_scene(tmp_path / "a.mrb")
    marked.wait()
    assert (marked.ui.caseLabel.text, marked.table()) == ("Scan", before)
    assert {node.GetName() for node in shown_volumes()} == {"Scan"}
    assert "Other lesions" not in shown_overlays()


def test_open_reads_a_series_with_its_patient_and_its_notes(dentist, jaw, tmp_path):
    heights_mm = 0.3 * np.delete(np.arange(101), 80)
    fields = {"PixelSpacing": [0.3, 0.3], "PatientID": "007"}
    files = write_slices(tmp_path / "visit", jaw.volume.voxels, heights_mm, **fields)
    dentist.press_and_choose("openButton", files[5])
    assert dentist.ui.caseLabel.text == "Patient 007 · visit"
    dentist.mark_with_one_click(centre := -jaw.volume.grid.to_lps([0, 0, 0]))
    assert dentist.ui.notesLabel.text == " ".join(periapical.segment(files[5], centre).notes) != ""


def test_results_are_filed_under_the_study_of_their_image(dentist, app, jaw):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.GetSceneItemID(), "Study")
    hierarchy.CreateItem(study, dentist.panel.volume)
    dentist.mark_with_one_click(jaw.clicks.center_lps)
    reader = User(app, "PneumoCAD")
    hierarchy.CreateItem(study, film := reader.panel.logic.loadSample())
    reader.choose(film)
    reader.press("screenButton")
    names = {
        hierarchy.GetItemName(item) for item in slicer.util.getSubjectHierarchyItemChildren(study)
    }
    assert names == {"Scan", "Clicks", "Scan lesions", "Scan lesions results"} | {
        f"Chest phantom{end}" for end in ("", " zones", " zones results")
    }


def test_the_model_the_sheet_and_the_reader_outlast_a_scene(reading, app, tmp_path):
    def settings():
        ui = reading.ui
        paths = ui.modelPath.currentPath, ui.sheetPath.currentPath
        return *paths, ui.readerEdit.text, ui.blindCheckBox.checked

    reading.grade("2/2")
    app.save_scene(tmp_path / "of A.mrb")
    reading.type_in("readerEdit", "B")
    reading.ui.modelPath.currentPath, reading.ui.blindCheckBox.checked = "demo", True
    before = settings()
    slicer.mrmlScene.Clear()
    assert settings() == before == ("demo", str(tmp_path / "a.csv"), "B", True)
    app.load_scene(tmp_path / "of A.mrb")
    reading.wait()
    assert (settings(), reading.ui.overallComboBox.currentText) == (before, "")
    assert reading.status == "Blind reading"
