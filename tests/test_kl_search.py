"""The search for a better optimum under the KL loss: annealing, splitting and merging."""

import signal

import numpy as np
import pytest
from scipy.linalg import block_diag

from fitting import assert_same_bits, signal_after_save
from harness import run
from solving import distance, loss_of, noisy_counts

X = noisy_counts(90, 60) * (np.random.default_rng(0).random((90, 60)) < 0.4)
X = X[X.any(axis=1)][:, X.any(axis=0)]


def short_documents(topics=10, seed=0):
    """Five words each, mostly from one topic. Returns the counts and the model that made them."""
    random = np.random.default_rng(seed)
    h = random.dirichlet(np.full(600, 0.05), topics)
    w = 5 * random.dirichlet(np.full(topics, 0.05), 2500)
    return random.poisson(w @ h).astype(float), w @ h


def near_power(new, old, power):
    return ((1 + power) * new + (1 - power) * old) / ((1 - power) * new + (1 + power) * old)


def first_tempered_steps(w, h, count):
    """docs/method.md's first stage in numpy, from the model after the plain iterations. In its
    first half, the momentum is fixed."""
    k, total = len(h), X.sum()
    steps, size = 36 * min(k + 2, 12) // 12, np.sqrt(total / k)
    baseline = loss_of("kl", X, np.outer(X.sum(1), X.sum(0)) / total)

    def distinctness(w, h):
        return max(baseline - loss_of("kl", X, w @ h.T), 0) / total / np.log(k)

    def half_step(x, start, fixed, sums, heat, distinct):
        product = x / (start @ fixed.T) @ fixed
        counts = start * product * near_power(product, sums, 0.4 * 0.82)
        totals = x.sum(1, keepdims=True)
        counts = np.maximum(counts, 0.1 / k * heat ** 3 * totals)
        counts += 1.5 * X[X > 0].mean() / k * heat ** 2
        counts **= 1 - min(2.2 * heat * distinct ** 1.5, 0.5)
        return counts * totals / counts.sum(1, keepdims=True) / sums

    w, h = last_w, last_h = w / size, h.T * size
    distinct = distinctness(w, h)
    for step in range(count):
        heat, momentum = 1 - step / steps, 0.82 * (step > 0)
        new = half_step(X, w, h, size, heat, distinct)
        w, last_w = new * near_power(new, last_w, momentum), new
        new = half_step(X.T, h, w, w.sum(0), heat, distinct)
        h, last_h = new * near_power(new, last_h, momentum), new
        distinct += (distinctness(w, h) - distinct) / 4
    return w @ h.T


def test_the_first_stage_follows_numpy(bench):
    """The first model that it offers is that of its 19th step."""
    options = {"loss": "kl", "precision": "double", "init": "random", "refine": 1}
    plain, annealed = (bench.fit(X, 10, max_iter=count, **options) for count in (3, 22))
    assert annealed.loss < plain.loss
    assert distance(annealed.W @ annealed.H, first_tempered_steps(plain.W, plain.H, 19)) < 1e-8


@pytest.mark.parametrize("init", ["auto", "random"])
def test_one_fit_of_short_documents_beats_restarts(bench, init):
    x, planted = short_documents()
    found = bench.fit(x, 10, loss="kl", init=init)
    restarts = [bench.fit(x, 10, loss="kl", init="random", refine=0, seed=s) for s in range(4)]
    assert loss_of("kl", x, found.W @ found.H) < min(fit.loss for fit in restarts)
    assert found.loss < loss_of("kl", x, planted)


def test_a_round_moves_a_component_to_where_it_is_needed(bench):
    """The start spends two components on one block, and one on two."""
    random = np.random.default_rng(0)
    x = block_diag(*[random.poisson(20, (12, 10)) for _ in range(4)]).astype(float)
    owners = np.array([[1, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1]])
    start = {"W": np.repeat(owners.T, 12, 0) * random.uniform(0.5, 1, (48, 4)) + 1e-6,
             "H": np.repeat(owners, 10, 1) * random.uniform(0.5, 1, (4, 40)) + 1e-6}
    blocks = block_diag(*[np.full((12, 10), 20)] * 4)
    assert bench.fit(x, 4, loss="kl", start=start).loss > 5 * loss_of("kl", x, blocks)
    assert bench.fit(x, 4, loss="kl", start=start, refine=1).loss < loss_of("kl", x, blocks)


@pytest.mark.parametrize("count", [4, 12, 25])
def test_too_few_iterations_for_a_search_are_spent_on_plain_steps(bench, count):
    found = bench.fit(X, 10, loss="kl", max_iter=count)
    assert found.loss == bench.fit(X, 10, loss="kl", max_iter=count, refine=0).loss
    assert found.loss < found.history[2]


def test_the_history_is_of_the_model_that_a_stop_returns(bench):
    whole = bench.fit(X, 4, loss="kl", precision="double", refine=1)
    for count in 2, 7, 17, 25, 37, 49:  # in each stage, and each half of those that adopt a trial
        model = bench.fit(X, 4, loss="kl", precision="double", refine=1, max_iter=count)
        assert loss_of("kl", X, model.W @ model.H) == pytest.approx(whole.history[count - 1])


@pytest.mark.parametrize("options", [{}, {"l1_w": 0.02, "l2_h": 0.05},
                                     {"solver": "mu", "init": "random"}], ids=str)
def test_grids_and_units_change_nothing(bench, options):
    options = {"loss": "kl", "precision": "double", "refine": 2, "max_iter": 80, **options}
    wanted, found = bench.fit(X, 4, **options), bench.fit(X * 3e-9, 4, 4, grid="2x2", **options)
    assert found.history == pytest.approx(wanted.history * 3e-9, rel=1e-7, abs=0)
    assert distance(found.H, wanted.H) < 1e-6


@pytest.mark.parametrize("ranks, stops", [(1, [3, 5, 12, 4, 6, 10, 5, 14]), (2, [22, 13])])
def test_a_search_resumes_from_any_stage_to_the_same_bits(bench, ranks, stops):
    path, options = bench.path(".h5"), {"loss": "kl", "refine": 2}
    words = bench.words(X, 4, path, **options)
    for count in stops:
        run(*words, "--checkpoint-every", 0, env=signal_after_save(count - 1, signal.SIGUSR1),
            status=75, ranks=ranks)
    assert f"after iteration {sum(stops)}" in run(*words, ranks=ranks).stderr
    assert_same_bits(path, bench.fit(X, 4, ranks, **options).path)
