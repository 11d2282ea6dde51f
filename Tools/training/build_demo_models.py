"""Rebuild the demonstration models from simulated cohorts, in a few minutes.

python Tools/training/build_demo_models.py [periapical] [pneumo]
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import xraycad
from lesion_simulator.jaws import simulate_jaw
from xraycad import Grid, Mask, Volume, periapical, pneumo
from xraycad.imaging.separable import axes_of, resampled
from xraycad.output import write_text
from xraycad.periapical.phantom import JawPhantom, scanned_grey, simulated_content
from xraycad.study.training.study import SIMULATED_SCANNER

PATIENTS = 240
MODELS = Path(xraycad.__file__).with_name("models")
_LEAST_MM3 = 20  # a smaller lesion has too few voxels for its grey values to mean anything


def varied_jaw(seed: int, voxel_mm: float) -> JawPhantom:
    """A jaw from the network's simulator. One in three is like the sample instead."""
    if seed // 6 % 3 == 0:
        return periapical.jaw_phantom(seed, voxel_mm=voxel_mm)
    rng, is_cyst = np.random.default_rng(seed), seed % 2 == 0
    while True:
        subject = simulate_jaw(rng, "unchanged", simulated_content(is_cyst, rng))
        lesion = Mask(subject.lesion, subject.grid)
        if lesion.volume_mm3 < _LEAST_MM3:
            continue
        if (clicks := periapical.Seeds.around(lesion)).radii_mm[0] >= voxel_mm:
            break
    # The cohort is one acquisition group, so these jaws go through the phantoms' own scanner.
    side = round(subject.grid.shape[0] * subject.grid.finest_mm / voxel_mm)
    grid = Grid.aligned((side,) * 3, voxel_mm, (-(side - 1) / 2 * voxel_mm,) * 3)
    grey = resampled(subject.grey, axes_of(subject.grid, (0, 0, 0)), axes_of(grid, (0, 0, 0)))
    volume = Volume(scanned_grey(grey, grid, None, rng), grid, scanner=SIMULATED_SCANNER)
    return JawPhantom(volume, lesion, clicks, "cyst" if is_cyst else "granuloma", is_open=False)


def main(names: list[str]) -> None:
    """Simulate, train, and replace the shipped files."""
    write_jaws = partial(periapical.simulation.write_cohort, simulate=varied_jaw)
    # Without its finest bands, the chest model also takes the coarse images that people try first.
    pipelines: dict[str, tuple[Any, Any, Any]] = {
        "periapical": (write_jaws, periapical.train, periapical.Options()),
        "pneumo": (pneumo.simulation.write_cohort, pneumo.train, pneumo.Options(finest_level=2)),
    }
    for name in names or pipelines:
        write_cohort, train, options = pipelines[name]
        with TemporaryDirectory() as folder:
            run = train(write_cohort(Path(folder), PATIENTS), Path(folder, "model"), options)
        write_text(MODELS / f"{name}_demo.json", run.model.to_text())
        print(*run.messages, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
