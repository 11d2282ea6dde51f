"""One DICOM file: its header through pydicom, and its stored pixel values."""

import datetime
import math
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import as_pixel_options, get_decoder, pixel_array

from xraycad.errors import ErrorKind, InputError, reading
from xraycad.imaging.formats.temporary import TemporaryFolderError, temporary_file
from xraycad.imaging.origin import Origin

MANUFACTURER = "XRayCAD"
_PIXEL_FIELDS = (
    "Rows",
    "Columns",
    "SamplesPerPixel",
    "PlanarConfiguration",
    "BitsAllocated",
    "BitsStored",
    "HighBit",
    "PixelRepresentation",
)
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FramePixelDataPropertiesSequence",
    "SegmentIdentificationSequence",
)
_PIXEL_KEYWORDS = {0x10: "PixelData", 0x08: "FloatPixelData", 0x09: "DoubleFloatPixelData"}
_UNDEFINED_LENGTH = 0xFFFFFFFF  # which marks compressed pixel data
_END_OF_JPEG = b"\xff\xd9"


class Instance(NamedTuple):
    """What another DICOM object needs to refer to a file. A UID is empty if the file lacks it."""

    class_uid: str
    uid: str
    series_uid: str
    frame_count: int = 1

    @classmethod
    def of(cls, header: Dataset, frame_count: int = 1) -> Self:
        """Some anonymisers leave the first two UIDs only in the file's meta information."""
        class_uid, instance_uid = (
            text(header, name) or text(header.file_meta, f"MediaStorage{name}")
            for name in ("SOPClassUID", "SOPInstanceUID")
        )
        return cls(class_uid, instance_uid, text(header, "SeriesInstanceUID"), frame_count)


def is_dicom(first_bytes: bytes) -> bool:
    """Whether a file is DICOM: it has the DICM prefix, or it starts with a DICOM tag."""
    starts = (b"\x02\x00", b"\x08\x00", b"\x00\x08\x00")
    return first_bytes[128:132] == b"DICM" or first_bytes.startswith(starts)


def is_image_class(sop_class: str) -> bool:
    """Whether a SOP class is one of images, or is unknown."""
    name = uid.UID(sop_class).name
    return "Image" in name or name == sop_class


def holds_image(header: Dataset) -> bool:
    """Whether a file has pixels that are not a segmentation, a dose or one of our pictures."""
    if is_own_picture(header):
        return False
    return "Rows" in header and text(header, "Modality") not in ("SEG", "RTDOSE")


def is_own_picture(header: Dataset) -> bool:
    """Whether XRayCAD exported this picture. It can come back from a PACS with its radiograph."""
    return text(header, "Modality", "Manufacturer") == f"OT {MANUFACTURER}"


def read_header(path: Path) -> Dataset:
    """Read everything except the pixels. `pixels_at` holds their position in the file."""
    with reading(path), path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        header.pixels_at = file.tell()
        return header


