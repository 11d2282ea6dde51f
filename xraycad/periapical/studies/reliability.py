"""Measuring the same lesions as marked by several readers, or by one reader several times."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np

from xraycad.errors import InputError, as_path
from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask
from xraycad.output import to_json, write_text
from xraycad.periapical.batch import MEASUREMENTS, OF_THE_FILE, cells_of, head_of, job_for
from xraycad.periapical.sheet import MARK_COLUMNS, LesionRow, lesion_key, lesion_rows
from xraycad.periapical.studies.reliability_report import (
    PAIR_COLUMNS,
    Reading,
    ReliabilityReport,
    Subject,
)
from xraycad.progress import Progress, ignore_progress
from xraycad.study.batch.results import STATE_FILE
from xraycad.study.batch.runner import Job, Workers, run_batch
from xraycad.study.batch.sheet_study import StudyResult, failures, study_folder
from xraycad.study.batch.store import MASK, Outcome, open_store
from xraycad.study.io.case_names import CarriedColumns, with_dates
from xraycad.study.io.columns import normalised
from xraycad.study.io.dates import meanings, order_of
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.rows import Row, patient_key, whole_number_text
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.io.tables import write_csv, write_tables

_FILES = ("reliability.json", "report.html", "readings.csv", "readings.xlsx", "pairs.csv")
_COLUMNS = (
    *("row", "patient", "tooth", "visit", "reader", "reader_in_report", "repeat", "status"),
    *("reasons", *MEASUREMENTS, "scan", *OF_THE_FILE),
)
_UNCLEAR_SESSIONS = (
    "Some sessions are neither a number nor a clear date, so those readings were taken in the "
    "order of their rows."
)


def reliability(
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    *,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> StudyResult:
    """Measure how well readers agree with each other, and with their own repeat readings.

    Args:
        sheet: a sheet with one row for each reading. It has the columns `scan`, `patient`, `tooth`
            and `reader`, and clicks or a mask. A reader's second row for a lesion is a repeat.
        out: the folder for reliability.json, report.html and the tables.
        workers: where the work runs. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        A row for each reading, and the figures, such as `figures["icc"]`.

    Raises:
        InputError: if the sheet cannot be read, or fewer than two lesions were read twice.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    sheet, out = Sheet.of(sheet), as_path(out, "`out`")
    rows = lesion_rows(sheet, "patient", "tooth", "reader", optional=["session"])
    folder = study_folder("reliability", [sheet.path], out, _FILES)
    skipped = ("scan", "patient", "tooth", "visit", "reader", "accession", *MARK_COLUMNS)
    carried, readings = CarriedColumns(rows, _COLUMNS, skipped), []
    with open_store(out / STATE_FILE) as store:
        jobs = list(map(_job, rows))
        keys = run_batch(store, _measure, "reliability", jobs, workers or Workers(), progress)
        for row, key in zip(rows, keys, strict=True):
            measured = store.row(key)
            cells = head_of(row) | {name: cell for name, cell in measured.items() if cell != ""}
            cells |= {"reader": row["reader"], "reasons": " ".join(measured["reasons"])}
            mask = _unpacked(saved) if (saved := store.file(key, MASK)) else None
            readings.append(Reading(row, carried.of(row) | with_dates(cells), mask))
    table, names = [reading.cells for reading in readings], _reader_names(rows)
    failed, sessions = failures(table), _session_order(rows)
    try:
        report = ReliabilityReport(_subjects(readings, names, sessions), len(rows), len(failed))
    except InputError as error:
        raise InputError(" ".join([str(error), *failed[:1]])) from error
    with folder.replacing(_FILES) as draft:
        write_tables(draft, "readings", [*_COLUMNS, *carried.names], table)
        write_csv(draft / "pairs.csv", PAIR_COLUMNS, report.pairs)
        write_unmatched(draft, rows)
        write_text(draft / "reliability.json", to_json(report.figures))
        report.write(draft)
    typed = {normalised(row["reader"]): row["reader"] for row in reversed(rows)}
    key_line = " ".join(f"{name} is {typed[reader]}." for reader, name in names.items())
    is_unclear = {row["session"] for row in rows} - {"", *sessions}
    messages = [
        *failed,
        *([_UNCLEAR_SESSIONS] if is_unclear else []),
        *column_notes(rows, carried.columns),
        key_line,
        *report.warnings,
        report.summary,
    ]
    return StudyResult(report.figures, table, messages, out / "report.html")


def _job(row: Row) -> Job:
    try:
        lesion_key(row)
        row.require("reader")
    except InputError as error:
        return Job((str(error),), ())
    return job_for(row)


def _measure(row: LesionRow | str) -> Outcome:
    if isinstance(row, str):
        return Outcome.failure(row)
    lesion = row.lesion()
    np.savez_compressed(file := io.BytesIO(), lesion.mask.voxels, lesion.mask.grid.kji_to_lps)
    cells = cells_of(lesion) | {"image": lesion.case_identity.image}
    return Outcome(cells, {MASK: file.getvalue()})


def _unpacked(saved: bytes) -> Mask:
    voxels, kji_to_lps = np.load(io.BytesIO(saved)).values()
    return Mask(voxels, Grid(voxels.shape, kji_to_lps))


def _reader_names(rows: Sequence[Row]) -> dict[str, str]:
    """The report may be shared, so it numbers the readers."""
    readers = sorted({normalised(row["reader"]) for row in rows} - {""})
    return {reader: f"Reader {number}" for number, reader in enumerate(readers, 1)}


def _subjects(
    readings: Sequence[Reading], names: dict[str, str], sessions: dict[str, int]
) -> list[Subject]:
    """The readings of each lesion at one visit, by reader and repeat."""
    by_lesion: dict[tuple[Any, ...], list[Reading]] = {}
    for reading in readings:
        with suppress(InputError):
            key = *lesion_key(reading.row), patient_key(reading.row["visit"])
            by_lesion.setdefault(key, []).append(reading)
    subjects: list[Subject] = []
    for visit in (visit for lesion in by_lesion.values() for visit in _visits(lesion)):
        subject = {}
        for reader, name in names.items():
            own = [reading for reading in visit if normalised(reading.row["reader"]) == reader]
            if all(reading.row["session"] in sessions for reading in own):
                own.sort(key=lambda reading: sessions[reading.row["session"]])
            for repeat, reading in enumerate(own, 1):
                reading.cells.update(reader_in_report=name, repeat=repeat)
                if reading.mask:
                    subject[name, repeat] = reading
        subjects.append(subject)
    return subjects


def _visits(readings: list[Reading]) -> list[list[Reading]]:
    """Different scans of a tooth are different visits, unless no scan was read twice."""
    by_scan: dict[str, list[Reading]] = {}
    for reading in readings:
        by_scan.setdefault(reading.cells.get("image", ""), []).append(reading)
    measured = [same for image, same in by_scan.items() if image]
    return measured if len(measured) > 1 and max(map(len, measured)) > 1 else [readings]


def _session_order(rows: Sequence[Row]) -> dict[str, int]:
    """A number to sort by, for each session that is a clear date or has one number."""
    sessions, order = {row["session"] for row in rows}, {}
    first = order_of(sessions)
    for session in sessions:
        days, numbers = meanings(session), re.findall(r"\d+", whole_number_text(session))
        if day := days.get("any") or days.get(first):
            order[session] = day.toordinal()
        elif len(numbers) == 1:
            order[session] = int(numbers[0])
    return order
