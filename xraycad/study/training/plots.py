"""The ROC curves and the calibration plot of a report."""

import io
from typing import Any

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.study.io.figures import BLUE, COLOURS, ORANGE, as_plot, new_axes
from xraycad.study.io.pages import Plot
from xraycad.study.stats.metrics import Confusion, Labels, share_of
from xraycad.study.training.cross_validation import MODEL
from xraycad.study.training.evaluation import Evaluation


def calibration_groups(probabilities: Floats) -> list[Labels]:
    """The cases in each of five or ten equal ranges of probability, without the empty ranges.

    Groups of equal size would join far-apart cases, and put a point where no case lies.
    """
    count = 5 if len(probabilities) < 200 else 10
    ranges = np.minimum(probabilities * count, count - 1).astype(int)
    return [ranges == n for n in np.unique(ranges)]


def roc_and_calibration(evaluation: Evaluation) -> tuple[list[Plot], bytes]:
    """Both plots as vector figures, and the ROC curves also as a PNG file."""
    roc = _unit_axes("1 - specificity", "Sensitivity")
    labels, held_out = evaluation.cohort.labels, evaluation.held_out[MODEL]
    scores, counts = held_out.scores, Confusion.of(labels, held_out.predicted)
    largest = np.argsort(-np.bincount(evaluation.group_of), kind="stable")
    plotted = sorted(largest[evaluation.has_both_classes[largest]][: len(COLOURS)])
    for index, colour in zip(plotted, COLOURS, strict=False):
        here = evaluation.group_of == index
        cuts = np.append(np.inf, np.unique(scores[here])[::-1])
        classes = here & ~labels, here & labels
        rates = [1 - np.searchsorted(np.sort(scores[c]), cuts) / c.sum() for c in classes]
        roc.plot(*rates, color=colour, label=f"Group {index + 1}, {here.sum()} cases")
    point = 1 - counts.specificity, counts.sensitivity
    roc.plot(*point, "o", color=ORANGE, label="Decision threshold, all cases")
    roc.legend(loc="lower right", frameon=False, fontsize="small")
    roc.figure.savefig(png := io.BytesIO(), format="png")

    calibration = _unit_axes("Predicted probability", "Observed fraction positive, with 95% CI")
    for group in calibration_groups(scores):
        share, low, high = share_of(labels[group], evaluation.cohort.patients[group])
        bars = [[share - low], [high - share]]
        calibration.errorbar(scores[group].mean(), share, bars, fmt="o", color=BLUE)
    marks = np.unique(np.column_stack([scores.round(3), np.where(labels, 1.02, -0.02)]), axis=0)
    calibration.plot(*marks.T, "|", color="grey", alpha=0.5)
    plots = [
        as_plot(roc, "roc", "The ROC curve of each acquisition group."),
        as_plot(calibration, "calibration", "The calibration. Each grey mark is a case."),
    ]
    return plots, png.getvalue()


def _unit_axes(xlabel: str, ylabel: str) -> Any:
    axes = new_axes(xlabel=xlabel, ylabel=ylabel, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect=1)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    return axes
