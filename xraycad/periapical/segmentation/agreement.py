"""How well two outlines of one lesion agree."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial

from xraycad.errors import InputError
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.volume_files import MaskOrPath, as_mask


@dataclass(frozen=True)
class Agreement:
    """Distances are between the two surfaces, both ways. Differences are second less first."""

    dice: float
    mean_distance_mm: float
    hausdorff_95_mm: float
    hausdorff_mm: float
    volume_difference_mm3: float
    volume_difference_percent: float

    def __str__(self) -> str:
        return (
            f"Dice {self.dice:.3f}. Surface distance {self.mean_distance_mm:.2f} mm on average, "
            f"{self.hausdorff_95_mm:.2f} mm at the 95th percentile, {self.hausdorff_mm:.2f} mm at "
            f"most. Volume difference {self.volume_difference_mm3:+.1f} mm³ "
            f"({self.volume_difference_percent:+.1f}% of the mean)."
        )


def agree(first: MaskOrPath, second: MaskOrPath) -> Agreement:
    """Compare two outlines in physical space; their grids may differ."""
    first, second = as_mask(first), as_mask(second)
    if not first.voxels.any() or not second.voxels.any():
        raise InputError("An outline is empty.")
    first, second = first.tight(), second.tight()
    fine, coarse = sorted((first, second), key=lambda mask: mask.grid.voxel_mm3)
    # The coarse one on the fine one's lattice, over its own extent however far apart they are.
    corners = fine.grid.to_kji(coarse.grid.corners_lps())
    low, high = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    coarse = coarse.on(fine.grid.cropped(tuple(map(slice, low, high + 1))))
    shared = np.count_nonzero(coarse.on(fine.grid).voxels & fine.voxels)
    one, other = (_surface_lps(mask.voxels, mask.grid) for mask in (fine, coarse))
    distances = np.concatenate(
        [spatial.KDTree(a).query(b)[0] for a, b in ((one, other), (other, one))]
    )
    difference = second.volume_mm3 - first.volume_mm3
    return Agreement(
        dice=float(2 * shared / (np.count_nonzero(fine.voxels) + np.count_nonzero(coarse.voxels))),
        mean_distance_mm=float(distances.mean()),
        hausdorff_95_mm=float(np.percentile(distances, 95)),
        hausdorff_mm=float(distances.max()),
        volume_difference_mm3=difference,
        volume_difference_percent=200 * difference / (first.volume_mm3 + second.volume_mm3),
    )


def _surface_lps(voxels: np.typing.NDArray[np.bool_], grid: Grid) -> Floats:
    return grid.to_lps(np.argwhere(voxels & ~ndimage.binary_erosion(voxels)))
