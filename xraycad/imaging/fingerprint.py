"""Identifying an image by its content. Names, dates, row numbers and UIDs are not reliable."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError
from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask, Volume

_SLAB_VOXELS = 2_000_000


def fingerprint(values: NDArray[Any]) -> str:
    """A hash of a regular sample of the values, whatever their type."""
    sample = values[tuple(slice(None, None, 1 + size // 256) for size in values.shape)]
    return hashlib.sha256(sample.astype(np.float32).tobytes()).hexdigest()[:24]


def scan_fingerprint(volume: Volume, fallback: Volume | None = None) -> str:
    """Hash a scan's middle slices, which gives one value for every lesion and file format.

    If those slices are missing or damaged, the part `fallback` is hashed instead.
    """
    if volume.source_fingerprint:
        return volume.source_fingerprint
    slices, rows, columns = volume.grid.shape
    count = min(slices, max(1, _SLAB_VOXELS // (rows * columns)))
    count += (slices - count) % 2  # so that a reversed stack has the same middle
    first = (slices - count) // 2
    with suppress(InputError):
        slab = volume.source[(slice(first, first + count), *volume.grid.whole[1:])]
        return fingerprint(_in_lps_order(slab, volume.grid))
    return fingerprint(fallback.voxels if fallback else volume.grid.kji_to_lps)


def _in_lps_order(voxels: NDArray[Any], grid: Grid) -> NDArray[Any]:
    """Put the axes in a standard order, because converters flip and swap them."""
    steps = grid.kji_to_lps[:3, :3]
    nearest_lps = np.abs(steps).argmax(axis=0)
    reversed_axes = np.flatnonzero(steps[nearest_lps, range(3)] < 0)
    return np.flip(voxels, tuple(reversed_axes)).transpose(np.argsort(-nearest_lps))


def mask_fingerprint(mask: Mask) -> str:
    """Hash a mask's voxels and their position, however the mask is cropped."""
    if not mask.voxels.any():
        return mask.digest
    return mask.digest + str(np.round(CaseIdentity.of_lesion("", mask).center_lps, 2) + 0)


@dataclass(frozen=True)
class CaseIdentity:
    """What a result is about: an image, or a lesion in it.

    Attributes:
        image: the image's fingerprint.
        center_lps: the lesion's centroid.
        radius_mm: the radius of a ball with the lesion's volume.
    """

    image: str
    center_lps: Sequence[float] = (0, 0, 0)
    radius_mm: float = 0

    @classmethod
    def of_lesion(cls, image: str, mask: Mask) -> Self:
        """Identify a lesion by its scan's fingerprint and its mask, which must not be empty."""
        center_lps = mask.grid.to_lps(np.argwhere(mask.voxels).mean(axis=0))
        return cls(image, center_lps.tolist(), math.cbrt(mask.volume_mm3 * 3 / 4 / math.pi))

    def is_same(self, other: "CaseIdentity") -> bool:
        """Two segmentations of one lesion count as the same: each holds the other's centre."""
        distance_mm = math.dist(self.center_lps, other.center_lps)
        return self.image == other.image and distance_mm <= min(self.radius_mm, other.radius_mm)
