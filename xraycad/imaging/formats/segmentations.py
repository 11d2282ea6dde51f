"""The segments of a label volume or a Slicer .seg.nrrd file."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import ErrorKind, InputError, reading
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.formats.sparse_slices import SparseSlices
from xraycad.imaging.grid import RAS_TO_LPS, Grid
from xraycad.imaging.volume import Mask

TERMINOLOGY = (
    "Segmentation category and type - 3D Slicer General Anatomy list~{}~{}~{}~"
    "Anatomic codes - DICOM master list~^^~^^"
)
# The stock list has nothing periapical, and "Cyst" would be a diagnosis.
MASS = TERMINOLOGY.format(
    "SCT^49755003^Morphologically Altered Structure", "SCT^4147007^Mass", "^^"
)
_PARAMETERS = "Segmentation_ConversionParameters"
_GEOMETRY = "Reference image geometry"
_IJK_TO_KJI = [2, 1, 0, 3]  # the order of a matrix's columns; and back
_SLAB_VOXELS = 1 << 24


@dataclass(frozen=True)
class Segment:
    """One label of a file. A `value` of None means every non-zero voxel of the layer."""

    name: str
    layer: int
    value: float | None
    id: str = ""

    def voxels_in(self, layers: NDArray[Any]) -> NDArray[np.bool_]:
        """The voxels of this segment in the file's (k, j, i, layer) array."""
        labels = layers[..., self.layer]
        return np.asarray(labels != 0 if self.value is None else labels == self.value)


def read_segments(file: ItkFile) -> tuple[list[Segment], NDArray[Any], Grid]:
    """A file's segments, the (k, j, i, layer) box that holds them all, and its grid."""
    with reading(file.path):
        layers, grid = _labelled_part(file)
        return _named_segments(file) or _plain_segments(layers), layers, grid


def _labelled_part(file: ItkFile) -> tuple[NDArray[Any], Grid]:
    """Read in slabs, since a mask on the grid of a large scan is mostly empty."""
    slices, *plane = file.grid.shape
    step = max(1, _SLAB_VOXELS // (math.prod(plane) * file.components))
    used = SparseSlices()
    for first in range(0, slices, step):
        slab = file[(slice(first, min(first + step, slices)), *file.grid.whole[1:])]
        slab = np.nan_to_num(slab, copy=False).reshape(-1, *plane, file.components)
        for k in np.flatnonzero([np.count_nonzero(labels) for labels in slab]):
            used.add(first + int(k), slab[k])
    if not used:
        raise InputError(f"The mask {file.path.name} is empty.")
    layers, box = used.assembled(file.grid.shape)
    return layers, file.grid.cropped(box)


def _named_segments(file: ItkFile) -> list[Segment]:
    keys = (re.fullmatch(r"Segment(\d+)_(?:ID|Name)", key) for key in file.fields)
    segments = []
    for n in sorted({int(key[1]) for key in keys if key}):
        name, segment_id, layer, value = (
            file.fields.get(f"Segment{n}_{key}", "")
            for key in ("Name", "ID", "Layer", "LabelValue")
        )
        # Before Slicer 4.11, each segment had a layer of its own and no label value.
        index = int(layer or (0 if value and file.components == 1 else n))
        if not 0 <= index < file.components:
            raise InputError(
                f"{file.path.name} is damaged: the layer of its segment {name} is missing.",
                ErrorKind.DAMAGED_FILE,
            )
        segments.append(
            Segment(name or segment_id, index, float(value) if value else None, segment_id)
        )
    return segments


def _plain_segments(layers: NDArray[Any]) -> list[Segment]:
    """The segments of a label volume, named by value, or by layer:value if it has layers."""
    if (layers == layers[..., :1]).all():  # such as a grey mask that was saved as RGB
        layers = layers[..., :1]
    segments = []
    for layer, labels in enumerate(np.moveaxis(layers, -1, 0)):
        prefix = f"{layer + 1}:" if layers.shape[-1] > 1 else ""
        for value in np.unique(labels[labels != 0])[:1000]:
            segments.append(Segment(f"{prefix}{value:g}", layer, value))
    return segments


def choose_segment(segments: list[Segment], wanted: str, file_name: str) -> Segment:
    """Find a segment by its name, ID or label value. A single segment needs no name."""
    chosen = (
        [segment for segment in segments if not wanted or segment.name == wanted]
        or [segment for segment in segments if segment.id == wanted]
        or [segment for segment in segments if segment.value and f"{segment.value:g}" == wanted]
    )
    if len(chosen) == 1:
        return chosen[0]
    names = [segment.name for segment in segments[:8]]
    if len(set(names)) < len(names):
        names = [f"{segment.id} (named {segment.name})" for segment in segments[:8]]
    raise InputError(
        f"Choose one segment of {file_name} by its name. The file holds: {', '.join(names)}.",
        ErrorKind.NO_SEGMENT_CHOSEN,
    )


def reference_grid(fields: Mapping[str, str]) -> Grid | None:
    """The grid of the image on which a .seg.nrrd file was drawn, if it states one."""
    stated = re.search(rf"{_GEOMETRY}\|([^|&]+)", fields.get(_PARAMETERS, ""))
    if not stated:
        return None
    values = np.array(stated[1].strip("; ").split(";"), float)
    extent_kji = values[16:].astype(int).reshape(3, 2)[::-1]
    grid = Grid((1, 1, 1), (RAS_TO_LPS @ values[:16].reshape(4, 4))[:, _IJK_TO_KJI])
    return grid.cropped(tuple(slice(first, last + 1) for first, last in extent_kji))


def segment_fields(mask: Mask, name: str, reference: Grid | None) -> dict[str, str]:
    """The header fields with which Slicer opens a mask as one segment, on a scan's grid."""
    fields = {
        "Segment0_ID": "Segment_1",
        "Segment0_Name": name,
        "Segment0_Color": "0.95 0.55 0.2",
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Extent": " ".join(f"0 {size - 1}" for size in mask.grid.shape[::-1]),
        "Segment0_Tags": f"TerminologyEntry:{MASS}|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
    }
    if reference is not None:
        ijk_to_ras = (RAS_TO_LPS @ reference.kji_to_lps)[:, _IJK_TO_KJI] + 0.0
        geometry = "".join(f"{value!r};" for value in ijk_to_ras.ravel().tolist())
        geometry += "".join(f"0;{size - 1};" for size in reference.shape[::-1])
        offset_kji = reference.corner_of(mask.grid)
        fields["Segmentation_ReferenceImageExtentOffset"] = " ".join(map(str, offset_kji[::-1]))
        fields[_PARAMETERS] = f"{_GEOMETRY}|{geometry}|The grid of the scan.&"
    return fields
