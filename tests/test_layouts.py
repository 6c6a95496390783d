"""Ranks, grids, threads and instruction sets change nothing but rounding."""

import numpy as np
import pytest

from fitting import assert_same_bits
from harness import BUILD, run
from solving import METHODS, distance, noisy_counts

X = noisy_counts(700, 520) * (np.random.default_rng(0).random((700, 520)) < 0.15)


def assert_same_factors(found, wanted):
    assert found.iterations == wanted.iterations and wanted.W.any()
    assert distance(found.W, wanted.W) < 1e-6 and distance(found.H, wanted.H) < 1e-6


@pytest.mark.parametrize("loss, solver", METHODS)
def test_every_grid_gives_the_same_factors(bench, loss, solver):
    options = {"loss": loss, "solver": solver, "precision": "double", "max_iter": 25, "seed": 3}
    wanted = bench.fit(X, 7, threads=1, **options)
    assert_same_factors(bench.fit(X, 7, **options), wanted)
    for rows, cols in (3, 1), (1, 2), (2, 3):
        assert_same_factors(bench.fit(X, 7, rows * cols, grid=f"{rows}x{cols}", **options), wanted)


def heavy_rows():
    """Thousands of equal columns and a few heavy rows, so that the anchors are rows."""
    random = np.random.default_rng(1)
    x = (random.random((900, 6000)) < 0.3 / np.arange(1, 901)[:, None] ** 0.8).astype(float)
    return x / np.maximum(np.linalg.norm(x, axis=0), 1)


@pytest.mark.parametrize("init, x", [
    ("random", X), ("nndsvdar", X), ("anchors", heavy_rows()),
    ("anchors", noisy_counts(400, 200) + 1),  # dense enough for the Gram matrix to be sampled
    ("anchors", np.kron(np.eye(12), np.outer([0.3, 0.7, 1.1], [0.9, 0.1]))),  # equal parts
    ("nndsvd", np.kron(np.eye(4), [[2, 1], [1, 2.]]))],  # equal singular values
    ids=["random", "nndsvdar", "rows", "sampled", "equal", "ties"])
def test_every_grid_gives_the_same_start(bench, init, x):
    options = {"init": init, "precision": "double", "max_iter": 1, "seed": 5}
    wanted, found = bench.fit(x, 3, **options), bench.fit(x, 3, 4, grid="2x2", **options)
    assert wanted.relative_error < 0.999
    assert distance(found.W @ found.H, wanted.W @ wanted.H) < 1e-6


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_repeat_gives_the_same_bits_and_another_seed_does_not(bench, ranks):
    first, second, other = (bench.fit(X, 9, ranks, init="random", seed=s) for s in (1, 1, 2))
    assert_same_bits(first.path, second.path)
    assert other.history[0] != first.history[0]


def test_the_grid_follows_the_shape(bench):
    tall = noisy_counts(400, 12) + 1
    assert bench.fit(tall, 2, 3, max_iter=1).grid == "3x1"
    assert bench.fit(tall.T, 2, 3, max_iter=1).grid == "1x3"
    assert "2x2" in bench.refuse(tall, 2, 3, status=2, grid="2x2")


def test_portable_kernels_can_be_forced(bench):
    options = {"precision": "double", "max_iter": 15}
    forced = bench.fit(X, 19, env={"PARNMF_KERNELS": "portable"}, **options)
    assert forced.kernels == "portable"
    assert_same_factors(forced, bench.fit(X, 19, **options))


def test_kernels_match_graphblas():
    checked = run(program=BUILD / "tests" / "check_kernels").stdout.split()
    assert {"portable", "emulated256", "emulated512"} <= set(checked)


@pytest.mark.parametrize("ranks", [2, 5])
def test_the_c_api(ranks):
    assert "failed" not in run(program=BUILD / "tests" / "check_api", ranks=ranks).stderr
