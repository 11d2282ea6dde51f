"""Files are replaced only if we wrote them, for the same input, and nobody has changed them."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from xraycad import OutputError, periapical
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.output import default_results_folder
from xraycad.study.batch.runner import Workers
from xraycad.study.io.result_folder import ResultFolder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*") if file.is_file()}


@pytest.fixture
def segment(jaw_sheet, tmp_path):
    def words(number=1):
        scan, points = (
            jaw_sheet.with_name(f"jaw-00{number}.{end}") for end in ("nrrd", "mrk.json")
        )
        return "periapical", "segment", scan, "--points", points, "--out", tmp_path

    return words


@pytest.fixture
def screen(chest_sheet, tmp_path):
    def words(number=1):
        image = chest_sheet.with_name(f"chest-00{number}.dcm")
        return "pneumo", "screen", image, "--jobs", 0, "--out", tmp_path

    return words


@pytest.mark.parametrize("name", ["results.csv", "worklist.html", "chest.dcm", "report.html"])
def test_a_users_own_file_is_never_replaced(run, screen, segment, tmp_path, name):
    words = {"chest.dcm": ("demo", "--out", tmp_path), "report.html": segment()}.get(name, screen())
    (tmp_path / name).write_text("mine")
    assert f"{name} exists already" in run(*words, status=2)
    assert contents(tmp_path) == {name: b"mine"}


def test_the_demo_runs_again(run, tmp_path):
    assert run("demo", "--out", tmp_path) == run("demo", "--out", tmp_path)


def test_an_edited_table_and_the_table_of_other_images_are_kept(run, screen, tmp_path):
    run(*screen(1))
    before = contents(tmp_path)
    assert "result of other input" in run(*screen(2), status=2)
    assert contents(tmp_path) == before
    (tmp_path / "results.csv").write_bytes(before["results.csv"] + b"seen by me")
    assert "has been edited" in run(*screen(1), status=2)
    (tmp_path / "results.csv").rename(tmp_path / "mine.csv")
    run(*screen(1))
    assert (tmp_path / "results.csv").read_bytes() == before["results.csv"]


def test_a_run_on_fewer_images_keeps_the_earlier_table(run, screen, tmp_path):
    run(*screen(1), screen(2)[2])
    both = (tmp_path / "results.csv").read_bytes()
    run(*screen(1), screen(2)[2], "--model", "demo")
    assert not (tmp_path / "earlier").exists()
    scored = (tmp_path / "results.csv").read_bytes()
    assert "its table was kept" in run(*screen(1))
    assert list(contents(tmp_path / "earlier").values()) == [scored] != [both]


def test_an_unusable_file_in_common_does_not_make_the_input_the_same(run, screen, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.dcm").touch()
    run(*screen(1), tmp_path / "a.dcm")
    assert "result of other input" in run(*screen(2), tmp_path / "b.dcm", status=2)


def test_an_over_long_path_costs_one_row_or_one_line(run, screen, tmp_path):
    assert "1 ok, 0 review, 1 failed" in run(*screen(), long := tmp_path / ("a" * 300))
    assert "too long" in run(*screen(), "--lungs", long, status=2)
    assert "too long" in run(*screen(), "--out", long, status=2)


def test_a_reading_of_another_patient_at_the_same_path_is_kept(run, screen, tmp_path):
    words = "pneumo", "stage", *["0/0"] * 6, "--overall", "0/0", "--quality", 1, "--reader", "A"
    words += "--image", screen()[2], "--save", tmp_path / "a.csv", "--patient"
    for code in ("7", "007"):
        run(*words, code)
    before = contents(tmp_path)
    assert "under the patient 007" in run(*words, "8", status=2)
    assert contents(tmp_path) == before


def test_the_findings_that_a_new_reading_removes_are_named(run, screen, tmp_path):
    words = "pneumo", "stage", *["1/1"] * 6, "--overall", "1/1", "--quality", 1, "--reader", "A"
    words += "--image", screen()[2], "--save", tmp_path / "a.csv", "--patient", "7"
    assert "replaces" not in run(*words, "--large-opacity", "A", "--symbols", "ca")
    assert "also had: large opacity A; symbols ca." in run(*words)


def test_a_corrected_voxel_size_is_the_same_lesion(run, segment, tmp_path):
    words = "periapical", "segment", segment()[2], "--out", tmp_path
    run(*words, "--center=0,0,0", "--inner", 2, "--outer", 8)
    run(*words, "--center=14.85,14.85,14.85", "--inner", 4, "--outer", 16, "--voxel-size", 0.6)
    assert json.loads(contents(tmp_path)["result.json"])["clicks"]["outer_mm"] == 16


def test_another_lesion_is_refused_and_other_clicks_on_the_same_are_not(run, segment, tmp_path):
    run(*segment())
    before = contents(tmp_path)
    typed = "periapical", "segment", segment()[2], "--inner", 1.5, "--out", tmp_path
    for words in (segment(2), (*typed, "--center=0,0,9", "--outer", 4)):
        assert "result of other input" in run(*words, status=2)
    assert contents(tmp_path) == before
    run(*typed, "--center=0.4,0,0", "--outer", 8)
    assert json.loads(contents(tmp_path)["result.json"])["clicks"]["outer_mm"] == 8


@pytest.mark.parametrize(
    "names", [("a/IM0001", "b/IM0001"), ("1.2.840.55.101", "1.2.840.55.102")], ids=["same", "uid"]
)
def test_two_films_get_two_pages(run, chest_sheet, tmp_path, names):
    for number, name in enumerate(names, 1):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(chest_sheet.with_name(f"chest-00{number}.dcm"), tmp_path / name)
    for name in names * 2:
        run("pneumo", "report", tmp_path / name, "--out", tmp_path / "out")
    pages = contents(tmp_path / "out")
    assert len(set(pages.values())) == len(pages) == 2
    assert f"{Path(names[0]).name}.html" in pages


def test_a_rerun_on_a_full_disk_leaves_the_earlier_result_whole(run, segment, tmp_path):
    resource = pytest.importorskip("resource")
    run(*segment())
    before = contents(tmp_path)

    def room_for_the_mask_alone():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["report.html"]) // 2,) * 2)

    words = [sys.executable, "-m", "xraycad", *map(str, segment()), "--k", "9"]
    done = subprocess.run(words, capture_output=True, text=True, preexec_fn=room_for_the_mask_alone)
    assert (done.returncode, f"write {tmp_path / 'report.html'}" in done.stderr) == (2, True)
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".draft*"))


@pytest.mark.parametrize("held", ["results.csv", "results.xlsx", "worklist.html"])
def test_a_file_that_is_open_in_excel_leaves_every_file_as_it_was(
    run, screen, tmp_path, monkeypatch, held
):
    run(*screen())
    before, replace = contents(tmp_path), os.replace

    def as_on_windows(source, target):
        if tmp_path / held in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    message = run(*screen(), "--model", "demo", status=2)
    assert held in message
    assert "such as Excel, close it" in message
    after = contents(tmp_path)
    assert [name for name in before if after[name] != before[name]] == ["batch.sqlite"]


def test_of_two_trainings_into_one_folder_one_is_refused_whole(jaw_sheet, tmp_path):
    def train(seed, **more):
        options = periapical.Options(seed=seed)
        return periapical.train(jaw_sheet, tmp_path, options, workers=Workers(0), **more)

    finished = []

    def overtake(done):
        if done == 1 and not finished:
            train(2)
            finished.append(contents(tmp_path))

    with pytest.raises(OutputError, match="exists already"):
        train(1, progress=overtake)
    assert [contents(tmp_path)] == finished


def test_pages_that_a_later_result_lacks_go_unless_they_were_edited(tmp_path):
    def write(*names):
        with ResultFolder(tmp_path, [CaseIdentity("x")]).replacing(["a"]) as draft:
            for name in names:
                (draft / name).write_text(str(len(names)))

    write("a", "b", "c")
    (tmp_path / "c").write_text("edited")
    write("a")
    assert contents(tmp_path) == {"a": b"1", "c": b"edited"}


def test_a_drive_or_share_gets_a_results_folder():
    assert default_results_folder(PureWindowsPath("E:\\films")).name == "films-results"
    assert default_results_folder(PureWindowsPath("E:\\")) == Path.home() / "xraycad-E-results"
    share = default_results_folder(PureWindowsPath("\\\\nas\\chest"))
    assert share == Path.home() / "xraycad-nas-chest-results"
