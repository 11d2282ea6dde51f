"""A sheet of lesions: each row's scan, its clicks or mask, and its diagnosis."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from xraycad.errors import InputError
from xraycad.imaging.fingerprint import scan_fingerprint
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import (
    mask_bytes,
    read_mask,
    read_masks,
    read_volume,
    volume_bytes,
)
from xraycad.output import YES_OR_NO, check_writable, write_bytes, write_text
from xraycad.periapical.anatomy.surroundings import REACH_MM
from xraycad.periapical.classifier.model import CLASSES
from xraycad.periapical.lesion import Lesion, with_scan_fingerprint
from xraycad.periapical.pipeline import measure, segment_from_seeds
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.study.batch.runner import Job
from xraycad.study.io.rows import Row, RowError, patient_key, whole_number_text, yes_or_no
from xraycad.study.io.sheet_editing import put_row
from xraycad.study.io.sheets import Sheet, refuse_look_alikes

_CENTRE_COLUMNS, _RADIUS_COLUMNS = ("x", "y", "z"), ("inner", "outer")
_CLICK_COLUMNS = _CENTRE_COLUMNS + _RADIUS_COLUMNS
MARK_COLUMNS = ("mask", "points", *_CLICK_COLUMNS)
COLUMNS = (
    *("patient", "diagnosis", "diagnosis_2", *MARK_COLUMNS),
    *("series", "voxel_size", "segment", "scanner", "tooth", "visit", "date"),
    *("jaw_direction", "expansion", "structures", "structure_names"),
)
_NO_SEEDS = (
    "The lesion is not marked. Fill in the column mask, the column points, or the three columns "
    "x, y and z."
)
_SITE_WORDS = re.compile(r"\b(radicular|periapical|apical)\b|根尖周?")
_NAMES = {"cyst": True, "granuloma": False, "囊肿": True, "肉芽肿": False}


@dataclass(frozen=True)
class LesionRow:
    """The lesion that one row describes. If the row has a mask, its clicks are ignored."""

    scan: Path
    series: str | None
    voxel_size_mm: float | None
    mask: Path | None
    segment: str
    points: Path | None
    center_lps: tuple[float, ...]
    radii_mm: tuple[float | None, ...]
    scanner: str
    jaw_direction_lps: tuple[float, ...] | None
    expansion: bool | None
    structures: Path | None
    structure_names: tuple[str, ...]
    tooth: str

    @classmethod
    def of(cls, row: Row) -> Self:
        """Read a row that has marks. An `InputError` names the cell that cannot be used."""
        if not is_marked(row):
            raise RowError.in_fixed_words(_NO_SEEDS, row.number)
        return cls.of_any(row)

    @classmethod
    def of_any(cls, row: Row) -> Self:
        """Read a row, whose lesion need not be marked yet."""
        mask, points = (row.path(c).absolute() if row[c] else None for c in ("mask", "points"))
        centre: tuple[float, ...] = ()
        radii: tuple[float | None, ...] = ()
        if is_marked(row) and not (mask or points):
            centre = tuple(map(row.millimetres, _CENTRE_COLUMNS))
            radii = tuple(row.millimetres(c) if row[c] else None for c in _RADIUS_COLUMNS)
        size_mm = row.millimetres("voxel_size") if row["voxel_size"] else None
        series, segment, scanner = map(row.text, ("series", "segment", "scanner"))
        series = whole_number_text(series)
        scan = row.path("scan").absolute()
        names = tuple(filter(None, map(str.strip, row.text("structure_names").split(";"))))
        structures = row.path("structures").absolute() if row["structures"] else None
        anatomy = _direction(row), yes_or_no(row["expansion"]), structures, names
        marks = mask, segment, points, centre, radii
        return cls(scan, series or None, size_mm, *marks, scanner, *anatomy, row["tooth"])

    @property
    def job(self) -> Job:
        """The batch job that measures this lesion."""
        others = filter(None, [self.mask, self.points, self.structures])
        return Job((self,), (self.scan, *others), is_scan=True)

    def volume(self) -> Volume:
        """Open the scan."""
        return read_volume(self.scan, series=self.series, voxel_size_mm=self.voxel_size_mm)

    def marks(self) -> Mask | Seeds | None:
        """Read the mask, or else the seeds. It is None if the lesion is not marked."""
        if self.mask:
            return read_mask(self.mask, self.segment)
        if self.points:
            return Seeds.read(self.points)
        if self.center_lps:
            return Seeds.of(self.center_lps, self.radii_mm[0], self.radii_mm[1])
        return None

    def lesion(self, volume: Volume | None = None, *, model: Any = None, **options: Any) -> Lesion:
        """Read and segment the lesion. `options` are passed to `segment_from_seeds`."""
        volume, marks = volume or self.volume(), self.marks()
        if isinstance(marks, Seeds):
            lesion = segment_from_seeds(volume, marks, model=model, scanner=self.scanner, **options)
        else:
            assert marks
            lesion = measure(volume, marks, model=model, scanner=self.scanner)
        return self.described(with_scan_fingerprint(lesion, volume))

    def described(self, lesion: Lesion) -> Lesion:
        """Add what the row says about the anatomy."""
        return lesion.with_anatomy(
            jaw_direction=self.jaw_direction_lps,
            expansion=self.expansion,
            structures=read_masks(self.structures, self.structure_names) if self.structures else {},
        )


def _direction(row: Row) -> tuple[float, ...] | None:
    if not (text := row["jaw_direction"].strip("()[]")):
        return None
    # Where spaces or semicolons separate the numbers, a comma is a decimal comma.
    parts = re.split(r"[;\s]+" if re.search(r"[;\s]", text) else ",", text)
    with suppress(ValueError):
        x, y, z = (float(part.strip(",").replace(",", ".")) for part in parts)
        return x, y, z
    raise row.problem("jaw_direction", "is not three numbers, such as 1 0.5 0")


def anatomy_cells(jaw_direction: Sequence[float] | None, expansion: bool | None) -> dict[str, str]:
    """The cells from which a row gives these again."""
    direction = " ".join(f"{part:.4f}" for part in jaw_direction or ())
    return {"jaw_direction": direction, "expansion": YES_OR_NO[expansion]}


def lesion_key(row: Row) -> tuple[str, str]:
    """The same for all rows of one tooth, however its codes were typed."""
    tooth = re.sub(r"^([1-8])-([1-8])$", r"\1\2", patient_key(row.text("tooth")))  # 4.5 is 45
    return patient_key(row.require("patient")), tooth


def is_marked(row: Row) -> bool:
    """Whether a row has a mask, a point file or clicks."""
    return any(row[column] for column in MARK_COLUMNS)


def lesion_rows(sheet: Sheet, *required: str, optional: Sequence[str] = ()) -> list[Row]:
    """The rows of a sheet that has columns for masks, for point files or for clicks."""
    rows = sheet.rows("scan", *required, optional=[*COLUMNS, *optional])
    columns = {name for row in rows for name in row.cells}
    if not ({"mask", "points"} & columns or columns >= set(_CENTRE_COLUMNS)):
        missing = ", ".join(name for name in _CENTRE_COLUMNS if name not in columns)
        raise InputError(
            f"{sheet.path.name} has no column mask or points, and these columns for clicks are "
            f"missing: {missing}. If your columns have other names, use --column NAME=YOURS."
        )
    return rows


def diagnosed_rows(sheet: Sheet) -> list[Row]:
    """The rows of a training sheet. It is refused if two columns look like the diagnosis."""
    rows = lesion_rows(sheet, "patient", "diagnosis")
    refuse_look_alikes(rows, "diagnosis", lambda row, name: _name(sheet, row, name) in _NAMES)
    return rows


def is_cyst(sheet: Sheet, row: Row, column: str = "diagnosis") -> bool:
    """Whether a row's diagnosis is a cyst. 'Keratocyst' and 'no cyst' are neither class."""
    if (name := _name(sheet, row, column)) not in _NAMES:
        raise row.problem(
            column, f"is neither {' nor '.join(CLASSES[::-1])}. Say what it means with --label"
        )
    return _NAMES[name]


