"""From clicks or a mask to a measured, and with a model classified, lesion."""

from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError, expect
from xraycad.imaging.volume import Volume
from xraycad.imaging.volume_files import MaskOrPath, VolumeOrPath, as_mask, as_volume
from xraycad.periapical.classifier.model import PeriapicalModel, case_values
from xraycad.periapical.lesion import Classification, Lesion
from xraycad.periapical.segmentation.probability_map import check_k, compute_probability_map
from xraycad.periapical.segmentation.quality import CUT_OFF, is_cut_off
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest
from xraycad.periapical.segmentation.seeds import MAX_SPHERE_VOXELS, Seeds
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method
from xraycad.study.training.acquisition import Acquisition

ModelSource = PeriapicalModel | str | PathLike[str] | None

# A careful user's other tries: a direction for the centre, and a sign for each radius.
_OTHER_TRIES = (
    ((1, 1, 1), 1, 1),
    ((1, -1, -1), 1, -1),
    ((-1, 1, -1), -1, 1),
    ((-1, -1, 1), -1, -1),
)
_CENTRE_SLIP, _RADIUS_SLIP = 0.1, 0.2


def segment(
    volume: VolumeOrPath,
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
    seeds = Seeds.of(center, inner, outer, inside, outside)
    return segment_from_seeds(
        volume,
        seeds,
        method=method,
        k=k,
        model=model,
        scanner=scanner,
        sensitivity=sensitivity,
        progress=progress,
    )


def segment_from_seeds(
    volume: VolumeOrPath,
    seeds: Seeds | str | PathLike[str],
    *,
    method: str | None = None,
    k: float = 1.0,
    model: ModelSource = None,
    scanner: str = "",
    sensitivity: bool = False,
    progress: Progress = ignore_progress,
) -> Lesion:
    """`segment`, for clicks that are at hand as one object."""
    expect(seeds, Seeds | str | PathLike, "The seeds must be a Seeds object or a path")
    if not isinstance(seeds, Seeds):
        seeds = Seeds.read(seeds)
    method = Method(method or Method.DEFAULT)
    check_k(k)
    model = None if model is None else PeriapicalModel.load(model)
    volume = as_volume(volume)
    roi = RegionOfInterest.read(volume, seeds)
    share = 0.2 if sensitivity else 1
    probability_map = compute_probability_map(roi, method, part_of(progress, 0, share))
    lesion = Lesion.from_probability_map(probability_map, k)
    if model:
        own = (
            probability_map
            if model.method is method
            else compute_probability_map(roi, model.method, progress)
        )
        lesion = replace(
            lesion,
            classification=_classify(
                model, Lesion.from_probability_map(own, model.k or 1), scanner
            ),
        )
    if sensitivity:
        lesion = with_sensitivity(lesion, volume, part_of(progress, share, 1))
    return lesion


def measure(
    volume: VolumeOrPath, mask: MaskOrPath, *, model: ModelSource = None, scanner: str = ""
) -> Lesion:
    """Measure an outline from anywhere, on any grid, and with a model classify it."""
    volume, mask = as_volume(volume), as_mask(mask)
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
    review_reasons = scan.review_reasons
    if is_cut_off(placed, scan, volume.grid):
        review_reasons += (CUT_OFF,)
    lesion = Lesion(placed, scan, review_reasons)
    if not np.isfinite(list(lesion.features.values())).all():
        raise InputError("The scan holds NaN or infinite values within the mask.")
    return replace(lesion, classification=_classify(model, lesion, scanner)) if model else lesion


def _classify(model: PeriapicalModel, lesion: Lesion, scanner: str) -> Classification:
    values = case_values(lesion.features, lesion.volume_mm3)
    acquisition = Acquisition.of(lesion.scan, lesion.scan.grid.spacing_mm, scanner)
    review_reasons = lesion.segmentation_reasons + model.review_reasons_for(values, acquisition)
    features = values[None, :-1]
    return Classification(
        model,
        float(model.weak_learners.margin(features)[0]),
        float(model.probability(features)[0]),
        review_reasons,
    )


def perturbed_seeds(lesion: Lesion) -> list[Seeds]:
    """Its clicks, with the centre off by a tenth of its radius and the radii by a fifth."""
    if lesion.probability_map is None:
        return []
    seeds, grid = lesion.probability_map.roi.seeds, lesion.scan.grid
    slip_mm = _CENTRE_SLIP * (lesion.volume_mm3 * 3 / 4 / np.pi) ** (1 / 3) / np.sqrt(3)
    axes = grid.kji_to_lps[:3, :3] / grid.spacing_mm
    return [
        seeds.perturbed(slip_mm * axes @ toward, 1 + _RADIUS_SLIP * inner, 1 + _RADIUS_SLIP * outer)
        for toward, inner, outer in _OTHER_TRIES
    ]


def with_sensitivity(
    lesion: Lesion, volume: Volume, progress: Progress = ignore_progress
) -> Lesion:
    """With the largest change of volume over the valid `perturbed_seeds`."""
    changes, tries = [], perturbed_seeds(lesion)
    for n, seeds in enumerate(tries):
        assert lesion.probability_map
        try:
            roi = RegionOfInterest.read(volume, seeds)
        except InputError:
            continue
        probability_map = compute_probability_map(
            roi,
            lesion.probability_map.method,
            part_of(progress, n / len(tries), (n + 1) / len(tries)),
        )
        changes.append(
            abs(probability_map.threshold(lesion.k or 1)[0].volume_mm3 - lesion.volume_mm3)
        )
    return replace(lesion, sensitivity_mm3=max(changes, default=None))
