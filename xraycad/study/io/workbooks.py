"""Sheets that are saved as workbooks. Each cell becomes the text that a spreadsheet shows."""

import datetime
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from xraycad.errors import ErrorKind, InputError
from xraycad.study.io.columns import normalised
from xraycad.study.io.delimited import check_length

UNCALCULATED = "#FORMULA!"  # stands for a formula whose value the workbook does not hold
_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MAX_UNPACKED_MB = 1000
_MAX_EMPTY_CELLS = 2_000_000
_FILLED_COLUMN = re.compile(rb""" r=["']([A-Z]+)\d[^>/]*>\s*<(?!/)""")
_CELL = re.compile(rb"<(?:\w+:)?c( [^>/]*)>(.*?)</(?:\w+:)?c>", re.DOTALL)
_ADDRESS = re.compile(rb""" r=["']([A-Z]+)(\d+)""")
_FORMULA = re.compile(rb"[<:]f[ >/]")
# A formula that is not followed by a value other than 0. Only these need a closer look.
_DOUBTFUL = re.compile(rb"<(?:/f>|f[^>]*/>|\w+:f\b)(?!<v>(?!0<)[^<])")
_CONTENT = re.compile(rb"[<:](?:v|is|f)[ >/]")
_PADDED = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')  # number formats such as 000 and "P"000

Place = tuple[int, int]


def is_workbook(path: Path) -> bool:
    """Whether a file is a workbook, judged by its content and not by its suffix."""
    with path.open("rb") as file:
        return file.read(4) in _MARKS


def worksheets(path: Path, wanted: str | None) -> tuple[dict[str, list[list[str]]], list[str]]:
    """Read the chosen worksheet, or else every visible one. Also list the hidden ones."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        parts = _parts(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
        titles = [page.name for page in pages if page.visible == SheetVisibleEnum.Visible]
        hidden = [page.name for page in pages if not wanted and page.name not in titles]
        if wanted:
            titles = [page.name for page in pages if normalised(page.name) == normalised(wanted)]
            if not titles:
                names = ", ".join(page.name for page in pages)
                raise InputError(f"{path.name} has no worksheet '{wanted}'. It has: {names}.")
        shown = {title: _survey(path, title, parts[title]) for title in titles if title in parts}
        return {title: _lines(book, title, shown.get(title, {})) for title in titles}, hidden
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's; it cannot be imported
            raise
        raise InputError(
            f"Cannot read {path.name}. The workbook may be damaged. Save it again.",
            ErrorKind.DAMAGED_FILE,
        ) from error


def _lines(book: Any, title: str, shown: Mapping[Place, str]) -> list[list[str]]:
    from python_calamine import MergedCellsNotSupported

    try:
        page = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = page.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument files
        page, merged = book.get_sheet_by_name(title, load_merged_cells=False), []
    lines = page.to_python(False, preserve_errors=True)
    for line in lines:
        line[:] = [cell if type(cell) is str else _cell_text(cell) for cell in line]
    # A formula with no value may lie beyond the last cell that has one.
    height = max([len(lines), *(row + 1 for row, _ in shown)])
    width = max([len(lines[0]) if lines else 0, *(column + 1 for _, column in shown)])
    if shown:
        lines += [[] for _ in range(height - len(lines))]
        for line in lines:
            line += [""] * (width - len(line))
    for (row, column), text in shown.items():
        lines[row][column] = text
    for (top, left), (bottom, right) in merged:
        rows, columns = range(top, min(bottom + 1, height)), range(left, min(right + 1, width))
        for row, column in product(rows, columns):
            lines[row][column] = lines[top][left]
    return lines


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, datetime.date):
        return f"{cell:%Y-%m-%d}"
    return str(getattr(cell, "value", cell))  # an error's value is its text, such as #N/A


def _parts(path: Path) -> dict[str, str]:
    """Where an xlsx file keeps each worksheet. Empty for the other formats."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MAX_UNPACKED_MB * 1e6:
            raise InputError(
                f"{path.name} is larger than the limit of {_MAX_UNPACKED_MB} MB when it is "
                "unpacked.",
                ErrorKind.TOO_LARGE,
            )
        files = {f"/{name.lower()}".replace("\\", "/"): name for name in archive.namelist()}
        targets = {
            link.get("Id"): "/" + link.get("Target", "").lower().lstrip("/")
            for link in _elements(archive, "workbook.xml.rels", "Relationship")
        }
        return {
            page.get("name", ""): name
            for page in _elements(archive, "workbook.xml", "sheet")
            for key, link in page.items()
            for file, name in files.items()
            if key.endswith("}id") and link in targets and file.endswith(targets[link])
        }


