"""Inputs as large systems leave them: folders of parts, long-window zstd, and pipes."""

import gzip
import subprocess

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from harness import command, environment, refusal, run, run_json
from matrix_files import assert_same_matrix, converted, random_counts
from text_files import saved


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        saved(path / name, content)
    return path


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_folder_of_spark(tmp_path, ranks):
    folder = folder_of(tmp_path / "out", {
        "_SUCCESS": "", ".part-00000.crc": b"crc\0\1", "part-00000": "",
        "part-00001": "0 1:1 3:2\n", "part-00002.gz": gzip.compress(b""),
        "part-00003": "1 2:3\n1 3:4\n"})
    for words in [folder], sorted(folder.iterdir()):
        assert converted(tmp_path, *words, ranks=ranks).X.toarray().tolist() == [
            [1, 0, 2], [0, 3, 0], [0, 0, 4]]
    (folder / "_SUCCESS").unlink()
    (folder / "_temporary").mkdir()
    assert "has not finished" in refusal("info", folder, ranks=ranks)


@pytest.mark.parametrize("pattern", ["{}.part", "export-{}.csv", "day={}/part-00000-c000.csv"])
def test_parts_of_a_table_come_in_order_and_may_be_a_header_alone(tmp_path, pattern):
    frame = pd.DataFrame(random_counts(0, 22).toarray(), [f"r{i}" for i in range(22)])
    parts = [frame[:0], *(frame[i:i + 2] for i in range(0, 22, 2)), frame[:0]]
    folder = folder_of(tmp_path / "out",
                       {pattern.format(i): part.to_csv() for i, part in enumerate(parts)})
    data = converted(tmp_path, folder)
    assert_same_matrix(data.X, frame.values)
    assert list(data.obs_names) == list(frame.index)


def test_chapters_are_documents_and_a_cut_shard_is_no_empty_one(tmp_path):
    folder = folder_of(tmp_path / "book", {"part-1.txt": "aa\nbb\n", "part-2.txt": "cc\ndd\n"})
    assert run_json("info", folder)["rows"] == 2
    for name in "b.mtx", "b.svm.gz":
        assert "is empty" in refusal("info", saved(tmp_path / "a.svm", "0 1:1\n"),
                                     saved(tmp_path / name, ""))


def test_zstd_with_a_long_window(tmp_path):
    def packed(text):
        return subprocess.run(["zstd", "--long=31"], input=text, capture_output=True,
                              check=True).stdout

    frames = packed(b"0 1:1\n" * 30000) + packed(b"0 2:5\n")
    assert run_json("info", saved(tmp_path / "x.zst", frames))["sum"] == 30005
    for damaged in frames[:-1], frames[:-1] + bytes([frames[-1] ^ 1]), frames + b"more":
        assert "cut short or damaged" in refusal("info", saved(tmp_path / "x.zst", damaged))


def test_svmlight_that_says_it_counts_from_zero(tmp_path):
    x = random_counts(1)[:, :-1]
    dump_svmlight_file(x, np.zeros(x.shape[0]), str(tmp_path / "x.svm"), comment="counts")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.svm").X, x)


@pytest.mark.parametrize("second, names, ranks", [
    ("cb", ["a_1", "b_1", "c_2", "b_2"], 3), ("cd", list("abcd"), 1)])
def test_cells_of_several_samples_get_distinct_names(tmp_path, second, names, ranks):
    for cells in "ab", second:
        data = anndata.AnnData(np.eye(2, dtype="f4"), obs=pd.DataFrame(index=list(cells)))
        data.write_h5ad(tmp_path / f"{cells}.h5ad")
    found = converted(tmp_path, tmp_path / "ab.h5ad", tmp_path / f"{second}.h5ad", ranks=ranks)
    assert list(found.obs_names) == names


def test_a_stored_file_with_damaged_attributes_is_called_so(tmp_path):
    model = tmp_path / "m.h5"
    run("fit", saved(tmp_path / "x.svm", "0 1:1 2:2\n0 2:3\n"), "-k", 1, "-o", model)
    saved(model, model.read_bytes().replace(b"parnmf model", b"parnmf modem"))
    assert "damaged" in refusal("info", model)


def piped(tmp_path, content, *words, ranks=1):
    return subprocess.run(command("convert", *words, "-o", tmp_path / "x.h5ad", ranks=ranks),
                          input=content, env=environment(), capture_output=True, timeout=120)


@pytest.mark.parametrize("source, pack, ranks", [("-", bytes, 2), ("/dev/fd/0", gzip.compress, 1)])
def test_a_table_through_a_pipe(tmp_path, source, pack, ranks):
    frame = pd.DataFrame(random_counts(2, 5000).toarray()).add_prefix("c")
    assert piped(tmp_path, pack(frame.to_csv().encode()), source, ranks=ranks).returncode == 0
    assert_same_matrix(anndata.read_h5ad(tmp_path / "x.h5ad").X, frame.values)
    assert [path.name for path in tmp_path.iterdir()] == ["x.h5ad"]


def test_a_pipe_is_called_stdin_and_leaves_nothing_behind(tmp_path):
    for content, message in (b"", b"stdin is empty"), (b'{"text": ""}\n{', b"stdin, line 2"):
        done = piped(tmp_path, content, "-")
        assert done.returncode and message in done.stderr and not list(tmp_path.iterdir())
    piped(tmp_path, b'{"text": "aa bb"}\n{"text": "bb"}\n', "-")
    assert list(anndata.read_h5ad(tmp_path / "x.h5ad").obs_names) == ["stdin:1", "stdin:2"]
    assert "parnmf convert" in refusal("info", "-", status=2)


@pytest.mark.parametrize("ranks", [1, 3])
def test_one_long_name_does_not_lengthen_the_others(tmp_path, ranks):
    names = [f"é{i}" for i in range(70000)]
    names[-1] = "x" * 10000
    listed = saved(tmp_path / "names.txt", "\n".join(names) + "\n")
    sp.save_npz(tmp_path / "x.npz", sp.eye(len(names), format="csr"))
    data = converted(tmp_path, tmp_path / "x.npz", "--row-names", listed, "--vocab", listed,
                     ranks=ranks)
    assert list(data.obs_names) == list(data.var_names) == names
    run("fit", tmp_path / "converted.h5ad", "-k", 1, "--max-iter", 1, "--init", "random", "-o",
        tmp_path / "m.h5", ranks=ranks)
    with h5py.File(tmp_path / "m.h5") as model:
        assert list(model["row_names"].asstr()) == list(model["column_names"].asstr()) == names
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 8e6
