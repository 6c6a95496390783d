import anndata
import h5py
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from harness import refusal, run, run_json


def shape_options(rows, cols, nnz, k):
    return ["--rows", rows, "--cols", cols, "--nnz", nnz, "-k", k]


def generate(folder, shape, *options, **how):
    """X and the planted W and H."""
    run("generate", *shape_options(*shape), "-o", folder / "x.h5ad", "--planted",
        folder / "truth.h5", "--force", *options, **how)
    with h5py.File(folder / "truth.h5") as truth:
        return anndata.read_h5ad(folder / "x.h5ad").X, truth["W"][:], truth["H"][:]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    return folder, *generate(folder, (70000, 3000, 2500000, 6))  # several batches


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_gets_exactly_the_non_zeros_asked_for(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, cols = np.exp(random.uniform(0.7, 7, 2)).astype(int)
    nnz = [1, rows * cols // 2, *random.integers(1, rows * cols // 2, 6, endpoint=True)][seed]
    x, _, _ = generate(tmp_path, (rows, cols, nnz, random.integers(min(rows, cols)) + 1))
    assert x.shape == (rows, cols) and x.nnz == nnz
    assert x.has_canonical_format and x.data.min() >= 1 and (x.data % 1 == 0).all()


def test_terms_follow_zipf_and_lengths_are_skewed(corpus):
    _, x, _, _ = corpus
    frequency = np.sort(np.ravel(x.sum(axis=0)))[::-1]
    ranks = np.arange(100, 3000)
    assert np.polyfit(np.log(ranks), np.log(frequency[ranks]), 1)[0] == pytest.approx(-1, abs=0.1)
    lengths = np.diff(x.indptr)
    assert lengths.min() >= 1 and lengths.mean() > 1.2 * np.median(lengths)
    assert lengths.max() > 10 * lengths.mean()


def test_counts_are_draws_from_the_planted_factors(corpus):
    _, x, w, h = corpus
    np.testing.assert_allclose(h.sum(axis=1), 1, rtol=1e-4)
    np.testing.assert_allclose(w.sum(axis=1), np.ravel(x.sum(axis=1)), rtol=1e-5)
    by_main_topic = np.eye(6)[w.argmax(axis=1)].T
    expected, seen = by_main_topic @ w @ h, by_main_topic @ x
    assert np.mean((seen - expected) ** 2 / expected) == pytest.approx(1, abs=0.1)  # chi-squared


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_fit_recovers_the_planted_topics(tmp_path, loss):
    _, _, planted = generate(tmp_path, (3000, 1000, 120000, 6))
    run("fit", tmp_path / "x.h5ad", "-k", 6, "--loss", loss, "-o", tmp_path / "model.h5")
    with h5py.File(tmp_path / "model.h5") as model:
        found, planted = (h / np.linalg.norm(h, axis=1)[:, None] for h in (model["H"][:], planted))
    cosines = found @ planted.T
    assert cosines[linear_sum_assignment(-cosines)].min() > 0.98


@pytest.mark.parametrize("shape, ranks", [((900, 400, 20000, 7), 3), ((2, 9, 8, 2), 4)])
def test_only_the_seed_changes_the_corpus(tmp_path, shape, ranks):
    x, w, h = generate(tmp_path, shape, "--threads", 1)
    for how in [{}, {"ranks": ranks, "env": {"PARNMF_TRANSFER_LIMIT": 5}}]:
        again = generate(tmp_path, shape, **how)
        assert (again[0] != x).nnz == 0 and (again[1] == w).all() and (again[2] == h).all()
    assert (generate(tmp_path, shape, "--seed", 1)[0] != x).nnz > 0


def test_info_agrees_with_generate(tmp_path):
    made = run_json("generate", *shape_options(500, 200, "1e4", 1), "-o", tmp_path / "x.h5ad")
    described = run_json("info", tmp_path / "x.h5ad")
    for result in made, described:
        assert (result["rows"], result["cols"], result["nnz"]) == (500, 200, 10000)


@pytest.mark.parametrize("shape, cause", [
    ((10, 10, 51, 2), "here 50"), ((10, 10, 0, 2), "from 1"), ((10, 5, 20, 6), "k is 6"),
    ((10, 5, 20, 0), "k is 0"), ((0, 5, 20, 1), "0 x 5"), ((10, 2**31, 20, 1), "at most")])
def test_an_impossible_shape_is_refused(tmp_path, shape, cause):
    assert cause in refusal("generate", *shape_options(*shape), "-o", tmp_path / "x", status=2)
    assert not list(tmp_path.iterdir())


def test_neither_output_replaces_a_file_or_the_other(tmp_path):
    (tmp_path / "kept").write_text("mine")
    command = ["generate", *shape_options(10, 10, 20, 2)]
    assert "--force" in refusal(*command, "-o", "x", "--planted", "kept", cwd=tmp_path)
    refusal(*command, "-o", "x", "--planted", "./x", "--force", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert (tmp_path / "kept").read_text() == "mine"
