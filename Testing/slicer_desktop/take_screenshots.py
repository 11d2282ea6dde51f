"""Slicer runs this file for `Tools/run.py photograph-desktop`. It uses only the phantoms."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
from PIL import Image

sys.path.append("Testing")

from slicer_desktop.application import Application
from slicer_user import User
from xraycad import periapical


def save(app, name):
    picture = Image.fromarray(app.picture(app.window).astype("u1"))
    picture.save(Path("Resources/Screenshots", f"{name}.png"), optimize=True)
    app.reset()


with TemporaryDirectory() as folder:
    app = Application(folder)
    app.window.resize(1300, 820)
    slicer.util.setDataProbeVisible(False)
    slicer.util.setPythonConsoleVisible(False)

    app.press_sample("Jaw phantom")
    dentist = User(app, "PeriapicalCAD")
    dentist.press("oneClickButton")
    dentist.click_at(periapical.simulation.sample().clicks.center_lps)
    save(app, "PeriapicalCAD")

    reader = User(app, "PneumoCAD")
    reader.press("sampleButton")
    reader.ui.sheetPath.currentPath = f"{folder}/readings.csv"
    reader.type_in("patientEdit", "007")
    reader.type_in("readerEdit", "A")
    reader.ui.studySection.collapsed = True
    reader.keys("2", "2", "2", "1", "1", "1")
    save(app, "PneumoCAD")
