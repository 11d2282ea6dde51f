"""Dividing the rows of a sheet into subgroups by any column, without showing who is in them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from xraycad.errors import InputError
from xraycad.study.io.columns import column_name, is_personal, is_personal_number, normalised
from xraycad.study.io.dates import meanings
from xraycad.study.io.rows import Header, Row, patient_key

LEAST_PATIENTS = 5
BLANK, RARE, SEVERAL = "(blank)", "(rare values)", "(several values)"
_IDENTIFYING = ("patient", "accession", "scan", "image", "mask", "points", "structures")
_MOST_NUMBERS = 6  # with more, a column of numbers is divided into thirds


def subgroup_columns(header: Header, wanted: str | Sequence[str]) -> dict[str, str]:
    """Find the columns that the user named. Returns each one's name in a `Row`, by its heading."""
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if not isinstance(wanted, Sequence) or not all(isinstance(name, str) for name in wanted):
        raise InputError("Give the columns for subgroups by their names.")
    names = {name: name for name in header.ours.values()}
    names |= {column_name(typed): name for name, typed in header.typed.items() if typed}
    found = {}
    for typed in wanted:
        if (name := names.get(column_name(typed))) is None:
            choices = ", ".join(filter(None, header.typed.values()))
            raise InputError(f"{header.path.name} has no column '{typed}'. It has: {choices}.")
        if _identifies(header, name):
            raise InputError(f"The column '{typed}' identifies patients, so it gives no subgroups.")
        found[header.typed[name]] = name
    return found


def _identifies(header: Header, name: str) -> bool:
    """Long whole numbers that differ for nearly every patient are IDs, whatever their heading."""
    typed = header.typed[name]
    if name in _IDENTIFYING or is_personal(typed) or is_personal_number(typed):
        return True
    rows = [cells for cells in header.below if name in cells]
    if name == "date" or not all(re.fullmatch(r"\d{4,}", cells[name]) for cells in rows):
        return False
    values, patients = ({cells.get(column) for cells in rows} for column in (name, "patient"))
    return len(values) > max(_MOST_NUMBERS, 0.9 * len(patients))


def row_for(rows: Sequence[Row], column: str) -> Row:
    """A row that stands for all rows of one case in a column. Only one of them need be filled."""
    filled = {normalised(row[column]): row for row in rows if row[column]}
    if len(filled) > 1:
        return replace(rows[0], cells={**rows[0].cells, column: SEVERAL})
    return next(iter(filled.values()), rows[0])


def subgroups(rows: Sequence[Row], column: str) -> dict[str, list[int]]:
    """The indices of the rows in each subgroup.

    Dates are grouped by year, and numbers by thirds. A value that few patients have could identify
    them, so all such values form one subgroup.
    """
    members: dict[str, list[int]] = {}
    for index, level in enumerate(_levels([row[column] for row in rows])):
        members.setdefault(level, []).append(index)
    named = {}
    for level in sorted(members.keys() - {BLANK}, key=_order):
        if len({patient_key(rows[n]["patient"]) for n in members[level]}) >= LEAST_PATIENTS:
            named[level] = members.pop(level)
    blank = members.pop(BLANK, [])
    others = {
        RARE: sorted(index for indices in members.values() for index in indices),
        BLANK: blank,
    }
    return named | {level: indices for level, indices in others.items() if indices}


def _levels(cells: list[str]) -> list[str]:
    filled = sorted(set(filter(None, cells)))
    level_of = {}
    numbers = {cell: number for cell in filled if (number := _number(cell)) is not None}
    if all(meanings(cell) and len(cell) > 5 for cell in filled):
        level_of = {cell: str(next(iter(meanings(cell).values())).year) for cell in filled}
    elif len(numbers) > max(_MOST_NUMBERS, len(filled) / 2):
        values = [numbers[cell] for cell in cells if cell in numbers]
        low, high = np.quantile(values, [1 / 3, 2 / 3], method="lower")
        thirds = f"up to {low:g}", f"above {low:g}, up to {high:g}", f"above {high:g}"
        level_of = {cell: thirds[int(x > low) + int(x > high)] for cell, x in numbers.items()}
    spelling = {normalised(cell): cell for cell in reversed(filled)}
    return [level_of.get(cell) or spelling.get(normalised(cell), BLANK) for cell in cells]


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        if np.isfinite(number := float(cell.replace(",", "."))):
            return number
    return None


def _order(level: str) -> tuple[float, str]:
    if level.startswith("up to "):
        return -np.inf, level
    number = _number(level.removeprefix("above ").partition(", up to")[0])
    return np.inf if number is None else number, level
