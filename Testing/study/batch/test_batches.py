import csv
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from distributed import LocalCluster

from dicom_files import PATIENT, write
from xraycad import pneumo
from xraycad.study.batch.runner import CRASHED, Job, Workers, run_batch
from xraycad.study.batch.store import Outcome, open_store

KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, SIGTERM is as sudden


def rows_in(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def uninterrupted(chest_sheet, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    pneumo.screen_files([chest_sheet.parent], out, model="demo", workers=Workers(0))
    return rows_in(out)


def command(folder, out, *more):
    words = "pneumo", "screen", folder, "--out", out, "--model", "demo", *more
    return [sys.executable, "-m", "xraycad", *map(str, words)]


def test_an_untidy_folder(run, chest, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "in/out"
    first = write(folder / "a/<b>=x", chest.radiograph.pixels, ImagerPixelSpacing=[0.3, 0.3])
    shutil.copytree(folder / "a", folder / "copy")
    (folder / "cut.dcm").write_bytes(first.read_bytes()[:5000])
    (folder / "notes.txt").write_text("not an image")
    for _ in range(2):
        run("pneumo", "screen", folder, "--out", out, "--masks", "--jobs", 0)
    cut, original, copy = rows_in(out)
    assert [row["status"] for row in (cut, original, copy)] == ["failed", "ok", "ok"]
    assert (copy["duplicate_of"], copy["energy_RU_LH1"]) == (str(first), original["energy_RU_LH1"])
    assert (original["score"], original["mask"], copy["mask"]) == (
        "",
        "masks/<b>=x.png",
        "masks/<b>=x-2.png",
    )
    page = (out / "worklist.html").read_text()
    assert page.index("cut.dcm") < page.index(r"\u003cb\u003e=x")
    assert not any(PATIENT.encode() in file.read_bytes() for file in out.glob("*.*"))


def test_another_model_or_method_never_mixes_in(run, chest_sheet, tmp_path):
    def screened(*more):
        run(
            "pneumo",
            "screen",
            chest_sheet.with_name("chest-002.dcm"),
            "--out",
            tmp_path,
            "--jobs",
            0,
            *more,
        )
        return rows_in(tmp_path)[0]

    scored, plain, paper = screened("--model", "demo"), screened(), screened("--method", "paper")
    assert (bool(scored["score"]), plain["score"], plain["model"]) == (True, "", "")
    assert paper["energy_RU_LH3"] != plain["energy_RU_LH3"]
    (kept,) = tmp_path.glob("earlier/*.csv")  # a forgotten model loses no score
    assert scored["score"] in kept.read_text()


def test_a_killed_batch_resumes_to_the_same_results(chest_sheet, uninterrupted, tmp_path):
    words = command(chest_sheet.parent, tmp_path, "--progress-lines", "--jobs", 1)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if float(line.split()[1]) > 0.4)
        process.kill()
    assert not (tmp_path / "results.csv").exists()
    again = subprocess.run(words, capture_output=True, text=True, check=True)
    assert float(again.stderr.split()[1]) > 0
    assert rows_in(tmp_path) == uninterrupted


def test_a_full_disk_is_named_and_loses_nothing(chest_sheet, uninterrupted, tmp_path):
    resource = pytest.importorskip("resource")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    words = command(chest_sheet.parent, tmp_path, "--jobs", 0)
    full = subprocess.run(words, capture_output=True, text=True, preexec_fn=small_disk)
    assert (full.returncode, full.stderr[:19]) == (2, "Error: Cannot write")
    subprocess.run(words, check=True)
    assert rows_in(tmp_path) == uninterrupted


def test_a_folder_that_cannot_be_made(run, chest_sheet):
    assert "Cannot write" in run(
        "pneumo", "screen", chest_sheet.parent, "--out", chest_sheet / "a", status=2
    )


def test_a_crash_costs_one_row(tmp_path):
    def work(number):
        if number == 3:
            os.kill(os.getpid(), KILL)
        return Outcome({"status": "ok", "reasons": [], "half": 1 / (number - 5)})

    with open_store(tmp_path / "state") as store:
        keys = run_batch(store, work, [], [Job((n,), ()) for n in range(8)], Workers(2))
        reasons = [store.row(key)["reasons"] for key in keys]
    assert reasons.pop(3) == [CRASHED]
    assert "ZeroDivisionError" in reasons.pop(4)[0]
    assert reasons == [[]] * 6


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker(chest_sheet, uninterrupted, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(done):
            if done > 0.2 and victims:
                os.kill(victims.pop(), KILL)

        workers = Workers(scheduler=cluster.scheduler_address)
        pneumo.screen_files(
            [chest_sheet.parent], tmp_path, model="demo", workers=workers, progress=kill_one
        )
    assert not victims
    for found, expected in zip(rows_in(tmp_path), uninterrupted, strict=True):
        assert float(found["score"]) == pytest.approx(float(expected["score"]), abs=1e-5)


def test_measuring_a_sheet_with_a_bad_row(run, jaw_sheet, tmp_path):
    scan, points = (jaw_sheet.with_name(f"jaw-001.{end}") for end in ("nrrd", "mrk.json"))
    (sheet := tmp_path / "a.csv").write_text(
        f"scan,points,age\n{scan},{points},5\ngone.nrrd,{points}\n{scan},\n"
    )
    run(
        "periapical", "measure", sheet, "--out", tmp_path, "--masks", "--model", "demo", "--jobs", 0
    )
    run("periapical", "segment", scan, "--points", points, "--out", tmp_path)
    rows = rows_in(tmp_path)
    assert [row["status"] for row in rows] == ["ok", "failed", "failed"]
    assert (
        float(rows[0]["volume_mm3"])
        == json.loads((tmp_path / "result.json").read_text())["volume_mm3"]
    )
    assert (tmp_path / rows[0]["mask"]).is_file()
    assert "age" in rows[0]


def test_masks_are_never_deleted_as_input_or_given_to_another_image(run, chest_sheet, tmp_path):
    for n, name in enumerate("AB", 1):
        (tmp_path / "in" / name).mkdir(parents=True)
        shutil.copy(chest_sheet.with_name(f"chest-00{n}.dcm"), tmp_path / "in" / name / "IM0")
    screen, masks = ("pneumo", "screen", "--jobs", 0, "--out", tmp_path), tmp_path / "masks"
    run(*screen, tmp_path / "in", "--masks")
    assert "cannot be paired" in run(*screen, tmp_path / "in/B", "--lungs", masks, status=2)
    run(*screen, tmp_path / "in/B", "--lungs", masks / "IM0-2.png")
    assert sorted(mask.name for mask in masks.iterdir()) == ["IM0-2.png", "IM0.png"]
