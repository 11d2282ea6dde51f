"""Slow, plain versions of the engine's algorithms, to check the fast ones against."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


def grid_edges(image, beta, spacing=(1, 1, 1)):
    """Both ends and the weight of every edge of the six-connected graph."""
    index = np.arange(image.size).reshape(image.shape)
    grey = np.asarray(image, float).ravel()
    parts = []
    for axis, step in enumerate(spacing):
        first, second = np.delete(index, -1, axis).ravel(), np.delete(index, 0, axis).ravel()
        weight = np.exp(-beta * (grey[first] - grey[second]) ** 2) + 1e-6
        parts.append((first, second, weight * (min(spacing) / step) ** 2))
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))


def grid_adjacency(image, beta, spacing=(1, 1, 1)):
    first, second, weight = grid_edges(image, beta, spacing)
    one_way = sparse.csr_array((weight, (first, second)), (image.size, image.size))
    return one_way + one_way.T


def exact_random_walk(image, inside, outside, beta, spacing=(1, 1, 1), prior=None, solver=spsolve):
    adjacency = grid_adjacency(image, beta, spacing)
    free = ~(inside | outside).ravel()
    degree, right_hand_side = adjacency.sum(axis=1), adjacency @ inside.ravel().astype(float)
    if prior is not None:
        degree, right_hand_side = (
            degree + prior.weight,
            right_hand_side + prior.weight * prior.likelihood.ravel(),
        )
    laplacian = (sparse.diags_array(degree) - adjacency).tocsr()[free][:, free]
    probability = inside.ravel().astype(float)
    if free.any():
        probability[free] = solver(laplacian, right_hand_side[free])
    return probability.reshape(image.shape)
