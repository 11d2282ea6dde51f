"""Reading a study sheet as people save it: CSV, TSV or a workbook. Every cell becomes text."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Self

from xraycad.errors import InputError, as_path, reading
from xraycad.study.io.columns import (
    UNITS_MM,
    Columns,
    chosen_columns,
    column_name,
    normalised,
    unit_mm,
)
from xraycad.study.io.delimited import Delimited, unescaped
from xraycad.study.io.sheet_paths import PathFinder
from xraycad.study.io.workbooks import UNCALCULATED, is_workbook, worksheets

_HEADER_WITHIN_ROWS = 30
_LONGEST_QUOTE = 200
_ERROR = re.compile(r"#(N/[ADV]|NV|[^\W\d][\w/]*[!?]|[¡¿].+)|Err:\d+", re.IGNORECASE)
_LENGTH = re.compile(rf"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?({'|'.join(UNITS_MM)})?")
_YES = ("yes", "y", "true", "t", "1", "1.0", "是", "有", "ja", "wahr", "oui", "vrai")
_NO = ("no", "n", "false", "f", "0", "0.0", "否", "无", "nein", "falsch", "non", "faux")


def patient_key(text: str) -> str:
    """A key that is the same for `007`, `7` and `7.0`, and for `P-007` and `p7`."""
    key = re.sub(r"^(\d+)[.,]0+$", r"\1", normalised(text))
    key = re.sub(r"[\s_.,:/#\u2010-\u2015\u2212-]+", "-", key)
    key = re.sub(r"(?<!\d)-|-(?!\d)", "", key)  # 1-23 and 12-3 stay apart
    return re.sub(r"(?<!\d)0+(?=\d)", "", key) or normalised(text)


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
    """

    path: Path
    number: int
    cells: list[str]
    ours: Mapping[int, str]
    columns: Columns
    below: list[Mapping[str, str]] = field(default_factory=list, repr=False, compare=False)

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


