"""Exports from the panels and from the console."""

import shutil
from contextlib import nullcontext
from dataclasses import replace

import pydicom
import pytest
import slicer

from dicom_files import write_jaw
from dicom_peers import report_items
from slicer_user import erase_first_half
from xraycad import InputError, periapical, read_mask, read_volume, scene
from xraycad.imaging.radiograph_files import write_dicom


def test_a_lesion_is_exported_into_a_new_folder_each_time(dentist, jaw, tmp_path):
    file, centre = write_jaw(tmp_path / "scan", jaw, PatientID="007")
    dentist.press_and_choose("openButton", file)
    dentist.mark_with_one_click(centre)
    for name in ("scan-Lesion-1", "scan-Lesion-1-2"):
        dentist.press_and_choose("exportButton", tmp_path)
        assert f"{name}: lesion.seg.dcm, lesion.sr.dcm, lesion.stl" in dentist.ui.messageLabel.text
    grid, out = read_volume(file).grid, tmp_path / "scan-Lesion-1"
    drawn = scene.segments.mask_of(*dentist.segment).on(grid).voxels
    assert (read_mask(out / "lesion.seg.dcm").on(grid).voxels == drawn).all()
    assert report_items(out / "lesion.sr.dcm")[0]["Volume"] == pytest.approx(dentist.segment_mm3)
    shutil.rmtree(tmp_path / "scan")
    dentist.press_and_choose("exportButton", tmp_path)
    assert "scan-Lesion-1-3: lesion.stl, lesion.nii.gz" in dentist.ui.messageLabel.text
    assert "files have moved" in dentist.ui.messageLabel.text


def test_a_phantom_is_exported_without_dicom_and_the_panel_says_why(marked, tmp_path):
    marked.press_and_choose("exportButton", tmp_path)
    assert sorted(file.name for file in tmp_path.glob("*/l*")) == ["lesion.nii.gz", "lesion.stl"]
    assert "not from DICOM" in marked.ui.messageLabel.text
    with pytest.raises(InputError, match="not read from DICOM"):
        marked.panel.logic.export(marked.panel.lesion.result, tmp_path / "a", "dicom")


def test_a_moved_scan_is_exported_on_its_files_but_other_files_are_refused(
    app, jaw, rigid, tmp_path
):
    logic = slicer.util.getModuleLogic("PeriapicalCAD")
    file, centre = write_jaw(tmp_path / "scan", jaw, PatientID="007")
    node, points = logic.load(file), scene.geometry.add_points("Click", [centre], ("centre",))
    first = logic.segment(node, points)
    for one in (node, first.segmentationNode):
        one.SetAndObserveTransformNodeID(rigid.GetID())
    moved = logic.measure(node, first.segmentationNode, first.segmentID)
    mask = read_mask(logic.export(moved, tmp_path / "out", "dicom")[0])
    assert (mask.on(first.mask.grid).voxels == first.mask.voxels).all()
    for other in ({"PatientID": "008"}, {"gain": 0.5}):
        write_jaw(tmp_path / "scan", jaw, **{"PatientID": "007"} | other)
        with pytest.raises(InputError, match="differs from its DICOM files"):
            logic.export(moved, tmp_path / "other")
    shutil.rmtree(tmp_path / "scan")
    with pytest.raises(InputError, match="no longer at"):
        logic.export(moved, tmp_path / "other")


def test_every_lesion_of_a_sheet_is_exported(dentist, jaw, tmp_path):
    _, centre = write_jaw(tmp_path / "scan", jaw, PatientID="007")
    (tmp_path / "s.csv").write_text(f"scan,x,y,z\nscan,{','.join(map(str, centre))}\n")
    dentist.ui.studySection.collapsed = False
    dentist.ui.sheetPath.currentPath = str(tmp_path / "s.csv")
    dentist.press("exportAllButton")
    assert len(list(tmp_path.glob("s-results/exports/*/lesion.*"))) == 4
    assert "1 ok, 0 review, 0 failed.\nThe exported files are in" in dentist.ui.studyLabel.text


