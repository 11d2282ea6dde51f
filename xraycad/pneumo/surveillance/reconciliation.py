"""One final reading for each radiograph of a sheet, by the rule in 42 CFR 37.53."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from xraycad.errors import InputError, as_path
from xraycad.pneumo.readings import ilo
from xraycad.pneumo.readings.agreement import KAPPA_COLUMNS, kappa_rows, readers_values
from xraycad.pneumo.readings.form import PLEURA, SYMBOLS
from xraycad.pneumo.readings.grades import FORM_COLUMNS, Grades, grades_in
from xraycad.pneumo.readings.ilo import PROFUSIONS, reading_text
from xraycad.pneumo.readings.sheet import (
    UNDECIDED,
    ImageReadings,
    read_image_readings,
    reading_rows,
)
from xraycad.study.batch.sheet_study import StudyResult, study_folder
from xraycad.study.io.case_names import CarriedColumns
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.pages import Table, write_report
from xraycad.study.io.rows import Row
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.io.tables import write_tables
from xraycad.study.training.cohort import Exclusions

_FILES = ("reconciled.csv", "reconciled.xlsx", "report.html")
_AGREED, _SINGLE, _OPEN, _UNUSED = "agreed", "read once", "needs another reading", "not used"
_COLUMNS = (
    *("image", "patient", "date", "accession", "status", "reading", "large_opacity", "class"),
    *("shape_size", "symbols", "rows", "codes", "questions", "reason"),
)
_METHODS = (
    "Two readings agree if both find a large opacity. Otherwise they must share a major category "
    "or be one subcategory apart, and both must be positive or both negative. The higher one is "
    "final. If the first two disagree, any agreeing pair among the first three decides, and after "
    "that the median of five (42 CFR 37.53). A reader's repeats count once. Shape and size come "
    "from a reader who gave the final "
    "profusion. The rule does not cover the pleura and the symbols, so the table has all that any "
    "reader found. The intervals of kappa come from a bootstrap of patients."
)


def reconcile(sheet: Sheet | str | PathLike[str], out: str | PathLike[str]) -> StudyResult:
    """Export the final reading of each radiograph, and list those that need another look.

    Args:
        sheet: a sheet of readings, as for `train`. The images are not opened.
        out: the folder for reconciled.csv, reconciled.xlsx and report.html.

    Returns:
        A row for each image, and the number of images with each status.

    Raises:
        InputError: if the sheet cannot be read.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    sheet, out, exclusions = Sheet.of(sheet), as_path(out, "`out`"), Exclusions()
    folder, rows = study_folder("reconcile", [sheet.path], out, _FILES), reading_rows(sheet)
    images = read_image_readings(sheet, exclusions, rows)
    of_a_reader = [
        name for name in rows[0].header.names if name.startswith(("read", "qual", "large_op"))
    ]
    carried = CarriedColumns(
        rows, [*_COLUMNS, *PLEURA], (*_COLUMNS[:4], *FORM_COLUMNS, *of_a_reader)
    )
    table = [_named(image.rows, carried) | _reconciled(image) for image in images]
    used = {row.number for image in images for row in image.rows}
    for row, reason, _ in exclusions.entries:
        if row.number not in used:
            line = {"status": _UNUSED, "reading": UNDECIDED, "reason": reason}
            with suppress(InputError):  # a tumour can be seen on a film that cannot be classified
                line |= _found_by_any(grades_in(row))
            table.append(_named([row], carried) | line)
    counted = Counter(line["status"] for line in table)
    counts = {status: counted[status] for status in (_AGREED, _SINGLE, _OPEN, _UNUSED)}
    questioned = [line for line in table if line.get("questions")]
    summary = " ".join(f"{status.capitalize()}: {count}." for status, count in counts.items())
    summary += f" Images with a question about a reading: {len(questioned)}."
    with folder.replacing(_FILES) as draft:
        pleura = [name for name in PLEURA if any(name in line for line in table)]
        write_tables(draft, "reconciled", [*_COLUMNS, *pleura, *carried.names], table)
        write_unmatched(draft, rows)
        _write_page(draft, table, images, summary)
    figures = counts | {"questioned": len(questioned)}
    return StudyResult(
        figures, table, [*column_notes(rows, carried.columns), summary], out / "report.html"
    )


