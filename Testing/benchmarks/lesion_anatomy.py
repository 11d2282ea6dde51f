"""How right a lesion's direction, extents and cortical plate are.

XRAYCAD_PART=calibration gives the cases that the method was developed on: other seeds, and the
right side of the real CBCT. The simple jaws were not used to choose anything. The true extents are
those of the true mask along the true axes of the jaw.
"""

import time
from typing import NamedTuple
from unittest import mock

import numpy as np
from lesion_sets import CAVITIES, JAWS, PART, seeds
from measuring import few, folder, row
from scipy import ndimage, spatial
from scipy.spatial.transform import Rotation

import real_jaw
import realistic_jaws
from xraycad import Volume, periapical
from xraycad.imaging.volume import Mask
from xraycad.periapical import phantom
from xraycad.periapical.anatomy.measurements import Anatomy, extents_mm
from xraycad.periapical.anatomy.surface import border_centres_lps, surface_lps
from xraycad.periapical.anatomy.surroundings import Surroundings
from xraycad.periapical.features import largest_diameter_mm, periapical_index

HOLE_MM = 0.05  # A thinner plate counts as perforated.


class Case(NamedTuple):
    volume: Volume
    lesion: Mask
    clicks: periapical.Seeds
    axes: np.ndarray  # The rows are buccolingual, mesiodistal and coronoapical, in LPS.
    plate_mm: float  # NaN where it is not known


def _zeros_lps(field, grid):
    """The points between voxels where a field changes its sign."""
    points = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before = np.argwhere(np.diff(field < 0, axis=axis))
        here, there = field[tuple(before.T)], field[tuple((before + step).T)]
        points.append(before + (here / (here - there))[:, None] * step)
    return grid.to_lps(np.vstack(points))


def _jaw_with_lesion_at_cheek(rng, *arguments, draw=realistic_jaws._jaw):
    """Move the lesion against the buccal plate, as perforations are otherwise rare."""
    jaw = draw(rng, *arguments)
    if jaw.kind != "cap":
        u, _, w = jaw.center
        v = np.arange(0, 20, 0.1)
        body = realistic_jaws._bone_shapes(jaw, np.array([0 * v + u, v, 0 * v + w]))[0]
        jaw.center[1] = float(v[np.argmax(body > 0)] - rng.uniform(0.4, 1.1) * jaw.radii[1])
        jaw.cortex = rng.choice(["thinned", "expanded", "perforated"], p=[0.2, 0.2, 0.6])
    return jaw


def at_cheek(seed):
    with mock.patch.object(realistic_jaws, "_jaw", _jaw_with_lesion_at_cheek):
        return realistic(seed + 5000)


def realistic(seed):
    with mock.patch.object(realistic_jaws, "_shapes", wraps=realistic_jaws._shapes) as spy:
        case = realistic_jaws.realistic_jaw(seed)
    jaw, scanner, *_ = arguments = spy.call_args.args
    _, near, (_, _, body, sinus, *_), lesion, _ = realistic_jaws._shapes(*arguments)
    fields = np.full((2, np.prod(scanner.grid.shape)), 9.0)
    fields[:, near] = np.maximum(body, -sinus), lesion
    outside, lesion = fields.reshape(2, *scanner.grid.shape)
    wall, outer = _zeros_lps(lesion, scanner.grid), _zeros_lps(outside, scanner.grid)
    plate_mm = spatial.KDTree(outer).query(wall)[0].min() if len(outer) else np.nan
    if ndimage.map_coordinates(outside, scanner.grid.to_kji(wall).T, order=1).max() > -HOLE_MM:
        plate_mm = 0
    return Case(case.volume, case.lesion, case.clicks, jaw.to_lps.T[[1, 0, 2]], plate_mm)


def simple(seed):
    rng, pose = np.random.default_rng([seed, 4301]), np.eye(4)
    angles = rng.uniform(0, 360), *rng.uniform(-15, 15, 2)
    pose[:3, :3] = Rotation.from_euler("ZXY", angles, degrees=True).as_matrix()
    case = periapical.jaw_phantom(seed, voxel_mm=(0.3, 0.2, 0.4)[seed % 3], pose=pose)
    grid = case.volume.grid
    jaw = phantom._Jaw(grid.moved(np.linalg.inv(pose)), np.random.default_rng([seed, 2015]))
    wall = surface_lps(case.lesion.tight())
    plate_mm = spatial.KDTree(_zeros_lps(jaw.depth_mm, grid)).query(wall)[0].min()
    if ndimage.map_coordinates(jaw.depth_mm, grid.to_kji(wall).T, order=1).min() < HOLE_MM:
        plate_mm = 0
    return Case(case.volume, case.lesion, case.clicks, pose[:3, :3].T[[1, 0, 2]], plate_mm)


