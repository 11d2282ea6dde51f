"""The outcome classes, and the report on the outcomes of a cohort."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import xraycad
from xraycad.periapical.followup.volume_change import UNCHANGED, UNCHECKED_PLACE
from xraycad.status import Status
from xraycad.study.io.case_names import case_title
from xraycad.study.io.figures import COLOURS, ORANGE, as_plot, flow_diagram, new_axes
from xraycad.study.io.pages import Plot, Table, write_report
from xraycad.study.io.rows import Row, patient_key
from xraycad.study.io.sheets import Sheet
from xraycad.study.io.subgroups import row_for, subgroups
from xraycad.study.stats.agreement import kappa
from xraycad.study.stats.metrics import Estimate, share_of
from xraycad.study.training.acquisition import SIMULATED, SIMULATED_SCANNER

OUTCOMES = SUCCESS, *_ = "success", "healing", "unchanged", "enlarged"
_OF_FINDING = {
    "healed": SUCCESS,
    "smaller": "healing",
    UNCHANGED: "unchanged",
    "larger": "enlarged",
}
_OF_VERDICT = _OF_FINDING | {name: name for name in OUTCOMES} | {"reduced": "healing"}
_PERIODS = {"Up to 9 months": 9, "Above 9, up to 18 months": 18, "Above 18 months": np.inf}
_SUMMARY_COLUMNS = ("Lesions", "Success (95% CI)", "Median change (quartiles)")
Visit = dict[str, Any]


def outcome_of(visit: Mapping[str, Any], success_percent: float) -> dict[str, str]:
    """The `outcome` of a measured change, and whether it is `borderline` for a success."""
    beyond_percent = -visit["change_percent"] - success_percent
    outcome = _OF_FINDING[visit["finding"]]
    if beyond_percent >= 0 and visit["finding"] == "smaller":
        outcome = SUCCESS
    is_close = visit["finding"] != "healed" and abs(beyond_percent) < visit["limit_percent"]
    return {"outcome": outcome, "borderline": "yes" if is_close else "no"}


@dataclass(frozen=True)
class Course:
    """One lesion's visits in order: their rows in the sheet, their results and their pictures."""

    rows: list[Row]
    visits: list[Visit]
    pictures: list[bytes | None]


