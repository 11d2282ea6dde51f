"""NIfTI-1 files. ITK refuses a sheared sform, and ignores the units of the origin."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError
from xraycad.imaging.formats.raw_voxels import GZIP_OR_ZLIB, RawVoxels
from xraycad.imaging.grid import RAS_TO_LPS, Floats, Grid

TWO_VOXEL_SIZES = (
    "The file states two voxel sizes, one in its pixdim and one in its sform. The pixdim was "
    "used. Check it, and confirm it with --voxel-size."
)
AUXILIARY = "aux_file"
_HEADER_BYTES = 348
_GZIP = b"\x1f\x8b"
_INTEGERS = {2: "u1", 4: "i2", 8: "i4", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_TYPES = _INTEGERS | {16: "f4", 64: "f8", 128: "u1", 2304: "u1"}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_MM_PER_UNIT = {1: 1e3, 3: 1e-3}
_SCANNER_FRAME = 1


@dataclass(frozen=True)
class Nifti:
    """What a header states. `review_reasons` are its contradictions, as reasons for a review."""

    grid: Grid
    voxels: RawVoxels
    rescale: tuple[float, float]
    states_voxel_size: bool
    review_reasons: tuple[str, ...]
    fields: dict[str, str]


def nifti_header(first_bytes: bytes) -> bytes | None:
    """The decompressed header, if a file that begins with these bytes is NIfTI-1."""
    if first_bytes.startswith(_GZIP):
        try:
            first_bytes = zlib.decompressobj(GZIP_OR_ZLIB).decompress(first_bytes, _HEADER_BYTES)
        except zlib.error:
            return None
    return first_bytes if first_bytes[344:348] in (b"n+1\0", b"ni1\0") else None


def data_file(path: Path, header: bytes) -> Path:
    """The file itself, or the .img file beside a .hdr file."""
    if header[344:347] == b"n+1":
        return path
    stem = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    names = [stem.with_suffix(suffix) for suffix in (".img", ".img.gz", ".IMG")]
    return next(filter(Path.exists, names), names[0])


def read_nifti(path: Path, header: bytes) -> Nifti:
    """Parse the header that `nifti_header` returned."""
    order = "<" if struct.unpack_from("<i", header)[0] == _HEADER_BYTES else ">"

    def field(layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack_from(order + layout, header, offset)

    dimensions, *sizes = field("8h", 40)
    columns, rows, slices, times, components, *rest = (
        max(size, 1) if axis < dimensions else 1 for axis, size in enumerate(sizes)
    )
    if max(times, *rest) > 1:
        raise InputError(
            f"{path.name} holds several volumes. Save the one that you want in its own file."
        )
    (datatype,) = field("h", 70)
    if datatype not in _TYPES:
        raise InputError(f"{path.name} does not hold grey values (NIfTI data type {datatype}).")
    qfac, *pixdim = field("4f", 76)
    stated = np.isfinite(pixdim) & (np.array(pixdim) != 0)
    spacing = np.where(stated, np.abs(pixdim), 1)
    qform_code, sform_code = field("2h", 252)
    ijk_to_ras = RAS_TO_LPS * [*spacing, 1]  # how ITK places a file that has neither form
    if qform_code > 0:
        ijk_to_ras = _qform(field("6f", 256), spacing * [1, 1, -1 if qfac < 0 else 1])
    review_reasons = []
    sform = np.array([*np.reshape(field("12f", 280), (3, 4)), [0, 0, 0, 1]])
    if sform_code > 0 and abs(np.linalg.det(sform)) > 0:
        sform_spacing = np.linalg.norm(sform[:3, :3], axis=0)
        differs = (
            stated & ~np.isclose(sform_spacing, spacing, rtol=0.01) & (np.array(sizes[:3]) > 1)
        )
        if differs.any() and (spacing != 1).any():  # all 1 is what a writer leaves unset
            sform[:3, :3] *= np.where(differs, spacing / sform_spacing, 1)
            review_reasons.append(TWO_VOXEL_SIZES)
        elif qform_code > 0 and sform_code != _SCANNER_FRAME:  # ITK then takes the qform
            corners = np.array(
                [[0, 0, 0, 1], [columns, 0, 0, 1], [0, rows, 0, 1], [0, 0, slices, 1]]
            )
            if np.abs(corners @ (sform - ijk_to_ras).T).max() > sform_spacing.min() / 2:
                review_reasons.append(
                    "The file's qform and sform put the scan in different places. The sform was "
                    "used, but Slicer uses the qform. Check that the result lies on the lesion."
                )
        ijk_to_ras, stated[:] = sform, True
    ijk_to_lps = (RAS_TO_LPS @ ijk_to_ras)[:3] * _MM_PER_UNIT.get(header[123] & 7, 1)
    offset, slope, intercept = field("3f", 108)
    source = data_file(path, header)
    with source.open("rb") as file:
        compressed = file.read(3) == _GZIP + b"\x08"
    voxels = RawVoxels(
        source,
        np.dtype(order + _TYPES[datatype]),
        (components, slices, rows, columns, _COLOUR_CHANNELS.get(datatype, 1)),
        skip=max(int(offset), _HEADER_BYTES + 4) if source == path else int(offset),
        compressed=compressed,
    )
    return Nifti(
        Grid.from_axes((slices, rows, columns), ijk_to_lps[:, 2::-1].T, ijk_to_lps[:, 3]),
        voxels,
        # By the standard, a slope of 0 or NaN means that the values are not scaled.
        (slope, float(np.nan_to_num(intercept))) if slope and np.isfinite(slope) else (1, 0),
        bool(stated.all()),
        tuple(review_reasons),
        {AUXILIARY: header[228:252].partition(b"\0")[0].decode("latin-1")},
    )


def _qform(stored: tuple[float, ...], steps: Floats) -> Floats:
    """The 4 x 4 matrix from the last three components of a unit quaternion and an offset."""
    vector, offset = np.reshape(stored, (2, 3))
    remainder = 1 - vector @ vector
    scalar = np.sqrt(remainder) if remainder > 1e-7 else 0  # less is rounding error
    cross = np.cross(np.eye(3), vector)
    rotation = np.eye(3) + 2 * (scalar * cross + cross @ cross) / (scalar**2 + vector @ vector)
    return np.vstack([np.column_stack([rotation * steps, offset]), [0, 0, 0, 1]])


def label_bytes(
    voxels: NDArray[np.bool_], corner: Sequence[int], grid: Grid, title: str, auxiliary: str
) -> bytes:
    """A .nii.gz file that covers a whole grid, which is never held in memory.

    Args:
        voxels: the part of the grid that has the label 1 in it.
        corner: the index of that part's first voxel.
        grid: the whole grid.
        title: up to 79 characters for the header's description.
        auxiliary: up to 23 characters for its field `aux_file`.
    """
    packer = zlib.compressobj(1, wbits=31, strategy=zlib.Z_RLE)
    parts = [packer.compress(_label_header(grid, title, auxiliary))]
    rows, columns = (slice(at, at + n) for at, n in zip(corner[1:], voxels.shape[1:], strict=True))
    plane = np.zeros(grid.shape[1:], np.uint8)
    for k in range(-corner[0], grid.shape[0] - corner[0]):
        plane[rows, columns] = voxels[k] if 0 <= k < len(voxels) else 0
        parts.append(packer.compress(plane.data))
    return b"".join([*parts, packer.flush()])


def _label_header(grid: Grid, title: str, auxiliary: str) -> bytes:
    from scipy.spatial.transform import Rotation

    header, spacing_mm = bytearray(_HEADER_BYTES + 4), grid.spacing_mm[::-1]
    ijk_to_ras = (RAS_TO_LPS @ grid.kji_to_lps)[:3, [2, 1, 0, 3]]
    qfac = np.sign(np.linalg.det(ijk_to_ras[:, :3]))
    axes = ijk_to_ras[:, :3] / spacing_mm * [1, 1, qfac]
    # A qform cannot hold the shear of a tilted scan, and a wrong one would be used silently.
    has_qform = np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
    quaternion = Rotation.from_matrix(axes).as_quat(canonical=True)[:3]
    for layout, offset, values in (
        ("i", 0, [_HEADER_BYTES]),
        ("8h", 40, [3, *grid.shape[::-1], 1, 1, 1, 1]),
        ("2h", 70, [2, 8]),  # unsigned bytes
        ("4f", 76, [qfac, *spacing_mm]),
        ("2f", 108, [len(header), 1]),  # where the voxels start, and their slope
        ("b", 123, [2]),  # millimetres
        ("79s", 148, [title.encode()]),
        ("23s", 228, [auxiliary.encode()]),
        ("2h", 252, [_SCANNER_FRAME if has_qform else 0, _SCANNER_FRAME]),
        ("18f", 256, [*quaternion, *ijk_to_ras[:, 3], *ijk_to_ras.ravel()]),
        ("4s", 344, [b"n+1"]),
    ):
        struct.pack_into(f"<{layout}", header, offset, *values)
    return bytes(header)
