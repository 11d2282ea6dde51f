"""Processed copies of a radiograph: random ones for training, and fixed ones to test a finding."""

from collections.abc import Callable, Iterator

import numpy as np

from xraycad.imaging import processing
from xraycad.imaging.processing import PIXEL_SIZE_ERROR, Film
from xraycad.pneumo.features.window import LungWindow

TRAINING_COPIES = 4

# Each change, with its error in the pixel size. The first ones move most scores the most.
FIRST_PROBES = 3
_PROBES: tuple[tuple[Callable[[Film, float], Film], float], ...] = (
    (lambda film, mm: processing.sharpened(film, mm, 1, 1.2), 0),
    (lambda film, _: processing.compressed(processing.toned(film, 0.75, 0), 75), 0),
    (lambda film, _: processing.median_filtered(film), 0),
    (lambda film, _: film, PIXEL_SIZE_ERROR),
    (lambda film, _: film, -PIXEL_SIZE_ERROR),
    (lambda film, mm: processing.noisy(film, mm, 0.012, np.random.default_rng(0)), 0),
    (lambda film, mm: processing.enhanced(film, mm, [1.6, 1.5, 1.4, 1.2], 0.4), 0),
    (lambda film, mm: processing.denoised(processing.toned(film, 1.35, 0.3), mm, 0.015), 0),
    (lambda film, _: processing.quantised(processing.resampled(film, 1.2), 7), 0),
)


def training_copies(window: LungWindow, seed: int) -> Iterator[LungWindow]:
    """The window as other machines might have made it."""
    source, rng = window.for_processing(), np.random.default_rng(seed)
    for _ in range(TRAINING_COPIES):
        size_error = rng.uniform(-PIXEL_SIZE_ERROR, PIXEL_SIZE_ERROR)
        yield source.processed(
            lambda film, mm: processing.randomly_processed(film, mm, rng), size_error
        )


def probes(window: LungWindow) -> Iterator[LungWindow]:
    """The window after each kind of ordinary processing."""
    source = window.for_processing()
    return (source.processed(*probe) for probe in _PROBES)
