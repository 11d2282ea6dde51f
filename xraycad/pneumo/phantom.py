"""A seeded chest radiograph phantom: lungs, heart, ribs, vessels and small opacities.

Shapes are laid out in mm, x from the midline toward the patient's left and y down from the
lung apices, so one seed gives the same chest at any pixel size.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw
from scipy import ndimage, special
from scipy.interpolate import CubicSpline, PchipInterpolator

from xraycad.errors import check_seed
from xraycad.imaging.grid import Floats
from xraycad.imaging.radiograph import Radiograph
from xraycad.pneumo.lungs.zones import LEFT_LUNG, RIGHT_LUNG, ZONES, split_zones
from xraycad.pneumo.simulated_opacities import add_opacities

_FIELD_MM = 384.0
_SOFT_TISSUE_STEP_MM = 1.5


@dataclass(frozen=True)
class ChestPhantom:
    """A simulated radiograph with known lungs.

    Attributes:
        radiograph: the image.
        zone_image: the true zones on the same grid, labelled 1 to 6 in the order of `ZONES`.
    """

    radiograph: Radiograph
    zone_image: NDArray[np.uint8]


@dataclass(frozen=True)
class _Build:
    """One person's proportions, in mm."""

    half_width: float
    height: float
    midline: float
    apex: float
    heart_reach: float
    left_dome_drop: float
    fat: float

    def wall(self, y: ArrayLike) -> Floats:
        """Distance of the chest wall from the midline."""
        depth = np.array([-0.3, 0, 0.03, 0.12, 0.28, 0.5, 0.8, 1.2, 2.5]) * self.height
        reach = np.array([0, 0.4, 0.52, 0.67, 0.81, 0.91, 0.97, 1, 1]) * self.half_width
        return np.asarray(PchipInterpolator(depth, reach)(y))

    def grid(self, side_px: int) -> tuple[Floats, Floats]:
        """X as a row and y as a column, at the pixel centres."""
        steps = (np.arange(side_px) + 0.5) * _FIELD_MM / side_px
        return steps[None, :] - self.midline, steps[:, None] - self.apex


def chest_phantom(
    seed: int = 0,
    *,
    profusion: str = "0/0",
    size: str = "q",
    zones: Collection[str] = ZONES,
    pixel_size_mm: float = 0.3,
) -> ChestPhantom:
    """Simulate a PA chest radiograph, with or without small opacities.

    Args:
        seed: the random seed. It decides the anatomy and the opacities.
        profusion: an ILO subcategory, from "0/-" to "3/+".
        size: an ILO letter. The opacities p, q and r are rounded, and s, t and u are irregular.
        zones: the names of the zones that get opacities, from `ZONES`.
        pixel_size_mm: the pixel size. The image is always 384 mm wide.

    Returns:
        The radiograph and its true zones.

    Raises:
        InputError: if the seed, the profusion, the size or a zone is not valid.
    """
    check_seed(seed)
    rng = np.random.default_rng([seed, 2014])
    build = _Build(
        half_width=rng.uniform(125, 148),
        height=rng.uniform(180, 235),
        midline=_FIELD_MM / 2 + rng.uniform(-8, 8),
        apex=rng.uniform(38, 62),
        heart_reach=rng.uniform(0.52, 0.7),
        left_dome_drop=rng.uniform(4, 20),
        fat=rng.uniform(14, 32),
    )
    side_px = round(_FIELD_MM / pixel_size_mm)
    pixel_size_mm = _FIELD_MM / side_px
    tissue, right, left = (_enlarge(layer, side_px) for layer in _soft_tissue(build))
    lungs = np.select([right > 0.5, left > 0.5], [RIGHT_LUNG, LEFT_LUNG]).astype(np.uint8)
    zone_image = split_zones(lungs)

    image = tissue + _bones(build, side_px, rng) * (1.15 - tissue)
    image += _vessels(build, side_px, rng) * (0.15 + right + left)
    grain = ndimage.gaussian_filter(rng.standard_normal((512, 512), dtype=np.float32), 1.3)
    image += rng.uniform(0.015, 0.03) * _enlarge(grain, side_px) * (right + left)
    gamma, noise_sd = rng.uniform(0.85, 1.2), rng.uniform(0.004, 0.009)
    image = add_opacities(
        image, zone_image, pixel_size_mm, profusion=profusion, size=size, zones=zones, seed=seed
    )
    noise = rng.standard_normal(image.shape, dtype=np.float32) * noise_sd * 0.3 / pixel_size_mm
    image = np.clip(image, 0, None) ** gamma + ndimage.gaussian_filter(noise, 0.5)
    pixels = np.clip(150 + 3400 * image, 0, 4095).astype(np.uint16)
    radiograph = Radiograph(
        pixels, (pixel_size_mm,) * 2, "the phantom", view="PA", scanner="XRayCAD phantom"
    )
    return ChestPhantom(radiograph, zone_image)


