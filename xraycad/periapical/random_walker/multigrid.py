"""Aggregation multigrid for a graph Laplacian with boundary conditions.

On each level, every node joins the aggregate of its strongest neighbour. No aggregate spans an edge
that is weak for both of its ends, so a weakly attached island becomes its own coarse node.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

Vector = NDArray[Any]
Index = NDArray[np.integer]

_DIRECT_BELOW_NODES = 1500
_JACOBI_DAMPING = 0.8
_OVERCORRECTION = 1.5  # a piecewise constant correction is always too small
_IMMOVABLE = 1e30


def tie_breakers(count: int) -> NDArray[np.int32]:
    """Fixed random bits for each node; see `strength`."""
    return np.random.default_rng(0).integers(1 << 22, size=count, dtype=np.int32)


def strength(
    weights: NDArray[np.floating], tie_break: NDArray[np.int32] | int
) -> NDArray[np.int32]:
    """Integers in the order of the weights, each raised by up to half an octave.

    With the XOR of both ends' `tie_breakers`, the ends agree on an edge's strength, and equal
    weights make small groups where they would make long chains.
    """
    return weights.astype(np.float32, copy=False).view(np.int32) + tie_break


def aggregate_nodes(strongest: Index) -> tuple[NDArray[np.int32], int]:
    """Each node's aggregate, and the number of aggregates.

    A node that points at itself is tied most strongly to the boundary. Those nodes, and the nodes
    that point at them, form aggregate 0, which needs no correction.
    """
    nodes = np.arange(strongest.size)
    root = np.where(strongest[strongest] == nodes, np.minimum(nodes, strongest), strongest)
    while not np.array_equal(root, above := root[root]):
        root = above
    roots = np.flatnonzero((root == nodes) & (strongest != nodes))
    number = np.zeros(nodes.size, np.int32)
    number[roots] = np.arange(1, roots.size + 1)
    return number[root], roots.size + 1


def merge_edges(
    edges: sparse.csr_array, row_aggregates: Index, column_aggregates: Index, count: int
) -> sparse.csr_array:
    """Sum the edges between aggregates, and drop the edges within an aggregate."""
    rows = edges.shape[0]
    by_column = sparse.csr_array(
        (edges.data, column_aggregates.take(edges.indices), edges.indptr), (rows, count)
    )
    members = sparse.csc_array(
        (np.ones(rows), row_aggregates, np.arange(rows + 1, dtype=np.int32)), (count, rows)
    )
    merged = members.tocsr() @ by_column
    merged.data[_rows_of(merged) == merged.indices] = 0
    merged.eliminate_zeros()
    return merged


class CoarseLevel:
    """One level of aggregates, with all the coarser levels below it."""

    def __init__(
        self, edges: sparse.csr_array, aggregates: Index, fine_boundary_weights: Vector
    ) -> None:
        """`edges` joins the `aggregates` of the finer level's nodes, symmetrically."""
        count = edges.shape[0]
        boundary_weights: Any = np.bincount(aggregates, fine_boundary_weights, count)
        boundary_weights[0] = _IMMOVABLE
        self._edges = edges
        self._degree = boundary_weights + edges @ np.ones(count)
        self._step = _JACOBI_DAMPING / self._degree
        self._below: CoarseLevel | None = None
        if count < _DIRECT_BELOW_NODES:
            self._factors = splu(
                (sparse.diags_array(self._degree) - edges).tocsc(),
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                options={"SymmetricMode": True},
            )
        else:
            aggregates, below = aggregate_nodes(_strongest(edges, boundary_weights))
            self._below = CoarseLevel(
                merge_edges(edges, aggregates, aggregates, below), aggregates, boundary_weights
            )
            self._aggregates = aggregates.astype(np.intp)

    def correction(self, aggregates: Index, fine_residual: Vector) -> Vector:
        """One V-cycle's estimate of the error behind a residual of the finer level."""
        residual: Any = np.bincount(aggregates, fine_residual, self._degree.size)
        if self._below is None:
            error = self._factors.solve(residual)
        else:
            error = self._step * residual
            error += self._below.correction(self._aggregates, self._remainder(residual, error))
            error += self._step * self._remainder(residual, error)
        return np.asarray((_OVERCORRECTION * error).take(aggregates))

    def _remainder(self, residual: Vector, error: Vector) -> Vector:
        return np.asarray(residual - self._degree * error + self._edges @ error)


def _rows_of(matrix: sparse.csr_array) -> Index:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _strongest(edges: sparse.csr_array, boundary_weights: Vector) -> Index:
    bits = tie_breakers(boundary_weights.size)
    keys = strength(edges.data, bits.repeat(np.diff(edges.indptr)) ^ bits.take(edges.indices))
    best = strength(boundary_weights, 0).astype(np.int64) << 32 | np.arange(boundary_weights.size)
    joined = np.flatnonzero(np.diff(edges.indptr))
    best_edges = np.maximum.reduceat(
        keys.astype(np.int64) << 32 | edges.indices, edges.indptr[joined]
    )
    best[joined] = np.maximum(best[joined], best_edges)
    return best & 0xFFFFFFFF
