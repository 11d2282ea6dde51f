"""From clicks or a mask to a measured lesion, which is classified if there is a model."""

from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import ErrorKind, InputError, expect
from xraycad.imaging.volume import Volume
from xraycad.imaging.volume_files import MaskOrPath, VolumeOrPath, as_mask, as_volume
from xraycad.periapical.anatomy.surroundings import Surroundings
from xraycad.periapical.classifier.model import PeriapicalModel, case_values
from xraycad.periapical.lesion import Classification, Lesion
from xraycad.periapical.segmentation.probability_map import check_k, compute_probability_map
from xraycad.periapical.segmentation.quality import (
    CUT_OFF,
    OTHER_SCAN,
    SAVED_FOR_REVIEW,
    SKIPS_SLICE,
    is_cut_off,
    is_of_other_scan,
    skips_missing_slice,
)
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest
from xraycad.periapical.segmentation.seeds import MAX_SPHERE_VOXELS, Seeds
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method
from xraycad.study.training.acquisition import Acquisition
from xraycad.threads import on_one_thread

ModelSource = PeriapicalModel | str | PathLike[str] | None

# The perturbations of the seeds: a direction for the centre, and a sign for each radius.
_PERTURBATIONS = (
    ((1, 1, 1), 1, 1),
    ((1, -1, -1), 1, -1),
    ((-1, 1, -1), -1, 1),
    ((-1, -1, 1), -1, -1),
)
_CENTRE_ERROR, _RADIUS_ERROR = 0.1, 0.2


