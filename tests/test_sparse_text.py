"""Matrix Market, UCI, svmlight and 10x folders, and the files that name their rows and columns."""

import bz2
import gzip
import lzma
import os

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from harness import refusal, run, run_json
from matrix_files import assert_same_matrix, converted, random_counts
from text_files import SMALL_BLOCKS, saved

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = BANNER + "2 3 3\n1 1 1.5\n1 3 2\n2 2 100000\n"
X = np.array([[1.5, 0, 2], [0, 1e5, 0]])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_what_scipy_writes(tmp_path, symmetry, dense, ranks):
    x = random_counts(1, 19, 19) / 7
    x = x + x.T if symmetry == "symmetric" else x[:, 2:]
    path = tmp_path / "x.mtx"
    scipy.io.mmwrite(str(path), x.toarray() if dense else x, symmetry=symmetry, precision=17)
    assert_same_matrix(converted(tmp_path, path, ranks=ranks, env=SMALL_BLOCKS).X, x)


def test_a_pattern_is_ones(tmp_path):
    x = random_counts(2)
    scipy.io.mmwrite(str(tmp_path / "x.mtx"), x, field="pattern")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.mtx").X, x > 0)


def test_numbers_are_rounded_as_python_rounds_them(tmp_path):
    rng = np.random.default_rng(3)
    values = rng.random(3000) * 10.0 ** rng.integers(-30, 30, 3000)
    words = [form.format(v) for v in values.tolist() for form in ("{!r}", "{:.7e}", "{:.18E}")]
    words += [f"{v:.{1 + i % 12}f}" for i, v in enumerate(rng.random(500) + 1)]
    words += [f"{2 ** 53 + i}" for i in range(9)] + [f"{v:.40f}" for v in rng.random(50)]
    words += ["5e-324", "1.7976931348623157e308", ".5", "12.", "+3", "0" * 30 + "1"]
    lines = "".join(f"{i + 1} 1 {word}\n" for i, word in enumerate(words))
    path = saved(tmp_path / "x.mtx", f"{BANNER}{len(words)} 1 {len(words)}\n{lines}")
    assert converted(tmp_path, path).X.data.tolist() == [float(word) for word in words]


@pytest.mark.parametrize("text", [
    "\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.rstrip(),
    CLEAN.lower().replace(" ", " \t ").replace("\n", "\n\n% é\n  "),
    CLEAN.replace("real", "integer").replace("100000", "1e+05").replace("2 2", "2e0 2.0"),
    CLEAN.replace("2 3 3", "2 3 5").replace("1 3 2", "1 3 1.25\n2 1 0\n1 3 0.75")])
def test_spellings_of_one_file(tmp_path, text):
    path = saved(tmp_path / "x", text)
    assert_same_matrix(converted(tmp_path, path, env={"PARNMF_TRANSFER_LIMIT": 5}).X, X)


