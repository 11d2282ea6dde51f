"""The picture and the report page of a screened radiograph."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from xraycad.imaging.fingerprint import CaseIdentity, fingerprint
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.picture import Colour, draw_outline, draw_text, encoded, grey_picture
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.resize import nearest, resized
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pipeline import Screening
from xraycad.pneumo.readings.gbz import Grades
from xraycad.study.io.pages import Table, write_page
from xraycad.study.io.result_folder import ResultFolder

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
_SUFFIX = re.compile(r"(\.seg|\.nii)?\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)
_MOST_PAGES = 100_000


def zone_colour(score: float | None) -> Colour:
    """The RGB colour of a score, from blue through yellow to red."""
    if score is None:
        return _NO_SCORE
    ramps = zip(_LOW, _MIDDLE, _HIGH, strict=True)
    return tuple(round(np.interp(score, [0, 0.5, 1], ramp)) for ramp in ramps)


def picture(screening: Screening, height_px: int = 640) -> Image.Image | None:
    """The zones on the upright chest. It is cropped to the lungs, to hide burnt-in names."""
    if (chest := screening.chest) is None:
        return None
    box = bounding_box(chest.zones, margin=6)
    height_mm, width_mm = chest.field_mm * chest.zones[box].shape
    shape = height_px, int(np.clip(height_px * width_mm / height_mm, 1, 2 * height_px))
    grey, zones = resized(chest.overview[box], shape), nearest(chest.zones[box], shape)
    black, white = np.percentile(grey[::3, ::3], [0.5, 99.5]).tolist()
    shown = grey_picture(np.where(_thorax(zones), grey, black), black, white)
    if screening.opacities:
        _draw_heat(shown, resized(screening.opacities.heat_on(chest)[box], shape))
    if chest.masses.any():
        draw_outline(shown, nearest(chest.masses[box].view(np.uint8), shape) > 0, _MASS)
    for label, zone in enumerate(ZONES, 1):
        score = screening.zone_scores.get(zone)
        draw_outline(shown, zones == label, zone_colour(score))
        if height_px > THUMBNAIL_PX and (zones == label).any():
            row, column = np.argwhere(zones == label).mean(axis=0)
            draw_text(shown, (column, row), zone if score is None else f"{zone} {score:.2f}", "mm")
    return shown


def _draw_heat(shown: Image.Image, heat: NDArray[np.float32]) -> None:
    ramps = zip(*_HEAT_RAMP.values(), strict=True)
    colours = np.dstack([np.interp(heat, list(_HEAT_RAMP), ramp) for ramp in ramps])
    alpha = np.interp(heat, [HEAT_FROM, HEAT_FROM + 10], [0, 255 * _HEAT_OPACITY])
    colours, alpha = colours.astype(np.uint8), alpha.astype(np.uint8)
    shown.paste(Image.fromarray(colours), mask=Image.fromarray(alpha))


def _thorax(zones: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """All but the corners above the shoulders, which hold labels and names."""
    below = np.maximum.accumulate(zones > 0, axis=0)
    from_left, from_right = (np.maximum.accumulate(below[:, ::s], axis=1)[:, ::s] for s in (1, -1))
    return np.asarray(ndimage.maximum_filter(from_left & from_right, len(zones) // 12))


def thumbnail(screening: Screening) -> bytes | None:
    """A small JPEG of `picture`."""
    shown = picture(screening, THUMBNAIL_PX)
    return None if shown is None else encoded(shown, "JPEG")


def zone_rows(screening: Screening) -> list[tuple[str, float | None, float | None]]:
    """Each zone's name, score and weight in the vote."""
    scores, model = screening.zone_scores, screening.model
    weights = model.vote.weights.tolist() if model and scores else [None] * len(ZONES)
    return [(zone, scores.get(zone), w) for zone, w in zip(ZONES, weights, strict=True)]


def _zone_table(screening: Screening) -> Table:
    indices = {zone: f"{index:.0f}" for zone, index in screening.zone_indices.items()}
    if not screening.zone_scores:
        return Table("Zones", ["Zone", "Opacity index"], list(indices.items()))
    rows = [(*row, indices[row[0]]) for row in zone_rows(screening)]
    return Table("Zones", ["Zone", "Score", "Weight", "Opacity index"], rows)


def stem_of(image: Path) -> str:
    """A file's name without its image suffix. The end of 1.2.840.55.101 is not a suffix."""
    return _SUFFIX.sub("", image.name) or image.name


def save_report(out: Path, image: Path, radiograph: Radiograph, screening: Screening) -> Path:
    """Write a page named after its image. A number is added if that name is taken."""
    folder, stem = ResultFolder(out, [CaseIdentity(fingerprint(radiograph.pixels))]), stem_of(image)
    names = (f"{stem}.html" if n == 1 else f"{stem}-{n}.html" for n in range(1, _MOST_PAGES))
    name = next(filter(folder.is_free, names), f"{stem}.html")
    with folder.replacing([name]) as draft:
        write_report(draft / name, screening)
    return out / name


def write_report(path: Path, screening: Screening, grades: Grades | None = None) -> None:
    """Write a printable HTML page about one radiograph.

    Args:
        path: the file to write.
        screening: the result of `screen`.
        grades: the reader's grades, if they should be on the page.

    Raises:
        OutputError: if the file cannot be written.
    """
    model, chest, tables = screening.model, screening.chest, []
    legend = []
    if chest:
        size = f"{max(chest.pixel_size_mm):.3g} mm, from {chest.pixel_size_source}"
        facts: list[tuple[str, object]] = [("Pixel size", size)]
        if model and screening.score is not None:
            facts += [("Score", screening.score), ("Threshold", model.threshold)]
            facts.append(("Finding", screening.finding or "withheld until reviewed"))
        if screening.estimated_profusion:
            facts.append(("Estimated profusion", screening.estimated_profusion))
        facts.append(("Opacity index", f"{screening.opacity_index:.0f}"))
        tables += [Table("Result", [], facts), _zone_table(screening)]
        legend.append(HEAT_LEGEND)
        if chest.masses.any():
            legend.append("A pink line marks where there may be a large opacity.")
        else:
            legend.append("No large opacity was marked, but one under 25 mm is easily missed.")
    notes = [*legend, *screening.notes, screening.model_summary]
    if grades:
        rows = [(zone, grades.zones.get(zone)) for zone in ZONES]
        rows += [
            ("Overall (ILO)", grades.overall),
            ("Large opacity", grades.large_opacity or "none"),
        ]
        tables.append(Table("Reader's grades", [], [*rows, ("Quality", str(grades.quality or ""))]))
        notes.insert(0, str(grades.stage()))
    shown = picture(screening)
    write_page(
        path,
        "case.html",
        title="Chest radiograph",
        status=screening.status,
        reasons=screening.reasons,
        picture=shown and encoded(shown, "JPEG"),
        tables=tables,
        notes=notes,
    )
