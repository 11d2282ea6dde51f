"""Radiographs from DICOM, PNG, JPEG, TIFF and single-slice volume files."""

import math
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut

from xraycad.errors import InputError, as_path, reading
from xraycad.imaging.fingerprint import fingerprint
from xraycad.imaging.formats import dicom
from xraycad.imaging.formats.dicom_exam import reasons_in_header, view_of
from xraycad.imaging.formats.dicom_segments import is_segmentation
from xraycad.imaging.formats.discovery import Kind, kind_of
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.formats.lung_masks import (
    labels_in_picture,
    labels_in_segmentation,
    labels_in_volume,
)
from xraycad.imaging.formats.picture_files import read_picture
from xraycad.imaging.radiograph import (
    GARBLED_PIXEL_SIZE,
    Radiograph,
    check_radiograph_size,
    has_colour,
    inverted,
    is_believable,
    to_grey,
)
from xraycad.output import writing

# In order of trust: the first may be calibrated to the patient, the others are at the detector.
_SPACING_FIELDS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
_ASPECT_FIELDS = ("PixelAspectRatio", *_SPACING_FIELDS)
_SOFTWARE_DPI = (72, 96, 100, 120, 144, 150, 200, 300, 600)  # the defaults of common programs
_MIRRORED_ORIENTATIONS = ("RF", "FL", "LH", "HR")
_MIRRORED_EXIF = (2, 4, 5, 7)
_LONGEST_STATION_NAME = 16
_NO_PIXELS = np.zeros((1, 1), np.uint8)


def read_radiograph(path: str | PathLike[str], *, pixel_size_mm: float | None = None) -> Radiograph:
    """Read a radiograph, with dense tissue bright. No window or VOI LUT is applied.

    Args:
        path: a DICOM, PNG, JPEG or TIFF file, or a volume file with one slice.
        pixel_size_mm: the width of a pixel in mm. It overrides the size in the file.

    Returns:
        The pixels as a (rows, columns) array, with what the header says about them.

    Raises:
        InputError: if the file cannot be read, is not a single image, or is too large.
    """
    return _read(as_path(path, "The file"), decode=True).with_pixel_size(pixel_size_mm)


def described_by_file(pixels: NDArray[Any], path: Path) -> Radiograph:
    """Add the header of a file to pixels that another program decoded from it."""
    return replace(_read(path, decode=False), pixels=pixels)


def file_fingerprint(path: Path) -> str:
    """The fingerprint of a radiograph's pixels, or an empty string if they cannot be read."""
    with suppress(InputError):
        return fingerprint(read_radiograph(path).pixels)
    return ""


def read_lung_mask(
    path: str | PathLike[str], radiograph: Radiograph | None = None
) -> NDArray[np.uint8]:
    """Read a lung mask as labels, with 0 for the background.

    Args:
        path: a picture, a label volume of one slice, a .seg.nrrd file or a DICOM segmentation.
        radiograph: the image of the mask. It places a cropped mask that states only its origin.

    Returns:
        (rows, columns), covering the whole radiograph at any resolution.
    """
    path = as_path(path, "The file")
    kind = kind_of(path)
    with reading(path):
        if kind is Kind.VOLUME:
            return labels_in_volume(path, radiograph)
        if kind is Kind.DICOM and is_segmentation(header := dicom.read_header(path)):
            return labels_in_segmentation(path, header, radiograph)
        image = _read_dicom(path, True) if kind is Kind.DICOM else read_picture(path)
        return labels_in_picture(np.asarray(image.pixels), path.name)


def write_dicom(path: Path, radiograph: Radiograph) -> None:
    """Write a 16-bit radiograph with a known pixel size as a CR file."""
    dataset = Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.set_pixel_data(radiograph.pixels.astype(np.uint16), "MONOCHROME2", 16)
    for name in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(
            dataset, name, uid.generate_uid(entropy_srcs=[name, fingerprint(radiograph.pixels)])
        )
    dataset.ImagerPixelSpacing = [f"{size:.6g}" for size in radiograph.pixel_size_mm or ()]
    dataset.ViewPosition, dataset.Manufacturer = radiograph.view, radiograph.scanner
    dataset.PatientID, dataset.AccessionNumber = radiograph.patient_id, radiograph.accession
    dataset.StudyDate = radiograph.date.replace("-", "")
    if not all(value.isascii() for value in vars(radiograph).values() if isinstance(value, str)):
        dataset.SpecificCharacterSet = "ISO_IR 192"
    if len(radiograph.station) > _LONGEST_STATION_NAME:
        dataset.DeviceSerialNumber = radiograph.station
    elif radiograph.station:
        dataset.StationName = radiograph.station
    if radiograph.software:
        dataset.SoftwareVersions = radiograph.software
    with writing(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)


def _read(path: Path, *, decode: bool) -> Radiograph:
    reader = {Kind.DICOM: _read_dicom, Kind.VOLUME: _read_slice}.get(kind_of(path), _read_picture)
    with reading(path):
        return reader(path, decode)


