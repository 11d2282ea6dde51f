"""Each worker's films across the years, from the results of batches and the sheets of readings."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from xraycad.errors import InputError, reading
from xraycad.imaging.catalogue import Entry
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_radiograph
from xraycad.pneumo.readings.ilo import Reading, reading_text
from xraycad.pneumo.readings.sheet import read_image_readings, reading_rows
from xraycad.pneumo.report import lead_of
from xraycad.status import Status
from xraycad.study.io.columns import normalised
from xraycad.study.io.dates import meanings
from xraycad.study.io.rows import Row, patient_key
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import Sheet, read_sheet
from xraycad.study.io.worklist import Lead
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


@dataclass(eq=False)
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

    @property
    def lead(self) -> Lead:
        """Its result in a few words."""
        return lead_of(self.result["status"], self.result["finding"])

    @property
    def reading_text(self) -> str:
        """Its reading in words, or an empty string."""
        if self.is_disputed:
            return "readers disagree"
        return reading_text(self.reading) if self.reading else ""

    def read(self) -> Radiograph:
        """Read its file, unless another film has been saved there since it was screened."""
        radiograph = read_radiograph(self.path)
        if not self.has_header(radiograph.patient_id, radiograph.date):
            raise InputError(f"{self.path} is no longer the film that was screened.")
        return radiograph

    def has_header(self, patient_id: str, date: str) -> bool:
        """Whether the Patient ID and the date of a file are those of this film."""
        return patient_id == self.result["patient_id"] and date in ("", str(self.date))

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


@dataclass(frozen=True)
class Archive:
    """The films of some batches.

    Attributes:
        workers: each worker's films in order of date, by a key.
        unknown: the films that name no worker.
        sheets: the rows of each sheet of readings.
        problems: why some of those rows were not used.
    """

    workers: dict[str, list[Film]]
    unknown: list[Film]
    sheets: list[list[Row]]
    problems: list[str]

    @classmethod
    def read(cls, folders: Iterable[Path], sheets: Iterable[Sheet]) -> Self:
        """Read the results in some folders, and give the films their readings."""
        films, rows, problems = _read_films(result_tables(folders)), [], []
        for sheet in sheets:
            own, exclusions = _add_readings(films, sheet)
            rows.append(own)
            problems += [f"{sheet.path.name}: {problem}" for problem in exclusions.in_full()]
        workers = _by_worker(films)
        return cls(workers, workers.pop("", []), rows, problems)

    def film_at(self, path: Path, patient_id: str, date: str) -> Film | None:
        """The film that a file with this header holds."""
        return next(
            (f for f in self._by_path.get(path, []) if f.has_header(patient_id, date)), None
        )

    def films_with(self, film: Film) -> list[Film]:
        """All films of the worker of one film."""
        return self._of_film.get(film, [])

    def films_of_code(self, code: str) -> list[Film]:
        """The films of the worker with a code."""
        return self.workers.get(patient_key(code), [])

    def films_of_id(self, patient_id: str) -> list[Film]:
        """The films of the one worker whose files have exactly this ID."""
        found = self._by_id.get(patient_id, {})
        return next(iter(found.values())) if patient_id and len(found) == 1 else []

    @cached_property
    def _of_film(self) -> dict[Film, list[Film]]:
        return {film: films for films in self.workers.values() for film in films}

    @cached_property
    def _by_path(self) -> dict[Path, list[Film]]:
        by_path: dict[Path, list[Film]] = {}
        for film in (*self._of_film, *self.unknown):
            by_path.setdefault(film.path, []).append(film)
        return by_path

    @cached_property
    def _by_id(self) -> dict[str, dict[str, list[Film]]]:
        by_id: dict[str, dict[str, list[Film]]] = {}
        for key, films in self.workers.items():
            for film in films:
                if not _NO_ID.fullmatch(normalised(film.result["patient_id"])):
                    by_id.setdefault(film.result["patient_id"], {})[key] = films
        return by_id


def result_tables(folders: Iterable[Path]) -> list[Path]:
    """The results.csv in each folder or in its subfolders, from the oldest to the newest."""
    tables = []
    for folder in folders:
        own = folder / "results.csv"
        found = (
            [own] if own.is_file() else list(filter(_is_of_screen, folder.glob("*/results.csv")))
        )
        if not found:
            raise InputError(f"{folder} holds no results of 'xraycad pneumo screen'.")
        tables += found
    return sorted(dict.fromkeys(tables), key=lambda table: table.stat().st_mtime_ns)


def _is_of_screen(table: Path) -> bool:
    with reading(table), table.open("rb") as file:
        return b"score_RU" in file.readline()


def _read_films(tables: Sequence[Path]) -> list[Film]:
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


def _add_readings(films: Sequence[Film], sheet: Sheet) -> tuple[list[Row], Exclusions]:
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


def _by_worker(films: Sequence[Film]) -> dict[str, list[Film]]:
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
