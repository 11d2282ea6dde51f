"""From clicks or a mask to a measured, and with a model classified, lesion."""

from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError, expect
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.classifier.model import PeriapicalModel, case_values
from xraycad.periapical.lesion import Lesion, Vote
from xraycad.periapical.segmentation.probability_map import check_k, solve_walk
from xraycad.periapical.segmentation.quality import CUT_OFF, is_cut_off
from xraycad.periapical.segmentation.region_of_interest import Site
from xraycad.periapical.segmentation.seeds import MAX_SPHERE_VOXELS, Clicks
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method
from xraycad.study.training.acquisition import Acquisition

ModelSource = PeriapicalModel | str | PathLike[str] | None
SCAN_RULE = "A scan must be a Volume, as read_volume gives"
MASK_RULE = "A mask must be a Mask, such as lesion.mask"

# A careful user's other tries: a direction for the centre, and a sign for each radius.
_OTHER_TRIES = (
    ((1, 1, 1), 1, 1),
    ((1, -1, -1), 1, -1),
    ((-1, 1, -1), -1, 1),
    ((-1, -1, 1), -1, -1),
)
_CENTRE_SLIP, _RADIUS_SLIP = 0.1, 0.2


def segment(
    volume: Volume,
    center: ArrayLike,
    inner: float,
    outer: float,
    *,
    inside: ArrayLike = (),
    outside: ArrayLike = (),
    method: str | None = None,
    k: float = 1.0,
    model: ModelSource = None,
    scanner: str = "",
    sensitivity: bool = False,
    progress: Progress = ignore_progress,
) -> Lesion:
    """Outline and measure a lesion.

    Args:
        volume: the scan.
        center: a point in the lesion, in LPS mm.
        inner: radius in mm of a sphere within the lesion.
        outer: radius in mm of a sphere around it, which may leave the scan.
        inside: further points that belong to the lesion.
        outside: points that do not.
        method: "default" or "paper".
        k: the likelihood ratio to cut at; a larger one gives a smaller outline.
        model: a model, its file, or "demo". It classifies by its own method and k, and never
            changes the outline or the volume.
        scanner: the device's name as the model knows it, for a file that names none.
        sensitivity: also find how much other careful clicks would change the volume.
        progress: told the share done; may raise to cancel.
    """
    clicks = Clicks.of(center, inner, outer, inside, outside)
    return outline(
        volume,
        clicks,
        method=method,
        k=k,
        model=model,
        scanner=scanner,
        sensitivity=sensitivity,
        progress=progress,
    )


def outline(
    volume: Volume,
    clicks: Clicks,
    *,
    method: str | None = None,
    k: float = 1.0,
    model: ModelSource = None,
    scanner: str = "",
    sensitivity: bool = False,
    progress: Progress = ignore_progress,
) -> Lesion:
    """`segment`, for clicks that are at hand as one object."""
    expect(volume, Volume, SCAN_RULE)
    expect(clicks, Clicks, "The clicks must be a Clicks")
    method = Method(method or Method.DEFAULT)
    check_k(k)
    model = None if model is None else PeriapicalModel.load(model)
    site = Site.read(volume, clicks)
    share = 0.2 if sensitivity else 1
    walk = solve_walk(site, method, part_of(progress, 0, share))
    lesion = Lesion.cut(walk, k)
    if model:
        own = walk if model.method is method else solve_walk(site, model.method, progress)
        lesion = replace(lesion, vote=_vote(model, Lesion.cut(own, model.k or 1), scanner))
    if sensitivity:
        lesion = with_sensitivity(lesion, volume, part_of(progress, share, 1))
    return lesion


def measure(volume: Volume, mask: Mask, *, model: ModelSource = None, scanner: str = "") -> Lesion:
    """Measure an outline from anywhere, on any grid, and with a model classify it."""
    expect(volume, Volume, SCAN_RULE)
    expect(mask, Mask, MASK_RULE)
    model = None if model is None else PeriapicalModel.load(model)
    if not mask.voxels.any():
        raise InputError("The mask is empty.")
    mask = volume.placed(mask).tight()
    box = volume.grid.box_around(mask.grid.corners_lps(), radius_mm=2)
    size = np.prod([part.stop - part.start for part in box], dtype=float)
    if size > 2 * MAX_SPHERE_VOXELS:
        raise InputError(f"The mask spans past the limit of {2 * MAX_SPHERE_VOXELS:,} voxels.")
    if min(part.stop - part.start for part in box) < 2:
        raise InputError("The mask lies outside the scan.")
    scan = volume.cropped(box)
    placed = mask.on(scan.grid).tight()
    if not placed.voxels.any():
        raise InputError("The mask lies outside the scan, or is smaller than its voxels.")
    lesion = Lesion(placed, scan, scan.doubts + (CUT_OFF,) * is_cut_off(placed, scan, volume.grid))
    if not np.isfinite(list(lesion.features.values())).all():
        raise InputError("The scan holds NaN or infinite values within the mask.")
    return replace(lesion, vote=_vote(model, lesion, scanner)) if model else lesion


def _vote(model: PeriapicalModel, lesion: Lesion, scanner: str) -> Vote:
    values = case_values(lesion.features, lesion.volume_mm3)
    acquisition = Acquisition.of(lesion.scan, lesion.scan.grid.spacing_mm, scanner)
    doubts = lesion.doubts + model.doubts_about(values, acquisition)
    features = values[None, :-1]
    return Vote(
        model, float(model.rules.margin(features)[0]), float(model.probability(features)[0]), doubts
    )


def other_tries(lesion: Lesion) -> list[Clicks]:
    """Its clicks, with the centre off by a tenth of its radius and the radii by a fifth."""
    if lesion.walk is None:
        return []
    clicks, grid = lesion.walk.site.clicks, lesion.scan.grid
    slip_mm = _CENTRE_SLIP * (lesion.volume_mm3 * 3 / 4 / np.pi) ** (1 / 3) / np.sqrt(3)
    axes = grid.kji_to_lps[:3, :3] / grid.spacing_mm
    return [
        clicks.nudged(slip_mm * axes @ toward, 1 + _RADIUS_SLIP * inner, 1 + _RADIUS_SLIP * outer)
        for toward, inner, outer in _OTHER_TRIES
    ]


def with_sensitivity(
    lesion: Lesion, volume: Volume, progress: Progress = ignore_progress
) -> Lesion:
    """With the largest change of volume over `other_tries`, but for those that would be refused."""
    changes, tries = [], other_tries(lesion)
    for n, clicks in enumerate(tries):
        assert lesion.walk
        try:
            site = Site.read(volume, clicks)
        except InputError:
            continue
        walk = solve_walk(
            site, lesion.walk.method, part_of(progress, n / len(tries), (n + 1) / len(tries))
        )
        changes.append(abs(walk.outline(lesion.k or 1)[0].volume_mm3 - lesion.volume_mm3))
    return replace(lesion, sensitivity_mm3=max(changes, default=None))
