"""The measurements of a segmented lesion: grey-value features, diameter and periapical index."""

from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import spatial

from xraycad.imaging.volume import Mask

FEATURES = ("maximum", "minimum", "mean", "median", "sd", "skewness", "kurtosis", "entropy")
ENTROPY_BINS = 64
NORMALISATION = "none: the scanner's own grey values"
_PAI_ABOVE_MM = (0.5, 1, 2, 4, 8)


def grey_features(values: NDArray[Any]) -> dict[str, float]:
    """The eight grey-value features of Okada et al. 2015, named by `FEATURES`.

    The SD is the population SD, and the kurtosis of a normal distribution is 3. The entropy is in
    bits, over equal bins between the minimum and the maximum. A uniform region has a skewness and a
    kurtosis of 0.

    >>> grey_features(np.array([1, 2, 2, 3, 7]))["median"]
    2.0
    """
    values = values.astype(float)
    low, high, mean = values.min(), values.max(), values.mean()
    sd = values.std() if high > low else 0.0
    scores = (values - mean) / (sd or np.inf)
    squares = scores * scores
    bins = ((values - low) * (ENTROPY_BINS / (high - low or 1)) + 1e-4).astype(np.intp)
    shares = np.bincount(np.minimum(bins, ENTROPY_BINS - 1)) / values.size
    entropy = -np.sum(shares * np.log2(np.where(shares, shares, 1)))
    moments = (squares * scores).mean(), (squares * squares).mean()
    found = high, low, mean, np.median(values), sd, *moments, abs(entropy)
    return dict(zip(FEATURES, map(float, found), strict=True))


def largest_diameter_mm(mask: Mask) -> float:
    """The largest distance between two voxel centres, plus half a voxel.

    The outermost centres lie on average a quarter of a voxel within the true surface.
    """
    voxels = mask.voxels
    k, j = np.nonzero(voxels.any(axis=2))
    rows = voxels[k, j]
    ends = rows.argmax(axis=1), rows.shape[1] - 1 - rows[:, ::-1].argmax(axis=1)
    points = mask.grid.to_lps(np.vstack([np.column_stack([k, j, i]) for i in ends]))
    # Both ends of the diameter are far from the middle, which rules out most points.
    reach = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    at_least = np.linalg.norm(points - points[reach.argmax()], axis=1).max()
    points = points[reach >= at_least - reach.max() - 1e-9]
    if len(points) > 1500:
        points = points[spatial.ConvexHull(points, qhull_options="QJ").vertices]
    return float(spatial.distance.pdist(points).max() + mask.grid.finest_mm / 2)


def periapical_index(extent_mm: float) -> int:
    """The CBCT periapical index of Estrela et al., from 0 to 5, for a lesion's largest extent.

    >>> [periapical_index(mm) for mm in (0.5, 1, 2, 4, 8, 8.1)]
    [0, 1, 2, 3, 4, 5]
    """
    return bisect_left(_PAI_ABOVE_MM, extent_mm)