def segment(
    volume: VolumeOrPath,
    center: ArrayLike,
    inner: float | None = None,
    outer: float | None = None,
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
    """Segment and measure a lesion from one point in it, and optionally two radii.

    Args:
        volume: the scan, or its path.
        center: a point in the lesion, as (x, y, z) in LPS mm.
        inner: the radius in mm of a sphere that lies inside the lesion. By default it is found.
        outer: the radius in mm of a sphere that encloses the lesion. By default it is found. The
            sphere may extend beyond the scan.
        inside: more points that belong to the lesion, with shape (n, 3) in LPS mm.
        outside: points that do not belong to the lesion, in the same form.
        method: "default" or "paper".
        k: the threshold on the likelihood ratio. A larger k gives a smaller segmentation.
        model: a `PeriapicalModel`, the path of its file, or "demo". The model uses its own method
            and k to classify. It never changes the returned segmentation.
        scanner: the name of the device, as it was given in training. It is needed if the file does
            not name its device.
        sensitivity: whether to measure how much other clicks would change the volume.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The lesion. Check its `status` before you use its measurements.

    Raises:
        InputError: if the scan, the seeds or the model cannot be used.
        SolverError: if the random walker does not converge.

    References:
        Okada et al., Medical Physics 42(4), 2015. Grady, IEEE TPAMI 28(11), 2006.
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


@on_one_thread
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
    """Segment and measure a lesion from seeds that are in an object or a file.

    Args:
        volume: the scan, or its path.
        seeds: a `Seeds` object, or the path of a .mrk.json or .fcsv file with the clicks.
        method: see `segment`.
        k: see `segment`.
        model: see `segment`.
        scanner: see `segment`.
        sensitivity: see `segment`.
        progress: see `segment`.

    Returns:
        The lesion. Check its `status` before you use its measurements.

    Raises:
        InputError: if the scan, the seeds or the model cannot be used.
        SolverError: if the random walker does not converge.
    """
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
    lesion = replace(lesion, surroundings=Surroundings.read(volume, lesion.mask))
    if model:
        own = probability_map
        if model.method is not method:
            own = compute_probability_map(roi, model.method, progress)
        # The model's k need not give a true volume, so its segmentation is judged at k = 1.
        classified = replace(
            Lesion.from_probability_map(own, 1), mask=own.threshold(model.k_to_use)
        )
        lesion = replace(lesion, classification=_classify(model, classified, scanner))
    if sensitivity:
        lesion = with_sensitivity(lesion, volume, part_of(progress, share, 1))
    return lesion


@on_one_thread
def measure(
    volume: VolumeOrPath, mask: MaskOrPath, *, model: ModelSource = None, scanner: str = ""
) -> Lesion:
    """Measure a lesion from an existing mask, and classify it if there is a model.

    Args:
        volume: the scan, or its path.
        mask: the segmentation, or its path. It is resampled if its grid differs from the scan's.
        model: a `PeriapicalModel`, the path of its file, or "demo".
        scanner: see `segment`.

    Returns:
        The lesion. Its `k` and its `probability_map` are None.

    Raises:
        InputError: if a file cannot be read, or if the mask is empty or lies outside the scan.
    """
    volume, mask = as_volume(volume), as_mask(mask)
    model = None if model is None else PeriapicalModel.load(model)
    if not mask.voxels.any():
        raise InputError("The mask is empty.")
    mask = volume.placed(mask).tight()
    box = volume.grid.box_around(mask.grid.corners_lps(), radius_mm=2)
    size = np.prod([part.stop - part.start for part in box], dtype=float)
    if size > 2 * MAX_SPHERE_VOXELS:
        raise InputError(
            f"The box around the mask is larger than the limit of {2 * MAX_SPHERE_VOXELS:,} "
            "voxels.",
            ErrorKind.TOO_LARGE,
        )
    if min(part.stop - part.start for part in box) < 2:
        raise InputError("The mask lies outside the scan.", ErrorKind.OUTSIDE_SCAN)
    scan = volume.cropped(box)
    placed = mask.on(scan.grid).tight()
    if not placed.voxels.any():
        raise InputError(
            "The mask lies outside the scan, or it is smaller than one voxel.",
            ErrorKind.OUTSIDE_SCAN,
        )
    review_reasons = scan.review_reasons
    if is_cut_off(placed, scan, volume.grid):
        review_reasons += (CUT_OFF,)
    if mask.needs_review:
        review_reasons += (SAVED_FOR_REVIEW,)
    if skips_missing_slice(placed, scan):
        review_reasons += (SKIPS_SLICE,)
    lesion = Lesion(placed, scan, review_reasons, surroundings=Surroundings.read(volume, placed))
    if not np.isfinite(list(lesion.features.values())).all():
        raise InputError("The scan has NaN or infinite values inside the mask.")
    if is_of_other_scan(mask, lesion.features):
        lesion = replace(lesion, segmentation_reasons=(*review_reasons, OTHER_SCAN))
    return replace(lesion, classification=_classify(model, lesion, scanner)) if model else lesion


def _classify(model: PeriapicalModel, lesion: Lesion, scanner: str) -> Classification:
    values = case_values(lesion.features, lesion.volume_mm3)
    acquisition = Acquisition.of(lesion.scan, lesion.scan.grid.spacing_mm, scanner)
    review_reasons = lesion.segmentation_reasons + model.review_reasons_for(values, acquisition)
    features = values[None, :-1]
    return Classification(
        model,
        values,
        float(model.weak_learners.margin(features)[0]),
        float(model.probability(features)[0]),
        review_reasons,
    )


def perturbed_seeds(lesion: Lesion) -> list[Seeds]:
    """Other seeds: the centre moves by 10% of the lesion's radius, and the radii by 20%."""
    seeds, grid = lesion.seeds, lesion.scan.grid
    if seeds is None:
        return []
    shift_mm = _CENTRE_ERROR * (lesion.volume_mm3 * 3 / 4 / np.pi) ** (1 / 3) / np.sqrt(3)
    axes = grid.kji_to_lps[:3, :3] / grid.spacing_mm
    return [
        seeds.perturbed(
            shift_mm * axes @ toward, 1 + _RADIUS_ERROR * inner, 1 + _RADIUS_ERROR * outer
        )
        for toward, inner, outer in _PERTURBATIONS
    ]


def with_sensitivity(
    lesion: Lesion, volume: Volume, progress: Progress = ignore_progress
) -> Lesion:
    """Add the largest change of volume that any valid `perturbed_seeds` cause."""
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
        changes.append(abs(probability_map.threshold(lesion.k or 1).volume_mm3 - lesion.volume_mm3))
    return replace(lesion, sensitivity_mm3=max(changes, default=None))
