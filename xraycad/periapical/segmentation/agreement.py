"""How well two segmentations of one lesion agree."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, spatial

from xraycad.errors import InputError
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.volume_files import MaskOrPath, as_mask


@dataclass(frozen=True)
class Agreement:
    """The agreement of two segmentations. Surface distances are measured in both directions.

    Attributes:
        dice: the Dice coefficient, from 0 (no overlap) to 1 (identical).
        mean_distance_mm: the mean distance between the two surfaces.
        hausdorff_95_mm: the 95th percentile of that distance.
        hausdorff_mm: the largest distance.
        volume_difference_mm3: the second volume minus the first.
        volume_difference_percent: that difference as a percentage of the mean volume.
    """

    dice: float
    mean_distance_mm: float
    hausdorff_95_mm: float
    hausdorff_mm: float
    volume_difference_mm3: float
    volume_difference_percent: float

    def __str__(self) -> str:
        return (
            f"The Dice coefficient is {self.dice:.3f}. The surface distance is "
            f"{self.mean_distance_mm:.2f} mm on average, {self.hausdorff_95_mm:.2f} mm at the "
            f"95th percentile and {self.hausdorff_mm:.2f} mm at most. The volumes differ by "
            f"{self.volume_difference_mm3:+.1f} mm³ ({self.volume_difference_percent:+.1f}% of "
            "their mean)."
        )


def agree(first: MaskOrPath, second: MaskOrPath) -> Agreement:
    """Compare two segmentations in physical space. Their grids may differ.

    Args:
        first: a mask, or its path.
        second: another mask, or its path.

    Returns:
        The Dice coefficient, the surface distances and the difference of volume.

    Raises:
        InputError: if a mask cannot be read or is empty.
    """
    first, second = as_mask(first), as_mask(second)
    if not first.voxels.any() or not second.voxels.any():
        raise InputError("One of the masks is empty.")
    first.origin.check_fits(second.origin)
    first, second = first.tight(), second.tight()
    fine, coarse = sorted((first, second), key=lambda mask: mask.grid.voxel_mm3)
    # Resample the coarse mask to the fine lattice, but only over its own extent.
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
