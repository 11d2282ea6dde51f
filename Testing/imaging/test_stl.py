"""The mesh of any mask is closed, and has the mask's volume."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xraycad import Grid, Mask
from xraycad.imaging.formats.stl import stl_bytes


def corners_of(mask):
    content = stl_bytes(mask, "A title")
    triangles = np.frombuffer(content[84:], [("values", "<f4", (4, 3)), ("", "<u2")])["values"]
    assert int.from_bytes(content[80:84], "little") == len(triangles)
    return triangles[:, 1:].astype(float), triangles[:, 0]


@given(st.integers(0, 999), st.sampled_from([0, 0.2, 0.5, 0.9, 1]), st.sampled_from([-1, 1]))
def test_each_edge_has_one_face_on_either_side(seed, density, hand):
    voxels = np.random.default_rng(seed).random((5, 6, 7)) < density
    voxels[2, 2, 2] = True
    grid = Grid.from_axes(
        voxels.shape, [[0, 0.1, 0.5 * hand], [0, 0.2, 0], [0.1, 0, 0]], [90, -5, 300]
    )
    corners, _ = corners_of(mask := Mask(voxels, grid))
    faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = [(face[n - 1], face[n]) for face in faces.tolist() for n in range(3)]
    assert len(set(edges)) == len(edges)
    assert set(edges) == {edge[::-1] for edge in edges}
    assert np.linalg.det(corners - corners[0, 0]).sum() / 6 == pytest.approx(
        mask.volume_mm3, rel=0.002
    )


def test_a_ball_is_round():
    grid = Grid.aligned((40, 40, 40), 0.25, (-5, -5, -5))
    corners, normals = corners_of(Mask(grid.distance_mm((0, 0, 0)) < 4, grid))
    assert np.abs(np.linalg.norm(corners, axis=2) - 4).max() < 0.25 / 2
    assert np.mean(np.sum(normals * corners.mean(axis=1), axis=1) / 4) > 0.95
