"""The surface of a mask as a closed mesh, in a binary STL file."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import brentq

from xraycad.imaging.grid import Floats
from xraycad.imaging.volume import Mask

_SMOOTHING_VOXELS = 0.8
_TITLE_BYTES = 80
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
_CUBE = np.array(list(product((0, 1), repeat=3)))


def stl_bytes(mask: Mask, title: str) -> bytes:
    """A mask that is not empty as a binary STL file in LPS mm, with a title of 80 characters."""
    vertices_lps, faces = closed_surface(mask)
    triangles = np.zeros(len(faces), _TRIANGLE)
    triangles["corners"] = corners = vertices_lps[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    header = title.encode().ljust(_TITLE_BYTES)[:_TITLE_BYTES]
    return header + len(faces).to_bytes(4, "little") + triangles.tobytes()


def closed_surface(mask: Mask) -> tuple[Floats, NDArray[np.intp]]:
    """Triangulate a mask by marching tetrahedra, which leaves no hole and no branching edge.

    The surface encloses the centres of exactly the mask's voxels. It follows a level of the
    smoothed mask, and that level is chosen so that the mesh has the mask's volume.

    Returns:
        The (n, 3) vertices in LPS mm, and the (m, 3) vertex numbers of the faces. Each face runs
        anticlockwise when it is seen from outside.
    """
    voxels = np.pad(np.asarray(mask.voxels, bool), 1)
    crossings = _crossings(voxels)
    edges, faces = np.unique(
        crossings[..., 0] * voxels.size + crossings[..., 1], return_inverse=True
    )
    inner, outer = np.divmod(edges, voxels.size)
    share = ndimage.gaussian_filter(voxels.astype(np.float32), _SMOOTHING_VOXELS).ravel()
    here, drop = share[inner].astype(float), np.maximum(share[inner] - share[outer], 0.05)
    start, end = (np.array(np.unravel_index(at, voxels.shape)) - 1 for at in (inner, outer))

    def vertices_at(level: float) -> Floats:
        return start + np.clip((here - level) / drop, 0.1, 0.9) * (end - start)

    def excess_voxels(level: float) -> float:
        k, j, i = vertices_at(level)[:, faces.T]
        areas = ((j[1] - j[0]) * (i[2] - i[0]) - (i[1] - i[0]) * (j[2] - j[0])) / 2
        return float(areas @ k.mean(axis=0)) - np.count_nonzero(voxels)

    level = brentq(excess_voxels, -1, 2, xtol=1e-4)
    if np.linalg.det(mask.grid.kji_to_lps) < 0:
        faces = faces[:, ::-1]
    return mask.grid.to_lps(vertices_at(level).T), faces


def _crossings(voxels: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each corner of each face, the flat indices of the voxels inside and outside of it."""
    offsets = np.ravel_multi_index(tuple(_CUBE.T), voxels.shape)
    flat = voxels.ravel().view(np.uint8)
    cases = np.zeros(voxels.size - offsets[-1], np.uint8)
    for bit, offset in enumerate(offsets):
        cases |= flat[offset : offset + len(cases)] << bit
    cubes = np.flatnonzero((cases != 0) & (cases != 255))
    cases = cases[cubes]
    return np.concatenate(
        [
            (cubes[cases == case, None, None, None] + offsets[_faces_in(case)]).reshape(-1, 3, 2)
            for case in np.unique(cases).tolist()
        ]
    )


@cache
def _faces_in(case: int) -> NDArray[np.intp]:
    """The faces in a cube whose corners inside are the bits of `case`, as pairs of corners."""
    faces = []
    # Six tetrahedra around one diagonal fit those of the neighbouring cubes.
    for first, second, _ in permutations((1, 2, 4)):
        corners = 0, first, first + second, 7
        inside = [corner for corner in corners if case >> corner & 1]
        for face in _cut(inside, [corner for corner in corners if corner not in inside]):
            a, b, c = ends = _CUBE[np.array(face)].sum(axis=1)
            outwards = ends[0] - 2 * _CUBE[face[0][0]]
            faces.append(face if np.cross(b - a, c - a) @ outwards > 0 else face[::-1])
    return np.array(faces)


def _cut(inside: list[int], outside: list[int]) -> Iterator[list[tuple[int, int]]]:
    """The one or two triangles that separate the corners of a tetrahedron."""
    edges = list(product(inside, outside))
    if edges:
        yield edges[:3]
    if len(edges) == 4:
        yield edges[1:]
