"""Training examples for the opacity network: one piece of lung, with and without disease."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft, special

from film_simulator.dust import GRADE_FACTOR, Dust, shadow_of
from film_simulator.fields import Picture, cloud, log_uniform
from film_simulator.films import Film
from film_simulator.masses import with_masses
from xraycad.imaging.processing import noisy, quantised, randomly_processed
from xraycad.imaging.resize import local_mean
from xraycad.pneumo.features.opacity_network import CELL_PX, DEFECTS, PIXEL_MM, network_input

SIDE_PX = 112
_FINE_PX = 2 * SIDE_PX
_FINE_MM = PIXEL_MM / 2
_FIELD_MM = SIDE_PX * PIXEL_MM
_CELLS = SIDE_PX // CELL_PX


class Patch(NamedTuple):
    """Three inputs of the network, and their labels.

    The first two are the clear lung and the diseased lung, from one machine. They differ only in
    the disease, so little of the gradient is spent on ribs. The third is one of those lungs from
    another machine.

    Attributes:
        images: the inputs.
        is_diseased: for each input, whether the labels below apply to it.
        defects: for each input, which of `DEFECTS` it has.
        lungs: each cell's share of lung.
        grades: each cell's profusion, as `Dust` counts it.
        dense: each cell's share of large opacity.
        shadow: the detail of the small opacities alone, at half the size of the inputs.
        kind: the share of irregular opacities, and the logarithm of their width in mm.
    """

    images: Picture
    is_diseased: Picture
    defects: Picture
    lungs: Picture
    grades: Picture
    dense: Picture
    shadow: Picture
    kind: Picture


def patch_of(film: Film, rng: np.random.Generator) -> Patch:
    """Cut a piece from a film, add disease, and process it."""
    clear, depth = _cut(film, rng)
    lungs, dust = np.minimum(4 * depth, 1), Dust.at_random(rng)
    is_patchy = rng.random() < 0.45
    extent = _patches(rng) if is_patchy else np.ones_like(clear)
    density = depth * extent * clumps(_FINE_PX, _FIELD_MM, rng)
    shadow = shadow_of(dust, density, _FINE_MM, rng)
    if is_patchy and rng.random() < 0.6:
        shadow += _coalescence(dust, lungs * extent, rng)
    grades = np.maximum(dust.grade + np.log(extent + 1e-6) / np.log(GRADE_FACTOR) / 2, 0)
    diseased, dense = clear + film.contrast * shadow, np.zeros_like(clear)
    if rng.random() < 0.12:
        diseased, dense = with_masses(diseased, lungs, _FINE_MM, rng.uniform(0.6, 0.9), rng)
    machine, is_diseased = rng.integers(2**32), rng.random() < 0.5
    defect = rng.choice(DEFECTS) if rng.random() < 0.3 else ""
    films = [_recorded(image, "", np.random.default_rng(machine)) for image in (clear, diseased)]
    films.append(_recorded(diseased if is_diseased else clear, defect, rng))
    lung_cells = _reduced(lungs, _CELLS)
    shadow = _reduced(shadow, SIDE_PX // 2)
    parts = (
        [network_input(one, lung_cells) for one in films],
        [False, True, is_diseased],
        [[its == name for name in DEFECTS] for its in ("", "", defect)],
        lung_cells,
        _reduced(grades, _CELLS),
        _reduced(dense, _CELLS),
        np.tanh(2 * (shadow - local_mean(shadow, 6))),
        [dust.irregular, np.log(dust.width_mm / 2)],
    )
    return Patch(*(np.asarray(part, np.float32) for part in parts))


def _patches(rng: np.random.Generator) -> Picture:
    """Where a disease lies that spares part of the lung, from 0 to 1."""
    field = cloud(rng, _FIELD_MM / log_uniform(rng, 15, 45), _FINE_PX)
    return np.asarray(special.expit(rng.uniform(4, 9) * (field - rng.uniform(-0.5, 0.7))))


def _coalescence(dust: Dust, extent: Picture, rng: np.random.Generator) -> Picture:
    """Where disease is focal, its opacities merge into larger ones, with strands and a haze."""
    merged = Dust(dust.grade + rng.uniform(-2, 1), log_uniform(rng, 1.5, 7), rng.random())
    haze = rng.uniform(0, 0.35) * dust.grade * local_mean(extent, rng.uniform(4, 14) / _FINE_MM)
    return np.asarray(haze + shadow_of(merged, extent, _FINE_MM, rng))


def clumps(side_px: int, field_mm: float, rng: np.random.Generator) -> Picture:
    """Opacities gather in some lobules and spare others. Where they crowd, they coalesce."""
    sd = 0.9 * rng.random() ** 2
    field = cloud(rng, field_mm / log_uniform(rng, 4, 16), side_px)
    return np.asarray(np.exp(sd * np.minimum(field, 2) - sd**2 / 2))


def _cut(film: Film, rng: np.random.Generator) -> tuple[Picture, Picture]:
    """The grey values and the depth of the lung. The size varies as patients and errors do."""
    angle = rng.normal(0, 0.15) if rng.random() < 0.75 else rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    steps_px = _FINE_MM / film.pixel_mm * rng.lognormal(0.05, 0.13) * rng.lognormal(0, 0.05, 2)
    matrix = turn * steps_px * [rng.choice([-1, 1]), 1]
    size_px = np.array(film.image.size)
    # The piece is moved inward until the film covers all of it.
    reach_px = np.minimum(np.abs(matrix).sum(axis=1) * _FINE_PX / 2 + 1, size_px / 2)
    site_px = film.sites[rng.integers(len(film.sites)), ::-1] * size_px
    corner_px = np.clip(site_px, reach_px, size_px - reach_px) - matrix.sum(axis=1) * _FINE_PX / 2
    pieces = []
    for layer, how in ((film.image, "BICUBIC"), (film.depth, "BILINEAR")):
        affine = np.column_stack([matrix, corner_px]) * (layer.size / size_px)[:, None]
        piece = layer.transform(
            (_FINE_PX,) * 2, Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling[how]
        )
        pieces.append(np.asarray(piece))
    return pieces[0], pieces[1]


def _recorded(image: Picture, defect: str, rng: np.random.Generator) -> Picture:
    """What the network gets from one machine. `defect` is one of `DEFECTS`, or empty."""
    image = np.asarray(image, np.float32)
    if defect == "motion":
        image = _moved(image, rng.uniform(5, 14), rng)
    elif rng.random() < 0.05:
        image = _moved(image, rng.uniform(0, 2), rng)
    pixel_mm = _FINE_MM
    if defect == "coarse":
        image = _sampled(
            _sampled(image, round(_FIELD_MM / log_uniform(rng, 1.3, 3.2)), rng), _FINE_PX, rng
        )
    if rng.random() < 0.55:
        image = _sampled(image, round(_FIELD_MM / rng.uniform(0.45, 0.9)), rng)
        pixel_mm = _FIELD_MM / len(image)
    if rng.random() < 0.8:
        image = randomly_processed(image, pixel_mm, rng)
    elif defect:
        image = noisy(image, pixel_mm, rng.uniform(0, 0.1) ** 2, rng)
    if defect == "banding":
        image = quantised(np.asarray(image + rng.random()), rng.uniform(3.3, 4.6))
    small = Image.fromarray(image).resize((SIDE_PX,) * 2, Image.Resampling.LANCZOS)
    return np.asarray(small)


def _sampled(image: Picture, side_px: int, rng: np.random.Generator) -> Picture:
    """Resized by any of the usual filters. An affine transform aliases, as some programs do."""
    picture, size = Image.fromarray(image), (side_px, side_px)
    if rng.random() < 0.25:
        whole = (0, 0, *picture.size)
        how = Image.Resampling[rng.choice(["NEAREST", "BILINEAR", "BICUBIC"])]
        return np.asarray(picture.transform(size, Image.Transform.EXTENT, whole, how))
    how = Image.Resampling[rng.choice(["BOX", "BILINEAR", "BICUBIC", "LANCZOS"])]
    return np.asarray(picture.resize(size, how))


def _moved(image: Picture, length_mm: float, rng: np.random.Generator) -> Picture:
    """Blurred by a straight movement."""
    margin_px = 32
    padded = np.pad(image, margin_px, "reflect")
    angle, kernel = rng.uniform(0, np.pi), Image.new("F", padded.shape)
    half_px = length_mm / _FINE_MM / 2 * np.array([np.cos(angle), np.sin(angle)])
    ImageDraw.Draw(kernel).line([*(margin_px - half_px), *(margin_px + half_px)], 1)
    spectrum = fft.rfft2(padded) * fft.rfft2(np.asarray(kernel) / np.asarray(kernel).sum())
    return np.asarray(fft.irfft2(spectrum)[2 * margin_px :, 2 * margin_px :])


def _reduced(layer: Picture, side_px: int) -> Picture:
    return np.asarray(Image.fromarray(layer.astype(np.float32)).reduce(len(layer) // side_px))
