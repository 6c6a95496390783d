"""Raw text in its three forms, against scikit-learn's CountVectorizer."""

import gzip
import json
import os
import random

import h5py
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from harness import refusal, run, run_json
from matrix_files import assert_same_matrix, converted

SMALL_BLOCKS = {"PARNMF_TRANSFER_LIMIT": 200}


def random_documents(seed, count=60):
    """Words of many scripts and lengths, at every offset from the tokenizer's 64-byte windows."""
    rng = random.Random(seed)
    alphabets = ["abcXYZ019_", "abcdefg", "aéÉñÜ", "жЖщЯ", "한국어", "𐐀𐐨a"]
    lengths = [1, 2, 2, 3, 5, 8, 9, 12, 13, 17, 63]
    words = ["".join(rng.choices(rng.choice(alphabets), k=rng.choice(lengths)))
             for _ in range(150)] + ["A" * length for length in (64, 65, 128, 255)]
    gaps = [" ", " ", ", ", "'", "-", "\t", "—", "\u00a0", " “", "🙂", "@", "[", "`", "{", "/", ":"]
    return ["".join(rng.choice(words) + rng.choice(gaps) for _ in range(rng.randrange(40)))
            + rng.choice(words) for _ in range(count)]


def assert_counted(found, documents):
    oracle = CountVectorizer()
    expected = oracle.fit_transform(documents)
    assert list(found.var_names) == list(oracle.get_feature_names_out())
    assert_same_matrix(found.X, expected)


@pytest.mark.parametrize("seed, ranks, threads", [(0, 1, 1), (1, 1, 2), (2, 2, 1), (3, 3, 1)])
def test_lines(tmp_path, seed, ranks, threads):
    documents = random_documents(seed)
    documents[7] = ""
    (tmp_path / "a.txt").write_text("\n".join(documents) + "\n")
    found = converted(tmp_path, tmp_path / "a.txt", "--from", "text", "--threads", threads,
                      ranks=ranks, env=SMALL_BLOCKS)
    assert_counted(found, documents)
    assert list(found.obs_names) == [f"a.txt:{i + 1}" for i in range(len(documents))]


def test_blank_lines_are_announced(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"first words\r\n \r\n...\r\nlast words\r\n\r\n")
    done = run("convert", tmp_path / "a.txt", "-o", tmp_path / "a.h5ad")
    assert "blank lines (2) are kept as empty documents" in done.stderr


def test_compressed_shards_saved_on_windows(tmp_path):
    documents = random_documents(4)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress("\r\n".join(documents[:50]).encode()))
    (tmp_path / "b.txt").write_bytes("\r\n".join(documents[50:]).encode("utf-8-sig"))
    found = converted(tmp_path, tmp_path / "a.txt.gz", tmp_path / "b.txt", "--from", "text",
                      ranks=3, env=SMALL_BLOCKS)
    assert_counted(found, documents)
    assert list(found.obs_names[49:51]) == ["a.txt.gz:50", "b.txt:1"]


def test_spellings_of_one_word_are_folded_together(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Straße STRASSE Café cafe\u0301 CAFÉ ΟΔΟΣ οδος ﬁnd find hy\u00adphen हिन्दी\n"
        f"e\u0301 ß I x {'y' * 256} {'é' * 600}\n")
    found = converted(tmp_path, tmp_path / "a.txt", ranks=3)
    assert dict(zip(found.var_names, found.X.toarray()[0])) == {
        "café": 3, "find": 2, "hyphen": 1, "straße": 2, "οδος": 2, "हिन्दी": 1}
    assert found.X[1].nnz == 0


@pytest.mark.parametrize("bad, cause", [(b"caf\xe9 noir", "not UTF-8"), (b"ab\0cd", "NUL")])
def test_bytes_that_are_not_text(tmp_path, bad, cause):
    (tmp_path / "a.txt").write_bytes(b"some plain words\n" * 40 + bad + b"\nmore words\n")
    message = refusal("info", tmp_path / "a.txt", ranks=2, env=SMALL_BLOCKS)
    assert "a.txt, line 41" in message and cause in message


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" if record else " \n" for record in records))
    return path


