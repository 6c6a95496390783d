"""Shards, convert's bounded memory, and info."""

import os

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

from harness import PARNMF, SANITIZED, refusal, run, run_json
from matrix_files import assert_same_matrix, converted, random_counts
from text_files import SMALL_BLOCKS, saved


def write_entries(path, shape, entries):
    header = "%%MatrixMarket matrix coordinate real general\n{} {} {}".format(*shape, len(entries))
    np.savetxt(path, entries + [1, 1, 0], fmt="%d", header=header, comments="")
    return path


def random_entries(rng, shape, count, order):
    """Rows of very different lengths, with duplicates and zeros."""
    entries = np.c_[(rng.random(count) ** 3 * shape[0]).astype(int),
                    rng.integers(0, shape[1], count), rng.integers(0, 5, count)]
    return entries if order is None else entries[entries[:, order].argsort(kind="stable")]


@pytest.mark.parametrize("seed", range(12))
def test_any_order_buffer_and_rank_count(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 3 if seed == 11 else 90, 2)
    entries = random_entries(rng, shape, rng.integers(500, 2000), [0, 1, None][seed % 3])
    x = sp.csr_matrix((entries[:, 2], entries[:, :2].T), shape)
    x.eliminate_zeros()
    words = [write_entries(tmp_path / "x.mtx", shape, entries), "--buffer", rng.choice([0.004, 9])]
    if rng.random() < 0.5:
        x, words = x.T.tocsr(), words + ["--transpose"]
    if rng.random() < 0.5:
        limit = int(np.median(x.getnnz(axis=0)))
        x = TfidfTransformer().fit_transform(x[:, x.getnnz(axis=0) >= limit])
        words += ["--tfidf", "--min-df", limit]
    data = converted(tmp_path, *words, ranks=1 + seed % 4, env=SMALL_BLOCKS)
    assert_same_matrix(data.X, x, rtol=1e-12)
    assert sorted(os.listdir(tmp_path)) == ["converted.h5ad", "x.mtx"]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds on to freed memory")
def test_memory_follows_the_buffer(tmp_path):
    def peak(repeats):
        block = "".join(f"{i} {j} {v}.1\n" for i, j, v in entries + 1)
        saved(tmp_path / "x.mtx", "%%MatrixMarket matrix coordinate real general\n"
              f"5000 3000 {repeats * len(entries)}\n{block * repeats}")
        result = run("-f", "%M", PARNMF, "convert", tmp_path / "x.mtx", "--transpose", "--tfidf",
                     "--buffer", 8, "-o", tmp_path / "x.h5ad", "--force", program="time")
        return int(result.stderr.split()[-1]) / 1000

    entries = random_entries(np.random.default_rng(0), (5000, 3000), 100_000, None)
    assert peak(40) < peak(4) + 12  # in memory the difference is over 100 MB


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_shards_are_stacked_in_the_order_given(tmp_path, ranks):
    parts = [random_counts(seed, rows) for seed, rows in enumerate([9, 12, 2, 10])]
    paths = [tmp_path / f"{name}.mtx" for name in "dbca"]
    for path, part in zip(paths, parts):
        scipy.io.mmwrite(str(path), part)
    data = converted(tmp_path, *paths, "--buffer", 0.002, ranks=ranks)
    assert_same_matrix(data.X, sp.vstack(parts))


@pytest.mark.parametrize("ranks, buffer", [(1, 0.002), (3, 9)])
def test_shards_are_joined_by_name(tmp_path, ranks, buffer):
    frames = [pd.DataFrame(random_counts(i, 7, len(names), 0.9).toarray(),
                           [f"{i}.{row}" for row in range(7)], list(names))
              for i, names in enumerate(["qbcd", "dxqyz", "qbcd"])]
    paths = [tmp_path / f"{i}.h5ad" for i in range(3)]
    for path, frame, layout in zip(paths, frames, [sp.csr_matrix, sp.csc_matrix, np.array]):
        anndata.AnnData(layout(frame.values, dtype=np.float32), frame[[]], frame.T[[]]).write(path)
    expected = pd.concat(frames).fillna(0)
    data = converted(tmp_path, *paths, "--buffer", buffer, ranks=ranks)
    assert_same_matrix(data.X, expected.values)
    assert list(data.obs_names) == list(expected.index)
    assert list(data.var_names) == list(expected.columns)


