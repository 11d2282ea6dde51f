"""A sheet of radiographs and their readings, by one reader or by several."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xraycad.errors import InputError
from xraycad.imaging.catalogue import Entry
from xraycad.pneumo.readings.grades import FORM_COLUMNS
from xraycad.pneumo.readings.ilo import (
    UNREADABLE,
    Reading,
    is_two_digit_code,
    parse_large_opacity,
    parse_quality,
    parse_reading,
    reconcile_readers,
)
from xraycad.study.io.columns import normalised
from xraycad.study.io.rows import FINGERPRINT, Row, RowError, patient_key, whole_number_text
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import Sheet, refuse_look_alikes
from xraycad.study.training.cohort import Exclusions

_OPTIONAL = ("reader", "mask", "pixel_size", "inverted", "scanner", FINGERPRINT, *FORM_COLUMNS)
UNDECIDED = "undecided"  # in an export, where a blank could be taken for a negative reading
_BY_READER = ("reading", "large_opacity", "quality")


@dataclass(frozen=True)
class ImageReadings:
    """A radiograph, with the information from all of its rows.

    Attributes:
        rows: the rows that have a reading.
        path: the image file.
        by_reader: each reader's reading. A blank or repeated name gets a number, in row order.
        votes: the same readings with their readers' names, which are blank where unknown.
        final: the reconciled reading. It has only a class if the readers agree on no more, and is
            None if they disagree on that.
        lungs: the user's own lung mask.
        pixel_size_mm: a pixel size that overrides the one in the file.
        inverted: a polarity that overrides the detected one.
        scanner: the user's name for the device.
    """

    rows: Sequence[Row]
    path: Path
    by_reader: Mapping[str, Reading]
    votes: Sequence[tuple[str, Reading]]
    final: Reading | None
    lungs: Path | None = None
    pixel_size_mm: float | None = None
    inverted: bool | None = None
    scanner: str = ""

    @property
    def row(self) -> Row:
        """Its first row."""
        return self.rows[0]


@dataclass(frozen=True)
class _Reader:
    """The names of one reader's columns; empty where the sheet has none."""

    reading: str
    large_opacity: str
    quality: str


def reading_rows(sheet: Sheet, among: Sequence[Entry] | None = None) -> list[Row]:
    """The rows of a sheet of readings. See `Sheet.rows`."""
    return sheet.rows("image", "patient", optional=_OPTIONAL, by_reader=_BY_READER, among=among)


def read_image_readings(
    sheet: Sheet, exclusions: Exclusions, rows: Sequence[Row] = ()
) -> list[ImageReadings]:
    """Read a sheet that has one row, or one column, for each reader of an image.

    An image is left out if any of its rows cannot be understood, because that row could change its
    label. If a row only has no reading yet, just that row is left out.
    """
    rows = rows or reading_rows(sheet)
    readers = _readers(rows)
    _refuse_look_alikes(sheet, rows)
    sheet = _with_leading_zeros(sheet, rows, [reader.reading for reader in readers])
    by_path: dict[Hashable, list[Row]] = {}
    for row in rows:
        with exclusions.of(row):
            # Several films may have been saved under one path, one after another.
            key = file_key(row.path("image").absolute()), row.header.images.get(row.number)
            by_path.setdefault(key, []).append(row)
    images = (_read_image(sheet, readers, film, exclusions) for film in _films(by_path.values()))
    return [image for image in images if image]


def _films(by_path: Iterable[list[Row]]) -> Iterator[list[Row]]:
    """The rows of each film. It may have been moved, or another may have been saved at its path."""
    films: dict[Hashable, list[Row]] = {}
    for number, rows in enumerate(by_path):
        # A row with no fingerprint is older than any that has one, so it is of the first film.
        first = next(filter(None, (row[FINGERPRINT] for row in rows)), "")
        patients: dict[str, str] = {}
        for row in rows:
            fingerprint = row[FINGERPRINT] or first
            patient = patients.setdefault(fingerprint, patient_key(row["patient"]))
            films.setdefault((fingerprint, patient) if fingerprint else number, []).append(row)
    for rows in films.values():
        is_moved = len({row["image"] for row in rows}) > 1
        yield sorted(rows, key=lambda row: not row.path("image").is_file()) if is_moved else rows


def _readers(rows: Sequence[Row]) -> list[_Reader]:
    """`large_opacity_2` belongs to `reading_2`, and a lone `large_opacity` to every reader."""
    header = rows[0].header
    marks: dict[str, dict[str, str]] = {stem: {} for stem in _BY_READER}
    for name in header.ours.values():
        if (stem := header.columns.stem(name)) in marks:
            marks[stem][name.removeprefix(stem).lstrip("_")] = name
    order = sorted(marks["reading"], key=lambda mark: (mark.isalpha(), len(mark), mark))
    if not order:
        raise InputError(
            f"{header.path.name} has no column reading. If yours has another name, use --column "
            "reading=YOURS."
        )
    for stem in _BY_READER[1:]:
        columns = marks[stem]
        if set(columns) == {""}:
            marks[stem] = dict.fromkeys(order, stem)
            continue
        for first in ("", "1", "a"):
            if first in columns and first not in order and order[0] not in columns:
                columns[order[0]] = columns.pop(first)
        if strays := sorted(columns.keys() - set(order)):
            raise InputError(
                f"Column '{header.typed[columns[strays[0]]]}' of {header.path.name} belongs to no "
                "reading. Give all columns of one reader the same ending, such as reading_2 and "
                f"{stem}_2."
            )
    return [_Reader(*(marks[stem].get(mark, "") for stem in _BY_READER)) for mark in order]


