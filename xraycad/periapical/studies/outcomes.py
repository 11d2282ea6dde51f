"""Following every lesion of a sheet across its visits."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from os import PathLike
from typing import Any

from xraycad.errors import InputError, as_path
from xraycad.imaging.fingerprint import scan_fingerprint
from xraycad.imaging.picture import encoded
from xraycad.output import to_json, write_text
from xraycad.periapical.batch import MEASUREMENTS, OF_THE_FILE, cells_of, head_of
from xraycad.periapical.followup.volume_change import follow_up
from xraycad.periapical.pictures import visits_picture
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.periapical.sheet import MARK_COLUMNS, LesionRow, is_marked, lesion_key, lesion_rows
from xraycad.periapical.studies.outcome_report import Course, OutcomeReport, outcome_of
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Status
from xraycad.study.batch.results import STATE_FILE
from xraycad.study.batch.runner import Job, Workers, run_batch
from xraycad.study.batch.sheet_study import StudyResult, failures, study_folder
from xraycad.study.batch.store import THUMBNAIL, Outcome, open_store
from xraycad.study.io.case_names import CarriedColumns, naming_cells, with_dates
from xraycad.study.io.dates import SAME_VISIT_DAYS
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.rows import Row, RowError
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.io.subgroups import subgroup_columns
from xraycad.study.io.tables import write_tables

_FILES = ("results.csv", "results.xlsx", "report.html", "outcomes.json")
_COLUMNS = (
    *("row", "patient", "tooth", "date", "visit_number", "interval_days", "interval_months"),
    *("status", "reasons", "outcome", "borderline", "verdict", "finding", "change_mm3"),
    *("change_percent", "limit_mm3", "limit_percent", *MEASUREMENTS, "notes", "scan", *OF_THE_FILE),
)
_CHANGE = ("status", "reasons", "notes", "finding", "change_mm3", "change_percent")
_DAYS_A_MONTH = 30.44
_PICTURE_PX = 240
SAME_SCAN = "This is the same scan as at an earlier visit. Correct its path or its date."
OTHER_INTERVAL = (
    "The dates in the two scans give another interval than the dates in the sheet. Check that each "
    "row has the right scan and date."
)


def outcomes(
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    *,
    success_percent: float = 80,
    by: str | Sequence[str] = (),
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> StudyResult:
    """Measure each lesion at each visit, and compare every later visit with the first.

    Args:
        sheet: a sheet with the columns `scan`, `patient`, `tooth` and `date`. The first visit of a
            lesion needs clicks or a mask. A later visit may have them too, or `healed`.
        out: the folder for results.csv, results.xlsx, outcomes.json and report.html.
        success_percent: the reduction of volume from which the outcome is "success".
        by: columns of the sheet that divide the lesions into subgroups.
        workers: where the work runs. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        A row for each lesion and visit, and the summary of the cohort.

    Raises:
        InputError: if the sheet or an option cannot be used.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    sheet, out = Sheet.of(sheet), as_path(out, "`out`")
    if not (isinstance(success_percent, Real) and 1 < success_percent <= 100):
        raise InputError("The reduction for a success is a percentage above 1, such as 80.")
    rows = lesion_rows(sheet, "patient", "tooth", "date", optional=["verdict", "healed"])
    columns = subgroup_columns(rows[0].header, by)
    folder = study_folder("outcomes", [sheet.path], out, _FILES)
    skipped = ("scan", "patient", "tooth", "date", "accession", "verdict", *MARK_COLUMNS)
    carried, lesions = CarriedColumns(rows, _COLUMNS, skipped), _lesions(rows)
    jobs = [job for visits in lesions for _, job in visits]
    with open_store(out / STATE_FILE) as store:
        keys = iter(run_batch(store, _measure, "outcomes", jobs, workers or Workers(), progress))
        courses = []
        for visits in lesions:
            course = Course([row for row, _ in visits], [], [])
            for (row, _), key in zip(visits, keys, strict=False):
                cells = carried.of(row) | _cells(row, store.row(key), course, success_percent)
                course.visits.append(cells)
                course.pictures.append(store.file(key, THUMBNAIL))
            courses.append(course)
    report = OutcomeReport(courses, success_percent, sheet, columns)
    table = [visit for course in courses for visit in course.visits]
    more = dict.fromkeys(name for visit in table for name in visit.get("more", ()))
    with folder.replacing(_FILES) as draft:
        write_tables(draft, "results", [*_COLUMNS, *more, *carried.names], table)
        write_unmatched(draft, rows)
        write_text(draft / "outcomes.json", to_json(report.figures))
        report.write(draft)
    messages = [
        *failures(table),
        *column_notes(rows, carried.columns),
        *report.doubts(),
        report.summary,
    ]
    return StudyResult(report.figures, table, messages, out / "report.html")


