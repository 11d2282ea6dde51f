"""Jaw phantoms for trying the module: one sample, and a cohort with its sheet."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from xraycad.imaging.volume_files import volume_bytes
from xraycad.output import write_bytes, write_text
from xraycad.periapical.phantom import JawPhantom, jaw_phantom
from xraycad.progress import Progress, ignore_progress
from xraycad.study.io.tables import write_csv


def sample() -> JawPhantom:
    """A simulated cyst that the demonstration model was not trained on."""
    return jaw_phantom(4)


def later_sample() -> JawPhantom:
    """The sample at a second visit. It has shrunk and moved, and has other voxels."""
    cos, sin = np.cos(0.15), np.sin(0.15)
    pose = np.array([[cos, -sin, 0, 4], [sin, cos, 0, -3], [0, 0, 1, 2], [0, 0, 0, 1]])
    return jaw_phantom(4, lesion_scale=0.75, pose=pose, voxel_mm=0.35, visit=1)


def write_case(folder: Path, name: str, phantom: JawPhantom) -> dict[str, str]:
    """Write a phantom's scan and clicks, and return their cells for a sheet."""
    cells = {"scan": f"{name}.nrrd", "points": f"{name}.mrk.json"}
    write_bytes(folder / cells["scan"], volume_bytes(phantom.volume))
    write_text(folder / cells["points"], phantom.clicks.to_markups())
    return cells


def write_cohort(
    folder: Path,
    patients: int,
    progress: Progress = ignore_progress,
    first_seed: int = 10_000,
    simulate: Callable[..., JawPhantom] = jaw_phantom,
) -> Path:
    """Write simulated cysts and granulomas in equal numbers, and return their sheet's path."""
    rows = []
    for n in range(patients):
        phantom = simulate(first_seed + n, voxel_mm=(0.3, 0.25, 0.4)[n % 3])
        cells = write_case(folder, f"jaw-{n + 1:03}", phantom)
        rows.append(cells | {"patient": f"P{n + 1:03}", "diagnosis": phantom.diagnosis})
        progress((n + 1) / patients)
    write_csv(folder / "cases.csv", list(rows[0]), rows)
    return folder / "cases.csv"
