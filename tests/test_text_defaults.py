"""What raw text gets by default, and what a fit says about its input."""

import random

import h5py
import numpy as np
import pytest
import scipy.sparse as sp

from harness import run, run_json

ENGLISH, NUMBERS, RARE = "--stop-words english", "--drop-numbers", "--min-df 2"


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    themes = [["cat", "dog", "horse", "sheep"], ["iron", "gold", "zinc", "lead"]]
    lines = [" ".join(f"The {rng.choice(themes[i % 2])} of 1999" for _ in range(6))
             for i in range(120)]
    (tmp_path / "a.txt").write_text("\n".join([*lines, "and the typo", ""]) + "\n")
    (tmp_path / "mine").write_text("zinc\n")


@pytest.mark.parametrize("options, loss, steps, terms", [
    ("", "kl", [ENGLISH, NUMBERS, RARE], 8),
    ("--loss frobenius", "frobenius", [ENGLISH, NUMBERS, RARE, "--tfidf"], 8),
    ("--tfidf", "frobenius", [ENGLISH, NUMBERS, RARE, "--tfidf"], 8),
    ("--solver hals --no-tfidf", "frobenius", [ENGLISH, NUMBERS, RARE], 8),
    ("--svd-bound --keep-numbers", "frobenius", [ENGLISH, RARE, "--tfidf"], 9),
    ("--stop-words mine", "kl", ["--stop-words mine", ENGLISH, NUMBERS, RARE], 7),
    ("--stop-words none --stop-words mine", "kl",
     ["--stop-words none --stop-words mine", NUMBERS, RARE], 9),
    ("--min-df 1", "kl", [ENGLISH, NUMBERS, "--min-df 1"], 9),
    ("--no-defaults --min-df 3", "kl", ["--min-df 3"], 11)])
def test_an_option_changes_its_own_default_alone(options, loss, steps, terms):
    result = run_json("fit", "a.txt", "-k", 2, "-o", "m.h5", *options.split())
    assert (result["loss_function"], result["cols"]) == (loss, terms)
    assert result["preparation"] == " ".join(steps)


def test_a_sweep_and_its_consensus_follow_the_defaults():
    run("sweep", "a.txt", "-k", 2, "--restarts", 2, "--trials", 0, "--stop-words", "mine",
        "-o", "s.h5", ranks=2)
    result = run_json("consensus", "s.h5", "-k", 2, "-o", "m.h5")
    assert (result["loss_function"], result["cols"], result["emptied_rows"]) == ("kl", 7, 1)


def test_emptied_rows_are_counted_and_quiet_keeps_notes():
    done = run("fit", "a.txt", "-k", 2, "-o", "m.h5", "-q", ranks=3)
    assert "Emptied rows    1:" in done.stdout  # the blank line was empty before
    assert "blank lines (1)" in done.stderr and len(done.stderr.splitlines()) == 1
    with h5py.File("m.h5") as model:
        assert list(np.flatnonzero(~model["W"][:].any(axis=1))) == [120, 121]


@pytest.mark.parametrize("scale, options, advised", [
    (1, [], True), (1, ["--loss", "kl"], False), (1, ["--tfidf"], False), (0.3, [], False)])
def test_counts_under_frobenius_get_advice(scale, options, advised):
    sp.save_npz("x.npz", sp.csr_matrix(scale * np.random.default_rng(0).geometric(0.2, (30, 20))))
    assert ("--loss kl" in run("fit", "x.npz", "-k", 2, "-o", "m.h5", *options).stderr) == advised
