"""Grey pictures with coloured contours, for reports and worklists."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from xraycad.imaging.grid import bounding_box

Colour = tuple[int, ...]


def grey_picture(values: NDArray[Any], black: float, white: float) -> Image.Image:
    """Window an image between two grey values, as an RGB picture that can be drawn on."""
    grey = np.clip((values - black) * (255 / max(white - black, 1e-12)), 0, 255)
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")


def draw_outline(picture: Image.Image, mask: NDArray[np.bool_], colour: Colour) -> None:
    """Draw the inner edge of a mask that has the size of the picture."""
    if not mask.any():
        return
    rows, columns = box = bounding_box(mask)
    edge = mask[box] & ~ndimage.binary_erosion(mask[box], iterations=1 + picture.height // 300)
    picture.paste(colour, (columns.start, rows.start), Image.fromarray(edge))


def draw_text(picture: Image.Image, at: tuple[float, float], text: str, anchor: str) -> None:
    """Draw white text with a dark edge, which can be read on any grey."""
    font = ImageFont.load_default(max(12, picture.height // 32))
    ImageDraw.Draw(picture).text(
        at, text, "white", font, anchor, stroke_width=2, stroke_fill="black"
    )


def with_caption(picture: Image.Image, paragraphs: Sequence[str]) -> Image.Image:
    """Put the first paragraph above a picture as its heading, and the others below it."""
    size_px = picture.width // 60
    heading = textwrap.fill(paragraphs[0], 70)
    rest = "\n".join(textwrap.fill(paragraph, 108) for paragraph in paragraphs[1:])
    top, bottom = (
        _text_band(*band, picture.width) for band in ((heading, size_px * 3 // 2), (rest, size_px))
    )
    return Image.fromarray(np.vstack([np.asarray(part) for part in (top, picture, bottom)]))


def _text_band(text: str, size_px: int, width_px: int) -> Image.Image:
    font, margin_px = ImageFont.load_default(max(size_px, 8)), width_px // 80
    band = Image.new("RGB", (width_px, 1))
    height_px = ImageDraw.Draw(band).multiline_textbbox((0, 0), text, font)[3]
    band = Image.new("RGB", (width_px, round(height_px) + 2 * margin_px))
    ImageDraw.Draw(band).multiline_text((margin_px, margin_px), text, "white", font)
    return band


def encoded(picture: Image.Image, kind: str = "PNG") -> bytes:
    """The bytes of a PNG or JPEG file."""
    file = io.BytesIO()
    picture.save(file, kind, compress_level=3, quality=80)
    return file.getvalue()
