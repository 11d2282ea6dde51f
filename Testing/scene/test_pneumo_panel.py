import csv
import shutil

import pytest
import slicer

from slicer_host.mrml import load_scene, save_scene
from slicer_host.user import User, erase_first_half
from xraycad import pneumo, scene
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.io.sheets import Sheet
from xraycad.study.training.cohort import Exclusions


@pytest.fixture
def user(app):
    return User(app, "PneumoCAD")


@pytest.fixture
def screened(user):
    user.press("sampleButton")
    return user


def colours():
    segmentation = slicer.util.getNode("Chest phantom zones").GetSegmentation()
    return [segmentation.GetNthSegment(n).GetColor() for n in range(6)]


def grade(user, code):
    for name in (*(f"zone{zone}" for zone in pneumo.ZONES), "overall"):
        getattr(user.ui, f"{name}ComboBox").setCurrentText(code)
    user.ui.qualityComboBox.setCurrentIndex(1)


def test_one_button_gives_zones_scores_and_the_check(screened, chest):
    expected = pneumo.screen(chest.radiograph, model="demo")
    assert screened.table("zonesTable") == {z: f"{p:.3f}" for z, p in expected.zone_scores.items()}
    assert screened.ui.scoreLabel.text.endswith("above threshold")
    assert screened.ui.notesLabel.text.startswith("Technical check: ok\n")
    assert "This result is from a demo" in screened.ui.notesLabel.text
    assert colours()[0][0] > colours()[2][0]


def test_the_users_image_gets_no_score_without_a_model(screened, chest):
    screened.ui.volumeSelector.setCurrentNode(
        scene.radiographs.add_radiograph(chest.radiograph, "Mine")
    )
    assert not slicer.util.getNode("Chest phantom zones").GetDisplayVisibility()
    screened.press("screenButton")
    index = pneumo.screen(chest.radiograph).opacity_index
    assert screened.ui.indexLabel.text.startswith(f"Opacity index {index:.0f} of 100.")
    assert screened.ui.scoreLabel.text == ""
    assert screened.table("zonesTable") == dict.fromkeys(pneumo.ZONES, "")
    assert "so no score is given" in screened.ui.notesLabel.text


def test_the_heat_map_covers_its_radiograph_and_is_hidden_with_the_score(screened, chest):
    def shown():
        return slicer.mrmlScene.GetNodeByID(scene.views.red_layers().GetForegroundVolumeID() or "")

    grids = [scene.geometry.grid_of(node) for node in (shown(), screened.panel.volume)]
    assert grids[0].corners_lps() == pytest.approx(grids[1].corners_lps(), abs=1)
    expected = pneumo.screen(chest.radiograph).heat_map[1::3, 1::3]
    assert (slicer.util.arrayFromVolume(shown())[0] == expected).all()
    for box, hiding in ((screened.ui.heatCheckBox, False), (screened.ui.blindCheckBox, True)):
        box.checked = hiding
        assert shown() is None
        box.checked = not hiding
        assert shown()
    screened.panel.exit()
    assert shown() is None
    screened.panel.enter()
    assert shown()


def test_overrides_belong_to_one_image_and_a_failure_clears_the_score(screened):
    screened.ui.pixelSizeSpinBox.value = 1.1
    screened.wait()
    assert "too coarse" in screened.ui.notesLabel.text
    screened.ui.polarityComboBox.setCurrentIndex(2)
    screened.wait()
    assert "check: ok" not in screened.ui.notesLabel.text
    assert screened.ui.scoreLabel.text == ""
    screened.press("sampleButton")
    assert "check: ok" in screened.ui.notesLabel.text


def test_corrected_lungs_are_scored_on_return(screened, app):
    before = screened.table("zonesTable")
    screened.press("editButton")
    lungs, _, segment_id = app.edited
    left = erase_first_half(lungs, segment_id)
    screened.panel.enter()
    screened.wait()
    assert "Your own lung mask" in screened.ui.notesLabel.text
    assert screened.table("zonesTable")["RU"] != before["RU"]
    screened.press("editButton")
    assert scene.segments.mask_of(lungs, segment_id).volume_mm3 == left


