"""The random walk from a lesion's clicks, and the likelihood ratio test that cuts it.

The paper's walk sees only edges, and shrinks onto the inner sphere where they are soft. The
default one runs on the same graph, with a prior from a first guess at the lesion's shape and grey.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import ndimage, special

from xraycad.errors import InputError, expect
from xraycad.imaging.grid import Box, Floats, bounding_box
from xraycad.imaging.volume import Mask
from xraycad.periapical.random_walker.graph import Prior, random_walk
from xraycad.periapical.segmentation import quality as review
from xraycad.periapical.segmentation.region_of_interest import (
    Field,
    Flags,
    Site,
    blurred,
    interpolated,
)
from xraycad.periapical.segmentation.shape import Shape
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Method

PAPER_BETA = 90.0  # Grady's usual value, on `Site.grey`
_BETA, _PRIOR_WEIGHT = 0.65, 0.43
# Log-odds from the shape: they rise over this width, but only so far and then slowly.
_SHAPE_WIDTH, _SHAPE_CAP, _SHAPE_SLOPE = 0.058, 1.1, 0.14
_SURELY_OUTSIDE, _SURELY_INSIDE = -5, 8
# Log-odds from the grey value. The edge lies half way up the wall nearby, within these limits.
_HALF_WAY, _LOWEST_EDGE, _HIGHEST_EDGE = 0.55, 1.58, 3.5
_GREY_SOFTNESS, _GREY_CAP = 0.207, 2.19


@dataclass(frozen=True, eq=False)
class Walk:
    """A solved walk, which serves every k.

    Attributes:
        site: where it ran.
        method: by which.
        box: the part of the site that can hold the lesion.
        probability: of each voxel of that box.
        seeds: the inside seeds in that box.
        wall: see `Surface.wall`.
        runs_on: see `Shape.runs_on`.
    """

    site: Site
    method: Method
    box: Box
    probability: Floats
    seeds: Flags
    wall: float
    runs_on: bool

    def outline(self, k: float) -> tuple[Mask, tuple[str, ...]]:
        """The voxels past the ratio k that are joined to a seed, and the doubts about them."""
        pieces, count = ndimage.label(self.probability > threshold_for(k))
        seeded = np.bincount(pieces[self.seeds], minlength=count + 1) > 0
        mask = Mask(seeded[pieces], self.site.scan.grid.cropped(self.box)).tight()
        return mask, review.doubts_about(mask, self.site, self.method, self.wall, self.runs_on)


def check_k(k: float) -> None:
    """Beyond these, the walk's tolerance would decide the outline."""
    expect(k, Real, "k must be a number")
    if not 0.02 <= k <= 50:
        raise InputError(f"k must be between 0.02 and 50, not {k:g}.")


def threshold_for(k: float) -> float:
    """The probability p at which p / (1 - p) is k."""
    check_k(k)
    return k / (1 + k)


def solve_walk(site: Site, method: Method, progress: Progress = ignore_progress) -> Walk:
    """Seed the site and solve."""
    shape = Shape.guess(site)
    clicks, grid = site.clicks, site.scan.grid
    if method is Method.PAPER:
        box, grey, beta, prior = grid.whole, site.grey, PAPER_BETA, None
        distance_mm = site.distance_mm(box)
        inside, outside = distance_mm <= clicks.inner_mm, distance_mm >= clicks.outer_mm
    else:
        box, grey, by_shape, by_grey = _evidence(site, shape)
        tissue, distance_mm = shape.surface.tissue, site.distance_mm(box)
        beta = _BETA / min(tissue.below, tissue.above) ** 2
        capped = np.minimum(by_shape, _SHAPE_CAP + _SHAPE_SLOPE * by_shape)
        prior = Prior(special.expit(np.minimum(by_grey, _GREY_CAP) + capped), _PRIOR_WEIGHT)
        outside = (by_shape < _SURELY_OUTSIDE) | (distance_mm >= clicks.outer_mm)
        inside = (distance_mm <= clicks.inner_mm) | (by_shape > _SURELY_INSIDE)
        inside &= (by_grey > _GREY_CAP) & ~outside  # a root may reach into the inner sphere
    if not inside.any():
        inside = distance_mm == distance_mm.min()
    added, removed = (_marked(site, box, p) for p in (clicks.inside_lps, clicks.outside_lps))
    inside = inside & ~removed | added
    outside = outside & ~inside | removed
    if (added & removed).any() or not inside.any():
        raise InputError("An outside point lies on an inside point, or covers the inner sphere.")
    if not outside.any():
        outside = distance_mm == distance_mm[~inside].max(initial=-1)
    if not outside.any():
        raise InputError("The inner sphere holds the whole scan; make it smaller.")
    probability = random_walk(
        grey, inside, outside, beta=beta, spacing=grid.spacing_mm, prior=prior, progress=progress
    )
    return Walk(site, method, box, probability, inside, shape.surface.wall, shape.runs_on)


def _evidence(site: Site, shape: Shape) -> tuple[Box, Field, Field, Field]:
    """The box of the guess, and in it the smoothed grey values and the two log-odds."""
    cells = bounding_box(shape.depth > (_SURELY_OUTSIDE - 1) * _SHAPE_WIDTH, margin=1)
    coarse = [axis[part] for axis, part in zip(shape.axes, cells, strict=True)]
    box = tuple(
        slice(*np.searchsorted(axis, [ends[0] - 1e-4, ends[-1] + 1e-4]).tolist())
        for axis, ends in zip(site.axes, coarse, strict=True)
    )
    fine = [axis[part] for axis, part in zip(site.axes, box, strict=True)]
    grey = blurred(site.grey[box], fine, fine, shape.blur_mm)
    walls = ndimage.maximum_filter(shape.departure[cells], 5)
    edge = interpolated(np.clip(_HALF_WAY * walls, _LOWEST_EDGE, _HIGHEST_EDGE), coarse, fine)
    departure = np.maximum(shape.surface.tissue.departure(grey), 1e-3)
    by_shape = interpolated(shape.depth[cells], coarse, fine) / _SHAPE_WIDTH
    return box, grey, np.asarray(by_shape), np.asarray(np.log(edge / departure) / _GREY_SOFTNESS)


def _marked(site: Site, box: Box, points_lps: Floats) -> Flags:
    """The voxel of each correction point, and those next to it."""
    grid = site.scan.grid.cropped(box)
    marked = np.zeros(grid.shape, bool)
    for point in points_lps[grid.contains(points_lps)]:
        near = grid.box_around(point, grid.spacing_mm.min())
        distance_mm = grid.cropped(near).distance_mm(point)
        marked[near] |= distance_mm <= max(distance_mm.min(), grid.spacing_mm.min())
    return marked
