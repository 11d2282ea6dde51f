"""The tables and the flow diagram that STARD and TRIPOD+AI ask of a report."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xraycad.study.io.dates import meanings
from xraycad.study.io.figures import flow_diagram
from xraycad.study.io.pages import Plot, Table
from xraycad.study.io.subgroups import row_for, subgroups
from xraycad.study.stats.agreement import kappa
from xraycad.study.stats.calibration import calibration_slope
from xraycad.study.stats.metrics import Confusion, Estimate, Labels, share_of, workload
from xraycad.study.training.cross_validation import MODEL
from xraycad.study.training.evaluation import Evaluation

_MEASURES = {
    "cases": "Cases",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "accuracy": "Accuracy",
    "kappa": "Kappa with the reference",
}
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def _is_ok(evaluation: Evaluation) -> Labels:
    return np.array([not review for review in evaluation.cohort.reviews])


def _measures(evaluation: Evaluation, cases: Labels) -> dict[str, Any]:
    """The `_MEASURES` of some cases. Each is None where it is not defined."""
    cohort, predicted = evaluation.cohort, evaluation.held_out[MODEL].predicted
    labels, patients = cohort.labels, cohort.patients

    def right_among(some: Labels) -> Estimate | None:
        some = some & cases
        return share_of((predicted == labels)[some], patients[some]) if some.any() else None

    found: dict[str, Any] = {"cases": int(cases.sum()), "auc": evaluation.auc_among(cases)}
    found |= {"sensitivity": right_among(labels), "specificity": right_among(~labels)}
    found |= {"ppv": right_among(predicted), "npv": right_among(~predicted)}
    found["accuracy"] = right_among(cases)
    return found | {"kappa": kappa(labels[cases], predicted[cases], patients[cases])}


def flow(evaluation: Evaluation, rows: int) -> Plot:
    """From the rows of the sheet to the predicted and the true classes."""
    cohort, predicted, is_ok = (
        evaluation.cohort,
        evaluation.held_out[MODEL].predicted,
        _is_ok(evaluation),
    )
    negative, positive = cohort.classes
    asides = [f"{count} left out: {reason}" for reason, count, _ in cohort.left_out_by_reason()]
    if merged := rows - len(cohort.exclusions.entries) - len(cohort.labels):
        asides.append(f"{merged} were further readings of the same images.")
    branches = {
        f"Predicted {positive}": is_ok & predicted,
        f"Predicted {negative}": is_ok & ~predicted,
        "Review, so no class": ~is_ok,
    }
    ends = [
        f"{name}: {cases.sum()}\nReference {positive}: {(cases & cohort.labels).sum()}\n"
        f"Reference {negative}: {(cases & ~cohort.labels).sum()}"
        for name, cases in branches.items()
    ]
    analysed = f"{len(cohort.labels)} cases\nof {np.unique(cohort.patients).size} patients"
    return flow_diagram([(f"{rows} rows in the sheet", asides), (analysed, [])], ends)


def _subgroups(evaluation: Evaluation, column: str) -> Iterator[tuple[str, Labels]]:
    rows = [row_for([case.row, *case.other_rows], column) for case in evaluation.cohort.cases]
    for level, indices in subgroups(rows, column).items():
        yield level, np.isin(np.arange(len(rows)), indices)


def cohort_table(evaluation: Evaluation, columns: Mapping[str, str]) -> Table:
    """Who was studied, by class."""
    cohort = evaluation.cohort
    sides = cohort.labels, ~cohort.labels, np.ones(len(cohort.labels), bool)
    rows: list[tuple[Any, ...]] = [("Cases", *(int(side.sum()) for side in sides))]
    rows.append(("Patients", *(np.unique(cohort.patients[side]).size for side in sides)))
    parts = [("Status review", ~_is_ok(evaluation))]
    dates = [
        names.get("study_date") or case.row["date"]
        for names, case in zip(cohort.names, cohort.cases, strict=True)
    ]
    years = np.array([next((day.year for day in meanings(date).values()), 0) for date in dates])
    parts += [(f"Taken in {year}", years == year) for year in np.unique(years[years > 0])]
    for heading, column in columns.items():
        parts += [(f"{heading}: {level}", cases) for level, cases in _subgroups(evaluation, column)]
    for name, cases in parts:
        rows.append((name, *(f"{cases[side].sum()} ({cases[side].mean():.0%})" for side in sides)))
    return Table("The cohort", ["", *map(str.capitalize, cohort.classes[::-1]), "All"], rows)


def accuracy_tables(evaluation: Evaluation) -> Iterator[Table]:
    """The figures of all cases beside those of the `ok` cases, and the confusion matrix."""
    cohort = evaluation.cohort
    everyone = _measures(evaluation, np.ones(len(cohort.labels), bool))
    evaluation.figures["ok_only"] = only_ok = _measures(evaluation, _is_ok(evaluation))
    for name in ("ppv", "npv", "kappa"):
        found = everyone[name]
        evaluation.figures |= {name: found and found.value, f"{name}_interval": found and found[1:]}
    rows = [(heading, everyone[name], only_ok[name]) for name, heading in _MEASURES.items()]
    note = (
        "In use, only a case with the status ok gets a class. The brackets hold 95% confidence "
        "intervals. The predictive values hold only for the same share of positive cases. Among "
        f"all cases here, it is {cohort.labels.mean():.0%}."
    )
    yield Table("Accuracy", ["", "All cases", "Only the ok cases"], rows, note)
    negative, positive = cohort.classes
    counts = Confusion.of(cohort.labels, evaluation.held_out[MODEL].predicted)
    rows = [
        (f"Reference: {positive}", counts.tp, counts.fn),
        (f"Reference: {negative}", counts.fp, counts.tn),
    ]
    columns = ["", f"Predicted {positive}", f"Predicted {negative}"]
    yield Table(
        "Confusion matrix", columns, rows, "This counts all cases, also those under review."
    )


def calibration_table(evaluation: Evaluation) -> Table:
    """Whether the probabilities are right on average, and neither too extreme nor too timid."""
    cohort, scores = evaluation.cohort, evaluation.held_out[MODEL].scores
    evaluation.figures["calibration"] = found = {
        "brier": float(np.mean(np.square(scores - cohort.labels))),
        "mean_probability": float(scores.mean()),
        "observed": share_of(cohort.labels, cohort.patients),
        "slope": calibration_slope(cohort.labels, scores),
    }
    names = "Brier score", "Mean predicted probability", "Observed fraction positive", "Slope"
    rows = [
        (name, "not defined" if value is None else value)
        for name, value in zip(names, found.values(), strict=True)
    ]
    note = (
        "A slope below 1 means that the probabilities are too extreme. Its interval treats cases "
        "as independent."
    )
    return Table("Calibration", [], rows, note)


def operating_points(evaluation: Evaluation, own: float | None, prevalence: float | None) -> Table:
    """What other thresholds would give. `own` is the one with which a model was validated."""
    cohort, scores = evaluation.cohort, evaluation.held_out[MODEL].scores
    labels, prevalence = cohort.labels, prevalence or float(cohort.labels.mean())
    rows, points = [], []
    for threshold in sorted({*_THRESHOLDS, *filter(None, [own])}):
        right = (scores >= threshold) == labels
        rates = [share_of(right[side], cohort.patients[side]) for side in (labels, ~labels)]
        counts = workload(rates[0].value, rates[1].value, prevalence)
        referred, missed = counts["referred"], counts["missed"]
        ppv = counts["found"] / referred if referred > 1e-9 else None
        npv = 1 - missed / (1000 - referred) if referred < 1000 - 1e-9 else None
        name = f"{threshold:.3f} (used in this report)" if threshold == own else f"{threshold:g}"
        rows.append(
            (
                name,
                *(rate.text(".2f") for rate in rates),
                ppv,
                npv,
                f"{referred:.0f}",
                f"{missed:.1f}",
            )
        )
        point = {"threshold": threshold, "sensitivity": rates[0], "specificity": rates[1]}
        points.append(point | {"ppv": ppv, "npv": npv})
    evaluation.figures["operating_points"] = points
    columns = [
        "Threshold",
        "Sensitivity",
        "Specificity",
        "PPV",
        "NPV",
        "Positive per 1,000",
        "Missed per 1,000",
    ]
    note = (
        f"The last four columns are for a prevalence of {prevalence:.1%}. If you choose a "
        "threshold from this table, its row is optimistic until new cases confirm it."
    )
    return Table("Operating points", columns, rows, note)


def subgroup_tables(evaluation: Evaluation, columns: Mapping[str, str]) -> Iterator[Table]:
    """The main figures in each subgroup of each column."""
    shown = ("cases", "auc", "sensitivity", "specificity")
    for heading, column in columns.items():
        found = {
            level: _measures(evaluation, cases) for level, cases in _subgroups(evaluation, column)
        }
        evaluation.figures.setdefault("subgroups", {})[heading] = found
        rows = [(level, *(measures[name] for name in shown)) for level, measures in found.items()]
        note = "Subgroups differ by chance too, so compare their intervals."
        yield Table(f"By {heading}", [heading, *(_MEASURES[name] for name in shown)], rows, note)