def _named(rows: Sequence[Row], carried: CarriedColumns) -> dict[str, Any]:
    """The cells that name an image. Each is the first that any of its rows gives."""
    cells: dict[str, Any] = {"rows": " and ".join(str(row.number) for row in rows)}
    for row in reversed(rows):
        typed = {name: row[name] for name in _COLUMNS[:4]} | carried.of(row)
        cells |= {name: cell for name, cell in typed.items() if cell}
        with suppress(InputError):
            cells["image"] = str(row.path("image").absolute())
        with suppress(InputError):
            cells["date"] = row.date()
    return cells


def _reconciled(image: ImageReadings) -> dict[str, Any]:
    final = ilo.reconcile_readers(image.votes)
    codes = (f"{name or 'reader'}: {_as_read(one)}" for name, one in image.by_reader.items())
    cells: dict[str, Any] = {"status": _OPEN, "reading": UNDECIDED, "codes": "; ".join(codes)}
    if image.final:
        cells["class"] = "positive" if image.final.positive else "negative"
    forms, questions = [], []
    for row in image.rows:
        try:
            forms += (own := grades_in(row))
            questions += [f"Row {row.number}: {q}" for grades in own for q in grades.questions()]
        except InputError as error:
            questions.append(str(error))
    if final:
        readers = {name or number for number, (name, _) in enumerate(image.votes)}
        cells["status"] = _AGREED if len(readers) > 1 else _SINGLE
        cells["reading"] = reading_text(final, ilo.spreadsheet_safe_code)
        cells["large_opacity"] = final.large_opacity.replace(ilo.UNGRADED, "yes")
        code = None if final.profusion is None else PROFUSIONS[final.profusion]
        shapes = (g.shape_size for wanted in (code, "") for g in forms if g.overall == wanted)
        cells["shape_size"] = next(filter(None, shapes), "")
    return cells | _found_by_any(forms) | {"questions": " ".join(questions)}


def _as_read(reading: ilo.Reading) -> str:
    """A category or a date is shown by what it may mean, since that decided the agreement."""
    if reading.profusion is None and reading.possible and not reading.large_opacity:
        return " or ".join(PROFUSIONS[profusion] for profusion in reading.possible)
    return reading_text(reading)


def _found_by_any(forms: Sequence[Grades]) -> dict[str, str]:
    cells = {"symbols": " ".join(s for s in SYMBOLS if any(s in form.symbols for form in forms))}
    for name, choices in PLEURA.items():
        if given := {form.pleura[name] for form in forms if name in form.pleura}:
            cells[name] = "RL" if {"R", "L"} <= given else max(given, key=choices.index)
    return cells


def _write_page(
    folder: Path, table: Sequence[dict[str, Any]], images: Sequence[ImageReadings], summary: str
) -> None:
    parts = []
    for title, last, heading, lines in (
        (
            "Images that need another reading",
            "codes",
            "Readings",
            [t for t in table if t["status"] == _OPEN],
        ),
        (
            "Readings to look at again",
            "questions",
            "Question",
            [t for t in table if t.get("questions")],
        ),
        (
            "Rows that were not used",
            "reason",
            "Reason",
            [t for t in table if t["status"] == _UNUSED],
        ),
    ):
        cells = [
            [line.get(name) for name in ("rows", "patient", "date", "accession", last)]
            for line in lines
        ]
        if cells:
            parts.append(Table(title, ["Rows", "Patient", "Date", "Accession", heading], cells))
    for title, value_of, weighted in (
        ("Agreement on positive or negative", lambda reading: bool(reading.positive), False),
        ("Agreement on profusion, with quadratic weights", lambda reading: reading.profusion, True),
    ):
        if pairs := kappa_rows(readers_values(images, value_of), images, weighted=weighted):
            note = "The readers are numbered from the one who read most images."
            parts.append(Table(title, KAPPA_COLUMNS, pairs, note))
    warnings = ["Do not share this page, because it names patients and readers."]
    write_report(
        folder,
        parts,
        title="Reconciled readings",
        summary=summary,
        warnings=warnings,
        methods=[_METHODS],
    )
