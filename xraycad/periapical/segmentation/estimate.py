"""The network's estimate of a lesion, and the choice of the cube that it looks at."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Grid
from xraycad.imaging.separable import Field, Flags
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.network import Verdict, apply_network
from xraycad.periapical.segmentation.network_input import Cube, network_input
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.threads import on_one_thread

SURE = 4.0  # log-odds beyond which the random walker has nothing left to decide
_FIRST_HALF_MM, _FIRST_HALF_VOXELS = 8.0, 20
_WIDER, _MOST_WIDENINGS = 1.7, 4
_TILE_STEP_MM, _MOST_TILES = 5.5, 4  # along each axis
_CLOSER = 0.6  # look again if a cube of this relative size would show the lesion


@dataclass(frozen=True, eq=False)
class Estimate:
    """One look of the network at a lesion.

    Attributes:
        cube: where it looked.
        logits: the log-odds of lesion in each cell of that cube.
        verdict: what it thinks of this result.
        searched: the cubes that were looked at on the way to this one.
    """

    cube: Cube
    logits: Field
    verdict: Verdict
    searched: tuple[Cube, ...] = ()

    @classmethod
    def look(cls, volume: Volume, cube: Cube, seeds: Seeds | None, earlier: Mask | None) -> Self:
        """Apply the network. See `network_input`."""
        logits, verdict = apply_network(*network_input(volume, cube, seeds, earlier))
        covered = cube.covered_by(volume.grid) > 0
        if logits[covered].max() <= 0:
            # Nothing is there. A small ball gives the user something to review.
            centre = cube.center_lps
            if seeds and cube.grid.contains(seeds.center_lps):
                centre = seeds.center_lps
            radius_mm = max(
                (seeds and seeds.inner_mm) or 0, 2 * volume.grid.finest_mm, 2 * cube.cell_mm
            )
            logits = np.asarray(SURE * (radius_mm - cube.grid.distance_mm(centre)) / cube.cell_mm)
            verdict = replace(verdict, presence=min(verdict.presence, 0), dice=-SURE)
        elif not covered.all():
            # The network has learnt nothing about cells beyond the scan, so repeat the last ones.
            used = (np.flatnonzero(covered.any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1)))
            logits = logits[np.ix_(*(np.clip(np.arange(len(logits)), u[0], u[-1]) for u in used))]
        return cls(cube, logits.astype(np.float32, copy=False), verdict)

    @cached_property
    def covered(self) -> Flags:
        """The cells that lie in the scan."""
        return self.cube.covered_by(self.cube.scan_grid) > 0

    @cached_property
    def mask(self) -> Mask:
        """The lesion on the cells, without the specks that the network is unsure of."""
        pieces, count = ndimage.label((self.logits > 0) & self.covered)
        surest = (self.logits >= min(SURE, float(self.logits[self.covered].max()))) & self.covered
        return Mask(
            np.bincount(pieces[surest], minlength=count + 1).astype(bool)[pieces], self.cube.grid
        )

    @property
    def fills_cube(self) -> bool:
        """Whether the lesion comes so near a face of the cube that it may go on beyond it."""
        cells = self.mask.voxels
        return bool(cells[2:-2, 2:-2, 2:-2].sum() < 0.999 * cells.sum())

    @property
    def closer_cube(self) -> Cube:
        """The cube that would show this lesion best."""
        return Cube.around_mask(self.cube.scan_grid, self.mask)

    def with_presence(self, presence: float) -> Self:
        """The same estimate, with other log-odds that there is a lesion."""
        return replace(self, verdict=replace(self.verdict, presence=presence))

    def spheres_around(self, seeds: Seeds) -> Seeds:
        """The seeds with the radii that they lack, as a careful user would have set them."""
        voxel_mm = self.cube.scan_grid.finest_mm
        distance_mm, cells = self.cube.grid.distance_mm(seeds.center_lps), self.mask.voxels
        depth_mm = float(distance_mm[~cells].min(initial=self.cube.half_mm))
        points_mm = np.linalg.norm(seeds.inside_lps - seeds.center_lps, axis=1)
        reach_mm = float(max([distance_mm[cells].max(), *points_mm]))
        inner_mm = seeds.inner_mm or max(
            min(0.7 * depth_mm, (seeds.outer_mm or np.inf) / 3), voxel_mm
        )
        outer_mm = seeds.outer_mm or max(1.25 * reach_mm, inner_mm + 2 * voxel_mm)
        return replace(seeds, inner_mm=inner_mm, outer_mm=outer_mm)


def estimate_in_spheres(scan: Volume, seeds: Seeds) -> Estimate:
    """Look at the outer sphere, and look closer if the lesion is much smaller."""
    cube = Cube.around_sphere(scan.grid, seeds.center_lps, seeds.radii_mm[1])
    estimate = Estimate.look(scan, cube, seeds, None)
    if estimate.closer_cube.half_mm < _CLOSER * cube.half_mm:
        return Estimate.look(scan, estimate.closer_cube, seeds, None)
    return estimate


def estimate_at_click(volume: Volume, seeds: Seeds) -> Estimate:
    """Find a lesion of unknown size around one point."""
    seeds, grid = replace(seeds, inner_mm=None, outer_mm=None), volume.grid
    points_mm = np.linalg.norm(seeds.inside_lps - seeds.center_lps, axis=1)
    half_mm = max(_FIRST_HALF_MM, _FIRST_HALF_VOXELS * grid.voxel_mm3 ** (1 / 3), *1.5 * points_mm)
    return _search(volume, Cube(grid, seeds.center_lps, half_mm), seeds, None)


@on_one_thread
def quick_mask(volume: Volume, seeds: Seeds) -> Mask:
    """The network's own coarse segmentation, for a preview while the user drags a point."""
    if not seeds.has_spheres:
        seeds.check_points(volume.grid)
        return estimate_at_click(volume, seeds).mask
    seeds.box_in(volume.grid)
    mask = estimate_in_spheres(volume, seeds).mask
    within = mask.grid.distance_mm(seeds.center_lps) < seeds.radii_mm[1]
    return Mask(mask.voxels & within, mask.grid)


