"""CSV and TSV, as people save them: the clean file's result, or a message with cause and line."""

import csv

import numpy as np
import pandas as pd
import pytest

from harness import refusal
from matrix_files import assert_same_matrix, converted, random_counts
from text_files import SMALL_BLOCKS, saved

TABLE = 'doc,é,NA,"a,b",2020\nfirst,1,0,2.5,0\nnull,0,1500,0,4\n'
X = np.array([[1, 0, 2.5, 0], [0, 1500, 0, 4]])


@pytest.mark.parametrize("text", [
    TABLE, "\ufeff" + TABLE.replace("\n", "\r\n").rstrip(), TABLE.replace("\n", ",,\n,,,,,,\n\n"),
    "Counts,,,,\n# by hand, twice\n\n" + TABLE, TABLE.replace("doc,", ""), TABLE.replace("doc", ""),
    "," + TABLE.replace("\n", "\n,")[:-1],
    TABLE.replace("doc", ",Unnamed: 0").replace("first", "0,first").replace("null", "1,null"),
    'sep=;\ndoc;é;NA;a,b;2020\nfirst;1;0;2,5;0\nnull;0;1,5E+03;0;4\n',
    'doc\té\tNA\ta,b\t2020\n"first"\t"1"\t 0 \t2.5\t0\nnull\t0\t1500\t0\t4\n',
    '"é" "NA" "a,b" "2020"\n"first"  1 0 2.5 0\n"null" 0 1500 0 4\n'])