def real(seed):
    """The direction is that of a curve through the model-labelled roots of the same jaw."""
    case = real_jaw.cavity(folder("XRAYCAD_CBCT"), seed)
    site = real_jaw.SITES[seed % len(real_jaw.SITES)]
    arch = [other for other in real_jaw.SITES if (other.name < "3") == (site.name < "3")]
    roots = real_jaw.GRID.to_lps([other.section_kji for other in arch])[:, :2]
    middle = (roots.min(axis=0) + roots.max(axis=0)) / 2
    x, y = (roots - (middle[0], roots[:, 1].max())).T
    angles = np.arctan2(x, -y)
    radius = np.polynomial.Polynomial.fit(angles, np.hypot(x, y), 4)
    ends = angles[arch.index(site)] + np.array([-0.01, 0.01])
    along = np.append(np.diff(radius(ends) * [np.sin(ends), -np.cos(ends)]), 0)
    along /= np.linalg.norm(along)
    axes = np.array([np.cross([0, 0, 1], along), along, [0, 0, 1]])
    return Case(case.volume, case.lesion, case.clicks, axes, np.nan)


def real_seeds(part):
    quadrants = "14" if part == "calibration" else "23"
    sites = real_jaw.SITES
    first = seeds(87, part).start
    return few(
        (n for n in range(first, first + 87) if sites[n % len(sites)].name[0] in quadrants), 1
    )


def compared(case, mask):
    """The measurements of one mask against the truth. An unknown value is NaN."""
    start = time.perf_counter()
    surroundings = Surroundings.read(case.volume, mask)
    read = time.perf_counter()
    found = Anatomy.of(surroundings, mask)
    done = time.perf_counter()
    true_mm = extents_mm(border_centres_lps(case.lesion), case.lesion.grid, case.axes)
    cosine = abs(case.axes[1] @ (found.mesiodistal_lps or np.full(3, np.nan)))
    level_cosine = cosine / np.hypot(*case.axes[1, :2])
    lengths_mm = np.array([found.buccolingual_mm, found.mesiodistal_mm, found.diagonal_mm], float)
    aligned_mm = np.ptp(border_centres_lps(mask), axis=0).max() + mask.grid.finest_mm / 2
    index = periapical_index(found.largest_mm)
    errors_mm = np.abs(lengths_mm - true_mm)
    return {
        "direction, degrees": np.degrees(np.arccos(np.minimum(cosine, 1))),
        "direction seen from above, degrees": np.degrees(np.arccos(np.minimum(level_cosine, 1))),
        "buccolingual, mm": errors_mm[0],
        "mesiodistal, mm": errors_mm[1],
        "diagonal, mm": errors_mm[2],
        "plate, mm": np.array(found.thinnest_plate_mm, float) - case.plate_mm,
        "true plate": case.plate_mm,
        "perforation": np.array(found.perforation, float),
        "the truth": index != periapical_index(max(true_mm)),
        "axis-aligned": index != periapical_index(aligned_mm),
        "3D diameter": index != periapical_index(largest_diameter_mm(mask)),
        "read, ms": 1000 * (read - start),
        "measure, ms": 1000 * (done - read),
    }


def report(name, results):
    columns = {key: np.array([result[key] for result in results]) for key in results[0]}
    true_mm, called = columns["true plate"], columns["perforation"]
    print(f"\n  {len(results)} {name}")
    row("absolute error", "unknown", "median", "90%", "largest")
    columns["plate, mm"] = columns["plate, mm"][true_mm > 0]
    for key in list(columns)[:6]:
        errors = np.abs(columns[key][np.isfinite(columns[key])])
        if errors.size:
            unknown = f"{len(columns[key]) - errors.size} of {len(columns[key])}"
            row(f"  {key}", unknown, *np.percentile(errors, [50, 90, 100]))
    row("perforation", "True", "False", "unknown")
    groups = {"perforated": true_mm == 0, "intact": true_mm > 0, "no truth": np.isnan(true_mm)}
    for group, own in groups.items():
        if own.any():
            counts = (called[own] == 1).sum(), (called[own] == 0).sum(), np.isnan(called[own]).sum()
            row(f"  {group}", *counts)
    others = "the truth", "axis-aligned", "3D diameter"
    row("the index differs from", *others)
    row("", *(columns[key].sum() for key in others))
    for key in ("read, ms", "measure, ms"):
        row(f"{key}: median, largest", *np.percentile(columns[key], [50, 100]))


def anatomy():
    """The direction, the extents and the plate, with the true mask and with our segmentation."""
    sets = {
        JAWS: map(realistic, seeds(80, PART)),
        f"{JAWS} with the lesion at the cheek": map(at_cheek, seeds(60, PART)),
        "simple jaws": map(simple, seeds(60, PART)),
        CAVITIES: map(real, real_seeds(PART)),
    }
    for name, cases in sets.items():
        true, own, ok = [], [], []
        for case in cases:
            lesion = periapical.segment_from_seeds(case.volume, case.clicks)
            true.append(compared(case, case.lesion))
            own.append(compared(case, lesion.mask))
            ok += own[-1:] * (lesion.status == "ok")
        report(f"{name}, true mask", true)
        report(f"{name}, our segmentation", own)
        if ok:
            report(f"{name}, our segmentation where it is ok", ok)
