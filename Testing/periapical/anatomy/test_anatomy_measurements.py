import weakref
from dataclasses import astuple
from functools import cache

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraycad import Grid, Volume
from xraycad.errors import InputError
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.volume import Mask
from xraycad.periapical.anatomy.measurements import Anatomy
from xraycad.periapical.anatomy.surroundings import REACH_MM, Surroundings
from xraycad.periapical.features import largest_diameter_mm

RADII_MM = 4.0, 2.5, 3.0  # along, across and up the jaw


def centred_grid(width_mm, voxel_mm):
    counts = np.round(width_mm / (np.ones(3) * voxel_mm))
    return Grid.aligned(tuple(counts[::-1]), voxel_mm, -(counts - 1) / 2 * voxel_mm)


@cache
def jaw(plate_mm=1.0, voxel_mm=0.3, outside=0, canal=False):
    """A straight jaw along x, with roots, whose buccal surface is `plate_mm` from the lesion."""
    grid = centred_grid(24, voxel_mm)
    x, y, z = grid.offsets_mm((0, 0, 0))

    def inside(beyond_mm):
        return np.clip(0.5 - beyond_mm / grid.finest_mm, 0, 1)

    body = np.maximum(y - RADII_MM[1] - plate_mm, -6 - y)
    extent = np.sqrt(sum((a / r) ** 2 for a, r in zip((x, y, z), RADII_MM, strict=True)))
    off_axis = np.hypot(np.abs(np.abs(x) - 3.5) - 3.5, y + 1)
    grey = np.full(grid.shape, outside, np.float32)
    for value, shape in (
        (1500, body),
        (500, body + 1.2),
        (0, np.hypot(y + 1, z + 4.2) - 1.5 if canal else 9),
        (1500, np.maximum(off_axis - 1.5, 3.5 - z)),
        (6000, np.maximum(off_axis - 0.4, 3.5 - z)),
    ):
        grey += (value - grey) * inside(shape)
    grey *= 1 - inside((extent - 1) * RADII_MM[1])
    grey = ndimage.gaussian_filter(grey, 0.18 / grid.spacing_mm)
    grey += 30 * np.random.default_rng(0).standard_normal(grid.shape, np.float32)
    return Volume(grey, grid), Mask((extent < 1) & (body < 0), grid)


def measured(volume, mask, direction=None):
    return Anatomy.of(Surroundings.read(volume, mask), mask, direction)


def lengths(found):
    return found.buccolingual_mm, found.mesiodistal_mm, found.diagonal_mm, found.thinnest_plate_mm


def moved(volume, mask, rotation):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, (40, -7, 300)
    grid = volume.grid.moved(pose)
    return Volume(volume.voxels, grid), Mask(mask.voxels, grid)


@pytest.mark.parametrize("voxel_mm", [0.2, 0.3, 0.4, (0.25, 0.25, 0.6)])
def test_extents_and_plate_of_an_ellipsoid(voxel_mm):
    volume, mask = jaw(voxel_mm=voxel_mm)
    found = measured(volume, mask)
    assert lengths(found)[:3] == pytest.approx((5, 8, 8), abs=1.5 * volume.grid.finest_mm)
    assert found.thinnest_plate_mm == pytest.approx(1, abs=0.2)
    assert found.mesiodistal_lps == pytest.approx((1, 0, 0), abs=0.03)
    assert (found.direction_source, found.perforation) == ("jaw", False)
    assert found.largest_mm == max(lengths(found)[:3]) <= largest_diameter_mm(mask) + 1e-5


@pytest.mark.parametrize("plate_mm", [0.5, 2.5])
def test_thin_and_thick_plates(plate_mm):
    assert measured(*jaw(plate_mm)).thinnest_plate_mm == pytest.approx(plate_mm, abs=0.2)


def test_a_hole_is_a_perforation():
    found = measured(*jaw(-0.7))
    assert (found.perforation, found.thinnest_plate_mm) == (True, 0)


@pytest.mark.parametrize("case", [{"plate_mm": 0.0}, {"plate_mm": 0.25, "outside": -1000}])
def test_a_plate_too_faint_to_see_is_unknown(case):
    found = measured(*jaw(**case))
    assert (found.perforation, found.thinnest_plate_mm) == (None, None)


def test_the_canal_is_not_the_outside():
    assert measured(*jaw(canal=True)).thinnest_plate_mm == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("iterations", [1, -1])
def test_surroundings_serve_another_threshold(iterations):
    volume, mask = jaw(0.5)
    change = ndimage.binary_dilation if iterations > 0 else ndimage.binary_erosion
    found = Anatomy.of(Surroundings.read(volume, mask), Mask(change(mask.voxels), mask.grid))
    assert found.thinnest_plate_mm == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("degrees", [30, 115])
def test_the_direction_turns_with_the_head(degrees):
    volume, mask = jaw()
    rotation = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    turned, turned_mask = moved(volume, mask, rotation)
    grid = centred_grid(18, 0.3).moved(np.vstack([np.c_[np.eye(3), (40, -7, 300)], [0, 0, 0, 1]]))
    resampled = Volume(turned.grid.resample(turned.voxels, grid, order=1), grid)
    for found in (measured(turned, turned_mask), measured(resampled, turned_mask.on(grid))):
        assert abs(rotation[:, 0] @ found.mesiodistal_lps) > np.cos(np.radians(5))
        assert lengths(found) == pytest.approx((5, 8, 8, 1), abs=0.35)


