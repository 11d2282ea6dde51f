"""PneumoCAD: screening, correcting and reading one radiograph."""

from dataclasses import replace

import pytest
import slicer

from slicer_user import erase_first_half, shown_overlays
from xraycad import Sheet, pneumo, scene
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.training.cohort import Exclusions


def colours():
    segmentation = slicer.util.getNode("Chest phantom zones").GetSegmentation()
    return [segmentation.GetNthSegment(n).GetColor() for n in range(6)]


def heat_map():
    red = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    return slicer.mrmlScene.GetNodeByID(red.GetForegroundVolumeID() or "")


def erase_in_editor(app):
    return erase_first_half(app.editor.segmentationNode(), app.editor.currentSegmentID())


def test_one_button_gives_the_finding_the_scores_and_the_zones(screened, chest):
    expected = pneumo.screen(chest.radiograph, model="demo")
    assert screened.status == "Above threshold (demonstration)"
    assert screened.table()["Score"].startswith(f"{expected.score:.3f} (threshold")
    assert screened.table("zonesTable") == {z: f"{p:.3f}" for z, p in expected.zone_scores.items()}
    assert colours()[0][0] > colours()[2][0]


def test_without_a_model_a_passed_check_is_no_finding(screened, chest):
    screened.choose(scene.radiographs.add_radiograph(chest.radiograph, "Mine"))
    screened.press("screenButton")
    index = pneumo.screen(chest.radiograph).opacity_index
    assert screened.table() == {"Opacity index": f"{index:.0f} of 100 (not a finding)"}
    assert screened.status == "No finding, because there is no model"


def test_the_heat_map_covers_its_radiograph_and_is_hidden_with_the_score(screened, app, chest):
    grids = [scene.geometry.grid_of(node) for node in (heat_map(), screened.panel.volume)]
    assert grids[0].corners_lps() == pytest.approx(grids[1].corners_lps(), abs=1)
    expected = pneumo.screen(chest.radiograph).heat_map[1::3, 1::3]
    assert (slicer.util.arrayFromVolume(heat_map())[0] == expected).all()
    for name in ("heatCheckBox", "blindCheckBox"):
        screened.press(name)
        assert heat_map() is None
        screened.press(name)
        assert heat_map()
    app.open_module("Data")
    assert heat_map() is None
    screened.come_back()
    assert heat_map()


def test_one_key_hides_every_overlay_also_on_the_next_film(screened):
    scene.geometry.add_points("Ruler", [(0, 0, 0)], ("",))
    screened.keys("H")
    assert (shown_overlays(), heat_map()) == (set(), None)
    screened.press("sampleButton")
    assert (shown_overlays(), heat_map()) == (set(), None)
    screened.keys("H")
    assert (shown_overlays(), bool(heat_map())) == ({"Chest phantom_1 zones", "Ruler"}, True)


def test_overrides_belong_to_one_image_and_a_failure_clears_the_score(screened):
    screened.ui.pixelSizeSpinBox.value = 1.1
    screened.wait()
    assert screened.status == "Review needed, no finding"
    assert "too coarse" in screened.ui.reasonLabel.text
    screened.choose_item("polarityComboBox", 2)
    assert "Score" not in screened.table()
    screened.press("sampleButton")
    assert screened.status.startswith("Above threshold")


def test_corrected_lungs_are_scored_on_return_and_saved_with_the_study(reading, app, tmp_path):
    before = reading.table("zonesTable")
    reading.press("editButton")
    assert shown_overlays() == {"Chest phantom lungs"}
    erase_in_editor(app)
    reading.come_back()
    assert "Your own lung mask" in reading.ui.notesLabel.text
    assert reading.table("zonesTable")["RU"] != before["RU"]
    assert shown_overlays() == {"Chest phantom zones"}
    reading.choose_item("referenceComboBox", 1)
    reading.press("addButton")
    ((image, mask),) = reading.saved("image", "mask")
    again = pneumo.screen(tmp_path / image, lungs=tmp_path / mask)
    assert again.features == reading.panel.logic.screen(reading.panel.volume).features


def test_a_film_that_is_loaded_again_has_its_patient_and_corrections(reading, app):
    reading.type_in("scannerEdit", "Van 2")
    reading.grade("1/1")
    reading.ui.pixelSizeSpinBox.value = 0.32
    reading.press("editButton")
    erase_in_editor(app)
    reading.come_back()
    before = reading.table("zonesTable")
    reading.type_in("readerEdit", "B")
    reading.press("sampleButton")
    assert reading.table("zonesTable") == before
    reading.grade("2/2")
    first, second = reading.saved("patient", "pixel_size", "scanner", "mask")
    assert first == second
    assert first[:3] == ["P", "0.32", "Van 2"]


def test_no_score_outlasts_its_model(screened, tmp_path):
    first = screened.panel.volume
    screened.press("sampleButton")
    screened.ui.modelPath.currentPath = str(tmp_path / "model.json")
    for node in (screened.panel.volume, first):
        screened.choose(node)
        assert (screened.table(), screened.table("zonesTable")) == ({}, {})
        assert screened.ui.messageLabel.text.startswith("Error: ")


