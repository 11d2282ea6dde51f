import datetime
import os
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from xraycad import InputError
from xraycad.pneumo import Grades, PneumoModel, history, reconcile
from xraycad.pneumo.drift import audit
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.tables import write_csv
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.records import Usual

COLUMNS = (
    "file",
    "patient_id",
    "study_date",
    "accession",
    "score",
    "device",
    "fingerprint",
    "patient",
    "model",
)


@pytest.fixture
def results(tmp_path):
    def write(year, *films, name="results.csv"):
        rows = [dict(zip(COLUMNS, film, strict=False)) for film in films]
        for row in rows:
            finding = "above threshold" if row["score"] > 0.5 else "below threshold"
            row |= {"status": "ok", "finding": finding, "path": str(tmp_path / row["file"])}
            if row["score"] < 0:
                row |= {"status": "failed", "finding": "", "score": None}
        columns = [*COLUMNS, "status", "finding", "path", "score_RU"]
        write_csv(tmp_path / f"results/{year}/{name}", columns, rows)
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
    ids = (
        "ANON0000",
        "ANON0000",
        "Anonymized Patient",
        "Anonymized Patient",
        "007",
        "7",
        "same",
        "same",
        "same",
    )
    folder = results(
        2025, *((f"f{n}", id_, f"202{n}-01-01", f"A{n}", 0.1) for n, id_ in enumerate(ids))
    )
    (sheet := tmp_path / "a.csv").write_text("accession,patient,reading\nA6,X,0/0\nA7,Y,0/0\n")
    rows = history(folder, tmp_path / "out", readings=sheet).rows
    assert (len(rows), any("earlier_date" in row for row in rows)) == (9, False)


def test_no_later_view_or_retake_hides_a_referral(results, tmp_path):
    folder = results(
        2026,
        *(("a", "1", "2026-03-01", "", 0.9), ("b", "1", "2026-03-03", "", -1)),
        *(("g", "1", "2025-03-01", "", 0.1), ("h", "1", "2026-03-02", "", 0.9)),
        *(("c", "2", "2026-03-01", "", 0.9), ("d", "2", "2026-03-01", "", 0.1)),
        *(("e", "3", "2025-03-01", "", 0.1), ("f", "3", "2026-03-01", "", -1)),
    )
    counts = history(folder, tmp_path / "out").figures
    assert [count for count in counts.values() if count] == [1, 1, 1]
    assert counts["Failed"] == 1


def test_each_film_counts_once_whatever_its_path(results, tmp_path):
    results(1, ("IM1", "1", "2026-03-01", "1", 0.9, "", "x"), name="earlier/results-0.csv")
    results(1, ("IM1", "2", "2026-03-02", "1", 0.1, "", "y"), ("p", "", "", "", 0.1, "", "v", "W1"))
    results(
        2, ("copy", "2", "2026-03-02", "1", 0.1, "", "y"), ("p", "", "", "", 0.1, "", "w", "W2")
    )
    results(
        3, ("misfiled", "wrong ID", "2026-03-02", "3", 0.1, "", "y"), name="earlier/results-0.csv"
    )
    folder = results(3, ("misfiled", "3", "2026-03-02", "3", 0.1, "", "y"))
    (sheet := tmp_path / "a.csv").write_text(
        "image,patient,date,reading\nIM1,1,2026-03-01,2/2\nIM1,2,2026-03-02,0/0\n"
        "misfiled,1,2025-01-01,3/3\n"
    )
    found = history(folder, tmp_path / "out", readings=sheet)
    readings = sorted((row["patient"], row["reading"]) for row in found.rows)
    assert readings == [("1", "P2_2"), ("2", "P0_0"), ("3", ""), ("W1", ""), ("W2", "")]
    assert any("same film" in message and "2 and 3" in message for message in found.messages)


@pytest.mark.parametrize("earlier_codes", [("", ""), ("W1", "W2")])
def test_a_mistyped_code_never_joins_two_workers(results, tmp_path, earlier_codes):
    first, second = earlier_codes
    results(
        2025,
        ("a", "W1", "2025-03-04", "", 0.1, "", "a", first),
        ("b", "W2", "2025-03-05", "", 0.9, "", "b", second),
    )
    folder = results(2026, ("c", "W1", "2026-03-04", "", 0.2, "", "c", "W2"))
    found = history(folder, tmp_path / "out")
    assert [row["patient"] for row in found.rows] == ["W1", "W1", "W2"]
    assert any("would join the Patient IDs W1 and W2" in message for message in found.messages)


@pytest.mark.parametrize(("date", "workers"), [("2026-03-04", 1), ("2025-03-05", 2)])
def test_a_code_joins_the_ids_of_two_visits_but_not_of_one(results, tmp_path, date, workers):
    folder = results(
        2026,
        ("a", "X1", "2025-03-04", "", 0.1, "", "a", "AL"),
        ("b", "Y1", date, "", 0.9, "", "b", "AL"),
    )
    assert sum(history(folder, tmp_path / "out").figures.values()) == workers


def test_a_film_that_has_left_its_batch_is_kept_and_counted(results, tmp_path):
    results(2026, ("a", "W1", "2026-03-04", "", 0.9, "", "a"), name="earlier/results-1.csv")
    found = history(results(2026, ("b", "W2", "2026-03-05", "", 0.1, "", "b")), tmp_path / "out")
    assert len(found.rows) == 2
    assert any("earlier run of their batch had: 1" in message for message in found.messages)