def _enlarge(layer: Floats, side_px: int) -> Floats:
    picture = Image.fromarray(layer.astype(np.float32))
    return np.asarray(picture.resize((side_px, side_px), Image.Resampling.BICUBIC))


def _soft_tissue(build: _Build) -> tuple[Floats, Floats, Floats]:
    """Brightness of the body without bones, and each lung's visible field from 0 to 1."""
    x, y = build.grid(round(_FIELD_MM / _SOFT_TISSUE_STEP_MM))
    width, height = build.half_width, build.height
    shoulder_y = -42 + 0.27 * np.clip(np.abs(x) - 45, 0, None) + 14 * special.expit(np.abs(x) - 60)
    trunk = special.expit((width + build.fat + 60 * special.expit((55 - y) / 14) - np.abs(x)) / 6)
    body = np.maximum(trunk * special.expit((y - shoulder_y) / 6), special.expit((55 - abs(x)) / 5))
    tissue = body * (0.5 + 0.2 * np.exp(-((x / 45) ** 2)) + 0.2 * special.expit((y - height) / 25))

    depth = np.array([-0.5, 0, 0.05, 0.2, 0.3, 0.42, 0.55, 0.72, 0.9, 1.02, 1.15, 2.5]) * height
    reach = build.heart_reach
    medial_borders = {
        -1: [0.9, 0.3, 0.18, 0.13, 0.16, 0.19, 0.21, 0.29, 0.32, 0.29, 0.27, 0.27],
        1: [0.9, 0.3, 0.18, 0.15, 0.26, 0.23, 0.33, 0.8 * reach, reach, reach, 0.9 * reach, 0.4],
    }
    fields = []
    for side, border in medial_borders.items():
        out = side * x
        dome_y = height + (build.left_dome_drop if side > 0 else 0)
        diaphragm_y = dome_y + np.abs(out - 0.56 * width) ** 2.4 / np.where(out > 80, 620, 1500)
        chest = (out < build.wall(y)) & (y > 0) & (out > 0.12 * width)
        thickness = 1 - np.exp(-ndimage.distance_transform_edt(chest) * _SOFT_TISSUE_STEP_MM / 11)
        above = special.expit((diaphragm_y - y) / 1.1)
        beside = special.expit((out - width * PchipInterpolator(depth, border)(y)) / 1.3)
        air = ndimage.gaussian_filter(0.25 * chest + 0.75 * thickness, 1) * above
        tissue = tissue * (1 - air * (0.08 + 0.56 * beside))
        fields.append(ndimage.gaussian_filter(chest * above * beside, 1))
    trachea = special.expit(7 - np.abs(x + 2)) * special.expit((0.33 * height - y) / 8)
    stomach = np.exp(-((((x - 60) / 26) ** 2 + ((y - height - 45) / 13) ** 2) ** 2))
    return tissue - 0.1 * trachea - 0.13 * stomach, fields[0], fields[1]


