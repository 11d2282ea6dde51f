import csv
import json
import sqlite3
from dataclasses import replace

import pytest
import SimpleITK as sitk

from xraycad import periapical, pneumo, read_radiograph, read_volume
from xraycad.imaging.radiograph_files import write_dicom
from xraycad.periapical.sheet import add_lesion
from xraycad.study.io.tables import write_csv
from xraycad.study.training.results import CACHE_FILE


def variant(sheet, name, change):
    with sheet.open() as file:
        rows = change(list(csv.DictReader(file)))
    write_csv(path := sheet.with_name(name), list(rows[0]), rows)
    return path


def figures(folder):
    return json.loads((folder / "validation.json").read_text())


def test_lesions_from_sheet_to_diagnosis(run, jaw_sheet, tmp_path):
    def untidy(rows):
        rows[0]["diagnosis"], rows[1]["scan"] = "<i>scar", "Secret Name.nrrd"
        return [row | {"diagnosis_2": row["diagnosis"], "Secret age": 5} for row in rows]

    sheet = variant(jaw_sheet, "untidy.csv", untidy)
    printed = run("periapical", "train", sheet, "--out", tmp_path / "a", "--jobs", 2)
    found, page = figures(tmp_path / "a"), (tmp_path / "a/report.html").read_text()
    assert (found["cases"], [row["row"] for row in found["excluded"]]) == (16, [2, 3])
    assert len(found["comparisons"]) == 9
    assert found["standards"]["diagnosis"] == found["standards"]["diagnosis_2"] == found["auc"]
    assert "Secret Name" in printed
    assert "not used: 'Secret age'" in printed
    assert "&lt;i&gt;scar" in (private := (tmp_path / "a/private.html").read_text())
    assert (private.count("<img"), page.count("<img")) == (16, 3)
    for file in set((tmp_path / "a").iterdir()) - {
        tmp_path / "a/private.html",
        tmp_path / "a/held_out.csv",
    }:
        words = b"Secret", b"scar", b"jaw-0", b"P003,"
        assert not any(word in file.read_bytes() for word in words)
    model = periapical.PeriapicalModel.load(tmp_path / "a/model.json")
    assert (model.identity, model.usable) == (found["model"], found["usable"])
    assert "exists already" in run("periapical", "train", sheet, "--out", tmp_path / "a", status=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "fixture"), [("periapical", "jaw_sheet"), ("pneumo", "chest_sheet")]
)
def test_the_same_model_for_any_number_of_jobs(run, request, tmp_path, module, fixture):
    sheet = request.getfixturevalue(fixture)
    for jobs in (1, 2):
        sheet.with_name(".xraycad-features.sqlite").unlink(missing_ok=True)
        run(module, "train", sheet, "--out", tmp_path / str(jobs), "--jobs", jobs)
    assert (tmp_path / "1/model.json").read_bytes() == (tmp_path / "2/model.json").read_bytes()


def test_a_shared_reason_follows_the_cause_and_not_the_files_name(run, jaw_sheet, tmp_path):
    (damaged := tmp_path / "past the limit.nrrd").write_bytes(b"NRRD0004\ntype: short\n")

    def with_bad_files(rows):
        return [rows[0] | {"scan": damaged}, rows[1] | {"scan": "damaged.nrrd"}, *rows[2:]]

    sheet = variant(jaw_sheet, "bad.csv", with_bad_files)
    run("periapical", "train", sheet, "--out", tmp_path, "--jobs", 0)
    reasons = [row["reason"] for row in figures(tmp_path)["excluded"]]
    assert reasons == ["A file is damaged.", "A file is missing."]


def test_too_few_patients_are_refused_with_the_numbers(run, jaw_sheet, tmp_path):
    sheet = variant(
        jaw_sheet, "few.csv", lambda rows: [r | {"patient": r["patient"][-1]} for r in rows]
    )
    assert "has 5 cyst and 5 granuloma" in run(
        "periapical", "train", sheet, "--out", tmp_path, status=2
    )


@pytest.mark.slow
def test_lesions_given_as_masks_have_no_k(run, jaw_sheet, tmp_path):
    run("periapical", "measure", jaw_sheet, "--out", tmp_path, "--masks", "--jobs", 0)

    with (tmp_path / "results.csv").open() as file:
        measured = list(csv.DictReader(file))

    def masks(rows):
        return [r | {"mask": tmp_path / m["mask"]} for r, m in zip(rows, measured, strict=True)]

    run(
        "periapical",
        "train",
        variant(jaw_sheet, "masks.csv", masks),
        "--out",
        tmp_path,
        "--jobs",
        0,
    )
    assert (figures(tmp_path)["k"], figures(tmp_path)["cases"]) == (None, 18)


def test_radiographs_with_two_readers(run, chest, chest_sheet, tmp_path):
    def two_readers(rows):
        second = [row | {"reader": "B"} for row in rows]
        second[0]["reading"] = "3/3"
        return [row | {"reader": "A"} for row in rows] + second

    run(
        "pneumo",
        "train",
        variant(chest_sheet, "two.csv", two_readers),
        "--out",
        tmp_path,
        "--jobs",
        0,
    )
    found = figures(tmp_path)
    assert (found["cases"], found["working_pixel_mm"]) == (17, 0.3)
    assert found["agreement"][0][:3] == ["Reader 1 and reader 2", 18, pytest.approx(8 / 9)]
    assert "37.53" in found["excluded"][0]["reason"]
    assert found["per_1000"]["found"] + found["per_1000"]["missed"] == pytest.approx(20)
    assert pneumo.screen(chest.radiograph, model=tmp_path / "model.json").score > 0.5