def test_spellings_of_one_table(tmp_path, text):
    data = converted(tmp_path, saved(tmp_path / "x.csv", text))
    assert_same_matrix(data.X, X)
    assert list(data.obs_names) == ["first", "null"]
    assert list(data.var_names) == ["é", "NA", "a,b", "2020"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_table_of_pandas_and_its_transpose(tmp_path, ranks):
    frame = pd.DataFrame(random_counts(1, 150).toarray() / 3, [f'r"{i}' for i in range(150)])
    frame.to_csv(tmp_path / "x.csv.gz")
    frame.T.to_csv(tmp_path / "t.txt", sep="\t")
    for words in [[tmp_path / "x.csv.gz"], [tmp_path / "t.txt", "--transpose"]]:
        data = converted(tmp_path, *words, ranks=ranks, env=SMALL_BLOCKS)
        assert_same_matrix(data.X, frame.values)
        assert list(data.obs_names) == list(frame.index)
        assert list(data.var_names) == list(map(str, frame.columns))


@pytest.mark.parametrize("cols, how", [
    (5, dict(sep=" ")), (20000, dict(sep=",")),
    (20000, dict(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC))])  # as R writes it
def test_a_table_in_a_txt_file_is_no_prose(tmp_path, cols, how):
    frame = pd.DataFrame(random_counts(5, 4, cols).toarray(), list("pqrs")).add_prefix("gene")
    frame.to_csv(tmp_path / "x.txt", **how)
    data = converted(tmp_path, tmp_path / "x.txt")
    assert_same_matrix(data.X, frame.values)
    assert list(data.var_names) == list(frame.columns)


@pytest.mark.parametrize("text", [
    ",,0\np,a,1\np,b,2\nq,b,3\n", ",level_0,level_1,0\n0,p,a,1\n1,p,b,2\n2,q,b,3\n",
    ",0,1,2\n0,p,a,1\n1,p,b,2\n2,q,b,3\n", "p,a,1\nq,a,0\np,b,2\nq,b,3\n",
    '"Var1" "Var2" "Freq"\n"1" "p" "a" 1\n"2" "p" "b" 2\n"3" "q" "b" 3\n',
    '"j" "i" "x"\n"1" 0 0 1\n"2" 1 0 2\n"3" 1 1 3\n'])
def test_triplets_of_pandas_and_r(tmp_path, text):
    data = converted(tmp_path, saved(tmp_path / "x.txt", text))
    assert data.X.toarray().tolist() == [[1, 2], [0, 3]]


def test_a_table_of_numpy(tmp_path):
    x = random_counts(2).toarray() / 3
    np.savetxt(tmp_path / "x.txt", x, header="made by numpy")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.txt").X, x)


def triplets(seed):
    x = random_counts(seed)[1:-1, :-1].tocoo()
    frame = pd.DataFrame({"row": x.row, "col": x.col, "value": x.data})
    return x, frame.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("index, ranks", [(True, 1), (False, 3)])
def test_numbered_triplets(tmp_path, index, ranks):
    x, frame = triplets(3)
    frame[["value", "col", "row"]].to_csv(tmp_path / "x.csv", index=index)
    assert_same_matrix(converted(tmp_path, tmp_path / "x.csv", ranks=ranks, env=SMALL_BLOCKS).X, x)


@pytest.mark.parametrize("ranks", [1, 3])
def test_named_triplets_are_sorted_whoever_reads_them(tmp_path, ranks):
    _, frame = triplets(4)
    frame = pd.DataFrame({"gene": "g" + frame.col.astype(str), "cell": frame.row * 7,
                          "count": frame.value})
    frame.to_csv(tmp_path / "x.tsv", sep="\t", index=False)
    expected = frame.pivot(index="cell", columns="gene", values="count").fillna(0)
    data = converted(tmp_path, tmp_path / "x.tsv", ranks=ranks, env=SMALL_BLOCKS)
    assert_same_matrix(data.X, expected.values)
    assert list(data.obs_names) == list(map(str, expected.index))
    assert list(data.var_names) == list(expected.columns)


@pytest.mark.parametrize("text, option, answers", [
    ("1,0,2\n0,1,1\n", "--from", {"table": [[1, 0, 2], [0, 1, 1]], "triplets": [[0, 1], [2, 0]]}),
    ("i,j,x\n1,2,5\n", "--index-base", {0: [[0, 0, 0], [0, 0, 5]], 1: [[0, 5]], "names": [[5]]}),
    ("0,1\n3,4\n", "--header", {"yes": [[3, 4]], "no": [[0, 1], [3, 4]]}),
    ("a,7\nb,8\n", "--header", {"yes": [[8]], "no": [[7], [8]]}),
    ("doc_id,a\n7,4\n", "--name-column", {"yes": [[4]], "no": [[7, 4]]}),
    ("doc,term,0\np,a,4\n", "--header", {"yes": [[4]]}),
    ("2001,2002,2003,2004\n5,0,0,1\n", "--header", {"yes": [[5, 0, 0, 1]]}),
    ("EntrezID,a\n7,4\n", "--name-column", {"yes": [[4]]}),
    ("t,a\n.5,1\n1,1\n1.5,1\n2,1\n", "--name-column", {"yes": [[1]] * 4}),
    ("id,text,label\n0,red fish,1\n1,blue fish,2\n", "--from", {"triplets": [[0, 1], [2, 0]]}),
    ("a;b\n1,500;2\n", "--decimal", {"comma": [[1.5, 2]]}),
    ("a;b\n1.500;2\n", "--decimal", {"point": [[1.5, 2]]}),
    ("user,item,rating,mood\n0,1,5,9\n", "--triplet", {"user,item,rating": [[0, 5]],
                                                       "2,1,4": [[0], [9]]})])
def test_what_is_open_is_asked(tmp_path, text, option, answers):
    path = saved(tmp_path / "x.csv", text)
    assert option in refusal("info", path)
    for answer, expected in answers.items():
        assert_same_matrix(converted(tmp_path, path, option, answer).X, np.array(expected))


@pytest.mark.parametrize("row, message", [
    (b"x,1,2,3", "line 4: 4 fields, where other rows have 5"),
    (b"x,1,2,3,4,5", "line 4: 6 fields"),
    (b"x,1,,3,4", "line 4: field 3 is '': a value is missing"),
    (b"x,1,NA,3,4", "line 4: field 3 is 'NA': a value is missing"),
    (b"x,1,2%,3,4", "line 4: field 3 is '2%': not a number"),
    (b'x,1,"1,234",3,4', "line 4: field 3 is '1,234'"),
    (b"x,1,-2,3,4", "line 4: field 3 is '-2': a negative"),
    (b"Total,1,1500,2.5,4", "a row of totals"),
    (b'x,1,2,3,4\ry,1,2,3,4', "line 4: 9 fields"),
    (b"x\0,1,2,3,4", "line 4: a NUL"),
    (b"\xe9,1,2,3,4", "line 4: byte 0xE9"),
    (b'"x\ny",1,2,3,4', "line 4: a quote is not closed")])
def test_refusals(tmp_path, row, message):
    path = saved(tmp_path / "x.csv", TABLE.encode() + row)
    assert message in refusal("convert", path, "-o", tmp_path / "x.h5ad")


def test_a_value_in_an_empty_margin_is_not_dropped(tmp_path):
    path = saved(tmp_path / "x.csv", ",a,b\n" + ",1,2\n" * 200 + "3,1,2\n")
    assert "line 202: field 1 is '3'" in refusal("info", path)


def test_a_total_is_told_from_the_term(tmp_path):
    path = saved(tmp_path / "x.csv", "a,b,c,total\n1,2,0,3\n0,1,1,2\n")
    assert "--columns skip:4" in refusal("info", path)
    assert converted(tmp_path, saved(path, "a,b,total,z\n1,2,0,3\n0,1,1,1\n")).shape == (2, 4)


@pytest.mark.parametrize("ranks", [1, 2])
def test_shards_of_triplets_share_a_base(tmp_path, ranks):
    shards = [saved(tmp_path / "a.csv", "i,j,x\n1,2,5\n"),
              saved(tmp_path / "b.csv", "i,j,x\n0,0,7\n")]
    data = converted(tmp_path, *shards[::-1], ranks=ranks)
    assert data.X.toarray().tolist() == [[7, 0, 0], [0, 0, 0], [0, 0, 5]]
    assert "index 0" in refusal("info", *shards, "--vocab", saved(tmp_path / "terms", "a\nb"),
                                ranks=ranks)


def test_prose_with_commas_and_numbers_is_no_table(tmp_path):
    path = saved(tmp_path / "x.txt", "Founded in London, 1850\nClosed, sadly, in 1901\n")
    assert "london" in converted(tmp_path, path).var_names