def frame_fields(header: Dataset, frame: int = 0) -> Dataset:
    """The attributes that apply to one frame of an enhanced multi-frame file."""
    groups = [
        *(header.get("SharedFunctionalGroupsSequence") or [])[:1],
        *(header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
    ]
    if not groups:
        return header
    fields = Dataset({item.tag: item for item in header.values() if item.tag.group < 0x29})
    for group in groups:
        for name in _FUNCTIONAL_GROUPS:
            for item in group.get(name) or []:
                fields.update(item)
    return fields


def text(header: Dataset, *keywords: str) -> str:
    """The values of some fields, separated by spaces; empty if they are absent."""
    return " ".join(value for keyword in keywords for value in _values(header, keyword))


def _values(header: Dataset, keyword: str) -> list[str]:
    try:
        value = header.get(keyword)
    except (ValueError, OverflowError):  # pydicom leaves the bytes of what it cannot convert
        value = header.get_item(keyword).value
    if isinstance(value, bytes):
        value = value.decode("latin-1").split("\\")
    values = value if isinstance(value, MultiValue | list) else [value]
    stripped = (str(value).strip(" \0") for value in values if value is not None)
    return [value for value in stripped if value]


def numbers(header: Dataset, keyword: str, count: int) -> tuple[float, ...] | None:
    """A field's `count` values. None if it is absent or empty, and NaN if it cannot be parsed.

    Decimal commas are accepted, and so is one value that stands for both of a pair.
    """
    values = _values(header, keyword)
    if not values:
        return None
    if len(values) == 1 and count > 1:
        values = re.split(r"[,;/ ]+" if "." in values[0] else r"[;/ ]+", values[0])
    if len(set(values)) == 1 and count <= 2:
        values = values[:1] * count
    with suppress(ValueError):
        found = tuple(float(value.replace(",", ".")) for value in values)
        if len(found) == count and all(map(math.isfinite, found)):
            return found
    return (math.nan,) * count


def number(header: Dataset, keyword: str, default: float = 0) -> float:
    """A field's single value; NaN if it cannot be parsed."""
    return (numbers(header, keyword, 1) or (default,))[0]


def frame_count(header: Dataset, path: Path) -> int:
    """The number of frames in a file, which is at least 1."""
    count = number(header, "NumberOfFrames")
    if math.isnan(count):
        raise InputError(
            f"The NumberOfFrames of {path.name} is not a number. Export the file again.",
            ErrorKind.DAMAGED_FILE,
        )
    return max(int(count), 1)


def date_in(header: Dataset, *keywords: str) -> datetime.date | None:
    """The date in the first of these attributes that holds a valid one."""
    for keyword in keywords:
        if parts := re.match(r"(\d{4})[-./]?(\d\d)[-./]?(\d\d)", text(header, keyword)):
            with suppress(ValueError):
                return datetime.date(*map(int, parts.groups()))
    return None


def date_of(header: Dataset) -> str:
    """The study date, or else the acquisition or series date, as YYYY-MM-DD. It may be empty."""
    date = date_in(header, "StudyDate", "AcquisitionDate", "AcquisitionDateTime", "SeriesDate")
    return date.isoformat() if date else ""


def exam_of(header: Dataset) -> dict[str, str]:
    """The `patient_id`, `date` and `accession` of a volume or a radiograph."""
    return {
        "patient_id": text(header, "PatientID"),
        "date": date_of(header),
        "accession": text(header, "AccessionNumber"),
    }


def origin_of(header: Dataset, image_uids: Iterable[str]) -> Origin:
    """The patient, the study and the space that a header gives to some images."""
    names = "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"
    patient_id, study_uid, frame_uid = (text(header, name) for name in names)
    return Origin(patient_id, study_uid, frame_uid, frozenset(image_uids) - {""})


def device_of(header: Dataset) -> dict[str, str]:
    """The `scanner`, `station` and `software` of a volume or a radiograph."""
    return {
        "scanner": text(header, "Manufacturer", "ManufacturerModelName"),
        "station": text(header, "StationName", "DeviceSerialNumber"),
        "software": text(header, "SoftwareVersions"),
    }


def is_negative(header: Dataset) -> bool:
    """Whether dense tissue has low values. MONOCHROME1 and INVERSE name the same inversion."""
    stated = text(header, "PhotometricInterpretation", "PresentationLUTShape").upper()
    return "MONOCHROME1" in stated or "INVERSE" in stated


def padding_in(stored: NDArray[Any], header: Dataset) -> NDArray[np.bool_] | None:
    """The pixels that the header declares to be no part of the image, if there are any."""
    value = number(header, "PixelPaddingValue", math.nan)
    if math.isnan(value) or stored.dtype.kind == "f" or stored.ndim != 2:
        return None
    limits = np.array([value, np.nan_to_num(number(header, "PixelPaddingRangeLimit", value))])
    # Writers confuse the signed and the unsigned form of these fields.
    low, high = np.sort(limits.astype(np.int64).astype(stored.dtype))
    padding = (stored >= low) & (stored <= high)
    return padding if padding.any() else None


def stored_pixels(path: Path, header: Dataset, frame: int = 0) -> NDArray[Any]:
    """Read one frame's stored values, with no rescale, window or inversion.

    `header` comes from `read_header`. The encoding is found from the bytes, because the transfer
    syntax can be wrong or absent.
    """
    with reading(path), path.open("rb") as file:
        if header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            return pixel_array(pydicom.dcmread(file, force=True), index=frame)  # it cannot seek
        order = "<" if header.original_encoding[1] else ">"
        file.seek(header.pixels_at)
        if len(start := file.read(8)) < 8:
            raise InputError(
                f"{path.name} is damaged: its pixels are missing. Copy it again.",
                ErrorKind.DAMAGED_FILE,
            )
        _, element, vr = struct.unpack_from(f"{order}HH2s", start)
        is_explicit = vr in (b"OB", b"OW", b"OF", b"OD", b"UN")
        (length,) = struct.unpack(f"{order}I", file.read(4) if is_explicit else start[4:])
        fields, frames = _pixel_fields(header), frame_count(header, path)
        if length == _UNDEFINED_LENGTH:
            return _decompress(path, header, get_frame(file, frame, number_of_frames=frames))
        options = as_pixel_options(fields, number_of_frames=frames)
        options |= {"pixel_keyword": _PIXEL_KEYWORDS[element], "pixel_vr": vr.decode("latin-1")}
        if 8 * length < frames * fields.Rows * fields.Columns * fields.BitsAllocated:
            raise InputError(
                f"{path.name} is damaged: it has fewer pixels than its header states.",
                ErrorKind.DAMAGED_FILE,
            )
        decoder = get_decoder(
            uid.ExplicitVRLittleEndian if order == "<" else uid.ExplicitVRBigEndian
        )
        first_pixel, spare_bits = file.tell(), number(header, "HighBit") + 1 - fields.BitsStored
        if 0 < spare_bits <= fields.BitsAllocated - fields.BitsStored:
            # Old devices fill the upper bits, but others only state a wrong HighBit.
            wide = options | {"bits_stored": header.HighBit + 1}
            pixels = decoder.as_array(file, index=frame, **wide)[0]
            if not (pixels % 2 ** int(spare_bits)).any():
                return np.asarray(pixels >> int(spare_bits))
            file.seek(first_pixel)
        pixels = decoder.as_array(file, index=frame, **options)[0]
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _pixel_fields(header: Dataset) -> Dataset:
    """The description of one frame, with the only possible value for a field that is absent."""
    fields = Dataset()
    fields.SamplesPerPixel, fields.PlanarConfiguration = 1, 0
    fields.BitsStored = header.get("BitsAllocated")
    for keyword in _PIXEL_FIELDS:
        if header.get(keyword) is not None:
            setattr(fields, keyword, header[keyword].value)
    colours = text(header, "PhotometricInterpretation") or "RGB"
    fields.PhotometricInterpretation = colours if fields.SamplesPerPixel > 1 else "MONOCHROME2"
    return fields


def _decompress(path: Path, header: Dataset, stream: bytes) -> NDArray[Any]:
    """Give GDCM the frame in a minimal file, so that it has nothing to rescale or invert.

    pydicom decodes fewer formats, but needs no temporary file.
    """
    import SimpleITK as sitk  # a quarter of a second that plain files never need

    syntax = _syntax_of(stream, header.file_meta.get("TransferSyntaxUID"))
    bare = _pixel_fields(header)
    bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "2.25.1"
    bare.add_new("PixelData", "OB", encapsulate([stream]))
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = syntax
    failure = InputError(
        f"{path.name} is damaged, or its compression ({syntax.name}) cannot be decoded.",
        ErrorKind.DAMAGED_FILE,
    )
    # GDCM fills in the rest of a stream that is cut short, whereas Pillow refuses it.
    if syntax == uid.RLELossless or _END_OF_JPEG in stream[len(stream.rstrip(b"\0")) // 2 :]:
        try:
            with (
                suppress(RuntimeError),
                temporary_file(
                    "frame.dcm", lambda name: bare.save_as(name, enforce_file_format=True)
                ) as name,
            ):
                image = sitk.ReadImage(str(name), imageIO="GDCMImageIO")
                return np.asarray(sitk.GetArrayFromImage(image)[0])
        except TemporaryFolderError as error:
            failure = error
    try:
        return pixel_array(bare, decoding_plugin="" if syntax == uid.RLELossless else "pillow")
    except (RuntimeError, ValueError) as error:
        raise failure from error


def _syntax_of(stream: bytes, stated: uid.UID | None) -> uid.UID:
    """The stated transfer syntax, unless the stream is of another family."""
    family = [uid.RLELossless]
    if stream.startswith((b"\xff\x4f", b"\0\0\0\x0cjP")):
        family = [uid.JPEG2000, *uid.JPEG2000TransferSyntaxes]
    elif stream.startswith(b"\xff\xd8"):
        at = 2  # skip the segments before the one that names the coding process
        while stream[at + 1] not in (0xC0, 0xC1, 0xC2, 0xC3, 0xF7):
            is_fill = stream[at + 1] == 0xFF
            at += 1 if is_fill else 2 + int.from_bytes(stream[at + 2 : at + 4])
        family = {
            0xC3: [uid.JPEGLossless, uid.JPEGLosslessSV1],
            0xF7: [uid.JPEGLSNearLossless, uid.JPEGLSLossless],
            0xC0: [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit],
        }.get(stream[at + 1], [uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit])
    elif stated is not None and stated not in uid.UncompressedTransferSyntaxes:
        return stated
    return stated if stated is not None and stated in family else family[0]