class _Sketch:
    """Strokes given in the phantom's mm."""

    def __init__(self, build: _Build, side_px: int) -> None:
        self._px_per_mm = side_px / _FIELD_MM
        self._origin_mm = np.array([build.midline, build.apex])
        self._picture = Image.new("F", (side_px, side_px))
        self._pen = ImageDraw.Draw(self._picture)

    def stroke(self, points_mm: ArrayLike, width_mm: float, brightness: float) -> None:
        points_px = (np.asarray(points_mm) + self._origin_mm) * self._px_per_mm
        width_px = max(1, round(width_mm * self._px_per_mm))
        brightness *= min(1.0, width_mm * self._px_per_mm)
        self._pen.line(points_px.ravel().tolist(), brightness, width_px, joint="curve")

    def bone(self, knots_mm: ArrayLike, width_mm: float, brightness: float) -> None:
        """A smooth curve with a bright cortex."""
        knots = np.asarray(knots_mm)
        curve = CubicSpline(np.linspace(0, 1, len(knots)), knots)(np.linspace(0, 1, 24))
        self.stroke(curve, width_mm, brightness)
        self.stroke(curve, width_mm - 2.8, 0.75 * brightness)

    def smoothed(self, sigma_mm: float) -> Floats:
        return np.asarray(
            ndimage.gaussian_filter(np.asarray(self._picture), sigma_mm * self._px_per_mm)
        )


def _bones(build: _Build, side_px: int, rng: np.random.Generator) -> Floats:
    """Back ribs, front ribs and other bones are drawn separately, so that crossings add up."""
    back, front, rest = (_Sketch(build, side_px) for _ in range(3))
    pitch_mm, density = build.height / rng.uniform(8.6, 9.6), rng.uniform(0.08, 0.13)
    for side in (-1, 1):
        mirror = np.array([side, 1])
        for rib in range(11):
            y = (rib - 0.1) * pitch_mm + rng.normal(0, 1.2)
            drop = 18 + 3.2 * rib
            wall = float(build.wall(y + drop)) + 3
            arc = [
                (14, y + 2),
                (0.42 * wall, y - 2),
                (0.8 * wall, y + 0.4 * drop),
                (wall, y + drop),
            ]
            back.bone(arc * mirror, rng.uniform(9, 11.5), density)
            if rib < 7:
                y += drop
                arc = [(wall, y), (0.85 * wall, y + 22), (0.5 * wall, y + 40)]
                front.bone(arc * mirror, rng.uniform(10, 13), 0.4 * density)
        y = rng.uniform(30, 42)
        collar = [(20, y + 8), (60, y - 4), (105, y - 20), (160, y - 30)]
        rest.bone(collar * mirror, 13, 1.4 * density)
    for y in np.arange(-70, _FIELD_MM, pitch_mm):
        rest.stroke([(0, y), (0, y + 0.8 * pitch_mm)], 30 + 0.03 * y, 1.1 * density)
    return back.smoothed(0.6) + front.smoothed(1.2) + rest.smoothed(0.9)


def _vessels(build: _Build, side_px: int, rng: np.random.Generator) -> Floats:
    """Trees that fan out from each hilum and thin as they branch."""
    sketch = _Sketch(build, side_px)
    density = rng.uniform(0.012, 0.02)
    for side in (-1, 1):
        hilum = np.array([side * 0.22 * build.half_width, 0.5 * build.height])
        branches = [
            (hilum + rng.normal(0, 4, 2), angle + rng.normal(0, 0.12), rng.uniform(4, 7))
            for angle in np.linspace(-1.2, 1.3, 7)
        ]
        while branches:
            start, angle, width_mm = branches.pop(0)
            turns = angle + np.cumsum(rng.normal(0, 0.13, 4))
            steps = np.column_stack([side * np.cos(turns), np.sin(turns)]) * (2.2 + 0.75 * width_mm)
            path = np.vstack([start, start + np.cumsum(steps, axis=0)])
            sketch.stroke(path, width_mm, density * (1 + width_mm))
            if width_mm > 1.1:
                for turn in (-1, 1):
                    fork = turns[-1] + turn * rng.uniform(0.1, 0.55)
                    branches.append((path[-1], fork, width_mm * rng.uniform(0.55, 0.8)))
    return sketch.smoothed(0.7)
