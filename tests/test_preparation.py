"""Choosing and weighting columns, against scikit-learn, and a model's recipe in transform."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from harness import refusal, run
from matrix_files import assert_same_matrix, converted, random_counts

EXACT = ["--precision", "double", "--tol", "1e-12"]


def zipf_documents(seed, count, words=60):
    rng = np.random.default_rng(seed)
    odds = 1 / np.arange(1, words + 1)
    odds /= odds.sum()
    return [" ".join(f"word{j}" for j in rng.choice(words, rng.integers(0, 40), p=odds))
            for _ in range(count)]


DOCUMENTS = zipf_documents(0, 40)


def saved(path, documents):
    path.write_text("\n".join(documents) + "\n")
    return path


@pytest.fixture
def corpus(tmp_path):
    return saved(tmp_path / "corpus.txt", DOCUMENTS)


@pytest.mark.parametrize("words, oracle, ranks", [
    ("--tfidf", TfidfVectorizer(), 3),
    ("--min-df 5 --max-df 20", CountVectorizer(min_df=5, max_df=20), 1),
    ("--min-df 0.1 --max-df 0.5 --tfidf", TfidfVectorizer(min_df=0.1, max_df=0.5), 2),
    ("--min-df 1", CountVectorizer(min_df=1), 1),
    ("--max-df 1.0", CountVectorizer(max_df=1.0), 1),
    ("--max-df 0.7 --max-terms 4 --tfidf", TfidfVectorizer(max_df=0.7, max_features=4), 1)])
def test_equal_to_scikit_learn(tmp_path, corpus, words, oracle, ranks):
    expected = oracle.fit_transform(DOCUMENTS)
    found = converted(tmp_path, corpus, *words.split(), ranks=ranks)
    assert list(found.var_names) == list(oracle.get_feature_names_out())
    assert_same_matrix(found.X, expected, rtol=1e-14)
    if "--tfidf" in words:
        np.testing.assert_allclose(found.var["idf"], oracle.idf_, rtol=1e-14)


@pytest.mark.parametrize("units", [1e-200, 1, 1e200])
def test_tfidf_is_blind_to_units(tmp_path, units):
    x = random_counts(0)
    sp.save_npz(tmp_path / "x.npz", x * units)
    assert_same_matrix(converted(tmp_path, tmp_path / "x.npz", "--tfidf").X,
                       TfidfTransformer().fit_transform(x), rtol=1e-14)


def test_stop_words(tmp_path):
    text = saved(tmp_path / "a.txt", ["The café isn't open, and THEY don't mind 42 b52"])
    assert list(converted(tmp_path, text, "--stop-words=english", "--drop-numbers").var_names) == [
        "b52", "café", "mind", "open"]
    stop = tmp_path / "stop.txt"
    stop.write_bytes("# open\r\nCAFÉ\r\n\r\n Don't, the\r\nMT-CO1".encode("utf-8-sig"))
    assert list(converted(tmp_path, text, "--stop-words", stop, ranks=2).var_names) == [
        "42", "and", "b52", "isn", "mind", "open", "they"]
    genes = anndata.AnnData(np.ones((2, 3), "f4"), var=pd.DataFrame(index=["MT-CO1", "CO1", "THE"]))
    genes.write_h5ad(tmp_path / "genes.h5ad")
    assert list(converted(tmp_path, tmp_path / "genes.h5ad", "--stop-words", stop).var_names) == [
        "CO1"]


def test_refusals(tmp_path, corpus):
    def refused(*words, **how):
        return refusal("convert", *words, "-o", tmp_path / "out.h5ad", **how)

    assert "--min-df 41" in refused(corpus, "--min-df", 41, ranks=2)
    assert "fewer than" in refused(corpus, "--min-df", 30, "--max-df", 0.5, status=2)
    assert "--max-df" in refused(corpus, "--max-df", 1.5, status=2)
    assert "absent.txt" in refused(corpus, "--stop-words", tmp_path / "absent.txt")
    sp.save_npz(tmp_path / "x.npz", random_counts(0))
    assert "--vocab" in refused(tmp_path / "x.npz", "--stop-words", "english", status=2)


def assert_transforms(tmp_path, new_rows, prepared, **how):
    """W must be the least-squares weights of the rows as the oracle prepared them. The model's
    further columns are unknown."""
    log = run("transform", tmp_path / "m.h5", new_rows, "-o", tmp_path / "w.h5", "--force",
              **how).stdout
    with h5py.File(tmp_path / "m.h5") as model, h5py.File(tmp_path / "w.h5") as result:
        expected = np.array([nnls(model["H"][:, :prepared.shape[1]].T, row)[0]
                             for row in prepared.toarray()])
        assert expected.any()
        np.testing.assert_allclose(result["W"][:], expected, atol=1e-4 * expected.max())
    return log


@pytest.mark.parametrize("through_matrix_file", [False, True])
def test_transform_applies_the_recipe(tmp_path, corpus, through_matrix_file):
    source = [corpus, "--tfidf", "--min-df", 4]
    if through_matrix_file:
        run("convert", *source, "-o", tmp_path / "x.h5ad")
        source = [tmp_path / "x.h5ad"]
    run("fit", *source, "-k", 3, "-o", tmp_path / "m.h5", *EXACT)
    oracle = TfidfVectorizer(min_df=4).fit(DOCUMENTS)
    documents = zipf_documents(1, 9, words=90)
    new = saved(tmp_path / "new.txt", documents)
    log = assert_transforms(tmp_path, new, oracle.transform(documents), ranks=2)
    shared = set(oracle.vocabulary_) & set(" ".join(documents).split())
    assert f"{len(shared)} of" in log

    run("convert", new, "--tfidf", "-o", tmp_path / "own_weights.h5ad")
    assert_transforms(tmp_path, tmp_path / "own_weights.h5ad", oracle.transform(documents))


def test_a_weighted_matrix_file_is_not_weighted_twice(tmp_path, corpus):
    run("convert", corpus, "--tfidf", "-o", tmp_path / "x.h5ad")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.h5ad", "--tfidf", "--min-df", 3).X,
                       TfidfVectorizer(min_df=3).fit_transform(DOCUMENTS), rtol=1e-14)
    run("fit", corpus, "--min-df", 1, "-k", 2, "-o", tmp_path / "m.h5")
    assert "--tfidf" in refusal("transform", tmp_path / "m.h5", tmp_path / "x.h5ad",
                                "-o", tmp_path / "w.h5")


def test_columns_in_another_order_are_matched_by_name(tmp_path):
    x = random_counts(1).astype(np.float32)
    data = anndata.AnnData(x, var=pd.DataFrame(index=[f"g{j}" for j in range(x.shape[1])]))
    data[:, 2:].copy().write_h5ad(tmp_path / "x.h5ad")
    run("fit", tmp_path / "x.h5ad", "-k", 3, "-o", tmp_path / "m.h5", *EXACT)
    data[:, np.random.default_rng(0).permutation(12)].copy().write_h5ad(tmp_path / "new.h5ad")
    log = assert_transforms(tmp_path, tmp_path / "new.h5ad", x.tocsr()[:, 2:12], ranks=3)
    assert "10 of" in log
    data[:, :2].copy().write_h5ad(tmp_path / "new.h5ad")
    assert "none of the input's 2 columns" in refusal(
        "transform", tmp_path / "m.h5", tmp_path / "new.h5ad", "-o", tmp_path / "none.h5")


def test_nameless_columns_are_matched_by_position(tmp_path):
    x, new = random_counts(1), random_counts(2)
    kept = np.flatnonzero(x.getnnz(axis=0) >= 6)
    sp.save_npz(tmp_path / "x.npz", x)
    run("fit", tmp_path / "x.npz", "--min-df", 6, "-k", 3, "-o", tmp_path / "m.h5", *EXACT)
    with h5py.File(tmp_path / "m.h5") as model:
        assert list(model["column_names"].asstr()) == [str(j) for j in kept]
    sp.save_npz(tmp_path / "new.npz", new)
    assert_transforms(tmp_path, tmp_path / "new.npz", new[:, kept])
    sp.save_npz(tmp_path / "new.npz", new[:, 1:])
    assert "16 columns and the model was fitted on 17" in refusal(
        "transform", tmp_path / "m.h5", tmp_path / "new.npz", "-o", tmp_path / "none.h5")

    run("convert", tmp_path / "x.npz", "--min-df", 6, "-o", tmp_path / "x.h5ad")
    vocab = saved(tmp_path / "vocab.txt", [f"word{j}" for j in kept])
    run("fit", tmp_path / "x.h5ad", "--vocab", vocab, "-k", 3, "-o", tmp_path / "named.h5")
    assert "give --vocab" in refusal(
        "transform", tmp_path / "named.h5", tmp_path / "x.npz", "-o", tmp_path / "none.h5")
