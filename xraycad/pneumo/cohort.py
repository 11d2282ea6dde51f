"""Measuring a sheet's radiographs at one working pixel size, chosen from the cohort."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from xraycad.errors import InputError
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph
from xraycad.pneumo.batch import outcome_of
from xraycad.pneumo.classifier.model import COARSER_BY
from xraycad.pneumo.features.copies import training_copies
from xraycad.pneumo.features.opacities import Opacities
from xraycad.pneumo.features.texture import measure_texture
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.chest import find_chest
from xraycad.pneumo.pipeline import measure, too_coarse
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.progress import Progress, part_of
from xraycad.status import Method, Status
from xraycad.study.batch.runner import Job, Workers, run_batch
from xraycad.study.batch.store import Outcome, Store
from xraycad.study.io.rows import FINGERPRINT
from xraycad.study.training.cohort import (
    Case,
    Cohort,
    Exclusions,
    check_class_sizes,
    labels_and_patients,
)

CLASSES = ("negative", "positive")
FINEST_WORKING_PIXEL_MM = 0.2
_SURVEYED = 48
_SURVEY_SPEED = 10  # it only finds the lungs


def measure_cohort(
    images: Sequence[ImageReadings],
    exclusions: Exclusions,
    store: Store,
    method: Method,
    pixel_size_mm: float | None,
    workers: Workers,
    progress: Progress,
) -> tuple[Cohort, float]:
    """Return the cohort and its working pixel size.

    A case's values are the features of its image, followed by those of its processed copies.
    """
    cases = read_cases(images, pixel_size_mm)
    check_class_sizes(*labels_and_patients(cases), CLASSES, exclusions)

    def run(work: partial[Outcome], some: Sequence[Case], progress: Progress) -> list[str]:
        settings, jobs = [work.func.__name__, work.args], [case.job for case in some]
        return run_batch(store, work, settings, jobs, workers, progress)

    def sizes_mm(keys: Sequence[str]) -> NDArray[Any]:
        return np.array([store.cell(key, "pixel_size_mm") for key in keys], float)

    by_file = sorted(cases, key=lambda case: case.job.reads)
    survey = by_file[:: -(-len(cases) // _SURVEYED)]
    share = len(survey) / (len(survey) + _SURVEY_SPEED * len(cases))
    surveyed = run(partial(_survey_file, method), survey, part_of(progress, 0, share))
    working_mm = working_pixel_mm(sizes_mm(surveyed))
    keys = run(partial(_measure_file, method, working_mm), cases, part_of(progress, share, 1))
    _refuse_resolution_by_class(sizes_mm(keys), labels_and_patients(cases)[0])
    return Cohort.collect(cases, keys, store, CLASSES, exclusions), working_mm


def read_cases(images: Sequence[ImageReadings], pixel_size_mm: float | None = None) -> list[Case]:
    """The images that have a final reading. A job's arguments end with those of `read_files`."""
    return [
        Case(
            image.row,
            bool(image.final.positive),
            _job(image, pixel_size_mm),
            image.scanner,
            image.rows[1:],
            max(row[FINGERPRINT] for row in image.rows),
        )
        for image in images
        if image.final is not None
    ]


def _job(image: ImageReadings, pixel_size_mm: float | None) -> Job:
    if image.pixel_size_mm is not None:
        pixel_size_mm = image.pixel_size_mm
    reads = (image.path, image.lungs) if image.lungs else (image.path,)
    return Job((image.inverted, image.path, image.lungs, pixel_size_mm), reads)


def read_files(
    path: Path, lungs: Path | None, pixel_size_mm: float | None
) -> tuple[Radiograph, NDArray[np.uint8] | None]:
    """Read a radiograph, and the user's lungs if there are any."""
    radiograph = read_radiograph(path, pixel_size_mm=pixel_size_mm)
    return radiograph, read_lung_mask(lungs, radiograph) if lungs else None


def _survey_file(method: Method, inverted: bool | None, *source: Any) -> Outcome:
    radiograph, lungs = read_files(*source)
    chest = find_chest(radiograph, method, lungs, inverted)
    return Outcome({"status": Status.OK, "pixel_size_mm": max(chest.pixel_size_mm)})


def _measure_file(
    method: Method, working_mm: float, inverted: bool | None, *source: Any
) -> Outcome:
    radiograph, lungs = read_files(*source)
    found = measure(radiograph, method, working_mm, lungs, inverted)
    outcome = outcome_of(radiograph, found, {"values": [list(found.features.values())]})
    if (pixel_mm := outcome.row.get("pixel_size_mm", 0)) > COARSER_BY * working_mm:
        refusal = {
            "status": Status.FAILED,
            "reasons": [too_coarse(pixel_mm, COARSER_BY * working_mm)],
        }
        return replace(outcome, row=outcome.row | refusal)
    if found.chest and method is Method.DEFAULT:
        # The copies depend on the pixels alone, so neither a row's order nor its class matters.
        seed = zlib.crc32(outcome.row["fingerprint"].encode())
        for copy in training_copies(LungWindow.of(radiograph.pixels, found.chest), seed):
            features = measure_texture(copy, working_mm, method, Opacities.of(copy))
            outcome.row["values"].append([float(f"{value:.5g}") for value in features.values()])
    return outcome


def working_pixel_mm(sizes_mm: NDArray[Any]) -> float:
    """The largest pixel size in the cohort without outliers, rounded up to 0.05 mm."""
    sizes_mm = sizes_mm[np.isfinite(sizes_mm)]
    if not sizes_mm.size:
        return FINEST_WORKING_PIXEL_MM
    coarsest_mm = sizes_mm[sizes_mm <= 1.25 * np.percentile(sizes_mm, 90, method="lower")].max()
    return max(FINEST_WORKING_PIXEL_MM, float(np.ceil(20 * coarsest_mm - 0.05)) / 20)


def _refuse_resolution_by_class(sizes_mm: NDArray[Any], labels: NDArray[Any]) -> None:
    """Refuse classes of different pixel size, or a model would learn the resampling."""
    groups = [sizes_mm[(labels == label) & np.isfinite(sizes_mm)] for label in (False, True)]
    if min(map(len, groups)) == 0:
        return
    negative, positive = (float(np.exp(np.log(group).mean())) for group in groups)
    if (
        max(negative, positive) > 1.1 * min(negative, positive)
        and stats.mannwhitneyu(*groups).pvalue < 0.01
    ):
        raise InputError(
            f"The resolution differs by class. The pixels measure {positive:.2g} mm in the "
            f"positive images and {negative:.2g} mm in the negative images. A model would learn "
            "this difference instead of the disease. Use images of similar resolution in both "
            "classes."
        )
