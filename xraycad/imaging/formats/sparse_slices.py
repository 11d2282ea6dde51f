"""A mask file is mostly empty, so only the used part of each slice is kept while it is read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.grid import Box, bounding_box


class SparseSlices:
    """Slices of labels, in any order. Each has rows, columns and perhaps layers."""

    def __init__(self) -> None:
        self._parts: list[tuple[Any, NDArray[Any]]] = []

    def __len__(self) -> int:
        return len(self._parts)

    def add(self, k: int, labels: NDArray[Any]) -> None:
        """Keep the slice with the index `k`, which must not be empty."""
        rows, columns = bounding_box(labels != 0)[:2]
        start = np.array([k, rows.start, columns.start])
        self._parts.append((start, labels[None, rows, columns].copy()))

    def assembled(self, within: tuple[int, ...] | None = None) -> tuple[NDArray[Any], Box]:
        """The labels and their box, with a margin of one voxel that stays `within` a shape."""
        low = np.min([start for start, _ in self._parts], axis=0) - 1
        high = np.max([start + part.shape[:3] for start, part in self._parts], axis=0) + 1
        if within:
            low, high = np.maximum(low, 0), np.minimum(high, within)
        first = self._parts[0][1]
        labels = np.zeros((*high - low, *first.shape[3:]), first.dtype)
        for start, part in self._parts:
            place = labels[tuple(map(slice, start - low, start - low + part.shape[:3]))]
            np.copyto(place, part, where=part != 0)
        return labels, tuple(map(slice, low, high))