def _described(pixels: NDArray[Any] | None, **fields: Any) -> Radiograph:
    if pixels is None:
        return Radiograph(_NO_PIXELS, **fields)
    return Radiograph(to_grey(pixels), in_colour=has_colour(pixels), **fields)


def size_fields(size_mm: tuple[float, ...] | None, source: str) -> dict[str, Any]:
    """The `Radiograph` fields for a pixel size. An unreliable size gives only its aspect ratio."""
    fields: dict[str, Any] = {}
    if size_mm and min(size_mm) > 0:
        if 1.005 < max(size_mm) / min(size_mm) < 10:
            fields["pixel_aspect"] = size_mm[0] / size_mm[1]
        if source and is_believable(*size_mm):
            fields |= {"pixel_size_mm": size_mm, "pixel_size_source": source}
    return fields


def _read_dicom(path: Path, decode: bool) -> Radiograph:
    header = dicom.read_header(path)
    if "Rows" not in header:
        raise InputError(f"{path.name} is damaged, or it is a DICOM file with no image.")
    if dicom.frame_count(header, path) > 1 or header.get("Modality") in ("CT", "MR"):
        raise InputError(f"{path.name} is not a radiograph. It holds slices of a 3D scan.")
    if dicom.is_own_picture(header):
        raise InputError(f"{path.name} is a picture that XRayCAD exported. Use the radiograph.")
    check_radiograph_size(header.Rows, header.Columns)
    fields = dicom.frame_fields(header)
    sizes = {name: size for name in _ASPECT_FIELDS if (size := dicom.numbers(fields, name, 2))}
    source = next((n for n in _SPACING_FIELDS if n in sizes and is_believable(*sizes[n])), "")
    size = sizes[source] if source else next((s for s in sizes.values() if min(s) > 0), None)
    notes, review_reasons = [], reasons_in_header(header)
    if garbled := [name for name in sizes if math.isnan(sizes[name][0])]:
        if source:
            notes.append(f"The {garbled[0]} in the header is not valid, so {source} was used.")
        else:
            review_reasons.append(GARBLED_PIXEL_SIZE)
    if dicom.number(header, "LossyImageCompression") == 1:
        notes.append("The image was stored with lossy compression.")
    directions = dicom.text(header, "PatientOrientation").upper().split()
    return _described(
        _dicom_pixels(path, header) if decode else None,
        view=view_of(header),
        notes=tuple(notes),
        review_reasons=tuple(review_reasons),
        mirrored="".join(letters[0] for letters in directions) in _MIRRORED_ORIENTATIONS,
        uid=dicom.text(header, "SOPInstanceUID"),
        **dicom.device_of(header),
        **dicom.exam_of(header),
        **size_fields(size, source),
    )


def _dicom_pixels(path: Path, header: Dataset) -> NDArray[Any]:
    """A rescale matters only by its sign, since no measure depends on gain or offset."""
    pixels = dicom.stored_pixels(path, header)
    padding = dicom.padding_in(pixels, header)
    if header.get("PhotometricInterpretation") == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
    if header.get("ModalityLUTSequence"):
        pixels = apply_modality_lut(pixels, header)
    slope = dicom.number(dicom.frame_fields(header), "RescaleSlope")
    if dicom.is_negative(header) != (slope < 0):
        pixels = inverted(pixels)
    if padding is not None and not padding.all():
        # Padding far from the image's own values would set the grey range.
        darkest, brightest = float(pixels[~padding].min()), float(pixels[~padding].max())
        if float(pixels.max()) - float(pixels.min()) > 2 * (brightest - darkest):
            pixels[padding] = darkest
    return pixels


def _read_picture(path: Path, decode: bool) -> Radiograph:
    picture = read_picture(path, decode)
    down, across = picture.density
    is_measured = picture.is_dpi and round(down) not in _SOFTWARE_DPI
    return _described(
        picture.pixels,
        mirrored=not decode and picture.orientation in _MIRRORED_EXIF,  # Slicer ignores EXIF
        **size_fields((25.4 / down, 25.4 / across), "the file's resolution" if is_measured else ""),
    )


def _read_slice(path: Path, decode: bool) -> Radiograph:
    file = ItkFile(path)
    if min(file.grid.shape) > 1:
        raise InputError(f"{path.name} is not a radiograph. It holds slices of a 3D scan.")
    grid = file.grid.flat()
    check_radiograph_size(*grid.shape[1:])
    _, down_lps, across_lps = grid.kji_to_lps[:3, :3].T
    # An unmirrored image faces +z in the axial plane, where pictures lie, and +y in the coronal.
    _, posterior, superior = np.cross(across_lps, down_lps)
    return _described(
        file[file.grid.whole].reshape(*grid.shape[1:], -1) if decode else None,
        mirrored=bool(posterior + superior < 0),
        kji_to_lps=tuple(grid.kji_to_lps.ravel().tolist()),
        **size_fields(tuple(grid.spacing_mm[1:].tolist()), "the file's spacing"),
    )
