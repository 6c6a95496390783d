"""What a corpus adds to a model: its top documents' texts, and prevalence by group, against
pandas."""

import json
import re

import anndata
import numpy as np
import pandas as pd
import pytest

from fitting import factors
from harness import ROOT, refusal, run, run_json
from models import numbered, random_factors, shares_of, write_model
from text_files import SMALL_BLOCKS

THEMES = ["river boat fish lake shore", "piano song drum choir tune", "bread oven soup salt dough"]
STREAMED = {"ranks": 3, "env": SMALL_BLOCKS}


def documents(count=90):
    random = np.random.default_rng(0)
    texts = [" ".join([*random.choice(THEMES[i % 3].split(), 5 + i % 7),
                       *random.choice(" ".join(THEMES).split(), 3)]) for i in range(count)]
    texts[7] = ""
    return pd.DataFrame({"text": texts, "year": 1999 + random.integers(4, size=count),
                         "party": random.choice(["run 10", "run 9", "=é,\"x\"", None], count)})


def write_corpus(folder, table, form):
    path = folder / f"corpus.{form}"
    if form == "csv":
        table.to_csv(path, index=False)
    elif form == "jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        for i, text in enumerate(table.text):
            file = path / str(table.year[i]) / "deeper" / f"{i:03}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    return path


def check_field(field, shares, labels):
    """`labels` has each row's group, or None."""
    shares = pd.DataFrame(shares)[shares.sum(1) > 0]
    labels = pd.Series(list(labels), dtype=object)[shares.index]
    groups = shares.groupby(labels)
    assert sorted(group["group"] for group in field["groups"]) == sorted(groups.groups)
    assert field["ungrouped"] == labels.isna().sum()
    for group in field["groups"]:
        own = groups.get_group(group["group"])
        assert group["documents"] == len(own)
        assert group["prevalence"] == pytest.approx(list(own.mean()), abs=1e-6)
        assert np.array(group["standard_error"], float) == pytest.approx(
            own.sem().to_numpy(), abs=1e-6, nan_ok=True)
        for key, extra, sign in ("low", 0, -1), ("high", 1, 1):
            more = pd.concat([own, pd.DataFrame([[extra] * own.shape[1]])])
            assert group[key] == pytest.approx(
                list((more.mean() + sign * 1.96 * more.sem()).clip(0, 1)), abs=1e-6)


def kl_shares(model):
    w = factors(model)[0].astype(float)
    return w / np.maximum(w.sum(1, keepdims=True), 1e-300)


def names(field):
    return [group["group"] for group in field["groups"]]


@pytest.mark.parametrize("form, how", [("csv", {}), ("csv", STREAMED), ("jsonl", STREAMED),
                                       ("folder", STREAMED)])
def test_texts_and_prevalence_from_each_kind_of_corpus(tmp_path, form, how):
    table = documents().sort_values("year", kind="stable", ignore_index=True)
    corpus, model = write_corpus(tmp_path, table, form), tmp_path / "m.h5"
    run("fit", corpus, "-k", 3, "-o", model, *["--text-field", "text"] * (form == "csv"))
    fields = ["folder"] if form == "folder" else ["year", "party"]
    result = run_json("topics", model, corpus, *[f"--group-by={field}" for field in fields],
                      "--buffer", 0.005, **how)
    for topic in result["topics"]:
        assert [row["text"] for row in topic["documents"]] == [
            table.text[row["index"]] for row in topic["documents"]]
    assert result["coherence"] == pytest.approx(run_json("topics", model, corpus)["coherence"])
    by_year, *others = result["prevalence"]
    check_field(by_year, kl_shares(model), table.year.astype(str))
    assert by_year["kind"] == "time"
    assert [group["position"] for group in by_year["groups"]] == [1999, 2000, 2001, 2002]
    for by_party in others:
        check_field(by_party, kl_shares(model), table.party)
        assert (by_party["kind"], names(by_party)) == ("category", ['=é,"x"', "run 9", "run 10"])


@pytest.fixture(name="fitted")
def fitted_corpus(tmp_path):
    """Under Frobenius and TF-IDF."""
    corpus = write_corpus(tmp_path, documents(), "jsonl")
    run("fit", corpus, "-k", 3, "--tfidf", "-o", tmp_path / "m.h5")
    return tmp_path / "m.h5", corpus


