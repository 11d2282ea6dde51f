"""What a model keeps about the cases on which it was validated. None of it names a patient."""

from dataclasses import dataclass

from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.acquisition import Acquisition


@dataclass(frozen=True)
class ValidationSummary:
    """How well a model's training pipeline did on held-out patients.

    Attributes:
        cases: the number of cases.
        patients: the number of patients.
        auc: the AUC, followed by the two ends of its 95% confidence interval.
        sensitivity: the sensitivity, with its interval in the same form.
        specificity: the specificity, with its interval in the same form.
    """

    cases: int
    patients: int
    auc: tuple[float, ...]
    sensitivity: tuple[float, ...]
    specificity: tuple[float, ...]

    def __str__(self) -> str:
        auc, low, high = self.auc
        return (
            f"On {self.cases} held-out cases, its AUC was {auc:.2f} (95% CI {low:.2f} to "
            f"{high:.2f}), its sensitivity was {self.sensitivity[0]:.0%} and its specificity was "
            f"{self.specificity[0]:.0%}."
        )


@dataclass(frozen=True)
class Usual:
    """What the scores and the technical checks were like, so that a batch can notice drift.

    Attributes:
        negative_median: the median held-out score of the negative cases.
        negatives: the number of patients behind that median.
        flagged: the number of images that failed the technical check or needed a review.
        images: the number of images that were checked.
    """

    negative_median: float
    negatives: int
    flagged: int
    images: int


@dataclass(frozen=True, eq=False)
class Site:
    """One validation of a frozen model on new cases, after which a copy of it was written.

    Attributes:
        parent: the ID of the model that was validated.
        groups: the acquisition groups that passed.
        validation: the performance on the new cases, at the threshold of the copy.
        earlier_threshold: the threshold of the parent.
        novelty: the statistics of the new cases. An image of these groups may be like them instead
            of like the training cases.
        usual: the scores and the technical checks of the new cases.
    """

    parent: str
    groups: tuple[Acquisition, ...]
    validation: ValidationSummary
    earlier_threshold: float
    novelty: Novelty
    usual: Usual
