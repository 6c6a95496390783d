"""Function words without a named language, scripts without spaces, URLs, spellings and phrases."""

import random
import re
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from harness import refusal, run, run_json
from matrix_files import assert_same_matrix, converted
from text_files import SMALL_BLOCKS

# A capital marks each content word. Several are another language's function words.
SENTENCES = {
    "english": "The Son of the Man will Pour Oil in his Car and Die in the War",
    "french": "Le But est que les Chats ne Mangent pas dans la Cuisine avec nous",
    "german": "Die Not ist nicht mit dem Krieg und den Bomben zu Ende, aber sie war Groß",
    "spanish": "El Perro de los Vecinos no está en la Casa porque su Dueño Trabaja",
    "portuguese": "O Gato não está em Casa, mas você pode Procurar com os Vizinhos",
    "italian": "Il Cane della Nonna non è nel Giardino perché anche lui Dorme",
    "dutch": "Het Kind van de Bakker is niet naar een School, maar ik Blijf bij hem",
    "polish": "Ten Most nie jest tak Stary, jak się Wydaje, ale może już Runąć",
    "russian": "Он не Знал, что это Письмо было для неё, но всё же Прочитал его",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def content_words(language):
    return {word.lower() for word in re.findall(r"\w+", SENTENCES[language])[1:] if word.istitle()}


def saved(lines, name="a.txt"):
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def counted(lines, *options, **how):
    found = converted(Path("."), saved(lines), "--from", "text", *options, **how)
    return dict(zip(found.var_names, np.asarray(found.X.sum(axis=0)).ravel()))


@pytest.mark.parametrize("language", SENTENCES)
def test_a_fit_drops_the_function_words_of_its_language_alone(language):
    result = run_json("fit", saved([SENTENCES[language]] * 2), "--from", "text", "-k", 1,
                      "-o", "m.h5")
    assert f"--stop-words {language} --drop" in result["preparation"]
    with h5py.File("m.h5") as model:
        assert set(model["column_names"].asstr()) == content_words(language)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_few_foreign_documents_lose_their_function_words_and_take_no_others(ranks):
    lines = [SENTENCES["english"]] * 60 + ["Car war"] * 30 + [
        SENTENCES["german"], "il est dans son Lit car il ne Dort pas"]
    assert set(counted(lines, "--stop-words", "auto", ranks=ranks, env=SMALL_BLOCKS)) == (
        content_words("english") | content_words("german") - {"not"} | {"lit", "dort", "not"})


def test_a_mixed_corpus_and_a_named_language():
    mixed = ["spanish", "polish", "russian"]
    lines = [SENTENCES[language] for language in mixed] * 5
    assert set(counted(lines, "--stop-words", "auto", ranks=2)) == set().union(
        *map(content_words, mixed))
    assert {"los", "nie"} & set(counted(lines, "--stop-words", "polish")) == {"los"}


def test_scripts_without_spaces_are_cut():
    assert set(counted(["我们的猫在北京的医院使用Linux系统。", "東京の大学で経済などを勉強します",
                        "เขาอ่านหนังสือที่บ้านและกินข้าว"], "--stop-words", "auto")) == set(
        "猫 北京 医院 使用 linux 系统 東京 大学 経済 勉強 อ่าน หนังสือ บ้าน กิน ข้าว".split())


def test_urls_are_not_words():
    urls = ["https://example.org/some/page?id=12&l=en", "www.example.org/page", "ftp://été.fr/où"]
    lines = [f"{' ' * shift}see({url}) now" for shift in range(70) for url in urls]
    lines += ["北京http://example.org/a。医院", '<"http://example.org">see', "awww.so, www. note: //ok"]
    assert counted(lines) == {"see": 211, "now": 210, "北京": 1, "医院": 1, "awww": 1, "so": 1,
                              "www": 1, "note": 1, "ok": 1}


def test_a_term_has_its_commonest_spelling_and_new_text_takes_the_models():
    shards = [saved(["Straße muss ΟΔΟΣ İzmir", "Straße muss"]), saved(["STRASSE muß"], "b.txt")]
    run("fit", *shards, "--from", "text", "--no-defaults", "-k", 1, "-o", "m.h5", ranks=2)
    with h5py.File("m.h5") as model:
        assert dict(zip(model["column_names"].asstr(), model["H"][0])) == pytest.approx(
            {"izmir": 1 / 8, "muss": 3 / 8, "straße": 3 / 8, "οδος": 1 / 8})
    assert run_json("transform", "m.h5", "b.txt", "--from", "text",
                    "-o", "w.h5")["matched_columns"] == 2


def zipf_lines(count, length, words):
    rng = random.Random(0)
    odds = list(np.cumsum(1 / np.arange(1, words + 1)))
    return [" ".join(f"w{j}" for j in rng.choices(range(words), cum_weights=odds,
                                                  k=rng.randrange(length)))
            for _ in range(count)]


@pytest.mark.parametrize("longest, ranks, options", [(2, 1, []), (3, 3, ["--buffer", 0.002])])
def test_phrases_are_scikit_learns(longest, ranks, options):
    lines, oracle = zipf_lines(40, 20, 30), CountVectorizer(ngram_range=(1, longest))
    found = converted(Path("."), saved(lines), "--from", "text", "--ngrams", longest, *options,
                      ranks=ranks, env=SMALL_BLOCKS)
    assert_same_matrix(found.X, oracle.fit_transform(lines))
    assert list(found.var_names) == list(oracle.get_feature_names_out())


def test_phrases_end_at_punctuation_and_stop_words():
    terms = counted(["The Bank of England, well-known in 1999: vitamin C pills"], "--ngrams", 3,
                    "--stop-words", "english", "--drop-numbers")
    assert {term for term in terms if " " in term} == {"bank of england", "well known"}
    assert "raw text alone" in refusal("info", "a.txt", "--from", "text", "--ngrams", 2,
                                       "--transpose", status=2)


def test_a_large_corpus_keeps_its_recurring_phrases_on_any_ranks():
    lines = zipf_lines(6000, 200, 20000)
    pairs = Counter(f"{a} {b}" for words in map(str.split, lines) for a, b in zip(words, words[1:]))
    terms = counted(lines, "--ngrams", 2)
    phrases = {term: count for term, count in terms.items() if " " in term}
    recurring = {pair for pair, count in pairs.items() if count > 1}
    assert recurring <= phrases.keys() and len(phrases) < 1.2 * len(recurring) < len(pairs) / 2
    assert all(pairs[phrase] == count for phrase, count in phrases.items())
    assert counted(lines, "--ngrams", 2, ranks=2) == terms


@pytest.mark.parametrize("options, terms", [
    (["--tokenizer", "plain"], ["example", "http", "org", "strasse", "北京医院"]),
    (["--ngrams", 2], ["straße", "北京", "北京 医院", "医院"])])
def test_a_model_keeps_its_tokenizing(options, terms):
    """The plain tokenizer's recipe is that of the releases that had no other."""
    result = run_json("fit", saved(["Straße, 北京医院 http://example.org"]), "--from", "text",
                      *options, "-k", 1, "-o", "m.h5")
    with h5py.File("m.h5") as model:
        assert list(model["column_names"].asstr()) == terms
        assert ("tokenizer" in model.attrs["recipe"]) == ("plain" not in options)
    saved(['{"text": "Straße, 北京医院 http://example.org"}'], "new.jsonl")
    assert run_json("transform", "m.h5", "new.jsonl", "-o", "w.h5")["nnz"] == result["nnz"]
