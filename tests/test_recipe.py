"""What a model records of its reading, and what new rows inherit from it."""

import json
import os
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse

from fitting import attributes, factors, write_counts, write_matrix
from harness import run
from text_files import saved


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch):
    """Square, so that no shape gives a wrong reading away."""
    monkeypatch.chdir(tmp_path)
    return write_counts("x.mtx", rows=40, cols=40)


def write_anndata(path, x, **layers):
    anndata.AnnData(scipy.sparse.csr_matrix(x, dtype=np.float32), layers=layers).write_h5ad(path)


def assert_transforms_to(wanted, *words, ranks=1):
    run("transform", "m.h5", *words, "-o", "w.h5", "--force", ranks=ranks)
    w, h = factors("m.h5")
    with h5py.File("w.h5") as new:
        error = np.linalg.norm(wanted - new["W"][:] @ h)
    assert error <= 1.01 * np.linalg.norm(wanted - w @ h) < 0.7 * np.linalg.norm(wanted)


@pytest.mark.parametrize("source, ranks", [("x.mtx", 2), ("x.h5ad", 1)])
def test_new_rows_are_turned_as_the_models_were(x, source, ranks):
    write_anndata("x.h5ad", x)
    run("convert", source, "--transpose", "-o", "c.h5ad")
    for fitted in [[source, "--transpose"], ["c.h5ad"]]:
        run("fit", *fitted, "-k", 4, "-o", "m.h5", "--force")
        assert_transforms_to(x.T, source, ranks=ranks)
        assert_transforms_to(x.T, source, "--transpose")
        assert_transforms_to(x.T, "c.h5ad")


@pytest.mark.parametrize("source", ["x.mtx", "x.h5ad"])
def test_a_model_that_turned_a_converted_file_back_does_so_again(x, source):
    write_anndata("x.h5ad", x)
    run("convert", source, "--transpose", "-o", "c.h5ad")
    run("fit", "c.h5ad", "--transpose", "-k", 4, "-o", "m.h5")
    assert_transforms_to(x, "c.h5ad")
    assert_transforms_to(x, source)


def test_turning_can_be_declined_and_is_not_passed_to_other_formats(x):
    run("fit", "x.mtx", "--transpose", "-k", 4, "-o", "m.h5")
    write_matrix("t.mtx", x.T)
    write_anndata("t.h5ad", x.T)
    assert_transforms_to(x.T, "t.mtx", "--no-transpose")
    assert_transforms_to(x.T, "t.h5ad")
    assert "with --transpose" in run("topics", "m.h5", "x.mtx").stderr


def test_a_converted_file_inherits_no_layer(x):
    write_anndata("cells.h5ad", x.T, counts=x)
    run("convert", "cells.h5ad", "--layer", "counts", "-o", "c.h5ad")
    run("fit", "c.h5ad", "-k", 4, "-o", "m.h5")
    assert_transforms_to(x, "c.h5ad", ranks=2)
    assert_transforms_to(x, "cells.h5ad")
    assert "--layer" not in run("topics", "m.h5", "c.h5ad").stderr


@pytest.mark.parametrize("users, options", [
    ("1234", ["--from", "triplets", "--index-base", "names"]), ("abcd", [])])
def test_indices_that_were_names_stay_names(users, options):
    fitted = saved(Path("x.csv"), "user,item,n\n{},0,4\n{},2,1\n{},3,2\n{},9,1\n".format(*users))
    run("fit", fitted, *options, "-k", 4, "-o", "m.h5")
    run("transform", "m.h5", saved(Path("y.csv"), "user,item,n\n0,0,4\n0,3,2\n"), "-o", "w.h5")
    with h5py.File("w.h5") as new:
        np.testing.assert_allclose(new["W"][:] @ factors("m.h5")[1], [[4, 0, 2, 0]], atol=1e-2)


def test_reading_options_are_recorded_but_bind_nothing(x):
    np.savetxt("x.csv", x, delimiter=";", fmt="%d")
    np.savetxt("names.txt", np.arange(40), fmt="n%d")
    fit = ["fit", "x.csv", "-k", 4, "-o", "m.h5", "--header", "no", "--name-column", "no",
           "--delimiter", ";", "--decimal", "comma"]
    run(*fit, "--vocab", "names.txt", "--row-names", "names.txt")
    wanted = dict(header="no", name_column="no", delimiter=";", decimal="comma",
                  vocab="names.txt", row_names="names.txt")
    assert wanted.items() <= json.loads(attributes("m.h5")["recipe"]).items()
    os.rename("names.txt", "moved.txt")
    assert "nothing to do" in run(*fit, "--vocab", "moved.txt", "--row-names", "moved.txt").stderr
