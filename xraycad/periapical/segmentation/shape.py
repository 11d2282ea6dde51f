"""The default method's first guess at a lesion, on a coarse grid: its surface and side lobes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.imaging.grid import Floats
from xraycad.periapical.segmentation import rays
from xraycad.periapical.segmentation.region_of_interest import (
    Axes,
    Field,
    Flags,
    RegionOfInterest,
    smoothed,
)
from xraycad.periapical.segmentation.surface import Surface, fit_surface

_CELLS = 32  # along the outer radius
_BLUR_VOXELS, _BLUR_OF_OUTER = 0.293, 0.0129
_LOBE_BLUR, _LOBE_PURITY = 0.069, 0.92
_WIDE_SHARE, _SPREAD = 0.03, 2.0  # of the lesion's surface, and of a pocket's neck
_LOOSELY_LIKE = 1.4
_CORRECTION_WIDTH = 0.3


@dataclass(frozen=True, eq=False)
class Shape:
    """Lengths that are not in mm are shares of the surface's mean radius.

    Attributes:
        surface: as fitted.
        axes: of the coarse grid.
        blur_mm: by which the site was smoothed.
        departure: of each cell from the lesion's tissue; see `Tissue.departure`.
        depth: of each cell below the guessed outline, negative outside it.
        runs_on: whether the lesion's tissue goes on through the outer sphere.
    """

    surface: Surface
    axes: Axes
    blur_mm: float
    departure: Field
    depth: Field
    runs_on: bool

    @classmethod
    def guess(cls, site: RegionOfInterest) -> Self:
        """From the clicks and the grey values."""
        outer_mm, spacing_mm = site.seeds.outer_mm, site.scan.grid.spacing_mm
        blur_mm = max(_BLUR_VOXELS * float(spacing_mm.min()), _BLUR_OF_OUTER * outer_mm)
        axes = [_coarser(axis, outer_mm / _CELLS) for axis in site.axes]
        smooth = smoothed(site.grey, site.axes, axes, blur_mm)
        surface = fit_surface(site, smooth, axes)
        k, j, i = np.ix_(*axes)
        distance_mm = np.sqrt(k * k + j * j + i * i)
        radius_mm = np.exp(rays.toward_voxels(surface.coefficients, axes))
        depth = (radius_mm - distance_mm) / surface.size_mm
        departure = surface.tissue.departure(smooth)
        pockets = _Pockets(axes, depth, departure, distance_mm / outer_mm, surface.size_mm)
        depth, runs_on = pockets.with_lobes(), pockets.run_on(outer_mm)
        for point in site.local(site.seeds.inside_lps):
            depth = np.maximum(depth, _shaft(point, axes, surface.size_mm, inward=True))
        for point in site.local(site.seeds.outside_lps):
            if np.linalg.norm(point) > site.seeds.inner_mm:
                depth = np.minimum(depth, -_shaft(point, axes, surface.size_mm, inward=False))
        return cls(surface, axes, blur_mm, departure, depth, runs_on)


def _coarser(axis: Field, cell_mm: float) -> Field:
    if axis[1] - axis[0] > cell_mm / 1.2:
        return axis
    cells = max(2, round(float(axis[-1] - axis[0]) / cell_mm) + 1)
    return np.linspace(axis[0], axis[-1], cells, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class _Pockets:
    """Thick pockets of the lesion's tissue beyond its surface. Marrow is too thin to count.

    `reach` is each cell's distance as a share of the outer radius; the rest is as in `Shape`.
    """

    axes: Axes
    depth: Field
    departure: Field
    reach: Field
    size_mm: float

    def with_lobes(self) -> Field:
        """The depth, with those that adjoin the lesion and, unlike soft tissue, come to an end."""
        pieces, count = self._pieces(1)
        is_lobe = np.bincount(pieces[self.depth > -0.1], minlength=count + 1) > 0
        rim = np.pad(self.reach[1:-1, 1:-1, 1:-1] > 0.92, 1, constant_values=True)
        is_lobe[pieces[rim]] = is_lobe[0] = False
        if not is_lobe.any():
            return self.depth
        nearness = self._blurred(is_lobe[pieces])
        in_lobe = 0.46 * _LOBE_BLUR * np.log(np.maximum(nearness, 1e-3) / 0.05)
        return np.where(nearness > 1e-3, np.maximum(self.depth, in_lobe), self.depth)

    def run_on(self, outer_mm: float) -> bool:
        """Whether one meets the sphere about as widely as the lesion. Soft tissue spreads out."""
        pieces, count = self._pieces(_LOOSELY_LIKE)
        cell_mm3 = np.prod([axis[1] - axis[0] for axis in self.axes])
        neck_mm2, rind_mm2 = (
            np.bincount(pieces[layer], minlength=count + 1)[1:] * cell_mm3 / thickness_mm
            for layer, thickness_mm in (
                (self.depth > -0.2, 0.2 * self.size_mm),
                ((self.reach > 0.9) & (self.reach <= 1), 0.1 * outer_mm),
            )
        )
        wide = np.minimum(neck_mm2, rind_mm2) > _WIDE_SHARE * 4 * np.pi * self.size_mm**2
        return bool((wide & (rind_mm2 < _SPREAD * neck_mm2)).any())

    def _pieces(self, most_departure: float) -> tuple[NDArray[np.int32], int]:
        thick = self._blurred(self.departure < most_departure) > _LOBE_PURITY
        return ndimage.label(thick & (self.depth < 0))

    def _blurred(self, flags: Flags) -> Field:
        return smoothed(flags.astype(np.float32), self.axes, self.axes, _LOBE_BLUR * self.size_mm)


def _shaft(point: Floats, axes: Axes, size_mm: float, *, inward: bool) -> Field:
    """The depth in a shaft that runs from a correction point to the centre, or away from it."""
    end = float(np.linalg.norm(point)) / size_mm
    k, j, i = (axis / size_mm for axis in np.ix_(*axes))
    along_k, along_j, along_i = (point / (end * size_mm + 1e-9)).tolist()
    along = k * along_k + j * along_j + i * along_i
    aside = np.sqrt(np.maximum(k * k + j * j + i * i - along * along, 0))
    lengthwise = np.minimum(end + 0.15 - along, along) if inward else along - end + 0.05
    return np.asarray(np.minimum(lengthwise, _CORRECTION_WIDTH - aside))
