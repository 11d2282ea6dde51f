"""Each worker's films across the years, from the results of batches and the sheets of readings."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xraycad.errors import InputError
from xraycad.imaging.catalogue import Entry
from xraycad.pneumo.readings.ilo import Reading
from xraycad.pneumo.readings.sheet import read_image_readings, reading_rows
from xraycad.status import Status
from xraycad.study.io.columns import normalised
from xraycad.study.io.dates import meanings
from xraycad.study.io.rows import Row, patient_key
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import Sheet, read_sheet
from xraycad.study.training.cohort import Exclusions

_COLUMNS = (
    *("patient", "patient_id", "study_date", "accession", "reasons", "score", "finding", "model"),
    *(
        "demonstration",
        "opacity_index",
        "device",
        "pixel_size_mm",
        "path",
        "picture",
        "duplicate_of",
    ),
)
_NO_ID = re.compile(r"(anon(ym\w*)?|unknown|none|removed|n/?a|x+|0*)\W*")
_SAME_PIXEL_WITHIN = 0.15  # a size that was estimated from the lungs varies this much


@dataclass
class Film:
    """One radiograph.

    Attributes:
        result: its row in the results of a batch.
        path: its file.
        code: the patient's code in a sheet, if any.
        date: the day on which it was taken, if that is known.
        reading: its final reading, if it has one.
        is_disputed: whether its readers disagree.
    """

    result: Row
    path: Path
    code: str
    date: datetime.date | None
    reading: Reading | None = None
    is_disputed: bool = False

    @property
    def score(self) -> float | None:
        """The model's score."""
        return self.number("score")

    @property
    def is_failed(self) -> bool:
        """Whether it could not be screened, as with a lateral view."""
        return self.result["status"] == Status.FAILED

    def number(self, column: str) -> float | None:
        """A number among its results."""
        with suppress(ValueError):
            return float(self.result[column].replace(",", "."))
        return None

    def has_device_of(self, other: "Film") -> bool:
        """Whether both were taken with one device and one pixel size, as far as their files say."""
        sizes_mm = [film.number("pixel_size_mm") or 0 for film in (self, other)]
        is_resized = all(sizes_mm) and max(sizes_mm) > (1 + _SAME_PIXEL_WITHIN) * min(sizes_mm)
        return self.result["device"] == other.result["device"] and not is_resized


def result_tables(folders: Iterable[Path]) -> list[Path]:
    """The results.csv in each folder or in its subfolders, from the oldest to the newest."""
    tables = []
    for folder in folders:
        own = folder / "results.csv"
        found = [own] if own.is_file() else sorted(folder.glob("*/results.csv"))
        if not found:
            raise InputError(f"{folder} holds no results of 'xraycad pneumo screen'.")
        tables += found
    return sorted(dict.fromkeys(tables), key=lambda table: table.stat().st_mtime_ns)


def read_films(tables: Sequence[Path]) -> list[Film]:
    """The films of some tables. A film that was screened twice keeps its newest result."""
    films: dict[object, Film] = {}
    for table in tables:
        for row in read_sheet(table, ["file", "status"], optional=_COLUMNS, only_known=True):
            if not row["duplicate_of"]:
                dates = set(meanings(row["study_date"]).values())
                path = Path(row["path"] or row["file"]).absolute()
                film = Film(row, path, row["patient"], dates.pop() if len(dates) == 1 else None)
                # A van may write each day's films under the same names.
                films[path, row["patient_id"], row["study_date"], row["accession"]] = film
    return list(films.values())


def add_readings(films: Sequence[Film], sheet: Sheet) -> tuple[list[Row], Exclusions]:
    """Give films their readings. Returns the sheet's rows, and those that could not be used."""
    entries = [
        Entry(
            film.path,
            film.code or film.result["patient_id"],
            str(film.date or ""),
            film.result["accession"],
            rank=film.is_failed,
        )
        for film in films
    ]
    rows, exclusions = reading_rows(sheet, among=entries), Exclusions()
    by_file: dict[object, list[Film]] = {}
    for film in films:
        by_file.setdefault(file_key(film.path), []).append(film)
    for image in read_image_readings(sheet, exclusions, rows):
        found = by_file.get(file_key(image.path), [])
        if len(found) > 1:
            exclusions.add(
                image.row, InputError("Several different films were saved under this path.")
            )
        elif found:
            film = found[0]
            film.reading, film.is_disputed, film.code = (
                image.final,
                image.final is None,
                image.row["patient"],
            )
            with suppress(InputError):
                film.date = film.date or image.row.date()
    return rows, exclusions


def by_worker(films: Sequence[Film]) -> dict[str, list[Film]]:
    """Each worker's films in order of date. Those of no known worker have an empty key.

    A sheet's code comes before the ID in the file. An ID that stands for several codes is not
    used, because anonymisers give one ID to everyone.
    """
    codes: dict[str, set[str]] = {}
    spellings: dict[str, set[str]] = {}
    for film in films:
        patient_id = normalised(film.result["patient_id"])
        spellings.setdefault(patient_key(patient_id), set()).add(patient_id)
        if film.code:
            codes.setdefault(patient_id, set()).add(patient_key(film.code))
    workers: dict[str, list[Film]] = {}
    for film in sorted(
        films, key=lambda film: (film.date or datetime.date.min, not film.is_failed)
    ):
        patient_id = normalised(film.result["patient_id"])
        known = codes.get(patient_id, set())
        if film.code:
            key = patient_key(film.code)
        elif _NO_ID.fullmatch(patient_id) or len(known) > 1:
            key = ""
        elif known:
            (key,) = known
        else:  # a device writes an ID exactly, so 007 and 7 are two workers if both occur
            key = (
                patient_key(patient_id)
                if len(spellings[patient_key(patient_id)]) == 1
                else f"={patient_id}"
            )
        workers.setdefault(key, []).append(film)
    return workers


def earlier_than(date: datetime.date | None, films: Sequence[Film]) -> Film | None:
    """The last of a worker's films before a date that could be screened."""
    earlier = [
        film for film in films if date and film.date and film.date < date and not film.is_failed
    ]
    return earlier[-1] if earlier else None
