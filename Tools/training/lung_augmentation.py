"""Random variations of a radiograph, and images that are no frontal chest, for training."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage, special

from film_simulator.fields import Picture, cloud, resized
from film_simulator.masses import with_masses

_FIELD_MM = 380


class Case(NamedTuple):
    """A square radiograph with what is known about it.

    Attributes:
        image: 0..1.
        lungs: (2, rows, columns), the lung on the image's left first.
        is_clear: whether it is known to have no large opacity.
    """

    image: Picture
    lungs: Picture
    is_clear: bool = False


class Example(NamedTuple):
    """A varied radiograph and its labels. `masses` counts only where `is_known`."""

    image: Picture
    lungs: Picture
    masses: Picture
    is_known: Picture
    is_mirrored: bool


def vary(case: Case, rng: np.random.Generator, side_px: int) -> Example:
    """Another patient, disease, exposure and framing."""
    image, lungs, is_clear = case
    if is_mirrored := rng.random() < 0.5:
        image, lungs = image[:, ::-1], lungs[::-1, :, ::-1]
    where = _warp(rng, side_px) * len(image) - 0.5
    edge = "constant" if rng.random() < 0.4 else "nearest"
    image = ndimage.map_coordinates(image, where, order=1, mode=edge, cval=_margin_grey(rng))
    lungs = np.stack([ndimage.map_coordinates(lung, where, order=1) for lung in lungs])
    both, dense_grey = lungs.sum(axis=0), float(np.percentile(image, rng.uniform(60, 92)))
    masses, is_known = np.zeros(image.shape, bool), np.full(image.shape, is_clear)
    if rng.random() < 0.3:
        density = _haze(lungs, rng)
        grain = rng.uniform(0, 0.4) * cloud(rng, rng.integers(side_px // 6, side_px), side_px)
        image = image + np.clip(density * (1 + grain), 0, 1.1) * np.clip(
            dense_grey - image, 0.03, None
        )
        masses, is_known = density > 0.55, is_known & (density < 0.15)
    if rng.random() < 0.45:
        image, added = with_masses(image, both, _FIELD_MM / side_px, dense_grey, rng)
        masses |= added
    return Example(expose(image, rng, both > 0.1), lungs, masses, is_known | masses, is_mirrored)


def expose(image: Picture, rng: np.random.Generator, keep: NDArray[np.bool_]) -> Picture:
    """Vary tone, sharpness and noise; add wires, labels and shutters that spare `keep`."""
    side_px = len(image)
    image = np.clip(image, 0, None) ** rng.lognormal(0, 0.4)
    image = image + rng.uniform(0, 0.09) * cloud(rng, rng.integers(2, 6), side_px)
    image += rng.uniform(-0.6, 1.2) * (
        image - ndimage.uniform_filter(image, rng.choice([3, 5, 15]))
    )
    if rng.random() < 0.25:
        image = np.clip(image, *np.percentile(image, [rng.uniform(0, 12), rng.uniform(80, 100)]))
    image = image + rng.uniform(0, 0.15) ** 2 * rng.standard_normal(image.shape)
    canvas = Image.fromarray(image.astype(np.float32))
    pen = ImageDraw.Draw(canvas)
    for _ in range(rng.poisson(0.8)):
        corner = rng.uniform(0, side_px, 2)
        pen.rectangle([*corner, *(corner + rng.uniform(0.02, 0.1, 2) * side_px)], _margin_grey(rng))
    for _ in range(rng.poisson(0.4)):
        path = rng.uniform(0, side_px, 2) + np.cumsum(rng.normal(0, side_px / 8, (4, 2)), axis=0)
        pen.line(path.ravel().tolist(), rng.uniform(0.5, 1))
    image = np.array(canvas)
    if rng.random() < 0.35:
        grey = _margin_grey(rng)
        for turns in range(4):
            room = np.rot90(keep, turns).any(axis=1).argmax() if keep.any() else side_px // 5
            np.rot90(image, turns)[: int(room * max(0, rng.uniform(-0.3, 1)))] = grey
    return image


def impostor(image: Picture, rng: np.random.Generator, side_px: int) -> Picture:
    """Something that is no frontal chest: part of `image`, a limb, a side view or noise."""
    kind = rng.integers(5)
    if kind == 0:
        fake = _fragment(image, rng)
    elif kind == 1:
        fake = _limb(rng, side_px)
    elif kind == 2:
        fake = 0.5 + 0.2 * cloud(rng, int(2 ** rng.uniform(1, 6.5)), side_px)
    else:
        fake = _side_view(image, rng)
    fake = resized(np.ascontiguousarray(fake, dtype=np.float32), side_px)
    return expose(fake, rng, keep=np.zeros(fake.shape, bool))


def _margin_grey(rng: np.random.Generator) -> float:
    return float(rng.choice([0, 0, 1, rng.random()]))


def _warp(rng: np.random.Generator, side_px: int) -> Picture:
    """Where each new pixel comes from, in 0..1."""
    grid = (np.indices((side_px, side_px)) + 0.5) / side_px - 0.5
    angle = rng.normal(0, 0.08)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    zoom = rng.uniform(1.2, 1.7) if rng.random() < 0.1 else rng.uniform(0.85, 1.2)
    matrix = turn * zoom * rng.lognormal(0, 0.1, 2) + rng.normal(0, 0.02, (2, 2))
    bend = np.stack([cloud(rng, 4, side_px) + 0.35 * cloud(rng, 9, side_px) for _ in "yx"])
    centre = rng.normal([0.46, 0.5], [0.06, 0.04])[:, None, None]
    return np.asarray(np.tensordot(matrix, grid, 1) + rng.uniform(0, 0.03) * bend + centre)


def _haze(lungs: Picture, rng: np.random.Generator) -> Picture:
    """Haze and patches: how far each pixel moves toward the brightness of the heart."""
    side_px = lungs.shape[1]
    inside = ndimage.gaussian_filter(np.tensordot(rng.uniform(0.5, 1, 2), lungs, 1), side_px / 100)
    extent = special.expit(2 * cloud(rng, rng.integers(3, 12), side_px) + rng.uniform(-2, 3))
    return np.asarray(rng.uniform(0.3, 1.2) * extent * inside)


def _fragment(image: Picture, rng: np.random.Generator) -> Picture:
    """One lung, or a close-up."""
    side_px = len(image)
    if rng.random() < 0.5:
        half = image[:, :: rng.choice([-1, 1])].copy()
        cut = int(rng.uniform(0.42, 0.56) * side_px)
        half[:, cut:] = _margin_grey(rng)
        return half[:, : rng.choice([cut, side_px])]
    height, width = (rng.uniform(0.15, 0.4, 2) * side_px).astype(int)
    top, left = rng.integers(side_px - height), rng.integers(side_px - width)
    return image[top : top + height, left : left + width]


def _limb(rng: np.random.Generator, side_px: int) -> Picture:
    """Long bones in soft tissue; sometimes a pair of limbs."""
    along, across = _warp(rng, side_px) - 0.5
    across = np.abs(across) - 0.25 if rng.random() < 0.25 else across

    def rod(offset: float, radius: float) -> Picture:
        swell = 1 + rng.uniform(0, 0.9) * np.exp(-(((along - rng.uniform(-0.5, 0.5)) / 0.15) ** 2))
        return np.asarray(np.sqrt(np.clip(1 - ((across - offset) / radius / swell) ** 2, 0, None)))

    limb = 0.5 * rod(0, rng.uniform(0.12, 0.4))
    for _ in range(rng.integers(1, 4)):
        offset, radius = rng.normal(0, 0.08), rng.uniform(0.02, 0.08)
        limb += rng.uniform(0.2, 0.5) * (rod(offset, radius) - 0.5 * rod(offset, 0.6 * radius))
    return limb


def _side_view(image: Picture, rng: np.random.Generator) -> Picture:
    """A rough lateral: one wide lung field, a spine behind it and a heart in front."""
    side_px = len(image)
    y, x = _warp(rng, side_px)
    depth, spine_x = rng.uniform(0.26, 0.4), rng.uniform(0.6, 0.72)

    def oval(centre_y: float, centre_x: float, height: float, width: float, soft: float) -> Picture:
        distance = np.hypot((y - centre_y) / height, (x - centre_x) / width)
        return np.asarray(special.expit((1 - distance) / soft))

    body = oval(0.7, 0.5, 0.85, depth + rng.uniform(0.07, 0.16), 0.04)
    diaphragm_y = rng.uniform(0.62, 0.78) + 1.1 * (x - rng.uniform(0.35, 0.5)) ** 2
    lung = oval(0.66, 0.5, 0.6, depth, 0.03) * special.expit((diaphragm_y - y) / 0.008)
    lung *= special.expit((y - rng.uniform(0.08, 0.25)) / 0.06)
    lung *= 1 - rng.uniform(0.3, 0.8) * oval(0.64, 0.5 - 0.5 * depth, 0.17, 0.17, 0.08)
    lung *= 1 - rng.uniform(0.1, 0.5) * oval(0.42, 0.5, 0.14, 0.08, 0.3)
    spine = special.expit((0.05 - np.abs(x - spine_x + 0.6 * (y - 0.55) ** 2)) / 0.008)
    spine *= 1 + 0.4 * np.sin(y * rng.uniform(70, 100))
    ribs = np.sin((y + rng.uniform(0.3, 0.9) * x) * rng.uniform(55, 80))
    detail = image - ndimage.uniform_filter(image, 7)
    view = 0.8 - rng.uniform(0.35, 0.6) * lung + rng.uniform(0.03, 0.16) * spine
    return np.asarray(body * (view + lung * (rng.uniform(0, 0.04) * ribs + 0.6 * detail.T)))