def _name(sheet: Sheet, row: Row, column: str) -> str:
    return _SITE_WORDS.sub("", sheet.label(row, column)).strip(" .")


def add_lesion(
    sheet: Path, stem: Path, lesion: Lesion, volume: Volume, cells: Mapping[str, str | None]
) -> None:
    """Add a lesion to a .csv sheet, and save its marks and its part of the scan at `stem`.

    `cells` holds the patient and any other columns. None keeps what is in the sheet.
    """
    check_writable(sheet)  # before the files that it names are replaced
    scan, points, mask = (stem.with_suffix(end) for end in (".nrrd", ".mrk.json", ".seg.nrrd"))
    part = _all_that_was_read(lesion, volume)
    write_bytes(scan, volume_bytes(part))
    row: dict[str, Any] = {"scan": scan, "patient": "", "points": "", "mask": ""}
    if lesion.probability_map:
        write_text(points, lesion.probability_map.roi.marks.to_markups())
        row["points"] = points
    else:
        write_bytes(mask, mask_bytes(lesion.mask_to_save, reference=part.grid))
        row["mask"] = mask
    put_row(sheet, {**row, **cells}, key=("scan",))


def _all_that_was_read(lesion: Lesion, volume: Volume) -> Volume:
    """The part of a scan that gives the same result again, with the same status."""
    grids = [lesion.scan.grid]
    grids.append(
        volume.grid.cropped(volume.grid.box_around(lesion.mask.grid.corners_lps(), REACH_MM))
    )
    if lesion.probability_map:
        searched = lesion.probability_map.roi.estimate.searched
        grids += [volume.grid.cropped(cube.box) for cube in searched]
    box = volume.grid.box_around(np.vstack([grid.corners_lps() for grid in grids]))
    return replace(volume.cropped(box), source_fingerprint=scan_fingerprint(volume, lesion.scan))
