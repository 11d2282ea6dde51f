"""Finding the image of a row by its accession, or by its patient and date."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xraycad.errors import InputError
from xraycad.imaging.catalogue import Entry, radiographs_among, scans_among, stem_of
from xraycad.imaging.formats.discovery import files_in
from xraycad.study.io.dates import SAME_VISIT_DAYS, meanings
from xraycad.study.io.rows import FINGERPRINT, Row, RowError, is_placeholder, patient_key
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.tables import write_csv

_NO_MATCH = "No image matches this row."
_SEVERAL = "Several images match this row. Give the path or the accession of one of them."
_OTHER_PATIENT = "The image that this row names belongs to another patient."
_OTHER_DATE = "The image that this row names was taken on another date."
_TWO_PATIENTS = "The image is listed under two patients."
_OTHER_ROW = "Another row names the same image with a wrong patient or date."
_CONTRADICTIONS = (_OTHER_PATIENT, _OTHER_DATE, _TWO_PATIENTS, _OTHER_ROW)
_MOST_NAMED = 3


def catalogue(folder: Path, column: str, skip: Path) -> list[Entry]:
    """The images below a folder that could stand in the column `scan` or `image`."""
    files = list(files_in([folder.absolute()], skip=[skip]))
    entries = list(scans_among(files) if column == "scan" else radiographs_among(files))
    if not entries:
        raise InputError(f"There is no {column} in {folder}.")
    return entries


def with_images(rows: Sequence[Row], column: str, entries: Sequence[Entry]) -> list[Row]:
    """Fill in the paths that rows lack. The header then lists what matched nothing."""
    header = rows[0].header
    known = set(header.ours.values())
    if not (known & {column, "accession"} or known >= {"patient", "date"}):
        raise InputError(
            f"{header.path.name} needs the column {column}, the column accession, or both patient "
            "and date. If your column has another name, give it with --column NAME=YOURS."
        )
    index, patients = _Index(entries, rows, column), defaultdict[Entry, set[str]](set)
    for row in rows:
        try:
            entry = header.images[row.number] = index.find(row, column)
            patients[entry].add(patient_key(row["patient"]))
        except RowError as error:
            header.unmatched[row.number] = error
    # A row with one mistyped cell may hold a second reading, which could change the image's class.
    doubts = {
        entry: _OTHER_ROW
        for row in rows
        if (refusal := header.unmatched.get(row.number)) and refusal.shareable in _CONTRADICTIONS
        for entry in index.named_by(row, column)
        if patient_key(row["patient"]) in patients.get(entry, set()) - {""}
        or entry.date in map(str, _days(row))
    }
    doubts |= {entry: _TWO_PATIENTS for entry, codes in patients.items() if len(codes - {""}) > 1}
    for number, entry in list(header.images.items()):
        if entry in doubts:
            header.unmatched[number] = RowError.in_fixed_words(doubts[entry], number)
            del header.images[number]
    header.unlisted.extend(entry.path for entry in entries if entry not in patients)
    return [_with_path(row, column) for row in rows]


def _with_path(row: Row, column: str) -> Row:
    """A row that its image contradicts loses its path. A path to any other file is kept."""
    entry, cells = row.header.images.get(row.number), dict(row.cells)
    if entry and not row[column]:
        cells |= {column: str(entry.path)} | ({"series": entry.series} if entry.series else {})
    elif not entry and row.header.unmatched[row.number].shareable in _CONTRADICTIONS:
        cells.pop(column, None)
    return replace(row, cells=cells)


class _Index:
    """A file whose header has no accession is known by its name."""

    def __init__(self, entries: Sequence[Entry], rows: Sequence[Row], column: str) -> None:
        self._by_accession: dict[str, list[Entry]] = defaultdict(list)
        self._by_visit: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        self._by_file: dict[Hashable, list[Entry]] = defaultdict(list)
        self._by_fingerprint: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_fingerprint[entry.fingerprint].append(entry)
            self._by_accession[patient_key(entry.accession or stem_of(entry.path))].append(entry)
            for patient in _patient_of(entry):
                self._by_visit[patient, entry.date].append(entry)
            for key in set(map(file_key, (entry.path, *entry.other_paths))):
                self._by_file[key].append(entry)
        # A sheet may use codes of its own, which the IDs in the files cannot contradict.
        ids = {patient for patient, _ in self._by_visit}
        codes = [
            patient_key(row["patient"])
            for row in rows
            if row["patient"] and any(map(_patient_of, self.named_by(row, column)))
        ]
        self._uses_their_ids = 2 * sum(code in ids for code in codes) >= len(codes)

    def named_by(self, row: Row, column: str) -> list[Entry]:
        """The images with a row's path, or else with its accession."""
        accession = patient_key(row["accession"])
        found = self._by_accession.get(accession, []) if accession else []
        if not row[column]:
            return found
        with suppress(InputError):
            at_path = self._by_file.get(file_key(row.path(column)), [])
            if stated := row[FINGERPRINT]:
                at_path = [entry for entry in at_path if entry.fingerprint in ("", stated)]
                at_path = at_path or self._by_fingerprint.get(stated, [])
            return [entry for entry in at_path if entry in found] or at_path
        return []

    def find(self, row: Row, column: str) -> Entry:
        patient, accession = patient_key(row.text("patient")), row.text("accession")
        if found := self.named_by(row, column):
            found = self._of_the_visit(row, found)
        elif row[column]:
            raise row.problem(column, "is not one of the images")
        elif patient and row["date"]:
            found = self._by_visit.get((patient, row.date().isoformat()), [])
            found = [entry for entry in found if not (accession and entry.accession)]
        if not found:
            raise RowError.in_fixed_words(_NO_MATCH, row.number)
        if len({(_patient_of(entry), entry.date) for entry in found}) == 1:
            best = min(entry.rank for entry in found)
            found = [entry for entry in found if entry.rank == best]
        if len(found) > 1:
            names = ", ".join(str(entry.path) for entry in found[:_MOST_NAMED])
            raise RowError(f"{_SEVERAL} They include {names}.", _SEVERAL, row.number)
        return found[0]

    def _of_the_visit(self, row: Row, found: list[Entry]) -> list[Entry]:
        """Accessions and file names are mistyped and reused, so the other cells must agree."""
        patient = patient_key(row["patient"])
        if patient and self._uses_their_ids:
            found = [entry for entry in found if patient in (_patient_of(entry) or {patient})]
            if not found:
                raise RowError.in_fixed_words(_OTHER_PATIENT, row.number)
        if not (days := _days(row)):
            return found
        on_the_day = [entry for entry in found if entry.date in map(str, days)]
        near = [entry for entry in found if not entry.date or _is_near(entry, patient, days)]
        if not (on_the_day or near):
            raise RowError.in_fixed_words(_OTHER_DATE, row.number)
        return on_the_day or near


