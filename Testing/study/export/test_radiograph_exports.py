"""A radiograph's exports, as other programs read them."""

import csv
import io
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image

from dicom_files import write
from dicom_peers import dciodvfy_errors, orthanc, report_items, run_program
from xraycad import InputError, pneumo
from xraycad.imaging.radiograph_files import write_dicom


@pytest.fixture(scope="module")
def film(chest, tmp_path_factory):
    path = tmp_path_factory.mktemp("films") / "film.dcm"
    write_dicom(path, replace(chest.radiograph, patient_id="007", date="2026-03-04"))
    return path


@pytest.fixture(scope="module")
def found(film):
    return pneumo.screen(film, model="demo")


def test_peers_accept_the_report_and_the_picture(film, found, tmp_path):
    report, capture = pneumo.export(found, film, tmp_path / "out")
    assert dciodvfy_errors(report) == dciodvfy_errors(capture) == []
    printed = run_program("dsrdump", report)
    assert '"above threshold (demonstration)"' in run_program("dsrdump", "+Pc", report)
    assert f'"{found.score:.5f}'[:-1] in printed
    with orthanc(tmp_path) as pacs:
        stored = [pacs("instances", path.read_bytes()) for path in (film, report, capture)]
        shown = Image.open(io.BytesIO(pacs(f"instances/{stored[2]['ID']}/preview")))
    assert len({one["ParentStudy"] for one in stored}) == 1
    assert len({one["ParentSeries"] for one in stored}) == 3
    # A mistake in the colour space would tint the grey, which is most of the picture.
    assert np.median(np.ptp(np.asarray(shown), axis=2)) == 0
    assert np.abs(np.asarray(shown, int) - pydicom.dcmread(capture).pixel_array).mean() < 1


def test_the_report_has_the_numbers_of_the_result(film, found, tmp_path):
    report, _ = pneumo.export(found, film, tmp_path)
    whole, *zones = report_items(report)
    assert (whole["Status"], whole["Model"]) == ("ok", found.model.identity)
    assert "Research software" in whole["Comment"]
    assert whole["Score"] == pytest.approx(found.score)
    scores = {zone["Tracking Identifier"][-2:]: zone["Score"] for zone in zones}
    assert scores == pytest.approx(found.zone_scores)
    assert zones[0]["Finding Site"] == "Upper zone of lung"
    (series,) = (
        pydicom.dcmread(report)
        .CurrentRequestedProcedureEvidenceSequence[0]
        .ReferencedSeriesSequence
    )
    item, source = series.ReferencedSOPSequence[0], pydicom.dcmread(film)
    assert item.ReferencedSOPClassUID == source.SOPClassUID
    assert item.ReferencedSOPInstanceUID == source.SOPInstanceUID


def test_nothing_in_a_review_tells_its_score(film, found, tmp_path):
    high = replace(found, reasons=("Check it.",), estimated_profusion=None)
    low = replace(high, score=0.01, zone_scores=dict.fromkeys(pneumo.ZONES, 0.01))
    first, second = (pneumo.export(one, film, tmp_path / n) for one, n in ((high, "a"), (low, "b")))
    assert report_items(first[0]) == report_items(second[0])
    assert report_items(first[0])[0]["Status"] == "review"
    assert "Finding for pneumoconiosis" not in report_items(first[0])[0]
    assert pydicom.dcmread(first[1]).PixelData == pydicom.dcmread(second[1]).PixelData


def test_a_failure_removes_the_picture_of_the_earlier_result(film, found, tmp_path):
    report, capture = pneumo.export(found, film, tmp_path)
    assert pneumo.export(pneumo.screen(film, inverted=True), film, tmp_path) == [report]
    assert not capture.exists()


def test_a_result_is_never_filed_under_another_image(chest, film, found, tmp_path):
    radiograph = replace(chest.radiograph, patient_id="007", date="2026-03-04")
    for other in (
        replace(radiograph, patient_id="008"),
        replace(radiograph, pixels=radiograph.pixels[::-1]),
    ):
        write_dicom(tmp_path / "other.dcm", other)
        with pytest.raises(InputError, match="not the radiograph that was screened"):
            pneumo.export(found, tmp_path / "other.dcm", tmp_path / "out")


def test_a_batch_and_a_single_report_export_and_never_screen_their_own_pictures(
    run, chest, film, tmp_path
):
    pixels, images = chest.radiograph.pixels.astype(np.uint16), tmp_path / "images"
    write(images / "side.dcm", pixels, ViewPosition="LL")
    (images / "exports").mkdir()  # the user's own folder, which is no batch's
    Image.fromarray(pixels).save(picture := images / "exports/picture.png")
    shutil.copy(film, images)
    run("pneumo", "report", film, "--export", "dicom", "--out", images)
    assert "XRayCAD exported" in run(
        "pneumo", "report", images / "film.sc.dcm", "--out", tmp_path, status=2
    )
    assert "not a DICOM file" in run(
        "pneumo", "report", picture, "--export", "dicom", "--out", tmp_path, status=2
    )
    words = images, "--export", "dicom", "--jobs", 0, "--out", (out := images / "results")
    for given in (words, (images, *words[3:])):  # exports outlast a run without the option
        assert "1 of 3 cases were not exported" in run("pneumo", "screen", *given)
    run("pneumo", "report", film, "--out", images)
    with (out / "results.csv").open() as table:
        frontal, side, no_dicom = (row["exports"] for row in csv.DictReader(table))
    assert report_items(out / frontal / "chest.sr.dcm") == report_items(images / "film.sr.dcm")
    assert no_dicom == ""
    (report,) = (out / side).iterdir()
    assert (report_items(report)[0]["Status"], dciodvfy_errors(report)) == ("failed", [])
