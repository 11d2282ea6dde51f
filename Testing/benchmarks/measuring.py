"""Clocks, outside data, printed rows and contact sheets."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

PICTURES = Path("build/benchmarks")
COMMAND = (sys.executable, "-m", "xraycad")

# A child inherits its parent's peak memory, so a small process starts the measured one.
_LAUNCHER = """
import resource, subprocess, sys, time
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_AS, (cap << 20, cap << 20))
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class MissingDataError(Exception):
    pass


def folder(variable):
    if variable not in os.environ:
        raise MissingDataError(f"{variable} is not set; see Docs/measurements.md")
    return Path(os.environ[variable]).resolve()


def amount(full, quick):
    """The amount of work, which is smaller in a quick run."""
    return quick if "XRAYCAD_QUICK" in os.environ else full


def few(cases, quick):
    """All cases, or only the first ones in a quick run."""
    return list(cases)[: amount(None, quick)]


def timed(work, repeats=5):
    """The median time in seconds, and the result."""
    times_s = []
    for _ in range(amount(repeats, 1)):
        start = time.perf_counter()
        result = work()
        times_s.append(time.perf_counter() - start)
    return float(np.median(times_s)), result


def in_process(*words, cap_mb=0, status=0):
    """Seconds, the peak MB of the largest process (on Linux), and what went to stderr."""
    line = [sys.executable, "-c", _LAUNCHER, str(cap_mb), *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    ended, time_s, peak_kb = map(float, done.stdout.split())
    assert ended == status, done.stderr
    return time_s, peak_kb / 1024, done.stderr.strip()


def row(name, *cells):
    texts = (f"{cell:.3f}" if isinstance(cell, float | np.floating) else cell for cell in cells)
    print(f"  {name:<44}" + "".join(f"{text!s:>14}" for text in texts), flush=True)


def tile(grey, truth, found, label):
    """The reference in green, and ours in red."""
    side_px = 300
    low, high = np.percentile(grey, [2, 97])
    grey = np.clip(255 * (grey - low) / (high - low), 0, 255).astype(np.uint8)
    pixels = np.array(Image.fromarray(grey).resize((side_px, side_px)).convert("RGB"))
    for mask, colour in ((truth, (0, 255, 0)), (found, (255, 60, 60))):
        mask = np.array(Image.fromarray(mask).resize((side_px, side_px)))
        pixels[mask & ~ndimage.binary_erosion(mask)] = colour
    ImageDraw.Draw(picture := Image.fromarray(pixels)).text((4, 2), label, "yellow")
    return np.array(picture)


def worst_twenty(name, scored_tiles):
    tiles = [picture for _, picture in sorted(scored_tiles, key=lambda pair: pair[0])[:20]]
    tiles += [np.zeros_like(tiles[0])] * (20 - len(tiles))
    PICTURES.mkdir(parents=True, exist_ok=True)
    sheet = np.vstack([np.hstack(tiles[n : n + 5]) for n in range(0, 20, 5)])
    Image.fromarray(sheet).save(PICTURES / f"{name}.png")
