import csv
import json
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom.data import get_testdata_file
from scipy.special import expit, logit

from dicom_files import write_slices
from lesion_cases import two_visits
from xraycad import periapical
from xraycad.imaging.volume_files import read_mask


@pytest.fixture
def scan(jaw, tmp_path):
    cells = periapical.simulation.write_case(tmp_path, "jaw", jaw)
    return tmp_path / cells["scan"], "--points", tmp_path / cells["points"]


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


def test_demo(run, tmp_path):
    printed = run("demo", "--out", tmp_path)
    for part in ("cyst (demonstration)", "above threshold", "not a medical device"):
        assert part in printed
    for name in ("periapical.png", "pneumo.png"):
        assert np.array(Image.open(tmp_path / name)).std() > 20


def test_typed_clicks_markups_dicom_and_python_agree(run, jaw, scan, tmp_path):
    clicks, grid = jaw.clicks, jaw.volume.grid
    expected = periapical.segment_from_seeds(jaw.volume, clicks)
    run("periapical", "segment", *scan, "--out", tmp_path / "a")
    write_slices(
        tmp_path / "dicom", jaw.volume.voxels, 0.3 * np.arange(100), PixelSpacing=[0.3, 0.3]
    )
    center = ",".join(map(str, clicks.center_lps - grid.to_lps([0, 0, 0])))
    radii = "--inner", clicks.inner_mm, "--outer", clicks.outer_mm
    run(
        "periapical",
        "segment",
        tmp_path / "dicom",
        f"--center={center}",
        *radii,
        "--out",
        tmp_path / "b",
    )
    for found in map(result_in, (tmp_path / "a", tmp_path / "b")):
        assert (found["status"], found["diagnosis"]) == ("ok", None)
        assert found["features"] == pytest.approx(expected.features)
    assert periapical.agree(read_mask(tmp_path / "a/lesion.seg.nrrd"), expected.mask).dice == 1


def test_one_click_in_the_command_and_in_a_sheet(run, jaw, scan, tmp_path):
    expected = periapical.segment(jaw.volume, (0, 0, 0))
    run("periapical", "segment", scan[0], "--center=0,0,0", "--out", tmp_path / "a")
    found = result_in(tmp_path / "a")
    assert found["expected_dice"] == pytest.approx(expected.expected_dice, abs=1e-3)
    assert found["clicks"]["outer_mm"] == pytest.approx(expected.seeds.outer_mm, abs=1e-3)
    (tmp_path / "cases.csv").write_text(f"scan,x,y,z\n{scan[0].name},0,0,0\n")
    run("periapical", "measure", tmp_path / "cases.csv", "--out", tmp_path / "b")
    (row,) = csv.DictReader((tmp_path / "b/results.csv").read_text("utf-8-sig").splitlines())
    for name in ("volume_mm3", "volume_low_mm3", "volume_high_mm3", "expected_dice"):
        assert float(row[name]) == pytest.approx(found[name], rel=1e-3)
    radius_alone = "periapical", "segment", scan[0], "--inner", 2, "--out", tmp_path / "c"
    assert "need --center" in run(*radius_alone, status=2)


def test_an_edited_mask_is_measured_and_never_overwritten(run, scan, tmp_path):
    run("periapical", "segment", *scan, "--out", tmp_path)
    run("periapical", "segment", *scan, "--out", tmp_path, "--k", 2)
    image = sitk.ReadImage(mask := tmp_path / "lesion.seg.nrrd")
    image[:, :, :10] = 0
    sitk.WriteImage(image, mask)
    assert "has been edited" in run("periapical", "segment", *scan, "--out", tmp_path, status=2)
    run("periapical", "segment", scan[0], "--mask", mask, "--out", tmp_path / "own")
    assert result_in(tmp_path / "own")["volume_mm3"] < result_in(tmp_path)["volume_mm3"]
    assert "Dice coefficient is 1.000" in run(
        "periapical", "agree", mask, tmp_path / "own/lesion.seg.nrrd"
    )


