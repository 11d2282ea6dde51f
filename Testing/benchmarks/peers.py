"""Other ways from the same clicks to a mask. Each gives flags on the grid of `seeded`'s scan."""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.sparse.linalg import lobpcg

from references import grid_adjacency


def seeded(volume, clicks):
    """The outer sphere's box, and its labels."""
    scan = volume.cropped(clicks.box_in(volume.grid))
    return scan, seed_labels(scan.grid, clicks)


def seed_labels(grid, clicks):
    """1 inside, 2 outside and 0 for the rest."""
    distance_mm = grid.distance_mm(clicks.center_lps)
    inside, outside = distance_mm <= clicks.inner_mm, distance_mm >= clicks.outer_mm
    return np.select([inside, outside], [1, 2]).astype(np.uint8)


def scikit_image(image, labels, mode="cg_j", beta=None, spacing=None):
    """The inside's probability; `beta` is ours, and is put in scikit-image's scale."""
    from skimage.segmentation import random_walker

    its_beta = 130 if beta is None else beta * 10 * image.std()
    with warnings.catch_warnings(action="ignore"):
        return random_walker(
            image.astype(float), labels, its_beta, mode, return_full_prob=True, spacing=spacing
        )[0]


def fast_grow_cut(scan, labels):
    """What Slicer's Grow from seeds runs."""
    import itk

    images = [itk.image_from_array(a) for a in (scan.voxels.astype(np.float32), labels)]
    for image in images:
        image.SetSpacing(scan.grid.spacing_mm[::-1].tolist())
    grow = itk.FastGrowCut.New(images[0])
    grow.SetSeedImage(images[1])
    grow.Update()
    return itk.array_from_image(grow.GetOutput()) == 1


def midway_ball(scan, clicks):
    return scan.grid.distance_mm(clicks.center_lps) <= (clicks.inner_mm + clicks.outer_mm) / 2


def graph_cut(image, labels, beta):
    """The least cut between the seeds, by SciPy's maximum flow."""
    free = np.flatnonzero(labels.ravel() == 0)
    nodes = labels.ravel().astype(int) - 1
    nodes[free] = 2 + np.arange(free.size)
    edges = grid_adjacency(image, beta).tocoo()
    first, second = nodes[edges.row], nodes[edges.col]
    apart = first != second
    capacity = np.ceil(1000 * edges.data[apart]).astype(np.int32)
    graph = sparse.csr_array((capacity, (first[apart], second[apart])))
    residual = graph - maximum_flow(graph, 0, 1).flow
    reached = breadth_first_order(residual > 0, 0, return_predecessors=False)
    return np.isin(nodes, reached).reshape(image.shape)


def normalized_cut(image, labels, beta):
    """The second eigenvector within the outer sphere, by LOBPCG and multigrid, cut at its mean."""
    import pyamg

    within = labels.ravel() != 2
    adjacency = grid_adjacency(image, beta)[within][:, within]
    degree = sparse.diags_array(adjacency.sum(axis=1))
    laplacian = sparse.csr_matrix(degree * (1 + 1e-8) - adjacency)
    laplacian.indices, laplacian.indptr = (
        part.astype(np.int32) for part in (laplacian.indices, laplacian.indptr)
    )
    multigrid = pyamg.ruge_stuben_solver(laplacian).aspreconditioner()
    inside = labels.ravel()[within, None] == 1
    with warnings.catch_warnings(action="ignore"):
        _, vector = lobpcg(
            laplacian, inside * 1.0, degree, multigrid, np.ones(inside.shape), 1e-5, 100, False
        )
    found = np.zeros(image.size, bool)
    found[within] = vector[:, 0] * np.sign(vector[inside].mean()) > 0
    return found.reshape(image.shape)
