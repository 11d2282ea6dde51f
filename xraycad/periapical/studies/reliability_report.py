"""The figures and the report of a reliability study. They name no patient and no reader."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import xraycad
from xraycad.errors import InputError
from xraycad.imaging.grid import Floats
from xraycad.imaging.volume import Mask
from xraycad.periapical.batch import MEASUREMENTS
from xraycad.periapical.segmentation.agreement import agree
from xraycad.status import Status
from xraycad.study.io.figures import BLUE, ORANGE, as_plot, flow_diagram, new_axes
from xraycad.study.io.pages import Plot, Table, write_report
from xraycad.study.io.rows import Row, patient_key
from xraycad.study.stats.agreement import bland_altman, icc, kappa
from xraycad.study.stats.metrics import Estimate
from xraycad.study.training.acquisition import SIMULATED, SIMULATED_SCANNER

_OVERLAP = {
    "dice": "Dice",
    "mean_distance_mm": "Mean surface distance (mm)",
    "hausdorff_95_mm": "95th percentile distance (mm)",
}
PAIR_COLUMNS = (
    *("patient", "tooth", "pair", "first_row", "second_row", "first_mm3", "second_mm3"),
    *("difference_mm3", "difference_percent", *_OVERLAP),
)
_COMPARED = (
    "volume_mm3",
    "diameter_mm",
    "buccolingual_mm",
    "mesiodistal_mm",
    "diagonal_mm",
    "thinnest_plate_mm",
)
_MOST_PLOTS, _FEW_LESIONS = 6, 30


@dataclass(frozen=True)
class Reading:
    """One row of the sheet with its results. It has no mask if it failed."""

    row: Row
    cells: dict[str, Any]
    mask: Mask | None


Rater = tuple[str, int]  # a reader, and which of their readings of a lesion it is
Subject = Mapping[Rater, Reading]


class ReliabilityReport:
    """Readers are compared by their first readings. With one reader, the repeats are compared.

    Args:
        subjects: the readings of each lesion.
        rows: the number of rows in the sheet.
        failed: how many of them could not be measured.
    """

    def __init__(self, subjects: Sequence[Subject], rows: int, failed: int) -> None:
        self._subjects, self._rows, self._failed = list(filter(None, subjects)), rows, failed
        self._comparisons = _comparisons(self._subjects)
        self._raters = _main_raters(self._subjects, self._comparisons)
        self._complete = _read_by(self._subjects, self._raters)
        self._is_between = self._raters[0][0] != self._raters[1][0]
        self._by_pair = {
            name: [
                _compared(name, subject[a], subject[b]) for subject in _read_by(subjects, (a, b))
            ]
            for name, (a, b) in self._comparisons.items()
        }
        self.pairs = [pair for pairs in self._by_pair.values() for pair in pairs]
        found = icc(_values(self._complete, self._raters, "volume_mm3"))
        if found is None:
            raise InputError("All lesions have the same volume, so there is no ICC.")
        self.figures: dict[str, Any] = {"icc": found.value, "icc_interval": found[1:]}
        self.figures |= {"lesions": len(self._complete), "raters": len(self._raters)}
        self.figures["between"] = "readers" if self._is_between else "repeats"
        self.figures["pairs"] = {name: self._figures_of(name) for name in self._comparisons}
        self.warnings = list(self._warnings())
        self.figures["warnings"] = self.warnings
        raters = "readers" if self._is_between else "readings by one reader"
        self.summary = (
            f"The ICC of the volume is {found.value:.3f} (95% CI {found.low:.3f} to "
            f"{found.high:.3f}), for {len(self._raters)} {raters} and {len(self._complete)} "
            "lesions."
        )

    def write(self, folder: Path) -> None:
        """Write report.html and its figures."""
        parts: list[Table | Plot] = [self._icc_table(), *self._pair_tables()]
        parts += [
            self._plot(n, name) for n, name in enumerate(list(self._by_pair)[:_MOST_PLOTS], 1)
        ]
        title = "Reliability of lesion measurements"
        content = {"title": title, "summary": self.summary, "warnings": self.warnings}
        write_report(folder, [*parts, self._flow()], methods=[_METHODS], **content)

    def _figures_of(self, name: str) -> dict[str, Any]:
        raters, pairs = self._comparisons[name], self._by_pair[name]
        subjects = _read_by(self._subjects, raters)
        figures: dict[str, Any] = {"lesions": len(pairs)}
        figures["icc"] = icc(_values(subjects, raters, "volume_mm3"))
        for unit in ("mm3", "percent"):
            limits = bland_altman(np.array([pair[f"difference_{unit}"] for pair in pairs]))
            figures[f"bland_altman_{unit}"] = limits._asdict()
        for column in _OVERLAP:
            values = [pair[column] for pair in pairs if column in pair]
            figures[column] = (
                Estimate(np.mean(values), min(values), max(values)) if values else None
            )
        graded = [
            s for s in subjects if all(s[r].cells["periapical_index"] is not None for r in raters)
        ]
        indices = _values(graded, raters, "periapical_index").T
        patients = [patient_key(subject[raters[0]].row["patient"]) for subject in graded]
        figures["index_lesions"] = len(graded)
        figures["index_equal"] = int(np.equal(*indices).sum())
        figures["index_kappa"] = kappa(indices[0], indices[1], patients, weighted=True)
        return figures

    def _warnings(self) -> Iterator[str]:
        readings = (reading for subject in self._subjects for reading in subject.values())
        if any(reading.cells.get("scanner") == SIMULATED_SCANNER for reading in readings):
            yield SIMULATED
        if len(self._complete) < _FEW_LESIONS:
            yield (
                f"With fewer than {_FEW_LESIONS} lesions, read the intervals and not only the "
                "estimates."
            )
        lacking = (s for s in self._subjects if not all(rater in s for rater in self._raters))
        if numbers := sorted(reading.row.number for s in lacking for reading in s.values()):
            yield (
                "Some readings are not in the ICC, because another reading of the same patient, "
                f"tooth and scan is missing. Their rows are {', '.join(map(str, numbers))}."
            )
        if apart := [pair for pair in self.pairs if pair.get("dice") == 0]:
            rows = "; ".join(f"{pair['first_row']} and {pair['second_row']}" for pair in apart)
            yield (
                f"Some readings do not overlap at all, so check their tooth. Their rows are {rows}."
            )
        if count := sum("dice" not in pair for pair in self.pairs):
            yield (
                f"In {count} pairs, the two readings are of different scans. They have no Dice or "
                "distance, and a real change of the lesion would count as disagreement."
            )
        if count := sum(pair.get("dice") == 1 for pair in self.pairs):
            yield (
                f"In {count} pairs, both segmentations are identical. Check that they are not "
                "copies."
            )

    def _icc_table(self) -> Table:
        all_ok = [
            s
            for s in self._complete
            if all(s[r].cells["status"] == Status.OK for r in self._raters)
        ]
        rows = []
        for column in _COMPARED:
            cells: list[Any] = []
            for subjects in (self._complete, all_ok):
                values = _values(subjects, self._raters, column)
                cells += [len(values), icc(values)]
            rows.append((MEASUREMENTS[column], *cells))
        columns = [
            "",
            "All lesions",
            "ICC (95% CI)",
            "Lesions with only ok readings",
            "ICC (95% CI)",
        ]
        note = f"This compares: {'; '.join(map(_name, self._raters))}."
        return Table("Intraclass correlation", columns, rows, note)

    def _pair_tables(self) -> Iterator[Table]:
        pairs = self.figures["pairs"].items()
        rows = [
            (name, unit, *(limit.text("+.1f") for limit in figures[f"bland_altman_{key}"].values()))
            for name, figures in pairs
            for key, unit in (("mm3", "mm³"), ("percent", "% of the mean"))
        ]
        note = "A difference is the second volume minus the first. The brackets hold 95% intervals."
        columns = ["Pair", "Unit", "Mean difference", "Lower limit", "Upper limit"]
        yield Table("Bland-Altman limits of the volume", columns, rows, note)
        rows = [
            (name, f["lesions"], f["icc"], *(f[c] and f[c].text(".2f") for c in _OVERLAP))
            for name, f in pairs
        ]
        note = "The ICC has its 95% interval. The other columns give the mean and the range."
        yield Table(
            "Each pair", ["Pair", "Lesions", "ICC of the volume", *_OVERLAP.values()], rows, note
        )
        rows = [
            (name, f["index_lesions"], f["index_equal"], f["index_kappa"] or "not defined")
            for name, f in pairs
        ]
        note = (
            "A reading under review has no index. Kappa has quadratic weights, and is not defined "
            "if every index is the same."
        )
        columns = ["Pair", "Lesions", "Same index", "Weighted kappa (95% CI)"]
        yield Table("CBCT periapical index", columns, rows, note)

    def _plot(self, number: int, name: str) -> Plot:
        pairs, limits = self._by_pair[name], self.figures["pairs"][name]["bland_altman_mm3"]
        axes = new_axes(4.9, 3.6, xlabel="Mean volume (mm³)", ylabel="Second minus first (mm³)")
        for limit, style in zip(limits.values(), ("-", "--", "--"), strict=True):
            axes.axhline(limit.value, color=ORANGE, linestyle=style)
            axes.axhspan(limit.low, limit.high, color=ORANGE, alpha=0.08, linewidth=0)
        axes.axhline(0, color="grey", linestyle=":")
        means = [(pair["first_mm3"] + pair["second_mm3"]) / 2 for pair in pairs]
        axes.plot(means, [pair["difference_mm3"] for pair in pairs], "o", color=BLUE, markersize=4)
        caption = (
            f"{name}: the mean difference and the 95% limits of agreement, with their intervals."
        )
        return as_plot(axes, f"bland-altman-{number}", caption)

    def _flow(self) -> Plot:
        lesions, complete = len(self._subjects), len(self._complete)
        steps = [
            (f"{self._rows} readings", [f"Not measured: {self._failed}"] if self._failed else []),
            (
                f"{lesions} lesions",
                [f"A reading is missing: {lesions - complete}"] if lesions > complete else [],
            ),
        ]
        return flow_diagram(steps, [f"{complete} lesions in the ICC"])


def _name(rater: Rater) -> str:
    return rater[0] if rater[1] == 1 else f"{rater[0]}, reading {rater[1]}"


def _read_by(subjects: Sequence[Subject], raters: Sequence[Rater]) -> list[Subject]:
    return [subject for subject in subjects if all(rater in subject for rater in raters)]


def _values(subjects: Sequence[Subject], raters: Sequence[Rater], column: str) -> Floats:
    """(lesions, raters), without the lesions for which a value is missing."""
    values = [[subject[rater].cells[column] for rater in raters] for subject in subjects]
    return np.array([row for row in values if None not in row], float).reshape(-1, len(raters))


def _comparisons(subjects: Sequence[Subject]) -> dict[str, tuple[Rater, Rater]]:
    """The pairs of readers, and each reader's repeats against their first readings."""
    shared = Counter(pair for subject in subjects for pair in combinations(sorted(subject), 2))
    pairs = sorted(pair for pair, count in shared.items() if count > 1 and pair[0][1] == 1)
    between = {f"{a[0]} and {b[0].lower()}": (a, b) for a, b in pairs if a[0] != b[0] and b[1] == 1}
    within = {f"{a[0]}, readings 1 and {b[1]}": (a, b) for a, b in pairs if a[0] == b[0]}
    if not (between or within):
        raise InputError("A reliability study needs two or more lesions that were each read twice.")
    return between | within


