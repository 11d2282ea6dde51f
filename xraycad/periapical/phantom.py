"""A seeded CBCT phantom of a lower jaw with a root-filled tooth and a lesion at its apex.

Shapes are laid out in mm about the lesion: x along the jaw, y toward the cheek, z toward the
crown. Every random field is drawn on a lattice of its own, so one seed gives the same anatomy at
any voxel size and pose.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, special

from xraycad.errors import InputError, check_seed
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.separable import Field, mixed
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.threads import on_one_thread

_FIELD_MM = 30.0
_SOFT_TISSUE, _DENTINE, _FILLING = 40.0, 1500.0, 5000.0


@dataclass(frozen=True)
class JawPhantom:
    """A simulated scan with a known lesion.

    Attributes:
        volume: the scan.
        lesion: the true segmentation.
        clicks: the seeds that a careful user would place.
        diagnosis: "cyst" or "granuloma".
        is_open: whether the lesion breaks through the cortex.
    """

    volume: Volume
    lesion: Mask
    clicks: Seeds
    diagnosis: str
    is_open: bool


@on_one_thread
def jaw_phantom(
    seed: int = 0,
    *,
    diagnosis: str | None = None,
    voxel_mm: ArrayLike = 0.3,
    lesion_scale: float = 1.0,
    pose: Floats | None = None,
    noise_sd: float | None = None,
    visit: int = 0,
) -> JawPhantom:
    """Simulate a CBCT scan of a lower jaw with a periapical lesion.

    The simulated cysts are darker and smoother, and often have a bony rim. The simulated granulomas
    are mottled and have softer edges. These differences were made up for demonstration, and they
    say nothing about real lesions.

    Args:
        seed: the random seed. It decides the anatomy and every value that is not given.
        diagnosis: "cyst" or "granuloma".
        voxel_mm: one voxel size, or three along x, y and z.
        lesion_scale: the relative size of the lesion. At 0 it has healed. The clicks do not change.
        pose: a 4 x 4 rigid transform of the patient, in LPS mm.
        noise_sd: the SD of the noise in grey values. By default it is between 45 and 100.
        visit: another number gives the same jaw with other noise, gain and offset.

    Returns:
        The scan, which is 30 mm wide, with its true segmentation and its clicks.

    Raises:
        InputError: if the seed or the diagnosis is not valid.
    """
    check_seed(seed)
    if diagnosis not in (None, "cyst", "granuloma"):
        raise InputError(f"The diagnosis must be 'cyst' or 'granuloma', not '{diagnosis}'.")
    diagnosis = diagnosis or ("cyst", "granuloma")[seed % 2]
    pose = np.eye(4) if pose is None else pose
    voxel_xyz = np.ones(3) * np.asarray(voxel_mm)
    size_xyz = np.round(_FIELD_MM / voxel_xyz)
    grid = Grid.aligned(
        tuple(size_xyz[::-1]), voxel_xyz, pose[:3, 3] - (size_xyz - 1) / 2 * voxel_xyz
    )
    jaw = _Jaw(grid.moved(np.linalg.inv(pose)), np.random.default_rng([seed, 2015]))
    grey, lesion, full_size = jaw.render(diagnosis == "cyst", lesion_scale)
    scanned = scanned_grey(grey, grid, noise_sd, np.random.default_rng([seed, visit]))
    return JawPhantom(
        Volume(scanned, grid, scanner="XRayCAD phantom"),
        Mask(lesion, grid),
        Seeds.around(Mask(full_size, grid)),
        diagnosis,
        is_open=bool((lesion & (jaw.depth_mm < 0.2)).any()),
    )


def simulated_content(is_cyst: bool, rng: np.random.Generator) -> tuple[float, float]:
    """The mean grey value of a simulated lesion, and the SD of its mottle."""
    mottle = rng.uniform(5, 25) if is_cyst else rng.uniform(25, 55)
    return rng.normal(5 if is_cyst else 85, 25), mottle


def scanned_grey(
    grey: Field, grid: Grid, noise_sd: float | None, rng: np.random.Generator
) -> NDArray[np.int16]:
    """Add blur, correlated noise, and the scanner's own gain and offset."""
    blur_mm, usual_sd = rng.uniform(0.18, 0.32), rng.uniform(45, 100)
    gain, offset = rng.uniform(0.9, 1.1), rng.normal(0, 25)
    noise = ndimage.gaussian_filter(
        rng.standard_normal(grid.shape, np.float32), rng.uniform(0.5, 0.9)
    )
    noise *= (usual_sd if noise_sd is None else noise_sd) / noise.std()
    smoothed = ndimage.gaussian_filter(grey, blur_mm / grid.spacing_mm)
    return np.asarray(np.round(gain * smoothed + offset + noise), np.int16)


