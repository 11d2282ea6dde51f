"""A table and a page that follow each worker across the years."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from xraycad.errors import as_path
from xraycad.pneumo.pipeline import BELOW
from xraycad.pneumo.readings.ilo import reading_text, spreadsheet_safe_code
from xraycad.pneumo.report import NOT_REFERRED, NOT_SCORED, REFERRED
from xraycad.pneumo.surveillance.films import (
    Archive,
    Film,
    current_of,
    earlier_than,
    result_tables,
)
from xraycad.study.batch.sheet_study import StudyResult, study_folder
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.rows import patient_key
from xraycad.study.io.sheets import Sheet
from xraycad.study.io.tables import write_tables
from xraycad.study.io.worklist import FAILED, REVIEW, Lead, Listed, Worklist
from xraycad.study.training.model_file import DEMONSTRATION

File = str | PathLike[str]
_FILES = ("history.csv", "history.xlsx", "history.html")
_OF_THE_RESULT = ("patient_id", "accession", "status", "reasons", "finding", "model", "device")
_COLUMNS = (
    *("patient", "date", *_OF_THE_RESULT, "score", "opacity_index", "reading", "earlier_date"),
    *("device_changed", "model_changed", "score_change", "profusion_change", "path"),
)
_NEWLY = Lead("New referral", "finding")
_HEADINGS = {
    "patient": "Worker",
    "films": "Films",
    "date": "Last film",
    "score": "Score",
    "score_change": "Change of score",
    "shown_reading": "Reading",
    "profusion_change": "Change in subcategories",
    "device_changed": "Device changed",
    "model_changed": "Model changed",
}
_LAYOUT = Worklist(
    title="Workers across the years",
    leads=[_NEWLY, REFERRED, REVIEW, FAILED, NOT_REFERRED, NOT_SCORED],
    headings=_HEADINGS,
    shown=list(_HEADINGS)[:-1],
    filters=["films", "device_changed", "model_changed", "profusion_change"],
    table=["Date", "Result", "Score", "Reading", "Device"],
    legend=["The pictures are reduced copies. Classify the original images."],
)
_ABOUT = (
    "Each worker is listed with their last visit. A change of score is given only between two "
    "findings with the same device and model, because either can move a score without any change "
    "in the lungs."
)


def history(
    results: File | Iterable[File],
    out: File,
    *,
    readings: Sheet | File | Iterable[Sheet | File] = (),
) -> StudyResult:
    """List each worker's films across the years, with their scores and readings.

    Args:
        results: folders that `screen_files` wrote, or a folder that holds several of them.
        out: the folder for history.csv, history.xlsx and history.html.
        readings: sheets of readings. Each row names its film by `image`, by `accession`, or by
            `patient` and `date`.

    Returns:
        A row for each film, and the number of workers with each result.

    Raises:
        InputError: if a folder holds no results, or a sheet cannot be read.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    out, folders = as_path(out, "`out`"), [as_path(one, "Each folder") for one in _several(results)]
    folder = study_folder("history", result_tables(folders), out, _FILES)
    archive, table, listed = Archive.read(folders, map(Sheet.of, _several(readings))), [], []
    workers, unknown = archive.workers, archive.unknown
    films = [film for own in (*workers.values(), unknown) for film in own]
    for number, own in enumerate(workers.values(), 1):
        name = _name_of(own)
        table += (lines := [_row(film, own) | {"patient": name} for film in own])
        listed.append(_listed(number, own, lines, out))
    table += [_row(film, []) for film in unknown]
    listed.sort(key=lambda case: (_LAYOUT.leads.index(case.lead), -(case.cells["score"] or 0)))
    counts = {lead.text: count for lead, count in _LAYOUT.counts(listed).items()}
    warnings = _warnings(films, unknown) + _identity_warnings(workers.values())
    warnings += [
        f"The code {code} would join the Patient IDs {' and '.join(ids)}, so it was not used. If "
        "they are one worker, give that code to all their films in a sheet."
        for code, ids in archive.doubts.items()
    ]
    with folder.replacing(_FILES) as draft:
        write_tables(draft, "history", _COLUMNS, table)
        messages = [_ABOUT]
        if write_unmatched(draft, *archive.sheets):
            messages.append(
                "Readings without a film, and films without a reading, are in unmatched.csv."
            )
        _LAYOUT.write(draft / "history.html", listed, warnings, messages)
    summary = f"Workers: {len(workers)}. Their films: {len(films) - len(unknown)}. " + " ".join(
        f"{text} ({count})." for text, count in counts.items() if count
    )
    return StudyResult(
        counts, table, [*archive.problems, *warnings, *messages[1:], summary], out / "history.html"
    )


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _warnings(films: Sequence[Film], unknown: Sequence[Film]) -> list[str]:
    warnings = []
    if any(film.result["demonstration"] == "yes" for film in films):
        warnings.append(DEMONSTRATION)
    if unknown:
        warnings.append(
            f"Films that name no worker, and so are only in the tables: {len(unknown)}. To name "
            "them, screen them with --sheet."
        )
    if earlier := sum(film.is_from_earlier_run for film in films):
        warnings.append(
            f"Films that only an earlier run of their batch had: {earlier}. If you removed one "
            "because it was wrong, delete its row in the batch's folder 'earlier' too."
        )
    if changed := [film.path.name for film in films if film.was_referred and film.lead != REFERRED]:
        warnings.append(
            "Films that were above the threshold in an older run, but not in the newest one, which "
            f"counts: {len(changed)}. The first is {changed[0]}."
        )
    if undated := sum(film.date is None for film in films):
        warnings.append(f"Films that have no date, and so are compared with no other: {undated}.")
    return warnings


