"""Draw the icons, and the phantoms' thumbnails for Sample Data."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from xraycad import periapical, pneumo

CHECKOUT = Path(__file__).resolve().parents[1]
_NAVY, _BONE, _AMBER, _TEAL = "#16283f", "#eef1f4", "#f4a62a", "#5cc2c9"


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


if __name__ == "__main__":
    draw_icons()