class Sheet:
    """A study sheet, with the options for reading it.

    Functions that take a sheet also take its path. Make a `Sheet` only if you need these options.

    Args:
        path: a CSV, TSV or xlsx file.
        columns: the sheet's own names for columns, such as `{"diagnosis": "Histology"}`. `reading`
            may have a list, with one column for each reader. An empty name means that the sheet has
            no such column.
        worksheet: the name of the worksheet. It is needed for a hidden worksheet, or if several
            worksheets have the required columns.
        labels: the meaning of the sheet's own words, such as `{"pocket cyst": "cyst"}`.

    Raises:
        InputError: if an argument has the wrong type, or a label has two meanings.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        columns: Mapping[str, str | Sequence[str]] | None = None,
        worksheet: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self.path, self.worksheet = as_path(path, "The sheet"), worksheet
        self.columns = {} if columns is None else columns
        self.labels = {} if labels is None else labels
        if not isinstance(self.worksheet, str | None):
            raise InputError(f"Give the worksheet by its name, not as {self.worksheet!r}.")
        if not isinstance(self.columns, Mapping) or not all(
            isinstance(theirs, Sequence) and _are_texts([ours, *theirs])
            for ours, theirs in self.columns.items()
        ):
            raise InputError("Give `columns` as a dict of strings, such as {'patient': 'Worker'}.")
        if not isinstance(self.labels, Mapping) or not _are_texts(
            [*self.labels, *self.labels.values()]
        ):
            raise InputError("Give `labels` as a dict of strings, such as {'1': 'cyst'}.")
        for typed, meaning in self.labels.items():
            if self.meanings[normalised(typed)] != normalised(meaning):
                raise InputError(f"--label gives '{typed}' two meanings. Give it only one.")

    @classmethod
    def of(cls, sheet: "str | PathLike[str] | Sheet") -> "Sheet":
        """Return a `Sheet` as it is, and make one with no options from a path."""
        return sheet if isinstance(sheet, Sheet) else cls(sheet)

    @cached_property
    def meanings(self) -> dict[str, str]:
        """The `labels`, normalised."""
        return {normalised(typed): normalised(meaning) for typed, meaning in self.labels.items()}

    def rows(
        self, *required: str, optional: Collection[str] = (), by_reader: Collection[str] = ()
    ) -> list[Row]:
        """See `read_sheet`."""
        return read_sheet(self.path, required, self.columns, self.worksheet, optional, by_reader)

    def label(self, row: Row, column: str) -> str:
        """The normalised text of a cell, or the meaning that the user gave to it."""
        typed = normalised(row[column])
        return self.meanings.get(typed, typed)


def _are_texts(values: Iterable[object]) -> bool:
    return all(isinstance(value, str) for value in values)


def read_sheet(
    path: Path,
    required: Collection[str],
    names: Mapping[str, str | Sequence[str]] | None = None,
    worksheet: str | None = None,
    optional: Collection[str] = (),
    by_reader: Collection[str] = (),
) -> list[Row]:
    """The rows below the header, which is the row that holds the required column names.

    Args:
        path: the file.
        required: XRayCAD's names for the columns that the sheet must have.
        names: as `Sheet.columns`.
        worksheet: as in `Sheet`.
        optional: all other columns that are read. Common spellings of all columns are accepted.
        by_reader: optional columns that may be repeated for each reader, as `reading_2`.
    """
    known = list(dict.fromkeys([*required, *optional, *by_reader]))
    columns = Columns(known, by_reader, chosen_columns(names or {}, known, by_reader))
    for name in columns.chosen:
        if optional and not columns.recognise(name):
            raise InputError(
                f"--column {name} is not a column that XRayCAD reads. It reads: {', '.join(known)}."
            )
    with reading(path):
        if not is_workbook(path):
            text = Delimited.read(path)
            readings = {separator: text.lines(separator) for separator in text.separators}
            separator, header = find_header(path, readings, columns, required)[0]
            rows = rows_below(header, text.lines(separator))
        else:
            pages, hidden = worksheets(path, worksheet)
            hint = f" Hidden worksheets are read only with --worksheet: {', '.join(hidden)}."
            found = find_header(path, pages, columns, required, hint if hidden else "")
            if len(found) > 1:
                titles = ", ".join(title for title in pages if title in dict(found))
                raise InputError(
                    f"Choose a worksheet of {path.name} with --worksheet. The choices are: "
                    f"{titles}."
                )
            rows = rows_below(found[0][1], pages[found[0][0]])
    if not rows:
        raise InputError(f"{path.name} has no rows below its header.")
    return rows


def find_header(
    path: Path,
    pages: Mapping[str, Iterable[list[str]]],
    columns: Columns,
    required: Collection[str],
    hint: str = "",
) -> list[tuple[str, Header]]:
    """Find the header in each worksheet, or with each separator. The fullest one comes first."""
    found, nearest, failure = [], columns.missing([], required), None
    for title, lines in pages.items():
        headers = []
        try:
            for number, line in enumerate(islice(lines, _HEADER_WITHIN_ROWS), 1):
                missing = columns.missing(line, required)
                nearest = min(nearest, missing, key=len)
                if not missing:
                    headers.append(Header(path, number, line, columns.names(line), columns))
                    if len(set(headers[-1].ours.values())) > 1:
                        break  # a title may hold one of our names, but hardly two
        except InputError as error:  # perhaps only because this is the wrong separator
            failure = failure or error
        if headers:
            found.append((title, max(headers, key=_fullness)))
    if not found:
        raise failure or InputError(
            f"{path.name} has no column {', '.join(nearest)}. If your column has another name, "
            "give it with --column NAME=YOURS." + hint
        )
    return sorted(found, key=lambda entry: (-_fullness(entry[1]), -len(entry[1].cells)))


def _fullness(header: Header) -> int:
    return len(set(header.ours.values()))


def rows_below(header: Header, lines: Iterable[list[str]]) -> list[Row]:
    """Read the rows below a header. Empty rows and repeats of the header are skipped."""
    path, names, folder, rows = header.path, header.names, header.path.parent, []
    titles = {name: column_name(header.cells[place]) for place, name in header.ours.items()}
    first = min(header.ours)
    first_title = header.cells[first].strip().casefold()
    twins = [(names.index(name), p) for p, name in header.ours.items() if names.index(name) < p]
    for number, line in islice(enumerate(lines, 1), header.number, None):
        cells = [cell.strip() if cell.isprintable() else _visible(cell) for cell in line]
        if not any(cells):
            continue
        if any(cells[len(names) :]):
            raise InputError(
                f"Row {number} of {path.name} has more cells than the header. If a cell contains "
                "the separator, put quotation marks around that cell."
            )
        named = {
            name: unescaped(cell) if cell[0] in "'=" else cell
            for name, cell in zip(names, cells, strict=False)
            if cell
        }
        if named.get(names[first], "").casefold() == first_title and all(
            column_name(cell) == titles[name] for name, cell in named.items() if name in titles
        ):
            continue
        for one, other in twins:
            if "".join(cells[one : one + 1]) != "".join(cells[other : other + 1]):
                raise InputError(
                    f"{path.name} has two columns named {names[one]}, and they differ in row "
                    f"{number}. Give each column its own name."
                )
        header.below.append(named)
        rows.append(Row(number, named, folder, header))
    return rows


def _visible(cell: str) -> str:
    return cell.replace("\ufeff", "").replace("\u200b", "").strip("\0").strip()


def column_notes(rows: Sequence[Row]) -> list[str]:
    """Sentences on the columns that were not used. They quote the sheet, so do not share them."""
    if not rows:
        return []
    header = rows[0].header
    unused = [f"'{header.typed[name]}'" for name in header.unused]
    unnamed = {name for name in header.names if not header.typed[name]}
    filled = {name for cells in header.below for name in unnamed & cells.keys()} if unnamed else ()
    unused += [f"column {n} (no name)" for n, name in enumerate(header.names, 1) if name in filled]
    notes = [f"These columns were not used: {', '.join(unused)}."] if unused else []
    for name, ours in header.unused.items():
        if ours and (ours not in header.ours.values() or ours in header.columns.by_reader):
            notes.append(
                f"The column '{header.typed[name]}' looks like the column '{ours}'. To use it, "
                f"add {header.option(name)}."
            )
    return notes


def refuse_look_alikes(
    rows: Sequence[Row], column: str, could_count: Callable[[Row, str], bool]
) -> None:
    """Stop where an unused column looks like `column`, and ignoring it could change a label.

    `could_count` says whether a row's cell in a column would count if that were `column`.
    """
    header = rows[0].header
    for name, ours in header.unused.items():
        if header.columns.stem(ours) == column and any(
            row[name] and could_count(row, name) for row in rows
        ):
            raise InputError(
                f"The column '{header.typed[name]}' of {header.path.name} looks like the column "
                f"'{column}', so it could change the class of some cases. "
                f"To use it, add {header.option(name)}. To ignore it, add "
                f'--column "{_choice(header, column)}".'
            )


def _choice(header: Header, column: str) -> str:
    """The option that keeps a column as it is now read."""
    names = [name for name in header.ours.values() if header.columns.stem(name) == column]
    options = [f"{name}={header.typed[name]}" for name in names]
    return '" --column "'.join(options if column in names else [f"{column}=", *options])
