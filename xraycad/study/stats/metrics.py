"""Performance figures of held-out scores. Their intervals count patients, not cases."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from xraycad.imaging.grid import Floats

Labels = NDArray[np.bool_]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return self.text(".3f")

    def text(self, form: str) -> str:
        """The three numbers in one format, such as ".0%"."""
        return f"{self.value:{form}} ({self.low:{form}} to {self.high:{form}})"


@dataclass(frozen=True)
class Confusion:
    """Counts of true and false positives and negatives."""

    tp: int
    fn: int
    fp: int
    tn: int

    @classmethod
    def of(cls, labels: Labels, predicted: Labels) -> Self:
        """Count from the true and the predicted classes."""
        return cls(
            tp=int(np.count_nonzero(labels & predicted)),
            fn=int(np.count_nonzero(labels & ~predicted)),
            fp=int(np.count_nonzero(~labels & predicted)),
            tn=int(np.count_nonzero(~labels & ~predicted)),
        )

    @property
    def sensitivity(self) -> float:
        """The fraction of positive cases that are predicted positive."""
        return self.tp / (self.tp + self.fn)

    @property
    def specificity(self) -> float:
        """The fraction of negative cases that are predicted negative."""
        return self.tn / (self.tn + self.fp)

    @property
    def accuracy(self) -> float:
        """The fraction of all cases that are predicted correctly."""
        return (self.tp + self.tn) / (self.tp + self.fn + self.fp + self.tn)


@dataclass(frozen=True)
class Performance:
    """The figures of one classifier on one set of cases."""

    auc: Estimate
    sensitivity: Estimate
    specificity: Estimate
    accuracy: Estimate
    confusion: Confusion

    @classmethod
    def of(cls, area: Estimate, labels: Labels, predicted: Labels, patients: NDArray[Any]) -> Self:
        """Compute the figures. A patient's repeated cases do not narrow the intervals."""
        return cls(
            area,
            share_of(predicted[labels], patients[labels]),
            share_of(~predicted[~labels], patients[~labels]),
            share_of(predicted == labels, patients),
            Confusion.of(labels, predicted),
        )


def share_of(flags: Labels, patients: NDArray[Any]) -> Estimate:
    """The share of true flags. Its interval is for Kish's effective number of patients."""
    cases = np.unique(patients, return_counts=True)[1]
    return proportion(float(flags.mean()), float(cases.sum() ** 2 / np.square(cases).sum()))


def auc(labels: Labels, scores: Floats) -> Floats:
    """The area under the ROC curve of each row of scores; a tie counts a half."""
    from scipy import stats  # slow to import, and applying a model does not need it

    positives, negatives = labels.sum(), (~labels).sum()
    ranks = stats.rankdata(scores, axis=-1)[..., labels].sum(axis=-1)
    return np.asarray((ranks - positives * (positives + 1) / 2) / (positives * negatives))


def proportion(share: float, count: float) -> Estimate:
    """A proportion with the exact interval of Clopper and Pearson."""
    hits, misses = share * count, (1 - share) * count
    low = special.betaincinv(hits, misses + 1, 0.025) if hits else 0
    high = special.betaincinv(hits + 1, misses, 0.975) if misses else 1
    return Estimate(share, float(low), float(high))


def threshold_for(labels: Labels, held_out: Floats, sensitivity: float) -> float:
    """The decision threshold that is expected to give this sensitivity on new cases."""
    positives = np.sort(held_out[labels])
    threshold = np.quantile(positives, 1 - sensitivity, method="weibull")
    # If the classes do not overlap, the middle of the gap adds no false positive.
    highest_negative = held_out[~labels].max()
    return float(
        (positives[0] + highest_negative) / 2 if highest_negative < positives[0] else threshold
    )


def workload(sensitivity: float, specificity: float, prevalence: float) -> dict[str, float]:
    """The expected referrals, true and false positives, and misses among 1,000 people."""
    found = 1000 * prevalence * sensitivity
    needless = 1000 * (1 - prevalence) * (1 - specificity)
    missed = 1000 * prevalence - found
    return {"referred": found + needless, "found": found, "needless": needless, "missed": missed}
