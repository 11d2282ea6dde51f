"""Reading a study sheet as people save it: CSV, TSV or a workbook. Every cell becomes text."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from xraycad.errors import InputError, MissingColumnError, as_path, reading
from xraycad.output import cases_folder
from xraycad.study.io.columns import (
    Columns,
    chosen_columns,
    column_name,
    is_personal,
    normalised,
)
from xraycad.study.io.delimited import Delimited, unescaped
from xraycad.study.io.rows import IMAGE_COLUMNS, Header, Row
from xraycad.study.io.workbooks import is_workbook, worksheets

if TYPE_CHECKING:
    from xraycad.imaging.catalogue import Entry

_HEADER_WITHIN_ROWS = 30
_EXAM_COLUMNS = ("patient", "date", "accession")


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
        images: a folder of images, if the sheet gives no paths. Each row then names its image by
            the column `accession`, or by the columns `patient` and `date`.

    Raises:
        InputError: if an argument has the wrong type, or a label has two meanings.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        columns: Mapping[str, str | Sequence[str]] | None = None,
        worksheet: str | None = None,
        labels: Mapping[str, str] | None = None,
        images: str | PathLike[str] | None = None,
    ) -> None:
        self.images = None if images is None else as_path(images, "The folder of images")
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
        self,
        *required: str,
        optional: Collection[str] = (),
        by_reader: Collection[str] = (),
        among: "Sequence[Entry] | None" = None,
    ) -> list[Row]:
        """Read the rows. The first required column names the image; see `read_sheet`.

        Rows with no path are matched with the images `among`, or else with those in `images`.
        """
        options, optional = (self.columns, self.worksheet), [*optional, *_EXAM_COLUMNS]
        if among is None and self.images is None:
            return read_sheet(self.path, required, *options, optional, by_reader)
        from xraycad.study.io.matching import catalogue, with_images

        column, *others = required
        rows = read_sheet(self.path, others, *options, [column, *optional], by_reader)
        if among is None:
            assert self.images
            among = catalogue(self.images, column, skip=cases_folder(self.path))
        return with_images(rows, column, among)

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
    *,
    only_known: bool = False,
) -> list[Row]:
    """The rows below the header, which is the row that holds the required column names.

    Args:
        path: the file.
        required: XRayCAD's names for the columns that the sheet must have.
        names: as `Sheet.columns`.
        worksheet: as in `Sheet`.
        optional: all other columns that are read. Common spellings of all columns are accepted.
        by_reader: optional columns that may be repeated for each reader, as `reading_2`.
        only_known: whether to drop all other columns. That saves memory with a wide table.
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
            rows = rows_below(header, text.lines(separator), only_known)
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
            rows = rows_below(found[0][1], pages[found[0][0]], only_known)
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
                if not missing and (names := columns.names(line)):
                    headers.append(Header(path, number, line, names, columns))
                    if len(set(headers[-1].ours.values())) > 1:
                        break  # a title may hold one of our names, but hardly two
        except InputError as error:  # perhaps only because this is the wrong separator
            failure = failure or error
        if headers:
            found.append((title, max(headers, key=_fullness)))
    if not found:
        if set(nearest) & set(IMAGE_COLUMNS):
            hint += " If the rows give accessions or dates instead of paths, add --images FOLDER."
        nearest = nearest or list(columns.known)[:1]
        raise failure or MissingColumnError(
            f"{path.name} has no column {', '.join(nearest)}. If your column has another name, "
            "give it with --column NAME=YOURS." + hint
        )
    return sorted(found, key=lambda entry: (-_fullness(entry[1]), -len(entry[1].cells)))


def _fullness(header: Header) -> int:
    return len(set(header.ours.values()))


def rows_below(header: Header, lines: Iterable[list[str]], only_known: bool = False) -> list[Row]:
    """Read the rows below a header. Empty rows and repeats of the header are skipped."""
    path, names, folder, rows = header.path, header.names, header.path.parent, []
    titles = {name: column_name(header.cells[place]) for place, name in header.ours.items()}
    first, last = min(header.ours), max(header.ours)
    first_title = header.cells[first].strip().casefold()
    twins = [(names.index(name), p) for p, name in header.ours.items() if names.index(name) < p]
    for number, line in islice(enumerate(lines, 1), header.number, None):
        if only_known:
            line = [cell if p in header.ours else "" for p, cell in enumerate(line[: last + 1])]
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


def column_notes(rows: Sequence[Row], also_used: Collection[str] = ()) -> list[str]:
    """Sentences on what was not used. They quote the sheet, so do not share them."""
    if not rows:
        return []
    header = rows[0].header
    unused = [f"'{header.typed[name]}'" for name in header.unused if name not in also_used]
    unnamed = {name for name in header.names if not header.typed[name]}
    filled = {name for cells in header.below for name in unnamed & cells.keys()} if unnamed else ()
    unused += [f"column {n} (no name)" for n, name in enumerate(header.names, 1) if name in filled]
    notes = [f"These columns were not used: {', '.join(unused)}."] if unused else []
    if personal := [f"'{header.typed[n]}'" for n in header.unused if is_personal(header.typed[n])]:
        notes.append(f"Personal details are not copied into results: {', '.join(personal)}.")
    if header.unmatched or header.unlisted:
        notes.append(
            f"Rows that match no single image: {len(header.unmatched)}. Images that no row names: "
            f"{len(header.unlisted)}. They are listed in unmatched.csv."
        )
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
