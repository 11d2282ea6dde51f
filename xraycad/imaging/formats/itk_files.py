"""NRRD, NIfTI and MetaImage files. SimpleITK parses the text headers and the rare encodings."""

import math
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.errors import ErrorKind, InputError, reading
from xraycad.imaging.formats.discovery import first_bytes_of, is_text_header
from xraycad.imaging.formats.nifti import nifti_header, read_nifti
from xraycad.imaging.formats.raw_voxels import RawVoxels
from xraycad.imaging.formats.temporary import temporary_file
from xraycad.imaging.formats.volume_headers import TextHeader
from xraycad.imaging.grid import Box, Grid

ITK_OPENS_ANY_PATH = os.name != "nt"
_NRRD_FLOATS = {"float32": "float", "float64": "double"}


class ItkFile:
    """A file's header, and its voxels on request. A flat image is one slice.

    Attributes:
        grid: where the voxels lie, in LPS mm whatever the file's unit and frame.
        components: the number of values in each voxel.
        shape: the shape of the grid, followed by the number of components if there are several.
        fields: the header's custom keys and their values.
        review_reasons: contradictions in the header, as reasons for a review.
        is_in_mm: False if the file states another unit, which Slicer ignores.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fields: dict[str, str] = {}
        self.review_reasons: tuple[str, ...] = ()
        self.is_in_mm = True
        self._raw: RawVoxels | None
        first_bytes = first_bytes_of(path)
        with reading(path):
            if header := nifti_header(first_bytes):
                nifti = read_nifti(path, header)
                self.grid, self.review_reasons, self._raw = (
                    nifti.grid,
                    nifti.review_reasons,
                    nifti.voxels,
                )
                self.fields = nifti.fields
                self.components: int = nifti.voxels.shape[0] * nifti.voxels.shape[-1]
                self._rescale, self._states_size = nifti.rescale, nifti.states_voxel_size
            elif is_text_header(first_bytes):
                self._read_text_header(TextHeader.read(path))
            else:
                raise InputError(
                    f"{path.name} is damaged, or it is not a NRRD, NIfTI-1 or MetaImage file.",
                    ErrorKind.DAMAGED_FILE,
                )
        self.shape = self.grid.shape + ((self.components,) if self.components > 1 else ())

    def __getitem__(self, box: Box) -> NDArray[Any]:
        with reading(self.path):
            voxels = self._raw[box] if self._raw else self._read_whole()[box]
            if self._rescale != (1, 0):
                slope, intercept = self._rescale
                voxels = (voxels * np.float64(slope) + intercept).astype(np.float32)
        return voxels.reshape(self.grid.cropped(box).shape + self.shape[3:])

    def states_voxel_size(self) -> bool:
        """Whether the file states its voxel size. If it does not, the grid has 1 mm."""
        return self._states_size

    def _read_text_header(self, header: TextHeader) -> None:
        import SimpleITK as sitk  # a quarter of a second that DICOM and NIfTI do not need

        header.check_data_files()
        reader = sitk.ImageFileReader()
        self._image_io = "NrrdImageIO" if header.is_nrrd else "MetaImageIO"
        reader.SetImageIO(self._image_io)
        with ExitStack() as cleanup:
            name, content = self.path, header.standalone()
            if not _itk_opens(name) or (not header.is_nrrd and content != header.content):
                copy = temporary_file("header", lambda path: path.write_bytes(content))
                name = cleanup.enter_context(copy)
            reader.SetFileName(str(name))
            reader.ReadImageInformation()
        if math.prod(reader.GetSize()[3:]) > 1:
            raise InputError(
                f"{self.path.name} holds several volumes. Save the one that you want in its own "
                "file."
            )
        self.components = reader.GetNumberOfComponents()
        self.fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        dimensions = reader.GetDimension()
        kept = min(dimensions, 3)
        steps, origin, size = np.eye(3), np.zeros(3), [*reader.GetSize(), 1]
        direction = np.reshape(reader.GetDirection(), (dimensions, dimensions))
        spacing = [step or 1 for step in reader.GetSpacing()]
        mm_per_unit = np.resize(header.mm_per_unit(), kept)
        steps[:kept, :kept] = (direction * spacing).T[:kept, :kept] * mm_per_unit
        origin[:kept] = reader.GetOrigin()[:kept] * mm_per_unit
        self.grid = Grid.from_axes(tuple(size[2::-1]), steps[::-1], origin)
        self.is_in_mm = bool((mm_per_unit == 1).all())
        self._rescale, self._states_size = header.rescale(), header.states_voxel_size()
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        self._raw = header.raw_voxels(dtype, self.grid.shape, self.components)

    def _read_whole(self) -> NDArray[Any]:
        import SimpleITK as sitk

        with openable(self.path, TextHeader.read(self.path).data_files()) as name:
            image = sitk.ReadImage(str(name), imageIO=self._image_io)
        return np.asarray(sitk.GetArrayFromImage(image)).reshape(*self.grid.shape, -1)


def _itk_opens(path: Path) -> bool:
    if ITK_OPENS_ANY_PATH:
        return str(path).encode(errors="ignore").decode() == str(path)  # it takes only UTF-8
    return str(path).isascii()


@contextmanager
def openable(path: Path, data_files: list[Path]) -> Iterator[Path]:
    """The path, or a copy of a file whose path ITK cannot open, with its data files beside it."""

    def copy(target: Path) -> None:
        shutil.copyfile(path, target)
        for file in data_files:
            shutil.copyfile(file, target.with_name(file.name))

    if _itk_opens(path):
        yield path
    else:
        with temporary_file("copy", copy) as name:
            yield name


def nrrd_bytes(voxels: NDArray[Any], grid: Grid, fields: Mapping[str, str] | None = None) -> bytes:
    """A compressed NRRD file; the same arguments give the same bytes.

    ITK writes only to files, does not report a full disk, and cannot open every path.
    """
    if voxels.dtype in (np.bool_, np.float16):
        voxels = voxels.astype(np.uint8 if voxels.dtype == np.bool_ else np.float32)
    lines = [
        "NRRD0004",
        f"type: {_NRRD_FLOATS.get(voxels.dtype.name, voxels.dtype.name)}",
        "dimension: 3",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {' '.join(map(_nrrd_vector, grid.kji_to_lps[:3, 2::-1].T))}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {_nrrd_vector(grid.kji_to_lps[:3, 3])}",
    ]
    for key, value in (fields or {}).items():
        lines.append(f"{key}:=" + r"\n".join(value.replace("\\", r"\\").splitlines()))
    data = np.ascontiguousarray(voxels, voxels.dtype.newbyteorder("<")).data
    header = "\n".join([*lines, "", ""]).encode(errors="replace")
    return header + zlib.compress(data, level=1, wbits=31)  # gzip, with no time stamp


def _nrrd_vector(vector: ArrayLike) -> str:
    return f"({','.join(map(repr, np.add(vector, 0.0).tolist()))})"  # adding 0 turns -0 into 0
