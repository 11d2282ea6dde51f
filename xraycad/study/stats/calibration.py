"""Converting scores to probabilities by Platt scaling, and judging probabilities."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from xraycad.imaging.grid import Floats
from xraycad.study.stats.metrics import Estimate

_LEAST_SLOPE = 1e-3  # of the standardised score


def fit_sigmoid(held_out: Floats, labels: NDArray[np.bool_]) -> Floats:
    """Fit the slope and intercept of Platt's sigmoid to each row of held-out scores.

    Platt's smoothed targets stop perfectly separated classes from giving probabilities of 0 or 1.
    The slope stays positive, so a score that failed by chance is flattened and never reversed.
    """
    positives, negatives = labels.sum(), (~labels).sum()
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre, spread = held_out.mean(-1, keepdims=True), held_out.std(-1, keepdims=True) + 1e-12
    spread = np.where(spread < 1e-9, 1, spread)  # or equal scores would get an enormous slope
    design = np.stack([(held_out - centre) / spread, np.ones_like(held_out)], axis=-1)
    flat = np.array([_LEAST_SLOPE, special.logit(targets.mean())])
    fitted = np.broadcast_to(flat, (*held_out.shape[:-1], 2)).copy()
    for _ in range(100):
        probability = special.expit(design @ fitted[..., None])
        curvature = design.mT @ (design * probability * (1 - probability)) + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, design.mT @ (targets[:, None] - probability))[..., 0]
        fitted += step / np.maximum(1, np.abs(step).max(axis=-1, keepdims=True))
        if np.abs(step).max() < 1e-7:
            break
    fitted = np.where(fitted[..., :1] < _LEAST_SLOPE, flat, fitted)
    slope = fitted[..., :1] / spread
    return np.concatenate([slope, fitted[..., 1:] - slope * centre], axis=-1)


def apply_sigmoid(sigmoid: Floats, scores: Floats) -> Floats:
    """The probability of each score in each row."""
    return np.asarray(special.expit(sigmoid[..., :1] * scores + sigmoid[..., 1:]))


def calibration_slope(labels: NDArray[np.bool_], probabilities: Floats) -> Estimate | None:
    """The logistic slope on the log-odds, with Wald's interval. Separated classes have none."""
    from scipy import optimize  # slow to import, and applying a model does not need it

    log_odds = special.logit(np.clip(probabilities, 1e-6, 1 - 1e-6))
    positives, negatives = log_odds[labels], log_odds[~labels]
    if positives.min() >= negatives.max() or negatives.min() >= positives.max():
        return None
    design = np.column_stack([log_odds - log_odds.mean(), np.ones_like(log_odds)])

    def loss(fit: Floats) -> tuple[float, Floats]:
        linear = design @ fit
        gradient = (special.expit(linear) - labels) @ design
        return np.sum(np.logaddexp(0, linear) - labels * linear), gradient

    fit = optimize.minimize(loss, np.zeros(2), jac=True).x
    fitted = special.expit(design @ fit)
    reach = 1.96 * float(np.linalg.pinv(design.T * fitted * (1 - fitted) @ design)[0, 0]) ** 0.5
    return Estimate(float(fit[0]), float(fit[0]) - reach, float(fit[0]) + reach)
