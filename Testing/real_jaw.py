"""Test cases from one real dental CBCT without lesions, with cavities inserted at its apices.

The folder holds the slices DCM0.jpeg to DCM449.jpeg, from the top of the head down. Positions are
voxel indices (k, j, i). They are model-labelled, from pictures of the scan.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesion_cases import Known
from user_clicks import valid
from xraycad import Grid, Volume
from xraycad.imaging.volume import Mask
from xraycad.periapical import Seeds

VOXEL_MM = 0.2  # nominal, as the JPEG files do not state it
GRID = Grid.from_axes((450, 600, 600), VOXEL_MM * np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]]), 0)
OUTCOMES = ("unchanged", "smaller", "cap", "healed")
AIR_GREY, BONE_GREY = 28, 57  # air is darker than the first, and bone brighter than the second
EDGE_BLUR_VOXELS = 0.8  # the sigma of the edge of the mandible's cortex
CROP_VOXELS, WORK_VOXELS = 175, 96


class Site(NamedTuple):
    """A root: its apex, and its oval cross-section in an axial slice nearer to the crown."""

    name: str  # the tooth's FDI number
    apex_kji: tuple[int, int, int]
    section_kji: tuple[int, int, int]
    radii_voxels: tuple[float, float]
    degrees: float  # the direction of the first radius, from +j towards +i


class Lookalike(NamedTuple):
    """A dark place that is no lesion, with the radii that a user might give it."""

    name: str
    center_kji: tuple[int, int, int]
    inner_mm: float
    outer_mm: float

    @property
    def clicks(self):
        return Seeds.of(GRID.to_lps(self.center_kji), self.inner_mm, self.outer_mm)


SITES = (
    Site("11", (122, 126, 279), (141, 109, 279), (17, 12), 0),
    Site("21", (124, 125, 318), (141, 109, 318), (17, 12), 0),
    Site("12", (123, 136, 253), (141, 118, 250), (16, 10), 15),
    Site("22", (124, 130, 346), (141, 113, 347), (16, 10), -10),
    Site("13", (106, 148, 221), (141, 129, 219), (18, 12), 30),
    Site("23", (108, 144, 383), (141, 125, 380), (17, 12), -30),
    Site("14", (124, 167, 205), (141, 161, 210), (15, 7), 55),
    Site("24", (125, 157, 400), (141, 151, 394), (14, 9), -50),
    Site("15", (129, 186, 193), (141, 186, 197), (12, 8), 60),
    Site("25", (127, 180, 411), (141, 180, 409), (12, 9), -80),
    Site("16 mesiobuccal", (136, 211, 166), (150, 208, 169), (15, 7), 70),
    Site("16 distobuccal", (138, 229, 160), (150, 229, 163), (12, 6.5), 90),
    Site("16 palatal", (127, 235, 206), (150, 231, 200), (10, 9), 0),
    Site("26 mesiobuccal", (138, 200, 434), (150, 197, 429), (14, 7), -70),
    Site("26 distobuccal", (141, 217, 441), (150, 217, 437), (10, 7), 90),
    Site("26 palatal", (134, 228, 400), (150, 222, 399), (10, 9), 0),
    Site("41", (292, 108, 280), (280, 101, 280), (12, 6), 0),
    Site("31", (291, 107, 302), (280, 101, 302), (12, 6), 0),
    Site("42", (297, 113, 261), (280, 107, 259), (13, 6), 15),
    Site("32", (297, 109, 324), (280, 102, 324), (13, 6), -10),
    Site("43", (304, 130, 238), (280, 119, 232), (15, 10), 35),
    Site("33", (310, 124, 347), (280, 115, 350), (15, 10), -35),
    Site("44", (299, 147, 215), (280, 142, 214), (11, 7.5), 45),
    Site("34", (308, 143, 373), (280, 131, 370), (13, 8), -40),
    Site("45", (306, 170, 195), (280, 166, 195), (12, 9), 45),
    Site("35", (306, 165, 398), (280, 160, 395), (12, 10), -45),
    Site("46 mesial", (305, 210, 170), (280, 204, 177), (19, 7.5), 85),
    Site("46 distal", (298, 239, 171), (280, 234, 176), (15, 7.5), 85),
    Site("37", (297, 261, 430), (280, 257, 428), (18, 14), 45),
)
LOOKALIKES = (
    Lookalike("socket of 47", (283, 268, 165), 1.5, 7.0),
    Lookalike("socket of 36", (288, 197, 415), 1.2, 6.5),
    Lookalike("incisive canal, middle", (122, 163, 304), 1.0, 4.5),
    Lookalike("incisive canal, low", (134, 154, 302), 1.0, 4.5),
    Lookalike("right mental foramen", (327, 162, 179), 0.6, 3.5),
    Lookalike("left mental foramen", (329, 155, 413), 0.6, 3.5),
    Lookalike("left mandibular canal, first molar", (343, 215, 426), 0.7, 3.5),
    Lookalike("left mandibular canal, second molar", (333, 255, 440), 0.7, 3.5),
    Lookalike("right mandibular canal", (333, 255, 162), 0.7, 3.5),
    Lookalike("left sinus, air", (128, 232, 432), 2.0, 9.0),
    Lookalike("right sinus, thick mucosa", (120, 232, 185), 1.5, 7.0),
)


@cache
def whole_scan(folder):
    """The whole scan, read once for each folder."""
    voxels = np.empty(GRID.shape, np.uint8)
    for k in range(len(voxels)):
        with Image.open(Path(folder, f"DCM{k}.jpeg")) as picture:
            voxels[k] = picture.convert("L")
    voxels.flags.writeable = False
    return Volume(voxels, GRID)


def cavity(folder, seed):
    """A crop with an irregular cavity at one apex."""
    hole = _Cavity(folder, seed)
    return hole.case(hole.voxels)


def untouched(folder, seed):
    """The crop and the clicks of `cavity`, with the real bone."""
    hole = _Cavity(folder, seed)
    return hole.case(np.zeros_like(hole.voxels))


def real_visits(folder, seed, outcome):
    """Two visits, and the 4 x 4 LPS transform from the first to the second.

    The first cavity has at least 30 mm³. A healed second visit keeps the moved clicks.
    """
    if outcome not in OUTCOMES:
        raise ValueError(f"The outcome must be one of {OUTCOMES}.")
    hole, rng = _Cavity(folder, seed, least_mm3=30), np.random.default_rng([seed, 4202])
    first, remnant = hole.case(hole.voxels), hole.remnant(outcome, rng)
    axis, shift = Rotation.random(2, rng).apply([1, 0, 0])
    pose, apex = np.eye(4), GRID.to_lps(hole.site.apex_kji)
    pose[:3, :3] = Rotation.from_rotvec(rng.uniform(2, 8) * axis, degrees=True).as_matrix()
    pose[:3, 3] = apex - pose[:3, :3] @ apex + rng.uniform(1, 4) * shift

    # The wider crop keeps the corners of the moved one filled with real anatomy.
    wide, grid = hole.scan(remnant, CROP_VOXELS + 76), first.volume.grid
    grey = wide.grid.moved(pose).resample(wide.voxels, grid, order=1)
    # Linear interpolation blurs, and a second scan would be as sharp as the first.
    grey += 0.5 * (grey - ndimage.gaussian_filter(grey, 0.8))
    noise = ndimage.gaussian_filter(rng.standard_normal(grid.shape, np.float32), 0.8)
    grey += noise * (rng.uniform(0.7, 1.5) / noise.std())
    grey = grey * rng.uniform(0.8, 1.25) + rng.uniform(-8, 8)
    share = hole.grid.moved(pose).resample(remnant.astype(np.float32), grid, order=1)
    truth = Mask(_largest(share > 0.5), grid)
    center = first.clicks.center_lps
    clicks = first.clicks.perturbed(pose[:3, :3] @ center + pose[:3, 3] - center, 1, 1)
    if remnant.any():
        clicks = valid(Seeds.around(truth), grid)
    return first, Known(Volume(grey, grid), truth, clicks), pose


class _Cavity:
    """The shape and the contents of a cavity, in a small box around its site."""

    def __init__(self, folder, seed, least_mm3=5):
        rng = np.random.default_rng([seed, 4201])
        self.whole, self.site = whole_scan(folder), SITES[seed % len(SITES)]
        self.box = _box(self.site.apex_kji, WORK_VOXELS)
        self.grid, real = GRID.cropped(self.box), self.whole.source[self.box].astype(np.float32)
        smooth = ndimage.gaussian_filter(real, 1)
        bone = _bone(smooth)
        self.from_root_mm = ndimage.distance_transform_edt(~_roots(self.box), VOXEL_MM)
        self.outside = ~bone & (smooth > AIR_GREY + 6)
        allowed = bone & (self.from_root_mm > 0)
        self.voxels = self._shape(rng, allowed, ndimage.gaussian_filter(1.0 * bone, 8), least_mm3)

        # The grey comes from soft tissue nearby, as it varies across the scan.
        soft = ~ndimage.binary_dilation(bone | (smooth < AIR_GREY), iterations=4)
        # The texture comes from the tongue, which is uniform but for the scan's noise.
        corner = np.array([284, 205, 245]) + rng.integers(0, 12, 3)
        tongue = self.whole.source[_box(corner + WORK_VOXELS // 2, WORK_VOXELS)].astype(np.float32)
        self.filling = np.median(smooth[soft]) + tongue - ndimage.gaussian_filter(tongue, 5)

    def _shape(self, rng, allowed, bone_share, least_mm3):
        apex = GRID.to_lps(self.site.apex_kji)
        onwards = apex - GRID.to_lps(self.site.section_kji)
        onwards /= np.linalg.norm(onwards)
        # A lesion spreads where there is bone, so it leans away from the cheek and the sinus.
        middle = WORK_VOXELS // 2
        slope = np.gradient(bone_share[(slice(middle - 1, middle + 2),) * 3])
        inwards = 20 * np.array([part[1, 1, 1] for part in slope]) @ GRID.kji_to_lps[:3, :3].T
        lumps = ndimage.gaussian_filter(rng.standard_normal(allowed.shape, np.float32), 4)
        lumps *= rng.uniform(0.05, 0.11) / lumps.std()
        lean = rng.uniform(0.15, 0.5) * onwards + 0.6 * inwards / VOXEL_MM + rng.normal(0, 0.1, 3)
        lean /= max(np.linalg.norm(lean) / 0.6, 1)
        stretch = rng.uniform(0.85, 1.15, 3)
        for radius_mm in np.arange(rng.uniform(1.5, 5), 7, 0.2):
            offsets = np.array(self.grid.offsets_mm(apex + radius_mm * lean))
            extent = np.linalg.norm(offsets / stretch[:, None, None, None], axis=0) / radius_mm
            voxels = ndimage.gaussian_filter(1.0 * ((extent + lumps < 1) & allowed), 1) > 0.5
            voxels = _largest(voxels & allowed)
            if voxels.sum() * GRID.voxel_mm3 >= least_mm3:
                return voxels
        raise RuntimeError(f"There is too little bone at tooth {self.site.name}.")

    def remnant(self, outcome, rng):
        """What is left after bone has filled the cavity from its periphery."""
        if outcome in ("unchanged", "healed"):
            return self.voxels & (outcome == "unchanged")
        from_apex_mm = self.grid.distance_mm(GRID.to_lps(self.site.apex_kji))
        if outcome == "cap":
            order, wanted = from_apex_mm + self.from_root_mm, rng.uniform(4, 12) / GRID.voxel_mm3
        else:
            order = from_apex_mm - 4 * ndimage.gaussian_filter(1.0 * self.voxels, 4)
            wanted = rng.uniform(0.18, 0.58) * self.voxels.sum()
        return _largest(self.voxels & (order < np.sort(order[self.voxels])[int(wanted)]))

    def scan(self, voxels, side):
        box = _box(self.site.apex_kji, side)
        grey = self.whole.source[box].astype(np.float32)
        pairs = zip(self.box, box, strict=True)
        part = grey[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)]
        # Where the cortex is perforated its blur must go too, or a faint line would remain.
        voxels = voxels | (ndimage.binary_dilation(voxels, iterations=3) & self.outside)
        share = ndimage.gaussian_filter(voxels.astype(np.float32), EDGE_BLUR_VOXELS)
        part[:] = np.rint(part + share * (self.filling - part))
        return Volume(grey, GRID.cropped(box))

    def case(self, voxels):
        volume = self.scan(voxels, CROP_VOXELS)
        clicks = valid(Seeds.around(Mask(self.voxels, self.grid)), volume.grid)
        return Known(volume, Mask(voxels, self.grid).on(volume.grid), clicks)


def _box(center_kji, side):
    starts = np.clip(np.subtract(center_kji, side // 2), 0, np.subtract(GRID.shape, side))
    return tuple(slice(int(start), int(start) + side) for start in starts)


def _largest(voxels):
    pieces, found = ndimage.label(voxels)
    return pieces == 1 + np.bincount(pieces.ravel())[1:].argmax() if found else voxels


def _bone(smooth):
    """The jaw with its marrow: a closing of the bright voxels, less the air and its lining."""
    reach_voxels = 9
    grown = ndimage.distance_transform_edt(smooth < BONE_GREY) <= reach_voxels
    closed = ndimage.distance_transform_edt(ndimage.binary_fill_holes(grown)) > reach_voxels
    lining = ndimage.binary_dilation(smooth < AIR_GREY, iterations=4) & (smooth < BONE_GREY)
    return closed & ~lining


def _roots(box):
    """Every listed root, as an oval paraboloid. A threshold cannot tell dentine from bone here."""
    k, j, i = np.ogrid[box]
    roots = np.zeros([part.stop - part.start for part in box], bool)
    for _, apex, section, radii, degrees in SITES:
        if abs(apex[0] - k.mean()) > 80 or np.hypot(apex[1] - j.mean(), apex[2] - i.mean()) > 80:
            continue
        along = (k - apex[0]) / (section[0] - apex[0])
        dj, di = (x - apex[n] - along * (section[n] - apex[n]) for n, x in ((1, j), (2, i)))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        oval = ((dj * cos + di * sin) / radii[0]) ** 2 + ((di * cos - dj * sin) / radii[1]) ** 2
        roots |= oval < np.clip(along, 0, 1.2) ** 0.75
    return roots
