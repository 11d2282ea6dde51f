"""Draw the icons, the Sample Data thumbnails and the screenshots, all from the phantoms."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from xraycad import periapical, pneumo

CHECKOUT = Path(__file__).resolve().parents[1]
_NAVY, _BONE, _AMBER, _TEAL = "#16283f", "#eef1f4", "#f4a62a", "#5cc2c9"
_PANEL_PX, _VIEWS_PX = 440, 840


def _tooth(pen: ImageDraw.ImageDraw) -> None:
    pen.ellipse((166, 285, 346, 465), _AMBER)
    pen.polygon([(178, 190), (334, 190), (276, 370), (236, 370)], _BONE)
    pen.ellipse((236, 350, 276, 390), _BONE)
    for left in (146, 236):
        pen.rounded_rectangle((left, 52, left + 130, 215), 62, _BONE)
    pen.line([(256, 150), (256, 368)], _NAVY, 14)


def _lungs(pen: ImageDraw.ImageDraw) -> None:
    right = (66, 80, 410, 790)
    pen.pieslice(right, 180, 270, _AMBER)
    pen.pieslice((102, 80, 446, 790), 270, 360, _TEAL)
    pen.pieslice(right, 180, 221, _TEAL)
    pen.rectangle((108, 202, 238, 435), _TEAL)
    for height in (202, 318):
        pen.line([(40, height), (472, height)], _NAVY, 14)


def _icon(*drawings: Any) -> Image.Image:
    """Two drawings stand side by side."""
    parts = [Image.new("RGB", (512, 512), _NAVY) for _ in drawings]
    for part, draw in zip(parts, drawings, strict=True):
        draw(ImageDraw.Draw(part))
    icon = parts[0]
    if len(parts) > 1:
        icon = Image.new("RGB", (740, 740), _NAVY)
        icon.paste(parts[1], (234, 114))
        icon.paste(parts[0].crop((110, 0, 390, 512)), (10, 114))
    corners = Image.new("L", icon.size)
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, *icon.size), icon.width // 6, 255)
    icon.putalpha(corners)
    return icon.resize((128, 128))


def _thumbnail(grey: Any) -> Image.Image:
    grey = np.interp(grey, np.percentile(grey, [1, 99]), [0, 255])
    return Image.fromarray(grey.astype(np.uint8)).resize((200, 200))


def draw_icons() -> None:
    """For the extension, the modules and their samples."""
    _icon(_tooth, _lungs).save(CHECKOUT / "Resources/XRayCAD.png")
    jaw, chest = periapical.simulation.sample().volume.voxels, pneumo.simulation.sample().radiograph
    for name, draw, sample in (
        ("PeriapicalCAD", _tooth, jaw[::-1, :, jaw.shape[2] // 2]),
        ("PneumoCAD", _lungs, chest.pixels),
    ):
        (folder := CHECKOUT / name / "Resources/Icons").mkdir(exist_ok=True)
        _icon(draw).save(folder / f"{name}.png")
        _thumbnail(sample).save(folder / f"{name}Sample.png")


def draw_screenshot(app: Any, name: str, orientations: list[str]) -> None:
    """The panel in the tests' host, after its phantom button, beside real slice views."""
    size_px = _VIEWS_PX // min(2, len(orientations)), _VIEWS_PX // (1 + (len(orientations) > 1))
    slice_view = import_module("slicer_host.slice_view").SliceView
    views = [slice_view(app, f"{name}{turn}", turn, size_px) for turn in orientations]
    user = import_module("slicer_host.user").User(app, name)
    (frame := app.modules[name].frame).show()
    user.press("sampleButton")
    frame.setFixedSize(_PANEL_PX, _VIEWS_PX)
    app.settle()
    frame.grab().save(str(grabbed := app.folder / "panel.png"))
    panel = Image.open(grabbed)
    columns = -(-len(views) // 2)
    picture = Image.new("RGB", (panel.width + columns * size_px[0], _VIEWS_PX))
    picture.paste(panel)
    for n, view in enumerate(views):
        view.logic.FitSliceToAll()  # the desktop's layout manager does this
        if name == "PeriapicalCAD":
            view.node.JumpSliceByOffsetting(
                *user.panel.seedPoints.node.GetNthControlPointPosition(0)
            )
        else:  # the panel puts its heat map in the red view, which this view stands for
            layers, red = (
                view.logic.GetSliceCompositeNode(),
                import_module("xraycad.scene.views").red_layers(),
            )
            layers.SetForegroundVolumeID(red.GetForegroundVolumeID())
            layers.SetForegroundOpacity(red.GetForegroundOpacity())
        picture.paste(view.picture(), (panel.width + n // 2 * size_px[0], n % 2 * size_px[1]))
    picture.save(CHECKOUT / f"Resources/Screenshots/{name}.png", optimize=True)
    app.reset()


if __name__ == "__main__":
    draw_icons()
    sys.path.append(str(CHECKOUT / "Testing"))
    with TemporaryDirectory() as work:
        host = import_module("slicer_host.application").Application(work)
        draw_screenshot(host, "PeriapicalCAD", ["Sagittal", "Axial"])
        draw_screenshot(host, "PneumoCAD", ["Axial"])
