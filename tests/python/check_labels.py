"""What pandas, pyarrow and AnnData know of their data is neither lost nor misread."""

import json
import pickle

import anndata
import numpy as np
import pandas as pd
import pytest

import parnmf
from check_package import CELLS, FRAME, GENES, TEXTS, X, cells, in_own_folder  # noqa: F401

RARE_FIRST = X * ((np.arange(21) > 0) | (np.arange(60)[:, None] == 0))


@pytest.mark.parametrize("index", [
    pd.RangeIndex(0, 120, 2), pd.date_range("2020", periods=60, name="day"),
    pd.MultiIndex.from_product([["a", "b"], range(30)])], ids=["numbers", "dates", "pairs"])
def test_results_can_be_joined_to_the_frame(index):
    frame = pd.DataFrame(RARE_FIRST, index, np.linspace(400, 500, 21))
    model = pickle.loads(pickle.dumps(parnmf.fit(frame, k=3, min_df=2)))
    assert np.array_equal(model.weights().loc[index], model.W)
    assert model.shares().index.equals(index)
    assert model.components().columns.equals(frame.columns[1:])
    assert model.transform(frame[::-1], as_frame=True).index.equals(index[::-1])
    assert parnmf.fit(frame, k=3, transpose=True).components().columns.equals(index)
    assert parnmf.fit(pd.Series(TEXTS, index), k=3).weights().index.equals(index)


def test_a_missing_value_is_refused_with_its_place():
    frame = FRAME.astype("Int64")
    frame.iloc[3, 4] = pd.NA
    with pytest.raises(ValueError, match="row 3, column 4"):
        parnmf.fit(frame, k=3)


@pytest.mark.parametrize("kind", ["Table", "RecordBatch"])
def test_arrow_gives_its_names_and_no_digits_as_values(kind):
    make = getattr(pytest.importorskip("pyarrow"), kind).from_pandas
    assert parnmf.fit(make(FRAME, preserve_index=False), k=3).column_names == GENES
    with pytest.raises(TypeError, match="'postcode'"):
        parnmf.fit(make(FRAME.assign(postcode="10115"), preserve_index=False), k=3)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("named", [True, False])
def test_annotate_finds_the_genes_that_were_kept(named):
    adata = anndata.AnnData(RARE_FIRST.astype("f4"))
    adata.var_names = [*GENES[:19], "gene0", "gene1"]
    model = parnmf.fit(adata if named else adata.X, k=3, min_df=2)
    model.annotate(adata)
    assert np.array_equal(adata.varm["nmf"], np.insert(model.H.T, 0, 0, axis=0))


def test_a_file_is_read_as_the_data_in_memory_were(tmp_path):
    cells().write_h5ad("cells.h5ad")
    model = parnmf.fit(cells(), k=3, layer="counts")
    np.testing.assert_allclose(model.transform("cells.h5ad"), model.W, atol=0.05)
    records = [{"body": text, "text": "river"} for text in TEXTS]
    (tmp_path / "texts.jsonl").write_text("\n".join(map(json.dumps, records)))
    model = parnmf.fit(records, k=3, text_field="body")
    np.testing.assert_allclose(model.transform("texts.jsonl"), model.W, atol=0.05)


def test_a_loaded_sweep_takes_the_fields_of_its_table():
    table = pd.DataFrame({"body": TEXTS, "id": CELLS})
    fields = {"text_field": "body", "id_field": "id"}
    parnmf.sweep(table, k=3, restarts=2, trials=0, output="sweep.h5", **fields)
    assert parnmf.load("sweep.h5").consensus(3, table, **fields).row_names == CELLS


@pytest.mark.parametrize("options", [{}, {"tfidf": True}])
def test_a_text_of_unknown_words_has_no_weight_even_alone(options):
    model = parnmf.fit(TEXTS, k=3, **options)
    assert model.transform([]).shape == (0, 3)
    for text in "zebra crossing", "":
        assert np.array_equal(model.transform([text, "boat"]).sum(1) > 0.1, [False, True])
        with pytest.warns(UserWarning, match="none of the model's terms"):
            assert np.array_equal(model.transform([text]), [[0, 0, 0]])


@pytest.mark.parametrize("paths", [["part 1.txt", "part 2.txt"], ["first/", "second/"],
                                   ["./part 1.txt", "data/second"]])
def test_a_mistyped_path_is_no_text(paths, tmp_path):
    (tmp_path / "part 1.txt").write_text("\n".join(TEXTS))
    with pytest.raises(OSError, match="No such file"):
        parnmf.fit(paths, k=1)


@pytest.mark.parametrize("absent", [None, np.nan, pd.NA])
def test_a_missing_text_is_an_empty_document_as_in_a_file(absent):
    table = pd.DataFrame({"text": [absent, *TEXTS]})
    expected = parnmf.fit(["", *TEXTS], k=3).W
    assert np.array_equal(parnmf.fit(table, k=3, text_field="text").W, expected)
    assert np.array_equal(parnmf.fit(table.text, k=3).W, expected)


def test_texts_that_mention_files_are_texts():
    assert parnmf.fit(["see notes.txt", "either/or both"], k=1).W.shape == (2, 1)


@pytest.mark.parametrize("data, options, kind, words", [
    ([["two", "words"], ["one"]], {}, TypeError, "not a text"),
    (pd.DataFrame({"body": TEXTS}), {"text_field": "text"}, ValueError, "text_field, one of"),
    ([{"text": "a boat"}], {"id_field": "id"}, ValueError, "id_field, one of"),
    (anndata.AnnData(obs=FRAME[[]], var=FRAME.T[[]], layers={"counts": X}), {}, ValueError,
     "no X; give layer")])
def test_a_refusal_says_what_is_wrong(data, options, kind, words):
    with pytest.raises(kind, match=words):
        parnmf.fit(data, k=1, **options)


def test_a_penalty_that_leaves_nothing_ends_the_search_and_warns():
    with pytest.warns(UserWarning, match="no weight"):
        model = parnmf.fit(X, k=3, alpha_w=100, alpha_h=100, l1_ratio=1)
    assert not model.W.any() and model.info["stop_reason"] == "converged"
