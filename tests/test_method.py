"""The solvers, starts, penalties and transform against numpy, scipy and scikit-learn."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize, nnls
from sklearn.decomposition import non_negative_factorization

from harness import BUILD, run, run_json
from solving import METHODS, T, distance, loss_of, noisy_counts

each_loss = pytest.mark.parametrize("loss", ["frobenius", "kl"])
each_method = pytest.mark.parametrize("loss, solver", METHODS)
X = noisy_counts(70, 45)


def positive_start(k):
    """Zero where X has an empty row or column, as every factor is."""
    random = np.random.default_rng(1)
    return {"W": random.uniform(0.1, 1, (len(X), k)) * X.any(axis=1)[:, None],
            "H": random.uniform(0.1, 1, (k, X.shape[1])) * X.any(axis=0)}


@each_loss
@pytest.mark.parametrize("ranks, grid", [(1, "1x1"), (4, "2x2")])
def test_mu_follows_scikit_learn(bench, loss, ranks, grid):
    start = positive_start(5)
    model = bench.fit(X, 5, ranks, grid=grid, loss=loss, solver="mu", start=start,
                      precision="double", tol=0, max_iter=30)
    w, h, _ = non_negative_factorization(
        X, start["W"], start["H"], 5, init="custom", solver="mu", tol=0, max_iter=30,
        beta_loss="kullback-leibler" if loss == "kl" else loss)
    assert distance(model.W @ model.H, w @ h) < 1e-6
    assert model.history[-1] == pytest.approx(loss_of(loss, X, w @ h), rel=1e-6)
    assert (np.diff(model.history) < 0).all()


def test_a_hals_iteration_is_exact_coordinate_descent(bench):
    start = positive_start(30)
    model = bench.fit(X, 30, start=start, precision="double", max_iter=1)
    w, h = start["W"].T.copy(), start["H"].copy()
    for moving, fixed, x in (w, h, X.T), (h, w, X):
        for c in [*range(30), *reversed(range(30))]:
            step = fixed[c] @ (x - fixed.T @ moving) / max(fixed[c] @ fixed[c], 1e-300)
            moving[c] = np.maximum(moving[c] + step, 0)
    assert distance(model.W @ model.H, w.T @ h) < 1e-9


@each_method
@pytest.mark.parametrize("seed", range(4))
def test_results_keep_their_promises(bench, loss, solver, seed):
    random = np.random.default_rng(seed)
    x = noisy_counts(*random.integers(20, 300, 2), seed) * random.lognormal(0, 5)
    k = int(random.integers(1, 20))
    init = ["auto", "random", "nndsvdar", "anchors"][seed]
    model = bench.fit(x, k, 1 + seed % 3, loss=loss, solver=solver, init=init, max_iter=40)
    y = model.W @ model.H
    assert model.W.min() >= 0 and model.H.min() >= 0
    assert model.H.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (np.diff(model.W.sum(axis=0)) <= 1e-5 * model.W.sum()).all()
    assert model.relative_error == pytest.approx(distance(y, x), rel=1e-6)
    assert model.loss == pytest.approx(loss_of(loss, x, y), rel=1e-6)
    assert model.history[-1] == pytest.approx(model.loss, rel=1e-3)
    assert model.loss < 1.0001 * loss_of(loss, x, np.outer(x.sum(1), x.sum(0)) / x.sum())


@each_loss
def test_a_fit_ends_at_a_stationary_point(bench, loss):
    model = bench.fit(X, 4, loss=loss, precision="double", tol=1e-10, max_iter=5000)
    y = model.W @ model.H
    slope = 1 - X / np.maximum(y, 1e-300) if loss == "kl" else y - X
    size = np.ones_like(X) if loss == "kl" else X + y
    for factor, gradient, scale in [(model.W, slope @ model.H.T, size @ model.H.T),
                                    (model.H, model.W.T @ slope, model.W.T @ size)]:
        assert (gradient >= -2e-3 * scale).all()
        assert abs(gradient * factor).sum() < 1e-4 * (scale * factor).sum()


def nndsvd(x, k):
    u, sigma, vt = np.linalg.svd(x)
    total = 0
    for c in range(k):
        halves = [np.outer(np.maximum(s * u[:, c], 0), np.maximum(s * vt[c], 0)) for s in (1, -1)]
        total += sigma[c] * max(halves, key=np.linalg.norm)
    return total


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("x, k", [
    (noisy_counts(50, 15), 6),
    (noisy_counts(50, 14) * np.logspace(0, -7, 14), 5),  # too ill-conditioned for a Gram matrix
    (noisy_counts(40, 3) @ noisy_counts(3, 30, 1), 7),  # rank deficient
    (T, 3)], ids=["plain", "graded", "deficient", "tiny"])
def test_nndsvd_is_that_of_the_true_svd(bench, ranks, x, k):
    model = bench.fit(x, k, ranks, init="nndsvd", precision="double", max_iter=0, svd_bound=True)
    assert distance(model.W @ model.H, nndsvd(x, k)) < 1e-7
    floor = np.linalg.norm(np.linalg.svd(x)[1][k:]) / np.linalg.norm(x)
    assert floor - 1e-5 <= model.svd_bound <= floor + 1e-12


def test_the_bound_is_a_bound_on_a_flat_spectrum(bench):
    x = (np.random.default_rng(0).random((500, 400)) < 0.02).astype(float)
    model = bench.fit(x, 10, svd_bound=True, max_iter=1)
    floor = np.linalg.norm(np.linalg.svd(x)[1][10:]) / np.linalg.norm(x)
    assert model.svd_bound_converged and floor - 1e-5 <= model.svd_bound <= floor


def objective(loss, w, h, l1_w=0, l1_h=0, l2_w=0, l2_h=0):
    """As docs/method.md states it."""
    w_norms, h_norms = np.linalg.norm(w, axis=0), np.linalg.norm(h, axis=1)
    norm = np.linalg.norm(X)
    penalty = (l1_w * norm / X.shape[0] ** 0.5 * w.sum(0) @ h_norms
               + l1_h * norm / X.shape[1] ** 0.5 * h.sum(1) @ w_norms
               + (l2_w + l2_h) / 2 * w_norms ** 2 @ h_norms ** 2)
    return loss_of(loss, X, w @ h) + penalty * (X.sum() / norm ** 2 if loss == "kl" else 1)


@each_method
def test_a_penalized_fit_minimizes_the_stated_objective(bench, loss, solver):
    penalties = {"l1_w": 0.03, "l1_h": 0.02, "l2_w": 0.05}
    model = bench.fit(X, 3, 2, loss=loss, solver=solver, precision="double", tol=1e-9,
                      max_iter=3000, **penalties)
    random = np.random.default_rng(0)
    best = objective(loss, model.W, model.H, **penalties)
    for _ in range(20):
        dw, dh = (random.normal(1, 1, factor.shape) * 1e-3 for factor in (model.W, model.H))
        for sign in 1, -1:
            moved = model.W * (1 + sign * dw), model.H * (1 + sign * dh)
            assert objective(loss, *moved, **penalties) >= best
    assert distance(bench.transform(model, X, tol=1e-6, max_iter=10000), model.W) < 5e-3


def test_l1_makes_its_own_factor_sparser_at_any_size(bench):
    plain, on_w, on_h = (bench.fit(X, 4, **p) for p in ({}, {"l1_w": 0.1}, {"l1_h": 0.1}))
    assert (on_w.W == 0).mean() > (plain.W == 0).mean() + 0.15
    assert (on_h.H == 0).mean() > (plain.H == 0).mean() + 0.15
    larger = bench.fit(np.tile(X, (3, 2)), 4, l1_w=0.1)
    assert larger.relative_error == pytest.approx(on_w.relative_error, rel=0.01)


@pytest.mark.parametrize("solver", ["hals", "mu"])
@pytest.mark.parametrize("name", ["l1_w", "l1_h"])
def test_a_penalty_that_zeroes_everything_is_named(bench, solver, name):
    assert name.replace("_", "-") in bench.refuse(T, 2, solver=solver, **{name: 50})


@pytest.mark.parametrize("ranks", [1, 3])
def test_transform_solves_least_squares(bench, ranks):
    model, new = bench.fit(X, 6), noisy_counts(60, 45, seed=3)
    wanted = np.array([nnls(model.H.T, row)[0] for row in new])
    assert distance(bench.transform(model, new, ranks), wanted) < 3e-4


def test_transform_reaches_its_tolerance_under_nearly_parallel_parts(bench):
    random = np.random.default_rng(0)
    h = np.exp(-(np.linspace(0, 1, 60) - np.linspace(0, 1, 12)[:, None]) ** 2 / 0.02)
    w = random.gamma(2, size=(50, 12))
    assert np.linalg.cond(h @ h.T) > 3000
    model = bench.fit(w @ h, 12, start={"W": w, "H": h}, max_iter=0, precision="double")
    assert distance(bench.transform(model, w @ h), model.W) < 1e-4


@pytest.mark.parametrize("apart, tol", [(0.01, 1e-4), (0.03, 1e-4), (0.1, 1e-2)])
def test_a_tiny_second_step_is_not_taken_for_convergence(bench, apart, tol):
    random = np.random.default_rng(0)
    h, w = 1 + apart * random.random((2, 50)), random.gamma(2, size=(40, 2))
    model = bench.fit(w @ h, 2, start={"W": w, "H": h}, max_iter=0, precision="double")
    found = bench.transform(model, w @ h, tol=tol, max_iter=5000)
    assert max(map(distance, found, model.W)) < tol


def test_rows_solved_to_their_rounding_count_as_converged(bench):
    x = np.random.default_rng(0).random((100, 120))
    model = bench.fit(x, 50, init="random", max_iter=2)
    result = run_json("transform", model.path, bench.matrix(x), "-o", bench.path(".h5"))
    assert result["unconverged_rows"] == 0
    best = np.linalg.norm([nnls(model.H.T, row)[1] for row in x]) / np.linalg.norm(x)
    assert result["relative_error"] == pytest.approx(best, 1e-6)


def test_transform_minimizes_the_divergence(bench):
    model, new = bench.fit(X, 4, loss="kl"), X[::7, ::-1] * X.any(axis=0)
    for row, w in zip(new, bench.transform(model, new, 2)):
        best = minimize(lambda v, row=row: loss_of("kl", row, v @ model.H), np.ones(4),
                        bounds=[(1e-9, None)] * 4)
        assert loss_of("kl", row, w @ model.H) <= best.fun + 1e-4 * row.sum() + 1e-6


@each_loss
def test_a_transformed_row_ignores_its_neighbours(bench, loss):
    model, new = bench.fit(X, 6, loss=loss, l1_w=0.01), noisy_counts(60, 45, seed=3)
    alone = bench.transform(model, new[[17, 3]])
    new[5] *= 1e25
    assert alone.any() and distance(bench.transform(model, new)[[17, 3]], alone) < 1e-7


def test_a_start_that_is_not_a_factorization_is_refused(bench):
    start = positive_start(3)
    start["W"][69, 2] = np.nan
    assert "W" in bench.refuse(X, 3, 2, start=start)


@pytest.mark.parametrize("ratio, ranks", [(0, 1), (1, 3)])
def test_alphas_give_scikit_learns_product(bench, ratio, ranks):
    """With one component there is one optimum."""
    w, h, _ = non_negative_factorization(X, n_components=1, init="nndsvda", alpha_W=0.05,
                                         l1_ratio=ratio, tol=1e-12, max_iter=20000)
    model = bench.fit(X, 1, ranks, precision="double", tol=1e-12, alpha_w=0.05, alpha_h=0.05,
                      l1_ratio=ratio)
    plain = bench.fit(X, 1)
    assert distance(model.W @ model.H, w @ h) < 1e-4 < distance(plain.W @ plain.H, w @ h) / 10


def test_a_block_that_the_heaviest_columns_miss_is_found(bench):
    noise = np.random.default_rng(0).random((40, 420))
    x = block_diag(2 + noise / 4, np.ones((40, 1500)))
    assert bench.fit(x, 2).relative_error < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_merging_rejoins_split_parts_as_their_svd_would(tmp_path, seed):
    random = np.random.default_rng(seed)
    topic_of = random.permutation([0, 0, 1, 2, 2, 3, 3])
    w = random.gamma(0.2, size=(80, 4))[:, topic_of] + 0.2 * random.random((80, 7))
    h = random.gamma(0.2, size=(4, 60))[topic_of] + 0.2 * random.random((7, 60))
    scales = 10 ** random.uniform(-3, 3, 7)
    w, h = w * scales, h / scales[:, None]
    np.vstack([h.T, w.T @ w, h @ h.T]).tofile(tmp_path / "parts")
    printed = run(tmp_path / "parts", 7, 60, 4, program=BUILD / "tests" / "merge").stdout
    merged = np.array(printed.split(), float).reshape(60, 7).T
    assert not merged[4:].any()
    found = merged[:4] / np.linalg.norm(merged[:4], axis=1, keepdims=True)
    for topic in range(4):
        best = abs(np.linalg.svd(w[:, topic_of == topic] @ h[topic_of == topic])[2][0])
        assert min(distance(part, best) for part in found) < 1e-9


def test_a_very_long_column_is_summed_accurately(bench):
    x = np.full((300_000, 1), 0.1)
    for loss in "frobenius", "kl":
        model = bench.fit(x, 1, loss=loss, solver="mu", init="random", max_iter=2)
        assert model.relative_error < 1e-4
