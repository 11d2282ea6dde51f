"""Jaws with a periapical lesion of any kind, at a first visit or at a later one."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesion_simulator.anatomy import Jaw
from lesion_simulator.fields import (
    SIDE,
    Lattice,
    Subject,
    largest_piece,
    length,
    log_uniform,
    merged,
)
from xraycad.imaging.grid import Floats
from xraycad.imaging.separable import Field, Flags

KINDS = {
    "apical": 0.47,
    "molar": 0.16,
    "cap": 0.17,
    "lateral": 0.08,
    "resected": 0.08,
    "apart": 0.04,
}
COURSES = {
    "unchanged": 0.44,
    "larger": 0.04,
    "smaller": 0.08,
    "cap": 0.15,
    "remnants": 0.04,
    "graft": 0.02,
    "healed": 0.17,
    "healthy": 0.06,
}


def simulate_jaw(
    rng: np.random.Generator, course: str = "", content: tuple[float, float] | None = None
) -> Subject:
    """One jaw. `content` is the mean and the mottle of the lesion, and is random by default."""
    kind, course = _drawn(rng, KINDS), course or _drawn(rng, COURSES)
    radius_mm = log_uniform(rng, 1.2, 4) if rng.random() < 0.45 else log_uniform(rng, 2.5, 9)
    reach_mm = {"cap": 2, "molar": radius_mm + 2.5, "lateral": 4}.get(kind, radius_mm)
    field_mm = (4.2 * reach_mm + 3) * rng.uniform(1, 1.35)
    if rng.random() < 0.3:
        field_mm = max(field_mm, 19)  # as wide as the first look after a single click
    at = Lattice(rng, field_mm / SIDE)
    tilt = Rotation.from_rotvec(at.direction() * at.between(0, 0.75))
    rotation = tilt * Rotation.from_rotvec([0, 0, at.between(0, 2 * np.pi)])
    middle = 0, 0, {"lateral": 2.5, "cap": 0.5}.get(kind, -0.3 * radius_mm)
    roots = 2 + at.chance(0.3) if kind == "molar" else 1 + at.chance(0.2)
    half_width_mm = max(at.between(3.2, 8), 0.7 * radius_mm) + 0.7 * (roots - 1)
    jaw = Jaw(at, at.points(rotation, middle), roots, half_width_mm)
    return _Site(jaw, kind, radius_mm, content).subject(course)


def _drawn(rng: np.random.Generator, shares: dict[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


class _Site:
    """The place of a lesion in a jaw."""

    def __init__(
        self, jaw: Jaw, kind: str, radius_mm: float, content: tuple[float, float] | None
    ) -> None:
        self.jaw, self.at, self.kind, self.radius_mm = jaw, jaw.lattice, kind, radius_mm
        at = self.at
        grey, mottle = content or (at.between(-60, 110 + 200 * at.chance(0.2)), at.scale(4, 70))
        self.content = grey + mottle * at.noise(at.scale(0.3, 1.5))
        self.dents = at.noise(radius_mm * at.between(0.2, 0.6)) * at.between(0.02, 0.14)
        self.dents += at.noise(at.between(0.25, 0.6)) * at.between(0, 0.14) / radius_mm
        self.lobe: Field | None = None
        if kind == "resected":
            for root in jaw.roots:
                cut = at.between(1.5, 3.5) - jaw.xyz[2] + at.between(0, 0.6) * jaw.xyz[1]
                root.shape = np.maximum(root.shape, cut)
        self.teeth = np.minimum.reduce([root.shape for tooth in jaw.teeth for root in tooth])
        # How far the lesion may go past the bone's surface. Below zero, cortex is left.
        self.breach_mm = at.between(-1.2, -0.25) if at.chance(0.4) else at.between(-0.2, 0.4)
        self.expands = radius_mm > 3 and at.chance(0.3)
        if self.expands:
            self.breach_mm = at.between(1, 3.5)

    def subject(self, course: str) -> Subject:
        """The jaw after its lesion has taken this course."""
        at, jaw = self.at, self.jaw
        spongy = jaw.spongy_bone()
        first = self._confined(self._shape())
        now, earlier = self._after(course, first)
        if course not in ("unchanged", "larger", "healthy") and at.chance(0.75):
            share = at.between(0.4, 1)
            filling = share * jaw.spongy_bone(new=True) + (1 - share) * spongy
            spongy = at.blend(spongy, filling, first, at.between(0.3, 1.5))
        elif at.chance(0.3):  # sclerosis around a chronic lesion
            dense = spongy + at.between(0.2, 0.8) * (jaw.cortex_grey - spongy)
            spongy = at.blend(spongy, dense, first - at.between(0.5, 2.5), 2.5)
        grey = jaw.with_sockets(jaw.with_cavities(jaw.bone(spongy)))
        if course == "graft":
            graft = at.between(700, 1600) + at.between(100, 400) * at.noise(0.3)
            grey = at.blend(grey, graft, first)
        parts = []
        if now is not None:
            grey = self._with_lesion(grey, now)
        lesion = self._flags(now, whole=course in ("remnants", "graft"))
        if course == "unchanged" and self.lobe is not None:
            parts.append(lesion & (self.lobe < 0))
        if lesion.any() and at.chance(0.15):
            neighbour = np.maximum(self._neighbour(lesion), at.between(-0.1, 0.7) - first)
            grey = at.blend(grey, np.asarray(self.content + at.between(-80, 80)), neighbour)
            parts.append(self._flags(neighbour) & ~lesion)
        grey = jaw.with_teeth(grey, extracted=course == "healthy" and at.chance(0.5))
        marrow = (jaw.outline < -1) & (self.teeth > 0.3) & (first > 1 if lesion.any() else True)
        # Plain soft tissue and dentine are easy to reject, so they are clicked less often.
        easy = [jaw.outline > 1, self.teeth < 0] if at.chance(0.3) else []
        look_alikes = [self._darkest(grey, marrow), *easy, *jaw.look_alikes]
        before = None if course == "healthy" else self._flags(earlier)
        return Subject(
            grey, at.grid, lesion, self._flags(first), look_alikes, parts, before, jaw.fillings
        )

    def _shape(self) -> Field:
        at, jaw, radius_mm = self.at, self.jaw, self.radius_mm
        if self.kind == "cap":
            return self._cap()
        if self.kind == "lateral":
            return self._along_root()
        if self.kind == "apart":
            return self._blob(at.direction() * at.between(0, 4), radius_mm)
        shape = self._on_apex(0, radius_mm)
        if self.kind == "molar":
            second = self._on_apex(1, radius_mm * at.between(0.55, 1.1))
            self.lobe = np.maximum(second - 1, second - shape)
            shape = merged(shape, second, at.between(1, 5))
        elif at.chance(0.3):
            toward = at.direction() * radius_mm * at.between(0.6, 1.3)
            second = self._blob(toward - [0, 0, 0.4 * radius_mm], radius_mm * at.between(0.4, 0.8))
            self.lobe = np.maximum(second - 0.5, second - shape + 0.2)
            shape = merged(shape, second, at.between(0.3, 2))
        if self.kind == "resected":  # the surgeon's window
            x, y, z = jaw.xyz
            window = length(x, z - 0.5, np.minimum(y, 0)) - radius_mm * at.between(0.4, 0.9)
            return merged(shape, window, 1) if at.chance(0.5) else shape
        if at.chance(0.5):  # it tapers into the ligament
            return merged(shape, self._cap(), at.between(0.5, 2.5))
        return shape

    def _blob(self, centre: Floats, radius_mm: float) -> Field:
        shape = self.at.ellipsoid(self.jaw.xyz, centre, radius_mm, self.at.between(1.05, 1.45))
        return shape + radius_mm * self.dents

    def _on_apex(self, root: int, radius_mm: float) -> Field:
        at = self.at
        lowest, highest = (-1, 0.3) if self.kind != "resected" else (-0.2, 0.5)
        offset = [
            at.between(-0.35, 0.35),
            at.between(-0.35, 0.35),
            at.between(lowest, highest) * 0.9,
        ]
        return self._blob(self.jaw.roots[root].apex + radius_mm * np.array(offset), radius_mm)

    def _cap(self) -> Field:
        at, root, (x, y, z) = self.at, self.jaw.roots[0], self.jaw.xyz
        height = z + at.between(-0.4, 0.4) * x + at.between(-0.4, 0.4) * y
        if self.kind == "resected":
            height -= 2.5
        end_mm, thickness_mm = at.between(0.8, 5), at.between(0.45, 1.4)
        thickness = thickness_mm * (1 + self.dents)
        if at.chance(0.3):  # it ends abruptly
            return np.maximum(root.shape - thickness, height - 0.7 * end_mm)
        taper = np.clip(height / end_mm, 0, 3) ** at.between(1, 3)
        return np.maximum(root.shape - thickness * (1 - 0.8 * taper), height - end_mm)

    def _along_root(self) -> Field:
        at, root, (x, y, z) = self.at, self.jaw.roots[0], self.jaw.xyz
        angle = at.between(0, 2 * np.pi)
        side = (float(np.cos(angle)) * x + float(np.sin(angle)) * y) / (root.off_axis_mm + 0.5)
        along = np.square((z - at.between(0.5, 4.5)) / at.between(2.2, 5))
        thickness = 1 - along - at.between(0.1, 0.8) * (1 - np.clip(side, -1, 1)) + self.dents
        return root.shape - at.between(0.9, 3) * thickness

    def _confined(self, shape: Field) -> Field:
        jaw, at = self.jaw, self.at
        shape = -merged(
            -shape, self.breach_mm - jaw.outline, 2.5 if self.expands else at.scale(0.1, 1)
        )
        if jaw.sinus is None:
            return shape
        may_lift_floor = self.kind in ("apical", "molar") and self.radius_mm > 2
        if may_lift_floor and at.chance(0.6):
            return shape
        return np.maximum(shape, at.between(-0.2, 0.7) - jaw.sinus)

    def _after(self, course: str, first: Field) -> tuple[Field | None, Field]:
        """The lesion now, and as it was segmented at the earlier visit."""
        at = self.at
        depth_mm = -float(np.maximum(first, -self.teeth).min())
        uneven: Any = 1 + 0.35 * at.noise(0.5 * self.radius_mm)
        earlier: Any = first + at.between(0, 0.2) * at.noise(1) + at.between(-0.15, 0.15)
        if course == "unchanged":
            return first, earlier
        if course == "larger":
            return first, first + depth_mm * at.between(0.1, 0.7) * uneven
        if course == "smaller":
            shrunk = first + depth_mm * at.between(0.1, 0.6) * uneven
            if at.chance(0.5):  # toward the apex
                shrunk = np.maximum(first, self._on_apex(0, self.radius_mm * at.between(0.45, 0.9)))
            return shrunk, earlier
        if course == "cap":
            cap = self._cap() if at.chance(0.6) else self._on_apex(0, at.between(0.9, 1.9))
            return np.maximum(cap, first - 0.3), earlier
        if course == "remnants":
            scattered = at.between(0, 1.2) + at.noise(at.between(0.8, 2), 3)
            return np.maximum(self._in_bone(first - at.between(-0.3, 1.5)), scattered), earlier
        if course == "graft":
            return np.maximum(first, -first - at.between(0.4, 1.5) * uneven), earlier
        return None, earlier

    def _in_bone(self, shape: Field) -> Field:
        shape = np.maximum(shape, self.jaw.outline)
        return shape if self.jaw.sinus is None else np.maximum(shape, 0.3 - self.jaw.sinus)

    def _with_lesion(self, grey: Field, shape: Field) -> Field:
        at, jaw = self.at, self.jaw
        in_bone = jaw.outline if jaw.sinus is None else np.maximum(jaw.outline, -jaw.sinus)
        strength = at.between(0.2, 1) * at.chance(0.45)
        rim = grey + strength * np.maximum(jaw.cortex_grey - grey, 0) * (in_bone < 0)
        if self.expands or (jaw.sinus is not None and at.chance(0.7)):
            # A shell of bone covers what has grown out of the jaw, but it may have holes.
            whole = np.clip(at.between(0.3, 2) + at.noise(1.5), 0, 1)
            shell = np.maximum(rim, jaw.cortex_grey * at.between(0.5, 1) * whole)
            rim = np.where((in_bone > -0.3) & (self.expands | (jaw.outline < 0)), shell, rim)
        if jaw.sinus is not None:
            lining = np.maximum(shape - at.scale(0.5, 4), jaw.sinus)
            grey = at.blend(grey, np.maximum(grey, jaw.soft_tissue), lining)
        grey = at.blend(grey, rim, shape - at.between(0.25, 0.7))
        content = at.blend(jaw.soft_tissue, self.content, jaw.outline - max(self.breach_mm, 0), 1)
        softness_mm = at.scale(0.1, min(1.5, 0.4 * self.radius_mm)) * (self.kind != "cap")
        return at.blend(grey, content, shape, softness_mm)

    def _neighbour(self, lesion: Flags) -> Field:
        """Another cavity, which lies against the lesion and looks like it."""
        at = self.at
        middle = np.array([axis[lesion].mean() for axis in self.jaw.xyz])
        own_mm = float(np.cbrt(lesion.sum() / 4.2)) * at.voxel_mm
        radius_mm = own_mm * at.between(0.45, 0.9)
        toward = at.direction() * [1.2, 0.6, 1]
        blob = self._blob(middle + toward * (own_mm + 0.8 * radius_mm), radius_mm)
        return np.maximum(blob, self.jaw.outline + 0.4)

    def _flags(self, shape: Field | None, whole: bool = False) -> Flags:
        if shape is None:
            return np.zeros(self.at.grid.shape, bool)
        flags = (shape < 0) & (self.teeth > 0)
        return flags if whole or self.kind == "molar" else largest_piece(flags)

    def _darkest(self, grey: Field, marrow: Flags) -> Flags:
        """The marrow spaces that look most like a lesion."""
        if not marrow.any():
            return marrow
        smooth = ndimage.uniform_filter(grey, max(2, round(1.2 / self.at.voxel_mm)))
        return marrow & (smooth < np.percentile(smooth[marrow][::7], 4))
