"""Files are read and saved rightly under any MPI, on network disks, and beside a host program."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse

from fitting import assert_same_bits, fault, files_in, write_counts
from harness import BUILD, PARNMF, refusal, run, run_json

FIT = ["fit", "x.mtx", "-k", 3, "--tol", 0, "--max-iter", 4]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_counts("x.mtx")
    os.mkdir("out")


def disk(kind):
    """The environment for tests/shims/network_disk.c, with the folder `out` on that disk."""
    return {"LD_PRELOAD": BUILD / "tests" / "libnetwork_disk.so", "DISK_PATH": "out",
            "DISK_KIND": kind}


def test_mpi_io_is_neither_called_nor_overridden():
    for binary in [PARNMF, BUILD / "libparnmf.so"]:
        symbols = subprocess.check_output(["nm", "-D", binary], text=True)
        assert "MPI_" in symbols and "MPI_File" not in symbols and "fapl_mpio" not in symbols


@pytest.mark.parametrize("place, env", [("run_12:30", {"OMPI_MCA_io": "ompio"}),
                                        ("out", disk("nfs"))], ids=["colon", "nfs"])
def test_every_kind_of_file_is_as_on_a_plain_disk(place, env):
    for where, how in [("plain", None), (place, env)]:
        os.makedirs(where, exist_ok=True)
        fit = ["fit", f"{where}/x.h5ad", *FIT[2:], "-o", f"{where}/m.h5"]
        run("convert", "x.mtx", "-o", f"{where}/x.h5ad", ranks=3, env=how)
        run(*fit, "--time-limit", 0.001, ranks=3, env=how, status=75)
        assert "Resuming" in run(*fit, ranks=3, env=how).stderr
        run("export", f"{where}/m.h5", "-o", f"{where}/tables", ranks=3, env=how)
    assert_same_bits(f"{place}/m.h5", "plain/m.h5")
    assert files_in(place) == ["m.h5", "tables", "x.h5ad"]
    tables = [Path(where, "tables/documents.tsv").read_text() for where in [place, "plain"]]
    assert tables[0] == tables[1] != ""


@pytest.mark.parametrize("env, cause", [
    (disk("lossy"), "loses bytes"), (disk("unshared"), "rank 1 does not see"),
    (fault("trial", rank=1, at=1), "Input/output error")], ids=["lossy", "unshared", "failing"])
def test_a_disk_that_cannot_take_the_model_is_refused_before_the_input_is_read(env, cause):
    Path("x.mtx").write_text("%%MatrixMarket matrix coordinate real general\nnonsense\n")
    message = refusal(*FIT, "-o", "out/m.h5", ranks=2, env=env)
    assert "cannot write out/m.h5" in message and cause in message
    assert files_in("out") == []


def test_each_save_has_a_new_name_and_a_killed_jobs_files_are_cleared():
    Path("out/.m.h5.partial.notes").write_text("not ours")
    fit = [*FIT, "-o", "out/m.h5", "--checkpoint-every", 0]
    names = set()
    for _ in range(2):
        run(*fit, env=fault("sync", path=".partial", at=2, signal=9), status=-9)
        left = {path.name for path in Path("out").glob(".m.h5.partial[0-9a-f]*")}
        assert len(left) == 1 and not left & names
        names |= left
    run(*fit)
    assert files_in("out") == [".m.h5.partial.notes", "m.h5"]


def test_a_failing_disk_is_never_called_a_damaged_file():
    run("convert", "x.mtx", "-o", "x.h5ad")
    with h5py.File("x.h5ad") as ours, h5py.File("y.h5ad", "w") as chunked:
        chunked["padding"] = np.zeros(10000)  # so that the metadata is not all read at once
        for name, array in ours["X"].items():
            chunked.create_dataset(f"X/{name}", data=array, chunks=(20,), compression="gzip")
        chunked["X"].attrs.update(ours["X"].attrs)
    run("info", "y.h5ad", env=fault("read", path="y.h5ad", tally="tally"))
    for at in np.unique(np.geomspace(1, int(Path("tally").read_text()), 16).astype(int)):
        message = refusal("info", "y.h5ad", env=fault("read", path="y.h5ad", at=at))
        assert "Input/output error" in message and "damaged" not in message, at


def test_an_external_link_is_followed():
    run(*FIT, "-o", "out/m.h5")
    with h5py.File("out/links.h5", "w") as links:
        for name in "WH":
            links[name] = h5py.ExternalLink("m.h5", name)
    for start in ["m", "links"]:
        run(*FIT, "--init-from", f"out/{start}.h5", "-o", f"from_{start}.h5", ranks=2)
    assert_same_bits("from_m.h5", "from_links.h5")


@pytest.mark.parametrize("ranks, k, length, every", [
    (1, 3, 7, 1), (4, 3, 2, 1), (3, 40, 20000, 1), (1, 40, 20000, 7), (2, 40, 100000, 30011),
    (5, 40, 9000, 11), (3, 1100, 1000, 5)])
def test_factors_from_any_shares_and_two_threads_at_once(ranks, k, length, every):
    run("out", k, length, every, ranks + every, ranks=ranks, program=BUILD / "tests/check_files")
    expected = np.arange(length)[:, None] + np.arange(k) / 4
    expected[np.arange(length) % every > 0] = 0
    for name in ["out/0.h5", "out/1.h5"]:
        with h5py.File(name) as file:
            assert np.array_equal(file["W"], expected) and np.array_equal(file["H"], expected.T)
            assert (file["H"].chunks is None) == (every == 1)
        assert os.path.getsize(name) < 1.1 * 12 * k * (length // every + 1) + 100000


@pytest.mark.parametrize("ranks", [1, 3])
def test_empty_columns_take_next_to_no_room(ranks):
    random = np.random.default_rng(0)
    columns = np.sort(random.choice(2**19, 300, replace=False))
    used = scipy.sparse.csr_matrix(random.poisson(0.5, (60, 300)) + np.eye(60, 300) + 0.0)
    wide = scipy.sparse.csr_matrix((used.data, columns[used.indices], used.indptr), (60, 2**19))
    scipy.sparse.save_npz("x.npz", wide)
    fit = ["fit", "x.npz", "-k", 4, "--tfidf", "--tol", 0, "--max-iter", 6]
    run(*fit, "-o", "m.h5", "--time-limit", 0.001, ranks=ranks, status=75)
    assert os.path.getsize("m.h5.checkpoint") < 200000  # H alone is 8 MB
    assert run_json(*fit, "-o", "m.h5", ranks=ranks)["resumed_at"] > 0
    assert os.path.getsize("m.h5") < 150000
    with h5py.File("m.h5") as model:
        w, h, weights = model["W"][:], model["H"][:], model["column_weights"][:]
        error = model.attrs["relative_error"]
    assert h.shape == (4, 2**19) and not np.delete(h, columns, axis=1).any()
    x = used.toarray() * weights[columns]
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    assert np.linalg.norm(x - w @ h[:, columns]) / np.linalg.norm(x) == pytest.approx(error, 1e-4)
    assert error < 0.95


def test_attributes_outlast_so_many_chunks_that_hdf5_flushes_its_cache():
    rows = np.arange(60000)
    scipy.sparse.save_npz("x.npz", scipy.sparse.csr_matrix((1.0 + rows % 7, (rows % 60, 5 * rows))))
    run("fit", "x.npz", "-k", 3, "--init", "random", "--max-iter", 1, "-o", "m.h5",
        env={"PARNMF_TRANSFER_LIMIT": 9})  # three columns to a chunk
    with h5py.File("m.h5") as model:
        assert model["H"].chunks == (3, 3) and model.attrs["format"] == "parnmf model"
        assert np.allclose(model["H"][:, :60000].sum(axis=1), 0.2, atol=0.05)


@pytest.mark.parametrize("name", ["s.h5", "s.h5.fits/k2-restart-1.h5"])
def test_a_sweeps_files_are_not_replaced_when_the_disk_fails_to_read_them(name):
    sweep = ["sweep", "x.mtx", "-k", 2, "--restarts", 2, "--trials", 0, "-o", "s.h5"]
    run(*sweep)
    Path(name).symlink_to(Path(name).rename("unreadable").resolve())
    where = os.path.abspath("unreadable")
    run(*sweep, env=fault("read", path=where, tally="tally"))
    reads = int(Path("tally").read_text())
    for at in [1, reads, reads + (name != "s.h5")]:  # the last is of a fit about to be reused
        message = refusal(*sweep, "--restarts", 3, env=fault("read", path=where, at=at))
        assert f"{name}: Input/output error" in message and "--force" not in message
    assert Path(name).is_symlink()


def test_a_sweep_keeps_empty_columns_in_next_to_no_room():
    Path("wide.svm").write_text("".join(f"0 {i % 4}:1 {i * 9973 + 50}:2\n" for i in range(40)))
    sweep = ["sweep", "wide.svm", "-k", 3, "--restarts", 2, "--trials", 0, "-o", "s.h5"]
    first = run_json(*sweep, "--groups", 1, ranks=2)
    assert os.path.getsize("s.h5.fits/k3-restart-0.h5") < 60000  # H alone is 4.7 MB
    os.remove("s.h5")
    again = run_json(*sweep)
    assert again["fits_reused"] == 2
    assert again["ranks"][0]["stability"] == pytest.approx(first["ranks"][0]["stability"])
    assert again["ranks"][0]["stability"] > 0
