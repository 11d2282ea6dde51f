"""The header and the rows of a sheet, and the meaning of their cells."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from xraycad.errors import InputError
from xraycad.study.io import dates
from xraycad.study.io.columns import UNITS_MM, Columns, column_name, normalised, unit_mm
from xraycad.study.io.sheet_paths import PathFinder
from xraycad.study.io.workbooks import UNCALCULATED

if TYPE_CHECKING:
    from xraycad.imaging.catalogue import Entry

FINGERPRINT = "image_fingerprint"  # the column that tells apart the images saved under one path
IMAGE_COLUMNS = ("scan", "image")
_LONGEST_QUOTE = 200
_ERROR = re.compile(r"#(N/[ADV]|NV|[^\W\d][\w/]*[!?]|[¡¿].+)|Err:\d+", re.IGNORECASE)
_LENGTH = re.compile(rf"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?({'|'.join(UNITS_MM)})?")
_PLACEHOLDER = "anon|unknown|none|removed|redacted|identified|patient|test|dummy"
_NO_ID = re.compile(rf"[^1-9]*({_PLACEHOLDER})[^1-9]*|n/?a|[x0\W]*")
_YES = ("yes", "y", "true", "t", "1", "1.0", "是", "有", "ja", "wahr", "oui", "vrai")
_NO = ("no", "n", "false", "f", "0", "0.0", "否", "无", "nein", "falsch", "non", "faux")


def patient_key(text: str) -> str:
    """A key that is the same for `007`, `7` and `7.0`, and for `P-007` and `p7`."""
    key = re.sub(r"^(\d+)[.,]0+$", r"\1", normalised(text))
    key = re.sub(r"[\s_.,:/#\u2010-\u2015\u2212-]+", "-", key)
    key = re.sub(r"(?<!\d)-|-(?!\d)", "", key)  # 1-23 and 12-3 stay apart
    return re.sub(r"(?<!\d)0+(?=\d)", "", key) or normalised(text)


def is_placeholder(patient_id: str) -> bool:
    """Whether a file's Patient ID names no one, as ANONYMOUS and ANON0000 do."""
    return bool(_NO_ID.fullmatch(normalised(patient_id)))


