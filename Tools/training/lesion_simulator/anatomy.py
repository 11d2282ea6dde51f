"""A healthy jaw with its teeth, in grey values where air is -1000 and soft tissue is 0.

The treated apex is at the origin. x runs along the jaw, y toward the cheek, z toward the crown.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lesion_simulator.fields import Lattice, Points, length, merged
from xraycad.imaging.separable import Field, Flags


@dataclass
class Root:
    """One root: its apex, its shape, and the distance from its canal."""

    apex: tuple[float, float, float]
    shape: Field
    off_axis_mm: Field


class Jaw:
    """The shapes of one jaw. Draw the bone first, then a lesion, and the teeth last."""

    def __init__(self, lattice: Lattice, xyz: Points, roots: int, half_width_mm: float) -> None:
        self.lattice = at = lattice
        x, y, z = (axis + at.between(0.05, 0.45) * at.noise(at.between(2.5, 5)) for axis in xyz)
        self.xyz = [x, y + at.between(0, 0.03) * x * x, z]
        self.is_upper = at.chance(0.5)
        self.crest_mm = at.between(6, 13)
        self.cortex_grey = at.between(900, 1800)
        self.dentine_grey = self.cortex_grey * at.between(0.9, 1.3)
        self.soft_tissue = at.between(-40, 60) + at.between(0, 35) * at.noise(at.scale(0.7, 4))
        self.look_alikes: list[Flags] = []
        self.fillings: list[Flags] = []
        self.teeth = self._lay_out_teeth(roots)
        self.roots = self.teeth[0]
        self.outline = self._outline(half_width_mm)
        self.sinus = self._sinus() if self.is_upper and at.chance(0.65) else None
        thickness_mm = at.scale(0.35, 1.5) if self.is_upper else at.scale(0.8, 3.2)
        self.cortex_mm = thickness_mm * np.exp(0.3 * at.noise(at.between(1.5, 4)))

    def _lay_out_teeth(self, roots: int) -> list[list[Root]]:
        at = self.lattice
        teeth = [self._tooth((0, 0, 0), roots)]
        span = [root.apex[0] for root in teeth[0]]
        for side, x in ((-1, min(span)), (1, max(span))):
            for _ in range(2):
                x += side * at.between(4.5, 8.5)
                if abs(x) < at.side * at.voxel_mm * 0.6 + 2 and at.chance(0.88):
                    apex = x, at.between(-1.5, 1.5), at.between(-2.5, 3)
                    teeth.append(self._tooth(apex, 1 + at.chance(0.15), side))
        return teeth

    def _tooth(self, apex: tuple[float, float, float], roots: int, side: int = 0) -> list[Root]:
        at, apices = self.lattice, [np.array(apex, float)]
        angle = at.rng.choice([0, np.pi / 2]) + at.between(-0.4, 0.4) + np.pi * (side < 0)
        for n in range(1, roots):
            apart_mm, turn = at.between(2.5, 6.5), angle + (n - 1) * at.between(0.8, 1.4)
            apices.append(apex + apart_mm * np.array([np.cos(turn), np.sin(turn), 0]))
            apices[-1][2] += at.between(-1, 1)
        neck = np.mean(apices, axis=0)[:2] + at.rng.normal(0, 1, 2)
        return [self._root(tip, (neck - tip[:2]) * (0.65 if roots > 1 else 1)) for tip in apices]

    def _root(self, apex: Field, lean_mm: Field) -> Root:
        at, (x, y, z) = self.lattice, self.xyz
        (x0, y0, z0), (lean_x, lean_y) = apex.tolist(), lean_mm.tolist()
        tip_mm, neck_mm = at.between(0.45, 1.3), at.between(1.7, 3.4)
        below = np.maximum(z0 + tip_mm - z, 0)
        along = np.clip((z - z0 - tip_mm) / (self.crest_mm + 1), 0, 1.3)
        bend = np.exp(along * -at.between(3, 7)) - 1
        off_axis = length(
            x - x0 - lean_x * along - at.between(-1.2, 1.2) * bend,
            (y - y0 - lean_y * along - at.between(-0.7, 0.7) * bend) / at.between(0.9, 1.5),
        )
        swell = 1 - np.exp(along * -at.between(1.2, 3))
        shape = length(off_axis, below) - tip_mm - (neck_mm - tip_mm) * 1.15 * swell
        return Root((x0, y0, z0), np.maximum(shape, z - self.crest_mm - 9), off_axis)

    def _outline(self, half_width_mm: float) -> Field:
        at, (_, y, z) = self.lattice, self.xyz
        middle_mm = float(np.mean([root.apex[1] for root in self.roots]))
        middle_mm -= at.between(-0.6, 1) * max(half_width_mm - 1.5, 0) * 0.9
        # The teeth stand in the middle of the crest, wherever their apices lie.
        deep = np.clip(1 - z / self.crest_mm, 0, 2.5)
        flare = at.between(-0.3, 3) if self.is_upper else at.between(-0.7, 1)
        across = np.abs(y - middle_mm * np.minimum(deep, 1.3)) - half_width_mm - flare * (deep - 1)
        floor_mm = at.between(6, 25) if self.is_upper else at.between(8, 18)
        return -merged(-across, np.minimum(self.crest_mm - z, z + floor_mm), at.between(3, 8))

    def _sinus(self) -> Field:
        at, radius_mm = self.lattice, self.lattice.between(7, 16)
        centre = at.between(-6, 6), at.between(-4, 4), -radius_mm - at.between(-1.5, 5)
        sinus = at.ellipsoid(self.xyz, centre, radius_mm, 1.12) + 0.6 * at.noise(2)
        for tooth in self.teeth:  # its floor is draped over the roots
            for root in tooth:
                sinus = -merged(-sinus, root.shape - 0.5, 2)
        return sinus

    def spongy_bone(self, new: bool = False) -> Field:
        """Trabeculae and marrow. New bone is finer and more even."""
        at = self.lattice
        marrow: Field | float = at.between(-130, 120) if at.chance(0.55) else at.between(80, 450)
        trabecula = self.cortex_grey * at.between(0.5, 1)
        grain_mm = at.scale(0.12, 0.35) if new else at.scale(0.15, 0.6)
        unevenness = at.between(0.1, 0.4 if new else 0.8)
        usual = at.between(-0.5, 0.9) if new else at.between(-1.2, 0.8)
        density = usual + unevenness * at.noise(at.scale(0.9, 3.5))
        density += at.between(0, 0.12) * np.clip(self.xyz[2], -6, 8)
        texture: Any = at.noise(grain_mm, 1.6)
        if at.chance(0.45):  # plates around marrow cells, instead of rods
            texture = 1.1 - 1.9 * np.abs(0.35 * texture + at.noise(1.9 * grain_mm, 1.6))
        share = np.clip(0.5 + at.between(0.35, 1.3) * (texture + density), 0, 1)
        if not new and at.chance(0.35):  # trabeculae so thin that they hardly show
            share *= np.clip(at.between(0.15, 0.6) + 0.2 * at.noise(at.between(1.5, 4)), 0.05, 1)
        if not new and at.chance(0.4):  # patches of fat, or dark bands between the teeth
            dark: Any = at.between(50, 250) * np.maximum(at.noise(at.between(0.8, 2.5), 2), 0)
            marrow -= dark
        return marrow + (trabecula - marrow) * share

    def bone(self, spongy: Field, with_canals: bool = True) -> Field:
        """Cortex around this spongy bone, in soft tissue."""
        at = self.lattice
        inner = self.outline + self.cortex_mm
        grey = at.blend(self.cortex_grey, spongy, inner, at.between(0.2, 1.2))
        if with_canals:
            grey = self._canals(grey)
        return at.blend(self.soft_tissue, grey, self.outline)

    def _canals(self, grey: Field) -> Field:
        at, (x, y, z) = self.lattice, self.xyz
        canals = []
        if not self.is_upper and at.chance(0.75):
            y0, z0 = at.between(-3, 2), -at.between(1.5, 7)
            height = z - z0 - at.between(-0.2, 0.2) * x
            canals.append(length(y - y0, height) - at.between(0.9, 1.9))
            if at.chance(0.6):  # the mental foramen
                out = np.maximum(y - y0, 0)
                opening = length(x - at.between(-5, 5), height - at.between(0, 0.7) * out)
                canals[0] = merged(canals[0], length(opening, y - y0 - out) - 1.4, 1)
        if self.is_upper and self.sinus is None and at.chance(0.6):  # the incisive canal
            aside = x - at.rng.choice([-1, 1]).item() * at.between(2, 5)
            behind = y + at.between(3, 6) + at.between(-0.2, 0.3) * z
            canals.append(length(aside, behind) - at.between(1.2, 2.8) + 0.3 * at.noise(2))
        if at.chance(0.3):  # a vessel
            a, b, c = at.direction().tolist()
            across = x * b - y * a - at.between(-3, 3)
            canals.append(length(across, z - c * x - at.between(-5, 2)) - at.between(0.25, 0.6))
        for canal in canals:
            wall = at.between(0.1, 1) * np.clip(1 + at.between(0, 0.6) * at.noise(1), 0, 1.2)
            grey = at.blend(grey, grey + wall * (self.cortex_grey - grey), canal - 0.4)
            grey = at.blend(grey, self.soft_tissue, canal)
            self.look_alikes.append((canal < 0) & (self.outline < 0))
        return grey

    def with_cavities(self, grey: Field) -> Field:
        """Add the sinus, and the air of the mouth."""
        at = self.lattice
        air = at.between(-1000, -500)
        if at.chance(0.4):
            mouth = at.between(1.5, 6) - self.outline + 1.2 * at.noise(3)
            side = self.xyz[1] * at.rng.choice([-1, 1]).item()
            grey = at.blend(grey, air, np.maximum(mouth, side))
        if self.sinus is None:
            return grey
        wall_mm = at.between(0.25, 1)
        wall = at.blend(grey, self.cortex_grey * at.between(0.6, 1), self.outline)
        grey = at.blend(at.blend(grey, wall, self.sinus - wall_mm), self.soft_tissue, self.sinus)
        mucosa_mm = at.scale(0.2, 9) * np.exp(0.35 * at.noise(3))
        self.look_alikes.append(self.sinus < -0.5)
        return at.blend(grey, air, self.sinus + mucosa_mm)

    def with_sockets(self, grey: Field) -> Field:
        """Add the ligament and the lamina dura of every root."""
        at = self.lattice
        roots = np.minimum.reduce([root.shape for tooth in self.teeth for root in tooth])
        ligament_mm = at.between(0.04, 0.3)
        lamina = grey + at.between(0, 1) * np.maximum(self.cortex_grey - grey, 0)
        socket = np.maximum(roots - ligament_mm - at.between(0.2, 0.6), self.outline - 0.3)
        return at.blend(at.blend(grey, lamina, socket), at.between(0, 400), roots - ligament_mm)

    def with_teeth(self, grey: Field, extracted: bool) -> Field:
        """Add dentine, enamel, pulp and fillings. An extracted tooth leaves a healing socket."""
        at, z = self.lattice, self.xyz[2]
        for n, tooth in enumerate(self.teeth):
            shape = np.minimum.reduce([root.shape for root in tooth])
            if at.chance(0.1) if n else extracted:
                shape -= at.between(0, 1.8)
                clot = at.between(0, 600) + at.between(0, 200) * at.noise(at.between(0.3, 1))
                grey = at.blend(grey, at.blend(self.soft_tissue, clot, self.outline), shape)
                self.look_alikes.append((shape < 0) & (self.outline < 0))
                continue
            grey = at.blend(grey, self.dentine_grey, shape)
            enamel = np.maximum(np.abs(shape) - 0.5, self.crest_mm + 2 - z)
            grey = at.blend(grey, 1.7 * self.dentine_grey, enamel)
            is_filled = at.chance(0.2 if n else 0.65)
            content = at.scale(2500, 9000) if is_filled else at.between(0, 500)
            for root in tooth:
                height = z - root.apex[2]
                canal = root.off_axis_mm - at.between(0.1, 0.35) - at.between(0.01, 0.06) * height
                end_mm = at.between(-0.6, 2) if is_filled else 0
                beyond_end, beyond_root = end_mm - height, root.shape - 0.7
                limit = np.maximum(beyond_end, beyond_root)
                canal = np.maximum(canal, limit)
                grey = at.blend(grey, content, canal)
                if is_filled:
                    self.fillings.append(canal < at.voxel_mm / 2)
        return grey
