"""Whose case a result is about. A patient is known by ID, never by name or date of birth."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.volume import Volume
from xraycad.study.io.columns import column_name, is_personal
from xraycad.study.io.rows import Row

HEADINGS = {
    "patient": "Patient",
    "patient_id": "Patient ID in the file",
    "tooth": "Tooth",
    "study_date": "Date",
    "accession": "Accession",
    "scanner": "Scanner",
    "voxel_size_mm": "Voxel size (mm)",
    "file": "File",
}


def naming_cells(image: Volume | Radiograph) -> dict[str, str]:
    """What the file of an image says about its case."""
    cells = {"patient_id": image.patient_id, "study_date": image.date}
    cells |= {"accession": image.accession, "scanner": image.scanner}
    if isinstance(image, Volume):
        sizes = [f"{size_mm:.4g}" for size_mm in image.grid.spacing_mm[::-1]]
        cells["voxel_size_mm"] = sizes[0] if len(set(sizes)) == 1 else " x ".join(sizes)
    return cells


def with_dates(cells: Mapping[str, Any]) -> dict[str, Any]:
    """The same cells with `study_date` as a date, so that a spreadsheet can sort by it."""
    with suppress(ValueError):
        return {**cells, "study_date": datetime.date.fromisoformat(str(cells.get("study_date")))}
    return dict(cells)


def case_title(cells: Mapping[str, Any]) -> str:
    """A short name, such as "Patient 007, tooth 36, 2026-03-04"."""
    parts = [cells.get("file") or cells.get("scan") or "Unnamed case"]
    if patient := cells.get("patient") or cells.get("patient_id"):
        parts = [f"Patient {patient}"]
    if tooth := cells.get("tooth"):
        parts.append(f"tooth {tooth}")
    if date := cells.get("study_date") or cells.get("date"):
        parts.append(str(date))
    return ", ".join(parts)


def case_facts(cells: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The rows of a report's table about its case."""
    return [(heading, cells[name]) for name, heading in HEADINGS.items() if cells.get(name)]


class CarriedColumns:
    """The columns of a sheet that are copied into its results.

    Args:
        rows: the sheet.
        taken: the columns of the results. A sheet's column of the same name gets `sheet_` in front.
        skipped: XRayCAD's names for the columns that are not copied.
    """

    def __init__(
        self, rows: Sequence[Row], taken: Collection[str], skipped: Collection[str]
    ) -> None:
        used, self._headings = set(map(column_name, taken)), {}
        for name, heading in rows[0].header.typed.items() if rows else ():
            if heading and name not in skipped and not is_personal(heading):
                while column_name(heading) in used:
                    heading = f"sheet_{heading}"
                used.add(column_name(heading))
                self._headings[name] = heading

    @property
    def names(self) -> list[str]:
        """Their names in the results."""
        return list(self._headings.values())

    @property
    def columns(self) -> list[str]:
        """Their names in a `Row`."""
        return list(self._headings)

    def of(self, row: Row) -> dict[str, str]:
        """Their cells in one row."""
        return {heading: row[name] for name, heading in self._headings.items()}