def test_a_distance_in_the_panel_reaches_the_export(dentist, jaw, tmp_path):
    file, centre = write_jaw(tmp_path / "scan", jaw, PatientID="007")
    dentist.press_and_choose("openButton", file)
    for _ in range(2):
        dentist.mark_with_one_click(centre)
    dentist.choose_item("segmentComboBox", 0)
    dentist.choose(dentist.segment[0], "otherSelector")
    dentist.choose_item("otherComboBox", 1)
    dentist.press("distanceButton")
    dentist.type_in("patientEdit", "008")
    dentist.press_and_choose("exportButton", tmp_path)
    (items,) = report_items(tmp_path / "scan-Lesion-1/lesion.sr.dcm")
    assert (items["Tracking Identifier"], items["Distance to Lesion 2"]) == ("Lesion 1", 0)
    assert dentist.ui.caseLabel.text.startswith("Patient 008 (ID 007 in the file)")


def test_a_mask_that_the_queue_saves_keeps_its_review_until_it_is_edited(dentist, tmp_path):
    _, centre = write_jaw(tmp_path / "scan", periapical.jaw_phantom(1))
    (sheet := tmp_path / "s.csv").write_text("scan,tooth\nscan,36\nscan,37\n")
    dentist.ui.sheetPath.currentPath = str(sheet)
    dentist.keys("N")
    dentist.mark_with_one_click(centre)
    dentist.ui.kSlider.value = dentist.ui.kSlider.maximum
    assert dentist.status == "Review needed"
    dentist.keys("N", "P")
    assert dentist.status == "Review needed"
    dentist.panel.logic.measureSheet(sheet, tmp_path / "out", export="dicom")
    (items,) = report_items(*tmp_path.glob("out/exports/*/lesion.sr.dcm"))
    assert (items["Status"], items["Tracking Identifier"]) == ("review", "Lesion, tooth 36")
    erase_first_half(*dentist.segment)
    dentist.press("measureButton")
    assert dentist.status == "Lesion measured"
    assert dentist.panel.logic.measureSheet(sheet, tmp_path / "out").counts["ok"] == 1


@pytest.mark.parametrize("slice_mm", [0.3, 0.082])
def test_a_series_that_slicer_has_stacked_wrongly_is_never_measured(app, jaw, tmp_path, slice_mm):
    file, _ = write_jaw(tmp_path / "scan", jaw)
    node = slicer.util.addVolumeFromArray(jaw.volume.voxels)
    node.SetSpacing(0.3, 0.3, slice_mm)
    node.AddDefaultStorageNode(str(file))
    for one in file.parent.iterdir():
        node.GetStorageNode().AddFileName(str(one))
    refusal = pytest.raises(InputError, match="did not place the slices")
    with nullcontext() if slice_mm == 0.3 else refusal:
        assert scene.volumes.volume_of(node).grid.shape == jaw.volume.grid.shape


def test_both_batches_export_from_the_console(app, jaw, chest, tmp_path):
    _, centre = write_jaw(tmp_path / "scan", jaw)
    (tmp_path / "s.csv").write_text(f"scan,x,y,z\nscan,{','.join(map(str, centre))}\n")
    write_dicom(tmp_path / "a.dcm", chest.radiograph)
    lesions, chests = map(slicer.util.getModuleLogic, ("PeriapicalCAD", "PneumoCAD"))
    lesions.measureSheet(tmp_path / "s.csv", tmp_path / "a", export="stl")
    chests.screenFiles(tmp_path / "a.dcm", tmp_path / "b", export="dicom")
    names = [file.name for file in sorted(tmp_path.glob("?/exports/*/*"))]
    assert names == ["lesion.stl", "chest.sc.dcm", "chest.sr.dcm"]


def test_a_radiograph_and_its_folder_are_exported(reader, chest, tmp_path):
    write_dicom(film := tmp_path / "films/a.dcm", replace(chest.radiograph, patient_id="007"))
    reader.ui.modelPath.currentPath = "demo"
    reader.press_and_choose("openButton", film)
    reader.press_and_choose("exportButton", tmp_path)
    reader.ui.folderPath.currentPath = str(film.parent)
    reader.ui.exportCheckBox.setChecked(True)
    reader.press("folderButton")
    (of_batch,) = tmp_path.glob("films-results/exports/*/chest.sr.dcm")
    scores = [report_items(path)[0]["Score"] for path in (of_batch, tmp_path / "a/a.sr.dcm")]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    assert pydicom.dcmread(tmp_path / "a/a.sc.dcm").PatientID == "007"
