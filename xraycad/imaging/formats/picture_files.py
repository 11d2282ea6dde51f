"""PNG, JPEG, TIFF and the other formats of Pillow, as viewers show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.formats.discovery import first_bytes_of
from xraycad.imaging.formats.itk_files import openable
from xraycad.imaging.radiograph import MAX_MEGAPIXELS, check_radiograph_size, inverted

_PLAIN_MODES = ("L", "LA", "I", "F", "RGB", "RGBA")
_PREVIEW_OR_MASK = 0b101  # of a TIFF page's NewSubfileType
_WHITE_IS_ZERO = 0
_TAGS = ExifTags.Base


@dataclass(frozen=True)
class Picture:
    """What a picture file holds.

    Attributes:
        pixels: (rows, columns) or with channels, turned as `orientation` says; None if not decoded.
        density: the pixels per unit of length, down and across. It is not rotated if the pixels
            were not decoded.
        is_dpi: whether that unit is the inch. Otherwise only the ratio is known.
        orientation: the EXIF code, 1 for upright.
    """

    pixels: NDArray[Any] | None
    density: tuple[float, float] = (1, 1)
    is_dpi: bool = False
    orientation: int = 1


def read_picture(path: Path, decode: bool = True) -> Picture:
    """The main image of a file, with every bit that it stores."""
    # Given a path, Pillow maps a plain TIFF into memory, and scrambles one that EXIF turns.
    with path.open("rb") as file:
        return _read(file, path, decode)


def _read(file: BinaryIO, path: Path, decode: bool) -> Picture:
    try:
        picture = Image.open(file)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"The image is larger than the limit of {MAX_MEGAPIXELS} megapixels.",
            ErrorKind.TOO_LARGE,
        ) from error
    except UnidentifiedImageError as error:
        if first_bytes_of(path).startswith((b"II*\0", b"MM\0*")):  # a pixel type that Pillow lacks
            return Picture(_through_itk(path, "TIFF") if decode else None)
        raise InputError(
            f"{path.name} is damaged, or it is not a DICOM, PNG, JPEG or TIFF image.",
            ErrorKind.DAMAGED_FILE,
        ) from error
    with picture:
        _seek_main_page(picture, path.name)
        check_radiograph_size(picture.height, picture.width)
        info = picture.info
        stated = info.get("dpi") or info.get("aspect") or info.get("resolution")
        if info.get("jfif_unit") == 0 and len(set(info["jfif_density"])) > 1:
            stated = info["jfif_density"]
        across, down = (float(value) if value > 0 else 1 for value in stated or (1, 1))
        is_dpi = stated is info.get("dpi")
        is_deep = _has_deep_colour(picture, path)
        # The PNG class would decode the whole image to answer.
        orientation = Image.Image.getexif(picture).get(_TAGS.Orientation, 1)
        if orientation not in range(1, 9):
            orientation = 1
        if not decode:
            return Picture(None, (down, across), is_dpi, orientation)
        if is_deep and orientation > 1:
            raise InputError(
                f"{path.name} has 16-bit colour and an EXIF rotation. Save it as a greyscale image."
            )
        pixels = _deep_colour(picture, path) if is_deep else _decoded(picture)
    return Picture(
        pixels, (across, down) if orientation > 4 else (down, across), is_dpi, orientation
    )


def _seek_main_page(picture: Image.Image, name: str) -> None:
    """Skip previews: pages that are marked so, or that are much smaller than the largest."""
    pages = getattr(picture, "n_frames", 1)
    if pages == 1 or picture.format == "MPO":  # a JPEG, followed by its previews
        return
    areas = []
    for page in range(min(pages, 32)):
        picture.seek(page)
        is_preview = getattr(picture, "tag_v2", {}).get(_TAGS.NewSubfileType, 0) & _PREVIEW_OR_MASK
        areas.append(0 if is_preview else picture.width * picture.height)
    if sum(area >= max(areas) / 3 for area in areas) > 1:
        raise InputError(f"{name} has several pages. Save each radiograph in its own file.")
    picture.seek(areas.index(max(areas)))


def _has_deep_colour(picture: Image.Image, path: Path) -> bool:
    """Pillow keeps only the upper 8 bits of each channel of such a picture."""
    if len(picture.getbands()) == 1:
        return False
    if picture.format == "PNG":
        return first_bytes_of(path)[24] == 16  # the header's bit depth
    return bool(np.max(getattr(picture, "tag_v2", {}).get(_TAGS.BitsPerSample, 8)) > 8)


def _deep_colour(picture: ImageFile.ImageFile, path: Path) -> NDArray[Any]:
    if picture.tile[0].args == "LA;16B":  # ITK lacks grey with alpha; take its four bytes as RGBA
        picture.tile = [picture.tile[0]._replace(args="RGBA")]
        return np.asarray(picture).view(">u2").astype(np.uint16)
    return _through_itk(path, str(picture.format))


def _decoded(picture: Image.Image) -> NDArray[Any]:
    photometric = getattr(picture, "tag_v2", {}).get(_TAGS.PhotometricInterpretation)
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.partition(";")[0] not in _PLAIN_MODES:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    pixels = np.asarray(picture)
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    # Pillow inverts such a TIFF itself only up to 8 bits.
    return inverted(pixels) if photometric == _WHITE_IS_ZERO and pixels.itemsize > 1 else pixels


def _through_itk(path: Path, file_format: str) -> NDArray[Any]:
    import SimpleITK as sitk  # slow to load, and rarely needed

    with openable(path, []) as name:
        reader = sitk.ImageFileReader()
        reader.SetImageIO(f"{file_format}ImageIO")
        reader.SetFileName(str(name))
        reader.ReadImageInformation()
        columns, rows, *pages = reader.GetSize()
        if max(pages, default=1) > 1:
            raise InputError(
                f"{path.name} has several pages. Save each radiograph in its own file."
            )
        check_radiograph_size(rows, columns)
        return np.asarray(sitk.GetArrayFromImage(reader.Execute())).reshape(rows, columns, -1)
