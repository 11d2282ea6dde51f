"""What a PneumoCAD report sets beside the model: the paper's estimators, kernels and readers."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from xraycad.imaging.grid import Floats
from xraycad.pneumo.classifier.estimator import PAPER_C, ZoneEnsemble, select_by_tree
from xraycad.pneumo.classifier.vote import vote_weights
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.ilo import PROFUSIONS
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.progress import Progress, ignore_progress
from xraycad.study.io.pages import Table
from xraycad.study.stats.folds import bootstrap_draws, estimate_632
from xraycad.study.stats.metrics import Labels, auc, kappa
from xraycad.study.stats.novelty import standardisation
from xraycad.study.training.cross_validation import MODEL, Prediction, in_threads
from xraycad.study.training.study import Study

RESAMPLES = 100
KERNELS = {"rbf": "RBF", "poly": "polynomial", "sigmoid": "sigmoid"}
_KERNEL_ITERATIONS = 200_000
_MEASURES = ("AUC", "Spe", "Sen", "Acc")
_MOST_READERS = 8


def bootstrap(
    ensemble: ZoneEnsemble,
    inputs: Floats,
    labels: Labels,
    patients: NDArray[np.intp],
    jobs: int = 1,
    progress: Progress = ignore_progress,
) -> Floats:
    """The paper's protocol, with the whole fit inside each resample.

    Returns:
        (resamples, six zones and the vote, training and test, `_MEASURES`), at a threshold of 0.5.
    """

    def measures(drawn: Labels) -> Floats:
        fitted = ZoneEnsemble(**ensemble.get_params())
        vote = fitted.fit(inputs[drawn], labels[drawn], patients[drawn]).vote_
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
    """As the paper's Table 2, or without the vote as its Table 1."""
    means = resamples.mean(axis=0).reshape(len(ZONES) + 1, -1)
    rows = dict(zip(ZONES, means, strict=False))
    note = f"Means over {RESAMPLES} bootstrap resamples of patients. Test is out of bag."
    if integrated:
        rows["Integrated"] = means[-1]
        estimate = estimate_632(resamples[:, -1, 0], resamples[:, -1, 1])
        parts = zip(_MEASURES, estimate.mean(axis=0), estimate.std(axis=0), strict=True)
        figures = ", ".join(f"{name} {mean:.3f} ± {sd:.3f}" for name, mean, sd in parts)
        note += (
            " The paper's 0.632 estimator, which is optimistic because over a third of it is "
            f"training performance, gives {figures}."
        )
    else:
        rows |= {"Mean": means[:-1].mean(axis=0), "SD": means[:-1].std(axis=0)}
    columns = [f"{side} {measure}" for side in ("Training", "Test") for measure in _MEASURES]
    return Table(title, ["", *columns], [(name, *row.tolist()) for name, row in rows.items()], note)


def kernel_vote(kernel: str, energies: Floats, labels: Labels, train: Labels) -> Prediction:
    """The paper's recipe with another kernel. A fit that has not converged is used as it stands."""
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
    """Kappa of each pair of readers, and of the model with each. Readers are numbered, not named.

    `predicted` holds the model's held-out calls by row number.
    """
    busiest = Counter(reader for image in images for reader in image.by_reader)
    if len(busiest) < 2:
        return None
    classes_by_reader = {
        f"Reader {number}": {
            image.row.number: bool(image.by_reader[reader].positive)
            for image in images
            if reader in image.by_reader
        }
        for number, (reader, _) in enumerate(busiest.most_common(_MOST_READERS), 1)
    }
    classes_by_reader[MODEL] = dict(predicted)
    rows = []
    for (first, one), (second, other) in combinations(classes_by_reader.items(), 2):
        if shared := sorted(one.keys() & other.keys()):
            classes = ([reader[n] for n in shared] for reader in (one, other))
            rows.append((f"{first} and {second.lower()}", len(shared), kappa(*classes)))
    note = (
        "Cohen's kappa of positive against negative. The model's calls are held out; the readers "
        "are compared on every image that both read, even those too disputed to train on."
    )
    return Table("Agreement", ["Pair", "Images", "Kappa"], rows, note)


def profusion_table(profusions: Sequence[int | None], study: Study) -> Table | None:
    """How often each profusion is called positive, and how well it is told from the negatives."""
    grades = np.array([-1 if profusion is None else profusion for profusion in profusions])
    labels, predicted, rows = study.cohort.labels, study.held_out[MODEL].predicted, []
    for grade in np.unique(grades[grades >= 0]):
        these = grades == grade
        area = study.auc_among(these & labels | ~labels)
        rows.append(
            (PROFUSIONS[grade], int(these.sum()), predicted[these].mean(), area and area.value)
        )
    columns = ["Profusion", "Images", "Share called positive", "AUC against the negatives"]
    return Table("By profusion", columns, rows) if rows else None
