"""Finding the image of a row by its accession, or by its patient and date."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xraycad.errors import InputError
from xraycad.imaging.catalogue import Entry, radiographs_among, scans_among, stem_of
from xraycad.imaging.formats.discovery import files_in
from xraycad.study.io.rows import Row, RowError, patient_key
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.tables import write_csv

_NO_MATCH = "No image matches this row."
_SEVERAL = "Several images match this row. Give the path of one of them."
_OTHER_PATIENT = "The image with this accession belongs to another patient."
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
    header, index, matched = rows[0].header, _Index(entries), []
    known = set(header.ours.values())
    if not (known & {column, "accession"} or known >= {"patient", "date"}):
        raise InputError(
            f"{header.path.name} needs the column {column}, the column accession, or both patient "
            "and date. If your column has another name, give it with --column NAME=YOURS."
        )
    for row in rows:
        if not row[column]:
            try:
                entry = index.find(row)
                cells = {**row.cells, column: str(entry.path)}
                row = replace(row, cells=cells | ({"series": entry.series} if entry.series else {}))
            except RowError as error:
                header.unmatched[row.number] = error
        matched.append(row)
    entry_of = {file_key(path): e for e in entries for path in (e.path, *e.other_paths)}
    named = set()
    for row in (row for row in matched if row[column]):
        try:
            named.add(entry_of[file_key(row.path(column))].path)
        except (InputError, KeyError):
            header.unmatched[row.number] = row.problem(column, "is not one of the images")
    header.unlisted.extend(entry.path for entry in entries if entry.path not in named)
    return matched


class _Index:
    """A file whose header has no accession is known by its name."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_accession: dict[str, list[Entry]] = defaultdict(list)
        self._by_visit: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            self._by_accession[patient_key(entry.accession or stem_of(entry.path))].append(entry)
            self._by_visit[patient_key(entry.patient_id), entry.date].append(entry)
        self._patients = {patient for patient, _ in self._by_visit} - {""}

    def find(self, row: Row) -> Entry:
        patient, accession = patient_key(row.text("patient")), row.text("accession")
        found = self._by_accession.get(patient_key(accession), []) if accession else []
        # A sheet may use codes of its own, so only a code that the files use can contradict them.
        if found and patient in self._patients:
            found = [entry for entry in found if patient_key(entry.patient_id) in (patient, "")]
            if not found:
                raise RowError.in_fixed_words(_OTHER_PATIENT, row.number)
        if not found and patient and row["date"]:
            found = self._by_visit.get((patient, row.date().isoformat()), [])
            found = [entry for entry in found if not (accession and entry.accession)]
        if not found:
            raise RowError.in_fixed_words(_NO_MATCH, row.number)
        if len({patient_key(entry.patient_id) for entry in found}) == 1:
            best = min(entry.rank for entry in found)
            found = [entry for entry in found if entry.rank == best]
        if len(found) > 1:
            names = ", ".join(str(entry.path) for entry in found[:_MOST_NAMED])
            raise RowError(f"{_SEVERAL} They include {names}.", _SEVERAL, row.number)
        return found[0]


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
