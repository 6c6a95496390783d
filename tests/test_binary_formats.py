"""AnnData, 10x HDF5 and scipy's npz, written by their own libraries and read back."""

import io
import zipfile

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from harness import refusal, run, run_json
from matrix_files import assert_same_matrix, converted, random_counts

X = random_counts(1)
CELLS = [f"cellule é{i}" for i in range(X.shape[0])]
GENES = [f"gene{j}" for j in range(X.shape[1])]
TINY_TRANSFERS = {"PARNMF_TRANSFER_LIMIT": 3}


def annotated(x):
    data = anndata.AnnData(obs=pd.DataFrame(index=CELLS), var=pd.DataFrame(index=GENES))
    data.X = x
    return data


@pytest.fixture
def h5ad(tmp_path):
    annotated(X.astype(np.float32)).write_h5ad(tmp_path / "x.h5ad")
    return tmp_path / "x.h5ad"


def replace(path, name, values, **how):
    with h5py.File(path, "r+") as file:
        del file[name]
        file.create_dataset(name, data=values, **how)


def changed(array, at, value):
    array = array.astype(type(value))
    array[at] = value
    return array


@pytest.mark.parametrize("layout, dtype, compression, ranks", [
    ("csr", "float32", None, 3), ("csr", "int64", "gzip", 1), ("csr", "uint16", "lzf", 2),
    ("csc", "float64", None, 3), ("csc", "int32", "lzf", 1), ("dense", "float32", "gzip", 3),
    ("dense", "int32", "lzf", 1), ("dense", "float16", None, 1), ("csr", "bool", None, 1)])
def test_h5ad(tmp_path, layout, dtype, compression, ranks):
    stored = (X.toarray() if layout == "dense" else X.asformat(layout)).astype(dtype)
    annotated(stored).write_h5ad(tmp_path / "x.h5ad", compression=compression)
    found = converted(tmp_path, tmp_path / "x.h5ad", ranks=ranks, env=TINY_TRANSFERS)
    assert_same_matrix(found.X, X > 0 if dtype == "bool" else X)
    assert (list(found.obs_names), list(found.var_names)) == (CELLS, GENES)


@pytest.mark.parametrize("how", [
    {}, {"chunks": (50_000,)}, {"compression": "lzf"}, {"compression": "gzip", "shuffle": True},
    {"compression": "gzip", "chunks": (9_999,)}, {"compression": "gzip", "fletcher32": True},
    {"dtype": ">i8"}])
def test_arrays_of_many_blocks_keep_a_late_value_that_floats_lose(tmp_path, how):
    x = random_counts(2, 700, 500, 0.5)
    x.data[-1] = 2**24 + 1
    path = tmp_path / "x.h5ad"
    anndata.AnnData(x.astype(np.float32)).write_h5ad(path)
    replace(path, "X/data", x.data.astype(np.int32), **how)
    replace(path, "X/indices", x.indices, **how)
    assert_same_matrix(converted(tmp_path, path, "--threads", 2).X, x)


def test_more_ranks_than_rows_and_unsorted_repeated_entries(tmp_path):
    x = sp.csr_matrix(([1.0, 2, 3, 0, 4], [2, 0, 2, 1, 1], [0, 4, 5]), shape=(2, 3), dtype="f4")
    anndata.AnnData(x).write_h5ad(tmp_path / "x.h5ad")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.h5ad", ranks=4).X,
                       np.array([[2, 0, 4], [0, 4, 0]]))


def test_layers_and_raw(tmp_path):
    data = annotated(X.astype(np.float32))
    data.raw = data
    data = data[:, 2:9].copy()
    data.layers["a_log"] = data.X.log1p()
    data.layers["counts"] = data.X.tocsc()
    data.X = data.X.toarray() - 0.5
    path = tmp_path / "x.h5ad"
    data.write_h5ad(path)
    assert_same_matrix(converted(tmp_path, path, "--layer", "counts").X, X[:, 2:9])
    raw = converted(tmp_path, path, "--layer", "raw")
    assert_same_matrix(raw.X, X)
    assert list(raw.var_names) == GENES
    message = refusal("fit", path, "-k", 2, "-o", tmp_path / "m.h5", ranks=2)
    assert "negative" in message and "--layer counts holds counts" in message
    assert "a_log, counts, raw" in refusal("info", path, "--layer", "count")
    assert all(layer in run("info", path).stdout for layer in ("a_log", "counts", "raw"))
    with h5py.File(path, "r+") as file:
        del file["X"]
    assert "no X; --layer takes one of: a_log, counts, raw" in refusal("info", path)