def test_the_table_and_the_exports_agree(tmp_path, fitted):
    model, corpus = fitted
    [field] = run_json("topics", model, "--group-by", "party", ranks=2)["prevalence"]
    check_field(field, shares_of(*factors(model)), documents().party)
    group, printed = field["groups"][1], run("topics", model, "--group-by", "party").stdout
    cells = "".join(rf" +{100 * mean:.1f} ± *{100 * error:.1f}"
                    for mean, error in zip(group["prevalence"], group["standard_error"]))
    assert re.search(rf"\nrun 9 +{group['documents']}{cells}\n", printed)

    run("export", model, corpus, "--group-by", "party", "-o", tmp_path / "out.h5ad")
    [stored] = json.loads(anndata.read_h5ad(tmp_path / "out.h5ad").uns["parnmf_prevalence"])
    assert stored["groups"][1]["low"] == pytest.approx(group["low"])
    run("transform", model, corpus, "-o", tmp_path / "w.h5")
    for source, tolerance in (model, 1e-5), (tmp_path / "w.h5", 0.01):
        run("export", source, corpus, "--group-by", "party", "-o", tmp_path / source.stem, ranks=2)
        table = pd.read_csv(tmp_path / source.stem / "prevalence.tsv", sep="\t")
        assert list(table.group[::3]) == ["'=é,\"x\"", "run 9", "run 10"]
        assert list(table.topic) == [1, 2, 3] * 3
        for key in "prevalence", "standard_error", "low", "high":
            assert list(table[key][3:6]) == pytest.approx(group[key], abs=tolerance)


def test_another_corpus_gives_coherence_but_never_the_wrong_texts_or_groups(tmp_path, fitted):
    model, corpus = fitted
    for other, reason in (documents()[::-1], "their order"), (documents()[:80], "number of rows"):
        write_corpus(tmp_path, other, "jsonl")
        done = run("topics", model, corpus, "--json")
        assert reason in done.stderr and '"text"' not in done.stdout
        assert json.loads(done.stdout)["coherence"] > -1
        assert reason in refusal("topics", model, corpus, "--group-by", "year", ranks=2)


def test_a_model_of_format_version_1_knows_its_corpus():
    folder = ROOT / "tests/version_1"
    lines = (folder / "corpus.txt").read_text().splitlines()
    for topic in run_json("topics", "model.h5", "corpus.txt", cwd=folder)["topics"]:
        assert [row["text"] for row in topic["documents"]] == [
            lines[row["index"]] for row in topic["documents"]]


def test_a_long_text_is_cut_and_kept_on_one_line(tmp_path):
    texts = ["  river\n\n\tboat \x1b[2J" + " river boat" * 99, "歌曲" * 200 + " piano song" * 50,
             "river boat piano song"]
    corpus = write_corpus(tmp_path, pd.DataFrame({"text": texts}), "jsonl")
    run("fit", corpus, "-k", 2, "-o", tmp_path / "m.h5")
    topics = run_json("topics", tmp_path / "m.h5", corpus, ranks=5)["topics"]
    first, second = sorted(topic["documents"][0]["text"] for topic in topics)
    assert re.fullmatch(r"river boat \[2J( river boat)+( river)?…", first) and len(first) > 380
    assert re.fullmatch("(歌曲)+歌?…", second)
    lines = [line for line in run("topics", tmp_path / "m.h5", corpus).stdout.splitlines()
             if "…" in line]
    assert len(lines) >= 2 and all(len(line) + line.count("歌") * 2 <= 101 for line in lines)


ROWS = 1500
DAYS = pd.Series(pd.date_range("2019-12-30", periods=ROWS, freq="D"))
FRACTIONS = np.random.default_rng(0).uniform(-1, 1.9, ROWS)


def write_cells(folder, obs):
    w, h = random_factors(len(obs), 6, 3)
    obs.index = [name.decode() for name in numbered("cell", len(obs))]
    anndata.AnnData(w @ h, obs).write_h5ad(folder / "cells.h5ad")
    write_model(folder / "m.h5", w, h, numbered("cell", len(obs)))
    return shares_of(w, h)


def test_every_kind_of_column_in_obs(tmp_path):
    every = np.arange(ROWS)
    columns = {  # what is stored, and the groups that it gives
        "cluster": (pd.Categorical(every % 12), (every % 12).astype(str)),
        "type": (pd.Categorical.from_codes(every % 3 - 1, ["B", "NA"]), [None, "B", "NA"] * 500),
        "flag": (every % 2 == 0, ["True", "False"] * 750),
        "dose": (np.float32([0.1, -2, np.nan] * 500), ["0.1", "-2", None] * 500),
        "count": (pd.array([3, None] * 750, "Int64"), ["3", None] * 750),
        "day": (DAYS.astype(str).to_numpy(), DAYS.dt.strftime("%Y-%m")),
        "hour": ([f"2021-02-{1 + i // 60:02}T00:{i % 60:02}" for i in every],
                 [f"2021-02-{1 + i // 60:02}" for i in every]),
        "age": (FRACTIONS, [f"[{low / 10:g}, {(low + 1) / 10:g})"
                            for low in np.floor(FRACTIONS * 10).astype(int)])}
    shares = write_cells(tmp_path, pd.DataFrame({key: both[0] for key, both in columns.items()}))
    fields = run_json("topics", "m.h5", "cells.h5ad", *[f"--group-by={key}" for key in columns],
                      cwd=tmp_path, ranks=2, env={"PARNMF_TRANSFER_LIMIT": 5000})["prevalence"]
    for field in fields:
        check_field(field, shares, columns[field["field"]][1])
    assert [field["kind"] for field in fields] == ["category"] * 5 + ["time", "time", "number"]
    assert names(fields[0]) == list(map(str, range(12))) and names(fields[3]) == ["-2", "0.1"]
    assert [group["position"] for group in fields[5]["groups"][1:3]] == pytest.approx(
        [2020, 2020 + 1 / 12])


