"""What the columns of a table stand for: labels are never values, and one option says the rest."""

import numpy as np
import pandas as pd
import pytest

from harness import refusal, run_json
from matrix_files import assert_same_matrix, converted
from text_files import SMALL_BLOCKS, saved

RNG = np.random.default_rng(0)
ROWS = 60
COUNTS = RNG.negative_binomial(1, 0.02, (ROWS, 6))
FRACTIONS = RNG.random((ROWS, 6)).round(4)
CODES = RNG.choice(300, ROWS, replace=False)


def table(values):
    return pd.DataFrame(values, [f"g{i}" for i in range(len(values))]).add_prefix("s")


@pytest.mark.parametrize("values, place, heading, labels", [
    (COUNTS, 0, "Entrez_Gene_Id", CODES), (COUNTS, 3, "nr", CODES),
    (COUNTS, 6, "when", 20200100 + CODES % 9), (COUNTS, 2, "area", [f"0{c % 4}" for c in CODES]),
    (COUNTS, 6, "class", CODES % 2), (FRACTIONS, 4, "arm", CODES % 3),
    (COUNTS, 6, "y", CODES % 3), (COUNTS, 2, "s9", np.arange(ROWS) // 5),
    (COUNTS, 4, "s9", CODES % 12 + 1), (COUNTS * 9, 4, "s9", 1990 + CODES % 25),
    (COUNTS * 10**5, 4, "s9", 20200101 + CODES % 28), (FRACTIONS, 1, "s9", CODES % 20),
    (FRACTIONS, 1, "s9", 2000 + CODES / 12),
    (COUNTS * 97 + FRACTIONS, 1, "kind", ["tumour", "normal"] * 30)])
def test_labels_are_asked_about_wherever_they_are(tmp_path, values, place, heading, labels):
    frame, path = table(values), tmp_path / "x.tsv"
    frame.insert(place, heading, labels)
    frame.to_csv(path, sep="\t")
    message = refusal("info", path)
    assert f"'{heading}'" in message and f"--columns skip:{place + 2} " in message
    assert_same_matrix(converted(tmp_path, path, "--columns", f"skip:{heading}").X, values)


def test_measurements_of_very_unlike_sizes_are_not_asked_about(tmp_path):
    rng = np.random.default_rng(1)
    genes = rng.poisson(rng.lognormal(0, 3, 2000) * rng.lognormal(0, 0.3, (40, 1)))
    for i, values in enumerate([genes, genes.T, genes / genes.sum(1, keepdims=True)]):
        table(values).to_csv(tmp_path / f"{i}.csv")
        assert run_json("info", tmp_path / f"{i}.csv")["cols"] == values.shape[1]


@pytest.mark.parametrize("frame", [
    table(COUNTS).sort_values("s2", ascending=False), table(COUNTS).cumsum(),
    table(COUNTS).rename(columns={"s0": "control"}).assign(s6=COUNTS[::-1, 0]),
    table(FRACTIONS * 90).assign(age=20 + CODES % 50),
    table(COUNTS[:7] + [9000, 3000, 900, 300, 100, 0]),
    table(np.c_[COUNTS, COUNTS[::-1, :2]]).set_axis(
        "able bank class end key market time zoo".split(), axis=1),
    pd.DataFrame([[12, 30, 9, 4], [25, 7, 14, 8], [3, 18, 2, 6], [17, 5, 11, 1]]).add_prefix("s")
], ids=["ranked", "cumulative", "control", "age", "falling", "vocabulary", "small"])
def test_ordinary_tables_are_not_asked_about(tmp_path, frame):
    frame.to_csv(tmp_path / "x.csv", index=frame.index.dtype == object)
    assert_same_matrix(converted(tmp_path, tmp_path / "x.csv").X, frame.values)


@pytest.mark.parametrize("line", ["{0},{1},{0},16000000{2}\n", "{0},kind{2},{1}\n"])
def test_fractions_are_no_keys_of_entries(tmp_path, line):
    text = "".join(line.format(*FRACTIONS[i, :2], 10 + i % 7) for i in range(ROWS))
    assert "--columns skip:" in refusal("info", saved(tmp_path / "x.csv", text), "--header", "no")


def test_a_term_may_be_a_fraction(tmp_path):
    path = saved(tmp_path / "x.csv", "p,a,1\np,3.5,2\nq,a,3\nq,b,4\n")
    assert converted(tmp_path, path).X.toarray().tolist() == [[2, 1, 0], [0, 3, 4]]


def test_a_constant_first_row_is_no_header(tmp_path):
    values = np.r_[np.ones((1, 6)), FRACTIONS]
    np.savetxt(tmp_path / "x.txt", values)
    assert_same_matrix(converted(tmp_path, tmp_path / "x.txt").X, values)


@pytest.mark.parametrize("headings", [
    [400.5, 401.2, 402.0, 402.7, 399.1, 403], [0.9, 0.7, 0.65, 0.3, 0.2, 0.1], [7, 3, 9, 12, 5, 8]])
def test_numeric_headings_are_asked_about(tmp_path, headings):
    pd.DataFrame(FRACTIONS, columns=headings).to_csv(tmp_path / "x.csv", index=False)
    assert "--header" in refusal("info", tmp_path / "x.csv")
    assert_same_matrix(converted(tmp_path, tmp_path / "x.csv", "--header", "yes").X, FRACTIONS)


def test_a_missing_first_value_makes_no_header(tmp_path):
    values = FRACTIONS.copy()
    values[0, 0] = np.nan
    pd.DataFrame(values).to_csv(tmp_path / "x.csv", index=False, header=False)
    words = [tmp_path / "x.csv", "--missing", "nan"]
    assert "--header" in refusal("info", *words)
    np.testing.assert_array_equal(converted(tmp_path, *words, "--header", "no").X.toarray(), values)


@pytest.mark.parametrize("text, options, names", [
    ("#1.2\n2\t2\nName\tDescription\ta\tb\np\tna\t1\t2\nq\tna\t0\t3\n", ["skip:2"], "pq"),
    ('# Program:featureCounts; Command:"featureCounts" "-a"\n'
     "Geneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\n"
     "p\t1;1\t10;70\t50;90\t+;+\t62\t1\t2\nq\t2;2\t5;9\t7;30\t-;-\t25\t0\t3\n", ["skip:2-6"], "pq"),
    ("change,context,a,b\nC>A,ACA,1,2\nC>T,ACA,0,3\n", ["name:change,context"],
     ["C>A_ACA", "C>T_ACA"]),
    ("1,2,x,p\n0,3,y,q\n", ["skip:1-,value:1-2,name:4", "--header", "no"], "pq")])
def test_roles(tmp_path, text, options, names):
    path = saved(tmp_path / "x.csv", text)
    assert "--columns" in refusal("info", path, *options[1:])
    data = converted(tmp_path, path, "--columns", *options, ranks=2, env=SMALL_BLOCKS)
    assert data.X.toarray().tolist() == [[1, 2], [0, 3]]
    assert list(data.obs_names) == list(names)


@pytest.mark.parametrize("roles, message", [
    ("a,b", "--columns ROLE:COLUMN"), ("skip:z", "no field 'z'; --columns takes one of: a, b, c"),
    ("skip:2-9", "from 1 to 4"), ("row:a", "which fields hold"), ("skip:1-", "no column holds")])
def test_faulty_roles(tmp_path, roles, message):
    path = saved(tmp_path / "x.csv", "a,b,c,d\n1,0,0,2\n")
    assert message in refusal("info", path, "--columns", roles, status=None)


@pytest.mark.parametrize("header, delimiter, ranks", [
    ("", "\t", 3), ("", "::", 1), ("userId,movieId,rating,timestamp\n", ",", 1)])
def test_ratings_with_a_time(tmp_path, header, delimiter, ranks):
    frame = pd.DataFrame({"user": CODES % 7 + 1, "item": CODES + 1, "rating": CODES % 5 + 1,
                          "time": 881250949 + CODES})
    path = saved(tmp_path / "u.data",
                 header + frame.to_csv(header=False, index=False).replace(",", delimiter))
    expected = frame.pivot(index="user", columns="item", values="rating").fillna(0)
    data = converted(tmp_path, path, ranks=ranks, env=SMALL_BLOCKS)
    assert_same_matrix(data.X, expected.values)
    assert list(data.var_names) == list(map(str, expected.columns))


@pytest.mark.parametrize("time", ["881250949", "2020-01-02"])
def test_ratings_under_unknown_headings_are_asked_about(tmp_path, time):
    lines = [f"{code % 7},{code},{code % 5},{time}\n" for code in CODES]
    assert "--triplet" in refusal("info", saved(tmp_path / "x.csv", "a,b,c,d\n" + "".join(lines)))


@pytest.mark.parametrize("header, line, ranks", [
    ("# Directed graph\n# FromNodeId\tToNodeId\n", "{}\t{}\n", 3), ("", "{} {}\n", 1),
    ("#\n# graph\n#FromNodeId\tToNodeId\n", "{}\t{}\n", 1),
    ("source,target\n", "n{},n{}\n", 2), ("source,target,weight\n", "{},{},1\n", 1)])
def test_edges_make_a_square_matrix(tmp_path, header, line, ranks):
    edges = [(0, 1), (0, 2), (2, 1), (1, 3), (2, 3), (0, 2)] * 9
    path = saved(tmp_path / ("x.csv" if "," in line else "x.txt"),
                 header + "".join(line.format(*edge) for edge in edges))
    expected = np.zeros((4, 4))
    np.add.at(expected, tuple(zip(*edges)), 1)
    data = converted(tmp_path, path, ranks=ranks, env=SMALL_BLOCKS)
    assert_same_matrix(data.X, expected)
    assert list(data.obs_names) == list(data.var_names)


def test_plain_tsv_has_no_quoting(tmp_path):
    cells = ['"Night Train" opens', '"We will begin', "with roads", 'and end"', '"', "applause"]
    path = saved(tmp_path / "x.tsv", "".join(f"{text}\t{text}\n" for text in cells * 2000))
    options = [path, "--header", "no", "--text-field", 2]
    data = converted(tmp_path, *options, ranks=2, env=SMALL_BLOCKS)
    assert data.X.sum(axis=1).A1.tolist() == [3, 3, 2, 2, 0, 1] * 2000
    assert "--header" in refusal("info", path, "--text-field", 2)
    assert "--text-field" in refusal("info", path)
    saved(path, "id\ta\tb\tc\n" + '"p\t1\t2\t0\nq"\t0\t3\t0\n')
    assert list(converted(tmp_path, path).obs_names) == ['"p', 'q"']


@pytest.mark.parametrize("delimiter", ",\t")
def test_quoted_documents_across_blocks(tmp_path, delimiter):
    texts = [f'w{i % 7}, "aa"' + "\n\nbb" * (i % 5) for i in range(9000)] + ["aa\n" * 40000]
    pd.DataFrame({"id": range(9001), "text": texts}).to_csv(tmp_path / "x.csv.gz", sep=delimiter)
    data = converted(tmp_path, tmp_path / "x.csv.gz", "--text-field", "text", env=SMALL_BLOCKS)
    assert data.X.sum(axis=1).A1.tolist() == [len(text.split()) for text in texts]


def test_documents_without_spaces_get_the_advice_for_documents(tmp_path):
    path = saved(tmp_path / "x.csv", "label,review\n" + "1,房间很干净，早餐也丰富\n" * 9)
    assert "--text-field, one of: label, review" in refusal("info", path)
