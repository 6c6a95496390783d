"""What large jobs rely on, at a small size: split transfers, traffic, balance and the network."""

import shutil
import subprocess

import anndata
import h5py
import numpy as np
import pytest

from harness import PARNMF, ROOT, run, run_json

ROWS, COLS, K = 6000, 5000, 16
OWN_NAMESPACES = ["--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("scale") / "x.h5ad"
    run("generate", "--rows", ROWS, "--cols", COLS, "--nnz", 60000, "-k", K, "-o", path)
    return path


def fit_words(matrix, model, *options):
    return ["fit", matrix, "-k", K, "--max-iter", 6, "--tol", 0, "-o", model, *options]


def assert_same_model(first, second, tolerance):
    with h5py.File(first) as one, h5py.File(second) as other:
        assert one.attrs["relative_error"] < 0.95
        for name in "WH":
            np.testing.assert_allclose(one[name][:], other[name][:], rtol=0,
                                       atol=tolerance * one[name][:].max())


@pytest.mark.parametrize("options", [["--grid", "2x2"], ["--grid", "4x1", "--loss", "kl"]])
def test_transfers_of_a_few_elements_give_the_same_model(tmp_path, options):
    matrix = tmp_path / "x.h5ad"
    run("generate", "--rows", 120, "--cols", 90, "--nnz", 1500, "-k", K, "-o", matrix)
    for name, env in ("whole.h5", {}), ("split.h5", {"PARNMF_TRANSFER_LIMIT": 7}):
        run(*fit_words(matrix, tmp_path / name, "--precision", "double", *options), ranks=4,
            env=env)
    assert_same_model(tmp_path / "whole.h5", tmp_path / "split.h5", 1e-9)


def dense_scheme_rows(ranks):
    """Factor rows that a rank sends in an iteration if whole blocks move, on the best grid."""
    return min(2 * ((ranks // r - 1) * ROWS + (r - 1) * COLS) / ranks
               for r in range(1, ranks + 1) if ranks % r == 0)


@pytest.mark.parametrize("ranks, share", [(2, 1), (7, 0.65), (16, 0.9)])
def test_traffic_is_below_the_dense_scheme_and_as_planned(corpus, tmp_path, ranks, share):
    sent = run_json(*fit_words(corpus, tmp_path / "m.h5"), ranks=ranks)["bytes_sent_per_iteration"]
    assert 0 < sent <= share * dense_scheme_rows(ranks) * K * 4
    planned = run_json("plan", corpus, "-k", K, "--ranks", ranks)["bytes_sent_per_iteration"]
    assert planned == pytest.approx(sent, rel=0.15)


@pytest.mark.parametrize("grid", ["6x1", "3x2", "1x6"])
def test_a_corpus_sorted_by_length_is_balanced(corpus, tmp_path, grid):
    x = anndata.read_h5ad(corpus).X
    x = x[np.argsort(x.getnnz(axis=1))][:, np.argsort(x.getnnz(axis=0))]
    anndata.AnnData(x).write_h5ad(tmp_path / "sorted.h5ad")
    result = run_json(*fit_words(tmp_path / "sorted.h5ad", tmp_path / "m.h5", "--grid", grid),
                      ranks=6)
    assert 1 <= result["imbalance"] <= 1.1


def may_make_hosts():
    probe = ["unshare", *OWN_NAMESPACES, "ip", "link", "add", "type", "veth"]
    return shutil.which("ip") and subprocess.run(probe, capture_output=True).returncode == 0


def test_two_hosts_over_tcp_give_the_result_of_one(corpus, tmp_path):
    if not may_make_hosts():
        pytest.skip("two hosts need `ip` and the right to make namespaces")
    options = ["--threads", 1, "--grid", "2x2"]
    one = run_json(*fit_words(corpus, tmp_path / "one.h5", *options), ranks=4)
    crossed = run(*OWN_NAMESPACES, ROOT / "tests/two_hosts.sh", PARNMF,
                  *fit_words(corpus, tmp_path / "two.h5", *options), program="unshare").stdout
    assert int(crossed) > one["iterations"] * one["bytes_sent_per_iteration"] / 2
    assert_same_model(tmp_path / "one.h5", tmp_path / "two.h5", 0)
