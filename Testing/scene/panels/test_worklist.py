"""Reading the radiographs of a folder."""

import shutil

import pytest
import slicer

from dicom_files import write
from slicer_user import shown_overlays, shown_volumes
from xraycad import Workers, pneumo, scene


@pytest.fixture(scope="module")
def van(tmp_path_factory, chest):
    """The ranking is broken, c, and then a and b. The result is the folder of the results."""
    folder = tmp_path_factory.mktemp("films") / "van"
    films = [pneumo.chest_phantom(seed).radiograph for seed in (1, 2)] + [chest.radiograph]
    for name, film in zip("abc", films, strict=True):
        fields = {"PixelSpacing": list(film.pixel_size_mm), "PatientID": f"W-{name}"}
        write(folder / f"{name}.dcm", film.pixels, **fields)
    (folder / "x-broken.dcm").write_text("no")
    return pneumo.screen_files(folder, folder.with_name("van-results"), workers=Workers(0)).folder


@pytest.fixture
def reader(reader, van, tmp_path):
    reader.ui.resultsPath.currentPath = str(van)
    reader.ui.sheetPath.currentPath = str(tmp_path / "readings.csv")
    reader.type_in("readerEdit", "A")
    return reader


def films():
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [node.GetName() for node in nodes if not node.GetHideFromEditors()]


def test_a_worklist_is_read_from_the_keyboard_with_the_next_film_ready(reader):
    reader.keys("N")
    assert "x-broken.dcm" in reader.ui.messageLabel.text
    assert (shown_volumes(), reader.ui.placeLabel.text) == ({None}, "Case 1 of 4")
    reader.keys("N", "2", "1", "2", "1", "Z", "2", "1", "1")
    assert (reader.ui.caseLabel.text, shown_overlays()) == ("Patient W-c · c", {"c zones"})
    for _ in range(2):
        reader.app.key("PgDown")
        assert (reader.panel.runner.busy, bool(reader.table())) == (False, True)
        reader.wait()
        reader.keys("Z", "1")
    reader.keys("N")
    assert (reader.ui.messageLabel.text, sorted(films())) == ("This is the last case.", ["a", "b"])
    assert sorted(reader.saved("patient", "reading")) == [
        *(["W-a", "P0_0"], ["W-b", "P0_0"], ["W-c", "P2_1"])
    ]
    reader.keys("P", "P")
    assert reader.ui.overallComboBox.currentText == "2/1"


def test_a_new_film_at_an_old_path_is_not_taken_for_the_old_one(reader, van, tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    shutil.copy(van.with_name("van") / "a.dcm", folder / "0.dcm")
    reader.ui.folderPath.currentPath, reader.ui.resultsPath.currentPath = str(folder), ""
    for name, keys in (("b", ("Z", "1")), ("c", ("Z", "2"))):
        shutil.copy(van.with_name("van") / f"{name}.dcm", folder / "1.dcm")
        reader.press("folderButton")
        if name == "b":
            pneumo.Grades({}, "0/0", 1).save(tmp_path / "readings.csv", folder / "0.dcm", "a", "A")
        reader.keys("N")
        assert reader.ui.caseLabel.text.startswith(f"Patient W-{name}")
        assert reader.ui.overallComboBox.currentText == ""
        reader.keys(*keys)
    assert reader.saved("patient", "quality") == [["a", "1"], ["W-b", "1"], ["W-c", "2"]]


def test_a_second_press_while_a_case_loads_skips_nothing(reader):
    reader.keys("N")
    for _ in range(3):
        reader.ui.nextButton.click()
    assert reader.status == "Loading..."
    reader.wait()
    assert (reader.ui.placeLabel.text, reader.panel.volume.GetName()) == ("Case 2 of 4", "c")


def test_a_blind_reader_is_not_told_the_ranking_and_resumes_where_they_stopped(reader, van):
    reader.press("blindCheckBox")
    reader.keys("N", "Z", "1")
    assert (reader.panel.volume.GetName(), reader.ui.worklistButton.enabled) == ("a", False)
    reader.keys("N", "Z")  # with no quality
    slicer.mrmlScene.Clear()
    reader.ui.resultsPath.currentPath = str(van)
    reader.keys("N")
    assert (reader.ui.placeLabel.text, reader.status) == ("Case 2 of 4", "Blind reading")
    assert reader.ui.patientEdit.text == "W-b"


def test_another_reader_or_another_order_skips_no_unread_film(reader):
    reader.keys("N", "N", "Z", "1", "N")
    reader.press("blindCheckBox")
    reader.keys("N", "Z", "1", "N")
    assert reader.panel.volume.GetName() == "b"
    reader.type_in("readerEdit", "B")
    reader.keys("N")
    assert (reader.panel.volume.GetName(), reader.ui.readerEdit.text) == ("a", "B")


def test_a_measurement_on_one_film_is_kept_and_shown_on_no_other(reader):
    reader.keys("N", "N")
    ruler = scene.geometry.add_points("Ruler", [(0, 0, 0)], ("",))
    ruler.SetNthControlPointAssociatedNodeID(0, (film := reader.panel.volume).GetID())
    reader.keys("N", "N")
    assert "c" in films()
    slicer.mrmlScene.RemoveNode(film)
    reader.keys("P")
    assert "Ruler" not in shown_overlays()


def test_grades_that_are_not_saved_are_reported_and_kept(reader):
    reader.type_in("readerEdit", "")
    reader.keys("N", "N", "Z", "N")
    assert reader.ui.messageLabel.text == "The grades of c are not saved."
    reader.keys("N", "P", "P")
    assert reader.ui.overallComboBox.currentText == "0/0"


def test_a_second_folder_gets_results_of_its_own(reader, tmp_path):
    reader.ui.resultsPath.currentPath = ""
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.dcm").write_text(name)
        reader.ui.folderPath.currentPath = str(tmp_path / name)
        reader.press("folderButton")
        assert "1 failed" in reader.ui.folderLabel.text
    for name in ("first", "second"):
        assert pneumo.worklist(tmp_path / f"{name}-results") == [tmp_path / name / f"{name}.dcm"]
