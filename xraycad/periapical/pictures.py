"""Pictures of a lesion in three planes, and of two visits side by side."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.picture import Colour, draw_outline, draw_text, grey_picture
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.followup.volume_change import FollowUp
from xraycad.periapical.lesion import Lesion

LESION_COLOUR, EARLIER_COLOUR = (242, 140, 51), (80, 190, 255)
THUMBNAIL_PX = 88
_GAP_PX = 4
# The LPS directions down and across each picture, as radiologists look at them, and the letters at
# its left, right, top and bottom.
_PLANES = {
    "axial": ((0, 1, 0), (1, 0, 0), "RLAP"),
    "coronal": ((0, 0, -1), (1, 0, 0), "RLSI"),
    "sagittal": ((0, 0, -1), (0, 1, 0), "APSI"),
}
Outlines = Sequence[tuple[Mask, Colour]]


def lesion_picture(lesion: Lesion, side_px: int = 320) -> Image.Image:
    """Three orthogonal planes through the middle of a lesion, with its contour."""
    planes = _planes(_centre_lps(lesion.mask), _side_mm(lesion.mask), side_px)
    return _tiled([_views(_widest(lesion), [(lesion.mask, LESION_COLOUR)], planes)])


def visits_picture(result: FollowUp, side_px: int = 320) -> tuple[Image.Image, str]:
    """The earlier visit with the later one next to it in each plane, and a caption."""
    earlier, later = result.earlier, result.later
    if result.scan is None and later is None:
        return lesion_picture(earlier, side_px), "The picture shows only the earlier scan."
    side_mm = max(_side_mm(lesion.mask) for lesion in (earlier, later) if lesion)
    outlines = [(later.mask, LESION_COLOUR)] if later else []
    caption = "The earlier scan is on the left and the later scan is on the right. "
    if result.scan:
        to_later = result.registration.earlier_to_later
        centre = _centre_lps(earlier.mask)
        if later:  # the planes of the earlier centre could miss a small remnant
            centre = _centre_lps(
                Mask(later.mask.voxels, later.mask.grid.moved(np.linalg.inv(to_later)))
            )
        planes = _planes(centre, side_mm, side_px)
        later_planes = [plane.moved(to_later) for plane in planes]
        outlines.insert(0, (result.earlier_mask, EARLIER_COLOUR))
        caption += "They are registered. The earlier lesion is blue, and the later one is orange."
    else:
        assert later
        planes, later_planes = (
            _planes(_centre_lps(lesion.mask), side_mm, side_px) for lesion in (earlier, later)
        )
        caption += "They could not be registered, so each is centred on its own lesion."
    later_scan = _widest(later) if later else result.scan
    assert later_scan
    views = (
        _views(_widest(earlier), [(earlier.mask, EARLIER_COLOUR)], planes, "earlier "),
        _views(later_scan, outlines, later_planes, "later "),
    )
    return _tiled(list(zip(*views, strict=True))), caption


def _widest(lesion: Lesion) -> Volume:
    return (lesion.surroundings and lesion.surroundings.scan) or lesion.scan


def _centre_lps(mask: Mask) -> Floats:
    return mask.grid.to_lps(np.argwhere(mask.voxels).mean(axis=0))


def _side_mm(mask: Mask) -> float:
    return float(np.ptp(mask.grid.corners_lps(), axis=0).max()) + 12


def _planes(centre_lps: Floats, side_mm: float, side_px: int) -> list[Grid]:
    planes = []
    for *directions, _ in _PLANES.values():
        down, across = np.array(directions) * side_mm / side_px
        corner = centre_lps - (down + across) * (side_px - 1) / 2
        axes = [np.cross(down, across) / np.linalg.norm(down) ** 2, down, across]
        planes.append(Grid.from_axes((1, side_px, side_px), axes, corner))
    return planes


def _views(
    scan: Volume, outlines: Outlines, planes: Sequence[Grid], visit: str = ""
) -> list[Image.Image]:
    grey = np.nan_to_num(scan.voxels.astype(np.float32))
    grey -= grey.min()
    cuts = [scan.grid.resample(grey, plane, order=1)[0] for plane in planes]
    black, white = np.percentile(np.extract(cuts, cuts) if np.any(cuts) else 0, [1, 98]).tolist()
    views = []
    for (name, (*_, letters)), plane, cut in zip(_PLANES.items(), planes, cuts, strict=True):
        views.append(shown := grey_picture(cut, black, white))
        for mask, colour in outlines:
            draw_outline(
                shown, mask.grid.resample(mask.voxels.astype("f"), plane, 1)[0] > 0.5, colour
            )
        if (side_px := shown.height) > THUMBNAIL_PX:
            draw_text(shown, (5, 5), f"{visit}{name}", "la")
            draw_text(
                shown, (5, side_px - 5), f"{side_px * plane.spacing_mm[1]:.0f} mm across", "ld"
            )
            middle, end = side_px / 2, side_px - 10
            places = (10, middle), (end, middle), (middle, 12), (middle, end)
            for letter, place in zip(letters, places, strict=True):
                draw_text(shown, place, letter, "mm")
    return views


def _tiled(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    step_px = rows[0][0].height + _GAP_PX
    size = len(rows[0]) * step_px - _GAP_PX, len(rows) * step_px - _GAP_PX
    sheet = Image.new("RGB", size, "white")
    for row, views in enumerate(rows):
        for column, view in enumerate(views):
            sheet.paste(view, (column * step_px, row * step_px))
    return sheet
