"""Speed beside release 0.1.0, which is taken from this checkout's history."""

import io
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import row

from xraycad import periapical

_RELEASE = "96c115f"
_CHECKOUT = Path(__file__).resolve().parents[2]
# It uses only names that both versions have. The scans are in memory before the clock starts.
_TIMER = """
import statistics, sys, timeit
import xraycad
from xraycad import periapical
x, y, z, inner, outer = map(float, sys.argv[1:6])
scan, *later = (xraycad.Volume(v.voxels, v.grid) for v in map(xraycad.read_volume, sys.argv[6:]))
def segment():
    lesion = periapical.segment(scan, (x, y, z), inner, outer)
    assert lesion.features
    return lesion
lesion = segment()
work = (lambda: periapical.follow_up(lesion, scan, later[0])) if later else segment
print(statistics.median(timeit.repeat(work, number=1, repeat=5)))
"""


def _printed(checkout, *words):
    line, settings = [sys.executable, *map(str, words)], os.environ | {"PYTHONPATH": str(checkout)}
    return subprocess.check_output(line, cwd=checkout, env=settings, text=True)


def _compare(name, checkouts, seconds_in):
    before_s, now_s = map(seconds_in, checkouts)
    row(name, before_s, now_s, f"{before_s / now_s:.1f}x")


def _scans(work, voxel_mm, with_later):
    jaws = [periapical.jaw_phantom(800, voxel_mm=voxel_mm)]
    if with_later:
        jaws.append(periapical.jaw_phantom(800, voxel_mm=voxel_mm, lesion_scale=0.8, visit=1))
    files = [
        periapical.simulation.write_case(work, f"{voxel_mm}-{n}", jaw) for n, jaw in enumerate(jaws)
    ]
    clicks = jaws[0].clicks
    return *clicks.center_lps, *clicks.radii_mm, *(work / one["scan"] for one in files)


def _tables_s(checkout):
    printed = _printed(checkout, "Testing/benchmarks", "worklist")
    return float(re.search(r"seconds, peak MB +([\d.]+)", printed)[1])


def release():
    """A large lesion, follow-ups, and the tables of 20,000 rows, in seconds."""
    with TemporaryDirectory() as name:
        work, archive = (
            Path(name),
            subprocess.check_output(["git", "archive", _RELEASE], cwd=_CHECKOUT),
        )
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(work / "release", filter="data")
        checkouts = work / "release", _CHECKOUT
        row("", "0.1.0", "now", "ours is")
        for title, voxel_mm, with_later in (
            ("lesion, outer sphere of 300³", 0.075, False),
            ("follow-up, scans of 100³", 0.3, True),
            ("follow-up, scans of 214³", 0.14, True),
        ):
            words = "-c", _TIMER, *_scans(work, voxel_mm, with_later)
            _compare(
                title, checkouts, lambda checkout, words=words: float(_printed(checkout, *words))
            )
        _compare("tables and pages, 20,000 rows", checkouts, _tables_s)