def test_a_file_that_names_no_device_gets_a_finding_once_the_user_names_it(reader, chest):
    reader.ui.modelPath.currentPath = "demo"
    reader.choose(scene.radiographs.add_radiograph(replace(chest.radiograph, scanner=""), "Mine"))
    reader.press("screenButton")
    assert reader.status == "Review needed, no finding"
    reader.type_in("scannerEdit", chest.radiograph.scanner)
    assert reader.status == "Above threshold (demonstration)"


def test_a_blind_reader_gets_no_colour_at_any_moment(reader):
    """A view may be drawn after any change to the scene, so every state in between counts."""
    seen = set()

    def look(node, _event):
        segmentation = node.GetSegmentation()
        seen.update(segmentation.GetSegment(n).GetColor() for n in segmentation.GetSegmentIDs())

    reader.press("blindCheckBox")
    reader.press("sampleButton")
    zones = slicer.util.getNode("Chest phantom zones")
    tag = zones.AddObserver(slicer.vtkSegmentation.SegmentModified, look)
    reader.press("screenButton")
    zones.RemoveObserver(tag)
    assert seen - {(0, 0, 0)} == set(colours()) == {colours()[0]}
    assert (reader.status, reader.table(), reader.table("zonesTable")) == ("Blind reading", {}, {})
    assert (reader.ui.notesLabel.text, reader.ui.reportButton.enabled) == ("", False)
    reader.grade("2/2")
    assert (len(set(colours())) > 1, reader.status[:5]) == (True, "Above")
    assert reader.ui.stageLabel.text == "GBZ 70-2015 stage: II."
    assert "The grades are not saved" in reader.ui.savedLabel.text


def test_keys_give_a_whole_reading_and_refuse_what_is_no_profusion(reading):
    reading.keys("1", "0", "1", "3")
    assert reading.ui.keysLabel.text == "Error: 1/3 is not a profusion."
    reading.keys("2", "2", "Backspace", "3", "+", "Z")
    assert reading.ui.overallComboBox.currentText == ""
    reading.keys("1", "1", "2", "3", "3")
    assert reading.saved("zone_ru", "zone_lu", "zone_ll", "overall", "quality") == [
        ["P1_0", "P3_plus", "P0_0", "P1_1", "2"]
    ]
    reading.type_in("patientEdit", "N1 ZH")
    assert (reading.saved("patient"), bool(shown_overlays())) == ([["N1 ZH"]], True)


def test_readings_are_saved_as_entered_and_readers_do_not_see_each_others(reading):
    for name, code in (("A", "1/2"), ("B", "2/1")):
        reading.type_in("readerEdit", name)
        assert reading.ui.overallComboBox.currentText == ""
        reading.grade(code)
    (image,) = read_image_readings(Sheet(reading.panel.study.sheet), Exclusions())
    assert (image.row["patient"], pneumo.PROFUSIONS[image.final.profusion]) == ("P", "2/1")
    assert pneumo.screen(image.path).status == "ok"
    reading.press("sampleButton")  # the same image, loaded again
    assert (reading.ui.overallComboBox.currentText, reading.ui.patientEdit.text) == ("2/1", "P")


def test_a_saved_scene_reopens_whole(screened, app, tmp_path):
    def shown():
        return screened.status, screened.table("zonesTable"), screened.ui.stageLabel.text

    screened.grade("1/1")
    before = shown()
    app.save_scene(tmp_path / "a.mrb")
    app.load_scene(tmp_path / "a.mrb")
    screened.wait()
    assert (shown(), shown_overlays()) == (before, {"Chest phantom zones"})
    screened.press_and_choose("reportButton", tmp_path / "page")
    assert "stage: I." in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert shown() == before


def test_an_unread_radiograph_is_not_added_as_negative(reading, tmp_path):
    reading.press("addButton")
    assert reading.ui.studyLabel.text.startswith("Error: Grade the radiograph")
    assert not (tmp_path / "a.csv").exists()


def test_nothing_passes_from_one_reader_to_the_next(reading):
    ui = reading.ui
    reading.grade("2/2")
    reading.choose_item("referenceComboBox", 2)
    reading.press("addButton")
    assert "is graded" in ui.studyLabel.text
    ui.readerEdit.text = "B"
    ui.qualityComboBox.setCurrentIndex(2)  # by the mouse wheel, before the name is finished
    assert (ui.referenceComboBox.currentIndex, ui.overallComboBox.currentText) == (0, "")
    assert reading.saved("reader", "reading") == [["A", "P2_2"]]


def test_a_revision_that_could_not_be_saved_is_kept(reading):
    reading.grade("2/2")
    volume = reading.panel.volume
    reading.type_in("patientEdit", "")
    reading.grade("0/1")
    for node in (None, volume):
        reading.choose(node)
    assert reading.ui.overallComboBox.currentText == "0/1"
    assert reading.ui.savedLabel.text.startswith("The grades are not saved")
    reading.type_in("patientEdit", "Corrected")
    assert reading.saved("patient", "reading") == [["Corrected", "P0_1"]]


def test_an_override_after_the_reading_reaches_the_sheet_and_can_leave_it(reading):
    reading.grade("1/1")
    for size_mm, cell in ((0.32, "0.32"), (0, "")):
        reading.ui.pixelSizeSpinBox.value = size_mm
        reading.wait()
        assert reading.saved("pixel_size") == [[cell]]
