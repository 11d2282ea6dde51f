"""Finding images in folders, by their content and not their names."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from pydicom.filereader import read_file_meta_info
from pydicom.uid import SecondaryCaptureImageStorage

from xraycad.errors import ErrorKind, InputError, reading
from xraycad.imaging.formats.dicom import (
    holds_image,
    is_dicom,
    is_image_class,
    is_own_picture,
    read_header,
)
from xraycad.imaging.formats.nifti import data_file, nifti_header
from xraycad.imaging.formats.volume_headers import TextHeader
from xraycad.output import EARLIER_FOLDER, EXPORTS_FOLDER, PICTURES_FOLDER

VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd", ".nii", ".nii.gz")
_IMAGE_SUFFIXES = (
    *(".dcm", ".dicom", ".dic", ".ima"),
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".jp2", ".j2k", ".webp"),
    *(".avif", ".heic", ".jxl", ".pcx", ".tga"),
)
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM....\0{4}|\0\0\0\x0cjP|\xff\x4f\xff\x51"
    rb"|GIF8[79]a|RIFF....WEBP|P[56]\s+[#\d]",
    re.DOTALL,
)
_TEXT_HEADER = re.compile(rb"NRRD000|(\s*\w+ *=.*\n)*\s*NDims *=")
# Programs for Windows, Linux and macOS, scripts, archives, documents and databases.
_OTHER_CONTENT = re.compile(
    rb"MZ|\x7fELF|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|#!|PK\x03|%PDF|SQLite|bplist"
)
_OTHER_NAMES = re.compile(
    r"(?i)dicomdir|dirfile|read_?me|licen[cs]e|copying|version|lockfile|icon\r"
)
_SYSTEM_FOLDERS = {
    *("system volume information", "$recycle.bin", "recycler", "recycled", "config.msi"),
    *("__macosx", "network trash folder", "temporary items", "lost+found"),
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "~snapshot"),
}
_BATCH_FILES = {"batch.sqlite", ".xraycad.json"}


class Kind(Enum):
    """Which reader a file needs."""

    DICOM = auto()
    PICTURE = auto()
    VOLUME = auto()
    OTHER = auto()


def first_bytes_of(path: Path) -> bytes:
    """Read enough of a file to recognise any format, even a compressed one."""
    with reading(path), path.open("rb") as file:
        return file.read(2048)


def is_text_header(first_bytes: bytes) -> bool:
    """Whether a file begins as NRRD or MetaImage does."""
    return bool(_TEXT_HEADER.match(first_bytes))


def kind_of(path: Path) -> Kind:
    """Recognise a file by its first bytes. The suffix matters only for a damaged volume file."""
    first_bytes = first_bytes_of(path)
    if is_dicom(first_bytes):
        return Kind.DICOM
    if _PICTURE.match(first_bytes):
        return Kind.PICTURE
    if is_text_header(first_bytes) or nifti_header(first_bytes):
        return Kind.VOLUME
    return Kind.VOLUME if path.name.lower().endswith(VOLUME_SUFFIXES) else Kind.OTHER


def files_in(paths: Iterable[Path], skip: Iterable[Path] = ()) -> Iterator[Path]:
    """The named files and all those below the named folders, in a fixed order.

    Hidden files, system folders, our own masks and pictures, and the folders `skip` are left
    out. Linked folders are followed, once. A file or folder that cannot be opened is listed, so
    that reading it reports why.

    Raises:
        InputError: if a named path does not exist.
    """
    seen = {os.path.realpath(folder) for folder in skip}
    for path in paths:
        try:
            is_folder = stat.S_ISDIR(path.stat().st_mode)
        except (FileNotFoundError, NotADirectoryError, ValueError) as error:
            raise InputError(f"{path} does not exist.", ErrorKind.MISSING_FILE) from error
        except OSError:
            is_folder = False
        yield from _walk(path, seen) if is_folder else [path]


def _walk(folder: Path, seen: set[str]) -> Iterator[Path]:
    seen.add(os.path.realpath(folder))
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield folder
        return
    is_batch = any(entry.name in _BATCH_FILES for entry in entries)
    folders = []
    for entry in entries:
        name, path = entry.name, folder / entry.name
        if (
            name.startswith(".")
            or name.lower() in _SYSTEM_FOLDERS
            or (is_batch and name in ("masks", PICTURES_FOLDER))
            or (name in (EARLIER_FOLDER, EXPORTS_FOLDER) and (folder / "batch.sqlite").exists())
        ):
            continue
        try:
            if entry.is_dir():
                folders.append(path)
                continue
            is_file = entry.is_file() or stat.S_ISREG(path.stat().st_mode)
        except OSError:  # such as a broken link
            is_file = True
        if is_file:
            yield path
    for path in folders:
        if os.path.realpath(path) not in seen:
            yield from _walk(path, seen)


def is_image(path: Path) -> bool:
    """Whether a file is meant as an image. A damaged one counts, so that it gets reported."""
    try:
        kind = kind_of(path)
        if kind is Kind.DICOM and path.name.upper() != "DICOMDIR":
            with reading(path):
                sop_class = read_file_meta_info(path).MediaStorageSOPClassUID
                if sop_class == SecondaryCaptureImageStorage:
                    return not is_own_picture(read_header(path))
                return is_image_class(sop_class) or holds_image(read_header(path))
        return kind in (Kind.PICTURE, Kind.VOLUME) or _may_be_damaged_image(path)
    except InputError:
        return True


def _may_be_damaged_image(path: Path) -> bool:
    """DICOM files often have no suffix, or are named by a number or a UID."""
    if path.suffix and not path.suffix[1:].isdigit():
        return path.suffix.lower() in _IMAGE_SUFFIXES
    first_bytes = first_bytes_of(path)
    if _OTHER_NAMES.match(path.name) or _OTHER_CONTENT.match(first_bytes):
        return False
    is_text = bool(first_bytes) and not re.search(rb"[\0-\x08]", first_bytes)
    return not is_text or any(map(str.isdigit, path.name))


def companions(path: Path) -> tuple[Path, ...]:
    """The other paths that affect what is read from a scan, a mask or a radiograph.

    Returns:
        The data files that a header names, or the folder of a DICOM file. Nothing for any other
        file, or for one that cannot be read.
    """
    with suppress(InputError), reading(path):
        first_bytes = first_bytes_of(path)
        if is_dicom(first_bytes):
            return (path.parent,)
        if is_text_header(first_bytes):
            return tuple(TextHeader.read(path).data_files())
        if (header := nifti_header(first_bytes)) and data_file(path, header) != path:
            return (data_file(path, header),)
    return ()
