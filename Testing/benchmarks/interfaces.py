"""The same work through each interface that users call."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
from chests import full_size
from measuring import COMMAND, in_process, row, timed

import xraycad
from dicom_files import write
from slicer_host.application import Application
from slicer_host.mrml import load_volume
from slicer_user import User
from xraycad import periapical, pneumo, scene


def _lesion(app, work, voxel_mm):
    jaw, user = periapical.jaw_phantom(800, voxel_mm=voxel_mm), User(app, "PeriapicalCAD")
    files = periapical.simulation.write_case(work, "jaw", jaw)
    scan, points = work / files["scan"], work / files["points"]
    user.ui.volumeSelector.setCurrentNode(node := load_volume(scan))
    user.press("markButton")
    for point in jaw.clicks.points_lps:
        user.click_at(point)
    out = work / str(voxel_mm)
    words = "periapical", "segment", scan, "--points", points, "--out", out
    row(
        f"lesion, box of {user.panel.lesion.result.lesion.scan.grid.shape[0]}³",
        timed(lambda: periapical.segment_from_seeds(jaw.volume, jaw.clicks).features, 3)[0],
        timed(partial(user.panel.logic.segment, node, user.panel.lesion.points.node), 3)[0],
        timed(partial(user.press, "measureButton"), 3)[0],
        timed(partial(in_process, *COMMAND, *words), 3)[1][0],
    )
    slides = iter([1.5, 2, 2.5])
    slider_s = timed(lambda: setattr(user.ui.kSlider, "value", next(slides)), 3)[0]
    result = user.panel.lesion.result
    row(
        "  a new k",
        timed(lambda: result.lesion.with_k(2).features, 3)[0],
        timed(lambda: user.panel.logic.withK(result, 2), 3)[0],
        slider_s,
    )


def _follow_up(app, work, voxel_mm):
    jaw, user = periapical.jaw_phantom(800, voxel_mm=voxel_mm), User(app, "PeriapicalCAD")
    later = periapical.jaw_phantom(800, voxel_mm=voxel_mm, lesion_scale=0.8, visit=1)
    first = periapical.simulation.write_case(work, "first", jaw)
    second = work / periapical.simulation.write_case(work, "second", later)["scan"]
    user.ui.volumeSelector.setCurrentNode(load_volume(work / first["scan"]))
    user.ui.laterSelector.setCurrentNode(node := load_volume(second))
    user.press("markButton")
    for point in jaw.clicks.points_lps:
        user.click_at(point)
    result, out = user.panel.lesion.result, work / f"follow-up-{voxel_mm}"
    words = work / first["scan"], second, "--points", work / first["points"], "--out", out
    row(
        f"follow-up, scans of {jaw.volume.grid.shape[0]}³",
        timed(partial(periapical.follow_up, result.lesion, jaw.volume, later.volume), 1)[0],
        timed(partial(user.panel.logic.followUp, result, node), 1)[0],
        timed(partial(user.press, "followUpButton"), 1)[0],
        in_process(*COMMAND, "periapical", "follow-up", *words)[0],
    )


def _radiograph(app, work, pixels, pixel_mm):
    path = write(work / "chest.dcm", pixels, PixelSpacing=[pixel_mm] * 2)
    user, radiograph = User(app, "PneumoCAD"), xraycad.read_radiograph(path)
    user.ui.modelPath.currentPath = "demo"
    node = scene.radiographs.add_radiograph(radiograph, "Chest")
    user.ui.volumeSelector.setCurrentNode(node)
    words = "pneumo", "screen", path, "--model", "demo", "--out", work / str(pixel_mm)
    row(
        f"radiograph, {pixels.shape[0]} x {pixels.shape[1]}",
        timed(partial(pneumo.screen, radiograph, model="demo"), 3)[0],
        timed(partial(user.panel.logic.screen, node, model="demo"), 3)[0],
        timed(partial(user.press, "screenButton"), 3)[0],
        in_process(*COMMAND, *words)[0],
    )


def interfaces():
    """Seconds from an image in memory; for the command, from its start to its written files."""
    row("xraycad --help", timed(partial(in_process, *COMMAND, "--help"))[1][0])
    with TemporaryDirectory() as work:
        app = Application(Path(work))
        for module in app.modules:
            start = time.perf_counter()
            User(app, module).press("sampleButton")
            row(f"{module}: panel, phantom and first result", time.perf_counter() - start)
        row("", "Python", "logic", "panel", "command")
        for voxel_mm in (0.3, 0.15, 0.075):
            app.reset()
            _lesion(app, Path(work), voxel_mm)
        for voxel_mm in (0.3, 0.14):
            app.reset()
            _follow_up(app, Path(work), voxel_mm)
        small, full = pneumo.chest_phantom(1).radiograph.pixels, full_size(1)
        for pixels, pixel_mm in (
            (small, 0.3),
            (full, 0.143),
            (full.repeat(3, 0).repeat(3, 1), 0.048),
        ):
            app.reset()
            _radiograph(app, Path(work), pixels, pixel_mm)
        app.reset()
        slicer.mrmlScene.Clear()
