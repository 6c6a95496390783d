"""The kernels of every instruction set and precision, and the dense path through a whole fit."""

import numpy as np
import pytest
from sklearn.decomposition import non_negative_factorization

from harness import BUILD, run
from solving import distance, loss_of


def test_kernels_match_plain_loops():
    checked = run(program=BUILD / "tests" / "check_kernels").stdout.split()
    assert {"portable", "emulated256", "emulated512"} <= set(checked)


@pytest.mark.parametrize("shape, ranks, grid, precision, tolerance", [
    ((530, 301), 1, "1x1", "single", 1e-5),
    ((530, 301), 3, "3x1", "double", 1e-9),
    ((530, 301), 4, "2x2", "double", 1e-9),
    ((3000, 9), 1, "1x1", "double", 1e-9),  # too few columns to fill a dense block
    ((49, 3000), 2, "1x2", "single", 1e-5)])
def test_dense_data_follow_scikit_learn(bench, shape, ranks, grid, precision, tolerance):
    random = np.random.default_rng(0)
    x = random.integers(0, 10, shape).astype(float)
    start = {"W": random.uniform(0.1, 1, (shape[0], 7)), "H": random.uniform(0.1, 1, (7, shape[1]))}
    model = bench.fit(x, 7, ranks, grid=grid, solver="mu", start=start, precision=precision, tol=0,
                      max_iter=10)
    w, h, _ = non_negative_factorization(x, start["W"], start["H"], 7, init="custom", solver="mu",
                                         tol=0, max_iter=10)
    assert distance(model.W @ model.H, w @ h) < tolerance


def test_nearly_parallel_components_get_enough_sweeps(bench):
    """With four sweeps a half-step, these iterations do not get down to the noise."""
    random = np.random.default_rng(0)
    planted = random.gamma(1, size=(300, 12)) @ random.gamma(0.5, size=(12, 250))
    x = planted * random.uniform(0.99, 1.01, planted.shape)
    start = {"W": random.random((300, 12)), "H": random.random((12, 250))}
    model = bench.fit(x, 12, start=start, tol=0, max_iter=30)
    assert model.loss < loss_of("frobenius", x, planted)
