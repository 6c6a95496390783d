"""`parnmf export`, read back by pandas and anndata."""

import csv
import json
import os
import signal

import anndata
import numpy as np
import pandas as pd
import pytest

from fitting import fault
from harness import refusal, run, run_json
from models import (HOSTILE_NAMES, numbered, random_factors, shares_of, write_hostile_model,
                    write_model)

TABLES = ["documents.tsv", "terms.tsv", "topics.tsv"]


def read(path):
    return pd.read_csv(path, sep="\t", float_precision="round_trip")


@pytest.fixture(name="model")
def named_model(tmp_path):
    w, h = random_factors(120, 50, 5)
    return write_model(tmp_path / "m.h5", w, h, numbered("doc", 120), numbered("term", 50))


@pytest.mark.parametrize("ranks, rows", [(1, 120), (3, 120), (5, 3)])
def test_tables(tmp_path, ranks, rows):
    w, h = random_factors(rows, 50, 5, seed=rows)
    model = write_model(tmp_path / "m.h5", w, h, numbered("doc", rows), numbered("term", 50))
    out = tmp_path / "out"
    result = run_json("export", model, "-o", f"{out}/", "--top", 4, "--document-topics", 2,
                      ranks=ranks, env={"PARNMF_TRANSFER_LIMIT": 13})
    assert sorted(os.listdir(out)) == sorted(result["tables"]) == TABLES
    assert sorted(os.listdir(tmp_path)) == ["m.h5", "out"]
    assert list(read(out / "topics.tsv").share) == pytest.approx(shares_of(w.sum(0), h), rel=1e-5)
    for topic, terms in read(out / "terms.tsv").groupby("topic"):
        assert list(terms.term) == [f"term{j}" for j in np.argsort(-h[topic - 1])[:4]]
        assert list(terms.weight) == pytest.approx(np.sort(h[topic - 1])[:-5:-1], rel=1e-5)
    documents = read(out / "documents.tsv").fillna(0)
    assert list(documents.document) == [f"doc{i}" for i in range(rows)]
    for place in 1, 2:
        at = np.arange(rows), np.argsort(shares_of(w, h))[:, -place]
        assert list(documents[f"top{place}_topic"]) == list((at[1] + 1) * (w[at] > 0))
        assert list(documents[f"top{place}_weight"]) == pytest.approx(w[at], rel=1e-5)
        assert list(documents[f"top{place}_share"]) == pytest.approx(shares_of(w, h)[at], rel=1e-5)


@pytest.mark.parametrize("dtype, ranks", [(np.float32, 1), (np.float32, 2), (np.float64, 1)])
def test_full_factors_give_the_stored_numbers_back(tmp_path, dtype, ranks):
    w, h = (factor.astype(dtype) for factor in random_factors(5000, 30, 7))
    w *= 10 ** np.random.default_rng(0).uniform(-14, 14, w.shape).astype(dtype)
    powers = (10.0 ** np.arange(-12, 12)).astype(dtype)
    w[:24, :3] = np.c_[powers, np.nextafter(powers, dtype(0)), np.nextafter(powers, dtype(np.inf))]
    run("export", write_model(tmp_path / "m.h5", w, h), "-o", tmp_path, "--factors", ranks=ranks)
    for name, factor, first in ("W.tsv", w, "row 1"), ("H.tsv", h.T, "column 1"):
        table = read(tmp_path / name)
        assert table.iloc[0, 0] == first
        np.testing.assert_array_equal(table.iloc[:, 1:].to_numpy(dtype), factor)


def test_cells_are_safe_in_a_spreadsheet(tmp_path):
    run("export", write_hostile_model(tmp_path / "m.h5"), "-o", tmp_path / "out", "--factors")
    for path in (tmp_path / "out").iterdir():
        lines = path.read_text(encoding="utf-8").splitlines()
        rows = list(csv.reader(lines, delimiter="\t", strict=True))
        assert len(rows) == len(lines) and len({len(row) for row in rows}) == 1
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row)
    names = list(read(tmp_path / "out/H.tsv").term)
    assert names[-9:] == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", '"open', "a,=1;=2", "''tis",
                          "日本語"]
    assert '"a,=1;=2"\t' in (tmp_path / "out/H.tsv").read_text(encoding="utf-8")


