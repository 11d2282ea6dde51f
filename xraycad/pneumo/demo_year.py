"""A simulated surveillance programme: the films of a clinic, and of a van one year later."""

import datetime
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from xraycad.imaging.radiograph_files import write_dicom
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.phantom import chest_phantom
from xraycad.pneumo.readings.ilo import PROFUSIONS, spreadsheet_safe_code
from xraycad.progress import Progress
from xraycad.study.io.tables import write_csv

SHEETS = ("readings-2025.csv", "sample-2026.csv", "roster-2026.csv")
_FIRST_YEAR, _NEW_WORKERS, _RETURNING = 28, 18, 22  # workers
_FIRST_SEED, _PIXEL_MM = 30_000, 0.4
_CLEAR = PROFUSIONS.index("0/0")


def write_year(folder: Path, progress: Progress) -> None:
    """Write the folders films-2025 and films-2026, and the `SHEETS`."""
    sheets: list[list[dict[str, Any]]] = [[], [], []]
    readings, sample, roster = sheets
    visits = [(2025, n) for n in range(_FIRST_YEAR)]
    # Workers with disease have mostly left the dust, so few of them return.
    returning = sorted(range(_FIRST_YEAR), key=lambda n: n % 2)[:_RETURNING]
    visits += [
        (2026, n) for n in (*sorted(returning), *range(_FIRST_YEAR, _FIRST_YEAR + _NEW_WORKERS))
    ]
    for done, (year, n) in enumerate(visits, 1):
        rng = np.random.default_rng(_FIRST_SEED + n)
        grade, size = (
            int(rng.choice([4, 5, 6, 7, 9]) if n % 2 else _CLEAR),
            str(rng.choice(list("qqrt"))),
        )
        about = {
            "site": str(rng.choice(["Quarry", "Foundry"])),
            "dust_years": int(rng.integers(2, 20) + grade),
        }
        if year == 2026 and n in (2, 3):  # these two have progressed
            grade += 3 if n == 2 else 1
        case = _saved(folder, year, n, grade, size) | about
        if year == 2026:
            roster.append(case)
        if year == 2025 or n >= _FIRST_YEAR:
            (readings if year == 2025 else sample).extend(_readings(case, grade, size, rng))
        progress(done / len(visits))
    # What any real sheet has: two readers who disagree, and a slip of the hand.
    readings[1] |= {"reading": spreadsheet_safe_code(PROFUSIONS.index("1/0"))} | _zones(
        PROFUSIONS.index("1/0")
    )
    readings[2] |= _zones(_CLEAR)
    for name, rows in zip(SHEETS, sheets, strict=True):
        write_csv(folder / name, list(rows[0]), rows)


def _saved(folder: Path, year: int, n: int, grade: int, size: str) -> dict[str, Any]:
    film = chest_phantom(
        _FIRST_SEED + n, profusion=PROFUSIONS[grade], size=size, pixel_size_mm=_PIXEL_MM
    ).radiograph
    day, worker, accession = (
        datetime.date(year, 3, 2) + datetime.timedelta(2 * n),
        f"W{n + 1:03}",
        f"X{year}{n + 1:03}",
    )
    film = replace(
        film, patient_id=worker, date=day.isoformat(), accession=accession, station="clinic"
    )
    if year == 2026:  # the van enhances edges, and has more noise
        grey = film.pixels.astype(np.float32)
        grey += 1.5 * (grey - ndimage.gaussian_filter(grey, 2))
        grey += 20 * np.random.default_rng([year, n]).standard_normal(grey.shape, np.float32)
        film = replace(film, pixels=grey.clip(0, 4095).astype(np.uint16), station="van")
    write_dicom(folder / f"films-{year}" / f"IM{n + 1:04}.dcm", film)
    return {"accession": accession, "patient": worker, "date": day}


def _readings(
    case: dict[str, Any], grade: int, size: str, rng: np.random.Generator
) -> list[dict[str, Any]]:
    rows = []
    for reader, seen in (("A", grade), ("B", max(grade + int(rng.integers(-1, 2)), _CLEAR))):
        cells = {"reader": reader, "reading": spreadsheet_safe_code(seen), "quality": 1}
        cells["shape_size"] = f"{size}/{size}" if seen > _CLEAR else ""
        cells["symbols"] = "em" if rng.random() < 0.1 else ""
        rows.append(case | cells | _zones(seen))
    return rows


def _zones(grade: int) -> dict[str, str]:
    return {f"zone_{zone.lower()}": spreadsheet_safe_code(grade) for zone in ZONES}
