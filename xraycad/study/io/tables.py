"""Writing tables that a spreadsheet opens without running or converting any text."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import walk_tb
from typing import Any
from zipfile import ZipFile

from xraycad.output import DRAFT_PREFIX, writing
from xraycad.study.io.delimited import escaped

Cells = Mapping[str, Any]


def write_csv(
    path: Path, columns: Sequence[str], rows: Iterable[Cells], encoding: str = "utf-8"
) -> None:
    """Write a CSV file. Text that a spreadsheet would convert gets a leading apostrophe."""
    with (
        writing(path) as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(escaped, columns))
        writer.writerows([escaped(row.get(column)) for column in columns] for row in rows)


def write_xlsx(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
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
        book = xlsxwriter.Workbook(file, options)
        sheet, text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 1)
        for index, column in enumerate(columns):
            sheet.write_string(0, index, column, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for index, cell in enumerate(map(row.get, columns)):
                if isinstance(cell, str):
                    sheet.write_string(number, index, printable(cell), text)
                elif cell is not None:
                    sheet.write_number(number, index, cell)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            _close_archive(error.args[0])
            raise error.args[0] from error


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