@pytest.mark.parametrize(("right", "wrong"), [("W1", "W1"), ("E1", "E1"), ("W1", "E1")])
def test_a_reading_may_name_the_id_or_the_code_and_is_checked(results, tmp_path, right, wrong):
    films = [(n, f"W{n}", "2026-03-01", f"A{n}", 0.2, "van", n, f"E{n}") for n in "12"]
    sheet = tmp_path / "a.csv"
    sheet.write_text(f"accession,patient,reading\nA1,{right},0/1\nA2,{wrong},2/2\n")
    found = history(results(2026, *films), tmp_path / "out", readings=sheet)
    assert [row["reading"] for row in found.rows] == ["P0_1", ""]
    assert "belongs to another patient" in str(found)


@pytest.mark.parametrize(("model", "score"), [("", 0.7), ("other", 0.2)])
def test_a_newer_run_never_removes_a_referral_silently(results, tmp_path, model, score):
    older = results("a", ("a", "7", "2026-03-01", "A1", 0.7, "van", "f", "", "ours"))
    os.utime(older / "a/results.csv", (0, 0))
    results("b", ("a", "7", "2026-03-01", "A1", 0.2, "van", "f", "", model))
    found = history(older, tmp_path / "out")
    assert [row["score"] for row in found.rows] == [score]
    assert ("above the threshold in an older run" in str(found)) == bool(model)


def test_a_saved_reading_finds_its_film_by_its_pixels_before_its_path(results, tmp_path):
    results(2025, ("IM1", "1", "2025-03-01", "", 0.2, "van", "abc"))
    folder = results(2026, ("IM1", "1", "2026-03-01", "", 0.2, "van", "def"))
    lines = ["image,patient,reading,image_fingerprint", "IM1,1,0/1,abc", "moved/IM1,1,1/1,def"]
    (sheet := tmp_path / "a.csv").write_text("\n".join(lines))
    found = history(folder, tmp_path / "out", readings=sheet)
    assert [row["reading"] for row in found.rows] == ["P0_1", "P1_1"]


def test_a_retake_does_not_make_the_next_referral_new(results, tmp_path):
    visits = ("2025-03-04", 0.9), ("2025-03-10", 0.1), ("2026-03-04", 0.9)
    folder = results(2026, *((date, "W1", date, "", score, "", date) for date, score in visits))
    assert history(folder, tmp_path / "out").figures["New referral"] == 0


def test_copying_the_results_does_not_bring_back_an_older_one(results, tmp_path):
    film = "a", "W1", "2026-03-04", ""
    for name, score in (("trial", 0.1), ("final", 0.9)):
        table = (folder := results("draft", (*film, score, "", "a"))) / "draft/results.csv"
        ResultFolder(folder / name, []).write_exports({"results.csv": table.read_bytes()})
        table.unlink()
    results("final", (*film, 0.2, "", "a"), name="earlier/results-1.csv")
    os.utime(folder / "trial/results.csv", (2**32, 2**32))
    assert [row["score"] for row in history(folder, tmp_path / "out").rows] == [0.9]


@pytest.mark.parametrize(("codes", "final"), [("2/2 0/0", "readers disagree"), ("1/0 1/1", "P1_1")])
def test_readers_with_sheets_of_their_own_are_reconciled(results, tmp_path, codes, final):
    folder, sheets = (
        results(2026, ("a", "1", "", "A1", 0.9)),
        [tmp_path / "a.csv", tmp_path / "b.csv"],
    )
    for sheet, code in zip(sheets, codes.split(), strict=True):
        sheet.write_text(f"accession,patient,reading\nA1,1,{code}\n")
    assert history(folder, tmp_path / "out", readings=sheets).rows[0]["reading"] == final


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ("A,1/1,yes B,1/1,no", ["needs another reading", "undecided"]),
        ("A,1/1,yes B,1/2,yes", ["agreed", "P1_2 large opacity"]),
        ("A,2/2,A B,3/3,yes", ["agreed", "P2_2 A"]),
        ("A,0/1, B,1/0, A,0/0,", ["needs another reading", "undecided"]),
        ("A,0/1, A,0/1,", ["read once", "P0_1"]),
    ],
)
def test_the_final_reading_that_is_exported(tmp_path, readings, expected):
    lines = "\n".join(f"a.png,1,{reading}" for reading in readings.split())
    (sheet := tmp_path / "a.csv").write_text(f"image,patient,reader,reading,large_opacity\n{lines}")
    (row,) = reconcile(sheet, tmp_path / "out").rows
    assert [row["status"], row["reading"]] == expected
    if row["status"] == "agreed":
        (again,) = reconcile(tmp_path / "out/reconciled.csv", tmp_path / "again").rows
        assert again["reading"] == row["reading"]


def test_no_finding_of_any_reader_is_lost(tmp_path):
    (sheet := tmp_path / "a.csv").write_text(
        "image,patient,reading,reading_2,symbols,symbols_2,pleura\n"
        "a,1,1/1 q/t,1/2 r/r,em,ca tb,plaque_face_on=R; plaque_face_on=L\nb,2,U/R,U/R,ca,,\n"
    )
    read, unreadable = reconcile(sheet, tmp_path / "out").rows
    assert [read[name] for name in ("symbols", "shape_size", "plaque_face_on")] == [
        "ca em tb",
        "r/r",
        "RL",
    ]
    assert unreadable["symbols"] == "ca"
    Grades({}, "0/0", large_opacity_mm=(30, 20)).save(tmp_path / "b.csv", tmp_path / "a", "1", "A")
    assert reconcile(tmp_path / "b.csv", tmp_path / "other").rows[0]["large_opacity"] == "yes"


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
