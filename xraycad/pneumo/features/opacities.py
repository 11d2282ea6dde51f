"""What the opacity network finds in each zone: an index, a heat map and further features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.imaging.resize import nearest, resized
from xraycad.networks.runner import OPACITY_NETWORK, Maps, Weights, load_weights, sigmoid
from xraycad.pneumo.features.opacity_network import (
    CELL_PX,
    DEFECTS,
    GRADE_STEPS,
    PATTERNS,
    PIXEL_MM,
    Cells,
    describe_cells,
    network_input,
)
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.chest import Chest
from xraycad.pneumo.lungs.zones import ZONES

OPACITY_MEASURES = ("evidence", "mean", "peak", *(f"pattern{n + 1}" for n in range(PATTERNS)))

# The key of a map in the weights' file: the usual log-odds of clear lungs across the window.
USUAL = "usual"

_CELLS_A_SIDE = (24, 100)  # only a wrong pixel size gives fewer or more
_SAMPLES_A_CELL = 3
_HEAT_SIGMA_CELLS = 1.5
_USUAL_WEIGHT = 1.5  # above 1, because the output also varies more where it is usually high


@dataclass(frozen=True, eq=False)
class Opacities:
    """The output of the opacity network for one radiograph.

    Attributes:
        heat: the opacity index of each cell of the lungs' window, from 0 to 100.
        zone_indices: the opacity index of each zone.
        measures: (zones, `OPACITY_MEASURES`).
        defects: the mean probability of each of `DEFECTS` in the lungs.
    """

    heat: Maps
    zone_indices: Maps
    measures: Maps
    defects: dict[str, float]

    @property
    def index(self) -> float:
        """The mean of the two highest zones, because early disease spares most of the lungs."""
        return float(np.sort(self.zone_indices)[-2:].mean())

    def heat_on(self, chest: Chest) -> NDArray[np.uint8]:
        """The heat map on the grid of the chest's overview. It is 0 outside the lungs."""
        heat = np.zeros_like(chest.zones)
        heat[chest.box] = resized(self.heat, heat[chest.box].shape).round()
        return heat * (chest.zones > 0)

    @classmethod
    def of(cls, window: LungWindow) -> Self:
        """Apply the network, and pool its output in each zone."""
        cells, shares = look_at(window, load_weights(OPACITY_NETWORK))
        lungs = shares.sum(axis=0)
        weights = (shares * lungs).reshape(len(ZONES), -1) + 1e-9  # an edge is not lung texture
        weights /= weights.sum(axis=1, keepdims=True)

        def by_zone(maps: Maps) -> Maps:
            return weights @ maps.reshape(lungs.size, -1)

        # The network is unsure among the hila's vessels, so there it needs more evidence.
        usual = resized(load_weights(OPACITY_NETWORK)[USUAL], lungs.shape)[..., None]
        grades = sigmoid(cells.signs[..., : len(GRADE_STEPS)] - _USUAL_WEIGHT * usual).mean(axis=-1)
        heat = 100 * smoothed(grades, lungs)
        means, peaks = by_zone(heat), by_zone(heat**4) ** 0.25
        logs = np.log(np.hstack([means + 1, peaks + 1, by_zone(cells.patterns) + 0.1]))
        measures = np.hstack([by_zone(cells.signs[..., 0]), logs])
        defects = by_zone(sigmoid(cells.defects)).mean(axis=0).tolist()
        return cls(heat, peaks[:, 0], measures, dict(zip(DEFECTS, defects, strict=True)))


def look_at(window: LungWindow, weights: Weights) -> tuple[Cells, Maps]:
    """The network's output, and how much of each cell lies in each zone."""
    rows, columns = np.clip(window.field_mm / PIXEL_MM / CELL_PX, *_CELLS_A_SIDE).round()
    film = window.sampled(window.field_mm / [rows, columns] / CELL_PX)
    shares = _zone_shares(window, int(rows), int(columns))
    return describe_cells(network_input(film, shares.sum(axis=0)), weights), shares


def smoothed(values: Maps, lungs: Maps) -> Maps:
    """Each cell's mean over the lung around it."""
    total, count = ndimage.gaussian_filter([values * lungs, lungs], _HEAT_SIGMA_CELLS, axes=(1, 2))
    return np.asarray(total / (count + 1e-6))


def _zone_shares(window: LungWindow, rows: int, columns: int) -> Maps:
    zones = nearest(window.zones, (_SAMPLES_A_CELL * rows, _SAMPLES_A_CELL * columns))
    samples = zones.reshape(rows, _SAMPLES_A_CELL, columns, -1).transpose(1, 3, 0, 2)
    labels = np.arange(1, len(ZONES) + 1, dtype=np.uint8)[:, None, None, None, None]
    return np.asarray((samples == labels).mean(axis=(1, 2), dtype=np.float32))
