"""The default precision gives the right answer where single precision alone would not."""

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.datasets import load_breast_cancer, load_wine

from solving import distance, loss_of, noisy_counts

WINE = load_wine().data


def planted(noise):
    """Of rank 5, but for the noise."""
    random = np.random.default_rng(1)
    w, h = (random.random(shape) * (random.random(shape) < 0.4) for shape in [(300, 5), (5, 40)])
    return w @ h + noise * random.random((300, 40))


def with_huge(cells, size):
    x = planted(0.01)
    x[cells, 0] = size * np.random.default_rng(0).uniform(1, 2, 300)[cells]
    return x


def svd_error(x, k):
    return np.linalg.norm(np.linalg.svd(x, compute_uv=False)[k:]) / np.linalg.norm(x)


@pytest.mark.parametrize("ranks, x, k", [
    (1, WINE, 4), (3, WINE, 5), (1, load_breast_cancer().data, 8),
    (1, with_huge(slice(None), 100), 6)], ids=["wine 4", "wine 5", "cancer", "large column"])
def test_columns_on_unlike_scales_are_fitted_nearly_as_by_the_svd(bench, ranks, x, k):
    model = bench.fit(x, k, ranks)
    assert model.stop_reason == "converged"
    assert distance(model.W @ model.H, x) < 1.05 * svd_error(x, k)


@pytest.mark.parametrize("x", [with_huge(slice(None), 1e7), with_huge(3, 1e8)],
                         ids=["column", "cell"])
def test_huge_values_leave_the_rest_fitted(bench, x):
    model = bench.fit(x, 6)
    assert model.stop_reason == "converged" and model.dead_parts == 0
    for w in model.W, bench.transform(model, x):
        assert distance((w @ model.H)[:, 1:], x[:, 1:]) < 0.02


def test_an_exact_fit_goes_on_past_the_rounding_of_its_loss(bench):
    x = planted(0)
    model = bench.fit(x, 5)
    assert model.stop_reason == "converged" and distance(model.W @ model.H, x) < 1e-6


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_tight_tolerance_is_met(bench, loss):
    x, options = noisy_counts(70, 45), {"loss": loss, "tol": 1e-10, "max_iter": 5000, "refine": 0}
    found, wanted = (bench.fit(x, 4, precision=name, **options) for name in ("single", "double"))
    assert loss_of(loss, x, found.W @ found.H) == pytest.approx(wanted.loss, rel=1e-8)


def test_an_ordinary_fit_stays_in_single_precision(bench):
    model = bench.fit(noisy_counts(70, 45), 4)
    assert np.array_equal(model.W, model.W.astype(np.float32)) and model.relative_error < 0.5


def test_transform_meets_its_tolerance_under_nearly_parallel_components(bench):
    random = np.random.default_rng(0)
    h, w = 1 + 0.01 * random.random((2, 50)), random.gamma(2, size=(40, 2))
    model = bench.fit(w @ h, 2, start={"W": w, "H": h}, max_iter=0)
    wanted = np.array([nnls(model.H.T, row)[0] for row in w @ h])
    assert distance(bench.transform(model, w @ h, tol=1e-4, max_iter=5000), wanted) < 1e-4


@pytest.mark.parametrize("ranks, x, k", [
    (1, WINE, 8), (3, WINE, 8), (1, np.eye(150), 5)],
    ids=["wine", "wine on 3", "identity"])
def test_the_svd_bound_is_tight_and_is_a_bound(bench, ranks, x, k):
    model = bench.fit(x, k, ranks, svd_bound=True, max_iter=1)
    assert model.svd_bound_converged
    assert 0.999 * svd_error(x, k) <= model.svd_bound <= svd_error(x, k)


@pytest.mark.parametrize("spread, power", [(1e-1, 1), (1e-3, 1), (1e-5, 1), (1e-3, 200)])
def test_close_singular_values_give_a_bound_or_say_that_it_is_none(bench, spread, power):
    x = np.diag(1 + spread * np.random.default_rng(0).random(150) ** power)
    model = bench.fit(x, 10, svd_bound=True, max_iter=1)
    assert model.svd_bound == pytest.approx(svd_error(x, 10), abs=1e-4)
    assert not model.svd_bound_converged or model.svd_bound <= svd_error(x, 10)
