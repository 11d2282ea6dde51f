"""Writing tables that a spreadsheet opens without running or converting any text."""

import csv
import datetime
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import walk_tb
from types import SimpleNamespace
from typing import Any, NamedTuple
from zipfile import ZipFile

from xraycad.output import DRAFT_PREFIX, writing
from xraycad.study.io.delimited import escaped

Cells = Mapping[str, Any]


class NumberColumns(NamedTuple):
    """The last columns of a table. Each row has a line of numbers that are separated by commas."""

    names: Sequence[str]
    lines: Iterable[str]


def write_csv(
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Cells],
    encoding: str = "utf-8",
    numbers: NumberColumns | None = None,
) -> None:
    """Write a CSV file. Text that a spreadsheet would convert gets a leading apostrophe."""
    line_of = csv.writer(SimpleNamespace(write=str)).writerow
    lines = (line_of(map(escaped, map(row.get, columns))) for row in rows)
    headings = columns
    if numbers:
        headings = [*columns, *numbers.names]
        lines = (f"{line[:-2]},{more}\r\n" for line, more in zip(lines, numbers.lines, strict=True))
    with (
        writing(path) as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        file.write(line_of(map(escaped, headings)))
        file.writelines(lines)


class Worksheet(NamedTuple):
    """One page of a workbook. A summary has wide cells that wrap, and the workbook opens on it."""

    name: str
    columns: Sequence[str]
    rows: Iterable[Cells]
    is_summary: bool = False


def write_xlsx(path: Path, *worksheets: Worksheet) -> None:
    """Write a workbook one row at a time, with text in text cells and numbers in number cells."""
    import xlsxwriter

    with (
        writing(path) as draft,
        draft.open("wb") as file,
        TemporaryDirectory(
            prefix=DRAFT_PREFIX, dir=draft.parent, ignore_cleanup_errors=True
        ) as scratch,
    ):
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(file, options | {"default_date_format": "yyyy-mm-dd"})
        for worksheet in worksheets:
            _add(book, worksheet)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            _close_archive(error.args[0])
            raise error.args[0] from error


def _add(book: Any, worksheet: Worksheet) -> None:
    sheet, columns = book.add_worksheet(worksheet.name), worksheet.columns
    text = book.add_format({"num_format": "@"})
    if worksheet.is_summary:
        text = book.add_format({"text_wrap": True, "valign": "top"})
        sheet.set_column(0, 0, 100)
        sheet.activate()
    else:
        sheet.set_column(0, len(columns) - 1, 14)
        sheet.freeze_panes(1, 1)
    bold, number = book.add_format({"bold": True}), 0
    for index, column in enumerate(columns):
        sheet.write_string(0, index, printable(column), bold)
    for number, row in enumerate(worksheet.rows, 1):
        for index, cell in enumerate(map(row.get, columns)):
            if isinstance(cell, str):
                sheet.write_string(number, index, printable(cell), text)
            elif isinstance(cell, datetime.date):
                sheet.write_datetime(number, index, cell)
            elif cell is not None:
                sheet.write_number(number, index, cell)
    if not worksheet.is_summary:
        sheet.autofilter(0, 0, number, len(columns) - 1)


def write_tables(folder: Path, stem: str, columns: Sequence[str], rows: Sequence[Cells]) -> None:
    """Write one table as both a CSV file and a workbook."""
    write_csv(folder / f"{stem}.csv", columns, rows)
    write_xlsx(folder / f"{stem}.xlsx", Worksheet(stem.capitalize(), columns, rows))


def _close_archive(error: OSError) -> None:
    """XlsxWriter leaves its zip file open on a full disk, which would print a traceback later."""
    for frame, _ in walk_tb(error.__traceback__):
        for value in list(frame.f_locals.values()):
            if isinstance(value, ZipFile):
                with suppress(OSError, ValueError):
                    value.close()


def printable(text: str) -> str:
    """Replace the bytes of a file name that are not valid Unicode with escape codes."""
    return text.encode(errors="backslashreplace").decode()
