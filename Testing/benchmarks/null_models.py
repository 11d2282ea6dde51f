"""Whether validation claims more than it knows, on cohorts in which there is nothing to learn."""

import numpy as np
from joblib import Parallel, delayed
from measuring import amount, row

from cohorts import chest_auc, chest_cohort, lesion_auc, lesion_cohort

METHODS = {"lesions": (lesion_cohort, lesion_auc), "radiographs": (chest_cohort, chest_auc)}
RUNS = amount(400, 1)


def _interval(method, patients, unequal, run):
    draw, validate = METHODS[method]
    seed = [23, patients, unequal, run]
    scans = np.random.default_rng([1, *seed]).choice([1, 1, 1, 2, 3, 8], patients) if unequal else 1
    return validate(draw(patients, 0, scans, seed), run)


def noise():
    """The 95% interval of the AUC on pure noise. Unequal is 1 to 8 similar scans a patient."""
    row(f"{RUNS} runs a row", "mean AUC", "covers 0.5", "usable")
    for method in METHODS:
        for patients in (16, 40, 100, 200):
            for unequal in (False, True):
                runs = (delayed(_interval)(method, patients, unequal, n) for n in range(RUNS))
                auc, low, high = np.transpose(Parallel(-1)(runs))
                name = f"{method}, {patients} patients" + (", unequal scans" if unequal else "")
                row(name, auc.mean(), np.mean((low <= 0.5) & (high >= 0.5)), np.mean(low > 0.5))
