"""`parnmf topics`, against numpy."""

import itertools
import re
import signal

import h5py
import numpy as np
import pytest

from fitting import factors, signal_after_save, write_counts, write_matrix
from harness import refusal, run, run_json
from models import (HOSTILE_NAMES, numbered, random_factors, shares_of, write_hostile_model,
                    write_model)

S_WEIGHTS = np.array([[3, 0], [0, 2], [3, 2], [6, 2.0]])
S_PARTS = np.array([[1 / 3, 0, 2 / 3], [0, 1 / 2, 1 / 2]])
T = np.array([[1, 0, 2], [0, 3, 1], [2, 1, 0], [1, 2, 1.0]])


def column(entries, key):
    return [entry[key] for entry in entries]


def best(scores, weights, count):
    order = np.lexsort((np.arange(len(scores)), -weights, -scores))
    return [i for i in order if weights[i] > 0][:count]


def check_lists(result, w, h, top, documents):
    masses, shares = w.sum(0) / w.sum(), shares_of(w.sum(0), h)
    unit = h / np.linalg.norm(h, axis=1, keepdims=True)
    cosines = unit @ unit.T - np.eye(len(h))
    assert sorted(column(result["topics"], "topic")) == list(range(1, len(h) + 1))
    for topic in result["topics"]:
        c = topic["topic"] - 1
        terms, rows = best(h[c], h[c], top), best(w[:, c], w[:, c], documents)
        assert topic["share"] == pytest.approx(shares[c])
        assert column(topic["terms"], "index") == terms
        assert column(topic["terms"], "weight") == pytest.approx(h[c, terms])
        assert column(topic["terms"], "share") == pytest.approx(
            masses[c] * h[c, terms] / np.maximum(masses @ h[:, terms], 1e-300))
        assert column(topic["documents"], "index") == rows
        assert column(topic["documents"], "share") == pytest.approx(shares_of(w[rows], h)[:, c])
        assert topic["nearest_cosine"] == pytest.approx(cosines[c].max())
        assert topic["nearest_topic"] == cosines[c].argmax() + 1


@pytest.mark.parametrize("ranks, rows, limit", [(1, 300, 999), (2, 300, 7), (3, 50, 5), (5, 4, 9)])
def test_lists_are_numpys_on_any_layout(tmp_path, ranks, rows, limit):
    w, h = random_factors(rows, 90, 6, seed=ranks)
    w = np.ceil(w)  # for ties
    model = write_model(tmp_path / "m.h5", w, h, numbered("doc", rows), numbered("term", 90))
    result = run_json("topics", model, "--top", 7, "--documents", 6, ranks=ranks,
                      env={"PARNMF_TRANSFER_LIMIT": limit})
    check_lists(result, w.astype(float), h.astype(float), 7, 6)
    for topic in result["topics"]:
        assert all(term["name"] == f"term{term['index']}" for term in topic["terms"])
        assert all(row["name"] == f"doc{row['index']}" for row in topic["documents"])


def test_a_list_stops_at_the_last_weight(tmp_path):
    w, h = random_factors(20, 30, 3)
    result = run_json("topics", write_model(tmp_path / "m.h5", w, h), "--top", "2e9",
                      "--documents", "2e9")
    check_lists(result, w.astype(float), h.astype(float), 30, 20)
    term, row = result["topics"][0]["terms"][0], result["topics"][0]["documents"][0]
    assert (term["name"], row["name"]) == (f"column {term['index'] + 1}", f"row {row['index'] + 1}")


@pytest.mark.parametrize("seed", range(3))
def test_specificity_sinks_a_term_that_all_topics_use(tmp_path, seed):
    w, h = (factor.astype(float) for factor in random_factors(40, 200, 5, seed))
    h[:, 0] = 0
    h *= 0.7 / h.sum(1, keepdims=True)
    h[:, 0] = 0.3
    result = run_json("topics", write_model(tmp_path / "m.h5", w, h), "--by", "specificity")
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.nan_to_num(h * np.log(h / (w.sum(0) / w.sum() @ h)))
    for c, topic in enumerate(result["topics"]):
        assert column(topic["terms"], "index") == best(scores[c], h[c], 10)
        assert 0 not in column(topic["terms"], "index")


def test_a_checkpoint_is_scaled_and_listed_by_share(tmp_path):
    w, h = (factor.astype(float) for factor in random_factors(60, 40, 4))
    w, h, scales = w[:, ::-1], h[::-1] / h[::-1].sum(1, keepdims=True), np.array([1e3, 2, 1e-4, 7])
    model = write_model(tmp_path / "m.h5", w / scales, h * scales[:, None],
                        format="parnmf checkpoint")
    result = run_json("topics", model, ranks=2)
    check_lists(result, w, h, 10, 3)
    assert result["checkpoint"] and column(result["topics"], "topic") == [4, 3, 2, 1]