def _identity_warnings(workers: Iterable[Sequence[Film]]) -> list[str]:
    by_image: dict[str, list[str]] = {}
    by_id: dict[str, list[str]] = {}
    for films in workers:
        by_id.setdefault(patient_key(name := _name_of(films)), []).append(name)
        for image in {film.result["fingerprint"] for film in films} - {""}:
            by_image.setdefault(image, []).append(name)
    warnings = []
    for groups, text in (
        (by_image, "These workers have the same film, so check its owner"),
        (by_id, "These IDs are alike. If they are one worker, give them one code in a sheet"),
    ):
        if shared := [" and ".join(names) for names in groups.values() if len(names) > 1]:
            warnings.append(f"{text}: {'; '.join(dict.fromkeys(shared))}.")
    return warnings


def _name_of(films: Sequence[Film]) -> str:
    return next((film.code for film in reversed(films) if film.code), films[0].result["patient_id"])


def _row(film: Film, films: Sequence[Film]) -> dict[str, Any]:
    row: dict[str, Any] = {name: film.result[name] for name in _OF_THE_RESULT}
    row |= {"date": film.date, "score": film.score, "opacity_index": film.number("opacity_index")}
    row |= {"path": str(film.path), "shown_reading": film.reading_text}
    row["reading"] = (
        reading_text(film.reading, spreadsheet_safe_code) if film.reading else film.reading_text
    )
    if film.is_failed or (earlier := earlier_than(film.date, films)) is None:
        return row
    same = {
        "device": film.has_device_of(earlier),
        "model": film.result["model"] == earlier.result["model"],
    }
    row |= {f"{name}_changed": "no" if is_same else "yes" for name, is_same in same.items()}
    row["earlier_date"] = earlier.date
    has_findings = film.result["finding"] and earlier.result["finding"]
    if all(same.values()) and has_findings and film.score is not None and earlier.score is not None:
        row["score_change"] = film.score - earlier.score
    now, before = (one.reading.profusion if one.reading else None for one in (film, earlier))
    if now is not None and before is not None:
        row["profusion_change"] = now - before
    return row


def _listed(
    number: int, films: Sequence[Film], rows: Sequence[dict[str, Any]], out: Path
) -> Listed:
    last = current_of(films)
    last_row = rows[films.index(last)]
    lead, earlier = last.lead, earlier_than(last.date, films)
    if lead == REFERRED and earlier and earlier.result["finding"] == BELOW:
        lead = _NEWLY
    pictures = [
        (
            _address(film.picture, out),
            f"{film.date or 'No date'}, {film.result['device']}",
        )
        for film in (earlier, last)
        if film and film.picture
    ]
    table = [(f.date, f.lead.text, f.score, f.reading_text, f.result["device"]) for f in films]
    cells = last_row | {"films": len(films)}
    return Listed(number, f"Worker {last_row['patient']}", lead, cells, "", pictures, table)


def _address(picture: Path, out: Path) -> str:
    """A relative address still works after the folders have been moved together."""
    if picture.absolute().anchor != out.absolute().anchor:
        return picture.absolute().as_uri()
    return quote(
        Path(os.path.relpath(picture.resolve(), out.resolve())).as_posix(), errors="surrogateescape"
    )
