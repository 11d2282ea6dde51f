"""How fast models are fitted and validated."""

from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from measuring import COMMAND, amount, in_process, row, timed
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cohorts import chest_cohort
from xraycad import periapical, pneumo
from xraycad.pneumo import cohort as cohorts
from xraycad.pneumo.classifier import comparisons
from xraycad.pneumo.classifier.model import as_inputs
from xraycad.pneumo.features.texture import feature_names
from xraycad.study.batch.runner import Workers
from xraycad.study.batch.store import Outcome
from xraycad.study.io.tables import write_csv


def boosting():
    """Fitting LDA-AdaBoost to 150 cases, beside a loop over scikit-learn's LDA."""
    labels = np.arange(150) % 2
    features = np.random.default_rng(0).normal(size=(150, 8)) + 0.3 * labels[:, None]
    subsets = [list(c) for size in (2, 3, 8) for c in combinations(range(8), size)]
    ours_s, fitted = timed(lambda: periapical.LDAAdaBoost().fit(features, labels))

    def loop():
        for _ in fitted.weak_learners_.alphas:
            for columns in subsets:
                LinearDiscriminantAnalysis().fit(features[:, columns], labels)

    peer_s, _ = timed(loop, 3)
    row(f"XRayCAD, {len(fitted.weak_learners_.alphas)} rounds", ours_s, f"{peer_s / ours_s:.0f}x")
    row("the loop, fitting only", peer_s)


def _plain_script(energies, labels):
    rng, aucs = np.random.default_rng(0), []
    for _ in range(comparisons.RESAMPLES):
        drawn = rng.integers(len(labels), size=len(labels))
        left, vote = np.setdiff1d(np.arange(len(labels)), drawn), 0
        for zone in np.split(scale(energies), 6, axis=1):
            tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
            chosen = zone[:, tree.fit(zone[drawn], labels[drawn]).feature_importances_ > 0]
            svm = SVC(kernel="linear", C=1000, probability=True, random_state=0)
            scores = svm.fit(chosen[drawn], labels[drawn]).predict_proba(chosen)[:, 1]
            vote = vote + roc_auc_score(labels[drawn], scores[drawn]) * scores
        aucs.append(roc_auc_score(labels[left], vote[left]))
    return aucs


def bootstrap():
    """100 resamples of 125 chest phantoms' features, beside a plain scikit-learn script."""
    labels, names = np.arange(amount(125, 30)) % 3 == 0, feature_names()
    chests = (
        pneumo.chest_phantom(n, profusion=("0/0", "0/1")[n % 2] if not ill else "1/0")
        for n, ill in enumerate(labels)
    )
    values = np.array([list(pneumo.screen(c.radiograph).features.values()) for c in chests])
    inputs = as_inputs(values, tuple(names))
    copies = inputs[:, None] + np.random.default_rng(0).normal(
        0, 0.05, (len(labels), 4, len(names))
    )
    cases = inputs, copies, labels, np.arange(len(labels))
    ours_s, _ = timed(lambda: comparisons.bootstrap(pneumo.ZoneEnsemble(), *cases), 1)
    energies = inputs[:, np.char.startswith(names, "energy")]
    peer_s, _ = timed(lambda: _plain_script(energies, labels), 1)
    row("XRayCAD, default method", ours_s, f"{peer_s / ours_s:.1f}x")
    row("scikit-learn, the paper's protocol", peer_s)


def _cached_chests(work, count):
    """A sheet whose cache holds drawn features."""
    cohort, rows = chest_cohort(count, 0.5), []
    for n, label in enumerate(cohort.labels):
        (work / f"{n}.dcm").touch()
        rows.append({"image": f"{n}.dcm", "patient": n, "reading": "yes" if label else "no"})
    write_csv(work / "chests.csv", list(rows[0]), rows)

    def _measure_file(_method, _working_mm, _inverted, path, *_rest):
        cells = {"status": "ok", "reasons": [], "scanner": "", "pixel_size_mm": 0.2}
        values = cohort.values[int(path.stem)].round(4).tolist()
        return Outcome(
            cells | {"identity": {"image": path.stem}, "acquisition": {}, "values": values}
        )

    def _survey_file(*_arguments):
        return Outcome({"status": "ok", "pixel_size_mm": 0.2})

    with patch.multiple(cohorts, _measure_file=_measure_file, _survey_file=_survey_file):
        pneumo.train(work / "chests.csv", work / "first", workers=Workers(0))
    return work / "chests.csv"


def from_cache():
    """The train commands on cached features, on every core."""
    with TemporaryDirectory() as work:
        sheet = periapical.simulation.write_cohort(jaws := Path(work, "jaws"), amount(150, 20))
        row("", "seconds", "peak MB")
        for run in ("first run", "from the cache"):
            used = in_process(*COMMAND, "periapical", "train", sheet, "--out", jaws / run)
            row(f"150 jaw phantoms, {run}", used[0], round(used[1]))
        sheet = _cached_chests(Path(work), amount(20_000, 40))
        used = in_process(*COMMAND, "pneumo", "train", sheet, "--out", Path(work, "again"))
        row("20,000 rows of drawn features", used[0], round(used[1]))
