"""A fitted zone ensemble, applied with NumPy alone."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from xraycad.imaging.grid import Floats
from xraycad.study.stats.calibration import apply_sigmoid


@dataclass(frozen=True, eq=False)
class ZoneVote:
    """One linear classifier for each zone, and their weighted vote.

    Attributes:
        coefficients: (zones, features), zero outside a zone's own selected features.
        intercepts: with the coefficients they give each zone's log-odds.
        weights: each zone's share of the vote.
        sigmoid: from the vote's log-odds to a calibrated probability.
    """

    coefficients: Floats
    intercepts: Floats
    weights: Floats
    sigmoid: Floats

    def zone_probabilities(self, features: Floats) -> Floats:
        """Each zone's probability, with shape (zones, cases)."""
        return np.asarray(special.expit(self.coefficients @ features.T + self.intercepts[:, None]))

    def probability(self, features: Floats) -> Floats:
        """The calibrated probability of each case."""
        return apply_sigmoid(
            self.sigmoid, log_odds(self.weights @ self.zone_probabilities(features))
        )


def log_odds(probability: Floats) -> Floats:
    """The logit, kept finite at 0 and 1."""
    return np.asarray(special.logit(np.clip(probability, 1e-12, 1 - 1e-12)))


def vote_weights(aucs: Floats, chance: float = 0) -> Floats:
    """Weights in proportion to each AUC minus `chance`. With 0, this is the paper's equation 6."""
    excess = np.maximum(aucs - chance, 1e-9)
    return np.asarray(excess / excess.sum())
