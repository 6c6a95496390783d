"""Small cases whose answers are known, on one rank and on more ranks than rows."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from solving import METHODS, A, S, T, distance, noisy_counts

alone_and_crowded = pytest.mark.parametrize("ranks", [1, 5])
each_method = pytest.mark.parametrize("loss, solver", METHODS)


def seeds(ranks, many):
    return range(many if ranks == 1 else 1)


@alone_and_crowded
def test_one_multiplicative_step(bench, ranks):
    start = {"W": np.ones((2, 1)), "H": np.ones((1, 2))}
    model = bench.fit(A, 1, ranks, solver="mu", start=start, max_iter=1)
    assert model.W @ model.H == pytest.approx(np.full((2, 2), 1.5))
    assert model.relative_error * np.linalg.norm(A) == pytest.approx(1)
    assert model.stop_reason == "max_iter" and "max-iter" in model.log.replace("_", "-")


@alone_and_crowded
@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_rank_one_is_exact_after_one_multiplicative_iteration(bench, ranks, loss):
    x = np.outer([1, 2, 3], [1, 2, 3.])
    model = bench.fit(x, 1, ranks, loss=loss, solver="mu", init="random", max_iter=1)
    assert distance(model.W @ model.H, x) < 1e-6 and 0 <= model.relative_error < 1e-6


@each_method
def test_an_exact_fit_converges(bench, loss, solver):
    model = bench.fit(np.outer([1, 2, 3], [1, 2, 3.]), 1, loss=loss, solver=solver)
    assert model.stop_reason == "converged" and model.relative_error < 1e-6


@alone_and_crowded
def test_the_defaults_reach_the_svd_bound(bench, ranks):
    for seed in seeds(ranks, 3):
        model = bench.fit(T, 2, ranks, seed=seed, svd_bound=True)
        assert 1.699560 <= np.linalg.norm(T - model.W @ model.H) <= 1.699561 + 0.0002
        assert model.svd_bound * 26 ** 0.5 == pytest.approx(1.699561, abs=2e-5)
        assert model.svd_bound <= model.relative_error


def test_random_starts_agree_on_the_error_but_not_on_the_weights(bench):
    weights = []
    for seed in range(12):
        model = bench.fit(T, 2, seed=seed, init="random")
        assert model.relative_error * 26 ** 0.5 == pytest.approx(1.699561, abs=0.0002)
        weights.append(model.W[0, model.H[:, 1].argmax()])
    assert min(weights) < 0.05 and 0.1 < max(weights) < 0.3


@alone_and_crowded
@pytest.mark.parametrize("init", ["auto", "random"])
def test_separable_parts_are_found_from_every_seed(bench, ranks, init):
    for seed in seeds(ranks, 9):
        model = bench.fit(S, 2, ranks, seed=seed, init=init)
        assert model.H == pytest.approx(np.array([[1, 0, 2], [0, 1.5, 1.5]]) / 3, abs=0.01)


@each_method
@pytest.mark.parametrize("options", [{}, {"init": "random", "l1_w": 0.02, "l2_h": 0.05}])
def test_units_change_nothing(bench, loss, solver, options):
    options = dict(options, loss=loss, solver=solver)
    plain = bench.fit(T, 2, precision="double", **options)
    for unit in 0.001, 1e200:
        scaled = bench.fit(T * unit, 2, precision="double", **options)
        assert scaled.iterations == plain.iterations
        assert scaled.relative_error == pytest.approx(plain.relative_error, rel=1e-9)
        assert distance(scaled.W / unit, plain.W) < 1e-6
    for unit in 1e-30, 1e30:
        single = bench.fit(T * unit, 2, **options)
        assert single.relative_error == pytest.approx(plain.relative_error, rel=1e-3)
        assert distance(single.W / unit @ single.H, T) == pytest.approx(single.relative_error)


@alone_and_crowded
def test_the_limits_of_k(bench, ranks):
    assert bench.fit(T, 3, ranks).relative_error < 1e-3
    for k in 0, 4:
        message = bench.refuse(T, k, ranks, status=2)
        assert f"k = {k}" in message and "4 x 3" in message


@each_method
@pytest.mark.parametrize("ranks, init", [(1, "auto"), (1, "nndsvda"), (7, "random")])
def test_empty_rows_and_columns_get_exact_zeros(bench, ranks, init, loss, solver):
    x = np.insert(np.insert(T, [1, 4], 0, axis=0), [0, 3], 0, axis=1)
    model = bench.fit(x, 2, ranks, loss=loss, solver=solver, init=init)
    assert not model.W[[1, 5]].any() and not model.H[:, [0, 4]].any()
    assert distance(model.W @ model.H, x) < 0.5


@alone_and_crowded
def test_bad_matrices_are_refused(bench, ranks):
    assert "all zeros" in bench.refuse(np.zeros((4, 3)), 1, ranks)
    for value in (np.nan, np.inf, -np.inf, -1)[:4 if ranks == 1 else 1]:
        x = T.copy()
        x[3, 1] = value
        message = bench.refuse(x, 2, ranks)
        assert "row 4" in message and "column 2" in message


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_multiplicative_starts_have_no_zeros(bench, loss):
    x = noisy_counts(30, 20)
    h = bench.fit(x, 4, loss=loss, solver="mu", init="nndsvd", max_iter=0).H
    assert ((h > 0) == x.any(axis=0)).all()
    start = {"W": np.ones((4, 2)), "H": np.array([[1., 0, 0], [0, 1, 0]])}
    assert bench.fit(S, 2, loss=loss, solver="mu", start=start).relative_error < 0.05


@alone_and_crowded
def test_transform_returns_the_training_weights(bench, ranks):
    model = bench.fit(T, 2, ranks)
    assert distance(bench.transform(model, T, ranks), model.W) < 1e-3


@each_method
@pytest.mark.parametrize("h", [[[1, 2, 3], [1, 2, 3]], [[1, 2, 3], [0, 0, 0]]])
def test_degenerate_starts_recover(bench, loss, solver, h):
    start = {"W": np.array([[1, 2], [2, 1], [1, 1], [3, 1.]]), "H": np.array(h, float)}
    model = bench.fit(S, 2, loss=loss, solver=solver, start=start, tol=0, max_iter=500)
    assert model.history[-1] < model.history[0] / 10
    assert distance(model.W @ model.H, S) < 0.02 and model.dead_parts == 0


@alone_and_crowded
@pytest.mark.parametrize("init", ["auto", "random", "nndsvd"])
def test_k_above_the_rank_reports_its_dead_parts(bench, ranks, init):
    x = np.outer([1, 2, 3, 4], [1, 0, 2, 5.])
    model = bench.fit(x, 3, ranks, init=init)
    assert distance(model.W @ model.H, x) < 1e-3
    alive = model.H.any(axis=1)
    assert model.dead_parts == (~alive).sum() and (model.W.any(axis=0) == alive).all()


@pytest.mark.parametrize("k, bound, error", [(2, 0.50704, 0.5075), (10, 0.28922, 0.3263),
                                             (40, 0.06075, 0.0813)])
def test_digits(bench, k, bound, error):
    x = load_digits().data
    model = bench.fit(x, k, 3 if k == 10 else 1, svd_bound=True)
    assert distance(model.W @ model.H, x) <= error + 0.002
    assert model.svd_bound == pytest.approx(bound, abs=1e-4) and model.svd_bound_converged


def test_digits_do_not_stop_while_recovering_from_an_extrapolation(bench):
    for seed in 0, 1:
        assert bench.fit(load_digits().data, 10, init="random", seed=seed).relative_error < 0.3283
