import csv
import re
from dataclasses import replace

import numpy as np
import pytest

from film_changes import PROCESSING
from xraycad import Workers, pneumo
from xraycad.imaging.radiograph_files import write_dicom
from xraycad.pneumo import ZONES, PneumoModel, chest_phantom, screen, screen_files, worklist
from xraycad.pneumo.pipeline import UNSTABLE


def test_scores_follow_the_opacities_and_need_a_model(chest):
    positive = screen(chest.radiograph, model="demo")
    assert screen(chest.radiograph).score is None
    assert (positive.finding, list(positive.zone_scores)) == ("above threshold", list(ZONES))
    assert screen(chest_phantom(701).radiograph, model="demo").finding == "below threshold"
    assert "demonstration model" in positive.notes[-1]


def test_an_image_too_coarse_for_the_model_gets_no_score():
    fine = replace(PneumoModel.load("demo"), working_pixel_mm=0.3)
    found = screen(chest_phantom(702, pixel_size_mm=0.6).radiograph, model=fine)
    assert (found.status, found.score) == ("review", None)
    assert "too coarse" in found.reasons[0]


@pytest.mark.parametrize("kind", ["edge enhancement", "JPEG quality 75", "3 x 3 median"])
def test_processing_changes_no_finding(chest, kind):
    for phantom, finding in ((chest, "above threshold"), (chest_phantom(701), "below threshold")):
        pixels, _ = PROCESSING[kind](phantom.radiograph.pixels, 0.3, np.random.default_rng(0))
        assert screen(replace(phantom.radiograph, pixels=pixels), model="demo").finding == finding


def test_a_score_at_the_threshold_gives_no_finding_and_no_profusion(chest):
    clear = screen(chest.radiograph, model="demo")
    found = screen(chest.radiograph, model=replace(clear.model, threshold=clear.score - 1e-6))
    assert clear.estimated_profusion[0] in "123"
    assert (found.reasons, found.finding, found.estimated_profusion) == ((UNSTABLE,), None, None)


def test_a_positive_profusion_never_stands_beside_a_negative_finding(chest):
    deaf = replace(PneumoModel.load("demo"), threshold=1.1, sway=1e-9)
    found = screen(chest.radiograph, model=deaf)
    assert (found.finding, found.estimated_profusion) == ("below threshold", None)


def test_a_model_of_other_networks_gives_no_finding(chest):
    model = replace(PneumoModel.load("demo"), networks=("opacity_network 0",))
    assert "Train it again" in screen(chest.radiograph, model=model).reasons[0]


def test_without_a_model_the_opacity_index_orders_the_worklist(tmp_path):
    for name, code in zip("abc", ("2/2", "0/0", "3/3"), strict=True):
        phantom = chest_phantom(705, profusion=code, pixel_size_mm=0.6)
        write_dicom(tmp_path / f"in/{name}.dcm", phantom.radiograph)
    screen_files(tmp_path / "in", tmp_path / "out", workers=Workers(0))
    assert [path.stem for path in worklist(tmp_path / "out")] == list("cab")
    page = (tmp_path / "out/worklist.html").read_text()
    assert page.index("c.dcm") < page.index("a.dcm") < page.index("b.dcm")
    rows = csv.DictReader((tmp_path / "out/results.csv").read_text("utf-8-sig").splitlines())
    assert [(row["finding"], float(row["opacity_index_RU"]) > 0) for row in rows] == [
        ("", True)
    ] * 3


def test_a_report_always_says_whether_the_reader_saw_a_large_opacity(chest, tmp_path):
    found, page = pneumo.screen(chest.radiograph), tmp_path / "a.html"
    for fields, expected in (
        ({"aggregation": True}, "Large opacity none Aggregation yes"),
        (
            {"large_opacity": "A", "large_opacity_mm": (30, 15)},
            "A Size of the large opacity 30 x 15 mm",
        ),
    ):
        pneumo.report.write_report(page, found, pneumo.Grades({}, "2/2", 1, **fields))
        assert expected in " ".join(re.sub("<[^>]*>", " ", page.read_text("utf-8")).split())
