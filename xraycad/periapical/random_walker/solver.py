"""The random walk's linear system, solved to a stated error at every voxel.

A six-connected grid is a checkerboard, so its red voxels are eliminated exactly and conjugate
gradients run on the black half. The plain residual hides the error of weakly attached islands.
The multigrid preconditioner turns it into an estimate of the error itself, islands included,
and the iteration stops on the largest entry of that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from xraycad.errors import SolverError
from xraycad.periapical.random_walker.multigrid import (
    CoarseLevel,
    Index,
    Vector,
    aggregate_nodes,
    merge_edges,
)
from xraycad.progress import Progress, ignore_progress

MAX_ERROR = 0.01
_TARGET_ESTIMATE = MAX_ERROR / 3
_MAX_ITERATIONS = 1000


@dataclass(frozen=True)
class CheckerboardSystem:
    """A graph Laplacian with boundary conditions, whose edges all join red to black.

    Vectors list the red nodes first.

    Attributes:
        edges: the edge weights, with shape (red, black).
        boundary_weights: the total weight of each node's edges to fixed values.
        right_hand_side: the right-hand side, which lies between 0 and `boundary_weights`.
        strongest: each node's most strongly joined neighbour, or the node itself if that is a fixed
            value. It is None if every node has a strong edge to a fixed value.
    """

    edges: sparse.csr_array
    boundary_weights: Vector
    right_hand_side: Vector
    strongest: Index | None


def solve(system: CheckerboardSystem, progress: Progress = ignore_progress) -> Vector:
    """Each node's probability, within `MAX_ERROR`.

    Raises:
        SolverError: if the iteration does not reach that accuracy.
    """
    to_red, to_black = system.edges, system.edges.T
    reds, blacks = to_red.shape
    red_inverse = 1 / (system.boundary_weights[:reds] + to_red @ np.ones(blacks, to_red.dtype))
    black_degree = system.boundary_weights[reds:] + to_black @ np.ones(reds, to_red.dtype)
    black = _conjugate_gradients(
        lambda x: black_degree * x - to_black @ (red_inverse * (to_red @ x)),
        _preconditioner(system, black_degree),
        system.right_hand_side[reds:] + to_black @ (red_inverse * system.right_hand_side[:reds]),
        progress,
    )
    solution = np.concatenate(
        [red_inverse * (system.right_hand_side[:reds] + to_red @ black), black]
    )
    if not np.all(np.abs(solution - 0.5) <= 0.5 + MAX_ERROR):
        raise SolverError("The random walk gave probabilities outside 0 to 1.")
    # The exact values lie in 0..1, so trimming an overshoot within the tolerance only helps.
    return np.clip(solution, 0, 1)


def _preconditioner(system: CheckerboardSystem, black_degree: Vector) -> Callable[[Vector], Vector]:
    """A function that estimates the error of the black nodes from their residual."""
    if system.strongest is None:
        return lambda residual: residual / black_degree
    aggregates, count = aggregate_nodes(system.strongest)
    reds = system.edges.shape[0]
    one_way = merge_edges(system.edges, aggregates[:reds], aggregates[reds:], count)
    coarse = CoarseLevel(one_way + one_way.T, aggregates, system.boundary_weights)
    black_aggregates = aggregates[reds:].astype(np.intp)
    return lambda residual: residual / black_degree + coarse.correction(black_aggregates, residual)


def _conjugate_gradients(
    apply: Callable[[Vector], Vector],
    estimate_error: Callable[[Vector], Vector],
    residual: Vector,
    progress: Progress,
) -> Vector:
    solution, direction = np.zeros_like(residual), np.zeros_like(residual)
    steps: list[float] = []
    residual_products: list[float] = []
    for _ in range(_MAX_ITERATIONS):
        error = estimate_error(residual)
        largest = np.abs(error).max(initial=0)
        progress(min(1.0, np.log(np.clip(largest, 1e-9, 1)) / np.log(_TARGET_ESTIMATE)))
        if largest <= _TARGET_ESTIMATE and largest <= _TARGET_ESTIMATE * _smallest_eigenvalue(
            steps, residual_products
        ):
            return solution
        residual_products.append(_dot(residual, error))
        direction *= residual_products[-1] / residual_products[-2] if steps else 0
        direction += error
        response = apply(direction)
        steps.append(residual_products[-1] / _dot(direction, response))
        solution += steps[-1] * direction
        residual -= steps[-1] * response
    raise SolverError(f"The random walk did not converge in {_MAX_ITERATIONS} iterations.")


def _dot(first: Vector, second: Vector) -> float:
    """A dot product without BLAS, whose threads are slow here and change the rounding."""
    return float(np.einsum("i,i", first, second))


def _smallest_eigenvalue(steps: list[float], residual_products: list[float]) -> float:
    """The smallest Lanczos eigenvalue, which bounds how much the estimate can miss."""
    if not steps:
        return 0.0
    inverse_steps = 1 / np.array(steps)
    ratios = np.divide(residual_products[1:], residual_products[:-1])
    diagonal = inverse_steps + np.append(0, ratios * inverse_steps[:-1])
    return min(1.0, float(eigvalsh_tridiagonal(diagonal, np.sqrt(ratios) * inverse_steps[:-1])[0]))
