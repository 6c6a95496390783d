"""What is taken for a document, and what a run says of how it read and prepared them."""

import csv
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer

from harness import refusal, run
from matrix_files import assert_same_matrix, converted
from text_files import SMALL_BLOCKS, saved

LETTERS = ['The river, she said;\n"the boat"\r\n\nand the tide', "a song\tfor the piano", "",
           'bread and 12" of café', "the river song, again\n"] * 3


@pytest.fixture(autouse=True)
def letters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("letters").mkdir()
    return [saved(Path(f"letters/{i:02}.txt"), text) for i, text in enumerate(LETTERS)]


def assert_letters(found, **how):
    oracle = CountVectorizer(**how)
    assert_same_matrix(found.X, oracle.fit_transform(LETTERS))
    assert list(found.var_names) == list(oracle.get_feature_names_out())


def write_table(path, field="text", **how):
    frame = pd.DataFrame({"id": [f"n{i}" for i in range(15)], field: LETTERS, "year": 1900})
    frame.to_csv(path, index=False, **how)
    return path


def weights(*words):
    run("transform", "m.h5", *words, "-o", "w.h5", "--force")
    with h5py.File("w.h5") as file:
        return file["W"][:]


@pytest.mark.parametrize("name, how, ranks", [
    ("x.csv", dict(encoding="utf-8-sig"), 1), ("x.txt", dict(sep="\t"), 2),
    ("x.csv.gz", dict(sep=";", quoting=csv.QUOTE_ALL), 3)])
def test_a_table_of_documents(tmp_path, name, how, ranks):
    write_table(name, **how)
    found = converted(tmp_path, name, "--text-field", "text", ranks=ranks, env=SMALL_BLOCKS)
    assert_letters(found)
    assert list(found.obs_names) == [f"n{i}" for i in range(15)]
    assert "--text-field, one of: id, text, year" in refusal("info", name)


def test_one_column_below_a_title_on_more_ranks_than_rows(tmp_path):
    saved(Path("x.csv"), 'My letters\n\nbody\r\n"aa\r\nbb"\r\n\r\nbb, 5" bb\r\n')
    found = converted(tmp_path, "x.csv", "--text-field", "body", ranks=3)
    assert_same_matrix(found.X, np.array([[1, 1], [0, 2]]))
    assert list(found.obs_names) == ["x.csv:4", "x.csv:7"]


@pytest.mark.parametrize("text, message", [
    (b"id,body\n1,aa\n", "no field 'text'; --text-field takes one of: id, body"),
    (b"text,text\naa,bb\n", "two fields 'text'"),
    (b"id,text\n1,aa, bb\n", "line 2: 3 fields, where other rows have 2"),
    (b'id,text\n1,"aa\n2,bb\n', "line 2: a quote is not closed"),
    (b'id,text\n1,"aa" bb\n2,"cc"\n', "line 2: a stray quote"),
    (b'id,text\n1,"aa\nbb"\n2,c\0\n', "line 4: a NUL"),
    (b'id,text\n1,"aa\ncaf\xe9"\n', "line 3: byte 0xE9")])
def test_faulty_tables(text, message):
    assert message in refusal("info", saved(Path("x.csv"), text), "--text-field", "text")


def test_a_model_passes_on_its_field_and_any_field_names_rows(tmp_path):
    write_table("x.txt", "Letter", sep=";")
    run("fit", "x.txt", "--text-field", "Letter", "-k", 2, "-o", "m.h5")
    np.testing.assert_allclose(weights("x.txt"), weights("letters"), atol=1e-6)
    saved(Path("y.csv"), "who,text\nAnn,aa\nBo,bb\n")
    found = converted(tmp_path, "y.csv", "--text-field", "text", "--id-field", "who")
    assert list(found.obs_names) == ["Ann", "Bo"]


@pytest.mark.parametrize("options", [[], ["--from", "csv"]])
def test_documents_below_a_title_are_not_taken_for_names(options):
    saved(Path("x.csv"), "Reviews of 2020\nid,review,stars\n0,red fish,1\n1,blue fish,2\n")
    assert "--text-field, one of: id, review, stars" in refusal("info", "x.csv", *options)


def test_a_greeting_is_no_header(tmp_path):
    saved(Path("x.txt"), "Dear Ann,\n" + "the river and the boat " * 9 + ", yours\n")
    assert converted(tmp_path, "x.txt").n_obs == 2


def test_files_are_documents_or_the_run_says_that_lines_are(tmp_path, letters):
    found = converted(tmp_path, *letters, "--from", "text-folder", ranks=2)
    assert_letters(found)
    assert list(found.obs_names) == [path.name for path in letters]
    said = run("fit", *letters[:2], "-k", 2, "-o", "m.h5", ranks=2).stderr
    assert "each line of the text files is taken as a document; --from text-folder" in said


def test_a_model_of_whole_files_asks_what_a_file_is(letters):
    run("fit", "letters", "-k", 2, "-o", "m.h5")
    message = refusal("transform", "m.h5", letters[0], "-o", "w.h5", ranks=2)
    assert "--from text-folder (one) or --from text (lines)" in message
    np.testing.assert_allclose(weights(letters[0], "--from", "text-folder"),
                               weights("letters")[:1], atol=1e-3)
    assert len(weights(letters[0], "--from", "text")) == 4
    assert "m.h5 is a model or other result" in refusal("fit", "m.h5", "-k", 2, "-o", "n.h5")


def test_every_list_of_stop_words_counts(tmp_path):
    saved(Path("own.txt"), "river\n")
    both = ["--stop-words", "english", "--stop-words", "own.txt"]
    assert_letters(converted(tmp_path, "letters", *both),
                   stop_words="the she and for of again river".split())
    said = run("sweep", "letters", "-k", 2, "-o", "s.h5", *both).stderr
    assert "prepared by " + " ".join(both) in said
    run("consensus", "s.h5", "-k", 2, "-o", "c.h5")


@pytest.mark.parametrize("option", ["--stop-words", "--vocab", "--row-names"])
def test_a_missing_file_is_traced_to_its_option(option):
    message = refusal("info", "letters", option, "absent")
    assert f"{option} takes" in message and "absent: No such file" in message


def write_cells(path, genes, **layers):
    x = scipy.sparse.csr_matrix(np.arange(1, 17, dtype=np.float32).reshape(4, 4))
    anndata.AnnData(x, var=pd.DataFrame(index=list(genes)),
                    layers={name: x for name in layers}).write_h5ad(path)
    return path


def test_shards_that_share_few_names_or_none():
    first = write_cells("a.h5ad", "abcd")
    assert "shares 0 of its 4 column names" in refusal("info", first, write_cells("b.h5ad", "wxyz"))
    for genes, noted in [("axyz", True), ("abcz", False)]:
        said = run("fit", first, write_cells("b.h5ad", genes), "-k", 2, "-o", genes + ".h5").stderr
        assert ("Note: b.h5ad shares 1 of its 4 column names" in said) == ("Note" in said) == noted


def test_a_missing_layer_is_traced_to_the_model():
    run("fit", write_cells("a.h5ad", "abcd", counts=1), "--layer", "counts", "-k", 2, "-o", "m.h5")
    message = refusal("transform", "m.h5", write_cells("b.h5ad", "abcd"), "-o", "w.h5")
    assert "which the model was fitted on" in message and "--layer X" in message
    np.testing.assert_allclose(weights("b.h5ad", "--layer", "X"), weights("a.h5ad"))
