"""Slicer runs this file for `Tools/run.py benchmark-desktop`. It times what a user waits for."""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import slicer

sys.path += ["Testing", "Testing/benchmarks"]
sys.stdout = sys.__stdout__  # not the Python console

from chests import full_size

from dicom_files import write, write_jaw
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


def time_lesion(app, folder, voxel_mm):
    jaw, user = periapical.jaw_phantom(800, voxel_mm=voxel_mm), User(app, "PeriapicalCAD")
    file, centre_lps = write_jaw(folder / f"scan-{voxel_mm}", jaw)
    size = f"{jaw.volume.grid.shape[0]}^3"
    report(
        f"DICOM series of {size}: open",
        [seconds(lambda: user.press_and_choose("openButton", file))],
    )
    clicks, previews, releases = [], [], []
    for _ in range(3):
        user.press("oneClickButton")
        clicks.append(seconds(lambda: user.click_at(centre_lps)))
        points = user.panel.lesion.points.node
        outer_lps = scene.geometry.points_of(points)[0][2]
        path = transformed(RAS_TO_LPS, [outer_lps + np.array([0.3 * n, 0, 0]) for n in range(1, 6)])
        app.drag(points, 2, path, lambda: previews.append(seconds(user.wait)))
        releases.append(seconds(user.wait))
    report("  one click to the lesion", clicks)
    report("  a mouse move to its preview", previews)
    report("  the end of the drag to the lesion", releases)
    report("  undo", [seconds(lambda: user.press("undoButton")) for _ in range(3)])
    user.press("measureButton")
    report(
        "  a new k", [seconds(partial(setattr, user.ui.kSlider, "value", k)) for k in (1.5, 2, 1)]
    )
    time_hand_over(user, folder / f"lesion-{voxel_mm}")
    user.choose(user.panel.lesion.segment[0], "otherSelector")
    report("  the agreement with another segment", pressing(user, "agreeButton"))
    if voxel_mm > 0.1:
        later = periapical.jaw_phantom(800, voxel_mm=voxel_mm, lesion_scale=0.8, visit=1)
        user.press_and_choose("laterOpenButton", write_jaw(folder / f"later-{voxel_mm}", later)[0])
        report("  a follow-up", pressing(user, "followUpButton"))


def pressing(user, button, times=3):
    return [seconds(lambda: user.press(button)) for _ in range(times)]


def time_hand_over(user, folder):
    folder.mkdir()
    pages = (folder / f"{n}.html" for n in range(3))
    report(
        "  its report",
        [seconds(partial(user.press_and_choose, "reportButton", page)) for page in pages],
    )
    export = partial(user.press_and_choose, "exportButton", folder)
    report("  its exports", [seconds(export) for _ in range(3)])
    assert len(list(folder.glob("*/*.sr.dcm"))) == 3


def time_training(app, module, sheet):
    user = User(app, module)
    user.ui.studySection.collapsed = False
    user.ui.sheetPath.currentPath = str(sheet)
    report(f"{module}: training on 20 phantoms", pressing(user, "trainButton", 1))
    assert Path(user.ui.modelPath.currentPath).is_file(), user.ui.studyLabel.text
    report("  again, with the features in the cache", pressing(user, "trainButton", 1))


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
    report("  a grade with its stage, saved in the sheet", grades)
    report("  the next case", steps)
    time_hand_over(user, folder / "chest")


with TemporaryDirectory() as work, patch("xraycad.scene.gui.dialogs.open_page"):
    application = Application(work)
    for size_mm in (0.3, 0.15, 0.075):
        time_lesion(application, Path(work), size_mm)
        application.reset()
    time_worklist(application, Path(work))
    for name, engine in (("PeriapicalCAD", periapical), ("PneumoCAD", pneumo)):
        application.reset()
        time_training(application, name, engine.simulation.write_cohort(Path(work, name), 20))
    application.reset()