def _elements(archive: zipfile.ZipFile, file: str, tags: str) -> list[ElementTree.Element]:
    for name in archive.namelist():
        if re.split(r"[/\\]", name.lower())[-1] == file:
            pattern = "/".join(f"{{*}}{tag}" for tag in tags.split("/"))
            return ElementTree.fromstring(archive.read(name).lstrip()).findall(f".//{pattern}")
    return []


def _survey(path: Path, title: str, part: str) -> dict[Place, str]:
    """Check a worksheet's size, and find the cells that Excel shows differently from calamine.

    calamine allocates the whole rectangle around the cells, and ends the process if it cannot.
    It tells nothing of formulas or number formats.
    """
    shown: dict[Place, str] = {}
    with zipfile.ZipFile(path) as archive:
        padded = _padded_styles(archive)
        # Programs that calculate nothing set this, and save 0 or nothing as each formula's value.
        settings = _elements(archive, "workbook.xml", "calcPr")
        stale = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in settings)
        count, height, columns = 0, 0, {b"A"}
        for rows in _filled_rows(archive, part):
            check_length(path, count := count + len(rows))
            block = b"".join(rows)
            columns.update(_FILLED_COLUMN.findall(block))
            if last := _ADDRESS.search(rows[-1]):
                height = max(height, int(last[2]))
            if padded or ((b"<f" in block or b":f" in block) and _DOUBTFUL.search(block)):
                shown |= _shown_otherwise(block, padded, stale)
        widest = max(columns, key=_column_number)
        if height * _column_number(widest) > _MAX_EMPTY_CELLS + archive.getinfo(part).file_size / 4:
            raise InputError(
                f"The worksheet '{title}' of {path.name} reaches column {widest.decode()} and row "
                f"{height}, so it has more empty cells than the limit of {_MAX_EMPTY_CELLS:,}. "
                "Delete the cells that lie far from the table.",
                ErrorKind.TOO_LARGE,
            )
    return shown


def _filled_rows(archive: zipfile.ZipFile, part: str) -> Iterator[list[bytes]]:
    """The XML of the rows that hold a value or a formula, some thousands at a time."""
    with archive.open(part) as file:
        rest = b""
        while block := file.read(1 << 20):
            *rows, rest = (rest + block).split(b"row>")
            if filled := list(filter(_CONTENT.search, rows)):
                yield filled


def _padded_styles(archive: zipfile.ZipFile) -> dict[bytes, tuple[str, int]]:
    """The prefix and the number of digits of each style that shows 7 as 007 or P007."""
    formats = _elements(archive, "styles.xml", "numFmts/numFmt")
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in formats}
    padded = {}
    for number, style in enumerate(_elements(archive, "styles.xml", "cellXfs/xf")):
        match = _PADDED.fullmatch(codes.get(style.get("numFmtId"), ""))
        if match and match[0] != "0":
            padded[b"%d" % number] = re.sub(r'["\\]', "", match[1]), len(match[2])
    return padded


def _shown_otherwise(
    block: bytes, padded: Mapping[bytes, tuple[str, int]], stale: bool
) -> dict[Place, str]:
    shown = {}
    for attributes, content in _CELL.findall(block):
        style = re.search(rb' s="(\d+)"', attributes) if padded else None
        padding = padded.get(style[1]) if style else None
        is_formula = _FORMULA.search(content)
        if not (padding or is_formula) or not (address := _ADDRESS.search(attributes)):
            continue
        place = int(address[2]) - 1, _column_number(address[1]) - 1
        saved = re.search(rb"[<:]v\b[^>]*>([^<]*)", content)
        value = saved[1] if saved else b""
        is_number = not re.search(rb' t="(?!n")', attributes)
        no_number = is_number and (not value or (stale and value == b"0"))
        if is_formula and (saved is None or no_number):
            shown[place] = UNCALCULATED
        elif padding and is_number and value.isdigit():
            shown[place] = padding[0] + value.decode().zfill(padding[1])
    return shown


def _column_number(letters: bytes) -> int:
    """The number of a column from its letters. A is 1."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
