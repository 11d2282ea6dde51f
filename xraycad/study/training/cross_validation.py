"""Cross-validation by patient. A pipeline makes all of its choices from its training cases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from xraycad.imaging.grid import Floats
from xraycad.progress import Progress, ignore_progress
from xraycad.study.stats.metrics import Labels

MODEL = "This model"


@dataclass(frozen=True, eq=False)
class Prediction:
    """A score and a predicted class for every case of the cohort."""

    scores: Floats
    predicted: Labels

    @classmethod
    def of_probabilities(cls, probabilities: Floats, threshold: float) -> Self:
        """Predict the positive class at and above the threshold."""
        return cls(probabilities, probabilities >= threshold)


@dataclass(frozen=True, eq=False)
class HeldOut(Prediction):
    """The predictions of the first repeat, and the (repeats, cases) scores of all repeats."""

    repeated_scores: Floats


# It takes a mask of the training cases, and returns predictions by name. The first is `MODEL`.
Pipeline = Callable[[Labels], Mapping[str, Prediction]]


def cross_validate(
    pipeline: Pipeline, folds: NDArray[np.intp], jobs: int = 1, progress: Progress = ignore_progress
) -> dict[str, HeldOut]:
    """Predict each case by the pipeline trained without its fold. `folds` is (repeats, cases)."""
    splits = [(n, fold == number) for n, fold in enumerate(folds) for number in np.unique(fold)]
    fits = in_threads(pipeline, [~held for _, held in splits], jobs, progress)
    found = {}
    for name in fits[0]:
        scores, predicted = np.empty(folds.shape), np.empty(folds.shape, bool)
        for (repeat, held), fit in zip(splits, fits, strict=True):
            scores[repeat, held] = fit[name].scores[held]
            predicted[repeat, held] = fit[name].predicted[held]
        found[name] = HeldOut(scores[0], predicted[0], scores)
    return found


def in_threads[T](
    fit: Callable[[Labels], T], trains: Sequence[Labels], jobs: int, progress: Progress
) -> list[T]:
    """Fit on each training set, in order. Only large fits use threads: small ones hold the GIL."""
    jobs = min(jobs, 4) if trains and len(trains[0]) > 400 else 1
    fits: Iterable[T] = Parallel(jobs, prefer="threads", return_as="generator")(
        delayed(fit)(train) for train in trains
    )
    results = []
    for result in fits:
        results.append(result)
        progress(len(results) / len(trains))
    return results