def _patient_of(entry: Entry) -> frozenset[str]:
    """The keys by which a row may name the patient of an image."""
    patient_id = "" if is_placeholder(entry.patient_id) else entry.patient_id
    return frozenset(map(patient_key, (patient_id, entry.code))) - {""}


def _days(row: Row) -> list[datetime.date]:
    """The days that a row's date may mean."""
    with suppress(InputError):
        return [row.date()]
    return list(meanings(row["date"]).values())


def _is_near(entry: Entry, patient: str, days: Sequence[datetime.date]) -> bool:
    """A van may reuse a number the next day, so only the patient can confirm a near date."""
    taken = datetime.date.fromisoformat(entry.date)
    is_theirs = patient in _patient_of(entry)
    return is_theirs and any(abs((day - taken).days) <= SAME_VISIT_DAYS for day in days)


def write_unmatched(folder: Path, *sheets: Sequence[Row]) -> bool:
    """Write unmatched.csv, if some rows or some images matched nothing. Returns whether it did."""
    shown, headers = ("patient", "date", "accession"), [rows[0].header for rows in sheets if rows]
    lines: list[dict[str, object]] = [
        {"sheet": row.header.path.name, "row": row.number, "problem": error.cause}
        | {name: row[name] for name in shown}
        for rows in sheets
        for row in rows
        if (error := row.header.unmatched.get(row.number))
    ]
    unlisted = Counter(path for header in headers for path in header.unlisted)
    for path, count in unlisted.items():
        if count == len(headers):
            lines.append({"file": str(path), "problem": "No row names this image."})
    if lines:
        write_csv(folder / "unmatched.csv", ["sheet", "row", *shown, "file", "problem"], lines)
    return bool(lines)
