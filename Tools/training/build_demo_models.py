"""Rebuild both demonstration models from simulated cohorts, in a few minutes.

python Tools/training/build_demo_models.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import xraycad
from xraycad import periapical, pneumo
from xraycad.output import write_text

PATIENTS = 240
MODELS = Path(xraycad.__file__).with_name("models")


def main() -> None:
    """Simulate, train, and replace the shipped files."""
    # Without its finest bands, the chest model also takes the coarse images that people try first.
    recipes = (periapical, periapical.Options()), (pneumo, pneumo.Options(finest_level=2))
    for engine, options in recipes:
        with TemporaryDirectory() as folder:
            sheet = engine.simulation.write_cohort(Path(folder), PATIENTS)
            run = engine.train(sheet, Path(folder, "model"), options)
        write_text(MODELS / f"{run.model.KIND}_demo.json", run.model.to_text())
        print(*run.messages, sep="\n")


if __name__ == "__main__":
    main()
