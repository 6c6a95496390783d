"""The search for a better optimum under the Frobenius loss."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from solving import distance, loss_of


def many_topics():
    """Each row has one of 60 topics. At k = 10, random starts end at many different optima."""
    random = np.random.default_rng(0)
    h = random.gamma(0.05, size=(60, 200))
    h /= np.linalg.norm(h, axis=1, keepdims=True)
    return random.poisson(20 * h[random.integers(60, size=300)]).astype(float)


RUGGED = many_topics()


def communities(sizes):
    random = np.random.default_rng(0)
    return block_diag(*[random.random((size, size)) < 0.3 for size in sizes]).astype(float)


def stuck_start(x, k):
    """All components lie in the first columns, so that descent alone never leaves them."""
    h = np.zeros((k, x.shape[1]))
    h[:, :40] = np.random.default_rng(0).random((k, 40))
    return {"H": h}


@pytest.mark.parametrize("init", ["auto", "random"])
def test_one_fit_is_as_good_as_the_best_of_ten_restarts(bench, init):
    restarts = [bench.fit(RUGGED, 10, init="random", seed=seed, refine=0).loss
                for seed in range(10)]
    model = bench.fit(RUGGED, 10, init=init)
    assert model.stop_reason == "converged"
    assert loss_of("frobenius", RUGGED, model.W @ model.H) < 1.0002 * min(restarts)
    assert np.median(restarts) > 1.0004 * min(restarts)


@pytest.mark.parametrize("ranks, options", [
    (1, {}), (4, {"grid": "2x2"}), (1, {"l1_w": 0.02, "l2_h": 0.05}), (1, {"solver": "mu"})])
def test_it_finds_the_blocks_that_a_start_misses(bench, ranks, options):
    sizes = [120, 80, 60, 50]
    x = communities(sizes)
    model = bench.fit(x, 4, ranks, start=stuck_start(x, 4), refine=8, **options)
    assert sorted(np.repeat(range(4), sizes)[model.H.argmax(axis=1)]) == [0, 1, 2, 3]


def test_it_splits_a_light_component_that_stands_for_two(bench):
    random = np.random.default_rng(0)
    w, h = (random.gamma(1, size=(90, 6)) * (random.random((90, 6)) < 0.3) for _ in range(2))
    w[:, 4:] /= 3
    start = {"H": np.vstack([h.T[:4], h.T[4] + h.T[5], h.T[0]])}
    assert bench.fit(w @ h.T, 6, start=start, refine=4).relative_error < 1e-5


@pytest.mark.parametrize("loss, ranks", [("frobenius", 1), ("kl", 1), ("kl", 3)])
def test_it_shares_out_a_background_to_free_a_component(bench, loss, ranks):
    """Descent gives the common words a component, and leaves two topics in one."""
    random = np.random.default_rng(0)
    zipf = 1 / np.arange(1, 1001)
    own = np.array([random.permutation(zipf) for _ in range(30)])
    x = random.poisson((12 * zipf + 8 * own)[np.arange(1500) % 30]).astype(float)
    x /= np.sqrt(x.mean(0) + 0.1) if loss == "frobenius" else 1
    found = bench.fit(x, 30, ranks, loss=loss).W.argmax(axis=1).reshape(50, 30)
    assert len(set(np.median(found, axis=0))) == 30


@pytest.mark.parametrize("options", [{"solver": "mu"}, {"start": stuck_start(RUGGED, 10)}])
def test_auto_is_off_under_mu_and_with_a_given_start(bench, options):
    auto, plain = (bench.fit(RUGGED, 10, refine=refine, **options) for refine in ("auto", 0))
    assert np.array_equal(auto.history, plain.history) and np.array_equal(auto.H, plain.H)


def test_the_history_has_what_each_max_iter_returns(bench):
    options = {"precision": "double", "init": "random", "refine": 4}
    history = bench.fit(RUGGED, 10, **options).history
    waiting = np.flatnonzero(np.diff(history) == 0) + 2  # iterations that worked on a trial
    adopted = waiting[~np.isin(waiting + 1, waiting)] + 1
    assert len(adopted) >= 2
    for last in [*waiting[:2], *adopted[:3]]:
        model = bench.fit(RUGGED, 10, max_iter=last, **options)
        assert model.iterations == last and model.W.shape[1] == 10
        assert loss_of("frobenius", RUGGED, model.W @ model.H) == pytest.approx(history[last - 1])


@pytest.mark.parametrize("options", [{}, {"l1_h": 0.02}])
def test_neither_the_grid_nor_the_units_change_its_path(bench, options):
    plain = bench.fit(RUGGED, 10, precision="double", **options)
    for unit, ranks, grid in (1e-9, 1, "1x1"), (1, 4, "2x2"), (3, 3, "1x3"):
        other = bench.fit(RUGGED * unit, 10, ranks, grid=grid, precision="double", **options)
        assert other.iterations == plain.iterations and distance(other.H, plain.H) < 1e-6
