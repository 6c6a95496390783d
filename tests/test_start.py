"""The default start gives every block of X a component, with no help from the later search."""

import numpy as np
import pytest
import scipy.sparse

from fitting import factors
from harness import BUILD, run


def cliques(_):
    return [np.ones((size, size)) for size in (500, 400, 300, 100, 12)], 0


def poisson_blocks(random):
    return [random.poisson(2, (rows, 400)) for rows in (500, 250, 120, 60, 30, 15)], 0


def communities(random):
    return [random.random((size, size)) < 0.3 for size in (800, 600, 400, 300, 200, 150)], 0


def linked_communities(random):
    return communities(random)[0], 0.005


def many_communities(random):
    return [random.random((size, size)) < 0.4 for size in range(50, 200, 6)], 0


def unlike_values(random):
    """The widest block has the lightest columns."""
    return [random.poisson(3, (100, cols)) * scale
            for cols, scale in [(400, 4), (600, 2), (1500, 1), (50, 3)]], 0


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
@pytest.mark.parametrize("seed, case", enumerate([
    cliques, poisson_blocks, communities, linked_communities, many_communities, unlike_values]))
def test_no_block_is_missed(tmp_path, seed, case, loss):
    random = np.random.default_rng(seed)
    blocks, links = case(random)
    blocks = [blocks[i] for i in random.permutation(len(blocks))]
    x = scipy.sparse.block_diag([scipy.sparse.csr_matrix(b, dtype=float) for b in blocks])
    if links:
        x = x + scipy.sparse.csr_matrix(random.random(x.shape) < links)
    scipy.sparse.save_npz(tmp_path / "x.npz", x.tocsr(), compressed=False)
    run("fit", tmp_path / "x.npz", "-k", len(blocks), "--loss", loss, "--refine", 0,
        "--max-iter", 3, "--seed", seed, "-o", tmp_path / "m.h5")
    starts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
    shares = np.add.reduceat(factors(tmp_path / "m.h5")[1], starts, axis=1)
    assert sorted(shares.argmax(axis=1)) == list(range(len(blocks)))
    assert shares.max(axis=1).min() > 0.7


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_the_inverse_of_a_gram_matrix(ranks):
    assert run(program=BUILD / "tests" / "check_inverse", ranks=ranks).stderr == ""
