"""A trained PneumoCAD model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from xraycad.errors import InputError
from xraycad.imaging.grid import Floats
from xraycad.pneumo.classifier.vote import ZoneVote
from xraycad.study.training.model_file import Model

DEFAULT_WORKING_PIXEL_MM = 0.3
COARSER_BY = 1.15  # a band survives this much enlargement


@dataclass(frozen=True, eq=False, kw_only=True)
class PneumoModel(Model):
    """A trained model that scores radiographs. Read one with `PneumoModel.load`.

    Attributes:
        vote: the classifier of each zone, and their weights.
        working_pixel_mm: the pixel size to which images are resampled before they are measured.
    """

    KIND: ClassVar[str] = "pneumo"

    vote: ZoneVote
    working_pixel_mm: float

    def __post_init__(self) -> None:
        if not 0.1 <= self.working_pixel_mm <= 4:
            raise InputError(f"A working pixel size of {self.working_pixel_mm} mm is not valid.")

    def probability(self, features: Floats) -> Floats:
        """The probability of a positive reading, for each row that `inputs` returns."""
        return self.vote.probability(features)

    def inputs(self, measured: Mapping[str, float]) -> Floats:
        """The model's input row for one case, from its features by name."""
        return as_inputs(np.array([measured[name] for name in self.features]), self.features)

    @property
    def coarsest_pixel_mm(self) -> float:
        """The largest pixel size that still shows the finest wavelet band of this model."""
        return COARSER_BY * self.working_pixel_mm * 2 ** (min(map(level_of, self.features)) - 1)


def level_of(feature: str) -> int:
    """The wavelet level of an energy, where 1 is the finest. Other features get 8."""
    return int(feature[-1]) if re.fullmatch(r"energy_.*\d", feature) else 8


def as_inputs(values: Floats, names: Sequence[str]) -> Floats:
    """Take the logarithms of the energies, which span several orders of magnitude."""
    is_energy = np.char.startswith(names, "energy_")
    return np.where(is_energy, np.log10(np.maximum(values, 1e-12)), values)
