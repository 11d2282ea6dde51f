"""What users saved with a release still opens, and means the same."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from xraycad import read_mask
from xraycad.periapical import PeriapicalModel, measure, segment_from_seeds
from xraycad.pneumo import ZONES, Grades, PneumoModel, history, screen
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.batch.store import FEATURES, THUMBNAIL, open_store
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.sheets import Sheet
from xraycad.study.training.cohort import Exclusions

STORED = Path(__file__).parent / "samples/stored"


@pytest.mark.parametrize(
    ("kind", "version", "identity", "probability"),
    [
        (PeriapicalModel, 1, "c1a7532304be", 0.655465),
        (PneumoModel, 1, "b6cc75d064a1", 0.893978),
        (PeriapicalModel, 2, "c5c701a9b17b", 0.574312),
        (PneumoModel, 2, "947536194109", 0.592075),
    ],
)
def test_a_model(kind, version, identity, probability):
    model = kind.load(STORED / f"{kind.KIND}-model-{version}.json")
    typical = model.novelty.mean[None, : len(model.features)]
    assert (model.identity, *model.probability(typical)) == (identity, pytest.approx(probability))
    assert len(model.sites) == version - 1


def test_a_stored_model_scores_the_phantom_as_it_did(chest):
    found = screen(chest.radiograph, model=STORED / "pneumo-model-1.json")
    assert (found.score, found.finding) == (pytest.approx(0.9812, abs=0.002), "above threshold")
    assert "Train it again" in found.model_summary
    unnamed = screen(replace(chest.radiograph, scanner=""), model=found.model)
    assert (unnamed.score, unnamed.finding) == (found.score, None)


def test_a_stored_lesion_model_classifies_the_new_mask_as_it_would_any_other(jaw):
    lesion = segment_from_seeds(jaw.volume, jaw.clicks, model=STORED / "periapical-model-1.json")
    found = lesion.diagnosis
    assert found.label == jaw.diagnosis
    assert found.score == measure(jaw.volume, lesion.mask, model=found.model).diagnosis.score
    assert "retraining is advised" in str(lesion)
    assert "retraining" not in PeriapicalModel.load("demo").describe()


def test_a_stored_model_is_saved_as_it_was():
    stored = STORED / "periapical-model-1.json"
    assert json.loads(PeriapicalModel.load(stored).to_text()) == json.loads(stored.read_text())


@pytest.mark.parametrize(("version", "patient"), [(1, "007"), (2, "W7")])
def test_a_sheet_of_readings(version, patient):
    sheet = STORED / f"readings-{version}.csv"
    (image,) = read_image_readings(Sheet(sheet), Exclusions())
    assert (image.row["patient"], image.final.profusion) == (patient, 3)
    assert Grades.load(sheet, image.path, "A")[0] == Grades(dict.fromkeys(ZONES, "1/0"), "1/0", 2)


def test_a_batchs_state(tmp_path):
    key = "e12c6d01d802fada6bc4594507bca5b3"
    with open_store(Path(shutil.copy(STORED / "batch-1.sqlite", tmp_path))) as store:
        assert store.has(key)
        assert store.row(key)["score"] == pytest.approx(0.981201)
        assert store.file(key, THUMBNAIL).startswith(b"\xff\xd8")


def test_a_batch_of_release_0_2_0(tmp_path):
    batch = shutil.copytree(STORED / "batch-2", tmp_path / "batch")
    folder, key = ResultFolder(batch, []), "badd1cbfd2263d8d2ad347b53fab86a3"
    assert folder.is_unchanged("results.csv")
    assert list(folder.cases) == ["masks/chest.png"]
    with open_store(batch / "batch.sqlite") as store:
        assert store.row(key)["score"] == pytest.approx(0.99993)
        assert store.file(key, FEATURES).count(b",") == 395
    assert len(history([batch], tmp_path / "history").rows) == 1
    assert "W7" in (tmp_path / "history/history.csv").read_text()


def test_an_exported_segmentation():
    mask = read_mask(STORED / "exports-1/lesion.seg.dcm")
    assert (mask.volume_mm3, mask.origin.patient_id) == (pytest.approx(256.392), "P7")


@pytest.mark.parametrize("name", ["lesion.seg.nrrd", "lesion.nii.gz", "lesion.seg.dcm"])
def test_a_mask_with_its_seal(name):
    mask = read_mask(STORED / "sealed-masks-1" / name)
    assert (mask.needs_review, mask.saved_grey) == (True, (mask.digest, 40.6927))


def test_a_reading_with_the_fingerprint_of_its_film():
    sheet, image = STORED / "readings-3.csv", STORED / "absent.png"
    assert Grades.load(sheet, image, "A", "4f53e1b73d18be3be0194fa1")[0].overall == "1/0"
    assert Grades.load(sheet, image, "A", "of another film") == (None, "")
