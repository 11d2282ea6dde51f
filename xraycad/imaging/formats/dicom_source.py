"""The DICOM files from which a scan was read, to which an exported result refers."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from xraycad.imaging.formats.dicom import Instance, origin_of
from xraycad.imaging.formats.dicom_series import Frame
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.origin import Origin


@dataclass(frozen=True, eq=False)
class DicomSource:
    """The slices of a series, and how they lie on the scan's even grid.

    Attributes:
        header: the header of the first file.
        slices: one frame for each position, in the order of the grid.
        steps: each slice's position along the grid. It is a whole number if it lies on the grid.
        grid: the whole scan with the voxel size in its files, or the user's if they state none.
    """

    header: Dataset
    slices: list[Frame]
    steps: Floats
    grid: Grid

    @property
    def origin(self) -> Origin:
        """What identifies these images."""
        return origin_of(self.header, (instance.uid for instance in self.instances))

    @property
    def instances(self) -> list[Instance]:
        """The files that hold the slices."""
        return list(dict.fromkeys(frame.instance for frame in self.slices))

    def slices_at(self, k: int) -> list[Frame]:
        """The slice at an index of the grid, or the two from which it was interpolated."""
        below = np.searchsorted(self.steps, k, side="right") - 1
        return self.slices[below : np.searchsorted(self.steps, k) + 1]
