"""A copy of the scan around a lesion, from which the jaw is measured later."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError
from xraycad.imaging.grid import Box, Grid, bounding_box
from xraycad.imaging.separable import Field
from xraycad.imaging.volume import Mask, Volume

REACH_MM = 12.0
_FINEST_MM = 0.14  # Smaller voxels are merged, because scanners resolve no more.
_MAX_VOXELS = 10_000_000
_SLAB_VOXELS = 8_000_000


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The grey values within `REACH_MM` of a lesion's bounding box.

    Attributes:
        scan: a copy of that region, or None if it could not be read. Its voxels are merged if the
            scan is very fine or the lesion is very large.
    """

    scan: Volume | None

    @classmethod
    def read(cls, volume: Volume, mask: Mask) -> Self:
        """Copy the region around a lesion. Nothing beyond `REACH_MM` is read.

        Args:
            volume: the scan. It may be read on demand.
            mask: the lesion, on any grid.

        Returns:
            The surroundings. They also serve a slightly different mask of the same lesion. If the
            region cannot be read, the measurements that need it will be unknown.
        """
        if not mask.voxels.any():
            return cls(None)
        ends = [(part.start, part.stop - 1) for part in bounding_box(mask.voxels)]
        # `box_around` adds up to one voxel, which must also lie within the reach.
        radius_mm = max(REACH_MM - float(volume.grid.spacing_mm.max()), 0)
        box = volume.grid.box_around(mask.grid.to_lps(list(product(*ends))), radius_mm)
        try:
            return cls(_merged(volume, box))
        except InputError:
            return cls(None)


def _merged(volume: Volume, box: Box) -> Volume | None:
    """Read a box in slabs, and average blocks of voxels so that the copy stays small."""
    grid = volume.grid.cropped(box)
    factors: Any = np.array(
        [max(math.ceil(round(_FINEST_MM / mm, 3)), 1) for mm in grid.spacing_mm]
    )
    while np.prod(grid.shape // factors, dtype=float) > _MAX_VOXELS:
        merged_mm = factors * grid.spacing_mm
        factors += merged_mm < 1.01 * merged_mm.min()
    shape: Any = grid.shape // factors
    if shape.min() < 2:
        return None
    if factors.max() == 1:
        return Volume(np.array(volume.source[box]), grid)
    voxels = np.empty(shape, np.float32)
    slices = max(_SLAB_VOXELS // int(factors.prod() * shape[1] * shape[2]), 1)
    corner: Any = np.array([part.start for part in box])
    for k in range(0, shape[0], slices):
        first = corner + factors * (k, 0, 0)
        last = corner + factors * np.minimum(shape, (k + slices, *shape[1:]))
        slab = tuple(slice(int(a), int(b)) for a, b in zip(first, last, strict=True))
        layers = volume.source[slab].reshape(-1, factors[0], *(last - first)[1:])
        for n, layer in enumerate(layers, k):  # one at a time, so that it stays in the cache
            voxels[n : n + 1] = _block_means(layer, factors.tolist())
    steps_kji = (grid.kji_to_lps[:3, :3] * factors).T
    return Volume(voxels, Grid.from_axes(voxels.shape, steps_kji, grid.to_lps((factors - 1) / 2)))


def _block_means(values: NDArray[Any], factors: list[int]) -> Field:
    """The sums are exact, so that the padding around a field of view keeps a single value."""
    with np.errstate(invalid="ignore"):
        for axis, factor in enumerate(factors):
            first, *others = (
                values[(slice(None),) * axis + (slice(n, None, factor),)] for n in range(factor)
            )
            values = first.astype(np.float32)
            for other in others:
                values += other
    return values / np.float32(math.prod(factors))
