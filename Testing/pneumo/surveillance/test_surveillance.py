import datetime
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from xraycad import InputError
from xraycad.pneumo import PneumoModel, history
from xraycad.pneumo.drift import audit
from xraycad.study.io.tables import write_csv
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.records import Usual

COLUMNS = "file", "patient_id", "study_date", "accession", "score", "device", "model"


@pytest.fixture
def results(tmp_path):
    def write(year, *films):
        rows = [dict(zip(COLUMNS, film, strict=False)) for film in films]
        for row in rows:
            finding = "above threshold" if row["score"] > 0.5 else "below threshold"
            row |= {"status": "ok", "finding": finding, "path": str(tmp_path / row["file"])}
        columns = [*COLUMNS, "status", "finding", "path", "score_RU"]
        write_csv(tmp_path / f"results/{year}/results.csv", columns, rows)
        return tmp_path / "results"

    return write


def test_a_workers_films_follow_each_other_with_readings_and_changes(results, tmp_path):
    results(
        2026,
        ("c", "007", "2026-03-01", "A3", 0.7, "van"),
        ("d", "8", "2026-03-01", "A4", 0.3, "clinic"),
    )
    folder = results(
        2025,
        ("a", "007", "2025-03-01", "A1", 0.2, "clinic"),
        ("b", "8", "2025-03-01", "A2", 0.1, "clinic"),
    )
    (sheet := tmp_path / "a.csv").write_text(
        "accession,patient,reading\nA1,7,0/1\nA3,7,1/2\nA9,9,0/0\n"
    )
    found = history(folder, tmp_path / "out", readings=sheet)
    columns = "accession", "reading", "device_changed", "score_change", "profusion_change"
    assert [[row.get(name) for name in columns] for row in found.rows] == [
        ["A1", "P0_1", None, None, None],
        ["A3", "P1_2", "yes", None, 3],
        ["A2", "", None, None, None],
        ["A4", "", "no", pytest.approx(0.2), None],
    ]
    assert found.figures["New referral"] == 1
    assert "A9" in (tmp_path / "out/unmatched.csv").read_text()
    with pytest.raises(InputError, match="no results"):
        history(tmp_path / "out", tmp_path / "other")


def test_two_people_are_never_taken_for_one_worker(results, tmp_path):
    ids = "ANONYMOUS", "ANONYMOUS", "", "", "007", "7", "same", "same", "same"
    folder = results(
        2025, *((f"f{n}", id_, f"202{n}-01-01", f"A{n}", 0.1) for n, id_ in enumerate(ids))
    )
    (sheet := tmp_path / "a.csv").write_text("accession,patient,reading\nA6,X,0/0\nA7,Y,0/0\n")
    rows = history(folder, tmp_path / "out", readings=sheet).rows
    assert (len(rows), any("earlier_date" in row for row in rows)) == (9, False)


MODEL = replace(
    PneumoModel.load("demo"),
    groups=(Acquisition(),),
    usual=Usual(0.2, 200, 20, 400),
    demonstration=False,
)


def batch(seed, count=300, shift=0, prevalence=0.03, flagged=0.05, month=1):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(special.logit(0.2) + shift, 0.7, count) + 3 * (
        rng.random(count) < prevalence
    )
    row = {"device": "van", "is_seen": False, "reasons": "", "acquisition": {}}
    row["study_date"] = datetime.date(2026, month, 1)
    return [
        row | {"score": s, "passed_check": rng.random() > flagged} for s in special.expit(log_odds)
    ]


@pytest.mark.parametrize("prevalence", [0, 0.05, 0.3])
def test_an_ordinary_batch_raises_no_alarm(prevalence):
    alarms = [
        audit(MODEL, batch(seed, 20 + 10 * seed, prevalence=prevalence))[0] for seed in range(40)
    ]
    assert sum(map(bool, alarms)) <= 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shift": -1}, "scores are lower"),
        ({"shift": 1}, "scores are higher"),
        ({"flagged": 0.3}, "technical"),
    ],
)
def test_drift_is_named_also_if_it_lasts_one_month(change, words):
    (warning,) = audit(MODEL, batch(0, **change))[0]
    assert words in warning
    (warning,) = audit(MODEL, batch(1, 3000) + batch(2, 100, month=7, **change))[0]
    assert (words in warning, "in 2026-07" in warning) == (True, True)


def test_a_model_without_a_full_record_still_notices_a_flood_of_referrals():
    assert "higher" in audit(replace(MODEL, usual=None), batch(0, shift=4))[0][0]
