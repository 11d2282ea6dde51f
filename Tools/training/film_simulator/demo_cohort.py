"""The cohort of the demonstration model: real clear lungs with simulated dust, and phantoms."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from film_simulator.dust import Dust, shadow_of
from film_simulator.fields import Picture
from film_simulator.films import depth_and_contrast, spare_names
from film_simulator.patches import clumps
from xraycad import pneumo, read_radiograph
from xraycad.pneumo.readings.ilo import spreadsheet_safe_code
from xraycad.study.io.sheets import read_sheet
from xraycad.study.io.tables import write_csv

_COLUMNS = ("image", "patient", "reading")
_AFFECTED_ZONES = ([1, 2, 3, 4, 5, 6], [1, 2, 4, 5], [2, 3, 5, 6])
_PHANTOMS = 100


def write_cohort(folder: Path, montgomery: Path, nih: Path) -> Path:
    """Write the images and return their sheet. The opacity network has seen none of these lungs."""
    sheet = pneumo.simulation.write_cohort(folder, _PHANTOMS)
    rows = [{name: row[name] for name in _COLUMNS} for row in read_sheet(sheet, _COLUMNS)]
    real = {path: path.stem for path in sorted(montgomery.glob("cxr/MCUCXR_*_0.png"))}
    real |= {nih / f"{name}.png": f"NIH{name[:8]}" for name in spare_names()}
    for seed, (path, patient) in enumerate(real.items()):
        for pixels, grade in _versions(path, np.random.default_rng(seed)):
            name, code = f"real-{len(rows)}.png", spreadsheet_safe_code(1 + grade)
            Image.fromarray(pixels).save(folder / name)
            rows.append({"image": name, "patient": patient, "reading": code})
    write_csv(folder / "all.csv", _COLUMNS, rows)
    return folder / "all.csv"


def _versions(path: Path, rng: np.random.Generator) -> Iterator[tuple[Picture, int]]:
    """A square radiograph as it is, and with dust of grade 1/0 or more."""
    found, pixels = pneumo.screen(path), read_radiograph(path).pixels.astype(np.float32)
    if found.chest is None or found.zone_image is None:
        return
    zones, pixel_mm = found.zone_image, found.chest.pixel_size_mm[0]
    depth, contrast = depth_and_contrast(pixels, zones > 0, pixel_mm)
    affected: Sequence[int] = _AFFECTED_ZONES[rng.integers(len(_AFFECTED_ZONES))]
    spared = np.isin(zones, affected, invert=True) & (zones > 0)
    extent = 1 - ndimage.gaussian_filter(spared.astype(np.float32), 8 / pixel_mm)
    density = depth * extent.clip(0) * clumps(len(pixels), len(pixels) * pixel_mm, rng)
    grade = int(rng.integers(2, 10))
    shadow = shadow_of(Dust.at_random(rng)._replace(grade=grade), density, pixel_mm, rng)
    yield pixels.round().astype(np.uint8), 0
    yield (pixels + contrast * shadow).round().clip(0, 255).astype(np.uint8), grade
