"""The six-connected weighted graph of a scan, and the random walk on it (Grady 2006)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from xraycad.errors import InputError
from xraycad.periapical.random_walker.multigrid import Index, Vector, strength, tie_breakers
from xraycad.periapical.random_walker.solver import CheckerboardSystem, solve
from xraycad.progress import Progress, ignore_progress

WEIGHT_FLOOR = 1e-6
_STRONG_PRIOR = 0.2
_PART_VOXELS = 8192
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
    grey = np.pad(image.astype(np.result_type(image, np.float32), copy=False), rim)
    if prior is not None:
        prior = Prior(np.pad(prior.likelihood, rim), prior.weight)
    steps = np.asarray(spacing, float)
    voxels, system = _link(grey, state, beta, (steps.min() / steps) ** 2, prior)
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
    beta: float,
    conductance: NDArray[np.float64],
    prior: Prior | None,
) -> tuple[Index, CheckerboardSystem]:
    """The free voxels, with the red ones first, and the system that joins them."""
    free = state.ravel() == _FREE
    red, black = (2 * np.flatnonzero(free[colour::2]) + colour for colour in (0, 1))
    voxels, reds = np.concatenate([red, black]), red.size
    node = np.zeros(state.size, np.int32)
    node[voxels] = np.arange(voxels.size, dtype=np.int32)
    strides = np.array([state.shape[1] * state.shape[2], state.shape[2], 1])
    steps = np.concatenate([-strides, strides[::-1], [0]])
    scales = np.concatenate([conductance, conductance[::-1]]).astype(np.float32)[:, None]
    # With a strong prior, no island is weakly attached. Single precision is then enough, and the
    # solver needs no multigrid.
    is_anchored = prior is not None and prior.weight >= _STRONG_PRIOR
    precision = np.float32 if is_anchored else np.float64
    boundary_weights, right_hand_side = np.zeros((2, voxels.size), precision)
    if prior is not None:
        boundary_weights += prior.weight
        right_hand_side += prior.weight * prior.likelihood.take(voxels)
    strongest = None if is_anchored else np.empty(voxels.size, np.intp)
    bits = tie_breakers(0 if is_anchored else state.size)
    weights, columns = np.empty((reds, 6), precision), np.empty((reds, 6), np.int32)
    for part in (*_parts(0, reds), *_parts(reds, voxels.size)):
        own = voxels[part]
        others = own + steps[:6, None]
        kinds = state.take(others)
        weight = edge_weights(grey.take(others) - grey.take(own), beta) * scales
        boundary_weights[part] += (weight * (kinds >= _OUTSIDE)).sum(axis=0)
        right_hand_side[part] += (weight * (kinds == _INSIDE)).sum(axis=0)
        weight *= kinds == _FREE
        if part.start < reds:
            weights[part], columns[part] = weight.T, (node.take(others) - reds).T
        if strongest is not None:
            tie_breaks = bits.take(others) ^ bits.take(own)
            slots = _strongest_slots(weight, tie_breaks, boundary_weights[part])
            strongest[part] = node.take(own + steps.take(slots))
    starts = np.arange(0, 6 * reds + 1, 6, dtype=np.int32)
    edges = sparse.csr_array((weights.ravel(), columns.ravel(), starts), (reds, black.size))
    edges.eliminate_zeros()
    return voxels, CheckerboardSystem(edges, boundary_weights, right_hand_side, strongest)


def _parts(start: int, stop: int) -> Iterator[slice]:
    """Runs of voxels whose edges fit in the processor's cache."""
    return (slice(n, min(n + _PART_VOXELS, stop)) for n in range(start, stop, _PART_VOXELS))


def _strongest_slots(
    weights: NDArray[np.float32], tie_breaks: NDArray[np.int32], boundary_weights: Vector
) -> NDArray[np.int32]:
    """Which of its six edges is each voxel's strongest. The slot 6 stands for the fixed values."""
    keys = strength(weights, tie_breaks) & ~7 | np.arange(6, dtype=np.int32)[:, None]
    return np.maximum(keys.max(axis=0), strength(boundary_weights, 0) & ~7 | 6) & 7