def test_anndata_0_6(tmp_path):
    with h5py.File(tmp_path / "old.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"X/{name}"] = getattr(X, name)
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=X.shape)
        file["obs"] = np.array([(1.5, name.encode()) for name in CELLS],
                               dtype=[("age", "f4"), ("index", "S20")])
        file["var"] = np.array([(name,) for name in GENES], dtype=[("index", h5py.string_dtype())])
    found = converted(tmp_path, tmp_path / "old.h5", ranks=2)
    assert_same_matrix(found.X, X)
    assert (list(found.obs_names), list(found.var_names)) == (CELLS, GENES)


def test_names_that_are_nullable_or_categorical(tmp_path, h5ad):
    with h5py.File(h5ad, "r+") as file:
        del file["obs/_index"], file["var/_index"]
        file["obs/_index/values"] = CELLS
        file["var/_index/categories"] = GENES[::-1]
        file["var/_index/codes"] = np.arange(len(GENES), dtype=np.int8)[::-1]
    found = converted(tmp_path, h5ad)
    assert (list(found.obs_names), list(found.var_names)) == (CELLS, GENES)


@pytest.mark.parametrize("name, values, ranks, cause", [
    ("X/indptr", changed(X.indptr, 20, 1), 3, "X/indptr[20] is 1, less than the one before"),
    ("X/indptr", changed(X.indptr, 9, -2**31), 1, "overflowed 32 bits"),
    ("X/indptr", changed(X.indptr, 9, 2**40), 1, "past the last entry"),
    ("X/indptr", X.indptr + 1, 1, "X/indptr[0] is 1"),
    ("X/indptr", X.indptr[:-1], 2, "X/indptr has 23 elements"),
    ("X/indptr", X.indptr.clip(max=X.nnz - 1), 1, "short of the last entry"),
    ("X/indices", changed(X.indices, -1, 17), 3, "17"),
    ("X/indices", changed(X.indices, 3, 2**32 + 1), 1, "column"),
    ("X/indices", changed(X.indices, 3, -1), 1, "-1"),
    ("X/indices", X.indices + 0.5, 1, "X/indices does not hold integers"),
    ("X/data", X.data[1:], 1, f"X/data has {X.nnz - 1}"),
    ("X/data", changed(X.data, 5, np.nan), 1, "NaN"),
    ("X/data", X.data * 1j, 1, "X/data does not hold real numbers"),
    ("var/_index", GENES[1:], 1, "17 columns, but var/_index has 16 names")])
def test_damaged_h5ad(tmp_path, h5ad, name, values, ranks, cause):
    replace(h5ad, name, values)
    assert cause in refusal("convert", h5ad, "-o", tmp_path / "out.h5ad", ranks=ranks)
    assert not (tmp_path / "out.h5ad").exists()


@pytest.mark.parametrize("chunks", [None, (1 << 20,)])
def test_a_declared_size_is_not_trusted(h5ad, chunks):
    replace(h5ad, "X/data", None, shape=(10**12,), dtype="f4", chunks=chunks)
    assert "X/data declares 1000000000000 elements" in refusal("info", h5ad)


def test_a_cut_file(h5ad):
    h5ad.with_suffix(".h5").write_bytes(h5ad.read_bytes()[:-500])
    assert "damaged or cut" in refusal("info", h5ad.with_suffix(".h5"), ranks=2)


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_chunks_that_are_stored_raw_or_damaged(tmp_path, compression):
    x = random_counts(4, 200, 100, 0.5).astype(np.float32)
    x.data[:3000] = np.random.default_rng(0).random(3000) + 0.1
    path = tmp_path / "x.h5ad"
    anndata.AnnData(x).write_h5ad(path)
    replace(path, "X/data", x.data, compression=compression, chunks=(1000,))
    assert_same_matrix(converted(tmp_path, path).X, x)
    with h5py.File(path, "r+") as file:
        file["X/data"].id.write_direct_chunk((5000,), b"\xff" * 100)
    assert "cannot read X/data" in refusal("info", path)