def test_the_papers_method_and_tables(run, chest_sheet, tmp_path):
    run(
        "pneumo",
        "train",
        chest_sheet,
        "--out",
        tmp_path,
        "--method",
        "paper",
        "--kernels",
        "--jobs",
        0,
    )
    page = (tmp_path / "report.html").read_text()
    for part in ("Table 1", "Table 2", "0.632", "RBF kernel", "Zone LL alone", "C = 1000"):
        assert part in page
    assert (
        figures(tmp_path)["bootstrap_auc"]["training"]
        > figures(tmp_path)["bootstrap_auc"]["out_of_bag"]
    )


def test_a_resolution_that_differs_by_class_is_refused(run, chest_sheet, tmp_path):
    def coarser_positives(rows):
        for row in rows[1::2]:
            fine = read_radiograph(chest_sheet.parent / row["image"])
            row["image"] = tmp_path / row["image"]
            write_dicom(
                row["image"], replace(fine, pixels=fine.pixels[::2, ::2], pixel_size_mm=(0.6, 0.6))
            )
        return rows

    sheet = variant(chest_sheet, "mixed.csv", coarser_positives)
    assert "differs by class" in run(
        "pneumo", "train", sheet, "--method", "paper", "--out", tmp_path, "--jobs", 0, status=2
    )


def test_readings_of_films_that_have_been_replaced_are_not_trained_on(run, chest_sheet, tmp_path):
    def of_other_films(rows):
        return [row | {"image_fingerprint": "other" * (n % 2)} for n, row in enumerate(rows)]

    sheet = variant(chest_sheet, "replaced.csv", of_other_films)
    printed = run("pneumo", "train", sheet, "--out", tmp_path, "--jobs", 0, status=2)
    assert "Another image has been saved at this path" in printed


def held_out(folder):
    with (folder / "held_out.csv").open() as file:
        return {int(row["row"]): row for row in csv.DictReader(file)}


def test_one_patient_or_scan_under_two_codes_is_in_one_fold(run, jaw_sheet, tmp_path):
    first = read_volume(jaw_sheet.with_name("jaw-001.nrrd"))
    sitk.WriteImage(sitk.ReadImage(jaw_sheet.with_name("jaw-001.nrrd")), tmp_path / "copy.mha")
    clicks = periapical.Seeds.read(jaw_sheet.with_name("jaw-001.mrk.json")).perturbed(0.3, 0.9, 1.1)
    (points := tmp_path / "again.mrk.json").write_text(clicks.to_markups())
    lesion = periapical.segment_from_seeds(first, clicks)
    add_lesion(tmp_path / "added.csv", tmp_path / "part", lesion, first, {"patient": "Y"})

    def recoded(rows):
        rows[2]["patient"], rows[4]["patient"] = "007", "7"
        again = rows[0] | {"points": points}
        copy = again | {"scan": tmp_path / "copy.mha", "patient": "X"}
        return [*rows, copy, again | {"scan": tmp_path / "part.nrrd", "patient": "Y"}]

    sheet = variant(jaw_sheet, "codes.csv", recoded)
    run("periapical", "train", sheet, "--out", tmp_path / "out", "--jobs", 0)
    assert (figures(tmp_path / "out")["cases"], figures(tmp_path / "out")["patients"]) == (20, 17)
    folds = {number: row["fold"] for number, row in held_out(tmp_path / "out").items()}
    assert (folds[4], folds[20], folds[21]) == (folds[6], folds[2], folds[2])


def test_a_lesion_with_both_diagnoses_trains_as_neither(run, jaw_sheet, tmp_path):
    def contradicted(rows):
        return [*rows, rows[0] | {"diagnosis": rows[1]["diagnosis"]}]

    sheet = variant(jaw_sheet, "both.csv", contradicted)
    run("periapical", "train", sheet, "--out", tmp_path, "--jobs", 0)
    excluded = figures(tmp_path)["excluded"]
    assert [(row["row"], "both classes" in row["reason"]) for row in excluded] == [
        (2, True),
        (20, True),
    ]


@pytest.mark.slow
def test_stations_and_the_sheets_scanner_reach_the_model(run, chest_sheet, tmp_path):
    def by_station(rows):
        for n, row in enumerate(rows):
            film = read_radiograph(chest_sheet.parent / row["image"])
            row["image"], row["scanner"] = tmp_path / row["image"], "Van"
            write_dicom(row["image"], replace(film, station=f"Secret {n // 2 % 2}"))
        return rows

    sheet = variant(chest_sheet, "stations.csv", by_station)
    run("pneumo", "train", sheet, "--out", out := tmp_path / "out", "--jobs", 0)
    assert sorted(group["cases"] for group in figures(out)["by_scanner"]) == [8, 10]
    assert [group.name for group in pneumo.PneumoModel.load(out / "model.json").groups] == [
        "Van"
    ] * 2
    assert not any(b"Secret" in file.read_bytes() for file in out.iterdir())


def test_a_sheet_in_a_folder_that_only_claims_to_be_writable(run, jaw_sheet, tmp_path, monkeypatch):
    connect = sqlite3.connect

    def refuse_beside_the_sheet(path, **options):
        if path.parent == jaw_sheet.parent:
            raise sqlite3.OperationalError("unable to open database file")
        return connect(path, **options)

    monkeypatch.setattr(sqlite3, "connect", refuse_beside_the_sheet)
    run("periapical", "train", jaw_sheet, "--out", tmp_path, "--jobs", 0)
    assert (figures(tmp_path)["cases"], (tmp_path / CACHE_FILE).exists()) == (18, True)
