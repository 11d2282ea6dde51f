"""Pictures of a radiograph. They show only the chest, so that burnt-in names stay hidden."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from xraycad.imaging.grid import Box, bounding_box
from xraycad.imaging.picture import (
    Colour,
    draw_outline,
    draw_text,
    encoded,
    grey_picture,
    with_caption,
)
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.resize import lanczos, nearest, resized
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.chest import Chest
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pipeline import Screening
from xraycad.threads import on_one_thread

_LOW, _MIDDLE, _HIGH = (70, 150, 255), (240, 225, 90), (255, 70, 50)
_NO_SCORE = (90, 215, 200)
_MASS = (255, 90, 255)
# The heat map is drawn from this index up. Clear lungs seldom reach it.
HEAT_FROM = 35
_HEAT_RAMP = {HEAT_FROM: (190, 30, 0), 65: (255, 140, 0), 100: (255, 255, 90)}
_HEAT_OPACITY = 0.45
HEAT_LEGEND = (
    f"The picture is red where the local opacity index is above {HEAT_FROM}, and yellow near 100. "
    "The index measures how much the texture is like opacities. It is not a finding, and other "
    "lung diseases raise it too."
)
THUMBNAIL_PX = 112
_FILM_PX, _FILM_MARGIN_CELLS = 1400, 24


def zone_colour(score: float | None) -> Colour:
    """The RGB colour of a score, from blue through yellow to red."""
    if score is None:
        return _NO_SCORE
    ramps = zip(_LOW, _MIDDLE, _HIGH, strict=True)
    return tuple(round(np.interp(score, [0, 0.5, 1], ramp)) for ramp in ramps)


def picture(screening: Screening, height_px: int = 640) -> Image.Image | None:
    """The zones on the upright chest."""
    if (chest := screening.chest) is None:
        return None
    box = bounding_box(chest.zones, margin=6)
    height_mm, width_mm = chest.field_mm * chest.zones[box].shape
    shape = height_px, int(np.clip(height_px * width_mm / height_mm, 1, 2 * height_px))
    grey, zones = resized(chest.overview[box], shape), nearest(chest.zones[box], shape)
    black, white = np.percentile(grey[::3, ::3], [0.5, 99.5]).tolist()
    shown = grey_picture(np.where(_thorax(zones, len(zones) // 12), grey, black), black, white)
    _draw_overlay(shown, screening, box, screening.zone_scores)
    return shown


def overlay_picture(film: Image.Image, screening: Screening, caption: Sequence[str]) -> Image.Image:
    """The zones on a `film_picture`, above a caption. Scores are shown only with a finding."""
    assert screening.chest
    shown = film.convert("RGB")
    box = bounding_box(screening.chest.zones, _FILM_MARGIN_CELLS)
    _draw_overlay(shown, screening, box, screening.zone_scores if screening.finding else {})
    return with_caption(shown, caption)


def _draw_overlay(
    shown: Image.Image, screening: Screening, box: Box, zone_scores: Mapping[str, float]
) -> None:
    """Draw on a picture that shows a box of the chest's overview."""
    chest, shape = screening.chest, (shown.height, shown.width)
    assert chest
    if screening.opacities:
        _draw_heat(shown, screening.opacities.heat_on(chest)[box])
    if chest.masses.any():
        draw_outline(shown, nearest(chest.masses[box].view(np.uint8), shape) > 0, _MASS)
    zones, cells = nearest(chest.zones[box], shape), chest.zones[box]
    for label, zone in enumerate(ZONES, 1):
        score = zone_scores.get(zone)
        draw_outline(shown, zones == label, zone_colour(score))
        if shown.height > THUMBNAIL_PX and (cells == label).any():
            row, column = (np.argwhere(cells == label).mean(axis=0) + 0.5) * shape / cells.shape
            draw_text(shown, (column, row), zone if score is None else f"{zone} {score:.2f}", "mm")


def _draw_heat(shown: Image.Image, heat: NDArray[np.uint8]) -> None:
    """The colours are looked up on the coarse grid, which is many times faster."""
    ramps = zip(*_HEAT_RAMP.values(), strict=True)
    colours = [np.interp(heat, list(_HEAT_RAMP), ramp) for ramp in ramps]
    alpha = np.interp(heat, [HEAT_FROM, HEAT_FROM + 10], [0, 255 * _HEAT_OPACITY])
    layer = Image.fromarray(np.dstack([*colours, alpha]).astype(np.uint8))
    layer = layer.resize(shown.size, Image.Resampling.BILINEAR)
    shown.paste(layer, mask=layer)


def _thorax(zones: NDArray[np.uint8], width: int) -> NDArray[np.bool_]:
    """All but the corners above the shoulders, which hold labels and names."""
    below = np.maximum.accumulate(zones > 0, axis=0)
    from_left, from_right = (np.maximum.accumulate(below[:, ::s], axis=1)[:, ::s] for s in (1, -1))
    return np.asarray(ndimage.maximum_filter(from_left & from_right, width))


def thumbnail(screening: Screening) -> bytes | None:
    """A small JPEG of `picture`."""
    shown = picture(screening, THUMBNAIL_PX)
    return None if shown is None else encoded(shown, "JPEG")


@on_one_thread
def film_picture(radiograph: Radiograph, chest: Chest) -> Image.Image:
    """The upright chest with its wall and nothing drawn on it, large enough to show opacities."""
    window = LungWindow.of(radiograph.pixels, chest, _FILM_MARGIN_CELLS)
    row_step, column_step = window.field_mm.max() / _FILM_PX / np.array(window.pixel_size_mm)
    grey = lanczos(window.pixels, (row_step, column_step))
    shown = nearest(_thorax(window.zones, 2 * _FILM_MARGIN_CELLS).view(np.uint8), grey.shape)
    percentiles = [99.5, 0.2] if window.inverted else [0.2, 99.5]
    black, white = np.percentile(grey[::6, ::6][shown[::6, ::6] > 0], percentiles).tolist()
    grey -= black
    grey *= 255 / ((white - black) or 1)
    return Image.fromarray(np.clip(grey, 0, 255, out=grey).astype(np.uint8) * shown)