def test_the_score_stays_hidden_until_the_reading_is_complete(screened):
    screened.ui.blindCheckBox.checked = True
    assert (screened.table("zonesTable"), len(set(colours()))) == ({}, 1)
    assert "hidden" in screened.ui.scoreLabel.text
    assert screened.ui.indexLabel.text == ""
    assert "Technical check" not in screened.ui.notesLabel.text
    grade(screened, "2/2")
    assert (len(screened.table("zonesTable")), screened.ui.stageLabel.text) == (
        6,
        "GBZ 70-2015 stage: II.",
    )
    assert screened.ui.savedLabel.text.startswith("The grades are not saved")


def test_readings_are_saved_as_entered_and_readers_do_not_see_each_others(screened, tmp_path):
    ui, sheet = screened.ui, tmp_path / "readings.csv"
    ui.sheetPath.currentPath, ui.patientEdit.text = str(sheet), "007"
    for reader, code in (("A", "1/2"), ("B", "2/1")):
        ui.readerEdit.text = reader
        ui.readerEdit.native.editingFinished.emit()
        assert ui.overallComboBox.currentText == ""
        grade(screened, code)
    (image,) = read_image_readings(Sheet(sheet), Exclusions())
    assert (image.row["patient"], pneumo.PROFUSIONS[image.final.profusion]) == ("007", "2/1")
    assert pneumo.screen(image.path).status == "ok"
    screened.press("sampleButton")  # the same image, loaded again
    assert (ui.overallComboBox.currentText, ui.patientEdit.text) == ("2/1", "007")


def test_add_to_study_keeps_corrected_lungs(screened, app, tmp_path):
    screened.press("editButton")
    erase_first_half(app.edited[0], app.edited[2])
    screened.ui.sheetPath.currentPath, screened.ui.patientEdit.text = str(tmp_path / "a.csv"), "P"
    screened.ui.referenceComboBox.setCurrentIndex(1)
    screened.press("addButton")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    again = pneumo.screen(tmp_path / row["image"], lungs=tmp_path / row["mask"])
    assert again.features == screened.panel.logic.screen(screened.panel.volume).features


def test_a_saved_scene_reopens_whole(screened, app, tmp_path):
    def shown():
        ui = screened.ui
        return (
            screened.table("zonesTable"),
            ui.scoreLabel.text,
            ui.notesLabel.text,
            ui.stageLabel.text,
        )

    grade(screened, "1/1")
    before = shown()
    save_scene(tmp_path / "a.mrb")
    load_scene(tmp_path / "a.mrb")
    assert shown() == before
    screened.press("reportButton")
    assert "stage: I." in (app.folder / "page.html").read_text()
    assert shown() == before


@pytest.mark.parametrize("interruption", ["cancel", "volume", "scene"])
def test_an_interruption_does_no_harm(user, interruption):
    user.press("sampleButton", wait=False)
    {
        "cancel": user.ui.cancelButton.click,
        "volume": lambda: slicer.mrmlScene.RemoveNode(user.panel.volume),
        "scene": slicer.mrmlScene.Clear,
    }[interruption]()
    user.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_a_folder_is_screened_in_another_process_and_stepped_through(user, chest_sheet, tmp_path):
    (folder := tmp_path / "van").mkdir()
    for name in ("chest-001.dcm", "chest-002.dcm"):
        shutil.copy(chest_sheet.with_name(name), folder)
    (folder / "broken.dcm").write_text("no")
    user.ui.folderPath.currentPath, user.ui.modelPath.currentPath = str(folder), "demo"
    user.press("folderButton")
    assert "1 failed" in user.ui.folderLabel.text
    user.press("nextButton")
    assert "broken.dcm" in user.ui.messageLabel.text
    scores = []
    for _ in range(2):
        user.press("nextButton")
        scores.append(float(user.ui.scoreLabel.text.split()[1].rstrip(",")))
    assert scores[0] > scores[1]
    assert user.ui.caseLabel.text.startswith("Case 3 of 3")
    assert (
        len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 2
    )  # one case, and its heat map
    grade(user, "1/1")
    user.press("previousButton")
    assert "are not saved" in user.ui.caseLabel.text
    user.press("nextButton")
    assert user.ui.overallComboBox.currentText == "1/1"


