"""Grey pictures with coloured contours, for reports and worklists."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

Colour = tuple[int, ...]


def grey_picture(values: NDArray[Any], black: float, white: float) -> Image.Image:
    """Window an image between two grey values, as an RGB picture that can be drawn on."""
    grey = np.clip((values - black) * (255 / max(white - black, 1e-12)), 0, 255)
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")


def draw_outline(picture: Image.Image, mask: NDArray[np.bool_], colour: Colour) -> None:
    """Draw the inner edge of a mask that has the size of the picture."""
    edge = mask & ~ndimage.binary_erosion(mask, iterations=1 + picture.height // 300)
    picture.paste(colour, mask=Image.fromarray(edge))


def draw_text(picture: Image.Image, at: tuple[float, float], text: str, anchor: str) -> None:
    """Draw white text with a dark edge, which can be read on any grey."""
    font = ImageFont.load_default(max(12, picture.height // 32))
    ImageDraw.Draw(picture).text(
        at, text, "white", font, anchor, stroke_width=2, stroke_fill="black"
    )


def encoded(picture: Image.Image, kind: str = "PNG") -> bytes:
    """The bytes of a PNG or JPEG file."""
    file = io.BytesIO()
    picture.save(file, kind, compress_level=3, quality=80)
    return file.getvalue()