def whole_number_text(text: str) -> str:
    """`3` for `3.0` or `3,0`, as pandas writes a column with blanks. Other text stays."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", text)


def yes_or_no(text: str) -> bool | None:
    """Read text as True or False. The result is None if it is neither yes nor no."""
    text = normalised(text)
    return text in _YES if text in _YES + _NO else None


class RowError(InputError):
    """One row of a sheet cannot be used.

    Attributes:
        cause: what is wrong, without the row's number. It may quote the sheet.
        shareable: the same in fixed words, for a report that other people will read.
    """

    def __init__(self, cause: str, shareable: str = "", row_number: int | None = None) -> None:
        super().__init__(cause if row_number is None else f"Row {row_number}: {cause}")
        self.cause, self.shareable = cause, shareable

    @classmethod
    def in_fixed_words(cls, cause: str, row_number: int | None = None) -> Self:
        """For a cause that quotes nothing, and so can be shared as it is."""
        return cls(cause, cause, row_number)


@dataclass(frozen=True)
class Header:
    """The row of column names.

    Attributes:
        path: the sheet.
        number: the row number that a spreadsheet shows.
        cells: the column names as they were typed.
        ours: XRayCAD's name for each recognised column, by its index.
        columns: the columns that were looked for.
        below: the cells of each row.
        images: by row number, the image that was found for a row.
        unmatched: by row number, why no image was found for a row.
        unlisted: the images that were searched, but that no row names.
    """

    path: Path
    number: int
    cells: list[str]
    ours: Mapping[int, str]
    columns: Columns
    below: list[Mapping[str, str]] = field(default_factory=list, repr=False, compare=False)
    images: dict[int, "Entry"] = field(default_factory=dict, repr=False, compare=False)
    unmatched: dict[int, RowError] = field(default_factory=dict, repr=False, compare=False)
    unlisted: list[Path] = field(default_factory=list, repr=False, compare=False)

    @cached_property
    def names(self) -> list[str]:
        """The name of each column in a `Row`.

        An unused column never gets one of XRayCAD's names.
        """
        names, taken = [], {"", *self.ours.values(), *self.columns.chosen}
        for place, name in enumerate(map(column_name, self.cells)):
            names.append(self.ours.get(place) or (f"#{place}" if name in taken else name))
            taken.add(name)
        return names

    @cached_property
    def typed(self) -> dict[str, str]:
        """What the sheet calls each of `names`."""
        return {n: " ".join(cell.split()) for n, cell in zip(self.names, self.cells, strict=True)}

    @cached_property
    def units_mm(self) -> dict[str, float | None]:
        """The unit that each column states; see `unit_mm`."""
        return {name: unit_mm(typed) for name, typed in self.typed.items()}

    @cached_property
    def unused(self) -> dict[str, str]:
        """Each named column that is not used, with the known column that it looks like, if any."""
        names = (name for place, name in enumerate(self.names) if place not in self.ours)
        return {n: self.columns.resembles(self.typed[n]) for n in names if self.typed[n]}

    @cached_property
    def finder(self) -> PathFinder:
        """Finds the files that the rows name."""
        return PathFinder(self.path, self.below)

    @cached_property
    def date_order(self) -> str:
        """See `dates.order_of`."""
        return dates.order_of({cells.get("date", "") for cells in self.below})

    def option(self, name: str) -> str:
        """The option that would use an unused column as the one that it resembles."""
        ours, used = self.unused[name], set(self.ours.values())
        if ours in used and ours in self.columns.by_reader:
            ours = next(n for k in range(2, len(used) + 3) if (n := f"{ours}_{k}") not in used)
        return f'--column "{ours}={self.typed[name]}"'


@dataclass(frozen=True, slots=True)
class Row:
    """One row's cells by column name; `number` is what a spreadsheet shows beside it."""

    number: int
    cells: Mapping[str, str]
    folder: Path
    header: Header

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def problem(self, column: str, cause: str) -> RowError:
        """Make an error that names a cell. `cause` must quote nothing, as a report may share it."""
        cell = " ".join(self[column].split())
        if cell == UNCALCULATED:
            cause = "is a formula with no saved value. Open the workbook in Excel and save it"
        elif _ERROR.fullmatch(cell):
            cause = "is a spreadsheet error. Correct the formula, or type the value"
        if len(cell) > _LONGEST_QUOTE:
            cell = f"{cell[:_LONGEST_QUOTE]}..."
        typed = self.header.typed.get(column, column)
        return RowError(
            f"The value '{cell}' in the column '{typed}' {cause}.",
            f"The value in the column '{column}' {cause}.",
            self.number,
        )

    def text(self, column: str) -> str:
        """A cell that may be empty, but not an error value such as #N/A."""
        if _ERROR.fullmatch(self[column]):
            raise self.problem(column, "is an error value")
        return self[column]

    def require(self, column: str) -> str:
        """A cell that must not be empty, nor an error value."""
        if not self[column]:
            if column in IMAGE_COLUMNS and self.number in self.header.unmatched:
                raise self.header.unmatched[self.number]
            raise RowError.in_fixed_words(f"The column '{column}' is empty.", self.number)
        return self.text(column)

    def flag(self, column: str) -> bool | None:
        """A yes or a no; None if the cell is empty."""
        flag = yes_or_no(self[column])
        if flag is None and self[column]:
            raise self.problem(column, "is neither yes nor no")
        return flag

    def millimetres(self, column: str) -> float:
        """A length, in the unit that the cell or its column states, or else in mm.

        It has a decimal point or comma. No length here has a thousands separator.
        """
        match = _LENGTH.fullmatch(normalised(self.require(column)).replace("\N{MINUS SIGN}", "-"))
        unit = UNITS_MM[match[2]] if match and match[2] else self.header.units_mm[column]
        if match is None or unit is None:
            raise self.problem(column, "is not a length in mm")
        number = float(match[1].replace(",", "."))
        return number if unit == 1 else round(number * unit, 9)

    def date(self) -> datetime.date:
        """The column `date`. In 03/04/2026, the other rows must show which part is the day."""
        found = dates.meanings(self.require("date"))
        if not found:
            raise self.problem("date", "is not a date. Write it as YYYY-MM-DD")
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if not self.header.date_order:
            raise self.problem("date", "could have the day or the month first. Write YYYY-MM-DD")
        return found[self.header.date_order]

    def path(self, column: str) -> Path:
        """A file relative to the sheet, also where it was typed on Windows."""
        typed = self.require(column)
        try:
            return self.header.finder.find(typed)
        except PermissionError as error:
            raise self.problem(
                column, "is in a folder that you have no permission to read"
            ) from error
        except (OSError, ValueError) as error:
            raise self.problem(column, "is too long, or is not a valid path") from error