def test_another_programs_factors_are_scaled_whatever_their_attributes(tmp_path):
    w, h = np.array([[1.0, 3], [1, 3]]), np.array([[6.0, 3], [1, 0]])
    model = write_model(tmp_path / "m.h5", w, h, format="theirs", format_version=7)
    assert [topic["share"] for topic in run_json("topics", model)["topics"]] == pytest.approx(
        shares_of(w.sum(0), h))


def test_a_vague_topic_does_not_lead_under_frobenius(tmp_path):
    """Every document has a thin layer of all terms, with more mass than its own two terms."""
    x = np.full((40, 400), 0.02)
    x[:25, :2] += 1
    x[25:, 2:4] += 1
    x[:, 4:] *= np.linspace(0, 2, 40)[np.random.default_rng(0).permutation(40), None]
    write_matrix(tmp_path / "x.mtx", x)
    run("fit", "x.mtx", "-k", 3, "-o", "m.h5", cwd=tmp_path)
    w, h = factors(tmp_path / "m.h5")
    assert w.sum(0).argmax() == 0 and h[0].max() < 0.01
    shares = column(run_json("topics", tmp_path / "m.h5")["topics"], "share")
    assert shares == pytest.approx(shares_of(w.sum(0), h))
    table = run("topics", tmp_path / "m.h5").stdout
    assert re.findall(r"^ +(\d) +[\d.]+%", table, re.MULTILINE) == [
        str(c + 1) for c in np.argsort(shares)[::-1]] and np.argmin(shares) == 0
    run("transform", "m.h5", "x.mtx", "-o", "w.h5", cwd=tmp_path)
    for name in "m", "w":
        run("export", f"{name}.h5", "-o", name, cwd=tmp_path)
        main = np.loadtxt(tmp_path / name / "documents.tsv", usecols=1, delimiter="\t", skiprows=1)
        assert list(main) == [h[:, 0].argmax() + 1] * 25 + [h[:, 2].argmax() + 1] * 15


def test_near_duplicates_and_a_dead_topic(tmp_path):
    h = np.array([[.5, .5, 0, 0], [0, 0, .9, .1], [.45, .5, .05, 0], [0, 0, 0, 0]])
    model = write_model(tmp_path / "m.h5", np.diag([3., 2, 1, 0]), h, loss_function="kl")
    topics = run_json("topics", model)["topics"]
    assert column(topics, "near_duplicate") == [True, False, True, False]
    assert column(topics, "nearest_topic") == [3, 3, 1, None]
    assert (topics[3]["share"], topics[3]["terms"], topics[3]["documents"]) == (0, [], [])
    table = run("topics", model).stdout
    assert re.search(r"1 +50\.0% +column 1, column 2\n.*row 1\n.*near-duplicate of topic 3", table)
    assert "(no weight)" in table and "unchecked across seeds" in table


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_separable_factors_are_unique_in_any_unit(tmp_path, unit):
    result = run_json("topics", write_model(tmp_path / "m.h5", S_WEIGHTS * unit, S_PARTS),
                      ranks=3 if unit == 1 else 1)
    assert result["unique"] and result["identifiability"] == "unique up to scale and order"
    assert column(result["topics"], "own_term") == ["column 1", "column 2"]
    assert column(result["topics"], "own_document") == ["row 1", "row 2"]


@pytest.mark.parametrize("second_row, unique", [
    ([0.01, 2], True),
    ([0.1, 2], False),  # mixed beyond the tolerance
    ([0, 1e-9], False),  # rounding noise is no witness
])
def test_a_witness_is_pure_and_has_weight(tmp_path, second_row, unique):
    w = S_WEIGHTS.copy()
    w[1] = second_row
    result = run_json("topics", write_model(tmp_path / "m.h5", w, S_PARTS))
    assert result["unique"] == unique
    assert (result["identifiability"] == "not shown to be unique") != unique
    assert (result["topics"][1]["own_document"] is not None) == unique


def test_a_dominant_topic_does_not_own_what_it_merely_outweighs(tmp_path):
    """Here the second part can shed a multiple of the first, with the same product."""
    h = np.array([[.5, .5, 0], [.2, .2, .6]])
    result = run_json("topics", write_model(tmp_path / "m.h5", np.diag([1e6, 1]), h))
    assert not result["unique"] and result["topics"][0]["own_term"] is None


