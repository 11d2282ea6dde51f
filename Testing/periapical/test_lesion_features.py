import numpy as np
import pytest
from scipy import spatial, stats

from lesion_cases import blob
from xraycad.periapical.features import grey_features, largest_diameter_mm


def test_features_of_five_known_values():
    found = grey_features(np.array([1, 2, 2, 3, 7]))
    expected = [7, 1, 3, 2, 2.097618, 1.170159, 2.830579, 1.921928]
    assert list(found.values()) == pytest.approx(expected, abs=1e-6)


def test_features_agree_with_scipy():
    values = np.random.default_rng(0).gamma(3, 40, 5000)
    found = grey_features(values)
    assert found["skewness"] == pytest.approx(stats.skew(values))
    assert found["kurtosis"] == pytest.approx(stats.kurtosis(values, fisher=False))
    entropy = stats.entropy(np.histogram(values, 64)[0], base=2)
    assert found["entropy"] == pytest.approx(entropy, abs=1e-3)
    assert np.isfinite(list(grey_features(np.ones(4)).values())).all()


def test_diameter_is_the_farthest_pair():
    mask = blob(1).lesion
    points = mask.grid.to_lps(np.argwhere(mask.voxels))
    farthest = spatial.distance.pdist(points[spatial.ConvexHull(points).vertices]).max()
    assert largest_diameter_mm(mask) == pytest.approx(farthest + mask.grid.spacing_mm[0] / 2)