def test_an_export_is_replaced_only_by_force_and_other_files_never(tmp_path, model):
    out = tmp_path / "out"
    run("export", model, "-o", out, "--factors")
    (out / "notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert "--force" in refusal("export", model, "-o", out, "--top", 1)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    run("export", model, "-o", out, "--top", 1, "--force")
    assert sorted(os.listdir(out)) == sorted([*TABLES, "notes.txt"])
    assert len(read(out / "terms.tsv")) == 5


@pytest.mark.parametrize("output", ["out", "out.h5ad"])
def test_a_failure_leaves_nothing(tmp_path, output):
    w, h = random_factors(40, 10, 2)
    h[1, 9] = -1
    model = write_model(tmp_path / "m.h5", w, h)
    assert "H[1, 9] is -1" in refusal("export", model, "-o", tmp_path / output, ranks=2)
    assert os.listdir(tmp_path) == ["m.h5"]


def test_a_failed_write_keeps_the_earlier_export(tmp_path, model):
    out = tmp_path / "out"
    run("export", model, "-o", out, "--top", 1)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert "H.tsv" in refusal("export", model, "-o", out, "--factors", "--force", ranks=2,
                              env=fault("write", path="H.tsv", rank=1, at=1))
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize("command, output", [("export", "out"), ("export", "out.h5ad"),
                                             ("report", "out.html")])
def test_an_interrupt_leaves_nothing(tmp_path, model, command, output):
    run(command, model, "-o", tmp_path / output, status=-signal.SIGTERM,
        env=fault("sync", path=".partial", at=1, signal=int(signal.SIGTERM)))
    assert os.listdir(tmp_path) == ["m.h5"]


def test_refusals(tmp_path, model):
    assert "not a .tsv file" in refusal("export", model, "-o", tmp_path / "x.tsv", status=2)
    assert "No such file" in refusal("export", model, "-o", tmp_path / "no/such")
    (tmp_path / "file").touch()
    assert "not a folder" in refusal("export", model, "-o", tmp_path / "file", "--force")
    disguised = model.rename(tmp_path / "m.h5ad")
    assert "never replaced" in refusal("export", disguised, "-o", disguised, "--force")
    checkpoint = write_model(tmp_path / "c", *random_factors(5, 5, 2), format="parnmf checkpoint")
    assert "checkpoint" in refusal("export", checkpoint, "-o", tmp_path / "out")


@pytest.mark.parametrize("ranks, rows, dtype", [(1, 90, "f4"), (2, 90, "f8"), (4, 3, "f4")])
def test_anndata_opens_the_factors(tmp_path, ranks, rows, dtype):
    w, h = (factor.astype(dtype) for factor in random_factors(rows, 40, 3))
    model = write_model(tmp_path / "m.h5", w, h, None, numbered("gene", 40), relative_error=0.25)
    run("export", model, "-o", tmp_path / "m.h5ad", ranks=ranks, env={"PARNMF_TRANSFER_LIMIT": 11})
    data = anndata.read_h5ad(tmp_path / "m.h5ad")
    assert data.shape == (rows, 40) and data.obsm["W"].dtype == dtype
    np.testing.assert_array_equal(data.obsm["W"], w)
    np.testing.assert_array_equal(data.varm["H"], h.T)
    assert list(data.var_names) == [f"gene{j}" for j in range(40)]
    assert json.loads(data.uns["parnmf_model"])["relative_error"] == 0.25


def test_anndata_opens_any_names(tmp_path):
    run("export", write_hostile_model(tmp_path / "m.h5"), "-o", tmp_path / "m.h5ad")
    names = anndata.read_h5ad(tmp_path / "m.h5ad").obs_names
    assert list(names) == [name.decode(errors="backslashreplace") for name in HOSTILE_NAMES]


def test_the_weights_of_new_rows_export_too(tmp_path):
    w, h = random_factors(30, 10, 3)
    weights = write_model(tmp_path / "new.h5", w, h, numbered("new", 30), format="parnmf weights")
    assert run_json("export", weights, "-o", tmp_path / "out", "--factors")["tables"] == [
        "documents.tsv", "W.tsv"]
    np.testing.assert_array_equal(read(tmp_path / "out/W.tsv").iloc[:, 1:].to_numpy("f4"), w)
    run("export", weights, "-o", tmp_path / "new.h5ad")
    np.testing.assert_array_equal(anndata.read_h5ad(tmp_path / "new.h5ad").obsm["W"], w)


@pytest.mark.parametrize("ranks", [1, 2])
def test_what_a_result_was_made_from_is_never_replaced(tmp_path, monkeypatch, ranks):
    monkeypatch.chdir(tmp_path)
    anndata.AnnData(np.random.default_rng(0).random((30, 8), "f")).write_h5ad("cells.h5ad")
    before = (tmp_path / "cells.h5ad").read_bytes()
    run("fit", "cells.h5ad", "-k", 2, "-o", "model.h5")
    run("transform", "model.h5", "cells.h5ad", "-o", "weights.h5")
    run("sweep", "cells.h5ad", "-k", 2, "--restarts", 2, "--trials", 0, "-o", "sweep.h5")
    run("consensus", "sweep.h5", "-k", 2, "-o", "consensus.h5")
    for command, source in [("export", "model.h5"), ("export", "weights.h5"),
                            ("export", "consensus.h5"), ("report", "sweep.h5")]:
        assert "never replaced" in refusal(command, source, "-o", "cells.h5ad", "--force",
                                           ranks=ranks)
    assert "never replaced" in refusal("report", tmp_path / "model.h5", "--force",
                                       "-o", tmp_path / "cells.h5ad", cwd="/")
    assert (tmp_path / "cells.h5ad").read_bytes() == before


def test_nothing_is_added_to_the_folder_that_a_model_was_made_from(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("letters")
    for name, text in {"a.txt": "cats purr", "b.txt": "dogs bark"}.items():
        (tmp_path / "letters" / name).write_text(text)
    run("fit", "letters", "-k", 2, "-o", "model.h5")
    for command, path in [("export", "letters"), ("export", "letters/tables/"),
                          ("report", "letters/report.html")]:
        assert "never replaced" in refusal(command, "model.h5", "-o", path)
    assert sorted(os.listdir("letters")) == ["a.txt", "b.txt"]