def test_follow_up(run, tmp_path):
    for name, visit in zip("ab", two_visits(600, 0.7), strict=False):
        periapical.simulation.write_case(tmp_path, name, visit)
    scans = tmp_path / "a.nrrd", tmp_path / "b.nrrd"
    run("periapical", "follow-up", *scans, "--points", tmp_path / "a.mrk.json", "--out", tmp_path)
    assert result_in(tmp_path)["finding"] == "smaller"
    assert "with a 90% range of" in (tmp_path / "report.html").read_text()


def score_from_the_model_file(row):
    """The paper's vote, from a row of results.csv and the numbers in the demonstration model."""
    model = json.loads((files("xraycad") / "models/pneumo_demo.json").read_text())["model"]
    values = [float(row[name]) for name in model["features"]]
    inputs = [
        np.log10(value) if name.startswith("energy") else value
        for name, value in zip(model["features"], values, strict=True)
    ]
    vote = model["vote"]
    by_zone = expit(np.dot(vote["coefficients"], inputs) + vote["intercepts"])
    slope, intercept = vote["sigmoid"]
    return expit(slope * logit(np.dot(vote["weights"], by_zone)) + intercept)


def test_a_real_radiograph_and_a_leg(run, tmp_path):
    chest, leg = map(get_testdata_file, ("RG1_UNCI.dcm", "RG3_UNCI.dcm"))
    run(
        "pneumo", "screen", chest, leg, "--out", tmp_path, "--model", "demo", "--masks", "--jobs", 0
    )
    with (tmp_path / "results.csv").open() as file:
        first, second = csv.DictReader(file)
    assert sum(name.startswith("energy_") and float(first[name]) > 0 for name in first) == 132
    assert float(first["score"]) == pytest.approx(score_from_the_model_file(first), rel=1e-3)
    assert first["demonstration"] == "yes"
    assert (second["status"], second["score"]) == ("failed", "")
    zones = np.array(Image.open(tmp_path / "masks/RG1_UNCI.png"))
    assert (zones.shape, np.unique(zones).tolist()) == ((1955, 1841), list(range(7)))
    run("pneumo", "report", chest, "--out", tmp_path)
    assert "so no score is given" in (tmp_path / "RG1_UNCI.html").read_text()


def test_stage(run):
    assert "stage: II." in run("pneumo", "stage", "2/1", *["1/0"] * 4, "0/0")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("periapical segment none.nrrd --center=0,0,0 --inner 1 --outer 3", "none.nrrd"),
        ("periapical segment jaw.nrrd --center=0,0 --inner 1 --outer 3", "give 3 numbers"),
        ("periapical segment jaw.nrrd --outer 8 --inner 1", "one of three ways"),
        ("periapical segment jaw.nrrd --points jaw.mrk.json --k 0", "k must be"),
        (
            "periapical segment jaw.nrrd --points jaw.mrk.json --model jaw.mrk.json",
            "not an XRayCAD",
        ),
        ("periapical train none.csv", "none.csv"),
        ("pneumo screen none", "does not exist"),
        ("pneumo screen jaw.nrrd --jobs 0", "not a radiograph"),
        ("pneumo screen . --pixel-size 143", "pixel size must be"),
    ],
)
def test_unusable_input_gets_one_line_and_status_2(run, scan, monkeypatch, words, cause):
    monkeypatch.chdir(scan[0].parent)
    assert cause in run(*words.split(), "--out", "out", status=2)


def test_help_imports_nothing_heavy():
    code = "import sys, xraycad.cli.main, xraycad.periapical; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "scipy", "sklearn"} & set(loaded)


def test_one_case_needs_none_of_the_slow_imports_of_training():
    code = "import sys, xraycad.periapical.report, xraycad.pneumo.batch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.stats", "scipy.optimize", "sklearn", "matplotlib"} & set(loaded)
