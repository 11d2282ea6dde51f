"""A trained PneumoCAD model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from xraycad.errors import InputError
from xraycad.imaging.grid import Floats
from xraycad.networks.runner import (
    LUNG_NETWORK,
    OPACITY_NETWORK,
    network_identity,
)
from xraycad.pneumo.classifier.profusion import ProfusionEstimate
from xraycad.pneumo.classifier.vote import ZoneVote, log_odds
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.model_file import Model
from xraycad.study.training.stored import OPTIONAL

DEFAULT_WORKING_PIXEL_MM = 0.3
COARSER_BY = 1.15  # a band survives this much enlargement
OTHER_NETWORKS = "The model rests on networks that this version does not have. Train it again."


@dataclass(frozen=True, eq=False, kw_only=True)
class PneumoModel(Model):
    """A trained model that scores radiographs. Read one with `PneumoModel.load`.

    Attributes:
        vote: the classifier of each zone, and their weights.
        working_pixel_mm: the pixel size to which images are resampled before they are measured.
        sway: how far, in log-odds, processing moved the held-out scores of its training images. It
            is 0 if that was not measured.
        profusion: its estimate of profusion, if the training sheet allowed a valid one.
    """

    KIND: ClassVar[str] = "pneumo"

    vote: ZoneVote
    working_pixel_mm: float
    sway: float = field(default=0.0, metadata=OPTIONAL)
    profusion: ProfusionEstimate | None = field(default=None, metadata=OPTIONAL)

    def __post_init__(self) -> None:
        if not 0.1 <= self.working_pixel_mm <= 4:
            raise InputError(f"A working pixel size of {self.working_pixel_mm} mm is not valid.")

    def probability(self, features: Floats) -> Floats:
        """The probability of a positive reading, for each row that `inputs` returns."""
        return self.vote.probability(features)

    def inputs(self, measured: Mapping[str, float]) -> Floats:
        """The model's input row for one case, from its features by name."""
        return as_inputs(np.array([measured[name] for name in self.features]), self.features)

    def margin(self, score: float) -> float:
        """How far a score lies above the threshold, in log-odds."""
        return float(np.diff(log_odds(np.array([self.threshold, score])))[0])

    @property
    def is_outdated(self) -> bool:
        """Whether it rests on networks that have since changed."""
        return bool(self.networks) and self.networks != default_networks()

    def review_reasons_for(self, features: Floats, acquisition: Acquisition) -> tuple[str, ...]:
        """See `Model`."""
        outdated = (OTHER_NETWORKS,) if self.is_outdated else ()
        return super().review_reasons_for(features, acquisition) + outdated

    @cached_property
    def coarsest_pixel_mm(self) -> float:
        """The largest pixel size that still shows the finest wavelet band of this model."""
        return COARSER_BY * self.working_pixel_mm * 2 ** (min(map(level_of, self.features)) - 1)


def default_networks() -> tuple[str, ...]:
    """The networks on which the features of the default method rest."""
    return network_identity(LUNG_NETWORK), network_identity(OPACITY_NETWORK)


def level_of(feature: str) -> int:
    """The wavelet level of an energy, where 1 is the finest. Other features get 8."""
    return int(feature[-1]) if re.fullmatch(r"energy_.*\d", feature) else 8


def as_inputs(values: Floats, names: Sequence[str]) -> Floats:
    """Take the logarithms of the energies, which span several orders of magnitude."""
    is_energy = np.char.startswith(names, "energy_")
    return np.where(is_energy, np.log10(np.maximum(values, 1e-12)), values)
