"""Stepping through the scans of a study."""

import shutil

import pytest
import slicer

import xraycad
from dicom_files import write_slices
from slicer_user import erase_first_half, shown_volumes
from xraycad import Sheet, Workers, periapical


@pytest.fixture
def sheet(dentist, jaw_sheet, tmp_path):
    for name in ("jaw-001.nrrd", "jaw-001.mrk.json", "jaw-002.nrrd"):
        shutil.copy(jaw_sheet.with_name(name), tmp_path)
    (path := tmp_path / "study.csv").write_text(
        "Scan;Patient;Tooth;Diagnosis;Points;Remark\n"
        "jaw-001.nrrd;007;11;cyst;jaw-001.mrk.json;done\n"
        "jaw-002.nrrd;008;21;granuloma;;=1+1\n"
        "jaw-002.nrrd;008;26;cyst;;\n"
        "absent.nrrd;009;11;cyst;;\n"
    )
    dentist.ui.sheetPath.currentPath = str(path)
    return path


def cells(sheet, *columns):
    return [[row[c] for c in columns] for row in Sheet(sheet).rows("scan", optional=columns)]


def test_each_row_gets_its_marks_and_gives_the_panels_volume_to_a_batch(dentist, sheet, tmp_path):
    dentist.keys("N")
    assert dentist.ui.placeLabel.text == "Row 2 of 4"
    assert dentist.ui.caseLabel.text == "Patient 008 · tooth 21 · jaw-002"
    dentist.mark_with_one_click((1, 0, 0))
    dentist.mark_with_one_click((0, 0, 0))
    assert dentist.ui.segmentComboBox.count == 1
    shown = [dentist.volume_mm3]
    dentist.press("nextButton")
    assert (dentist.ui.caseLabel.text.count("tooth 26"), dentist.table()) == (1, {})
    dentist.mark_with_one_click((0, 0, 0))
    dentist.ui.kSlider.value = 2.5
    shown.append(dentist.volume_mm3)
    dentist.press("nextButton")
    assert (shown_volumes(), dentist.ui.caseLabel.text) == ({None}, "No case")
    assert "absent.nrrd" in dentist.ui.messageLabel.text
    for volume_mm3 in reversed(shown):
        dentist.keys("P")
        assert dentist.volume_mm3 == volume_mm3
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 2
    assert [line.split(";")[5] for line in sheet.read_text().splitlines()[1:3]] == ["done", "=1+1"]
    periapical.measure_sheet(sheet, tmp_path / "out", workers=Workers(0))
    measured = cells(tmp_path / "out/results.csv", "volume_mm3")[1:3]
    assert [float(volume) for (volume,) in measured] == pytest.approx(shown, abs=0.06)


def test_looking_changes_nothing_and_a_change_keeps_the_users_file(dentist, sheet, app):
    before = sheet.read_bytes(), sheet.with_name("jaw-001.mrk.json").read_bytes()
    dentist.keys("N", "P")
    assert (dentist.status, sheet.read_bytes()) == ("Lesion measured", before[0])
    dentist.press("editButton")
    left_mm3 = erase_first_half(*dentist.segment)
    lines = sheet.read_text().splitlines()
    sheet.write_text("\n".join([lines[0], *reversed(lines[1:])]))  # sorted meanwhile
    dentist.come_back()
    points, mask = cells(sheet, "points", "mask")[-1]
    assert (points, xraycad.read_mask(sheet.parent / mask).volume_mm3) == (
        "",
        pytest.approx(left_mm3),
    )
    assert sheet.with_name("jaw-001.mrk.json").read_bytes() == before[1]
    dentist.press("deleteButton")
    assert cells(sheet, "diagnosis", "points", "mask")[-1] == ["cyst", "", ""]
    dentist.press("undoButton")
    assert cells(sheet, "mask")[-1] == [mask]


def test_a_lesion_that_cannot_be_saved_is_not_left_behind(dentist, sheet):
    dentist.keys("N")
    sheet.chmod(0o444)
    dentist.mark_with_one_click((0, 0, 0))
    assert dentist.ui.savedLabel.text.startswith("Error: The lesion is not saved.")
    dentist.keys("N")
    assert (dentist.ui.placeLabel.text, bool(dentist.table())) == ("Row 2 of 4", True)
    sheet.chmod(0o644)
    dentist.keys("N")
    assert (dentist.ui.placeLabel.text, bool(cells(sheet, "points")[1][0])) == ("Row 3 of 4", True)