@pytest.mark.parametrize("ranks", [1, 3])
def test_row_names_pass_through_the_temporary_file(tmp_path, ranks):
    names = [f"row é{i}" for i in range(9000)]
    write_entries(tmp_path / "x.mtx", (9000, 2), np.array([[8999, 1, 5]]))
    data = converted(tmp_path, tmp_path / "x.mtx", "--buffer", 0.1, "--row-names",
                     saved(tmp_path / "rows", "\n".join(names)), ranks=ranks)
    assert list(data.obs_names) == names and data.X[8999, 1] == 5


def test_shards_that_do_not_fit_together(tmp_path):
    for name, cols in [("a", 4), ("b", 5)]:
        scipy.io.mmwrite(str(tmp_path / f"{name}.mtx"), random_counts(0, 5, cols))
    saved(tmp_path / "c.txt", "some words\n")
    assert "a.mtx has 4 columns and b.mtx has 5" in refusal("info", "a.mtx", "b.mtx", cwd=tmp_path,
                                                            ranks=2)
    assert "c.txt names its columns" in refusal("info", "a.mtx", "c.txt", cwd=tmp_path)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("name", ["x.mtx", "x.h5ad"])
def test_info(tmp_path, name, ranks):
    x = random_counts(3).astype(np.float32)
    x.data -= 2.5
    scipy.io.mmwrite(str(tmp_path / "x.mtx"), x)
    anndata.AnnData(x).write(tmp_path / "x.h5ad")
    terms = saved(tmp_path / "terms", "".join(f"t{j}\n" for j in range(17)))
    found = run_json("info", tmp_path / name, "--vocab", terms, "--buffer", 0.003, ranks=ranks)
    commonest = np.argsort(-x.getnnz(axis=0), kind="stable")[:10]
    expected = {"rows": 23, "cols": 17, "nnz": x.nnz, "sum": x.sum(), "min": x.data.min(),
                "max": x.data.max(), "negative_values": (x.data < 0).sum(), "whole_numbers": False,
                "empty_rows": (x.getnnz(axis=1) == 0).sum(),
                "empty_cols": (x.getnnz(axis=0) == 0).sum(),
                "commonest": [f"t{j}" for j in commonest]}
    assert {key: found[key] for key in expected} == expected


def test_info_of_a_model_beside_its_matrix(tmp_path):
    scipy.io.mmwrite(str(tmp_path / "x.mtx"), random_counts(4))
    terms = saved(tmp_path / "terms", "".join(f"\x1b[{j}m\n" for j in range(17)))
    run("fit", "x.mtx", "-k", 2, "-o", "model.h5", cwd=tmp_path)
    model, matrix = run_json("info", "model.h5", "x.mtx", cwd=tmp_path)["files"]
    with h5py.File(tmp_path / "model.h5") as file:
        assert model["relative_error"] == file.attrs["relative_error"] and matrix["rows"] == 23
    text = run("info", "x.mtx", "--vocab", terms, cwd=tmp_path).stdout
    assert "Matrix Market" in text and "\\x1b[" in text and "\x1b" not in text


@pytest.mark.parametrize("ranks", [1, 2, 3, 5])
def test_ranks_that_read_whole_shards_join_them_as_one_rank_does(tmp_path, ranks):
    frames = [pd.DataFrame(random_counts(i, 7, 4, 0.9).toarray(),
                           [f"r{i}.{row}" for row in range(7)], list(names))
              for i, names in enumerate(["qbcd", "qbcd", "dxqy", "zyxw", "zmno", "qbcd", "oaqe"])]
    paths = [saved(tmp_path / f"{i}.csv", frame.to_csv()) for i, frame in enumerate(frames)]
    expected = pd.concat(frames).fillna(0)
    data = converted(tmp_path, *paths, ranks=ranks)
    assert_same_matrix(data.X, expected.values)
    assert list(data.obs_names) == list(expected.index)
    assert list(data.var_names) == list(expected.columns)
    assert "4.csv shares 1 of its 4 column names" in run("info", *paths, ranks=ranks).stderr
    saved(paths[5], frames[5].rename(columns=str.upper).to_csv())
    assert "5.csv shares 0 of its 4" in refusal("info", *paths, ranks=ranks)