def test_dates_and_accents_as_people_write_them(tmp_path):
    """The first rank's dates do not show their order."""
    days = pd.Series(pd.to_datetime(["2021-03-04", "2020-11-02"] * 5 + ["2021-01-25"] * 2))
    forms = ["%d/%m/%Y", "%-m/%-d/%Y %H:%M", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
    table = pd.DataFrame({f"form{i}": days.dt.strftime(form) for i, form in enumerate(forms)})
    shares = write_cells(tmp_path, table.assign(place=["caf\xe9", "cafe\u0301", "caff"] * 4,
                                                either=["3/4/2021", "2/11/2020"] * 6))
    words = ["topics", "m.h5", "cells.h5ad"]
    *dated, place = run_json(*words, *[f"--group-by={key}" for key in [*table, "place"]],
                             cwd=tmp_path, ranks=2)["prevalence"]
    years = 1970 + (days.drop_duplicates().sort_values() - pd.Timestamp(0)).dt.days / 365.2425
    for field in dated:
        assert [group["position"] for group in field["groups"]] == pytest.approx(list(years))
    check_field(place, shares, ["caf\xe9", "caf\xe9", "caff"] * 4)
    assert "day or the month first" in refusal(*words, "--group-by=either", cwd=tmp_path, ranks=2)


def test_a_table_with_a_column_of_labels(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 4)), columns=list("abcd"))
    table.assign(species=["iris", "rose"] * 15).to_csv(tmp_path / "x.csv", index=False)
    w, h = random_factors(30, 4, 2)
    model = write_model(tmp_path / "m.h5", w, h, column_names=[b"a", b"b", b"c", b"d"])
    result = run_json("topics", model, tmp_path / "x.csv", "--group-by", "species", ranks=2)
    check_field(result["prevalence"][0], shares_of(w, h), ["iris", "rose"] * 15)


def test_the_intervals_cover_a_skewed_share_in_small_groups(tmp_path):
    """Mean +- 1.96 standard errors covers it in under 80% of such groups."""
    random = np.random.default_rng(0)
    w = random.dirichlet([0.02, 0.18, 0.2], 5000)
    anndata.AnnData(w.astype("f4"), pd.DataFrame({"g": np.arange(5000) // 10},
                    np.arange(5000).astype(str))).write_h5ad(tmp_path / "x.h5ad")
    [field] = run_json("topics", write_model(tmp_path / "m.h5", w, np.eye(3)), tmp_path / "x.h5ad",
                       "--group-by", "g")["prevalence"]
    low, high, mean, error = (np.array([group[key] for group in field["groups"]])
                              for key in ("low", "high", "prevalence", "standard_error"))
    truth = np.array([0.05, 0.45, 0.5])
    assert ((low <= truth) & (truth <= high)).mean(0).min() >= 0.94
    assert (abs(mean - truth) <= 1.96 * error).mean(0)[0] < 0.8


def test_refusals(tmp_path, fitted):
    model, corpus = fitted
    assert "value of 'yaer'" in refusal("topics", model, corpus, "--group-by", "yaer", ranks=2)
    assert "--group-by" in refusal("export", model, corpus, "-o", tmp_path / "out", status=2)
    assert "never replaced" in refusal("report", model, "--group-by", "year", "-o", corpus,
                                       "--force")
    corpus.unlink()
    assert "after the model" in refusal("topics", model, "--group-by", "year", status=2)

    write_cells(tmp_path, pd.DataFrame({"barcode": [f"b{i}" for i in range(1001)], "one": 1}))
    words = ["topics", "m.h5", "cells.h5ad", "--group-by"]
    assert "over 1000 values" in refusal(*words, "barcode", cwd=tmp_path, ranks=2)
    assert "barcode, one" in refusal(*words, "leiden", cwd=tmp_path)
    anndata.read_h5ad(tmp_path / "cells.h5ad")[::-1].copy().write_h5ad(tmp_path / "cells.h5ad")
    assert "another order" in refusal(*words, "one", cwd=tmp_path)
