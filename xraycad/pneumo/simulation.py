"""Chest phantoms for trying the module: one sample, and a cohort with its sheet."""

from pathlib import Path

import numpy as np

from xraycad.imaging.radiograph_files import write_dicom
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.phantom import ChestPhantom, chest_phantom
from xraycad.pneumo.readings.ilo import PROFUSIONS, spreadsheet_safe_code
from xraycad.progress import Progress, ignore_progress
from xraycad.study.io.tables import write_csv

SAMPLE_SEED = 4
SAMPLE_ZONES = ("RU", "RM", "LU", "LM")


def sample() -> ChestPhantom:
    """Rounded opacities of profusion 2/1, on a chest that the demonstration model has not seen."""
    return chest_phantom(SAMPLE_SEED, profusion="2/1", size="q", zones=SAMPLE_ZONES)


def write_cohort(
    folder: Path, patients: int, progress: Progress = ignore_progress, first_seed: int = 10_000
) -> Path:
    """Write negative and positive chests, many of them borderline, and return their sheet."""
    rows = []
    for n in range(patients):
        rng = np.random.default_rng(first_seed + n)
        grade = int(rng.choice([3, 3, 4, 5, 6, 7, 9] if n % 2 else [1, 1, 1, 2]))
        size = str(rng.choice(list("pqqrstt")))
        zones = ZONES if size in "st" or rng.random() < 0.5 else SAMPLE_ZONES
        phantom = chest_phantom(first_seed + n, profusion=PROFUSIONS[grade], size=size, zones=zones)
        write_dicom(folder / (image := f"chest-{n + 1:03}.dcm"), phantom.radiograph)
        rows.append(
            {"image": image, "patient": f"P{n + 1:03}", "reading": spreadsheet_safe_code(grade)}
        )
        progress((n + 1) / patients)
    write_csv(folder / "cases.csv", list(rows[0]), rows)
    return folder / "cases.csv"
