"""Training examples: a subject is scanned, and a more or less careless user marks it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from lesion_simulator.fields import Subject, log_uniform
from lesion_simulator.jaws import simulate_jaw
from lesion_simulator.real_tumours import varied
from lesion_simulator.scanner import any_scan, cone_beam_scan, with_edge
from lesion_simulator.tissues import simulate_tissue
from xraycad.errors import InputError
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.separable import Field, Flags
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.network_input import Cube, network_input
from xraycad.periapical.segmentation.seeds import Seeds

EXAMPLES_PER_SUBJECT = 6
_LEAST_VOXELS = 25


@dataclass(frozen=True)
class Example:
    """The network's input, and the answers that it must learn.

    Attributes:
        grey: see `network_input`.
        marks: see `network_input`.
        truth: the share of each cell that is lesion.
        size: the volume of the whole lesion in cells, also beyond the cube. It is 0 with no lesion.
    """

    grey: Field
    marks: Field
    truth: Field
    size: float


def examples(rng: np.random.Generator, tumours: list[list[Subject]]) -> list[Example]:
    """Examples from one new subject. `tumours` has a list of real ones for each kind."""
    while True:
        draw = rng.random()
        if draw < 0.27 and tumours:
            kind = tumours[rng.integers(len(tumours))]
            pairs = [varied(kind[rng.integers(len(kind))], rng) for _ in range(2)]
        elif draw < 0.36:
            subject = simulate_tissue(rng)
            pairs = [(subject, any_scan(subject, rng)) for _ in range(2)]
        else:
            subject = simulate_jaw(rng)
            pairs = [(subject, cone_beam_scan(subject, rng)) for _ in range(2)]
        try:
            return [
                example
                for subject, volume in pairs
                for example in _User(subject, volume, rng).examples(EXAMPLES_PER_SUBJECT // 2)
            ]
        except InputError:  # too little of the lesion is left, or the scan is flat
            continue


class _Target:
    """A mask that someone clicks on."""

    def __init__(self, flags: Flags, grid: Grid) -> None:
        if flags.sum() < _LEAST_VOXELS:
            raise InputError("The target is too small.")
        self.mask = mask = Mask(flags, grid).tight()
        depth_mm = ndimage.distance_transform_edt(np.pad(mask.voxels, 1), grid.spacing_mm)
        self.depth_mm = depth_mm[1:-1, 1:-1, 1:-1][mask.voxels]
        self.points_lps = mask.grid.to_lps(np.argwhere(mask.voxels))

    def pick(self, rng: np.random.Generator, least_depth: float) -> int:
        """A voxel whose depth is at least this share of the greatest."""
        return int(rng.choice(np.flatnonzero(self.depth_mm >= least_depth * self.depth_mm.max())))

    def point(self, rng: np.random.Generator, least_depth: float) -> Floats:
        """The position of such a voxel."""
        return self.points_lps[self.pick(rng, least_depth)]

    def seeds(self, rng: np.random.Generator) -> Seeds:
        """Three clicks, from careful to plainly wrong."""
        n = self.pick(rng, rng.choice([0.9, 0.6, 0.3], p=[0.4, 0.4, 0.2]))
        centre = self.points_lps[n]
        reach_mm = np.linalg.norm(self.points_lps - centre, axis=1).max()
        inner = rng.uniform(0.35, 1) if rng.random() < 0.8 else log_uniform(rng, 0.1, 1.5)
        outer = rng.uniform(1, 1.6) if rng.random() < 0.88 else log_uniform(rng, 0.8, 2.6)
        if rng.random() < 0.05:
            outer = rng.uniform(0.55, 0.9)
        voxel_mm = self.mask.grid.finest_mm
        inner_mm = max(inner * self.depth_mm[n], voxel_mm)
        return Seeds(centre, inner_mm, max(outer * reach_mm, inner_mm + 2 * voxel_mm))


class _User:
    """Someone who looks for the lesion of a subject in one scan."""

    def __init__(self, subject: Subject, volume: Volume, rng: np.random.Generator) -> None:
        self.subject, self.volume, self.rng = subject, volume, rng
        self.lesion = subject.lesion
        if subject.site is not None and rng.random() < 0.12:
            reach_mm = float(np.ptp(subject.grid.corners_lps())) * rng.uniform(0.03, 0.3)
            self.volume, seen = with_edge(volume, reach_mm, rng)
            self.lesion = subject.lesion & Mask(seen, self.volume.grid).on(subject.grid).voxels
        self.target = _Target(self.lesion, subject.grid) if subject.lesion.any() else None

    def examples(self, count: int) -> list[Example]:
        """Several ways to mark this scan."""
        subject, rng, found = self.subject, self.rng, []
        has_changed = subject.site is not None and (subject.site != subject.lesion).any()
        for _ in range(count):
            if subject.earlier is not None and rng.random() < (0.7 if has_changed else 0.15):
                found.append(self._follow_up(subject.earlier))
            elif self.target is None or (subject.look_alikes and rng.random() < 0.16):
                found.append(self._mistake())
            else:
                found.append(self._clicks(self.target))
        return found

    def _clicks(self, target: _Target) -> Example:
        rng, grid, lesion = self.rng, self.subject.grid, self.lesion
        points: dict[bool, list[Floats]] = {True: [], False: []}
        parts = [
            part for part in self.subject.parts if _LEAST_VOXELS < part.sum() < 0.6 * lesion.sum()
        ]
        centred = target
        lobes = [part for part in parts if (part & lesion).any()]
        if lobes and rng.random() < 0.25:  # the user overlooks a lobe
            return self._shown(_Target(lesion & ~lobes[0], grid).seeds(rng), target.mask, lesion)
        if parts and rng.random() < 0.6:
            part = parts[rng.integers(len(parts))]
            wanted = rng.random() < 0.5
            points[wanted].append(_Target(part, grid).point(rng, 0.5))
            lesion = lesion | part if wanted else lesion & ~part
            target, centred = _Target(lesion, grid), _Target(lesion & ~part, grid)
        elif rng.random() < 0.12:  # points that only confirm
            points[True] += [target.point(rng, 0) for _ in range(rng.integers(3))]
            near = ndimage.binary_dilation(target.mask.voxels) & ~target.mask.voxels
            rim = target.mask.grid.to_lps(np.argwhere(near))
            points[False] += list(rng.choice(rim, rng.integers(3))) if len(rim) else []
        seeds = centred.seeds(rng)
        if centred is not target:
            reach_mm = np.linalg.norm(target.points_lps - seeds.center_lps, axis=1).max()
            seeds = replace(seeds, outer_mm=max(seeds.radii_mm[1], reach_mm * rng.uniform(1, 1.4)))
        inside, outside = (np.reshape(points[side], (-1, 3)) for side in (True, False))
        seeds = replace(seeds, inside_lps=inside, outside_lps=outside)
        return self._shown(seeds, target.mask, lesion)

    def _mistake(self) -> Example:
        """Clicks on healthy tissue."""
        subject, rng = self.subject, self.rng
        places = [flags for flags in subject.look_alikes if flags.sum() > _LEAST_VOXELS]
        flags = subject.site
        if places and (self.target or rng.random() < 0.4):
            place = places[rng.integers(len(places))]
            distance_mm = subject.grid.distance_mm(rng.normal(0, 3, 3))
            nearest = np.argwhere(place)[distance_mm[place].argmin()]
            distance_mm = subject.grid.distance_mm(subject.grid.to_lps(nearest))
            flags = place & ~subject.lesion & (distance_mm < rng.uniform(2.5, 6))
            if flags.sum() < _LEAST_VOXELS and self.target:
                return self._clicks(self.target)
            if flags.sum() < _LEAST_VOXELS:
                flags = subject.site
        assert flags is not None
        target = _Target(flags, subject.grid)
        return self._shown(target.seeds(rng), target.mask, np.zeros_like(flags))

    def _shown(self, seeds: Seeds, around: Mask, lesion: Flags) -> Example:
        """Choose a cube as the segmentation would, at its first look or at a later one."""
        rng, grid = self.rng, self.volume.grid
        cube = Cube.around_sphere(
            grid, seeds.center_lps, seeds.radii_mm[1] * rng.uniform(0.95, 1.05)
        )
        is_one_click = rng.random() < 0.35
        if rng.random() < (0.5 if is_one_click else 0.15):
            cube = self._near(around)
        elif is_one_click:
            widest_mm = 0.55 * np.ptp(self.subject.grid.corners_lps(), axis=0).max()
            narrowest_mm = min(rng.choice([0.2, 0.5]) * cube.half_mm, widest_mm)
            cube = replace(cube, half_mm=rng.uniform(narrowest_mm, widest_mm))
        if is_one_click:
            seeds = replace(seeds, inner_mm=None, outer_mm=None)
        return self._example(cube, lesion, seeds, None)

    def _follow_up(self, flags: Flags) -> Example:
        rng, lesion, site = self.rng, self.lesion, _Target(flags, self.subject.grid)
        cube = self._near(self.target.mask if self.target and rng.random() < 0.25 else site.mask)
        marrow = self.subject.look_alikes[0] & flags
        if not self.target and marrow.sum() >= _LEAST_VOXELS and rng.random() < 0.3:
            centre = _Target(marrow, self.subject.grid).point(rng, 0.5)
            cube = Cube(cube.scan_grid, centre, rng.uniform(1.8, 3.5))
        elif lesion.sum() < 0.3 * flags.sum() and rng.random() < 0.5:  # one part of the old site
            where = self.target if self.target and rng.random() < 0.7 else site
            centre = where.point(rng, 0) + rng.normal(0, 1, 3)
            cube = Cube(cube.scan_grid, centre, rng.uniform(3, 5.5))
            shown = cube.sample(lesion, self.subject.grid) * cube.covered_by(self.subject.grid)
            if shown.sum() * cube.cell_mm**3 < 1:
                lesion = np.zeros_like(lesion)
        shift = np.eye(4)
        shift[:3, 3] = rng.normal(0, 0.1, 3)  # the error of a registration
        earlier = Mask(site.mask.voxels, site.mask.grid.moved(shift))
        return self._example(cube, lesion, None, earlier)

    def _near(self, mask: Mask) -> Cube:
        cube = Cube.around_mask(self.volume.grid, mask)
        centre = cube.center_lps + self.rng.normal(0, 0.06 * cube.half_mm, 3)
        return Cube(cube.scan_grid, centre, cube.half_mm * log_uniform(self.rng, 0.8, 1.35))

    def _example(
        self, cube: Cube, lesion: Flags, seeds: Seeds | None, earlier: Mask | None
    ) -> Example:
        if not self.volume.grid.contains(cube.center_lps):
            raise InputError("The cube lies outside the scan.")
        grid = self.subject.grid
        grey, marks = network_input(self.volume, cube, seeds, earlier)
        truth = cube.sample(lesion, grid) * cube.covered_by(self.volume.grid)
        return Example(grey, marks, truth, float(lesion.sum() * grid.voxel_mm3 / cube.cell_mm**3))
