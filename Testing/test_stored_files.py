"""What users saved with format version 1 still opens, and means the same."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from xraycad.periapical import PeriapicalModel, measure, segment_from_seeds
from xraycad.pneumo import ZONES, Grades, PneumoModel, screen
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.batch.store import THUMBNAIL, open_store
from xraycad.study.io.sheets import Sheet
from xraycad.study.training.cohort import Exclusions

STORED = Path(__file__).parent / "samples/stored"


@pytest.mark.parametrize(
    ("kind", "identity", "probability"),
    [(PeriapicalModel, "c1a7532304be", 0.655465), (PneumoModel, "b6cc75d064a1", 0.893978)],
)
def test_a_model(kind, identity, probability):
    model = kind.load(STORED / f"{kind.KIND}-model-1.json")
    typical = model.novelty.mean[None, : len(model.features)]
    assert (model.identity, *model.probability(typical)) == (identity, pytest.approx(probability))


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


def test_a_sheet_of_readings():
    sheet = STORED / "readings-1.csv"
    (image,) = read_image_readings(Sheet(sheet), Exclusions())
    assert (image.row["patient"], image.final.profusion) == ("007", 3)
    assert Grades.load(sheet, image.path, "A")[0] == Grades(dict.fromkeys(ZONES, "1/0"), "1/0", 2)


def test_a_batchs_state(tmp_path):
    key = "e12c6d01d802fada6bc4594507bca5b3"
    with open_store(Path(shutil.copy(STORED / "batch-1.sqlite", tmp_path))) as store:
        assert store.has(key)
        assert store.row(key)["score"] == pytest.approx(0.981201)
        assert store.file(key, THUMBNAIL).startswith(b"\xff\xd8")