class _Jaw:
    """The anatomy, sampled on a grid that is given in the jaw's own frame."""

    def __init__(self, grid: Grid, rng: np.random.Generator) -> None:
        self._grid, self._rng = grid, rng
        self._xyz = x, y, z = grid.offsets_mm((0, 0, 0))
        self._radius_mm = rng.uniform(2.4, 5.6)
        half_width = rng.uniform(6.5, 8.5)
        toward_cheek = half_width - self._radius_mm * rng.uniform(0.55, 2.2)
        across = np.abs(y + max(toward_cheek, 0.0) + 0.008 * x**2) / half_width
        up = np.abs(z + rng.uniform(-1, 2)) / 15
        self.depth_mm = half_width * (1 - np.sqrt(np.hypot(across**2, up**2)))

    def render(
        self, is_cyst: bool, scale: float
    ) -> tuple[Field, NDArray[np.bool_], NDArray[np.bool_]]:
        """Grey values, the lesion, and the lesion as it is at full size."""
        rng = self._rng
        grey = self._bone()
        extent = self._lesion_extent()
        beyond_bulge_mm = -self.depth_mm - rng.uniform(0, 1)
        beyond_mm = np.maximum((extent - scale) * self._radius_mm, beyond_bulge_mm)
        rim = rng.uniform(0, 0.9 if is_cyst else 0.3) * np.exp(-(((beyond_mm - 0.25) / 0.35) ** 2))
        mean, mottle = simulated_content(is_cyst, rng)
        content = mean + mottle * self._noise(0.6)
        softness_mm = 0.05 if is_cyst else rng.uniform(0.05, 0.2)
        if scale:
            grey += rim * special.expit(self.depth_mm / 0.1) * np.clip(1100 - grey, 0, None)
            grey = _blend(grey, content, beyond_mm, softness_mm)
        grey, root = self._teeth(grey)
        grey += 25 * self._noise(8)  # the uneven shading of cone beams
        lesion = (beyond_mm < 0) & (extent < scale) & ~root
        return grey, lesion, (extent < 1) & (beyond_bulge_mm < 0) & ~root

    def _noise(self, grain_mm: float) -> Field:
        """A smooth random field with unit variance."""
        step_mm = grain_mm / 1.2
        side = min(int(2 * _FIELD_MM / step_mm) + 2, 96)
        lattice = self._rng.standard_normal((side,) * 3, np.float32)
        lattice = ndimage.gaussian_filter(lattice, 1.2, mode="wrap")
        lattice, matrix = lattice / lattice.std(), self._grid.kji_to_lps[:3] / step_mm
        if np.count_nonzero(matrix[:, :3]) > np.count_nonzero(steps := matrix[::-1].diagonal()):
            options = {"output_shape": self._grid.shape, "order": 1, "mode": "grid-wrap"}
            return np.asarray(ndimage.affine_transform(lattice, matrix, **options))
        # Without a rotation, the same interpolation is ten times faster one axis at a time.
        weights = []
        for size, step, start in zip(self._grid.shape, steps, matrix[::-1, 3], strict=True):
            apart = (start + step * np.arange(size)[:, None] - np.arange(side)) % side
            weights.append(np.clip(1 - np.minimum(apart, side - apart), 0, None))
        return mixed(lattice.T, weights)

    def _bone(self) -> Field:
        """Cortex around trabeculae and marrow, with a nerve canal, in soft tissue."""
        rng, (_, y, z) = self._rng, self._xyz
        marrow, trabecula = rng.uniform(40, 200), rng.uniform(750, 1100)
        openness = rng.uniform(-0.45, 0.25) + 0.4 * self._noise(1.3)
        grey = _blend(marrow, trabecula, openness - self._noise(rng.uniform(0.26, 0.4)), 0.15)
        canal_mm = np.hypot(y + rng.uniform(0, 3), z + self._radius_mm + rng.uniform(1.8, 6)) - 1.3
        grey = _blend(_blend(grey, trabecula, canal_mm - 0.35), _SOFT_TISSUE, canal_mm)
        grey = _blend(grey, rng.uniform(1300, 1700), self.depth_mm - rng.uniform(1, 2))
        return _blend(grey, _SOFT_TISSUE, self.depth_mm)

    def _lesion_extent(self) -> Field:
        """0 at the centre and 1 on the surface of a dented ellipsoid with a side lobe."""
        rng, xyz = self._rng, np.stack(self._xyz, axis=-1) / np.float32(self._radius_mm)
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(0.75, 1.3, 3)
        body = np.linalg.norm(xyz @ axes.astype(np.float32), axis=-1)
        lobe_at = rng.normal(size=3) * (1, 0.4, 0.7)
        lobe_at *= rng.uniform(0.3, 0.9) / np.linalg.norm(lobe_at)
        lobe = np.linalg.norm(xyz - lobe_at.astype(np.float32), axis=-1) / rng.uniform(0.45, 0.7)
        dents = rng.uniform(0.05, 0.14) * self._noise(0.3 * self._radius_mm)
        return np.asarray(np.minimum(body, lobe) * np.exp(dents))

    def _teeth(self, grey: Field) -> tuple[Field, NDArray[np.bool_]]:
        """Add the treated root, which dips into the lesion, and its two neighbours."""
        rng, (x, y, z) = self._rng, self._xyz
        roots = np.zeros(grey.shape, bool)
        for place in (-1, 1, 0):
            apex_z = self._radius_mm * rng.uniform(0.35, 0.8) + abs(place) * rng.uniform(0, 2)
            height = np.clip(z - apex_z, 0, None)
            lean_x, lean_y = rng.normal(0, 0.08, 2).tolist()
            off_axis = np.hypot(x - 8 * place - lean_x * height, y + (0.1 + lean_y) * height)
            beyond_mm = np.hypot(off_axis, z - apex_z - height) - 0.5 - 0.55 * np.sqrt(height)
            ligament = _blend(grey, np.minimum(grey, 250), beyond_mm - 0.2)
            pulp_mm = np.maximum(off_axis - 0.25 - 0.03 * height, apex_z + 0.3 - z)
            grey = _blend(
                _blend(ligament, _DENTINE, beyond_mm), 200 if place else _FILLING, pulp_mm
            )
            roots |= beyond_mm < 0
        return grey, roots


def _blend(
    around: Field | float, within: Field | float, beyond_mm: Field, softness_mm: float = 0.06
) -> Field:
    """`within` where `beyond_mm` is negative and `around` elsewhere, with a soft edge."""
    share = 0.5 - 0.5 * np.tanh(beyond_mm / np.float32(2 * softness_mm))
    return np.asarray(around + share * np.subtract(within, around, dtype=np.float32), np.float32)
