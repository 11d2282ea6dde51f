"""Where a scan's voxels lie. Arrays are indexed (k, j, i); positions are LPS mm."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from xraycad.errors import InputError
from xraycad.imaging.arguments import real_numbers

Box = tuple[slice, ...]
Floats = NDArray[np.floating]
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back
_UNITS_BY_MM = {
    1.0: ("mm", "millimeter", "millimetre"),
    1e-3: ("um", "\u00b5m", "\u03bcm", "micron", "micrometer", "micrometre"),
    1e-6: ("nm", "nanometer", "nanometre"),
    10.0: ("cm", "centimeter", "centimetre"),
    25.4: ("in", "inch", "inches"),
    1e3: ("m", "meter", "metre"),
}


@dataclass(frozen=True, eq=False)
class Grid:
    """The positions of the voxels of an image. A grid may have any size, orientation and shear.

    Attributes:
        shape: the number of voxels along k, j and i.
        kji_to_lps: the 4 x 4 matrix from a voxel's index to its centre in LPS mm.
    """

    shape: tuple[int, ...]
    kji_to_lps: Floats

    def __post_init__(self) -> None:
        if not np.isfinite(self.kji_to_lps).all() or self.voxel_mm3 < 1e-12:
            raise InputError("The scan's voxel size or orientation is not valid.")

    @classmethod
    def from_axes(cls, shape: tuple[int, ...], steps_kji: ArrayLike, origin_lps: ArrayLike) -> Self:
        """Make a grid. `steps_kji` has a row for each axis: the LPS step between voxels."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = np.transpose(steps_kji), origin_lps
        return cls(tuple(int(size) for size in shape), matrix)

    @classmethod
    def aligned(
        cls, shape: tuple[int, ...], voxel_mm: ArrayLike, origin_lps: ArrayLike = (0, 0, 0)
    ) -> Self:
        """Make a grid with i, j and k along x, y and z. `voxel_mm` is one size, or three."""
        return cls.from_axes(shape, (np.eye(3) * np.asarray(voxel_mm))[::-1], origin_lps)

    @property
    def spacing_mm(self) -> Floats:
        """The voxel size along k, j and i."""
        return np.asarray(np.linalg.norm(self.kji_to_lps[:3, :3], axis=0))

    @property
    def finest_mm(self) -> float:
        """The smallest of the three voxel sizes."""
        return float(self.spacing_mm.min())

    @property
    def voxel_mm3(self) -> float:
        """The volume of one voxel."""
        return float(abs(np.linalg.det(self.kji_to_lps[:3, :3])))

    @property
    def whole(self) -> Box:
        """The slices that select every voxel."""
        return tuple(slice(0, size) for size in self.shape)

    def to_lps(self, kji: ArrayLike) -> Floats:
        """Convert (..., 3) voxel indices to positions in LPS mm."""
        return transformed(self.kji_to_lps, kji)

    def to_kji(self, lps: ArrayLike) -> Floats:
        """Convert (..., 3) positions in LPS mm to fractional voxel indices."""
        return transformed(np.linalg.inv(self.kji_to_lps), lps)

    def corner_of(self, part: "Grid") -> NDArray[np.intp]:
        """The index of the first voxel of another grid on the same lattice."""
        return self.to_kji(part.kji_to_lps[:3, 3]).round().astype(np.intp)

    def contains(self, lps: ArrayLike) -> NDArray[np.bool_]:
        """Whether each position lies in a voxel."""
        kji = self.to_kji(lps)
        return np.asarray(np.all((kji >= -0.5) & (kji < np.subtract(self.shape, 0.5)), axis=-1))

    def corners_lps(self) -> Floats:
        """The positions of the eight outer corners, as an (8, 3) array."""
        return self.to_lps(list(product(*[(-0.5, size - 0.5) for size in self.shape])))

    def box_around(self, points_lps: ArrayLike, radius_mm: float = 0) -> Box:
        """The box of the voxels within a radius of the points, plus one voxel. It may be empty."""
        kji = np.atleast_2d(self.to_kji(points_lps))
        reach = radius_mm * np.linalg.norm(np.linalg.inv(self.kji_to_lps[:3, :3]), axis=1)
        # Rounded first, so that a file's single-precision geometry gives the same box.
        low = np.floor(np.round(kji.min(axis=0) - reach, 3)).clip(0, self.shape)
        high = (np.ceil(np.round(kji.max(axis=0) + reach, 3)) + 1).clip(0, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def cropped(self, box: Box) -> Self:
        """The grid of a box's voxels."""
        shape = tuple(part.stop - part.start for part in box)
        origin_lps = self.to_lps([part.start for part in box])
        return self.from_axes(shape, self.kji_to_lps[:3, :3].T, origin_lps)

    def flat(self) -> Self:
        """The grid of a single slice in any plane, with its one-voxel axis first."""
        thin = self.shape.index(1)
        axes = [thin, *(axis for axis in range(3) if axis != thin)]
        return type(self)(tuple(self.shape[axis] for axis in axes), self.kji_to_lps[:, [*axes, 3]])

    def moved(self, lps_to_lps: Floats) -> Self:
        """The same voxels under a linear transform."""
        return type(self)(self.shape, lps_to_lps @ self.kji_to_lps)

    def with_voxel_size(self, voxel_mm: ArrayLike) -> Self:
        """The same grid with another voxel size: one number, or three along i, j and k."""
        sizes = real_numbers(voxel_mm)
        if sizes.size not in (1, 3) or not np.all((sizes > 0) & (sizes < 100)):
            raise InputError("The voxel size must be one or three positive numbers, in mm.")
        return type(self)(self.shape, self.kji_to_lps * np.append(sizes[::-1] / self.spacing_mm, 1))

    def offsets_mm(self, point_lps: ArrayLike) -> list[NDArray[np.float32]]:
        """The x, y and z of every voxel, relative to a point."""
        indices = np.ogrid[self.whole]
        start = self.kji_to_lps[:3, 3] - np.asarray(point_lps)
        return [
            (offset + step[0] * indices[0] + step[1] * indices[1]).astype(np.float32)
            + (step[2] * indices[2]).astype(np.float32)
            for offset, step in zip(start, self.kji_to_lps[:3, :3], strict=True)
        ]

    def distance_mm(self, point_lps: ArrayLike) -> NDArray[np.float32]:
        """The distance from a point to every voxel."""
        k, j, i = np.ogrid[self.whole]
        by_slice, by_row, by_column = self.kji_to_lps[:3, :3].T
        # Each row is a line, so only the position along that line needs a whole array.
        starts = self.kji_to_lps[:3, 3] - np.asarray(point_lps) + k * by_slice + j * by_row
        along = by_column / self.spacing_mm[2]
        squares = (starts @ along)[..., None].astype(np.float32) + (i * self.spacing_mm[2]).astype(
            np.float32
        )
        squares *= squares
        squares += np.square(np.cross(starts, along)).sum(axis=2, keepdims=True).astype(np.float32)
        return np.sqrt(squares, out=squares)

    def resample(self, values: NDArray[Any], onto: "Grid", order: int = 0) -> NDArray[Any]:
        """Resample `values` from this grid onto another. Voxels outside this grid are zero."""
        matrix = np.linalg.inv(self.kji_to_lps) @ onto.kji_to_lps
        return np.asarray(
            ndimage.affine_transform(
                values, matrix, output_shape=onto.shape, order=order, mode="grid-constant"
            )
        )


def mm_per_unit(unit: str, file_name: str) -> float:
    """The length of a unit that a file names."""
    name = unit.strip().lower()
    for length_mm, names in _UNITS_BY_MM.items():
        if name in names or name.removesuffix("s") in names[1:]:
            return length_mm
    raise InputError(f"{file_name} states the unknown unit '{unit}'. Save the file again in mm.")


def transformed(matrix: Floats, points: ArrayLike) -> Floats:
    """Apply a 4 x 4 matrix to (..., 3) points."""
    return np.asarray(np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3])


def bounding_box(mask: NDArray[Any], margin: int = 0) -> Box:
    """The box of a mask's non-zero entries, which must exist."""
    # The first axis is reduced away before the others are searched, which is several times faster.
    box, rest = [], mask
    for size in mask.shape:
        used = np.flatnonzero(rest.any(axis=tuple(range(1, rest.ndim))))
        box.append(slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, size)))
        rest = np.asarray(rest[box[-1]].any(axis=0))
    return tuple(box)