class OutcomeReport:
    """A lesion's outcome is that of its last visit. An earlier visit never stands in for it.

    Args:
        courses: every lesion.
        success_percent: the reduction from which the outcome is a success.
        sheet: gives the meaning of the readers' words.
        columns: the columns for subgroups, by their headings.
    """

    def __init__(
        self,
        courses: Sequence[Course],
        success_percent: float,
        sheet: Sheet,
        columns: Mapping[str, str],
    ) -> None:
        self._courses, self._success_percent = courses, success_percent
        self._sheet, self._columns = sheet, columns
        self._followed = [course for course in courses if len(course.visits) > 1]
        self._judged = [course for course in self._followed if "outcome" in course.visits[-1]]
        self._last = last = [course.visits[-1] for course in self._judged]
        self._counts = Counter(visit["outcome"] for visit in last)
        success = _success(last)
        self.figures = {
            "lesions": len(courses),
            "followed": len(self._followed),
            "with_outcome": len(last),
            "success_percent": success_percent,
            "outcomes": {name: self._counts[name] for name in OUTCOMES},
            "success": success and success.value,
            "success_interval": success and success[1:],
        }
        self.summary = (
            f"Lesions: {len(courses)}. With a later visit: {len(self._followed)}. With an outcome "
            f"at their last visit: {len(last)}."
        )
        if success:
            self.summary += (
                f" Of these, {self._counts[SUCCESS]} lost at least {success_percent:g}% of their "
                f"volume. That is {success.value:.0%} (95% CI {success.low:.0%} to "
                f"{success.high:.0%})."
            )

    def write(self, folder: Path) -> None:
        """Write report.html and its figures."""
        parts: list[Table | Plot] = [self._flow()]
        if self._judged:
            parts += [self._course_plot(), self._outcomes(), *self._summaries()]
        parts += self._verdicts()
        write_report(
            folder,
            parts,
            template="courses.html",
            title="Outcomes of periapical lesions",
            summary=self.summary,
            warnings=self._warnings(),
            methods=[self._methods()],
            courses=map(_section, self._courses),
        )

    def _warnings(self) -> list[str]:
        warnings = [
            "Do not share this page, because it names and shows patients. You can share the "
            ".svg files and outcomes.json."
        ]
        if any(course.visits[0].get("scanner") == SIMULATED_SCANNER for course in self._courses):
            warnings.append(SIMULATED)
        return warnings + self.doubts()

    def doubts(self) -> list[str]:
        """What could make the summary wrong, with the rows to look at."""
        warnings = []
        for rows, text in (
            (
                [v["row"] for v in self._last if UNCHECKED_PLACE in v["notes"]],
                "Some outcomes rest on your marks alone, because the scans could not be aligned.",
            ),
            (
                list(_left_behind(self._courses)),
                "Some lesions end before the last visit of their patient. Check the tooth in that "
                "patient's later rows.",
            ),
        ):
            if rows:
                warnings.append(f"{text} See the rows {', '.join(map(str, rows))}.")
        if missing := len(self._followed) - len(self._judged):
            successes, count = self._counts[SUCCESS], len(self._followed)
            warnings.append(
                f"Lesions with no outcome at their last visit: {missing}. They may differ from the "
                f"others. With them, the share of successes lies between {successes / count:.0%} "
                f"and {(successes + missing) / count:.0%}. The column reasons of the results "
                "says why. To decide a case yourself, mark it in the later scan, or write yes in "
                "the column healed."
            )
        return warnings

    def _flow(self) -> Plot:
        courses, followed = self._courses, self._followed
        patients = len({patient_key(course.rows[0]["patient"]) for course in courses})
        last = Counter(course.visits[-1]["status"] for course in followed)
        reasons = {
            Status.REVIEW: "The last visit needs a review",
            Status.FAILED: "The last visit could not be measured",
        }
        alone = len(courses) - len(followed)
        steps = [
            (
                f"{len(courses)} lesions\nof {patients} patients",
                [f"No later visit: {alone}"] if alone else [],
            ),
            (
                f"{len(followed)} with a later visit",
                [f"{text}: {last[status]}" for status, text in reasons.items() if last[status]],
            ),
            (f"{len(self._judged)} with an outcome", []),
        ]
        return flow_diagram(
            steps, [f"{name.capitalize()}\n{self._counts[name]}" for name in OUTCOMES]
        )

    def _course_plot(self) -> Plot:
        axes = new_axes(
            7, 4, xlabel="Months since the first visit", ylabel="Volume (% of the first)"
        )
        colours, named = dict(zip(OUTCOMES, COLOURS, strict=False)), set()
        for course in sorted(self._judged, key=lambda c: OUTCOMES.index(c.visits[-1]["outcome"])):
            later = [visit for visit in course.visits if "outcome" in visit]
            months = [0, *(visit["interval_months"] for visit in later)]
            percents = [100, *(100 + visit["change_percent"] for visit in later)]
            outcome = later[-1]["outcome"]
            label = None if outcome in named else outcome.capitalize()
            axes.plot(months, percents, ".-", color=colours[outcome], alpha=0.7, label=label)
            named.add(outcome)
        axes.axhline(100 - self._success_percent, color=ORANGE, linestyle="--", label="Rule")
        axes.set_ylim(bottom=-3)
        axes.figure.legend(loc="outside right upper", frameon=False)
        return as_plot(axes, "courses", "The course of each lesion, coloured by its last outcome.")

    def _outcomes(self) -> Table:
        rows = []
        for name in OUTCOMES:
            share = _share(self._last, name)
            rows.append((name.capitalize(), self._counts[name], share.text(".0%")))
        close = sum(visit["borderline"] == "yes" for visit in self._last)
        note = (
            f"Lesions that are too near the rule for a success to be sure of their class: {close}."
        )
        return Table(
            "Outcomes at the last visit", ["Outcome", "Lesions", "Share (95% CI)"], rows, note
        )

    def _summaries(self) -> Iterator[Table]:
        firsts = [course.visits[0] for course in self._judged]
        rows: list[tuple[Any, ...]] = [
            ("First volume (mm³)", _quartiles([visit["volume_mm3"] for visit in firsts], ".1f")),
            ("Last volume (mm³)", _quartiles([visit["volume_mm3"] for visit in self._last], ".1f")),
            ("Change (%)", _quartiles([visit["change_percent"] for visit in self._last], "+.0f")),
            ("Months of follow-up", _quartiles([v["interval_months"] for v in self._last], ".1f")),
        ]
        yield Table("The lesions with an outcome", ["", "Median (quartiles)"], rows)
        by_period: dict[str, dict[int, Visit]] = {period: {} for period in _PERIODS}
        for index, course in enumerate(self._followed):
            for visit in (visit for visit in course.visits if "outcome" in visit):
                period = next(p for p, end in _PERIODS.items() if visit["interval_months"] <= end)
                by_period[period][index] = visit
        rows = [(p, *_summary(list(visits.values()))) for p, visits in by_period.items() if visits]
        note = "Each lesion counts once in a period, with its last measured visit in that period."
        yield Table("By time since the first visit", ["Period", *_SUMMARY_COLUMNS], rows, note)
        for heading, column in self._columns.items():
            # The value may be typed only in the row of one visit.
            typed = [row_for(course.rows, column) for course in self._judged]
            rows = [
                (level, *_summary([self._last[index] for index in indices]))
                for level, indices in subgroups(typed, column).items()
            ]
            yield Table(f"By {heading}", [heading, *_SUMMARY_COLUMNS], rows)
        devices = Counter(
            (visit.get("scanner", "not named"), visit["voxel_size_mm"])
            for course in self._courses
            for visit in course.visits
            if "voxel_size_mm" in visit
        )
        rows = [(*device, count) for device, count in devices.most_common()]
        yield Table("Acquisition", ["Scanner", "Voxel size (mm)", "Visits"], rows)

    def _verdicts(self) -> Iterator[Table]:
        pairs = [
            (self._sheet.label(row, "verdict"), visit.get("outcome"), patient_key(row["patient"]))
            for course in self._courses
            for row, visit in zip(course.rows[1:], course.visits[1:], strict=True)
            if row["verdict"]
        ]
        if not pairs:
            return
        counts = Counter((verdict, outcome) for verdict, outcome, _ in pairs)
        verdicts = sorted({verdict for verdict, _ in counts})
        rows = [(v, *(counts[v, outcome] for outcome in (*OUTCOMES, None))) for v in verdicts]
        note = "This counts every later visit with a verdict. A verdict never changes an outcome."
        both = [(_OF_VERDICT.get(v), outcome, patient) for v, outcome, patient in pairs if outcome]
        if not set(verdicts) <= _OF_VERDICT.keys():
            note += (
                f" For a kappa, use --label to map each verdict to one of {', '.join(OUTCOMES)}."
            )
        elif both and (found := kappa(*zip(*both, strict=True))):
            note += (
                f" Cohen's kappa on the {len(both)} visits that have both is {found.text('.2f')}."
            )
            self.figures["verdict_kappa"] = found
        columns = ["Verdict", *map(str.capitalize, OUTCOMES), "No outcome"]
        yield Table("The reader's verdict and the measured outcome", columns, rows, note)

    def _methods(self) -> str:
        return (
            "Each lesion was segmented at its first visit from clicks, or given as a mask. Each "
            "later scan was registered rigidly to the first, and the lesion was segmented on that "
            "scan's own grid, unless a reader marked it or recorded it as healed. The limit of a "
            "change came from the 90% ranges of both volumes, and was at least 10% of the first "
            f"volume. A reduction of {self._success_percent:g}% or more was a success. A smaller "
            "reduction beyond the limit was healing, and growth beyond the limit was enlarged. Any "
            "other lesion was unchanged. A visit whose automatic checks failed had no outcome. "
            "Shares have Clopper-Pearson intervals for the effective number of patients. The "
            f"software was XRayCAD {xraycad.__version__}."
        )


