"""The C API does what the program does, and gives the program's results."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest

from harness import BUILD, run, run_json
from test_docs import THEMES, corpus_text

SWEEP = ["-k", "5-6", "--restarts", 3, "--trials", 1, "--max-df", 0.5]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "corpus.txt").write_text(corpus_text())
    (tmp_path / "api").mkdir()
    monkeypatch.chdir(tmp_path)


def decimal_comma(folder):
    """The environment of a host program whose locale writes 0,5."""
    if not os.path.exists("/usr/share/i18n/locales/de_DE"):
        pytest.skip("no locale sources")
    run("-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE", program="localedef")
    return {"LOCPATH": folder, "LC_ALL": "de_DE"}


@pytest.mark.parametrize("ranks, german", [(1, False), (1, True), (3, False)])
def test_a_sweep_in_memory_is_the_programs(ranks, german, tmp_path):
    corpus = tmp_path / "corpus.txt"
    topics = run(corpus, program=BUILD / "tests" / "check_job", ranks=ranks, cwd="api",
                 env=decimal_comma(tmp_path) if german else None).stdout
    assert not [name for name in os.listdir("api") if name.endswith(".fits") or name[0] == "."]

    run("sweep", corpus, *SWEEP, "--groups", 1, "-o", "sweep.h5", ranks=ranks)
    with h5py.File("sweep.h5") as programs, h5py.File("api/sweep.h5") as ours:
        assert dict(ours["k6"].attrs) == dict(programs["k6"].attrs)
        assert np.array_equal(ours["k6/H"], programs["k6/H"])
    run("consensus", "api/sweep.h5", "-k", 6, "-o", "model.h5", ranks=ranks)
    expected = run_json("topics", "model.h5", corpus)["topics"]
    for ours, programs in zip(json.loads(topics)["topics"], expected, strict=True):
        assert ours["coherence"] == pytest.approx(programs["coherence"])
        for key in ["terms", "documents"]:
            assert [item["name"] for item in ours[key]] == [item["name"] for item in programs[key]]
    with h5py.File("model.h5") as model:
        table = np.loadtxt("api/tables/W.tsv", skiprows=1, usecols=range(1, 7), delimiter="\t")
        np.testing.assert_allclose(table, model["W"], rtol=1e-6)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_short_program_goes_from_text_to_a_report(ranks):
    run("corpus.txt", "report.html", program=BUILD / "tests" / "text_to_report", ranks=ranks)
    with open("report.html", encoding="utf-8") as page:
        data = json.loads(page.read().split('type="application/json">')[1].split("</script>")[0])
    topics = data["models"][0]["topics"]
    found = [{term["name"] for term in topic["terms"][:12]} for topic in topics]
    assert len(found) == len(THEMES)
    assert all(any(terms < set(theme.split()) for terms in found) for theme in THEMES)


def test_a_sweep_stores_named_values_and_finds_its_files_after_a_move():
    os.mkdir("a")
    os.rename("corpus.txt", os.fsencode("a/") + b"caf\xe9.txt")
    with open("a/stop.txt", "w") as words:
        words.write("river\n")
    run("sweep", os.fsdecode(b"caf\xe9.txt"), "-k3", "--restarts=2", "--trials", 0, "--tfi",
        "--stop-words", "stop.txt", "--stop-words", "english", "-o", "s.h5", cwd="a")
    shutil.move("a", "b")
    with h5py.File("b/s.h5") as sweep:
        assert "command" not in sweep and sweep["input/tfidf"][0] == b"yes"
        assert list(sweep["input/stop_words"]) == [b"stop.txt", b"english"]
    run("consensus", "b/s.h5", "-k", 3, "-o", "m.h5")
    with h5py.File("m.h5") as model:
        assert b"water" in model["column_names"] and b"river" not in model["column_names"]
