"""Acquisition groups. A group is one device with one protocol.

A model is validated within groups, and gives classes only for the groups that passed.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import expect
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.volume import Volume
from xraycad.study.io.columns import normalised

SIMULATED_SCANNER = "XRayCAD phantom"
SIMULATED = "Some of these images are phantoms, so the figures say nothing about patients."
_SAME_SIZE_WITHIN = 0.03  # headers round sizes, and calibration to the patient moves them a little


def check_scanner(name: str) -> None:
    """Refuse a user's name for a device that is not text."""
    expect(name, str, "The scanner's name must be text")


@dataclass(frozen=True, order=True)
class Acquisition:
    """How an image was taken. A field is empty where nothing states it.

    Attributes:
        name: what the user calls the device, in a sheet's `scanner` column or an option.
        scanner: the file's maker and model.
        station: a hash of the file's station name and serial number, which can identify a clinic.
        software: the file's software versions.
        size_mm: the smallest and the largest side of a voxel or pixel.
    """

    name: str = ""
    scanner: str = ""
    station: str = ""
    software: str = ""
    size_mm: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        check_scanner(self.name)
        object.__setattr__(self, "size_mm", tuple(self.size_mm))  # JSON gives a list

    @classmethod
    def of(cls, image: Volume | Radiograph, sizes_mm: Iterable[float], name: str = "") -> Self:
        """Describe an image from its header and its stated voxel or pixel sizes."""
        station = image.station and hashlib.sha256(image.station.encode()).hexdigest()[:6]
        sizes = sorted(float(f"{size:.4g}") for size in sizes_mm)
        return cls(name, image.scanner, station, image.software, (*sizes[:1], *sizes[-1:]))

    @property
    def names(self) -> set[str]:
        """The names by which a user may refer to the device."""
        return {normalised(self.name), normalised(self.scanner)} - {""}

    def matches(self, other: "Acquisition") -> bool:
        """Whether both are one device with one protocol.

        Equal headers are enough, unless the user has given them different names. A header that
        lacks fields matches only if the user has named the device.
        """
        if not self._has_size_of(other):
            return False
        fields = list(zip(self._header, other._header, strict=True))
        if self._header == other._header and any(self._header):
            return not (self.name and other.name) or normalised(self.name) == normalised(other.name)
        if not (self.name or other.name):
            return self._header == other._header
        if any(mine and theirs and mine != theirs for mine, theirs in fields):
            return False
        return normalised(self.name) in other.names or normalised(other.name) in self.names

    @property
    def _header(self) -> tuple[str, ...]:
        return self.scanner, self.station, self.software

    def _has_size_of(self, other: "Acquisition") -> bool:
        return len(self.size_mm) == len(other.size_mm) and all(
            math.isclose(mine, theirs, rel_tol=_SAME_SIZE_WITHIN)
            for mine, theirs in zip(self.size_mm, other.size_mm, strict=True)
        )

    @property
    def device(self) -> str:
        """The device in words, without the size."""
        parts = [self.name or self.scanner or "unnamed device"]
        if self.station:
            parts.append(f"station {self.station}")
        if self.software:
            parts.append(f"software {self.software}")
        return ", ".join(parts)

    def __str__(self) -> str:
        sizes = " to ".join(dict.fromkeys(f"{size:g}" for size in self.size_mm))
        return f"{self.device}, {sizes} mm" if sizes else f"{self.device}, no stated size"


def find_groups(acquisitions: Sequence[Acquisition]) -> tuple[list[Acquisition], NDArray[np.intp]]:
    """Sort images into groups. Returns the groups, and the index of each image's group."""
    groups: list[Acquisition] = []
    indices: dict[Acquisition, int] = {}
    of_device: dict[Acquisition, list[int]] = {}
    for acquisition in sorted(set(acquisitions)):
        known = of_device.setdefault(
            replace(acquisition, name=normalised(acquisition.name), size_mm=()), []
        )
        index = next((index for index in known if groups[index].matches(acquisition)), len(groups))
        if index == len(groups):
            known.append(index)
            groups.append(acquisition)
        indices[acquisition] = index
    return groups, np.array([indices[acquisition] for acquisition in acquisitions], np.intp)
