"""Rebuild the demonstration models from simulated disease, in a few minutes.

python Tools/training/build_demo_models.py periapical
python Tools/training/build_demo_models.py pneumo --montgomery DIR --nih DIR
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import xraycad
from film_simulator import demo_cohort
from lesion_simulator.jaws import simulate_jaw
from xraycad import Grid, Mask, Volume, periapical, pneumo
from xraycad.imaging.separable import axes_of, resampled
from xraycad.output import write_text
from xraycad.periapical.phantom import JawPhantom, scanned_grey, simulated_content
from xraycad.study.training.acquisition import SIMULATED_SCANNER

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


def main() -> None:
    """Simulate, train, and replace the shipped file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["periapical", "pneumo"])
    parser.add_argument("--montgomery", type=Path, help="holds cxr/")
    parser.add_argument("--nih", type=Path, help="the folder of NIH images")
    options = parser.parse_args()
    if options.kind == "pneumo" and not (options.montgomery and options.nih):
        parser.error("pneumo needs --montgomery and --nih")
    with TemporaryDirectory() as work:
        folder, out = Path(work), Path(work, "model")
        if options.kind == "pneumo":
            sheet = demo_cohort.write_cohort(folder, options.montgomery, options.nih)
            messages = pneumo.train(sheet, out).messages
        else:
            sheet = periapical.simulation.write_cohort(folder, PATIENTS, simulate=varied_jaw)
            messages = periapical.train(sheet, out).messages
        write_text(MODELS / f"{options.kind}_demo.json", (out / "model.json").read_text())
    print(*messages, sep="\n")


if __name__ == "__main__":
    main()
