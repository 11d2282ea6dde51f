"""A case is known by its content, and never by its name, row or date."""

import csv
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

import xraycad
from dicom_files import write
from itk_images import to_itk
from xraycad.imaging.fingerprint import fingerprint, scan_fingerprint
from xraycad.imaging.volume_files import read_mask
from xraycad.study.batch import stamps
from xraycad.study.batch.runner import Job


def rows_in(folder):
    with (folder / "results.csv").open() as file:
        return list(csv.DictReader(file))


def swap(first, second):
    first.rename(spare := first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


@pytest.fixture
def films(run, chest_sheet, tmp_path):
    """Two films of one size and date, and a function that screens them."""
    (folder := tmp_path / "in").mkdir()
    for number, name in enumerate("ab", 1):
        pixels = xraycad.read_radiograph(chest_sheet.with_name(f"chest-00{number}.dcm")).pixels
        write(folder / f"{name}.dcm", pixels, PixelSpacing=[0.3, 0.3], SOPInstanceUID="1.2.3.9")
        os.utime(folder / f"{name}.dcm", (1e9, 1e9))
    assert len({file.stat().st_size for file in folder.iterdir()}) == 1

    def screened(*more, out="out", status=0):
        words = "pneumo", "screen", folder, "--model", "demo", "--jobs", 0
        printed = run(*words, "--out", tmp_path / out, *more, status=status)
        return printed if status else rows_in(tmp_path / out)

    return folder, screened


def test_films_that_swap_names_keep_their_scores_and_one_uid_makes_no_duplicate(films):
    folder, screened = films
    first, second = screened()
    assert (first["score"] != second["score"], second["duplicate_of"]) == (True, "")
    swap(folder / "a.dcm", folder / "b.dcm")
    assert [row["score"] for row in screened()] == [second["score"], first["score"]]


def test_content_alone_tells_two_files_apart(films):
    """Windows keeps no time of the last change."""
    first, second = map(stamps.Stamps().of, sorted(films[0].iterdir()))
    assert first.content != second.content


def test_a_change_of_the_code_ends_the_cache(tmp_path):
    def key(code):
        (tmp_path / "features.py").write_text(code)
        stamps.software_stamp.cache_clear()
        with patch.object(xraycad, "__file__", str(tmp_path / "__init__.py")):
            found = Job((1,), ()).key("settings", stamps.Stamps())
        stamps.software_stamp.cache_clear()
        return found

    assert key("BINS = 64") == key("BINS = 64") != key("BINS = 32")


def test_each_file_of_a_shared_folder_is_looked_at_once(tmp_path):
    for n in range(20):
        sitk.WriteImage(sitk.Image(2, 2, 2, sitk.sitkUInt8), tmp_path / f"{n}.mhd")
        write(tmp_path / f"{n}.dcm", np.ones((2, 2, 2), np.uint16))
    jobs = [Job((), (file,), is_scan=True) for file in sorted(tmp_path.glob("*.[md]*"))]
    with patch.object(stamps, "_stamp", wraps=stamps._stamp) as looked:
        seen = stamps.Stamps()
        keys = [job.key("", seen) for job in jobs]
    assert looked.call_count <= 2 * 60
    (tmp_path / "0.raw").write_bytes(b"\1" * 8)
    seen = stamps.Stamps()
    same = [
        job.reads[0].name for job, key in zip(jobs, keys, strict=True) if job.key("", seen) == key
    ]
    assert ("0.mhd" in same, "1.mhd" in same) == (False, True)


def test_edited_lungs_stay_with_their_film(films, tmp_path):
    folder, screened = films
    first, second = screened("--masks")
    zones = np.array(Image.open(mask := tmp_path / "out/masks/a.png"))
    Image.fromarray(np.where(np.isin(zones, (3, 6)), 0, zones)).save(mask)
    edit = mask.read_bytes()
    swap(folder / "a.dcm", folder / "b.dcm")
    a, b = screened("--masks")
    assert (a["score"], a["mask"], "edited" in a["notes"]) == (
        second["score"],
        "masks/a-2.png",
        False,
    )
    assert (b["mask"], "edited" in b["notes"]) == ("masks/a.png", True)
    assert b["energy_RL_LH3"] != first["energy_RL_LH3"]
    assert mask.read_bytes() == edit


def test_a_mask_of_another_film_or_of_no_film_is_not_used(films, tmp_path):
    folder, screened = films
    screened("--masks")
    masks = tmp_path / "out/masks"
    swap(folder / "a.dcm", folder / "b.dcm")
    for row in screened("--lungs", masks, out="swapped"):
        assert (row["status"], "made for another image" in row["reasons"]) == ("failed", True)
    (masks / "b.png").rename(masks / "b_mask.png")
    assert "same name as the mask b_mask.png" in screened("--lungs", masks, out="typo", status=2)


@pytest.fixture
def measured(run, jaw_sheet, tmp_path):
    """Measures jaws by their numbers, from their clicks or from the given masks."""

    def measured(numbers, *more, masks=None):
        lines = ["scan,patient,points,mask"]
        for n in numbers:
            stem = jaw_sheet.with_name(f"jaw-00{n}")
            lines.append(f"{stem}.nrrd,P{n},{stem}.mrk.json,{(masks or {}).get(n, '')}")
        (sheet := tmp_path / "cases.csv").write_text("\n".join(lines))
        run("periapical", "measure", sheet, "--masks", "--jobs", 0, "--out", tmp_path, *more)
        return {int(row["patient"][1:]): row for row in rows_in(tmp_path)}

    return measured


def cut_in_half(mask):
    image = sitk.ReadImage(mask)
    image[:, :, : image.GetDepth() // 2] = 0
    sitk.WriteImage(image, mask)
    return read_mask(mask).volume_mm3


def test_an_edit_stays_with_its_lesion_when_the_sheet_is_sorted(measured, tmp_path):
    before = measured([1, 2, 3])
    edited_mm3 = cut_in_half(tmp_path / before[1]["mask"])
    after = measured([3, 2, 1])
    assert {n: row["mask"] for n, row in after.items()} == {n: r["mask"] for n, r in before.items()}
    assert float(after[1]["volume_mm3"]) == pytest.approx(edited_mm3)
    assert edited_mm3 < 0.7 * float(before[1]["volume_mm3"])
    assert ["edited" in after[n]["notes"] for n in (1, 2, 3)] == [True, False, False]
    assert after[3]["volume_mm3"] == before[3]["volume_mm3"]


def test_a_mask_that_was_only_saved_again_is_no_correction(measured, tmp_path):
    before = measured([1])
    sitk.WriteImage(sitk.ReadImage(mask := tmp_path / before[1]["mask"]), mask)
    assert measured([1]) == before


def test_swapped_masks_are_no_corrections(films, tmp_path):
    _, screened = films
    before = screened("--masks")
    swap(tmp_path / "out/masks/a.png", tmp_path / "out/masks/b.png")
    assert [row["score"] for row in screened("--masks")] == [row["score"] for row in before]
    assert "no row uses them: masks/a.png" in (tmp_path / "out/worklist.html").read_text()


def test_a_flipped_and_turned_copy_is_the_same_scan(jaw, tmp_path):
    image = sitk.PermuteAxes(
        sitk.Flip(to_itk(jaw.volume.voxels, jaw.volume.grid), [True, False, True]), [1, 2, 0]
    )
    sitk.WriteImage(image, tmp_path / "a.nii.gz")
    assert scan_fingerprint(xraycad.read_volume(tmp_path / "a.nii.gz")) == scan_fingerprint(
        jaw.volume
    )


def test_masks_that_the_sheet_names_are_never_touched(measured, tmp_path):
    before = measured([1, 2])
    masks = {n: row["mask"] for n, row in before.items()}
    edited_mm3 = cut_in_half(tmp_path / masks[2])
    stored = {name: (tmp_path / name).read_bytes() for name in masks.values()}
    after = measured([2, 1], "--k", 5, masks=masks)
    assert stored == {name: (tmp_path / name).read_bytes() for name in stored}
    assert float(after[1]["volume_mm3"]) == pytest.approx(float(before[1]["volume_mm3"]))
    assert float(after[2]["volume_mm3"]) == pytest.approx(edited_mm3)


def test_a_batch_of_release_0_1_0_is_resumed_with_its_tables_and_edits(run, chest, tmp_path):
    shutil.copytree(
        Path(__file__).parents[2] / "samples/stored/batch-with-masks-1", out := tmp_path / "out"
    )
    # The phantom's exact pixels depend on the libraries, so the copy is pointed at this one.
    with closing(sqlite3.connect(out / "batch.sqlite")) as state, state:
        query = "UPDATE results SET row = json_replace(row, '$.fingerprints[0]', ?)"
        state.execute(query, [fingerprint(chest.radiograph.pixels)])
    old_table = (out / "results.csv").read_bytes()
    zones = np.array(Image.open(mask := out / "masks/chest.png"))
    Image.fromarray(np.where(np.isin(zones, (3, 6)), 0, zones)).save(mask)
    image = write(tmp_path / "chest.dcm", chest.radiograph.pixels, PixelSpacing=[0.3, 0.3])
    for _ in range(2):
        run("pneumo", "screen", image, "--masks", "--jobs", 0, "--out", out)
    assert (out / "tables-0.1.0/results.csv").read_bytes() == old_table
    assert "Your edited mask masks/chest.png was used" in rows_in(out)[0]["notes"]
