"""The six-connected weighted graph of a scan, and the random walk on it (Grady 2006)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from xraycad.errors import InputError
from xraycad.periapical.random_walker.multigrid import strength, tie_breakers
from xraycad.periapical.random_walker.solver import CheckerboardSystem, solve
from xraycad.progress import Progress, ignore_progress

WEIGHT_FLOOR = 1e-6
_STRONG_PRIOR = 0.2
_BEYOND, _FREE, _OUTSIDE, _INSIDE = range(4)


@dataclass(frozen=True)
class Prior:
    """A prior for `random_walk`. It joins each voxel by one more edge to its own likelihood.

    Attributes:
        likelihood: how likely each voxel is to be inside, from 0 to 1, with the image's shape.
        weight: the weight of that edge. The strongest edge between two voxels has the weight 1.

    References:
        Grady, Multilabel random walker image segmentation using prior models, CVPR 2005.
    """

    likelihood: NDArray[np.floating]
    weight: float


def edge_weights(difference: NDArray[np.floating], beta: float) -> NDArray[np.float32]:
    """The weight exp(-beta d²) + 1e-6 of each grey difference d."""
    exponent = np.square(difference * float(np.sqrt(beta)), dtype=np.float32)
    # Far below the floor already, and subnormal numbers are slow.
    np.minimum(exponent, 40, out=exponent)
    return np.exp(-exponent) + np.float32(WEIGHT_FLOOR)


def random_walk(
    image: ArrayLike,
    inside: ArrayLike,
    outside: ArrayLike,
    *,
    beta: float,
    spacing: ArrayLike = (1, 1, 1),
    prior: Prior | None = None,
    progress: Progress = ignore_progress,
) -> NDArray[np.floating]:
    """For each voxel, the probability that a random walker reaches an inside seed first.

    Args:
        image: a 3D array of grey values.
        inside: a boolean array of the same shape, which is true on the inside seeds.
        outside: a boolean array of the same shape, which is true on the outside seeds.
        beta: the edge between two voxels whose grey values differ by d has the weight exp(-beta d²)
            + 1e-6. The unit of beta is 1 / (grey value)².
        spacing: the voxel size along each array axis. Edge weights are divided by its square, so
            that the result does not depend on the sampling.
        prior: an optional prior for each voxel.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The probabilities, with the shape of `image`. Each is within 0.01 of the exact value.

    Raises:
        InputError: if the shapes differ, a kind of seed is missing, or a value is not finite.
        SolverError: if the solver does not converge.

    References:
        Grady, Random walks for image segmentation, IEEE TPAMI 28(11), 2006.

    Examples:
        >>> chain = np.array([[[0, 0, 0, 1, 1]]])
        >>> ends = np.eye(5, dtype=bool)[:, None, None]
        >>> (7 * random_walk(chain, ends[0], ends[4], beta=np.log(4))).round(2)
        array([[[7., 6., 5., 1., 0.]]])
    """
    image, inside, outside = np.asarray(image), np.asarray(inside, bool), np.asarray(outside, bool)
    _check(image, inside, outside, beta)
    # Padding removes all bounds checks. With odd strides, an index's parity is its colour.
    rim = [(1, 1 + (size + 1) % 2) for size in image.shape]
    state = np.full(image.shape, _FREE, np.uint8)
    state[outside], state[inside] = _OUTSIDE, _INSIDE
    state = np.pad(state, rim, constant_values=_BEYOND)
    free = state.ravel() == _FREE
    red = 2 * np.flatnonzero(free[::2])
    voxels = np.concatenate([red, 2 * np.flatnonzero(free[1::2]) + 1])
    grey = np.pad(image.astype(np.result_type(image, np.float32), copy=False), rim)
    boundary_weights, right_hand_side = np.zeros((2, voxels.size))
    if prior is not None:
        boundary_weights += prior.weight
        right_hand_side += prior.weight * np.pad(prior.likelihood, rim).take(voxels)
    steps = np.asarray(spacing, float)
    conductance = (steps.min() / steps) ** 2
    system = _link(
        grey, state, voxels, red.size, beta, conductance, boundary_weights, right_hand_side
    )
    probability = (state == _INSIDE).astype(grey.dtype)
    probability.ravel()[voxels] = solve(system, progress)
    return probability[tuple(slice(1, size + 1) for size in image.shape)]


def _check(
    image: NDArray[Any], inside: NDArray[np.bool_], outside: NDArray[np.bool_], beta: float
) -> None:
    if image.ndim != 3 or not image.shape == inside.shape == outside.shape:
        raise InputError("The image and both seed masks must be 3D arrays of one shape.")
    if not inside.any() or not outside.any():
        raise InputError("The random walk needs at least one inside and one outside seed.")
    if (inside & outside).any():
        raise InputError("A voxel is both an inside and an outside seed.")
    if not np.isfinite(image).all():
        raise InputError("The image has NaN or infinite values.")
    if not 0 <= beta < np.inf:
        raise InputError(f"beta must be zero or a positive number, not {beta}.")


def _link(
    grey: NDArray[np.floating],
    state: NDArray[np.uint8],
    voxels: NDArray[np.intp],
    reds: int,
    beta: float,
    conductance: NDArray[np.float64],
    boundary_weights: NDArray[np.float64],
    right_hand_side: NDArray[np.float64],
) -> CheckerboardSystem:
    """Join the free `voxels`, and add their edges to seeds into the last two arguments."""
    strides = np.array([state.shape[1] * state.shape[2], state.shape[2], 1])
    steps = np.concatenate([-strides, strides[::-1], [0]])
    grey, state = grey.ravel(), state.ravel()
    node = np.zeros(state.size, np.int32)
    node[voxels] = np.arange(voxels.size, dtype=np.int32)
    own_grey = grey.take(voxels)
    # With a strong prior, no island is weakly attached, and the solver needs no multigrid.
    neighbours = None
    if boundary_weights.min(initial=np.inf) < _STRONG_PRIOR:
        neighbours = _StrongestEdges(state.size, voxels)
    weights, columns = np.empty((6, reds), np.float32), np.empty((6, reds), np.int32)
    for slot, scale in enumerate([*conductance, *conductance[::-1]]):
        others = voxels + steps[slot]
        weight = edge_weights(grey.take(others) - own_grey, beta) * np.float32(scale)
        fixed = np.flatnonzero(state.take(others) != _FREE)
        kind = state.take(others[fixed])
        boundary_weights[fixed] += np.where(kind != _BEYOND, weight[fixed], 0)
        right_hand_side[fixed] += np.where(kind == _INSIDE, weight[fixed], 0)
        weight[fixed] = 0
        if neighbours:
            neighbours.offer(slot, weight, others)
        weights[slot], columns[slot] = weight[:reds], node.take(others[:reds]) - reds
    edges = sparse.csr_array(
        (
            weights.T.astype(float, order="C").ravel(),
            columns.T.ravel(),
            np.arange(0, 6 * reds + 1, 6, dtype=np.int32),
        ),
        (reds, voxels.size - reds),
    )
    edges.eliminate_zeros()
    strongest = None
    if neighbours:
        strongest = node[voxels + steps[neighbours.slots(boundary_weights)]].astype(np.intp)
    return CheckerboardSystem(edges, boundary_weights, right_hand_side, strongest)


class _StrongestEdges:
    """Each voxel's strongest edge so far: its strength, with its slot in the low three bits."""

    def __init__(self, size: int, voxels: NDArray[np.intp]) -> None:
        self._bits = tie_breakers(size)
        self._own_bits, self._best = self._bits.take(voxels), np.zeros(voxels.size, np.int32)

    def offer(self, slot: int, weights: NDArray[np.float32], others: NDArray[np.intp]) -> None:
        keys = strength(weights, self._bits.take(others) ^ self._own_bits) & ~7 | slot
        np.maximum(self._best, keys, out=self._best)

    def slots(self, boundary_weights: NDArray[np.float64]) -> NDArray[np.int32]:
        """The slot 6 stands for the edges to fixed values."""
        return np.maximum(self._best, strength(boundary_weights, 0) & ~7 | 6) & 7
