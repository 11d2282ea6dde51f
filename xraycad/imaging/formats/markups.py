"""Slicer's point lists, .mrk.json, .fcsv and exported tables, as LPS mm."""

import csv
import json
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError, reading
from xraycad.imaging.grid import RAS_TO_LPS, Floats, mm_per_unit, transformed
from xraycad.output import to_json

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_SYSTEMS = {"LPS": np.eye(4), "1": np.eye(4), "RAS": RAS_TO_LPS, "0": RAS_TO_LPS}


def read_points(path: Path) -> tuple[Floats, list[str]]:
    """The placed points of a markups file, and their labels."""
    with reading(path):
        text = path.read_text("utf-8-sig", errors="replace")
        parse = {"{": _from_json, "#": _from_fcsv}.get(text.lstrip()[:1], _from_table)
        positions, labels, system = parse(text)
        if system.upper() not in _SYSTEMS:
            raise InputError(
                f"{path.name} does not say whether its points are RAS or LPS. Save them from "
                "Slicer as a .mrk.json file."
            )
        if not np.isfinite(positions).all():
            raise InputError(f"A position in {path.name} is not a number.")
        return transformed(_SYSTEMS[system.upper()], positions.reshape(len(labels), 3)), labels


def _from_json(text: str) -> tuple[Floats, list[str], str]:
    markups = json.loads(text)["markups"]
    if len(markups) != 1:
        raise InputError(
            f"The markups file holds {len(markups)} point lists. Save only one list in the file."
        )
    points = markups[0].get("controlPoints", [])
    placed = [point for point in points if point.get("positionStatus", "defined") == "defined"]
    unit = markups[0].get("coordinateUnits", "mm")
    positions = np.array([point["position"] for point in placed], float)
    positions *= mm_per_unit(unit if isinstance(unit, str) else unit[0], "The markups file")
    labels = [point.get("label", "") for point in placed]
    return positions, labels, markups[0].get("coordinateSystem", "LPS")


def _from_fcsv(text: str) -> tuple[Floats, list[str], str]:
    lines = [line for line in text.splitlines() if line.strip()]
    comments = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {key.strip().lower(): value.strip(" ,") for key, _, value in comments}
    columns = [name.strip() for name in header.get("columns", "id,x,y,z").split(",")]
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), columns)
    # Slicer appends the position's state, unnamed; 2 means placed.
    placed = [r for r in rows if "columns" not in header or r.get(None, ["2"])[0] not in ("0", "3")]
    positions = np.array([[row[axis] for axis in "xyz"] for row in placed], float)
    return positions, [row.get("label") or "" for row in placed], header.get("coordinatesystem", "")


def _from_table(text: str) -> tuple[Floats, list[str], str]:
    """Slicer's control point table, whose column names give the coordinate system."""
    first, *lines = text.strip().splitlines() or [""]
    delimiter = max(",;\t", key=first.count)
    columns = [name.strip(' "').lower() for name in first.split(delimiter)]
    rows = csv.DictReader(lines, columns, restval="", delimiter=delimiter)
    for system in ("LPS", "RAS"):
        if set(system.lower()) <= set(columns):
            placed = [row for row in rows if _is_placed(row)]
            cells = [[row[axis].replace(",", ".") for axis in system.lower()] for row in placed]
            return np.array(cells, float), [row.get("label", "") for row in placed], system
    return np.empty(0), [], ""


def _is_placed(row: dict[str, str]) -> bool:
    return any(row.values()) and row.get("defined", "1").strip() != "0"


def points_json(points_lps: ArrayLike, labels: list[str]) -> str:
    """The text of a .mrk.json file."""
    points = [
        {"label": label, "position": position}
        for label, position in zip(labels, np.asarray(points_lps), strict=True)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    return to_json({"@schema": _SCHEMA, "markups": [markup]})
