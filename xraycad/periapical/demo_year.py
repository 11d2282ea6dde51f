"""A simulated year of endodontic research: scans from two devices, and four sheets."""

import datetime
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xraycad.imaging.volume_files import volume_bytes
from xraycad.output import write_bytes
from xraycad.periapical.phantom import JawPhantom, jaw_phantom
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.progress import Progress
from xraycad.study.io.tables import write_csv

SHEETS = ("histology.csv", "new-scanner.csv", "readers.csv", "visits.csv")
_OLD_SCANNER, _NEW_SCANNER, _READ_AGAIN = 32, 32, 8  # lesions
_FIRST_SEED, _FIRST_DAY = 20_000, datetime.date(2026, 1, 5)
# A lesion's relative size after six and after twelve months, and what a reader then says of it.
_COURSES = (
    ((0.7, 0.45), "healed"),
    ((0.6, 0), "healed"),
    ((0.85, 0.75), "reduced"),
    ((0.65, 0.4), "reduced"),
    ((1, 1), "unchanged"),
    ((1.1, 1.25), "enlarged"),
)


def write_year(folder: Path, progress: Progress) -> None:
    """Write the folder scans and the `SHEETS`. One row has no scan, as in any real sheet."""
    sheets: dict[str, list[dict[str, Any]]] = {name: [] for name in SHEETS}
    for n in range(count := _OLD_SCANNER + _NEW_SCANNER):
        rng, is_new = np.random.default_rng(_FIRST_SEED + n), n >= _OLD_SCANNER
        jaw = jaw_phantom(_FIRST_SEED + n, voxel_mm=0.35 if is_new else 0.4)
        case = {"patient": f"P{n + 1:03}", "tooth": str(rng.choice([34, 35, 44, 45]))}
        day = _FIRST_DAY + datetime.timedelta(6 * n)
        first = case | _saved(folder, f"A{1001 + n}", jaw, day, is_new)
        about = {"sex": str(rng.choice(["F", "M"])), "age": int(rng.integers(22, 70))}
        histology = "Radicular cyst" if jaw.diagnosis == "cyst" else "Granuloma"
        sheets[SHEETS[is_new]].append(first | {"Histology": histology} | about | _cells(jaw.clicks))
        for reader in "ABA" if n < _READ_AGAIN else "":
            clicks = jaw.clicks.perturbed(rng.normal(0, 0.3, 3), *rng.uniform(0.85, 1.15, 2))
            sheets["readers.csv"].append(first | {"reader": reader} | _cells(clicks))
        if n < len(_COURSES):
            sheets["visits.csv"].append(first | {"verdict": ""} | _cells(jaw.clicks))
            sheets["visits.csv"] += [case | visit for visit in _later_visits(folder, n, day, rng)]
        progress((n + 1) / count)
    sheets["histology.csv"].append(
        sheets["histology.csv"][0] | {"patient": "P099", "accession": "A1099"}
    )
    for name, rows in sheets.items():
        write_csv(folder / name, list(rows[0]), rows)


def _later_visits(
    folder: Path, n: int, first_day: datetime.date, rng: np.random.Generator
) -> list[dict[str, Any]]:
    (scales, verdict), visits = _COURSES[n], []
    for visit, scale in enumerate(scales, 1):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_rotvec(rng.normal(0, 0.06, 3)).as_matrix()
        pose[:3, 3] = rng.normal(0, 2, 3)
        jaw = jaw_phantom(_FIRST_SEED + n, voxel_mm=0.4, lesion_scale=scale, pose=pose, visit=visit)
        day = first_day + datetime.timedelta(182 * visit)
        visits.append(_saved(folder, f"A{1001 + 1000 * visit + n}", jaw, day, is_new=False))
    visits[-1]["verdict"] = verdict
    return visits


def _saved(
    folder: Path, accession: str, jaw: JawPhantom, day: datetime.date, is_new: bool
) -> dict[str, Any]:
    volume = replace(jaw.volume, date=day.isoformat(), station="new" if is_new else "old")
    write_bytes(folder / "scans" / f"{accession}.nrrd", volume_bytes(volume))
    return {"date": day, "accession": accession}


def _cells(clicks: Seeds) -> dict[str, float]:
    values = np.round([*clicks.center_lps, *clicks.radii_mm], 1).tolist()
    return dict(zip(("x", "y", "z", "inner", "outer"), values, strict=True))