def _main_raters(
    subjects: Sequence[Subject], comparisons: Mapping[str, tuple[Rater, Rater]]
) -> list[Rater]:
    """The pair that shares most lesions, and each other rater who read at least half of those."""
    pairs = [(a, b) for a, b in comparisons.values() if a[0] != b[0]] or list(comparisons.values())
    raters = list(max(pairs, key=lambda pair: len(_read_by(subjects, pair))))
    least = max(2, len(_read_by(subjects, raters)) / 2)
    is_between = raters[0][0] != raters[1][0]
    for rater in sorted({rater for pair in pairs for rater in pair} - set(raters)):
        fits = is_between or rater[0] == raters[0][0]
        if fits and len(_read_by(subjects, [*raters, rater])) >= least:
            raters.append(rater)
    return sorted(raters)


def _compared(name: str, first: Reading, second: Reading) -> dict[str, Any]:
    first_mm3, second_mm3 = first.cells["volume_mm3"], second.cells["volume_mm3"]
    pair: dict[str, Any] = {
        "patient": first.row["patient"],
        "tooth": first.row["tooth"],
        "pair": name,
    }
    pair |= {"first_row": first.row.number, "second_row": second.row.number}
    pair |= {"first_mm3": first_mm3, "second_mm3": second_mm3}
    pair["difference_mm3"] = second_mm3 - first_mm3
    pair["difference_percent"] = 200 * (second_mm3 - first_mm3) / (first_mm3 + second_mm3)
    if first.mask and second.mask and first.cells["image"] == second.cells["image"]:
        found = agree(first.mask, second.mask)
        pair |= {column: getattr(found, column) for column in _OVERLAP}
    return pair


_METHODS = (
    "Each reading was segmented from its own clicks, or given as a mask. Readings with the status "
    "review were kept. The ICC is the two-way ICC for absolute agreement of single measures, "
    "ICC(A,1), with the interval of McGraw and Wong (1996). It uses the lesions that all the "
    "compared readers have read. The limits of agreement are the mean difference plus and minus "
    "1.96 standard deviations (Bland and Altman 1999). Both treat lesions as independent. The "
    "interval of kappa comes from a bootstrap of patients. Agreement does not show accuracy, "
    "because readers who use the same software share its errors. The software was XRayCAD "
    f"{xraycad.__version__}."
)