def test_the_matrix_file_is_the_same_on_any_ranks_and_has_a_version(tmp_path):
    sp.save_npz(tmp_path / "x.npz", X)
    contents = []
    for ranks in (1, 3):
        found = converted(tmp_path, tmp_path / "x.npz", ranks=ranks)
        assert list(found.obs_names) == [str(i) for i in range(X.shape[0])]
        assert (found.X[[3, 1]] != X[[3, 1]]).nnz == 0
        with h5py.File(tmp_path / "converted.h5ad") as file:
            contents.append([file[f"X/{name}"][:].tobytes() for name in file["X"]])
    assert contents[0] == contents[1]
    with h5py.File(tmp_path / "converted.h5ad", "r+") as file:
        file.attrs["parnmf_format_version"] = 2
    assert "format version 2" in refusal("info", tmp_path / "converted.h5ad")


def write_10x(file, group, x, symbols_at, symbols):
    file[f"{group}/shape"] = np.array(x.shape[::-1], dtype=np.int32)
    for name in ("data", "indices", "indptr"):
        file.create_dataset(f"{group}/{name}", data=getattr(x, name).astype(np.int64),
                            compression="gzip", shuffle=True)
    file[f"{group}/barcodes"] = np.array([f"AC{i}-1" for i in range(x.shape[0])], dtype="S")
    file[f"{group}/{symbols_at}"] = np.array(symbols, dtype="S")


def test_10x_version_3(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        write_10x(file, "matrix", X, "features/name", ["TBCE", "TBCE", *GENES[2:]])
    found = converted(tmp_path, tmp_path / "x.h5", ranks=3)
    assert_same_matrix(found.X, X)
    assert list(found.var_names) == ["TBCE", "TBCE-1", *GENES[2:]]
    assert found.obs_names[22] == "AC22-1"


def test_10x_genomes(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        write_10x(file, "hg19", X, "gene_names", GENES)
        write_10x(file, "mm10", 2 * X, "gene_names", GENES)
    assert "--layer, among: hg19, mm10" in refusal("info", tmp_path / "x.h5")
    assert run_json("info", tmp_path / "x.h5", "--layer", "mm10")["sum"] == 2 * X.sum()


@pytest.mark.parametrize("layout, dtype, compressed, ranks", [
    ("csr", "int64", True, 3), ("csr", "float32", False, 1), ("csc", "float64", True, 2),
    ("coo", "uint8", False, 3), ("coo", "int32", True, 1), ("csr", "bool", True, 1)])
def test_npz(tmp_path, layout, dtype, compressed, ranks):
    x = X.astype(dtype).tocsc().asformat(layout)
    sp.save_npz(tmp_path / "x.npz", x, compressed=compressed)
    found = converted(tmp_path, tmp_path / "x.npz", ranks=ranks, env=TINY_TRANSFERS)
    assert_same_matrix(found.X, x)


def test_large_npz_on_two_threads(tmp_path):
    x = random_counts(3, 700, 500, 0.5) / 3
    sp.save_npz(tmp_path / "x.npz", x)
    assert_same_matrix(converted(tmp_path, tmp_path / "x.npz", "--threads", 2).X, x)


def test_npz_of_another_byte_order_with_no_extension(tmp_path):
    with open(tmp_path / "matrix", "wb") as file:
        np.savez(file, data=X.data.astype(">f8"), shape=np.array(X.shape, ">i8"), format="csr",
                 indptr=X.indptr.astype(">i4"), indices=X.indices.astype(">u2"))
    assert_same_matrix(converted(tmp_path, tmp_path / "matrix").X, X)


def test_npz_refusals(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, X.toarray())
    assert "scipy.sparse.save_npz" in refusal("info", path)
    sp.save_npz(path, X.todia())
    assert "format 'dia'" in refusal("info", path)
    sp.save_npz(path, X * 1j)
    assert "complex" in refusal("info", path)
    np.savez(path, format="coo", shape=(2, 2), row=[0, 2], col=[0, 1], data=[1, 1])
    assert "row index 2" in refusal("info", path)

    sp.save_npz(path, X, compressed=False)
    whole = path.read_bytes()
    path.write_bytes(whole[:len(whole) // 2])
    assert "cut or damaged" in refusal("info", path, ranks=2)
    path.write_bytes(whole.replace(X.data.tobytes(), changed(X.data, 4, 77).tobytes()))
    assert "CRC" in refusal("info", path)

    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    np.savez(path, format="csr", shape=X.shape, indptr=X.indptr, indices=X.indices)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("data.npy", header.getvalue())
    assert "not as long as its header says" in refusal("info", path)
