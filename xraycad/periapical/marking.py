"""A study sheet as a queue of lesions to mark. Each row is one lesion, and gets its marks."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from xraycad.errors import InputError
from xraycad.imaging.catalogue import scans_among
from xraycad.imaging.formats.discovery import files_in
from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask
from xraycad.imaging.volume_files import mask_bytes
from xraycad.output import cases_folder, check_writable, digest_of, write_bytes, write_text
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.periapical.sheet import COLUMNS, MARK_COLUMNS
from xraycad.progress import Progress, ignore_progress
from xraycad.study.io.rows import Row
from xraycad.study.io.sheet_editing import append_row, change_row
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import Sheet

_OF_THE_SCAN = ("scan", "patient", "series", "voxel_size", "scanner", "visit", "date")
# The user may fill in the other columns while a row is open, so they are no part of its identity.
_IDENTITY = (*_OF_THE_SCAN, *MARK_COLUMNS, "segment", "tooth")


@dataclass(frozen=True)
class OpenRow:
    """The row of the lesion that is being marked.

    Attributes:
        sheet: the path of the sheet.
        number: the number that the row had when it was read.
        cells: the cells by which it is found again.
        marks_digest: a hash of the file of its marks, or an empty string.
    """

    sheet: str
    number: int
    cells: dict[str, str]
    marks_digest: str

    @classmethod
    def of(cls, sheet: Path, row: Row) -> Self:
        """Note a row of `rows_to_mark`."""
        digest = ""
        with suppress(InputError, OSError):
            digest = digest_of(row.path("mask" if row["mask"] else "points"))
        return cls(str(sheet), row.number, {name: row[name] for name in _IDENTITY}, digest)

    def is_unchanged(self) -> bool:
        """Whether the sheet still has this row, with the same marks."""
        with suppress(InputError):
            for row in rows_to_mark(sheet := Path(self.sheet)):
                if all(row[name] == cell for name, cell in self.cells.items()):
                    return self.of(sheet, row).marks_digest == self.marks_digest
        return False

    def with_marks(self, marks: Mask | Seeds | None, stem: Path, grid: Grid) -> Self:
        """Save the marks of a scan with this grid at `stem`, and name them in the row.

        None clears the marks of the row. The files that it named before are kept.
        """
        check_writable(Path(self.sheet))
        cells: dict[str, Any] = {c: "" for c in (*MARK_COLUMNS, "segment") if self.cells[c]}
        if isinstance(marks, Mask):
            cells["mask"] = stem.with_suffix(".seg.nrrd")
            write_bytes(cells["mask"], mask_bytes(marks, reference=grid))
        elif marks:
            cells["points"] = stem.with_suffix(".mrk.json")
            write_text(cells["points"], marks.to_markups())
        return self.with_cells(**cells)

    def with_cells(self, **cells: Any) -> Self:
        """Change some cells of the row, and return the row as it then is."""
        sheet = Path(self.sheet)
        number = change_row(sheet, self.number, self.cells, cells)
        (row,) = (row for row in rows_to_mark(sheet) if row.number == number)
        return self.of(sheet, row)

    def add_another(self) -> None:
        """Add a row at the end of the sheet, for another lesion in the same scan."""
        cells = {name: self.cells[name] for name in _OF_THE_SCAN if self.cells.get(name)}
        append_row(Path(self.sheet), cells)


def rows_to_mark(sheet: Path) -> list[Row]:
    """The rows of a sheet that has at least the column `scan`."""
    return Sheet(sheet).rows("scan", optional=COLUMNS)


def add_scans(sheet: Path, folder: Path, progress: Progress = ignore_progress) -> int:
    """Give each scan below a folder a row, unless it has one. Returns the number of new rows."""
    known = set()
    for row in rows_to_mark(sheet) if sheet.exists() else []:
        with suppress(InputError):
            known.add(file_key(row.path("scan")))
    scans = list(scans_among(list(files_in([folder], skip=[cases_folder(sheet)])), progress))
    if not scans:
        raise InputError(f"There is no DICOM, NRRD, NIfTI or MetaImage scan in {folder}.")
    new = [
        scan for scan in scans if known.isdisjoint(map(file_key, (scan.path, *scan.other_paths)))
    ]
    for scan in new:
        cells: dict[str, Any] = {"scan": scan.path, "patient": scan.patient_id}
        cells |= {name: getattr(scan, name) for name in ("series", "date") if getattr(scan, name)}
        append_row(sheet, cells | {"tooth": "", "diagnosis": ""})
    return len(new)