def _refuse_look_alikes(sheet: Sheet, rows: Sequence[Row]) -> None:
    def is_reading(row: Row, column: str) -> bool:
        return parse_reading(sheet.label(row, column)) is not None

    def is_large(row: Row, column: str) -> bool:
        found = _large_opacity(sheet, row, column)
        return bool(found and found.positive)

    refuse_look_alikes(rows, "reading", is_reading)
    refuse_look_alikes(rows, "large_opacity", is_large)
    refuse_look_alikes(rows, "quality", lambda row, name: parse_quality(row[name]) == UNREADABLE)


def _with_leading_zeros(sheet: Sheet, rows: Sequence[Row], columns: Sequence[str]) -> Sheet:
    """Among codes such as 10 and 11, a spreadsheet saves 01 as 1 and 00 as 0.

    Elsewhere 1 is a yes or a category, and positive. So the reader's other readings decide.
    """
    scales = _scales(sheet, rows, columns)
    for (column, _), scale in scales.items():
        _refuse_ordinals(column, scale)
    if not any(is_two_digit_code(text) for scale in scales.values() for text in scale):
        return sheet
    for (column, _), scale in scales.items():
        if "1" in scale and not _lost_its_zeros(scale):
            raise scale["1"].problem(
                column,
                "could be the negative code 01 or a positive 1, because the sheet also has codes "
                "such as 10. Write codes such as 0/1, or use --label 1=0/1 or --label 1=yes",
            )
    zeros = {f"{digit}{end}": f"0/{digit}" for digit in "01" for end in ("", ".0", ",0")}
    return Sheet(sheet.path, sheet.columns, sheet.worksheet, zeros | sheet.meanings, sheet.images)


def _scales(
    sheet: Sheet, rows: Sequence[Row], columns: Sequence[str]
) -> dict[tuple[str, str], dict[str, Row]]:
    """By column and reader, the readings that the user has not explained, with their first rows."""
    scales: dict[tuple[str, str], dict[str, Row]] = {}
    for column in columns:
        distinct = {(row["reader"], row[column]): row for row in reversed(rows)}
        for (reader, cell), row in distinct.items():
            text = whole_number_text(normalised(cell))
            meaning = sheet.meanings.get(normalised(cell))
            if meaning is None or (
                is_two_digit_code(text) and parse_reading(text) == parse_reading(meaning)
            ):
                scales.setdefault((column, normalised(reader)), {})[text] = row
    return scales


def _refuse_ordinals(column: str, scale: Mapping[str, Row]) -> None:
    """Refuse a scale of 0-11 or 1-12, whose negative 1 and 2 would be read as positive."""
    for text, row in scale.items():
        if re.fullmatch("[4-9]", text) or (text == "2" and scale.keys() & {"10", "11", "12"}):
            raise row.problem(
                column, "looks like a number on the 12-point scale. Write ILO codes such as 1/0"
            )


def _lost_its_zeros(scale: Mapping[str, Row]) -> bool:
    """Whether a reader wrote all positive readings as two digits, and none kept its leading 0."""
    readings = {text: parse_reading(text) for text in scale if text != "1"}
    positives = [text for text, reading in readings.items() if reading and reading.positive]
    codes = [text for text in positives if text not in ("a", "b", "c")]
    return bool(codes) and all(map(is_two_digit_code, codes)) and "01" not in scale


def _read_image(
    sheet: Sheet,
    readers: Sequence[_Reader],
    rows: Sequence[Row],
    exclusions: Exclusions,
) -> ImageReadings | None:
    read: list[tuple[Row, list[tuple[str, Reading]]]] = []
    stated = []
    for row in rows:
        with exclusions.of(row):
            facts, readings = _facts(row), _readings(sheet, row, readers)
            stated.append(facts)
            if not readings:
                raise RowError.in_fixed_words(
                    "The reading is blank. If a blank means negative, use --label =no."
                )
            read.append((row, readings))
    if not read:
        return None
    image, path = None, rows[0].path("image").absolute()
    try:
        if len(stated) < len(rows):
            raise RowError.in_fixed_words("Another row of the same image cannot be used.")
        by_reader = _by_reader([reading for _, readings in read for reading in readings])
        votes = [
            (name if row["reader"] else "", reading)
            for row, readings in read
            for name, reading in readings
            if reading.positive is not None
        ]
        image = ImageReadings(
            [row for row, _ in read], path, by_reader, votes, _final(votes), **_agreed(stated)
        )
        if image.final is None:
            raise RowError.in_fixed_words(
                "The readers disagree, so another reading is needed (42 CFR 37.53)."
            )
    except InputError as error:
        for row, _ in read:
            with exclusions.of(row):
                raise error
    return image


