"""The sets of lesions that the network is judged on. It was trained on none of them.

Each set has two parts. The part "calibration" may be looked at and fitted to. The part "test" gives
the reported figures, and nothing may be chosen on it.
"""

import os
import sys
from itertools import islice
from pathlib import Path

import numpy as np
from measuring import amount, few, folder

import real_jaw
from lesion_cases import Known, blob
from realistic_jaws import KnownJaw, jaw_visits, realistic_jaw
from user_clicks import careless_clicks, one_click, valid
from xraycad.imaging.volume import Mask
from xraycad.periapical import Seeds, jaw_phantom

sys.path.append(str(Path(__file__).parents[2] / "Tools/training"))
from lesion_simulator.real_tumours import read_tumours

PART = os.environ.get("XRAYCAD_PART", "test")
WAYS = "careful", "careless", "one click"
JAWS, CAVITIES = "realistic jaws", "cavities in a real CBCT"
TUMOURS = {
    "sarcomas, CT": "CT",
    "sarcomas, MR": "MR_T1",
    "sarcomas, PET": "PET",
    "lung nodules": "nodule",
}
SETS = JAWS, CAVITIES, "simple jaws", "blobs", *TUMOURS


def seeds(count, part):
    first = {"calibration": 0, "test": 10_000}[part]
    return range(first, first + amount(count, 1))


def lesions(name, part=PART):
    if name == JAWS:
        return map(realistic_jaw, seeds(120, part))
    if name == CAVITIES:
        return (real_jaw.cavity(folder("XRAYCAD_CBCT"), seed) for seed in seeds(58, part))
    if name == "simple jaws":
        return (jaw_phantom(seed, voxel_mm=(0.3, 0.2, 0.4)[seed % 3]) for seed in seeds(20, part))
    if name == "blobs":
        return map(blob, seeds(20, part))
    tumours = islice(read_tumours(folder("XRAYCAD_TUMOURS"), TUMOURS[name], part), amount(80, 1))
    return (Known(scan, mask, valid(Seeds.around(mask), scan.grid)) for scan, mask in tumours)


def ways_to_click(case, number):
    rng = np.random.default_rng(number)
    clicks = case.clicks, careless_clicks(case.lesion, rng), Seeds.of(one_click(case.lesion, rng))
    return dict(zip(WAYS, clicks, strict=True))


def healthy_sites(name, part=PART):
    if name == JAWS:
        return (realistic_jaw(seed, lesion=False) for seed in seeds(50, part))
    return (real_jaw.untouched(folder("XRAYCAD_CBCT"), seed) for seed in seeds(58, part))


def look_alikes():
    scan = real_jaw.whole_scan(folder("XRAYCAD_CBCT"))
    nothing = Mask(np.zeros((2, 2, 2), bool), scan.grid.cropped(np.s_[0:2, 0:2, 0:2]))
    return (
        KnownJaw(scan, nothing, place.clicks, place.name) for place in few(real_jaw.LOOKALIKES, 1)
    )


def visits(name, outcome, part=PART):
    chosen = seeds(29 if outcome in ("cap", "healed") else 12, part)
    if name == JAWS:
        return (jaw_visits(seed, outcome) for seed in chosen)
    return (real_jaw.real_visits(folder("XRAYCAD_CBCT"), seed, outcome) for seed in chosen)
