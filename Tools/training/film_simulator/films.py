"""The real radiographs on which disease is simulated."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from film_simulator.fields import Picture
from xraycad import Radiograph, read_radiograph
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.resize import resized
from xraycad.pneumo import chest_phantom
from xraycad.pneumo.lungs.chest import find_chest

_LUNG_DEPTH_MM = 40  # this far from its edge, a lung has its full depth
_PHANTOMS = 10
_SPARE_EVERY = 8


class Film(NamedTuple):
    """The part of a radiograph around the lungs.

    Attributes:
        image: grey values, with the lungs near 0.25 and the heart near 0.75.
        depth: the depth of the lungs from 0 to 1, on a coarser grid.
        sites: the positions of lung pixels, as fractions of the height and the width.
        pixel_mm: the pixel size.
        contrast: the usual amplitude of its ribs and vessels.
    """

    image: Image.Image
    depth: Image.Image
    sites: Picture
    pixel_mm: float
    contrast: float


def clear_names() -> list[str]:
    """The NIH images whose lungs look clear. They are model-labelled."""
    return Path(__file__).with_name("clear_lungs.txt").read_text().split()


def spare_names() -> list[str]:
    """The clear images of one patient in eight. The opacity network is not trained on them."""
    return [name for name in clear_names() if int(name[:8]) % _SPARE_EVERY == 0]


def training_radiographs(nih: Path) -> Iterator[Radiograph]:
    """The other clear images."""
    names = sorted(set(clear_names()) - set(spare_names()))
    return (read_radiograph(nih / f"{name}.png") for name in names)


def training_films(nih: Path) -> list[Film]:
    """Those images, and a few phantoms from seeds that no test or benchmark uses."""
    real = list(map(film_of, training_radiographs(nih)))
    return real + [film_of(chest_phantom(900_000 + n).radiograph) for n in range(_PHANTOMS)]


def film_of(radiograph: Radiograph) -> Film:
    """Find the lungs, and measure what the simulator needs."""
    chest = find_chest(radiograph)
    box, pixel_mm = bounding_box(chest.zones, 16), chest.pixel_size_mm[1]
    scales = np.divide(chest.orientation.upright_shape, chest.zones.shape)
    window = [slice(int(p.start * s), int(p.stop * s)) for p, s in zip(box, scales, strict=True)]
    image = chest.orientation.upright(radiograph.pixels)[*window].astype(np.float32)
    image = (image - np.percentile(image, 5)) / np.ptp(np.percentile(image, [5, 95]))
    image = np.asarray(0.15 + 0.7 * image, np.float32)
    lungs = chest.zones[box] > 0
    depth, contrast = depth_and_contrast(resized(image, lungs.shape), lungs, pixel_mm * scales[1])
    sites = np.argwhere(depth > 0.71)[::37] / depth.shape
    return Film(Image.fromarray(image), Image.fromarray(depth), sites, pixel_mm, contrast)


def depth_and_contrast(image: Picture, lungs: Picture, pixel_mm: float) -> tuple[Picture, float]:
    """The depth of the lungs from 0 to 1, and the usual amplitude of the ribs and vessels."""
    inward_mm = ndimage.distance_transform_edt(lungs) * pixel_mm
    depth = np.sqrt(1 - np.clip(1 - inward_mm / _LUNG_DEPTH_MM, 0, 1) ** 2).astype(np.float32)
    fine, coarse = (ndimage.gaussian_filter(image, mm / pixel_mm) for mm in (0.7, 5))
    return depth, float(np.abs(fine - coarse)[inward_mm > 8].mean())
