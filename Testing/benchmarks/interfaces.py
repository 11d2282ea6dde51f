"""The same work through each interface that users call."""

import time
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
from chests import full_size
from measuring import COMMAND, few, in_process, row, timed

import xraycad
from dicom_files import write, write_jaw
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
    app.reset()
    _hand_over(app, work / f"dicom-{voxel_mm}", jaw)


def _hand_over(app, work, jaw):
    """A report, an export and a comparison, from a DICOM series."""
    user, (file, centre) = User(app, "PeriapicalCAD"), write_jaw(work / "scan", jaw)
    user.press_and_choose("openButton", file)
    user.press("oneClickButton")
    user.click_at(centre)
    logic, result = user.panel.logic, user.panel.lesion.result
    lesion, outs = periapical.segment(file, centre), (work / str(n) for n in count())
    row(
        "  its report",
        timed(partial(periapical.report.write_report, work / "a.html", lesion), 3)[0],
        timed(partial(logic.saveReport, result, work / "a.html"), 3)[0],
        timed(lambda: user.press_and_choose("reportButton", next(outs)), 3)[0],
    )
    words = "periapical", "segment", file, f"--center={','.join(map(str, centre))}"
    words += "--export", "dicom,stl,nifti", "--out", work / "command"
    row(
        "  its four exports",
        timed(lambda: periapical.export(lesion, next(outs)), 3)[0],
        timed(lambda: logic.export(result, next(outs)), 3)[0],
        timed(partial(user.press_and_choose, "exportButton", work), 3)[0],
        in_process(*COMMAND, *words)[0],
    )
    segment, mask = user.panel.lesion.segment, work / "command/lesion.seg.nrrd"
    user.choose(segment[0], "otherSelector")
    row(
        "  the agreement of two masks",
        timed(partial(periapical.agree, lesion.mask, lesion.mask), 3)[0],
        timed(partial(logic.agree, *segment, *segment), 3)[0],
        timed(partial(user.press, "agreeButton"), 3)[0],
        in_process(*COMMAND, "periapical", "agree", mask, mask)[0],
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
    node = scene.radiographs.add_radiograph(radiograph, "Chest", path)
    user.ui.volumeSelector.setCurrentNode(node)
    words = "pneumo", "screen", path, "--model", "demo", "--out", work / str(pixel_mm)
    row(
        f"radiograph, {pixels.shape[0]} x {pixels.shape[1]}",
        timed(partial(pneumo.screen, radiograph, model="demo"), 3)[0],
        timed(partial(user.panel.logic.screen, node, model="demo"), 3)[0],
        timed(partial(user.press, "screenButton"), 3)[0],
        in_process(*COMMAND, *words)[0],
    )
    logic, outs = user.panel.logic, (work / f"{pixel_mm}-{n}" for n in count())
    found, result = pneumo.screen(radiograph, model="demo"), logic.screen(node, model="demo")
    words = *COMMAND, "pneumo", "report", path, "--model", "demo", "--out"
    row(
        "  its report",
        timed(partial(pneumo.report.write_report, work / "a.html", found), 3)[0],
        timed(partial(logic.saveReport, result, work / "a.html"), 3)[0],
        timed(lambda: user.press_and_choose("reportButton", f"{next(outs)}.html"), 3)[0],
        in_process(*words, next(outs))[0],
    )
    row(
        "  its two exports",
        timed(lambda: pneumo.export(found, path, next(outs)), 3)[0],
        timed(lambda: logic.export(result, next(outs)), 3)[0],
        timed(partial(user.press_and_choose, "exportButton", work), 3)[0],
        in_process(*words, next(outs), "--export", "dicom")[0],
    )


def _stage():
    grades = pneumo.Grades(dict.fromkeys(pneumo.ZONES, "2/2"), "2/2", 1)
    command_s = in_process(*COMMAND, "pneumo", "stage", *["2/2"] * 6)[0]
    row("a GBZ stage", timed(grades.stage)[0], "", "", command_s)


def interfaces():
    """Seconds from an image in memory; for the command, from its start to its written files."""
    row("xraycad --help", timed(partial(in_process, *COMMAND, "--help"))[1][0])
    with TemporaryDirectory() as work:
        app = Application(Path(work))
        import_module("xraycad.scene.gui.dialogs").open_page = lambda _path: None  # no browser
        for module in app.modules:
            start = time.perf_counter()
            User(app, module).press("sampleButton")
            row(f"{module}: panel, phantom and first result", time.perf_counter() - start)
        row("", "Python", "logic", "panel", "command")
        for voxel_mm in few((0.3, 0.15, 0.075), 1):
            app.reset()
            _lesion(app, Path(work), voxel_mm)
        for voxel_mm in few((0.3, 0.14), 1):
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
        _stage()
        app.reset()
        slicer.mrmlScene.Clear()
