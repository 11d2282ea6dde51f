import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesion_cases import ball
from references import exact_random_walk
from xraycad import CancelledError, InputError, SolverError
from xraycad.periapical import Prior, random_walk
from xraycad.periapical.random_walker import solver
from xraycad.periapical.segmentation.probability_map import threshold_for


def seeds(shape, inner, outer):
    distance = np.linalg.norm(np.indices(shape).T - (np.array(shape) - 1) / 2, axis=-1).T
    return distance <= inner, distance >= outer


def test_five_node_chain():
    ends = np.eye(5, dtype=bool)[:, None, None]
    found = random_walk([[[0, 0, 0, 1, 1]]], ends[0], ends[4], beta=np.log(4))
    assert found.ravel() == pytest.approx(np.array([7, 6, 5, 1, 0]) / 7, abs=1e-3)


def test_thresholds_of_the_papers_ks():
    found = [threshold_for(k) for k in (0.05, 0.5, 1, 1.5, 2, 2.5)]
    assert found == pytest.approx([1 / 21, 1 / 3, 1 / 2, 3 / 5, 2 / 3, 5 / 7])


@pytest.mark.parametrize("sigma", [70, 35, 12])
def test_error_against_a_direct_solve(sigma):
    image = ball(31, 8).volume.voxels
    inside, outside = seeds(image.shape, 3, 14)
    exact = exact_random_walk(image, inside, outside, beta := 1 / (2 * sigma**2))
    assert np.abs(random_walk(image, inside, outside, beta=beta) - exact).max() <= 0.01


def test_islands_that_hang_by_a_thread():
    blocks = np.random.default_rng(0).permutation(7**3).reshape(7, 7, 7)
    image = np.kron(blocks, np.ones((4, 4, 4)))
    inside, outside = seeds(image.shape, 1.5, 21)
    exact = exact_random_walk(image, inside, outside, 100)
    assert np.ptp(exact[~inside & ~outside]) > 0.9
    assert np.abs(random_walk(image, inside, outside, beta=100) - exact).max() <= 0.01


@given(st.integers(0, 10**6), st.floats(0, 40), st.sampled_from([0, 0.01, 0.2, 0.7]))
def test_any_small_problem(seed, beta, prior_weight):
    rng = np.random.default_rng(seed)
    image, spacing = rng.normal(size=rng.integers([1, 2, 2], 15)), rng.uniform(0.2, 1, 3)
    kinds = rng.choice(3, image.shape, p=[0.96, 0.02, 0.02])
    kinds.flat[:2] = 1, 2
    prior = Prior(rng.random(image.shape), prior_weight) if prior_weight else None
    found = random_walk(image, kinds == 1, kinds == 2, beta=beta, spacing=spacing, prior=prior)
    exact = exact_random_walk(image, kinds == 1, kinds == 2, beta, spacing, prior)
    assert np.abs(found - exact).max() <= 0.01


def test_with_no_edge_the_boundary_is_near_the_harmonic_mean():
    found = random_walk(np.zeros((61,) * 3), *seeds((61,) * 3, 8, 26), beta=1)
    assert np.cbrt((found > 0.5).sum() * 3 / 4 / np.pi) == pytest.approx(11.85, abs=0.1)


def test_failure_is_reported_and_work_can_be_cancelled(monkeypatch):
    def cancel(_):
        raise CancelledError

    problem = ball(31, 8).volume.voxels, *seeds((31,) * 3, 3, 14)
    with pytest.raises(CancelledError):
        random_walk(*problem, beta=1e-4, progress=cancel)
    monkeypatch.setattr(solver, "_MAX_ITERATIONS", 2)
    with pytest.raises(SolverError, match="did not converge"):
        random_walk(*problem, beta=1e-4)


@pytest.mark.parametrize(
    ("inner", "outer", "cause"), [(-1, 4, "at least one"), (4, 3, "both an inside")]
)
def test_degenerate_seeds(inner, outer, cause):
    with pytest.raises(InputError, match=cause):
        random_walk(np.zeros((9,) * 3), *seeds((9,) * 3, inner, outer), beta=1)
