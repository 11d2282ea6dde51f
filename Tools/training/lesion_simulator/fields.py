"""Random fields and soft shapes on a cubic lattice. A shape is a signed distance in mm."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraycad.imaging.grid import Grid
from xraycad.imaging.separable import Field, Flags, mixed

SIDE = 72
Points = list[Field]  # the x, y and z of every voxel


@dataclass
class Subject:
    """Anatomy with a known answer, before it is scanned.

    Attributes:
        grey: the grey values.
        grid: their positions.
        lesion: the true segmentation. It is empty if there is no lesion.
        site: where a user may expect a lesion, if there is none.
        look_alikes: healthy places that a user may click by mistake. The first is dark marrow.
        parts: what a correction point can add or remove: a lobe, or a neighbour of the lesion.
        earlier: the lesion at an earlier visit.
        fillings: one mask for each object that throws streaks.
    """

    grey: Field
    grid: Grid
    lesion: Flags
    site: Flags | None = None
    look_alikes: list[Flags] = field(default_factory=list)
    parts: list[Flags] = field(default_factory=list)
    earlier: Flags | None = None
    fillings: list[Flags] = field(default_factory=list)


class Lattice:
    """The voxels of one subject, with the random numbers that fill them."""

    def __init__(self, rng: np.random.Generator, voxel_mm: float, side: int = SIDE) -> None:
        self.rng, self.voxel_mm, self.side = rng, voxel_mm, side
        self.grid = Grid.aligned((side,) * 3, voxel_mm, (-(side - 1) / 2 * voxel_mm,) * 3)

    def between(self, low: float, high: float) -> float:
        """A uniform random number."""
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """A random number whose logarithm is uniform."""
        return log_uniform(self.rng, low, high)

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return bool(self.rng.random() < probability)

    def direction(self) -> Field:
        """A random unit vector."""
        vector = self.rng.standard_normal(3, np.float32)
        return vector / np.linalg.norm(vector)

    def noise(self, grain_mm: float, stretch: float = 1.3) -> Field:
        """A smooth random field with unit variance, whose grain differs between the axes."""
        sigmas = [grain_mm / self.voxel_mm * self.scale(1 / stretch, stretch) for _ in range(3)]
        return smooth_noise(self.rng, self.grid.shape, sigmas)

    def points(self, rotation: Rotation, origin_mm: ArrayLike = (0, 0, 0)) -> Points:
        """The voxels in a turned frame, in which the middle of the lattice is at `origin_mm`."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), origin_mm
        return self.grid.moved(matrix).offsets_mm((0, 0, 0))

    def blend(
        self, around: Field | float, within: Field | float, shape: Field, softness_mm: float = 0
    ) -> Field:
        """`within` inside the shape and `around` outside it. An edge is at least a voxel wide."""
        share = np.clip(0.5 - shape / np.float32(max(softness_mm, self.voxel_mm)), 0, 1)
        return around + share * np.subtract(within, around, dtype=np.float32)

    def ellipsoid(self, xyz: Points, at: ArrayLike, radius_mm: float, stretch: float) -> Field:
        """An ellipsoid that points in any direction."""
        radii = np.array([self.scale(1 / stretch, stretch) for _ in range(3)])
        rows = Rotation.random(rng=self.rng).as_matrix() / radii[:, None]
        squares = np.float32(0)
        for (a, b, c), offset in zip(rows.tolist(), (rows @ at).tolist(), strict=True):
            squares = squares + np.square(a * xyz[0] + b * xyz[1] + c * xyz[2] - offset)
        return np.asarray(np.sqrt(squares) - np.float32(radius_mm))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A random number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigmas: list[float]) -> Field:
    """Gaussian noise with unit variance, smoothed by this many voxels along each axis."""
    matrices = []
    for size, sigma in zip(shape, sigmas, strict=True):
        step = max(1, 1.3 * sigma)
        knots = np.arange(-2 * step, size + 2 * step, step)
        squares = np.square((np.arange(size)[:, None] - knots) / max(sigma, 0.2))
        weights = np.where(squares < 25, np.exp(-squares / 2), 0)
        matrices.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return mixed(rng.standard_normal([m.shape[1] for m in matrices], np.float32), matrices)


def length(*components: Field) -> Field:
    """The length of a vector at each voxel."""
    return np.asarray(np.sqrt(sum(np.square(component) for component in components)))


def merged(first: Field, second: Field, fillet_mm: float) -> Field:
    """The union of two shapes, rounded where they meet."""
    overlap = np.maximum(fillet_mm - np.abs(first - second), 0)
    return np.minimum(first, second) - overlap * overlap / np.float32(4 * fillet_mm)


def largest_piece(flags: Flags) -> Flags:
    """The largest connected piece, if there is any."""
    pieces, count = ndimage.label(flags)
    if count < 2:
        return flags
    return pieces == 1 + np.bincount(pieces[flags])[1:].argmax()