def test_json_lines(tmp_path):
    documents = random_documents(5) + ["two\nlines \"quoted\" back\\slash nul\0byte", ""]
    records = [{"meta": {"text": "not this"}, "text": text or None, "id": 10**17 + i}
               for i, text in enumerate(documents)]
    records[1]["id"] = "語" * 1000
    del records[2]["id"]
    records[3].update(id=4, hash=2**64 - 1)
    path = write_records(tmp_path / "a.jsonl", [None, *records])
    found = converted(tmp_path, path, ranks=3, env=SMALL_BLOCKS)
    assert_counted(found, documents)
    assert list(found.obs_names[:4]) == [str(10**17), "語" * 341, "a.jsonl:4", "4"]


def test_json_fields(tmp_path):
    path = write_records(tmp_path / "a.log", [{"title": "One", "body": "red fish", "year": 1960},
                                              {"title": "Two", "body": "blue fish"}])
    found = converted(tmp_path, path, "--text-field", "body", "--id-field", "title")
    assert_counted(found, ["red fish", "blue fish"])
    assert list(found.obs_names) == ["One", "Two"]
    assert "--text-field takes one of: title, body, year" in refusal("info", path)
    assert "'year' is not a string" in refusal("info", path, "--text-field", "year")
    assert "line 2: there is no field 'year'" in refusal(
        "info", path, "--text-field", "body", "--id-field", "year")
    path.write_text('{"text": "whole"}\n{"text": "cu')
    assert "line 2: JSON Lines needs a whole object" in refusal("info", path)


@pytest.mark.parametrize("ranks", [1, 3])
def test_folder(tmp_path, ranks):
    documents = [text.replace("\t", "\n") for text in random_documents(6, 12)] + [""]
    names = [f"{'inner/' * (i > 6)}{i:02}.md" for i in range(len(documents))]
    folder = tmp_path / "papers"
    for name, text in [*zip(names, documents), (".git/config", "hidden"), (".DS_Store", "\0")]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "loop").symlink_to(folder)
    found = converted(tmp_path, f"{folder}/", ranks=ranks, env=SMALL_BLOCKS)
    assert_counted(found, documents)
    assert list(found.obs_names) == names
    (folder / "inner/picture.png").write_bytes(b"\x89PNG\r\n")
    assert "picture.png, line 1" in refusal("info", folder, ranks=ranks, env=SMALL_BLOCKS)


def test_the_name_of_a_file_need_not_be_text(tmp_path):
    (tmp_path / "in").mkdir()
    path = tmp_path / "in" / os.fsdecode(b"caf\xe9.txt")
    path.write_text("some words\n")
    found = converted(tmp_path, path.parent, path)
    assert list(found.obs_names) == ["caf?.txt", "caf?.txt:1"]


def test_what_is_taken_for_text(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("w1234 w2345 w1111\nw2345 12\n")
    assert run_json("info", path)["cols"] == 4
    for header in "", "doc term count\n":
        path.write_text(header + "doc1 apple 3\ndoc2 pear 4.5\n")
        assert "--from csv" in refusal("info", path)
    path.write_text("a b c\nd e\n")
    assert "no word" in refusal("fit", path, "-k", 1, "-o", tmp_path / "m.h5")


def test_folders_without_documents(tmp_path):
    assert "no files" in refusal("info", tmp_path)
    (tmp_path / "part.CSV").write_text("row,column,value\nab,cd,10\n")
    assert "shards" in refusal("info", tmp_path)
    assert run_json("info", tmp_path, "--from", "text-folder")["nnz"] == 6


def test_a_fit_of_raw_text_finds_topics_and_not_function_words(tmp_path):
    rng = random.Random(0)
    themes = [{"cat", "dog", "horse", "sheep"}, {"iron", "gold", "zinc", "lead"}]
    lines = [" ".join(f"The {rng.choice(sorted(themes[i % 2]))} of 1999" for _ in range(6))
             for i in range(200)]
    corpus = tmp_path / "a.txt"
    corpus.write_text("\n".join(lines) + " once-only typo\n")
    log = run("fit", corpus, "-k", 2, "-o", tmp_path / "m.h5").stderr
    assert "--stop-words english --drop-numbers --min-df 2\n" in log
    with h5py.File(tmp_path / "m.h5") as model:
        terms = model["column_names"].asstr()[:]
        assert len(terms) == 8
        assert sorted((set(terms[part > 0.1]) for part in model["H"]), key=min) == themes
        assert model["row_names"].asstr()[199] == "a.txt:200"
    run("fit", corpus, "-k", 2, "-o", tmp_path / "plain.h5", "--no-defaults")
    with h5py.File(tmp_path / "plain.h5") as model:
        assert len(model["column_names"]) == run_json("info", corpus)["cols"] == 14