def _left_behind(courses: Sequence[Course]) -> Iterator[int]:
    """The last row of each lesion whose patient has a later row of no marked lesion."""
    strays: dict[str, list[Any]] = {}
    for course in (course for course in courses if "volume_mm3" not in course.visits[0]):
        dates = [visit["date"] for visit in course.visits if "interval_days" in visit]
        strays.setdefault(patient_key(course.rows[0]["patient"]), []).extend(dates)
    for last in (course.visits[-1] for course in courses if "volume_mm3" in course.visits[0]):
        if any(date > last["date"] for date in strays.get(patient_key(last["patient"]), [])):
            yield last["row"]


def _share(visits: Sequence[Visit], outcome: str) -> Estimate:
    patients = np.array([patient_key(visit["patient"]) for visit in visits])
    return share_of(np.array([visit["outcome"] == outcome for visit in visits]), patients)


def _success(visits: Sequence[Visit]) -> Estimate | None:
    return _share(visits, SUCCESS) if visits else None


def _quartiles(values: Sequence[float], form: str) -> str:
    return Estimate(*np.percentile(values, [50, 25, 75])).text(form)


def _summary(visits: Sequence[Visit]) -> tuple[int, str, str]:
    changes = [visit["change_percent"] / 100 for visit in visits]
    return len(visits), _share(visits, SUCCESS).text(".0%"), _quartiles(changes, "+.0%")


def _section(course: Course) -> tuple[Table, list[tuple[str, bytes]]]:
    """One lesion's table and pictures."""
    rows, pictures = [], []
    for visit, picture in zip(course.visits, course.pictures, strict=True):
        change, outcome = "", "" if visit["status"] == Status.OK else visit["status"]
        if "outcome" in visit:
            change = f"{visit['change_percent']:+.0f}% (limit {visit['limit_percent']:.0f}%)"
            outcome = visit["outcome"] + (", borderline" if visit["borderline"] == "yes" else "")
        months = f"{visit['interval_months']:g}" if "interval_months" in visit else ""
        remarks = f"{visit['reasons']} {visit['notes']}"
        measured = visit.get("volume_mm3"), change, outcome, visit["verdict"], remarks
        rows.append((visit["row"], visit["date"], months, *measured))
        if picture:
            pictures.append(
                (f"{course.visits[0]['date']} and {visit['date']}. {visit['caption']}", picture)
            )
    name = case_title({name: course.rows[0][name] for name in ("patient", "tooth", "scan")})
    columns = ["Row", "Date", "Months", "Volume (mm³)", "Change", "Outcome", "Verdict", "Remarks"]
    return Table(name, columns, rows), pictures
