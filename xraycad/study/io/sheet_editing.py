"""Finding and changing one row of a CSV study sheet, and nothing else in it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from xraycad.errors import InputError, MissingColumnError, reading
from xraycad.output import check_writable, locked, write_bytes
from xraycad.study.io.columns import Columns, normalised
from xraycad.study.io.delimited import Delimited, escaped
from xraycad.study.io.rows import FINGERPRINT, Header, Row
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import find_header, read_sheet, rows_below
from xraycad.study.io.workbooks import is_workbook

Cells = Mapping[str, Any]


def get_row(path: Path, key: Cells, columns: Sequence[str]) -> Row | None:
    """Find the row that `put_row` would change. `columns` may have any accepted spelling."""
    return next(get_rows(path, key, columns), None)


def get_rows(path: Path, key: Cells, columns: Sequence[str]) -> Iterator[Row]:
    """Find every row that has the cells of `key`. A sheet without its first column has none."""
    with reading(path), suppress(MissingColumnError):
        if not path.is_file():
            return iter(())
        names = [*key, *columns]
        if is_workbook(path):
            return _matching(read_sheet(path, names[:1], optional=names), key)
        text = Delimited.read(path)
        if not text.text.strip():
            return iter(())
        separator, header = _header(path, text, names)
        return _matching(rows_below(header, text.lines(separator)), key)
    return iter(())


def put_row(path: Path, row: Cells, key: Sequence[str]) -> None:
    """Add a row to a CSV study sheet, or change the first one that has the same `key` cells.

    Paths are written relative to the sheet, and match any spelling of the same file. None leaves a
    cell as it is. All other cells stay exactly as they were saved.
    """
    wanted = {name: row.get(name, "") for name in key}
    fixed = [name for name in key if name != FINGERPRINT]
    _edit(path, row, key, lambda rows: next(_matching(rows, wanted), None), fixed)


def append_row(path: Path, row: Cells) -> None:
    """Add a row to a CSV study sheet, even if it has one like it. See `put_row`."""
    _edit(path, row, (), lambda _rows: None)


def change_row(path: Path, number: int, was: Mapping[str, str], changes: Cells) -> int:
    """Change a row that was read earlier, and return its number. See `put_row`.

    The sheet may have been sorted since. The row is therefore known by the cells in `was`, and its
    earlier `number` only decides between equal rows.
    """
    found: list[Row] = []

    def find(rows: Sequence[Row]) -> Row:
        found.extend(row for row in rows if all(row[name] == was[name] for name in was))
        if not found:
            raise InputError(f"The row of this case has been changed or removed in {path.name}.")
        found.sort(key=lambda row: row.number != number)
        return found[0]

    _edit(path, changes, list(was), find)
    return found[0].number


def _edit(
    path: Path,
    row: Cells,
    key: Sequence[str],
    find: Callable[[Sequence[Row]], Row | None],
    fixed: Sequence[str] = (),
) -> None:
    """Put cells in the row that `find` gives, or in a new one. It reads the columns of `key`."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"Cases can be added only to a .csv sheet, not to {path.name}.")
    check_writable(path)
    with locked(Path(os.path.realpath(path)).parent):
        with reading(path):
            if path.exists() and is_workbook(path):
                raise InputError(f"{path.name} is a workbook. Save it as CSV to add cases to it.")
            text = Delimited.read(path) if path.exists() else Delimited("")
            if not text.text.strip():
                # Without the mark, Excel would open it in another encoding and save it damaged.
                text = Delimited(",".join(row) + "\r\n", prefix="\ufeff")
            separator, header = _header(path, text, [*key, *row])
            records = list(text.records(separator))
            rows = rows_below(header, (cells for cells, _ in records))
        old = find(rows)
        changes = {
            name: _cell(cell, name, header, separator)
            for name, cell in row.items()
            if cell is not None and not (old and (name in fixed or old[name] == cell))
        }
        added = [name for name in row if name not in header.ours.values()]
        lines = _changed(records, header, separator, old, changes, added)
        write_bytes(path, replace(text, text="".join(lines)).encode())


def _header(path: Path, text: Delimited, names: Sequence[str]) -> tuple[str, Header]:
    """The separator and the header, which must have the first of `names`."""
    readings = {separator: text.lines(separator) for separator in text.separators}
    return find_header(path, readings, Columns(list(dict.fromkeys(names)), (), {}), names[:1])[0]


def _matching(rows: Sequence[Row], key: Cells) -> Iterator[Row]:
    files = {name: file_key(cell) for name, cell in key.items() if isinstance(cell, Path)}
    texts = {name: normalised(str(cell)) for name, cell in key.items() if name not in files}
    fingerprint = texts.pop(FINGERPRINT, "")  # it matches any other if either is blank
    for row in rows:
        if fingerprint and row[FINGERPRINT] not in ("", fingerprint):
            continue
        try:
            if all(normalised(row[name]) == text for name, text in texts.items()) and all(
                file_key(row.path(name)) == file for name, file in files.items()
            ):
                yield row
        except InputError:
            continue  # it names no file


def _cell(value: Any, name: str, header: Header, separator: str) -> str:
    """Format a value as it is saved in the file, with any quotation marks."""
    if isinstance(value, Path):
        value = _relative(value, header.path)
    elif isinstance(value, int | float) and header.units_mm.get(name, 1) != 1:
        value = f"{value} mm"
    elif isinstance(value, float) and separator == ";":
        return str(value).replace(".", ",")
    cell = str(escaped(value))
    if any(mark in cell for mark in (separator, '"', "\r", "\n")):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _relative(file: Path, sheet: Path) -> str:
    """A file's path relative to the sheet, or its absolute path if the sheet is a link."""
    file, folder = file.resolve(), sheet.parent.resolve()
    if file.anchor != folder.anchor or sheet.resolve().parent != folder:
        return str(file)
    return Path(os.path.relpath(file, folder)).as_posix()


def _changed(
    records: Sequence[tuple[list[str], str]],
    header: Header,
    separator: str,
    old: Row | None,
    changes: Mapping[str, str],
    added: Sequence[str],
) -> list[str]:
    """The sheet's lines, with `changes` in the old row or a new one, and with `added` columns."""
    lines = [saved for _, saved in records]
    newline = _ending(lines[header.number - 1]) or "\r\n"
    if not _ending(lines[-1]):
        lines[-1] += newline
    names = [*(header.ours.get(place, "") for place in range(len(header.cells))), *added]

    def put(index: int, cells: Mapping[int, str]) -> None:
        saved = _saved_cells(records[index][0], lines[index], separator)
        saved += [""] * (len(names) - len(saved))
        saved = [cells.get(place, cell) for place, cell in enumerate(saved)]
        lines[index] = separator.join(saved) + _ending(lines[index])

    new = {place: changes[name] for place, name in enumerate(names) if name in changes}
    for index in range(header.number - 1, len(lines)):
        if old and index == old.number - 1:
            put(index, new)
        elif added and index == header.number - 1:
            put(index, dict(enumerate(added, len(header.cells))))
        elif added and records[index][0]:
            put(index, {})
    if not old:
        lines.append(separator.join(new.get(place, "") for place in range(len(names))) + newline)
    return lines


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _saved_cells(cells: Sequence[str], line: str, separator: str) -> list[str]:
    """A line's cells with their quotes and spaces, given what the csv module read in them."""
    pieces = iter(line.rstrip("\r\n").split(separator))
    return [
        separator.join([next(pieces) for _ in range(cell.count(separator) + 1)]) for cell in cells
    ]
