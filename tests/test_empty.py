"""Empty rows and columns keep their place, get exact zeros, and cost next to nothing."""

import numpy as np
import pytest
import scipy.sparse

from harness import PARNMF, SANITIZED, run, run_json
from solving import distance, noisy_counts

X = noisy_counts(60, 40) + np.eye(60, 40) + np.eye(60, 40, -20)


def spread(x, rows, cols, seed=0):
    """X with empty rows and columns among its own, and the places of its own."""
    random = np.random.default_rng(seed)
    i, j = (np.sort(random.choice(*pair, replace=False)) for pair in zip((rows, cols), x.shape))
    x = scipy.sparse.coo_matrix(x)
    return scipy.sparse.csr_matrix((x.data, (i[x.row], j[x.col])), shape=(rows, cols)), i, j


@pytest.mark.parametrize("ranks, grid", [(1, "1x1"), (3, "3x1"), (3, "1x3"), (4, "2x2")])
@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_they_change_nothing_and_get_zeros(bench, loss, ranks, grid):
    wide, i, j = spread(X, 300, 500, seed=ranks)
    random = np.random.default_rng(1)
    w, h = random.uniform(0.1, 1, (300, 4)), random.uniform(0.1, 1, (4, 500))
    options = {"loss": loss, "precision": "double", "max_iter": 8, "tol": 0}
    wanted = bench.fit(X, 4, start={"W": w[i], "H": h[:, j]}, **options)
    found = bench.fit(wide, 4, ranks, grid=grid, start={"W": w, "H": h}, **options)
    assert distance(found.W[i], wanted.W) < 1e-9 and distance(found.H[:, j], wanted.H) < 1e-9
    assert not np.delete(found.W, i, axis=0).any() and not np.delete(found.H, j, axis=1).any()


@pytest.mark.parametrize("options", [{}, {"loss": "kl"}, {"init": "nndsvd", "svd_bound": True}])
def test_k_and_the_ranks_may_outnumber_the_rest(bench, options):
    x = spread(np.array([[2, 1], [1, 2.]]), 9, 7)[0].toarray()
    model = bench.fit(x, 5, 3, **options)
    assert distance(model.W @ model.H, x) < 1e-2


@pytest.mark.skipif(SANITIZED, reason="the sanitizers take memory of their own")
def test_an_empty_column_takes_a_few_bytes(tmp_path):
    cols, k, peaks = 1 << 21, 16, []
    for width in 40, cols:
        scipy.sparse.save_npz(tmp_path / "x.npz", spread(X, 60, width)[0])
        run("-o", tmp_path / "peak", "-f", "%M", PARNMF, "fit", tmp_path / "x.npz", "-k", k,
            "-o", tmp_path / "m.h5", "--force", "--max-iter", 2, program="time")
        peaks.append(1024 * int((tmp_path / "peak").read_text()))
    assert peaks[1] - peaks[0] < 16 * cols  # one copy of H would take 64 bytes for each
    planned = run_json("plan", tmp_path / "x.npz", "-k", k, "--ranks", 1)["peak_bytes_per_rank"]
    assert planned < peaks[1] + 16 * cols
