"""Validating a frozen model. The scores are drawn, so that each site's truth is known."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from xraycad import InputError, Sheet, ValidationOptions, Workers
from xraycad.periapical import PeriapicalModel
from xraycad.progress import ignore_progress
from xraycad.study.batch.runner import Job
from xraycad.study.batch.store import Outcome
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.cohort import Case, Exclusions
from xraycad.study.training.external import Trial

DEMO = PeriapicalModel.load("demo")
ELSEWHERE = DEMO.novelty.mean + 20 * DEMO.novelty.sd  # features unlike the training set's
# Each scanner's mean score for granulomas and for cysts.
SITES = {"good": (0.3, 0.7), "shifted": (0.1, 0.3), "useless": (0.5, 0.5), "few": (0.3, 0.7)}


def score(_model, scanner, number, patient):
    rng = np.random.default_rng(number)
    probability = float(np.clip(rng.normal(SITES[scanner][number % 2], 0.08), 0.01, 0.99))
    values = [probability, *(ELSEWHERE + DEMO.novelty.sd * rng.normal(size=9))]
    reasons = ["Look."] * (number % 10 == 0)
    row = {"status": "ok", "reasons": reasons, "values": values, "patient_id": f"ID{patient}"}
    return Outcome(
        row | {"acquisition": {"scanner": scanner}, "identity": {"image": f"{number:010}"}}
    )


@pytest.fixture
def validate(tmp_path):
    def run(model, sizes, first=0, out="out", **options):
        scanners = [name for name, size in sizes.items() for _ in range(size)]
        lines = [f"{name},P{n},{'FM'[n // 2 % 2]},Secret" for n, name in enumerate(scanners, first)]
        (tmp_path / "a.csv").write_text("\n".join(["scan,patient,Sex,Remark", *lines]))
        rows = Sheet(tmp_path / "a.csv").rows("scan")
        cases = [
            Case(row, n % 2 == 1, Job((row["scan"], n, row["patient"]), ()))
            for n, row in enumerate(rows, first)
        ]
        trial = Trial(model, rows, cases, Exclusions(), ("granuloma", "cyst"), score)
        return trial.run(
            tmp_path / out, ValidationOptions(**options), "", Workers(0), ignore_progress
        )

    return run


def accepts(model, scanner):
    return model.review_reasons_for(ELSEWHERE, Acquisition(scanner=scanner)) == ()


def test_the_figures_are_those_of_the_listed_cases_and_share_nothing(validate, tmp_path):
    found, out = validate(DEMO, {"shifted": 60}, by="sex").validation, tmp_path / "out"
    with (out / "held_out.csv").open() as file:
        rows = list(csv.DictReader(file))
    cysts, scores = np.array([(r["truth"] == "cyst", float(r["probability"])) for r in rows]).T
    assert found["auc"] == pytest.approx(roc_auc_score(cysts, scores))
    point = next(point for point in found["operating_points"] if point["threshold"] == 0.2)
    assert point["sensitivity"].value == pytest.approx(np.mean(scores[cysts == 1] >= 0.2))
    assert (found["cases"], found["ok_only"]["cases"], found["usable"]) == (60, 54, False)
    assert [group["cases"] for group in found["subgroups"]["Sex"].values()] == [30, 30]
    assert (rows[1]["patient"], rows[1]["patient_id"], rows[1]["Remark"]) == (
        "P1",
        "IDP1",
        "Secret",
    )
    for file in (out / "report.html", out / "validation.json", *out.glob("*.svg")):
        assert not any(word in file.read_text() for word in ("Secret", "IDP1"))
    assert "Review, so no class: 6" in "".join(
        ElementTree.parse(out / "flow.svg").getroot().itertext()
    )
    assert not (out / "model.json").exists()


def test_a_copy_accepts_only_the_groups_that_passed(validate, tmp_path):
    run = validate(DEMO, {"good": 40, "shifted": 40, "useless": 40, "few": 6}, accept=True)
    copy = PeriapicalModel.load(tmp_path / "out/model.json")
    assert [name for name in SITES if accepts(copy, name)] == ["good"]
    assert not accepts(DEMO, "good")
    assert (copy.groups[:-1], copy.threshold) == (DEMO.groups, DEMO.threshold)
    assert (copy.sites[0].parent, run.validation["copy"]) == (DEMO.identity, copy.identity)
    assert copy.is_novel(ELSEWHERE, DEMO.groups[0])


def test_a_threshold_for_a_site_holds_on_other_cases_and_only_there(validate):
    copy = validate(DEMO, {"shifted": 200}, sensitivity=0.9).model
    assert copy.groups == (Acquisition(scanner="shifted"),)
    again = validate(copy, {"shifted": 200}, first=200, out="again").validation
    assert (again["sensitivity"], again["usable"]) == (pytest.approx(0.9, abs=0.07), True)


def test_no_copy_comes_from_chance_or_from_cases_that_the_model_has_seen(validate, tmp_path):
    assert validate(DEMO, {"useless": 80}, sensitivity=0.9).model is DEMO
    assert not (tmp_path / "out/model.json").exists()
    trained = replace(DEMO, images=tuple(f"{n:010}" for n in range(20)))
    assert validate(trained, {"good": 40}, out="half").validation["cases"] == 20
    with pytest.raises(InputError, match="already been trained"):
        validate(trained, {"good": 20}, out="none")


def test_a_group_that_fails_on_new_cases_loses_its_place(validate):
    known = replace(DEMO, groups=(Acquisition(scanner="useless"), Acquisition(scanner="few")))
    copy = validate(known, {"good": 80, "useless": 20, "few": 4}, accept=True).model
    assert [group.scanner for group in copy.groups] == ["few", "good"]
