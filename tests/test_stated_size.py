"""A fit that cannot stream is refused unread, if its input states too many entries."""

import gzip

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse as sp

from harness import refusal
from text_files import saved

ROWS, COLS = 2000, 1000  # all filled, which takes 16 MB; each file's first value is negative
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stated")
    x = sp.csr_matrix(np.ones((ROWS, COLS), np.int8))
    x.data[0] = -1
    body = "1 1 -1\n" * x.nnz
    saved(folder / "x.mtx", f"{BANNER}{ROWS} {COLS} {x.nnz}\n{body}")
    saved(folder / "x.uci", f"{ROWS}\n{COLS}\n{x.nnz}\n{body}")
    (folder / "10x").mkdir()
    saved(folder / "10x/matrix.mtx.gz", gzip.compress(f"{BANNER}{COLS} {ROWS} {x.nnz}\n".encode()))
    sp.save_npz(folder / "x.npz", x, compressed=False)
    anndata.AnnData(sp.csr_matrix(x.shape, dtype="f"), layers={"c": x}).write(folder / "x.h5ad")
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_group("matrix").update(data=x.data, shape=(COLS, ROWS), barcodes=[b"A"])
    return folder


def fit_refusal(folder, *words, megabytes=50, ranks=1):
    return refusal("fit", *words, "-k", 2, "--svd-bound", "-o", "m.h5", cwd=folder, ranks=ranks,
                   env={"SLURM_MEM_PER_NODE": megabytes})


@pytest.mark.parametrize("words", [
    ["x.uci"], ["10x"], ["x.npz"], ["x.h5"], ["x.h5ad", "--layer", "c"]])
def test_every_format_gets_the_refusal_of_matrix_market(folder, words):
    message = fit_refusal(folder, *words)
    assert "this fit would take" in message and message == fit_refusal(folder, "x.mtx")


def test_shards_add_up_over_the_ranks(folder):
    assert "negative" in fit_refusal(folder, "x.npz", "x.mtx", megabytes=115, ranks=2)
    assert "would take" in fit_refusal(folder, "x.npz", "x.mtx", "x.uci", megabytes=115, ranks=2)


def test_a_claim_that_the_file_has_no_room_for_is_left_to_the_reader(folder):
    saved(folder / "cut.mtx", f"{BANNER}{ROWS} {COLS} {ROWS * COLS}\n1 1 1\n")
    assert "cut short" in fit_refusal(folder, "cut.mtx")
