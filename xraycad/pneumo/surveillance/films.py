"""Each worker's films across the years, from the results of batches and the sheets of readings."""

import datetime
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

from xraycad.errors import InputError, reading
from xraycad.imaging.catalogue import Entry
from xraycad.imaging.fingerprint import fingerprint
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_radiograph
from xraycad.output import EARLIER_FOLDER
from xraycad.pneumo.readings.ilo import Reading, reading_text, reconcile_readers
from xraycad.pneumo.readings.sheet import read_image_readings, reading_rows
from xraycad.pneumo.report import REFERRED, lead_of
from xraycad.status import Status
from xraycad.study.io.columns import normalised
from xraycad.study.io.dates import SAME_VISIT_DAYS, meanings
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.rows import Row, is_placeholder, patient_key
from xraycad.study.io.sheets import Sheet, read_sheet
from xraycad.study.io.worklist import REVIEW, Lead
from xraycad.study.training.cohort import Exclusions

_COLUMNS = (
    *("patient", "patient_id", "study_date", "accession", "reasons", "score", "finding", "model"),
    *("demonstration", "opacity_index", "device", "pixel_size_mm", "path", "picture"),
    "fingerprint",
)
_SAME_PIXEL_WITHIN = 0.15  # a size that was estimated from the lungs varies this much


@dataclass(eq=False)
class Film:
    """One radiograph.

    Attributes:
        result: its row in the results of a batch.
        path: its file.
        code: the patient's code in a sheet, if any.
        date: the day on which it was taken, if that is known.
        copies: the other paths at which it was screened.
        is_from_earlier_run: whether the latest run into its folder of results no longer had it.
        was_referred: whether an older result of this film was above the threshold.
        votes: its readings from all sheets, with the names of their readers.
    """

    result: Row
    path: Path
    code: str
    date: datetime.date | None
    copies: tuple[Path, ...] = ()
    is_from_earlier_run: bool = False
    was_referred: bool = False
    votes: list[tuple[str, Reading]] = field(default_factory=list)

    @property
    def reading(self) -> Reading | None:
        """Its final reading, unless it has none or its readers disagree."""
        return reconcile_readers(self.votes)

    @property
    def picture(self) -> Path | None:
        """Its reduced copy. The pictures of an earlier run are not kept."""
        if not self.result["picture"] or self.result.header.path.name != "results.csv":
            return None
        return self.result.folder / self.result["picture"]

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
        if reading := self.reading:
            return reading_text(reading)
        return "readers disagree" if self.votes else ""

    def read(self) -> Radiograph:
        """Read its file, unless another film has been saved there since it was screened."""
        radiograph = read_radiograph(self.path)
        has_pixels = self.result["fingerprint"] in ("", fingerprint(radiograph.pixels))
        if not (has_pixels and self.has_header(radiograph.patient_id, radiograph.date)):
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
        doubts: for each code that was not used, the Patient IDs that it would have joined.
    """

    workers: dict[str, list[Film]]
    unknown: list[Film]
    sheets: list[list[Row]]
    problems: list[str]
    doubts: dict[str, list[str]]

    @classmethod
    def read(cls, folders: Iterable[Path], sheets: Iterable[Sheet]) -> Self:
        """Read the results in some folders, and give the films their readings."""
        films, rows, problems = _read_films(result_tables(folders)), [], []
        for sheet in sheets:
            own, exclusions = _add_readings(films, sheet)
            rows.append(own)
            problems += [f"{sheet.path.name}: {problem}" for problem in exclusions.in_full()]
        doubts = _drop_doubtful_codes(films)
        workers = _by_worker(films)
        return cls(workers, workers.pop("", []), rows, problems, doubts)

    def film_at(self, path: Path, patient_id: str, date: str) -> Film | None:
        """The film that a file with this header holds, if only one can be meant."""
        found = [film for film in self._by_path.get(path, []) if film.has_header(patient_id, date)]
        return found[0] if len(found) == 1 else None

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
            for path in (film.path, *film.copies):
                by_path.setdefault(path, []).append(film)
        return by_path

    @cached_property
    def _by_id(self) -> dict[str, dict[str, list[Film]]]:
        by_id: dict[str, dict[str, list[Film]]] = {}
        for key, films in self.workers.items():
            for film in films:
                if not is_placeholder(film.result["patient_id"]):
                    by_id.setdefault(film.result["patient_id"], {})[key] = films
        return by_id


def result_tables(folders: Iterable[Path]) -> list[Path]:
    """The results in each folder or in its subfolders, from the oldest to the newest.

    A folder that was used for several batches has kept the tables of the earlier ones.
    """
    tables = []
    for folder in folders:
        own = folder / "results.csv"
        found = (
            [own] if own.is_file() else list(filter(_is_of_screen, folder.glob("*/results.csv")))
        )
        if not found:
            raise InputError(f"{folder} holds no results of 'xraycad pneumo screen'.")
        for table in found:
            tables += [*(table.parent / EARLIER_FOLDER).glob("results-*.csv"), table]
    return sorted(dict.fromkeys(tables), key=_age)


def _age(table: Path) -> tuple[bool, float]:
    return table.name == "results.csv", ResultFolder(table.parent, []).written_at_s(table.name)


def _is_of_screen(table: Path) -> bool:
    with reading(table), table.open("rb") as file:
        return b"score_RU" in file.readline()


def _read_films(tables: Sequence[Path]) -> list[Film]:
    """The films of some tables. A film keeps its newest result, and one with a model if any."""
    alike: dict[object, list[Film]] = {}
    for table in tables:
        for row in read_sheet(table, ["file", "status"], optional=_COLUMNS, only_known=True):
            dates = set(meanings(row["study_date"]).values())
            path = Path(row["path"] or row["file"]).absolute()
            film = Film(row, path, row["patient"], dates.pop() if len(dates) == 1 else None)
            film.is_from_earlier_run = table.name != "results.csv"
            # A van may write each day's films under the same names, so a path is the last resort.
            key: object = path, row["patient_id"], row["study_date"], row["accession"]
            if row["fingerprint"]:
                for older in (key, (path, "", "", "")):
                    alike.pop(older, None)
                key = row["fingerprint"]
            _add(film, alike.setdefault(key, []))
    return [film for films in alike.values() for film in films]


def _add(film: Film, alike: list[Film]) -> None:
    """Put a film in the place of its earlier result, unless that is of another worker's file."""
    for older in alike:
        codes = {patient_key(one.code) for one in (film, older) if one.code}
        has_its_id = older.result["patient_id"] == film.result["patient_id"]
        if older.path == film.path or (has_its_id and len(codes) < 2):
            if has_its_id:
                film.code, film.date = film.code or older.code, film.date or older.date
                if older.result["model"] and not (film.result["model"] or film.is_failed):
                    film.result = older.result
            film.was_referred = older.was_referred or older.lead == REFERRED
            film.copies = tuple({older.path, *older.copies} - {film.path})
            alike.remove(older)
            break
    alike.append(film)


