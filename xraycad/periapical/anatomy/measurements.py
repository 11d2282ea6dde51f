"""The measurements that endodontic studies report: three extents and the cortical plate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.volume import Mask
from xraycad.periapical.anatomy.direction import checked_direction, jaw_direction
from xraycad.periapical.anatomy.outline import Outline
from xraycad.periapical.anatomy.plate import Plate, measure_plate
from xraycad.periapical.anatomy.surface import border_centres_lps
from xraycad.periapical.anatomy.surroundings import Surroundings
from xraycad.threads import on_one_thread

_ANGLES = np.radians(np.arange(0, 180, 3))


@dataclass(frozen=True)
class Anatomy:
    """A lesion's size along and across the jaw, and the bone that covers it.

    Attributes:
        buccolingual_mm: the lesion's extent across the jaw, in the axial plane. It is None if the
            direction of the jaw is unknown.
        mesiodistal_mm: its extent along the jaw. It is None if the direction is unknown.
        diagonal_mm: the longest straight line within one slice, in any of the three planes along
            and across the jaw. If the direction is unknown, the planes are the axial, coronal and
            sagittal ones.
        mesiodistal_lps: the unit vector along the jaw, or None. Its sign has no meaning. If it was
            found in the scan, it lies in the axial plane.
        direction_source: "jaw" if the direction was found in the scan, "user" if it was given, and
            "" if it is unknown.
        thinnest_plate_mm: the least thickness of bone, with its marrow, between the lesion and the
            soft tissue or air outside the jaw. The sinus and the nose count as outside. It is 0 if
            the plate is perforated, and None if `perforation` is None.
        perforation: True if the scan shows a hole in that bone, and False if it shows bone all
            over the lesion. It is None if the plate is too faint to be told from a hole, or if the
            scan does not show the outside of the jaw.
    """

    buccolingual_mm: float | None
    mesiodistal_mm: float | None
    diagonal_mm: float
    mesiodistal_lps: tuple[float, float, float] | None
    direction_source: str
    thinnest_plate_mm: float | None
    perforation: bool | None

    @classmethod
    @on_one_thread
    def of(
        cls, surroundings: Surroundings, mask: Mask, mesiodistal_lps: ArrayLike | None = None
    ) -> Self:
        """Measure a lesion.

        Args:
            surroundings: the scan around this mask, or around a slightly different one.
            mask: the lesion.
            mesiodistal_lps: the direction along the jaw as (x, y, z), with any length. By default
                it is found in the scan.

        Returns:
            The measurements. Those that the scan does not show are None.

        Raises:
            InputError: if the mask is empty, or if the direction is not three finite numbers, is
                zero or is within 10 degrees of vertical.

        References:
            Estrela et al., Journal of Endodontics 34(11), 2008. It names the three measurements.
            The definition of the diagonal is our own.
        """
        along = None if mesiodistal_lps is None else checked_direction(mesiodistal_lps)
        if not mask.voxels.any():
            raise InputError("The mask is empty.")
        mask, source = mask.tight(), "user"
        border = border_centres_lps(mask)
        outline = Outline.find(surroundings.scan, mask) if surroundings.scan else None
        plate = measure_plate(outline, mask) if outline else Plate()
        if along is None:
            along, source = jaw_direction(outline, border) if outline else None, "jaw"
        if along is None:
            return cls(None, None, extents_mm(border, mask.grid, np.eye(3))[2], None, "", *plate)
        across = np.cross([0, 0, 1], along) / np.hypot(along[0], along[1])
        axes = np.array([across, along, np.cross(across, along)])
        x, y, z = along.tolist()
        return cls(*extents_mm(border, mask.grid, axes), (x, y, z), source, *plate)

    @property
    def largest_mm(self) -> float:
        """The largest of the three extents, which gives the CBCT periapical index."""
        return max(self.buccolingual_mm or 0, self.mesiodistal_mm or 0, self.diagonal_mm)


def extents_mm(border_lps: Floats, grid: Grid, axes: Floats) -> tuple[float, float, float]:
    """The extents along the first two of three axes, and the longest line within one slice.

    Each is a distance between voxel centres plus half a voxel, as the largest diameter is.

    Args:
        border_lps: the (n, 3) centres of the mask's border voxels.
        grid: the mask's grid.
        axes: three perpendicular unit vectors in LPS, one in each row.

    Returns:
        The three lengths in mm.
    """
    points = (border_lps - border_lps.mean(axis=0)) @ axes.T
    turns = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32).T
    longest_mm = 0.0
    for axis, normal in enumerate(axes):
        slice_mm = np.abs(normal @ grid.kji_to_lps[:3, :3]).max()
        slices = np.round((points[:, axis] - points[:, axis].min()) / slice_mm)
        order = np.argsort(slices)
        firsts = np.flatnonzero(np.diff(slices[order], prepend=-1))
        shadows = turns @ np.delete(points[order], axis, axis=1).T.astype(np.float32)
        widths = np.maximum.reduceat(shadows, firsts, 1) - np.minimum.reduceat(shadows, firsts, 1)
        longest_mm = max(longest_mm, float(widths.max()))
    first_mm, second_mm, _ = np.ptp(points, axis=0).tolist()
    rim_mm = grid.finest_mm / 2
    return first_mm + rim_mm, second_mm + rim_mm, longest_mm + rim_mm