def _facts(row: Row) -> dict[str, Any]:
    """What a row says of its image, by column."""
    return {
        "patient": row.require("patient"),
        "mask": row.path("mask").absolute() if row["mask"] else None,
        "pixel_size": row.millimetres("pixel_size") if row["pixel_size"] else None,
        "inverted": row.flag("inverted"),
        "scanner": row.text("scanner") or None,
    }


def _agreed(stated: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The fields of `ImageReadings` that any row may give. The rows must agree on them."""

    def one(column: str, key: Callable[[Any], Hashable]) -> Any:
        values = [facts[column] for facts in stated if facts[column] is not None]
        if len(values) > 1 and len(set(map(key, values))) > 1:
            if column == "patient":
                raise RowError.in_fixed_words("The image is listed under two patients.")
            raise RowError.in_fixed_words(f"The rows of this image differ in the column {column}.")
        return values[0] if values else None

    one("patient", patient_key)
    return {
        "lungs": one("mask", file_key),
        "pixel_size_mm": one("pixel_size", float),
        "inverted": one("inverted", bool),
        "scanner": one("scanner", normalised) or "",
    }


def _readings(sheet: Sheet, row: Row, readers: Sequence[_Reader]) -> list[tuple[str, Reading]]:
    """Each reader's name and reading, without the readers who have not read the image."""
    name = normalised(row.text("reader"))
    readings = []
    for reader in readers:
        if reader != readers[0] and not sheet.label(row, reader.reading):
            # A column that all readers share does not show that this one has read the image.
            shared = (readers[0].large_opacity, readers[0].quality)
            own = ("" if c in shared else c for c in (reader.large_opacity, reader.quality))
            reader = _Reader(reader.reading, *own)
        if reading := _reading_of(sheet, row, reader):
            column = reader.reading if len(readers) > 1 else ""
            readings.append((f"{name} {column}".strip(), reading))
    return readings


def _reading_of(sheet: Sheet, row: Row, reader: _Reader) -> Reading | None:
    if row[reader.quality]:
        quality = parse_quality(row[reader.quality])
        quality = quality or parse_quality(sheet.label(row, reader.quality))
        if quality is None:
            raise row.problem(reader.quality, "is not a quality from 1 (good) to 4 (unreadable)")
        if quality == UNREADABLE:
            return Reading(None)
    text = sheet.label(row, reader.reading)
    if text == UNDECIDED:
        raise RowError.in_fixed_words("This image has no final reading yet.")
    reading = parse_reading(text) if text else None
    if text and reading is None:
        raise row.problem(
            reader.reading,
            "is not an ILO code, a GBZ stage, yes or no. Say what it means with --label",
        )
    if reading == Reading(None):
        return reading
    _check_overall(row, reader.reading, reading)
    large = _large_opacity(sheet, row, reader.large_opacity)
    if large is None:
        raise row.problem(
            reader.large_opacity, "is not A, B, C, yes or no. Say what it means with --label"
        )
    if not large.positive:
        return reading
    if reading is None:
        return large
    return Reading(True, reading.profusion, max(large.large_opacity, reading.large_opacity))


def _check_overall(row: Row, column: str, reading: Reading | None) -> None:
    """A saved reading has its profusion in two columns, and a user may correct only one."""
    name = "overall" + column.removeprefix("reading")
    overall = parse_reading(row[name]) if row[name] else None
    if len({one.profusion for one in (reading, overall) if one} - {None}) > 1:
        raise row.problem(name, "is not the profusion of the reading. Correct one of the two")


def _large_opacity(sheet: Sheet, row: Row, column: str) -> Reading | None:
    if not row[column]:
        return Reading(False)
    # A label such as 1=0/1 is about profusions, and says nothing of this column.
    return parse_large_opacity(sheet.label(row, column)) or parse_large_opacity(row[column])


def _by_reader(readings: Sequence[tuple[str, Reading]]) -> dict[str, Reading]:
    by_reader, uses = {}, Counter[str]()
    for name, reading in readings:
        uses[name] += 1
        if reading.positive is not None:
            by_reader[name if uses[name] == 1 else f"{name} ({uses[name]})"] = reading
    if not by_reader:
        raise RowError.in_fixed_words("The image was classified as unreadable.")
    return by_reader


def _final(votes: Sequence[tuple[str, Reading]]) -> Reading | None:
    final, readings = reconcile_readers(votes), [reading for _, reading in votes]
    if final is None and len({reading.positive for reading in readings}) == 1:
        return Reading(readings[0].positive)  # all that training needs
    return final
