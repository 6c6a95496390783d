"""JSON as Python writes it, against Python's own reading of it."""

import gzip
import json
import random

import pytest
from sklearn.feature_extraction.text import CountVectorizer

from harness import refusal
from matrix_files import assert_same_matrix, converted
from text_files import SMALL_BLOCKS, saved

ODD = [float("nan"), float("inf"), -float("inf"), 2**200, -1.5e-300, "\ud83d", 'a"}\\', None, True]
PIECES = ["river", "café", "жук", "𐐨𐐩", " ", " ", "\n", "\t", "\\", '"', "/", "\0", "\b", "\udc00"]


def random_value(rng, depth=0):
    if depth > 3 or rng.random() < 0.5:
        return rng.choice(ODD)
    values = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if rng.random() < 0.5 else dict(zip(["text", "id"], values))


def random_records(seed, count=500):
    rng = random.Random(seed)
    return [{"before": random_value(rng), "id": 10**18 + 10**30 * (i % 2) + i,
             "tëxt": "".join(rng.choices(PIECES, k=40)), "after": random_value(rng)}
            for i in range(count)]


@pytest.mark.parametrize("name, write, ranks", [
    ("x.log", lambda records: "".join(json.dumps(r) + "\r\n" for r in records), 2),
    ("x.txt", lambda records: json.dumps(records, separators=",:"), 1),
    ("x.json.gz", lambda records: " " + json.dumps(records, indent=2) + "\n" * 300, 3)])
def test_lines_and_arrays(tmp_path, name, write, ranks):
    records = random_records(ranks)
    text = write(records).encode()
    path = saved(tmp_path / name, gzip.compress(text) if name.endswith("gz") else text)
    found = converted(tmp_path, path, "--text-field", "tëxt", ranks=ranks, env=SMALL_BLOCKS)
    oracle = CountVectorizer()
    assert_same_matrix(found.X, oracle.fit_transform(r["tëxt"] for r in records))
    assert list(found.var_names) == list(oracle.get_feature_names_out())
    assert list(found.obs_names) == [str(r["id"]) for r in records]


def test_strings_missing_texts_and_names(tmp_path):
    elements = ["aa bb", None, {"text": float("nan"), "id": 7.0}, {"text": "bb", "id": "é\ud800"}]
    found = converted(tmp_path, saved(tmp_path / "x.json", json.dumps(elements)))
    assert found.X.toarray().tolist() == [[1, 1], [0, 0], [0, 0], [0, 1]]
    assert list(found.obs_names) == ["x.json:1", "x.json:2", "7", "é\ufffd"]


@pytest.mark.parametrize("text, message", [
    (b'["aa",\n"bb"', "line 2: the JSON array is cut short or damaged in its element 2"),
    (b'["aa",]', "in its element 2"),
    (b'["aa"]\n["bb"]', "line 2: more follows"),
    (b'[{"text": "aa"},\n{"body": "bb"}]', "line 2: there is no field 'text'"),
    (b'["caf\xe9"]', "line 1: byte 0xE9"),
    (b'{"text": "aa"} {"text": "bb"}', "fails at byte 15"),
    (b'{"text": "aa", "x": [1,\n2]}', "line 1: JSON Lines needs a whole object"),
    (b'{"text": "aa", "id": "\xe9"}', "byte 0xE9")])
def test_refusals(tmp_path, text, message):
    assert message in refusal("info", saved(tmp_path / "x.json", text))
