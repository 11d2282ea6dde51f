"""What a training report compares the model with: the paper's estimators, and the readers."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from xraycad.imaging.grid import Floats
from xraycad.pneumo.classifier.estimator import PAPER_C, ZoneEnsemble, select_by_tree
from xraycad.pneumo.classifier.vote import vote_weights
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.agreement import KAPPA_COLUMNS, kappa_rows, readers_values
from xraycad.pneumo.readings.ilo import PROFUSIONS
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.progress import Progress, ignore_progress
from xraycad.study.io.pages import Table
from xraycad.study.stats.folds import bootstrap_draws, estimate_632
from xraycad.study.stats.metrics import Labels, auc
from xraycad.study.stats.novelty import standardisation
from xraycad.study.training.cross_validation import MODEL, Prediction, in_threads
from xraycad.study.training.study import Study

RESAMPLES = 100
KERNELS = {"rbf": "RBF", "poly": "polynomial", "sigmoid": "sigmoid"}
_KERNEL_ITERATIONS = 200_000
_MEASURES = ("AUC", "Spe", "Sen", "Acc")


def bootstrap(
    ensemble: ZoneEnsemble,
    inputs: Floats,
    copies: Floats,
    labels: Labels,
    patients: NDArray[np.intp],
    jobs: int = 1,
    progress: Progress = ignore_progress,
) -> Floats:
    """The paper's bootstrap, with the whole fit repeated inside each resample.

    Returns:
        An array with shape (resamples, six zones and the vote, training and test, `_MEASURES`). The
        decision threshold is 0.5.
    """

    def measures(drawn: Labels) -> Floats:
        fitted = ZoneEnsemble(**ensemble.get_params())
        vote = fitted.fit(inputs[drawn], labels[drawn], patients[drawn], copies[drawn]).vote_
        scores = np.vstack([vote.zone_probabilities(inputs), vote.probability(inputs)])
        right = (scores >= 0.5) == labels
        return np.array(
            [
                [
                    auc(labels[side], scores[:, side]),
                    *(
                        right[:, cases].mean(axis=1)
                        for cases in (side & ~labels, side & labels, side)
                    ),
                ]
                for side in (drawn, ~drawn)
            ]
        ).transpose(2, 0, 1)

    draws = bootstrap_draws(labels, patients, RESAMPLES, ensemble.random_state)
    return np.array(in_threads(measures, draws, jobs, progress))


def bootstrap_table(title: str, resamples: Floats, *, integrated: bool) -> Table:
    """A table like the paper's Table 2. Without the vote, it is like its Table 1."""
    means = resamples.mean(axis=0).reshape(len(ZONES) + 1, -1)
    rows = dict(zip(ZONES, means, strict=False))
    note = (
        f"These are means over {RESAMPLES} bootstrap resamples of patients. The test cases are "
        "those that a resample left out. Spe is specificity, Sen is sensitivity and Acc is "
        "accuracy."
    )
    if integrated:
        rows["Integrated"] = means[-1]
        estimate = estimate_632(resamples[:, -1, 0], resamples[:, -1, 1])
        parts = zip(_MEASURES, estimate.mean(axis=0), estimate.std(axis=0), strict=True)
        figures = ", ".join(f"{name} {mean:.3f} ± {sd:.3f}" for name, mean, sd in parts)
        note += (
            f" The paper's 0.632 estimator gives {figures}. That estimator is optimistic, because "
            "more than a third of it is performance on the training cases."
        )
    else:
        rows |= {"Mean": means[:-1].mean(axis=0), "SD": means[:-1].std(axis=0)}
    columns = [f"{side} {measure}" for side in ("Training", "Test") for measure in _MEASURES]
    return Table(title, ["", *columns], [(name, *row.tolist()) for name, row in rows.items()], note)


def kernel_vote(kernel: str, energies: Floats, labels: Labels, train: Labels) -> Prediction:
    """The paper's classifier with another kernel. A fit is used even if it has not converged."""
    mean, sd = standardisation(energies[train])
    margins = []
    for zone in np.split((energies - mean) / sd, len(ZONES), axis=1):
        chosen = zone[:, select_by_tree(zone[train], labels[train])]
        svm = SVC(C=PAPER_C, kernel=kernel, max_iter=_KERNEL_ITERATIONS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            margins.append(svm.fit(chosen[train], labels[train]).decision_function(chosen))
    by_zone = special.expit(margins)
    votes = vote_weights(auc(labels[train], by_zone[:, train])) @ by_zone
    return Prediction(votes, votes >= 0.5)


def agreement_table(images: Sequence[ImageReadings], predicted: Mapping[int, bool]) -> Table | None:
    """Kappa of each pair of readers, and of the model with each.

    `predicted` holds the model's held-out predictions by row number.
    """
    readers = readers_values(images, lambda reading: bool(reading.positive))
    if len(readers) < 2:
        return None
    rows = kappa_rows({**readers, MODEL: predicted}, images, weighted=False)
    note = (
        "This is Cohen's kappa for positive against negative. The model's predictions are held "
        "out. Two readers are compared on every image that both read, including images that were "
        "left out of training because the readers disagreed."
    )
    return Table("Agreement", KAPPA_COLUMNS, rows, note)


def profusion_table(profusions: Sequence[int | None], study: Study) -> Table | None:
    """For each profusion, the fraction predicted positive and the AUC against negatives."""
    grades = np.array([-1 if profusion is None else profusion for profusion in profusions])
    labels, predicted, rows = study.cohort.labels, study.held_out[MODEL].predicted, []
    for grade in np.unique(grades[grades >= 0]):
        these = grades == grade
        area = study.auc_among(these & labels | ~labels)
        rows.append(
            (PROFUSIONS[grade], int(these.sum()), predicted[these].mean(), area and area.value)
        )
    columns = ["Profusion", "Images", "Fraction predicted positive", "AUC against the negatives"]
    return Table("By profusion", columns, rows) if rows else None