@pytest.mark.parametrize("x, unique", [(S_WEIGHTS @ S_PARTS, True), (T, False)], ids="ST")
def test_only_the_separable_example_is_unique_from_every_seed(tmp_path, x, unique):
    write_matrix(tmp_path / "x.mtx", x)
    for seed in range(4):
        run("fit", "x.mtx", "-k", 2, "--init", "random", "--seed", seed, "-o", f"{seed}.h5",
            cwd=tmp_path)
        assert run_json("topics", tmp_path / f"{seed}.h5")["unique"] == unique


def test_a_fit_ends_with_its_first_topics(tmp_path):
    write_counts(tmp_path / "x.mtx")
    (tmp_path / "vocab.txt").write_bytes(b"\n".join(numbered("t\x1b", 60)))
    ending = run("fit", "x.mtx", "--vocab", "vocab.txt", "-k", 6, "-o", "m.h5", cwd=tmp_path,
                 ranks=2).stdout
    shown = re.findall(r"^ +\d  (t.*)$", ending, re.MULTILINE)
    assert shown == [", ".join(rf"t\x1b{j}" for j in best(part, part, 8))
                     for part in factors(tmp_path / "m.h5")[1][:5]]


def test_a_stopped_fit_is_read_through_its_checkpoint(tmp_path):
    write_counts(tmp_path / "x.mtx")
    run("fit", "x.mtx", "-k", 4, "-o", "m.h5", "--checkpoint-every", 0, cwd=tmp_path, status=75,
        env=signal_after_save(3, signal.SIGUSR1))
    w, h = (factor.astype(float) for factor in factors(tmp_path / "m.h5.checkpoint"))
    result = run_json("topics", "m.h5.checkpoint", "x.mtx", cwd=tmp_path, ranks=2)
    check_lists(result, w * h.sum(1), h / h.sum(1, keepdims=True), 10, 3)
    assert result["checkpoint"] and result["coherence"] is not None


def npmi(present, terms):
    values = []
    for a, b in itertools.combinations([t for t in terms if present[:, t].any()], 2):
        p_a, p_b, p_both = (p.mean() for p in (present[:, a], present[:, b],
                                               present[:, a] & present[:, b]))
        values.append(-1 if p_both == 0 else 1 if p_both == 1
                      else np.log(p_both / p_a / p_b) / -np.log(p_both))
    return np.mean(values)


@pytest.mark.parametrize("ranks", [1, 3])
def test_coherence_is_numpys(tmp_path, ranks):
    w, h = random_factors(200, 40, 5, seed=ranks, density=0.25)
    x = np.random.default_rng(0).poisson(8 * w @ h).astype(float)
    x[:, h[0].argmax()] = 0
    x[:, np.argsort(h[1])[-2:]] = 1
    write_matrix(tmp_path / "x.mtx", x)
    model = write_model(tmp_path / "m.h5", w, h)
    result = run_json("topics", model, tmp_path / "x.mtx", "--top", 3, ranks=ranks,
                      env={"PARNMF_TRANSFER_LIMIT": 100})
    expected = [npmi(x > 0, best(part, part, 10)) for part in h]
    assert column(result["topics"], "coherence") == pytest.approx(expected)
    assert result["coherence"] == pytest.approx(np.mean(expected))
    assert run_json("topics", model)["coherence"] is None


def test_names_stay_text(tmp_path):
    model = write_hostile_model(tmp_path / "m.h5")
    table = run("topics", model, "--top", 20, "--documents", 20).stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\ufffd]", table)
    for shown in r"\x1b[2Jclear", r"two\x0alines\x09and", r"caf\xe9", r"\u009bcsi", "日本語":
        assert table.count(shown) >= 2
    terms = run_json("topics", model, "--top", 20)["topics"][0]["terms"]
    assert column(terms, "name") == [n.decode(errors="backslashreplace") for n in HOSTILE_NAMES]


def test_refusals(tmp_path):
    w, h = random_factors(30, 10, 2)
    w[29, 1] = np.nan
    assert "W[29, 1] is nan" in refusal("topics", write_model(tmp_path / "nan.h5", w, h), ranks=3)
    newer = write_model(tmp_path / "newer.h5", w, h, format_version=99)
    assert "version 99" in refusal("topics", newer)
    assert "--top" in refusal("topics", newer, "--top", 0, status=2)
    assert "INPUT" in refusal("topics", tmp_path / "nan.h5", "--vocab", "v.txt", status=2)
    assert "missing.h5" in refusal("topics", tmp_path / "missing.h5")
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["W"] = w
    assert "not a model" in refusal("topics", tmp_path / "other.h5")