def _lesions(rows: Sequence[Row]) -> list[list[tuple[Row, Job]]]:
    """Each lesion's visits in order, with their jobs."""
    by_lesion: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        try:
            by_lesion.setdefault(lesion_key(row), []).append(row)
        except RowError:
            by_lesion["", str(row.number)] = [row]
    for patient, _ in [key for key in by_lesion if key[0] and not key[1]]:
        teeth = [key for key in by_lesion if key[0] == patient and key[1]]
        if len(teeth) == 1:  # people type the tooth only at the first visit
            named = by_lesion[teeth[0]]
            for row in list(by_lesion[patient, ""]):
                with suppress(InputError):
                    if row.date() > min(map(Row.date, named)):
                        by_lesion[patient, ""].remove(row)
                        named.append(row)
    return [_visits(visits) for visits in by_lesion.values() if visits]


def _visits(rows: list[Row]) -> list[tuple[Row, Job]]:
    """A row with no clear date could be the first visit, so it stops its whole lesion."""
    try:
        lesion_key(rows[0])
        rows = sorted(rows, key=Row.date)
        dates = [row.date() for row in rows]
        if len(set(dates)) < len(dates):
            raise InputError("This tooth has two rows with the same date. Keep only one of them.")
        if not is_marked(rows[0]):
            raise InputError(f"The first visit, in row {rows[0].number}, has no mask or clicks.")
        first = LesionRow.of(rows[0])
    except InputError as error:
        return [(row, Job((str(error),), ())) for row in rows]
    return [(rows[0], first.job), *((row, _later_job(first, row)) for row in rows[1:])]


def _later_job(first: LesionRow, row: Row) -> Job:
    try:
        later, healed = LesionRow.of_any(row), bool(row.flag("healed"))
    except InputError as error:
        return Job((str(error),), ())
    return Job((first, later, healed), (*first.job.reads, *later.job.reads), is_scan=True)


def _measure(
    first: LesionRow | str, later: LesionRow | None = None, healed: bool = False
) -> Outcome:
    if isinstance(first, str):
        return Outcome.failure(first)
    earlier = first.volume()
    lesion = first.lesion(earlier)
    if later is None:
        return Outcome(cells_of(lesion))
    volume, marks = later.volume(), later.marks()
    if (image := scan_fingerprint(volume)) == scan_fingerprint(earlier):
        return Outcome.failure(SAME_SCAN)
    given: Any = {"later_seeds" if isinstance(marks, Seeds) else "later_mask": marks}
    result = follow_up(lesion, earlier, volume, healed=healed, **given)
    cells = cells_of(later.described(result.later)) if result.later else {}
    cells |= naming_cells(volume) | {name: getattr(result, name) for name in _CHANGE}
    cells |= {"volume_mm3": result.later_volume_mm3, "image": image}
    if earlier.date and volume.date:
        first_day, day = map(datetime.date.fromisoformat, (earlier.date, volume.date))
        cells["days_in_files"] = (day - first_day).days
    if result.finding:
        cells |= {"limit_mm3": result.limit_mm3}
        cells |= {"limit_percent": 100 * result.limit_mm3 / lesion.volume_mm3}
    else:
        cells |= dict.fromkeys(("periapical_index", "thinnest_plate_mm", "perforation"))
    if result.healed:
        cells["periapical_index"] = 0
    shown, cells["caption"] = visits_picture(result, _PICTURE_PX)
    return Outcome(cells, {THUMBNAIL: encoded(shown, "JPEG")})


def _cells(
    row: Row, measured: dict[str, Any], course: Course, success_percent: float
) -> dict[str, Any]:
    """The row of results for the next visit of a course."""
    head, notes = head_of(row), list(measured.get("notes", []))
    cells = with_dates(
        head | {k: v for k, v in measured.items() if v != ""} | measured.get("more", {})
    )
    cells |= {"date": head.get("study_date", row["date"]), "verdict": row["verdict"]}
    dates = [visit["date"] for visit in (*course.visits, cells)]
    if all(isinstance(date, datetime.date) for date in dates):
        days = (dates[-1] - dates[0]).days
        cells |= {"visit_number": len(dates), "interval_days": days}
        cells["interval_months"] = round(days / _DAYS_A_MONTH, 1)
        if cells["study_date"] != cells["date"]:
            notes.append(f"The file is dated {cells['study_date']}, but the sheet's date was used.")
    reasons = list(measured["reasons"])
    if doubt := _doubt(cells, course):
        reasons.append(doubt)
        cells |= {"status": Status.REVIEW} | dict.fromkeys(_CHANGE[3:])
    elif cells.get("finding"):
        cells |= outcome_of(cells, success_percent)
    return cells | {"reasons": " ".join(reasons), "notes": " ".join(notes)}


def _doubt(cells: dict[str, Any], course: Course) -> str:
    """Why a scan may not be of this visit. Anonymisers shift all dates, or make them equal."""
    if "image" in cells and cells["image"] in (visit.get("image") for visit in course.visits):
        return SAME_SCAN
    if (days := cells.get("days_in_files")) and abs(
        days - cells["interval_days"]
    ) > SAME_VISIT_DAYS:
        return OTHER_INTERVAL
    return ""