def test_an_edit_is_saved_even_if_another_scan_was_shown_before_it_was_measured(dentist, sheet):
    dentist.keys("N", "P")
    dentist.press("editButton")
    left_mm3 = erase_first_half(*dentist.segment)
    slicer.util.setSliceViewerLayers(background=slicer.util.getNode("Scan"))
    dentist.come_back()
    dentist.keys("N", "P")
    assert dentist.volume_mm3 == pytest.approx(left_mm3, abs=0.06)


def test_entering_a_patient_while_marking_keeps_the_rows_marks(dentist, sheet):
    dentist.keys("N", "P", "M")
    dentist.type_in("patientEdit", "0007")
    dentist.keys("Esc")
    assert cells(sheet, "patient", "points")[0] == ["0007", "jaw-001.mrk.json"]
    assert dentist.ui.savedLabel.text == "The lesion is saved in study.csv."


def test_a_diagnosis_goes_into_the_sheet_that_is_chosen(dentist, sheet):
    dentist.keys("N", "P")
    for index, diagnosis in ((2, "granuloma"), (0, "cyst"), (2, "granuloma")):
        dentist.choose_item("referenceComboBox", index)
        assert cells(sheet, "diagnosis")[0] == [diagnosis]
    dentist.ui.sheetPath.currentPath = str(other := sheet.with_name("other.csv"))
    dentist.choose_item("referenceComboBox", 1)
    dentist.press("addButton")
    assert [cells(path, "diagnosis")[0] for path in (sheet, other)] == [["granuloma"], ["cyst"]]


def test_an_older_scene_never_passes_for_the_sheet(dentist, sheet, app, tmp_path):
    dentist.keys("N")
    dentist.mark_with_one_click((0, 0, 0))
    app.save_scene(tmp_path / "a.mrb")
    app.load_scene(tmp_path / "a.mrb")
    dentist.wait()
    assert dentist.ui.savedLabel.text == "The lesion is saved in study.csv."
    dentist.mark_with_one_click((1, 1, 0))
    assert "has replaced the earlier one" in dentist.ui.messageLabel.text
    newer = dentist.table()
    app.load_scene(tmp_path / "a.mrb")
    dentist.wait()
    assert (dentist.ui.savedLabel.text, "has changed" in dentist.ui.messageLabel.text) == ("", True)
    dentist.keys("N")
    assert (dentist.ui.placeLabel.text, dentist.table()) == ("Row 2 of 4", newer)


def test_a_drawing_is_saved_and_stays_saved_whatever_is_chosen_on_leaving(dentist, sheet, app):
    dentist.keys("N", "P")
    node, segment_id = dentist.segment
    dentist.press("editButton")
    node.RemoveSegment(segment_id)
    drawn = node.GetSegmentation().AddEmptySegment()
    app.editor.mrmlSegmentEditorNode().SetSelectedSegmentID(drawn)
    app.paint((0, 0, 0), 2)
    dentist.come_back()
    drawn_mm3 = dentist.volume_mm3
    assert drawn_mm3 == pytest.approx(33.5, rel=0.2)
    dentist.choose(None, "segmentationSelector")
    dentist.keys("N", "P")
    assert dentist.volume_mm3 == drawn_mm3


def test_the_marks_of_a_resized_scan_are_not_saved_for_its_file(dentist, sheet):
    dentist.keys("N", "P")
    before = sheet.read_bytes()
    dentist.panel.volume.SetSpacing(0.33, 0.33, 0.33)
    dentist.wait()
    assert "voxel_size" in dentist.ui.messageLabel.text
    assert (sheet.read_bytes(), dentist.ui.savedLabel.text) == (before, "")


def test_a_folder_becomes_a_sheet_and_a_scan_can_get_a_second_row(
    dentist, jaw, jaw_sheet, tmp_path
):
    (folder := tmp_path / "scans").mkdir()
    shutil.copy(jaw_sheet.with_name("jaw-001.nrrd"), folder)
    write_slices(folder / "series", jaw.volume.voxels[:3], PatientID="D1")
    for _ in range(2):
        dentist.press_and_choose("scansButton", folder)
    dentist.keys("N")
    assert dentist.ui.caseLabel.text == "Patient D1 · series"
    dentist.keys("N")
    dentist.type_in("patientEdit", "007")
    dentist.mark_with_one_click((0, 0, 0))
    dentist.choose_item("referenceComboBox", 1)
    dentist.press("anotherButton")
    assert (dentist.ui.placeLabel.text, dentist.table()) == ("Row 3 of 3", {})
    dentist.keys("P")
    assert (dentist.ui.placeLabel.text, bool(dentist.table())) == ("Row 2 of 3", True)
    assert cells(tmp_path / "scans-study.csv", "scan", "patient", "diagnosis")[1:] == [
        ["scans/jaw-001.nrrd", "007", diagnosis] for diagnosis in ("cyst", "")
    ]
