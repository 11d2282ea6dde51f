"""The seeds of a lesion: a centre, and optionally two spheres and correction points."""

from dataclasses import dataclass, field, replace
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from xraycad.errors import ErrorKind, InputError, as_path, expect
from xraycad.imaging.formats.markups import points_json, read_points
from xraycad.imaging.grid import Box, Floats, Grid
from xraycad.imaging.volume_files import MaskOrPath, as_mask

MAX_SPHERE_VOXELS = 64_000_000
CLICK_LABELS = ("centre", "inner", "outer")
_FOUND = " (found)"  # ends the label of a point whose sphere the user has not set
_POINT_RULE = "A point must be three numbers: x, y and z in LPS mm."


@dataclass(frozen=True, eq=False)
class Seeds:
    """The marks that a user places on a lesion. Make them with `Seeds.of` or `Seeds.read`.

    Attributes:
        center_lps: a point in the lesion, in LPS mm.
        inner_mm: the radius of a sphere that lies inside the lesion, or None to have it found.
        outer_mm: the radius of a sphere that encloses the lesion, or None to have it found. The
            sphere may extend beyond the scan.
        inside_lps: points that belong to the lesion, with shape (n, 3).
        outside_lps: points that do not belong to the lesion, with shape (n, 3).
    """

    center_lps: Floats
    inner_mm: float | None = None
    outer_mm: float | None = None
    inside_lps: Floats = field(default_factory=lambda: np.empty((0, 3)))
    outside_lps: Floats = field(default_factory=lambda: np.empty((0, 3)))

    @classmethod
    def of(
        cls,
        center: ArrayLike,
        inner_mm: float | None = None,
        outer_mm: float | None = None,
        inside: ArrayLike = (),
        outside: ArrayLike = (),
    ) -> Self:
        """Check a centre, any radii and any correction points, and make seeds from them."""
        given_mm = [radius_mm for radius_mm in (inner_mm, outer_mm) if radius_mm is not None]
        for radius_mm in given_mm:
            expect(radius_mm, Real, "A radius must be a number of mm")
        try:
            center, inside, outside = (np.array(p, float) for p in (center, inside, outside))
        except (TypeError, ValueError) as error:
            raise InputError(_POINT_RULE) from error
        if center.shape != (3,) or inside.size % 3 or outside.size % 3:
            raise InputError(_POINT_RULE)
        if not all(np.isfinite(p).all() for p in (center, inside, outside, np.array(given_mm))):
            raise InputError("The points and the radii must be finite numbers.")
        if inner_mm is not None and outer_mm is not None and inner_mm >= outer_mm:
            raise InputError(
                f"The inner radius ({inner_mm:.3g} mm) must be smaller than the outer radius "
                f"({outer_mm:.3g} mm).",
                ErrorKind.INVALID_RADII,
            )
        inner_mm, outer_mm = (None if r is None else float(r) for r in (inner_mm, outer_mm))
        return cls(center, inner_mm, outer_mm, inside.reshape(-1, 3), outside.reshape(-1, 3))

    @classmethod
    def from_points(
        cls, points_lps: ArrayLike, inside: ArrayLike = (), outside: ArrayLike = ()
    ) -> Self:
        """Make seeds from the centre alone, or with a point inside and a point outside."""
        points = np.asarray(points_lps, float)
        if points.shape == (1, 3):
            return cls.of(points[0], None, None, inside, outside)
        if points.shape != (3, 3):
            raise InputError(
                "A lesion needs one point (the centre) or three points (centre, inner and outer), "
                f"not {len(points)}."
            )
        inner_mm, outer_mm = np.linalg.norm(points[1:] - points[0], axis=1)
        return cls.of(points[0], inner_mm, outer_mm, inside, outside)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Read seeds from a .mrk.json or .fcsv file. See `labelled`."""
        path = as_path(path, "The markups file")
        return cls.labelled(*read_points(path), path.name)

    @classmethod
    def labelled(cls, points: Floats, labels: list[str], list_name: str) -> Self:
        """Make seeds from a list whose points after the third are "inside" or "outside"."""
        sides = np.array([label.strip().lower()[:2] for label in labels[3:]], str)
        if not np.isin(sides, ["in", "ou"]).all():
            raise InputError(
                f"{list_name} has {len(points)} points. Each point after the third must have the "
                "label 'inside' or 'outside'."
            )
        seeds = cls.from_points(points[:3], points[3:][sides == "in"], points[3:][sides == "ou"])
        radii = zip(("inner_mm", "outer_mm"), labels[1:3], strict=False)
        found: dict[str, Any] = {name: None for name, label in radii if label.endswith(_FOUND)}
        return replace(seeds, **found)

    @classmethod
    def around(cls, mask: MaskOrPath) -> Self:
        """The seeds that a careful user would place for a known segmentation."""
        mask = as_mask(mask).tight()
        depth_mm = ndimage.distance_transform_edt(np.pad(mask.voxels, 1), mask.grid.spacing_mm)
        depth_mm = depth_mm[1:-1, 1:-1, 1:-1][mask.voxels]
        points = mask.grid.to_lps(np.argwhere(mask.voxels))
        deepest = np.argmax(depth_mm - 0.1 * np.linalg.norm(points - points.mean(axis=0), axis=1))
        reach_mm = np.linalg.norm(points - points[deepest], axis=1).max()
        return cls.of(points[deepest], 0.6 * depth_mm[deepest], 1.3 * reach_mm)

    @property
    def has_spheres(self) -> bool:
        """Whether both radii are known."""
        return self.inner_mm is not None and self.outer_mm is not None

    @property
    def radii_mm(self) -> tuple[float, float]:
        """The inner and the outer radius, which must be known."""
        if self.inner_mm is None or self.outer_mm is None:
            raise InputError("These seeds lack a radius. Use the `seeds` of the segmented lesion.")
        return self.inner_mm, self.outer_mm

    @property
    def points_lps(self) -> Floats:
        """Three clicks that give these spheres."""
        inner_mm, outer_mm = self.radii_mm
        return self.center_lps + np.array([[0, 0, 0], [0, 0, -inner_mm], [outer_mm, 0, 0]])

    def to_markups(self) -> str:
        """The text of a .mrk.json file that `read` can open."""
        return points_json(*self.labelled_points())

    def labelled_points(self) -> tuple[Floats, list[str]]:
        """The points and labels that `labelled` takes. A missing radius stays missing."""
        radii_mm = self.inner_mm, self.outer_mm
        if radii_mm == (None, None) and not (len(self.inside_lps) or len(self.outside_lps)):
            return self.center_lps[None], [CLICK_LABELS[0]]
        labels = [CLICK_LABELS[0]]
        for label, radius_mm in zip(CLICK_LABELS[1:], radii_mm, strict=True):
            labels.append(label + _FOUND if radius_mm is None else label)
        labels += ["inside"] * len(self.inside_lps) + ["outside"] * len(self.outside_lps)
        # A point's place in the list is its role, so a missing radius needs a point too.
        inner_mm = self.inner_mm or (self.outer_mm or 2) / 2
        filled = replace(self, inner_mm=inner_mm, outer_mm=self.outer_mm or 2 * inner_mm)
        return np.vstack([filled.points_lps, self.inside_lps, self.outside_lps]), labels

    def perturbed(self, shift_mm: ArrayLike, inner_factor: float, outer_factor: float) -> Self:
        """A copy with the centre shifted and the radii scaled."""
        inner_mm, outer_mm = self.radii_mm
        return replace(
            self,
            center_lps=self.center_lps + np.asarray(shift_mm),
            inner_mm=inner_mm * inner_factor,
            outer_mm=outer_mm * outer_factor,
        )

    def check_points(self, grid: Grid) -> None:
        """Check the points, and each radius that is known, against a scan's grid."""
        if not grid.contains(self.center_lps):
            corners = grid.corners_lps()
            extent = ", ".join(
                f"{axis} {low:.0f} to {high:.0f}"
                for axis, low, high in zip("xyz", corners.min(0), corners.max(0), strict=True)
            )
            raise InputError(
                f"The centre lies outside the scan. The scan covers {extent}, in LPS mm.",
                ErrorKind.OUTSIDE_SCAN,
            )
        voxel_mm = grid.finest_mm
        inner_mm = voxel_mm if self.inner_mm is None else self.inner_mm
        outer_mm = np.inf if self.outer_mm is None else self.outer_mm
        if inner_mm < voxel_mm * (1 - 1e-6):
            raise InputError(
                f"The inner radius must be at least one voxel ({voxel_mm:.3g} mm).",
                ErrorKind.INVALID_RADII,
            )
        if outer_mm - inner_mm < 2 * voxel_mm * (1 - 1e-6):
            raise InputError(
                f"The radii must differ by at least two voxels ({2 * voxel_mm:.3g} mm).",
                ErrorKind.INVALID_RADII,
            )
        for point in self.inside_lps:
            if np.linalg.norm(point - self.center_lps) >= outer_mm or not grid.contains(point):
                raise InputError(
                    "An inside point lies outside the outer sphere or outside the scan.",
                    ErrorKind.OUTSIDE_SCAN,
                )

    def box_in(self, grid: Grid) -> Box:
        """Check the seeds against a scan's grid, and return the box around the outer sphere."""
        self.check_points(grid)
        outer_mm = self.radii_mm[1]
        box = grid.box_around(self.center_lps, outer_mm)
        in_box = np.prod(grid.cropped(box).shape, dtype=float)
        voxels = min(in_box, 4 / 3 * np.pi * min(outer_mm, 1e9) ** 3 / grid.voxel_mm3)
        if voxels > MAX_SPHERE_VOXELS:
            raise InputError(
                f"The outer sphere holds {voxels / 1e6:.0f} million voxels, and the limit is "
                f"{MAX_SPHERE_VOXELS // 10**6} million. Make it smaller.",
                ErrorKind.TOO_LARGE,
            )
        return box
