"""Comparing screened radiographs."""

import numpy as np


def overlap(found, truth):
    return 2 * ((found == truth) & (truth > 0)).sum() / ((found > 0).sum() + (truth > 0).sum())


def logs(screening, levels="1234567"):
    energies = screening.features.items()
    return np.log10([v for name, v in energies if name.startswith("energy") and name[-1] in levels])


def other_reasons(screening):
    """The reasons that are about the image, and not about what the lungs show."""
    return [reason for reason in screening.reasons if "large opacity" not in reason]
