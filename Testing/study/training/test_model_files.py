import json
from dataclasses import replace

import pytest

from xraycad import InputError, OutputError, periapical, pneumo
from xraycad.periapical import PeriapicalModel
from xraycad.pneumo import PneumoModel
from xraycad.study.training.model_file import UNPROVEN


@pytest.mark.parametrize("kind", [PeriapicalModel, PneumoModel])
def test_a_model_is_saved_whole_and_never_replaced(tmp_path, kind):
    model = kind.load("demo")
    model.save(path := tmp_path / "model.json")
    assert kind.load(path).identity == model.identity
    with pytest.raises(OutputError, match="exists already"):
        model.save(path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stored: stored.update(version=99), "Update XRayCAD"),
        (lambda stored: stored.update(kind="pneumo"), "is a pneumo model"),
        (lambda stored: stored["model"].update(threshold=0.1), "changed or damaged"),
        (lambda stored: stored.clear(), "not an XRayCAD model"),
        (lambda stored: stored.update(padding="x" * 21_000_000), "limit of 20 MB"),
    ],
)
def test_a_model_file_is_checked(tmp_path, damage, cause):
    damage(stored := json.loads(PeriapicalModel.load("demo").to_text()))
    (tmp_path / "a.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=cause):
        PeriapicalModel.load(tmp_path / "a.json")


def test_a_model_no_better_than_chance_gives_no_class(jaw, chest):
    def unproven(model):
        return replace(model, validation=replace(model.validation, auc=(0.6, 0.45, 0.75)))

    model = unproven(periapical.PeriapicalModel.load("demo"))
    lesion = periapical.segment_from_seeds(jaw.volume, jaw.clicks, model=model)
    assert (lesion.reasons, lesion.diagnosis.label) == ((UNPROVEN,), None)
    found = pneumo.screen(chest.radiograph, model=unproven(pneumo.PneumoModel.load("demo")))
    assert (found.reasons, found.finding) == ((UNPROVEN,), None)
