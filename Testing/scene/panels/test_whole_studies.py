"""What the panels add to a study: anatomy, the ILO form, earlier films and the study's commands."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer

from slicer_user import shown_overlays, shown_volumes
from xraycad import Mask, Sheet, Workers, pneumo, scene
from xraycad.imaging.radiograph_files import write_dicom


def test_a_readers_anatomy_stays_with_the_lesion(marked, jaw, tmp_path):
    marked.choose_item("expansionComboBox", 1)
    line, extents = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode"), []
    line.AddControlPoint([0, 0, 0])
    line.AddControlPoint([0, 0, 0])
    marked.choose(line, "directionSelector")
    for end in ([9, 0, 0], [0, 9, 0]):
        line.SetNthControlPointPosition(1, *end)
        marked.press("directionButton")
        details = marked.table("detailsTable")
        extents.append([details["Buccolingual extent"], details["Mesiodistal extent"]])
    assert extents[0] != extents[1] == extents[0][::-1]
    marked.ui.kSlider.value = 2
    marked.press("measureButton")
    assert "+ E" in marked.table()["Periapical index"]
    marked.ui.sheetPath.currentPath = str(tmp_path / "a.csv")
    marked.type_in("patientEdit", "P7")
    marked.press("addButton")
    (row,) = Sheet(tmp_path / "a.csv").rows("scan")
    assert (row["expansion"], abs(float(row["jaw_direction"].split()[1]))) == ("yes", 1)


def test_the_distance_to_a_segment_is_shown_and_reported(marked, jaw, tmp_path):
    volume, grid = marked.panel.volume, jaw.volume.grid
    node = scene.segments.add_segmentation(volume, "anatomy")
    canal = scene.segments.add_segment(node, "Canal", scene.segments.MASS, (0, 0, 255))
    scene.segments.put_mask(node, canal, Mask(grid.offsets_mm((0, 0, 0))[2] < -12, grid), volume)
    marked.choose(node, "otherSelector")
    marked.press("distanceButton")
    mask = scene.segments.mask_of(*marked.segment)
    lowest_mm = mask.grid.to_lps(np.argwhere(mask.voxels))[:, 2].min()
    shown_mm = marked.ui.agreementLabel.text.split()[-2]
    assert float(shown_mm) == pytest.approx(lowest_mm + 12, abs=0.4)
    marked.type_in("patientEdit", "P7")
    marked.press_and_choose("reportButton", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert ("Patient P7" in page, "Distance to Canal" in page, f"{shown_mm} mm" in page) == (
        True,
    ) * 3


def test_the_queue_keeps_found_spheres_found_and_saves_the_expansion(dentist, jaw_sheet, tmp_path):
    shutil.copy(jaw_sheet.with_name("jaw-002.nrrd"), tmp_path)
    (sheet := tmp_path / "a.csv").write_text("scan,patient\njaw-002.nrrd,1\njaw-002.nrrd,2\n")
    dentist.ui.sheetPath.currentPath = str(sheet)
    dentist.keys("N")
    dentist.mark_with_one_click((0, 0, 0))
    dentist.press("outsideButton")
    dentist.click_at((0, 7, 0))
    dentist.choose_item("expansionComboBox", 2)
    shown = dentist.table()
    dentist.keys("N")
    assert dentist.ui.expansionComboBox.currentIndex == 0
    saved = sheet.read_bytes()
    dentist.keys("P")
    assert (dentist.table(), dentist.ui.expansionComboBox.currentIndex) == (shown, 2)
    assert (
        sheet.read_bytes(),
        "(found)" in Sheet(sheet).rows("scan")[0].path("points").read_text(),
    ) == (saved, True)


def test_the_rest_of_the_form_is_saved_questioned_and_exported(reading, tmp_path):
    form = reading.panel.reading.form
    reading.grade("0/0")
    form.symbols["em"].setChecked(True)
    form.pleura["plaque_face_on"].setCurrentText("R")
    assert reading.ui.questionsLabel.text == ""
    reading.ui.overallComboBox.setCurrentText("3/3")
    reading.ui.primaryComboBox.setCurrentText("q")
    assert "no zone is above 0/0" in reading.ui.questionsLabel.text
    assert reading.saved("shape_size", "symbols", "pleura") == [["q/q", "em", "plaque_face_on=R"]]
    reading.press("reconcileButton")
    assert "with a question about a reading: 1" in reading.ui.studyLabel.text
    assert reading.ui.trainingReportButton.enabled
    reading.type_in("readerEdit", "B")
    assert (form.symbols["em"].checked, reading.ui.questionsLabel.text) == (False, "")


@pytest.fixture(scope="module")
def years(tmp_path_factory, chest):
    """Worker 1 has a film in each year, from two devices. Worker 2 has only the second."""
    folder = tmp_path_factory.mktemp("years")
    for n, (worker, year) in enumerate((("1", 2025), ("1", 2026), ("2", 2026))):
        fields = {"patient_id": worker, "date": f"{year}-03-01", "station": str(year)}
        film = replace(chest.radiograph, pixels=chest.radiograph.pixels + n, **fields)
        write_dicom(folder / f"{year}/{worker}.dcm", film)
    for year in (2025, 2026):
        pneumo.screen_files(folder / str(year), folder / f"{year}-results", workers=Workers(0))
    (folder / "2025-readings.csv").write_text("image,patient,reading\n2025/1.dcm,1,1/0\n")
    return folder


def names(volumes):
    return {volume.GetName() for volume in volumes}


def test_a_changed_reading_is_never_shown_or_saved_as_it_was(reader, years, tmp_path):
    reader.ui.historyPath.currentPath = str(years)
    reader.ui.sheetPath.currentPath = str(sheet := tmp_path / "b.csv")
    reader.type_in("readerEdit", "B")
    reader.press_and_choose("openButton", film := years / "2025/1.dcm")
    reader.keys("Z", "1")
    assert reader.ui.filmsTable.item(0, 2).text() == ""
    patient = reader.ui.patientEdit.text
    pneumo.Grades({"LU": "3/3"}, "3/3", 1).save(sheet, film, patient, "B")  # in another program
    reader.ui.qualityComboBox.setCurrentIndex(2)
    assert pneumo.Grades.load(sheet, film, "B")[0] == pneumo.Grades({"LU": "3/3"}, "3/3", 2)
    assert reader.ui.overallComboBox.currentText == "3/3"
    reader.press_and_choose("openButton", years / "2026/1.dcm")
    assert reader.ui.filmsTable.item(0, 2).text() == "readers disagree"


def test_the_earlier_film_is_beside_its_own_worker_only(reader, years):
    reader.ui.historyPath.currentPath = str(years)
    reader.ui.besideCheckBox.setChecked(True)
    reader.press_and_choose("openButton", years / "2026/1.dcm")
    assert names(shown_volumes()) == {"1", "Earlier film of 2025-03-01"}
    assert (reader.panel.volume.GetName(), shown_overlays()) == ("1", {"1 zones"})
    assert (reader.ui.filmsTable.rowCount, reader.ui.filmsTable.item(0, 2).text()) == (2, "1/0")
    assert "another device" in reader.ui.historyLabel.text
    reader.ui.blindCheckBox.setChecked(True)
    assert reader.ui.filmsTable.item(0, 2).text() == ""
    reader.press_and_choose("openButton", years / "2026/2.dcm")
    assert (names(shown_volumes()), reader.ui.filmsTable.rowCount) == ({"2"}, 1)
    reader.choose(slicer.util.getNode("1"))
    assert len(shown_volumes()) == 2
    reader.app.open_module("PeriapicalCAD")
    assert not slicer.util.getNodes("Earlier*")