@pytest.mark.parametrize("axis", ["x", "y"])
def test_a_head_on_its_side_has_no_direction(axis):
    rotation = Rotation.from_euler(axis, 90, degrees=True).as_matrix()
    found = measured(*moved(*jaw(), rotation))
    assert found.mesiodistal_lps is None
    assert found.thinnest_plate_mm == pytest.approx(1, abs=0.2)


def test_flips_gain_and_offset_change_nothing():
    volume, mask = jaw()
    expected = pytest.approx(lengths(measured(volume, mask)), abs=0.03)
    for flip in ([-1, 1, 1], [1, 1, -1]):
        assert lengths(measured(*moved(volume, mask, np.diag(flip)))) == expected
    assert lengths(measured(Volume(volume.voxels * 0.01 + 500, volume.grid), mask)) == expected


def test_the_diagonal_lies_within_one_slice():
    grid = centred_grid(14, 0.2)
    points = np.stack(grid.offsets_mm((0, 0, 0)), axis=-1)
    for toward, expected_mm in (((1, 0, 1), 12), ((1, 1, 1), 3.4)):
        axis = np.array(toward) / np.linalg.norm(toward)
        along = points @ axis
        mask = Mask((along / 6) ** 2 + (points**2).sum(axis=-1) - along**2 < 1, grid)
        found = Anatomy.of(Surroundings(None), mask, (1, 0, 0))
        assert found.diagonal_mm == pytest.approx(expected_mm, abs=0.4)


def test_the_users_direction_is_used():
    found = measured(*jaw(), direction=(0, -5, 0))
    assert (found.direction_source, found.mesiodistal_lps) == ("user", (0, -1, 0))
    assert lengths(found)[:2] == pytest.approx((8, 5), abs=0.45)


@pytest.mark.parametrize("direction", [(1, 0), "x", (1, np.nan, 0), (0, 0, 0), (0.01, 0, -2)])
def test_a_bad_direction_is_refused(direction):
    with pytest.raises(InputError, match="mesiodistal direction must"):
        measured(*jaw(), direction=direction)


def test_an_empty_mask_is_refused():
    volume, mask = jaw()
    with pytest.raises(InputError, match="empty"):
        measured(volume, Mask(np.zeros_like(mask.voxels), mask.grid))


def assert_unknown(found):
    assert astuple(found) == (None, None, found.largest_mm, None, "", None, None)
    assert found.largest_mm == pytest.approx(8, abs=0.3)


@pytest.mark.parametrize("kind", ["uniform", "noise", "NaN", "solid bone"])
def test_a_scan_without_a_jaw_gives_unknowns(kind):
    volume, mask = jaw()
    noise = np.random.default_rng(0).normal(size=mask.grid.shape)
    grey = {"uniform": 0 * noise, "noise": noise, "NaN": np.nan * noise}.get(kind)
    grey = noise + 100 * ~mask.voxels if grey is None else grey
    assert_unknown(measured(Volume(grey, volume.grid), mask))


@pytest.mark.parametrize("padded", [False, True])
def test_the_edge_of_the_field_of_view_is_not_the_outside(padded):
    volume, mask = jaw(2.5)
    cut = volume.cropped(np.s_[0:80, 0:51, 0:80])  # 0.8 mm from the lesion
    if padded:
        cut = Volume(
            np.pad(cut.voxels, [(0, 0), (0, 29), (0, 0)], constant_values=-1000), mask.grid
        )
    assert measured(cut, mask).perforation is None


def test_a_mask_in_soft_tissue_has_no_plate():
    volume, _ = jaw()
    mask = Mask(volume.grid.distance_mm((0, 6.5, 0)) < 2, volume.grid)
    assert measured(volume, mask).perforation is None


def test_a_damaged_slice_gives_unknowns():
    class Damaged:
        def __getitem__(self, box):
            raise InputError("A slice is damaged.")

    _, mask = jaw()
    assert_unknown(measured(Volume(Damaged(), mask.grid), mask))


def test_nothing_beyond_the_reach_is_used_or_kept():
    small, mask = jaw(voxel_mm=0.4)
    voxels = np.pad(small.voxels, 20, "reflect")
    volume = Volume(voxels, centred_grid(40, 0.4))
    extent = mask.grid.cropped(bounding_box(mask.voxels)).corners_lps()
    cropped = volume.cropped(volume.grid.box_around(extent, REACH_MM))
    surroundings, reference = Surroundings.read(volume, mask), weakref.ref(voxels)
    del voxels, volume
    assert reference() is None
    expected = lengths(measured(cropped, mask))
    assert lengths(Anatomy.of(surroundings, mask)) == pytest.approx(expected, abs=1e-6)


def test_very_fine_voxels_are_merged_in_place():
    volume, mask = jaw(voxel_mm=0.2)
    fine = volume.voxels.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    scan = Surroundings.read(Volume(fine, centred_grid(24, 0.1)), mask).scan
    assert scan.grid.kji_to_lps == pytest.approx(volume.grid.kji_to_lps)
    assert np.allclose(scan.voxels, volume.voxels, atol=1e-2)
