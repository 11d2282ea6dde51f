"""Slicer runs this file for `Tools/run.py benchmark-desktop`. It times what a user waits for."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import slicer

sys.path += ["Testing", "Testing/benchmarks"]
sys.stdout = sys.__stdout__  # not the Python console

from chests import full_size

from dicom_files import write
from slicer_desktop.application import Application
from slicer_user import User
from xraycad import Workers, periapical, pneumo, scene
from xraycad.imaging.grid import RAS_TO_LPS, transformed


def seconds(work):
    """Until the views have been drawn."""
    start = time.perf_counter()
    work()
    slicer.util.forceRenderAllViews()
    return time.perf_counter() - start


def report(name, times_s):
    print(f"{name:<60}{np.median(times_s):6.2f} s", flush=True)


def time_lesion(app, voxel_mm):
    jaw, user = periapical.jaw_phantom(800, voxel_mm=voxel_mm), User(app, "PeriapicalCAD")
    user.choose(scene.volumes.add_volume(jaw.volume, "Jaw"))
    clicks, previews, releases = [], [], []
    for _ in range(3):
        user.press("oneClickButton")
        clicks.append(seconds(lambda: user.click_at(jaw.clicks.center_lps)))
        points = user.panel.lesion.points.node
        outer_lps = scene.geometry.points_of(points)[0][2]
        path = transformed(RAS_TO_LPS, [outer_lps + np.array([0.3 * n, 0, 0]) for n in range(1, 6)])
        app.drag(points, 2, path, lambda: previews.append(seconds(user.wait)))
        releases.append(seconds(user.wait))
    size = f"{jaw.volume.grid.shape[0]}^3"
    report(f"scan of {size}: one click to the lesion", clicks)
    report("  a mouse move to its preview", previews)
    report("  the end of the drag to the lesion", releases)
    report("  undo", [seconds(lambda: user.press("undoButton")) for _ in range(3)])


def time_worklist(app, folder):
    for n in range(7):
        write(folder / f"films/{n}.dcm", full_size(n), PixelSpacing=[0.143] * 2)
    pneumo.screen_files(folder / "films", folder / "results", workers=Workers(0))
    user = User(app, "PneumoCAD")
    user.ui.modelPath.currentPath, user.ui.resultsPath.currentPath = "demo", str(folder / "results")
    user.type_in("readerEdit", "A")
    report("radiograph of 2900 x 3000: the first case", [seconds(lambda: user.keys("N"))])
    grades, steps = [], []
    for _ in range(6):
        grades.append(seconds(lambda: app.key("Z")))
        steps.append(seconds(lambda: app.key("N")))
        user.wait()
    report("  a grade, saved in the sheet", grades)
    report("  the next case", steps)


with TemporaryDirectory() as work:
    application = Application(work)
    for size_mm in (0.3, 0.15, 0.075):
        time_lesion(application, size_mm)
        application.reset()
    time_worklist(application, Path(work))
    application.reset()
