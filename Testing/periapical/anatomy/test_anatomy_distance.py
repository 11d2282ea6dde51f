import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from xraycad import Grid
from xraycad.errors import InputError
from xraycad.imaging.volume import Mask
from xraycad.periapical.anatomy.distance import distance_mm


def ball(center, radius_mm, voxel_mm=0.3, seed=0):
    """A ball on a grid with a random rotation and offset."""
    rng, side = np.random.default_rng(seed), int(2 * radius_mm / voxel_mm) + 4
    steps = voxel_mm * Rotation.random(random_state=rng).as_matrix()
    origin = center - (side / 2 - rng.random(3)) @ steps
    grid = Grid.from_axes((side,) * 3, steps, origin)
    return Mask(grid.distance_mm(center) < radius_mm, grid)


def block(*box):
    voxels = np.zeros((30, 30, 30), bool)
    voxels[box] = True
    return Mask(voxels, Grid.aligned(voxels.shape, (0.2, 0.3, 0.5)))


@pytest.mark.parametrize("voxel_mm", [0.2, 0.4])
@pytest.mark.parametrize("gap_mm", [1, 30])
def test_the_gap_between_balls_is_unbiased(voxel_mm, gap_mm):
    pairs = [
        (ball((0, 0, 0), 3, voxel_mm, n), ball((7 + gap_mm, 0, 0), 4, 0.3, 9 + n)) for n in range(6)
    ]
    errors_mm = np.array([distance_mm(*pair) for pair in pairs]) - gap_mm
    assert abs(errors_mm.mean()) < 0.06
    assert np.abs(errors_mm).max() < 0.15
    assert distance_mm(*pairs[0][::-1]) == pytest.approx(errors_mm[0] + gap_mm, abs=0.01)


def test_flat_faces_are_measured_between_the_voxels():
    first = block(*np.s_[2:12, 2:12, 2:12])
    assert distance_mm(first, block(*np.s_[16:26, 2:12, 2:12])) == pytest.approx(2, abs=0.02)
    assert distance_mm(first, block(*np.s_[2:12, 2:12, 16:26])) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    "box", [np.s_[12:20, 2:12, 2:12], np.s_[12:20, 12:20, 12:20], np.s_[5:8, 5:8, 5:8], np.s_[:,]]
)
def test_masks_that_touch_or_overlap_are_zero_apart(box):
    assert distance_mm(block(*np.s_[2:12, 2:12, 2:12]), block(*box)) == 0


def test_single_voxels_and_a_nearer_piece_beyond_the_first_box():
    other = block(*np.s_[5:6, 11:12, 14:15])  # 2.55 mm away, in a corner of the first box
    other.voxels[5, 5, 17] = True  # 2.4 mm away, outside that box
    assert distance_mm(block(5, 5, 5), other) == pytest.approx(2.3, abs=0.1)


def test_an_empty_mask_is_refused():
    for pair in ((block(0, 0, 0), block(slice(0))), (block(slice(0)), block(0, 0, 0))):
        with pytest.raises(InputError, match="empty"):
            distance_mm(*pair)
