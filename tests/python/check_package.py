"""fit, sweep and load: their inputs, their results, and the program's files."""

import ctypes
import html
import json
import logging
import pickle

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import parnmf
from harness import ROOT, run, run_json
from parnmf import _library

RANDOM = np.random.default_rng(0)
X = RANDOM.poisson(0.3 + 8 * (np.arange(60)[:, None] % 3 == np.arange(21) % 3)).astype(float)
CELLS, GENES = [f"cell é{i}" for i in range(60)], [f"gene{j}" for j in range(21)]
FRAME = pd.DataFrame(X, CELLS, GENES)
THEMES = ["river boat fish lake shore", "piano song drum choir tune", "bread oven soup salt dough"]
TEXTS = [" ".join(RANDOM.choice(THEMES[i % 3].split(), 8)) for i in range(60)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells():
    """Its X is not the data, so that reading the wrong layer shows."""
    return anndata.AnnData(X[::-1].astype("f4"), FRAME[[]], FRAME.T[[]],
                           layers={"counts": sp.csr_matrix(X)})


def assert_fits(model, x=X):
    error = np.linalg.norm(x - model.W @ model.H) / np.linalg.norm(x)
    assert error < 0.4 and error == pytest.approx(model.info["relative_error"], rel=1e-4)


def wide_indices():
    x = sp.csr_matrix(X)
    x.indices, x.indptr = x.indices.astype("i8"), x.indptr.astype("i8")
    return x


MATRICES = {
    **{kind: sp.csr_matrix(X).asformat(kind) for kind in "csr csc coo lil dok bsr".split()},
    **{kind: X.astype(kind) for kind in "f2 f4 >f8 u1 i8 O".split()},
    "sparse integers": sp.csr_array(X.astype(int)), "wide indices": wide_indices(),
    "by columns": np.asfortranarray(X), "backwards": X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": np.repeat(X, 2, axis=1)[:, ::2], "lists": X.tolist(), "frame": FRAME,
    "nullable frame": FRAME.astype("Int64"),
    "sparse frame": FRAME.astype(pd.SparseDtype(float, 0))}


@pytest.mark.parametrize("kind", MATRICES)
def test_every_form_of_a_matrix_is_fitted(kind):
    assert_fits(parnmf.fit(MATRICES[kind], k=3))


def test_unsorted_and_repeated_entries_are_summed_and_left_alone():
    halves = np.tile(X[:, ::-1], 2).ravel() / 2
    columns = np.tile(np.arange(21)[::-1], 120)
    x = sp.csr_matrix((halves.copy(), columns.copy(), 42 * np.arange(61)))
    assert_fits(parnmf.fit(x, k=3))
    assert np.array_equal(x.data, halves) and np.array_equal(x.indices, columns)


def test_results_have_the_names_of_a_frame():
    model = parnmf.fit(FRAME, k=3, precision="double", tol=1e-7)
    assert list(model.weights().index) == CELLS and list(model.components().columns) == GENES
    top = model.topics(top=4)
    assert top.terms[2] == list(model.components().loc[2].nlargest(4).index)
    assert top.terms_weight[2] == pytest.approx(sorted(model.H[1])[:-5:-1])
    assert top.documents[1][0] in CELLS and top.share.sum() == pytest.approx(1)
    shuffled = model.transform(FRAME.iloc[:5, ::-1], as_frame=True, tol=1e-7)
    pd.testing.assert_frame_equal(shuffled, model.weights().iloc[:5], atol=1e-3)
    assert len(model.history) == model.info["iterations"] and model.W.dtype == "f8"


@pytest.mark.parametrize("make, options, first_name", [
    (list, {}, None), (iter, {}, None), (np.array, {}, None), (pd.Series, {}, None),
    (lambda texts: (text.encode() for text in texts), {}, None),
    (lambda texts: dict(zip(CELLS, texts)), {}, CELLS[0]),
    (lambda texts: pd.Series(texts, CELLS), {}, CELLS[0]),
    (lambda texts: pd.DataFrame({"body": texts, "id": CELLS}),
     {"text_field": "body", "id_field": "id"}, CELLS[0]),
    (lambda texts: ({"text": text, "n": n} for n, text in enumerate(texts, 7)),
     {"id_field": "n"}, "7"),
    (lambda texts: pytest.importorskip("pyarrow").chunked_array([texts[:9], texts[9:]]), {}, None)])
def test_every_form_of_texts_gives_the_themes(make, options, first_name):
    model = parnmf.fit(make(TEXTS), k=3, **options)
    found = {frozenset(terms) for terms in model.topics(top=5).terms}
    assert found == {frozenset(theme.split()) for theme in THEMES}
    assert (model.row_names or [None])[0] == first_name
    assert np.array_equal(model.transform(make(TEXTS)).argmax(1), model.W.argmax(1))


def test_files_are_the_programs_both_ways(tmp_path):
    for name, part in ("a.txt", TEXTS[:20]), ("b.txt", TEXTS[20:]):
        (tmp_path / name).write_text("\n".join(part))
    run("fit", "a.txt", "b.txt", "-k", 3, "--min-df", 2, "-o", "theirs.h5")
    theirs, ours = parnmf.load("theirs.h5"), parnmf.fit(["a.txt", "b.txt"], k=3, min_df=2)
    with h5py.File("theirs.h5") as file:
        assert np.array_equal(theirs.W, file["W"]) and np.array_equal(theirs.H, file["H"])
    np.testing.assert_allclose(ours.H, theirs.H, atol=1e-5)
    ours.save(tmp_path / "ours.h5")
    with pytest.raises((OSError, ValueError), match="force=True"):
        ours.save("ours.h5")
    ours.save("ours.h5", force=True)
    listed = [term["name"] for term in run_json("topics", "ours.h5")["topics"][0]["terms"]]
    assert listed == ours.topics().terms[1]
    run("transform", "ours.h5", "a.txt", "-o", "new.h5")
    np.testing.assert_allclose(parnmf.load("new.h5").W, theirs.transform(TEXTS[:20]), atol=1e-3)


def test_a_stopped_fit_goes_on_from_its_checkpoint():
    same = {"k": 3, "tol": 0, "max_iter": 30, "output": "model.h5"}
    with pytest.raises(parnmf.Stopped):
        parnmf.fit(X, time_limit=1e-6, **same)
    model = parnmf.fit(X, **same)
    assert model.info["resumed_at"] > 0 and np.array_equal(parnmf.load("model.h5").H, model.H)


def test_annotate_matches_by_name_and_the_layer_is_remembered():
    adata = cells()
    adata.layers["counts"] = sp.csr_matrix(X * (np.arange(21) != 4))
    parnmf.fit(adata, k=3, layer="counts", min_df=1).save("model.h5")
    model = parnmf.load("model.h5")
    np.testing.assert_allclose(model.transform(adata), model.W, atol=0.05)
    some = adata[::-2].copy()
    model.annotate(some)
    some.write_h5ad("some.h5ad")
    some = anndata.read_h5ad("some.h5ad")
    assert np.array_equal(some.obsm["X_nmf"], model.W[::-2]) and some.uns["nmf"]["params"]["k"] == 3
    assert np.array_equal(some.varm["nmf"], np.insert(model.H.T, 4, 0, axis=0))
    some.obs_names = [f"other{i}" for i in range(30)]
    with pytest.raises(ValueError, match="lacks the cell 'other0'"):
        model.annotate(some)


def test_anndata_on_disk_is_fitted():
    anndata.AnnData(sp.csr_matrix(X, dtype="f4")).write_h5ad("x.h5ad")
    assert_fits(parnmf.fit(anndata.read_h5ad("x.h5ad", backed="r"), k=3))


def test_a_sweep_suggests_plots_and_gives_a_consensus():
    result = parnmf.sweep(cells(), k=range(2, 5), restarts=3, trials=2, layer="counts")
    assert result.suggested_k == 3 and list(result.table.index) == [2, 3, 4]
    assert result.table.stability[3] > 0.99
    assert_fits(result.consensus())
    assert result.consensus(4).k == 4
    drawn = result.plot().axes[0].lines[0].get_ydata()
    assert list(drawn) == list(result.table.heldout_loss)
    again = pickle.loads(pickle.dumps(result))
    with pytest.raises(ValueError, match="give its input again"):
        again.consensus()
    assert_fits(again.consensus(3, cells(), layer="counts"))
    result.save("sweep.h5")
    pd.testing.assert_frame_equal(parnmf.load("sweep.h5").table, result.table)


def test_a_sweep_of_streamed_texts_has_a_consensus():
    model = parnmf.sweep(iter(TEXTS), k=[3], restarts=2, trials=0, loss="kl").consensus(3)
    assert {terms[0] in THEMES[0] for terms in model.topics().terms} == {True, False}
    assert model.W.shape == (60, 3)


def test_a_model_is_pickled_shown_and_exported():
    model = pickle.loads(pickle.dumps(parnmf.fit(FRAME, k=3)))
    assert_fits(model)
    model.report("report.html", corpus=FRAME)
    assert "gene20" in html.unescape(model._repr_html_()) and "gene20" in open("report.html").read()
    model.export("model.h5ad")
    np.testing.assert_allclose(anndata.read_h5ad("model.h5ad").obsm["W"], model.W, rtol=1e-5)


@pytest.mark.parametrize("data, options, kind, words", [
    (X, {"min_dff": 2}, TypeError, "did you mean 'min_df'"),
    (X, {"max_iter": -1}, ValueError, "^max_iter takes"),
    (X, {"h_only": True}, ValueError, "h_only=True needs init_from"),
    (X, {"layer": "counts"}, ValueError, "needs AnnData"),
    (cells(), {"layer": "count"}, ValueError, "'counts'"),
    (-X, {}, ValueError, "negative"), (X * 1j, {}, TypeError, "real"),
    (X[0], {}, ValueError, "2 dimensions"), (np.ma.masked_equal(X, 0), {}, ValueError, "missing"),
    (FRAME.assign(day=pd.Timestamp(2020, 1, 1)), {}, TypeError, "'day'"),
    (["missing.txt", "other.txt"], {}, OSError, "missing.txt"),
    (["a text", 1], {}, TypeError, "item 1"), ([{"body": "a"}], {}, ValueError, "text_field"),
    ((str(1 / 0) for _ in "x"), {}, ZeroDivisionError, "division"), (3, {}, TypeError, "int")])
def test_a_fault_is_an_exception_that_names_it(data, options, kind, words):
    with pytest.raises(kind, match=words):
        parnmf.fit(data, k=2, **options)


def test_notes_are_logged_warnings_warned_and_progress_shown_on_request(caplog, capsys):
    with caplog.at_level(logging.INFO, "parnmf"), pytest.warns(RuntimeWarning) as warned:
        parnmf.fit(X, k=3, max_iter=1)
    assert "Read 60 x 21" in caplog.text and warned[0].filename == __file__
    assert capsys.readouterr() == ("", "")
    parnmf.sweep(X, k=2, restarts=2, trials=0, progress=True)
    assert "] 0 of 2 fits done" in capsys.readouterr().err


def test_help_lists_every_option_of_the_program():
    flags = {word for word in run("fit", "--help").stdout.split() if word.startswith("--")}
    keywords = {flag[2:].replace("-", "_").strip(",;") for flag in flags}
    missing = {word for word in keywords if word not in parnmf.fit.__doc__}
    assert len(keywords) > 30 and missing <= {"json", "quiet", "help", "version"}


def test_the_structs_are_laid_out_as_in_the_headers(tmp_path):
    structs = {f"parnmf_{name.lower()}": kind for name, kind in vars(_library).items()
               if isinstance(kind, type) and hasattr(kind, "_fields_")}
    facts = [f"sizeof({name}) == {ctypes.sizeof(kind)}" for name, kind in structs.items()]
    facts += [f"offsetof({name}, {field}) == {getattr(kind, field).offset}"
              for name, kind in structs.items() for field, _ in kind._fields_]
    facts += [f"PARNMF_{name.removeprefix('FACTOR_')} == {value}"
              for name, value in vars(_library).items() if name.isupper() and type(value) is int]
    source = "".join(f"_Static_assert({fact}, {json.dumps(fact)});\n" for fact in facts)
    assert len(structs) >= 10
    (tmp_path / "facts.c").write_text(f"#include <parnmf/parnmf.h>\n{source}")
    run("-c", "facts.c", f"-I{ROOT}/include", program="mpicc")
