"""Agreement between readers: kappa, the intraclass correlation and Bland-Altman limits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from xraycad.imaging.grid import Floats
from xraycad.study.stats.metrics import Estimate

_RESAMPLES = 1000


def kappa(
    first: ArrayLike, second: ArrayLike, patients: ArrayLike, *, weighted: bool = False
) -> Estimate | None:
    """Cohen's kappa of two readers, with an interval from a bootstrap of patients.

    One more patient, on whom the readers agree only by chance, joins the bootstrap. Without that,
    a few cases with no disagreement would give the interval 1 to 1.

    Args:
        first: one reader's category for each case.
        second: the other reader's.
        patients: the patient of each case.
        weighted: whether to use quadratic weights. The categories must then be numbers.

    Returns:
        The estimate, or None if there is only one case or one category.
    """
    categories, codes = np.unique([first, second], return_inverse=True)
    size, codes = len(categories), codes.reshape(2, -1)
    if size < 2 or codes.shape[1] < 2:
        return None
    costs: Any = 1 - np.eye(size)
    if weighted:
        costs = np.square(np.subtract.outer(categories.astype(float), categories))
    patient = np.unique(patients, return_inverse=True)[1]
    count = int(patient.max()) + 1
    cells = np.ones(len(patient)), (patient, codes[0] * size + codes[1])
    by_patient = sparse.csr_array(cells, (count, size * size)).toarray()
    table = by_patient.sum(axis=0).reshape(size, size)
    by_chance = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum() / count
    # Patients with equal tables are drawn together, which keeps a large cohort quick.
    kinds, numbers = np.unique(
        np.vstack([by_patient, by_chance.ravel()]), axis=0, return_counts=True
    )
    draws = np.random.default_rng(0).multinomial(count, numbers / numbers.sum(), _RESAMPLES)
    value = float(_kappas(table, costs))
    low, high = np.percentile(_kappas((draws @ kinds).reshape(-1, size, size), costs), [2.5, 97.5])
    return Estimate(value, min(float(low), value), max(float(high), value))


def _kappas(tables: Floats, costs: Floats) -> Floats:
    """A resample that holds only one category shows no agreement, so it counts as 0."""
    observed = (tables * costs).sum(axis=(-2, -1)) * tables.sum(axis=(-2, -1))
    expected = ((tables.sum(axis=-1) @ costs) * tables.sum(axis=-2)).sum(axis=-1)
    return np.where(expected > 0, 1 - observed / np.maximum(expected, 1e-300), 0)


def icc(values: Floats) -> Estimate | None:
    """The two-way ICC for absolute agreement of single measures, of (subjects, readers) values.

    This is ICC(A,1) of McGraw and Wong 1996, with their interval. It is None for fewer than two
    subjects, or if the subjects do not differ.
    """
    n, k = values.shape
    if n < 2 or np.ptp(values.mean(axis=1)) == 0:
        return None
    rows, columns, mean = values.mean(axis=1), values.mean(axis=0), values.mean()
    by_subject, by_reader = k * rows.var(ddof=1), n * columns.var(ddof=1)
    error = np.square(values - rows[:, None] - columns + mean).sum() / ((n - 1) * (k - 1))
    value = (by_subject - error) / (by_subject + (k - 1) * error + k * (by_reader - error) / n)
    if value > 1 - 1e-12:
        return Estimate(1.0, 1.0, 1.0)
    a = k * value / (n * (1 - value))
    b = 1 + a * (n - 1)
    freedom = (a * by_reader + b * error) ** 2 / (
        (a * by_reader) ** 2 / (k - 1) + (b * error) ** 2 / ((n - 1) * (k - 1))
    )
    lower, upper = special.fdtri(n - 1, freedom, 0.975), special.fdtri(freedom, n - 1, 0.975)
    rest = k * by_reader + (k * n - k - n) * error
    low = n * (by_subject - lower * error) / (lower * rest + n * by_subject)
    high = n * (upper * by_subject - error) / (rest + n * upper * by_subject)
    return Estimate(float(value), float(np.fmax(low, -1)), float(np.fmin(high, 1)))


class Limits(NamedTuple):
    """The mean difference and the 95% limits of agreement, each with its own 95% interval."""

    bias: Estimate
    lower: Estimate
    upper: Estimate


def bland_altman(differences: Floats) -> Limits:
    """The limits of Bland and Altman 1999, for two or more differences."""
    n, bias, sd = len(differences), float(differences.mean()), float(differences.std(ddof=1))
    t = float(special.stdtrit(n - 1, 0.975))

    def around(value: float, variance: float) -> Estimate:
        return Estimate(value, value - t * sd * variance**0.5, value + t * sd * variance**0.5)

    of_limit = 1 / n + 1.96**2 / (2 * (n - 1))
    return Limits(
        around(bias, 1 / n), around(bias - 1.96 * sd, of_limit), around(bias + 1.96 * sd, of_limit)
    )
