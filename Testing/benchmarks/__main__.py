"""Measure XRayCAD beside its peers. With no names, every benchmark runs; use a quiet machine."""

import argparse
import os
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

BENCHMARKS = {
    "solver": "lesion_speed.solver",
    "clicks": "lesion_speed.clicks",
    "table-1": "lesion_speed.table_1",
    "overlap": "lesion_accuracy.overlap",
    "healthy": "lesion_accuracy.healthy",
    "follow-up": "lesion_accuracy.follow_up",
    "anatomy": "lesion_anatomy.anatomy",
    "calibrate": "lesion_calibration.fit",
    "lungs": "chests.lungs",
    "check": "chests.check",
    "radiograph": "chests.speed",
    "dense": "chests.dense",
    "index": "film_accuracy.index",
    "masses": "film_accuracy.masses",
    "tuberculosis": "film_accuracy.tuberculosis",
    "opacities": "film_accuracy.opacities",
    "flips": "film_robustness.flips",
    "fine-flips": "film_robustness.fine_flips",
    "quality": "film_robustness.quality",
    "boosting": "learning.boosting",
    "bootstrap": "learning.bootstrap",
    "cohorts": "learning.from_cache",
    "coverage": "null_models.noise",
    "series": "archives.series",
    "batch": "archives.batch",
    "trials": "archives.trials",
    "worklist": "archives.worklist",
    "limits": "archives.limits",
    "interfaces": "interfaces.interfaces",
    "release": "release.release",
    "tutorials": "studies.tutorials",
    "readings": "studies.readings",
    "desktop": "desktop.desktop",
}
GROUPS = {
    "lesions": ["overlap", "healthy", "follow-up"],
    "films": [name for name, place in BENCHMARKS.items() if place.startswith(("chests.", "film_"))],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*BENCHMARKS, *GROUPS]))
parser.add_argument(
    "--quick",
    action="store_true",
    help="only check that they work, on so few cases that the figures mean nothing",
)
arguments = parser.parse_args()
names = arguments.names or list(BENCHMARKS)
names = [name for given in names for name in GROUPS.get(given, [given])]
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark '{min(unknown)}'")

for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled only once
if arguments.quick:
    os.environ["XRAYCAD_QUICK"] = "yes"  # which a child process sees too
    print("This is a quick run. Do not report its figures.")
sys.path.append(str(Path(__file__).resolve().parents[1]))

# A whole run takes hours, so one that is broken does not stop the others.
broken = []
for name in names:
    module, function = BENCHMARKS[name].split(".")
    start_s = time.monotonic()
    try:
        benchmark = getattr(import_module(module), function)
        print(f"\n{name}: {benchmark.__doc__}", flush=True)
        benchmark()
    except import_module("measuring").MissingDataError as error:
        print(f"  not run: {error}")
    except Exception:  # noqa: BLE001
        traceback.print_exc()
        broken.append(name)
    print(f"  ({name} took {(time.monotonic() - start_s) / 60:.1f} minutes)", flush=True)
if broken:
    sys.exit(f"These benchmarks ended with an error: {', '.join(broken)}.")
