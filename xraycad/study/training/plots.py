"""The plots of a training report."""

import io
from collections.abc import Mapping
from itertools import cycle

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.study.stats.metrics import Confusion, Labels, proportion
from xraycad.study.training.cross_validation import Prediction

_BLUE, _ORANGE = "#1f5fa8", "#c77700"
_CURVE_COLOURS = (_BLUE, "#2a9d6f", "#a8438f", "#56b4e9", "#555555", "#b3261e")


def calibration_groups(probabilities: Floats) -> list[Labels]:
    """The cases in each of five or ten equal ranges of probability, without the empty ranges.

    Groups of equal size would join far-apart cases, and put a point where no case lies.
    """
    count = 5 if len(probabilities) < 200 else 10
    ranges = np.minimum(probabilities * count, count - 1).astype(int)
    return [ranges == n for n in np.unique(ranges)]


def roc_and_calibration(
    labels: Labels, held_out: Prediction, groups: Mapping[str, Labels]
) -> bytes:
    """Draw the ROC curves and the calibration plot as one PNG, with a curve for each group."""
    from matplotlib.figure import Figure

    figure = Figure((8.4, 4), dpi=100, layout="constrained")
    roc, calibration = figure.subplots(1, 2)
    scores, counts = held_out.scores, Confusion.of(labels, held_out.predicted)
    for (name, here), colour in zip(groups.items(), cycle(_CURVE_COLOURS)):
        cuts = np.append(np.inf, np.unique(scores[here])[::-1])
        classes = here & ~labels, here & labels
        rates = [1 - np.searchsorted(np.sort(scores[c]), cuts) / c.sum() for c in classes]
        roc.plot(*rates, color=colour, label=f"{name}, {here.sum()} cases")
    roc.plot(
        1 - counts.specificity,
        counts.sensitivity,
        "o",
        color=_ORANGE,
        label="Decision threshold, all cases",
    )
    roc.set(
        title="Held-out ROC by acquisition group", xlabel="1 - specificity", ylabel="Sensitivity"
    )
    roc.legend(loc="lower right", frameon=False, fontsize="small")

    for group in calibration_groups(scores):
        share, low, high = proportion(labels[group].mean(), int(group.sum()))
        bars = [[share - low], [high - share]]
        calibration.errorbar(scores[group].mean(), share, bars, fmt="o", color=_BLUE)
    calibration.plot(scores, np.where(labels, 1.02, -0.02), "|", color="grey", alpha=0.5)
    calibration.set(
        title=f"Calibration (Brier score {np.mean((scores - labels) ** 2):.3f})",
        xlabel="Predicted probability",
        ylabel="Observed fraction positive, with 95% CI",
    )
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()