def test_an_unread_radiograph_is_not_added_as_negative(screened, tmp_path):
    screened.ui.sheetPath.currentPath, screened.ui.patientEdit.text = str(tmp_path / "a.csv"), "P"
    screened.press("addButton")
    assert screened.ui.studyLabel.text.startswith("Grade the radiograph")
    assert not (tmp_path / "a.csv").exists()


@pytest.fixture
def reading(screened, tmp_path):
    ui = screened.ui
    ui.sheetPath.currentPath, ui.patientEdit.text = str(tmp_path / "a.csv"), "P"
    type_in(ui.readerEdit, "A")
    return screened


def type_in(edit, text):
    edit.text = text
    edit.native.editingFinished.emit()


def saved(user, *columns):
    return [
        [row[c] for c in columns] for row in Sheet.of(user.ui.sheetPath.currentPath).rows("image")
    ]


def test_the_film_in_view_is_the_one_that_is_graded(reading):
    first = reading.panel.volume
    grade(reading, "2/2")
    second = scene.radiographs.add_radiograph(pneumo.chest_phantom(3).radiograph, "Second")
    slicer.util.setSliceViewerLayers(background=second)  # as Add Data does
    assert (reading.panel.volume, reading.ui.scoreLabel.text) == (second, "")
    type_in(reading.ui.patientEdit, "Q")
    grade(reading, "0/0")
    assert saved(reading, "patient", "reading") == [["P", "P2_2"], ["Q", "P0_0"]]
    reading.ui.volumeSelector.setCurrentNode(first)
    assert (
        slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")[0].GetBackgroundVolumeID()
        == first.GetID()
    )


def test_nothing_passes_from_one_reader_to_the_next(reading):
    grade(reading, "2/2")
    reading.ui.referenceComboBox.setCurrentIndex(2)
    reading.press("addButton")
    assert "is graded" in reading.ui.studyLabel.text
    reading.ui.readerEdit.text = "B"
    reading.ui.qualityComboBox.setCurrentIndex(2)  # by the mouse wheel, before the name is finished
    assert (reading.ui.referenceComboBox.currentIndex, reading.ui.overallComboBox.currentText) == (
        0,
        "",
    )
    assert saved(reading, "reader", "reading") == [["A", "P2_2"]]


def test_a_revision_that_could_not_be_saved_is_kept(reading):
    grade(reading, "2/2")
    volume = reading.panel.volume
    type_in(reading.ui.patientEdit, "")
    grade(reading, "0/1")
    for node in (None, volume):
        reading.ui.volumeSelector.setCurrentNode(node)
    assert reading.ui.overallComboBox.currentText == "0/1"
    assert reading.ui.savedLabel.text.startswith("The grades are not saved")
    type_in(reading.ui.patientEdit, "Corrected")
    assert saved(reading, "patient", "reading") == [["Corrected", "P0_1"]]


def test_an_override_that_is_taken_back_leaves_the_sheet(reading):
    grade(reading, "1/1")
    for size_mm, cell in ((0.32, "0.32"), (0, "")):
        reading.ui.pixelSizeSpinBox.value = size_mm
        reading.press("addButton")
        assert saved(reading, "pixel_size") == [[cell]]


def test_no_score_outlasts_its_lungs_or_its_model(screened, app, tmp_path):
    screened.press("editButton")
    screened.panel.enter()
    erase_first_half(app.edited[0], app.edited[2])
    screened.panel.enter()
    screened.wait()
    assert "Your own lung mask" in screened.ui.notesLabel.text
    (tmp_path / "model.json").write_text("{}")
    screened.ui.modelPath.currentPath = str(tmp_path / "model.json")
    screened.wait()
    assert (screened.ui.scoreLabel.text, screened.table("zonesTable")) == ("", {})