@pytest.mark.parametrize("codec, ranks", [(gzip, 3), (bz2, 1), (lzma, 1)])
def test_compressed_and_cut(tmp_path, codec, ranks):
    x = random_counts(4, 300, 200)
    scipy.io.mmwrite(str(tmp_path / "x.mtx"), x)
    packed = codec.compress((tmp_path / "x.mtx").read_bytes())
    path = saved(tmp_path / "x", packed)
    assert_same_matrix(converted(tmp_path, path, ranks=ranks, env={"PARNMF_TRANSFER_LIMIT": 999}).X,
                       x)
    assert "cut short" in refusal("info", saved(path, packed[:len(packed) * 9 // 10]), ranks=ranks)


def test_a_changed_digit_in_gzip_fails_its_checksum(tmp_path):
    stored = gzip.compress(CLEAN.encode(), compresslevel=0)
    assert "damaged" in refusal("info", saved(tmp_path / "x.gz", stored.replace(b"1.5", b"1.7")))
    members = gzip.compress(CLEAN[:60].encode()) + gzip.compress(CLEAN[60:].encode())
    assert_same_matrix(converted(tmp_path, saved(tmp_path / "x.gz", members)).X, X)


def test_zstd(tmp_path):
    body = CLEAN.encode()  # one frame with one stored block
    frame = b"\x28\xb5\x2f\xfd\x20" + bytes([len(body)]) + (len(body) * 8 + 1).to_bytes(3, "little")
    assert_same_matrix(converted(tmp_path, saved(tmp_path / "x.mtx.zst", frame + body)).X, X)


@pytest.mark.parametrize("old, new, message", [
    ("1 3 2", "1 3 -2", "line 4: row 1, column 3 is -2: a negative"),
    ("1 3 2", "1 3 nan", "line 4: row 1, column 3 is nan"),
    ("1 3 2", "1 3 1e999", "line 4: row 1, column 3 is inf"),
    ("1 3 2", "1 3 2,5", "line 4: the value '2,5' is not a number"),
    ("1 3 2", "1 4 2", "line 4: row 1, column 4 is out of range"),
    ("1 3 2", "0 3 2", "line 4: row 0, column 3 is out of range"),
    ("1 3 2", "1.5 3 2", "line 4: the row '1.5' is not an index"),
    ("1 3 2", "1 3 2 7", "line 4: '7' follows"),
    (" 100000\n", "", "line 5: the value is missing; the file may be cut short"),
    ("2 3 3", "2 3 99999999999999", "states 99999999999999 entries, but 3 follow"),
    ("2 3 3", "2 3 2", "states 2 entries, but 3 follow"),
    ("2 3 3", "3000000000 3 3", "the limit on each is"),
    ("2 3 3", " " * 50, "gensim did not finish"),
    ("1.5\n1 3 2", "1e308\n1 1 1e308", "infinite sum"),
    ("real", "complex", "complex"),
    ("general", "skew-symmetric", "negative"),
    ("general\n2 3 3\n1 1", "symmetric\n3 3 3\n2 1", "entries in both"),
    (BANNER, "", "line 1: a Matrix Market file begins with")])
def test_refusals(tmp_path, old, new, message):
    path = saved(tmp_path / "x.mtx", CLEAN.replace(old, new))
    assert message in refusal("convert", path, "-o", tmp_path / "x.h5ad")
    assert os.listdir(tmp_path) == ["x.mtx"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_first_fault_is_reported_whichever_rank_finds_it(tmp_path, pack):
    lines = [f"{i} 1 {-i if i in (150, 160, 290) else i}\n" for i in range(1, 301)]
    path = saved(tmp_path / "x.mtx", pack(f"{BANNER}300 1 300\n{''.join(lines)}".encode()))
    assert "line 152: row 150," in refusal("convert", path, "-o", tmp_path / "x.h5ad", ranks=3,
                                           env=SMALL_BLOCKS)


def test_names_from_files(tmp_path):
    path = saved(tmp_path / "x.mtx", CLEAN)
    rows = saved(tmp_path / "rows", "\ufeffé 1\r\nNA\r\n\r\n")
    for vocabulary in ["b\nnull\na", "7\n2\ta\t5\n0\tb\t1\n1\tnull\t2\n"]:
        data = converted(tmp_path, path, "--vocab", saved(tmp_path / "terms", vocabulary),
                         "--row-names", rows, ranks=3)
        assert list(data.var_names) == ["b", "null", "a"] and list(data.obs_names) == ["é 1", "NA"]
    assert "input" in refusal("convert", path, "--row-names", rows, "-o", rows, "--force",
                              status=None)


@pytest.mark.parametrize("names, message", [
    ("a\nb\n", "has 2 names, but the matrix has 3 columns; if its samples"),
    ("a\n\nb\nc\n", "line 2: a blank line"), (b"a\nb\xe9\nc\n", "line 2: byte 0xE9"),
    ("a\t1\nb\t2\nc\t3\n", "line 1: several fields"), ("0\ta\t1\n2\tb\t1\n", "no word with id 1")])
def test_bad_names(tmp_path, names, message):
    assert message in refusal("info", saved(tmp_path / "x.mtx", CLEAN),
                              "--vocab", saved(tmp_path / "terms", names))


def test_uci(tmp_path):
    x = random_counts(5).tocoo()
    body = "".join(f"{i + 1} {j + 1} {v}\n" for i, j, v in zip(x.row, x.col, x.data))
    path = saved(tmp_path / "docword.txt", f"23   \n17\n{x.nnz}\n{body}")
    assert_same_matrix(converted(tmp_path, path, ranks=2, env=SMALL_BLOCKS).X, x)
    assert "cut short" in refusal("info", saved(path, f"23\n17\n{x.nnz + 1}\n{body}"))


def write_svmlight(path, x, **how):
    dump_svmlight_file(x, np.arange(x.shape[0]) - 3, str(path), **how)
    return path


@pytest.mark.parametrize("zero_based, ranks", [(True, 1), (False, 3)])
def test_svmlight(tmp_path, zero_based, ranks):
    x = random_counts(6)[:, 1:-1] / 4
    path = write_svmlight(tmp_path / "x", x, zero_based=zero_based, comment="note",
                          query_id=np.arange(23))
    assert_same_matrix(converted(tmp_path, path, ranks=ranks, env=SMALL_BLOCKS).X, x)
    assert ("--index-base" in run("info", path).stderr) != zero_based


def test_svmlight_shards_share_a_base_and_a_width(tmp_path):
    shards = [saved(tmp_path / "a.svm", "1,2 1:1\n"), saved(tmp_path / "b.svm", " 0:2 2:3 # c\n5")]
    assert_same_matrix(converted(tmp_path, *shards, ranks=2).X,
                       np.array([[0, 1, 0], [2, 0, 3], [0, 0, 0]]))
    assert "line 1: index 0" in refusal("info", *shards, "--index-base", 1)
    assert "line 2: '3:x' is not" in refusal("info", saved(shards[0], "1 1:1\n1 3:x\n"))


def test_a_vocabulary_is_never_shifted_by_a_guess(tmp_path):
    terms = saved(tmp_path / "terms", "a\nb\nc\n")
    path = saved(tmp_path / "x.svm", "0 1:4 2:5\n")
    assert "--index-base" in refusal("info", path, "--vocab", terms)
    told = converted(tmp_path, path, "--vocab", terms, "--index-base", 0)
    certain = converted(tmp_path, saved(path, "0 3:4\n"), "--vocab", terms)
    assert sp.vstack([told.X, certain.X]).toarray().tolist() == [[0, 4, 5], [0, 0, 4]]


def test_a_model_remembers_the_base_and_the_width(tmp_path):
    x = sp.csr_matrix([[4, 0, 0, 0], [0, 2, 0, 0], [0, 0, 3, 3]])
    model, new = tmp_path / "model.h5", tmp_path / "new.h5"
    run("fit", write_svmlight(tmp_path / "x.svm", x, zero_based=True), "-k", 3, "-o", model)
    run("transform", model, write_svmlight(tmp_path / "y.svm", x[1], zero_based=True), "-o", new)
    with h5py.File(model) as fitted, h5py.File(new) as weights:
        np.testing.assert_allclose(weights["W"][:] @ fitted["H"][:], [[0, 2, 0, 0]], atol=1e-3)


@pytest.mark.parametrize("prefix, genes, pack, ranks", [
    ("", "features.tsv", gzip.compress, 3), ("GSM1_", "genes.tsv", bytes, 1)])
def test_10x_folder(tmp_path, prefix, genes, pack, ranks):
    x = random_counts(7, 6, 4, 0.8)
    scipy.io.mmwrite(str(tmp_path / "x.mtx"), x.T)
    files = {"matrix.mtx": (tmp_path / "x.mtx").read_text(), "barcodes.tsv": "\n".join("ABCDEF"),
             genes: "".join(f"E{i}\t{name}\tGene Expression\n" for i, name in enumerate("pqpr"))}
    (tmp_path / "in").mkdir()
    for name, text in files.items():
        saved(tmp_path / "in" / (prefix + name + ("" if prefix else ".gz")), pack(text.encode()))
    data = converted(tmp_path, tmp_path / "in", ranks=ranks)
    assert_same_matrix(data.X, x)
    assert list(data.obs_names) == list("ABCDEF") and list(data.var_names) == ["p", "q", "p-1", "r"]
    assert "cells" in run_json("info", tmp_path / "in")["samples"]


@pytest.mark.parametrize("name, content, message", [
    ("x.bin", b"MATLAB 5.0 MAT-file\0", "MATLAB"), ("x", b"PAR1\x15\x04\0", "Parquet"),
    ("x.pkl", b"\x80\x04\x95\x05\0\0", "pickle"), ("x.mtx", b"", "is empty"),
    ("x.mtx", CLEAN.encode("utf-16"), "UTF-16")])
def test_files_that_are_recognized_and_refused(tmp_path, name, content, message):
    assert message in refusal("info", saved(tmp_path / name, content))


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "x.zarr").mkdir()
    assert "is a pipe" in refusal("info", tmp_path / "pipe", timeout=20)
    assert "zarr store" in refusal("info", tmp_path / "x.zarr")
    assert "No such file" in refusal("info", tmp_path / "none.mtx")
    assert "mtx|" in refusal("info", tmp_path / "none.mtx", "--from", "xml", status=2)