def estimate_at_earlier(volume: Volume, earlier: Mask) -> Estimate:
    """Find what has become of a lesion, whose earlier mask has been moved into this scan."""
    whole = _search(volume, Cube.around_mask(volume.grid, earlier), None, earlier)
    if whole.verdict.presence > SURE:
        return whole
    # A thin cap is lost in a view of the whole site, so look closely at every part of it.
    parts = [Estimate.look(volume, cube, None, earlier) for cube in _tiles(volume.grid, earlier)]
    best = max(parts, key=lambda part: part.verdict.presence)
    if best.verdict.presence <= whole.verdict.presence:
        return whole
    if best.verdict.presence < 0:
        return best
    again = _search(volume, best.closer_cube, None, earlier)
    if again.verdict.presence < best.verdict.presence:  # a closer look must not explain it away
        return best
    return again.with_presence((best.verdict.presence + again.verdict.presence) / 2)


def _tiles(grid: Grid, site: Mask) -> list[Cube]:
    """Overlapping cubes, which have every voxel of the site well inside one of them."""
    points_mm = grid.to_kji(site.grid.to_lps(np.argwhere(site.voxels))) * grid.spacing_mm
    low_mm, extent_mm = points_mm.min(axis=0), np.ptp(points_mm, axis=0) + 1e-3
    step_mm = max(_TILE_STEP_MM, float(extent_mm.max()) / _MOST_TILES)
    counts = np.ceil(extent_mm / step_mm)
    places = np.unique(((points_mm - low_mm) / extent_mm * counts).astype(int), axis=0)
    centres_kji = (low_mm + (places + 0.5) * extent_mm / counts) / grid.spacing_mm
    return [Cube(grid, centre, 0.8 * step_mm) for centre in grid.to_lps(centres_kji)]


def _search(volume: Volume, cube: Cube, seeds: Seeds | None, earlier: Mask | None) -> Estimate:
    """Widen the cube until it holds the lesion, and then fit it to the lesion."""
    estimate, searched = Estimate.look(volume, cube, seeds, earlier), [cube]
    for widening in range(_MOST_WIDENINGS):
        cube = replace(cube, half_mm=_WIDER * cube.half_mm)
        # From the middle of a large cyst, the first cube shows no edge and so no lesion.
        may_be_within = seeds and not widening and estimate.verdict.presence < 0
        if not (estimate.fills_cube or may_be_within) or cube.is_too_large:
            break
        wider = Estimate.look(volume, cube, seeds, earlier)
        searched.append(cube)
        if estimate.fills_cube or wider.closer_cube.half_mm > estimate.cube.half_mm:
            estimate = wider
    if estimate.closer_cube.half_mm < _CLOSER * estimate.cube.half_mm:
        closer = Estimate.look(volume, estimate.closer_cube, seeds, earlier)
        # The wider look saw more of the anatomy, so it also judges whether this is a lesion.
        estimate = closer.with_presence((estimate.verdict.presence + closer.verdict.presence) / 2)
    return replace(estimate, searched=(*searched, estimate.cube))