def _add_readings(films: Sequence[Film], sheet: Sheet) -> tuple[list[Row], Exclusions]:
    """Give films their readings. Returns the sheet's rows, and those that could not be used."""
    film_of = {
        Entry(
            film.path,
            film.result["patient_id"],
            str(film.date or ""),
            film.result["accession"],
            other_paths=film.copies,
            rank=film.is_failed,
            code=film.code,
            fingerprint=film.result["fingerprint"],
        ): film
        for film in films
    }
    rows, exclusions = reading_rows(sheet, among=list(film_of)), Exclusions()
    for image in read_image_readings(sheet, exclusions, rows):
        entries = (row.header.images.get(row.number) for row in image.rows)
        if entry := next(filter(None, entries), None):
            film = film_of[entry]
            film.votes += image.votes
            film.code = film.code or image.row["patient"]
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
    for film in sorted(films, key=_order):
        patient_id = normalised(film.result["patient_id"])
        known = codes.get(patient_id, set())
        if film.code:
            key = patient_key(film.code)
        elif is_placeholder(patient_id) or len(known) > 1:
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
    return dict(sorted(workers.items()))


def _drop_doubtful_codes(films: Sequence[Film]) -> dict[str, list[str]]:
    """Take a code from the films that it joins across Patient IDs, if it may be mistyped.

    A programme's own code may join the IDs of several years, but then the sheets give it to each
    ID, they give that ID no other code, and each visit has one ID.
    """
    codes: dict[str, set[str]] = {}
    for film in filter(lambda film: film.code, films):
        codes.setdefault(_id_key(film), set()).add(patient_key(film.code))
    # An ID with more codes than this is an anonymiser's.
    shared = {"", *(key for key, own in codes.items() if len(own) > 2)}
    doubts = {}
    for code, own in _by_worker(films).items():
        own = [film for film in own if _id_key(film) not in shared]
        ids = {_id_key(film): film.result["patient_id"] for film in own}
        if not code or len(ids) < 2:
            continue
        is_one_visit = any(
            a.date and b.date and (b.date - a.date).days <= SAME_VISIT_DAYS
            for a, b in pairwise(own)
            if _id_key(a) != _id_key(b)
        )
        if is_one_visit or any(codes.get(key) != {code} for key in ids):
            doubts[next((film.code for film in own if film.code), code)] = sorted(ids.values())
            for film in own:
                film.code = ""
    return doubts


def _id_key(film: Film) -> str:
    patient_id = film.result["patient_id"]
    return "" if is_placeholder(patient_id) else patient_key(patient_id)


def _order(film: Film) -> tuple[datetime.date, int, float]:
    """Among the films of one day, the most urgent one is the last."""
    urgency = 0 if film.is_failed else {REFERRED: 3, REVIEW: 2}.get(film.lead, 1)
    return film.date or datetime.date.min, urgency, film.score or 0


def current_of(films: Sequence[Film]) -> Film:
    """The film that speaks for a worker's last visit. No retake hides a referral."""
    last = films[-1].date or datetime.date.min
    visit = [f for f in films if (last - (f.date or datetime.date.min)).days <= SAME_VISIT_DAYS]
    referred = [film for film in visit if film.lead == REFERRED]
    return (referred or [film for film in visit if not film.is_failed] or visit)[-1]


def earlier_than(date: datetime.date | None, films: Sequence[Film]) -> Film | None:
    """The film that speaks for the last earlier visit, or else for an earlier day of this one."""
    for least_days in (SAME_VISIT_DAYS, 0):
        earlier = [f for f in films if date and f.date and (date - f.date).days > least_days]
        if screened := [film for film in earlier if not film.is_failed]:
            return current_of(screened)
    return None
