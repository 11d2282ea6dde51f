import os

import numpy as np
import pytest
from pydicom import uid

from dicom_files import write
from xraycad import InputError, read_radiograph
from xraycad.imaging.formats.discovery import files_in, is_image


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("IM0001", b"", True),
        ("chest", bytes(100), True),
        ("1.2.840.55.101", b"<html>Not found</html>", True),
        ("film.dat", b"BM\1\2\3\4\0\0\0\0", True),
        ("README", b"", False),
        ("LICENSE-2", b"Apache", False),
        ("notes", "胸片".encode("gbk"), False),
        ("DICOMDIR", bytes(128) + b"DICM", False),
        ("viewer64", b"\x7fELF\2\1", False),
        ("sizes.csv", b"BMI,height\n", False),
    ],
)
def test_damaged_films_count_as_images_and_clutter_does_not(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert is_image(tmp_path / name) is expected


def test_pixels_count_whatever_the_sop_class_says(tmp_path):
    assert is_image(write(tmp_path / "a", np.eye(2, dtype="u1"), SOPClassUID=uid.RawDataStorage))


def test_system_folders_and_our_own_masks_are_skipped(tmp_path):
    kept = ["a", "masks/b", "one/batch.sqlite"]
    make(tmp_path, *kept, "one/masks/c", "two/.xraycad.json", "two/masks/d")
    make(tmp_path, "$Recycle.Bin/e", "System Volume Information/f", "@eaDir/g", "__MACOSX/h")
    assert list(files_in([tmp_path])) == [tmp_path / name for name in kept]
    assert list(files_in([tmp_path / "one/masks"])) == [tmp_path / "one/masks/c"]


def test_a_folder_that_cannot_be_listed_costs_one_entry(tmp_path, monkeypatch):
    make(tmp_path, "a/1", "b/2", "c/3")
    scandir = os.scandir

    def refuse(folder):
        if folder == tmp_path / "b":
            raise PermissionError
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    assert list(files_in([tmp_path])) == [tmp_path / name for name in ("a/1", "b", "c/3")]
    assert is_image(tmp_path / "b")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot enter such a folder")
def test_a_path_that_is_too_long_costs_one_entry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(os.pathconf(".", "PC_PATH_MAX") // 200 + 1):
        os.mkdir("d" * 200)  # noqa: PTH102
        os.chdir("d" * 200)
    make(tmp_path, "z/1")
    too_long, last = files_in([tmp_path])
    assert (is_image(too_long), last.name) == (True, "1")
    with pytest.raises(InputError, match="too long"):
        read_radiograph(too_long)
