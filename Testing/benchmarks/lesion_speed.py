"""How fast a lesion is segmented."""

from functools import partial

import numpy as np
import peers
import pyamg
from measuring import amount, few, row, timed

from lesion_cases import ball, dice
from references import exact_random_walk
from xraycad import periapical
from xraycad.imaging.volume import Mask
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest

LOW_BETA, HIGH_BETA = 1 / (2 * 70**2), 1 / (2 * 35**2)
MODES = ("cg_j", "cg", "cg_mg")


def _ball(side):
    case = ball(side, radius=side / 4, seed=1)
    return case, peers.seed_labels(case.volume.grid, case.clicks)


def _to_rounding(matrix, source):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    multigrid = pyamg.ruge_stuben_solver(matrix, CF=("RS", {"second_pass": True}))
    return multigrid.solve(source, tol=1e-13, accel="cg", maxiter=300)


def solver():
    """The plain random walk on a noisy ball in 100³ voxels, against PyAMG run to 1e-13."""
    case, labels = _ball(amount(100, 40))
    image, seeds = case.volume.voxels, (labels == 1, labels == 2)
    row("", "seconds", "largest error", "ours is")
    for width, beta in ((70, LOW_BETA), (35, HIGH_BETA)):
        exact = exact_random_walk(image, *seeds, beta, solver=_to_rounding)
        ours_s, found = timed(partial(periapical.random_walk, image, *seeds, beta=beta))
        row(f"beta = 1/(2 * {width}²): XRayCAD", ours_s, f"{np.abs(found - exact).max():.4f}")
        for mode in MODES:
            peer_s, found = timed(partial(peers.scikit_image, image, labels, mode, beta), 3)
            error = np.abs(found - exact).max()
            row(f"  scikit-image, {mode}", peer_s, f"{error:.4f}", f"{peer_s / ours_s:.1f}x")


def _features(case, **options):
    lesion = periapical.segment_from_seeds(case.volume, case.clicks, **options)
    assert lesion.features
    return lesion


def clicks():
    """Three clicks to mask and features, with the outer sphere's box at 100³ voxels."""
    jaw = periapical.jaw_phantom(700)
    jaw = periapical.jaw_phantom(700, voxel_mm=jaw.clicks.outer_mm / 49)
    row("", "seconds", "ours is")
    for name, case in (("ball", _ball(100)[0]), ("jaw phantom", jaw)):
        scan, labels = peers.seeded(case.volume, case.clicks)
        ours_s, lesion = timed(partial(_features, case))
        row(f"{name}, {scan.grid.shape}: XRayCAD", ours_s)
        row("  a new k", timed(lambda: lesion.with_k(2).features)[0])  # noqa: B023
        baselines = {
            f"scikit-image, {mode}": partial(
                peers.scikit_image, scan.voxels, labels, mode, LOW_BETA
            )
            for mode in MODES
        } | {"FastGrowCut": partial(peers.fast_grow_cut, scan, labels)}
        for baseline, work in baselines.items():
            peer_s, _ = timed(work, 3)
            row(f"  {baseline}", peer_s, f"{peer_s / ours_s:.1f}x")


def _random_walk(image, labels, beta):
    return periapical.random_walk(image, labels == 1, labels == 2, beta=beta) > 0.5


def table_1():
    """Okada's Table I on a jaw phantom: seconds / Dice. Each peer gets its best beta of four."""
    sides, outer_mm = few((25, 50, 75, 100), 1), periapical.jaw_phantom(700).clicks.outer_mm
    cases = [periapical.jaw_phantom(700, voxel_mm=2 * outer_mm / (side - 3)) for side in sides]
    row("about", *(f"{side}³" for side in sides))
    for method in (peers.normalized_cut, peers.graph_cut, _random_walk):
        cells = []
        for case in cases:
            (scan, labels), grey = (
                peers.seeded(case.volume, case.clicks),
                RegionOfInterest.read(case.volume, case.clicks).normalised_sphere()[1],
            )
            runs = [timed(partial(method, grey, labels, beta), 1) for beta in (3, 10, 30, 90)]
            score, time_s = max((dice(Mask(f, scan.grid), case.lesion), s) for s, f in runs)
            cells.append(f"{time_s:.3f} / {score:.2f}")
        row(method.__name__.replace("_", " ").strip(), *cells)
    runs = [(timed(partial(_features, case), 3), case.lesion) for case in cases]
    row("default", *(f"{s:.3f} / {dice(found.mask, truth):.2f}" for (s, found), truth in runs))
