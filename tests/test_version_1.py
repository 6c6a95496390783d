"""Files of format version 1 open whole, in every release.

version_1/ holds what parnmf 0.1.0 wrote from its corpus.txt, and 0.1.1 from write_samples.
Never write those files again: a
writer and a reader that change together would then pass.
"""

import json
import os
import shutil
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest

from fitting import attributes, factors
from harness import ROOT, refusal, run, run_json
from test_single_cell import with_antibodies

MODEL = ["-k", 3, "--l1-w", 0.02, "--l2-w", 0.05, "--svd-bound"]
AS_THEN = ["--loss", "frobenius"]  # the changelog's upgrade step for raw text
SWEEP = ["sweep", "corpus.txt", "-k", 3, "--restarts", 2, "--trials", 1, *AS_THEN,
         "-o", "sweep.h5"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "version_1", tmp_path / "files"))


def dataset(path, name):
    with h5py.File(path) as file:
        return list(file[name].asstr()) if file[name].dtype.kind == "S" else file[name][:]


def page_data(path):
    run("report", path, "-o", "page.html")
    with open("page.html", encoding="utf-8") as page:
        return json.loads(page.read().split('type="application/json">')[1].split("</script>")[0])


@pytest.mark.parametrize("path", ["model.h5", "consensus.h5", "weights.h5", "hals.h5.checkpoint"])
def test_info_gives_every_attribute(path):
    described = run_json("info", path)
    for name, value in attributes(path).items():
        if name not in ["job", "recipe"]:
            assert np.array_equal(described[name], value.decode() if isinstance(value, bytes)
                                  else value), name


def test_a_model_keeps_its_factors_names_and_history():
    run("export", "model.h5", "-o", "out.h5ad")
    exported, (w, h) = anndata.read_h5ad("out.h5ad"), factors("model.h5")
    assert np.array_equal(exported.obsm["W"], w) and np.array_equal(exported.varm["H"], h.T)
    assert list(exported.var_names) == dataset("model.h5", "column_names")
    assert list(exported.obs_names) == dataset("model.h5", "row_names")
    history = page_data("model.h5")["history"]
    for name in ["iteration", "seconds", "loss", "relative_error"]:
        assert [step[name] for step in history] == pytest.approx(
            dataset("model.h5", f"history/{name}"), rel=1e-6)


@pytest.mark.parametrize("source", ["corpus.txt", "matrix.h5ad"])
def test_a_model_keeps_its_recipe_and_penalties(source):
    run("transform", "model.h5", source, "-o", "new.h5")
    np.testing.assert_allclose(dataset("new.h5", "W"), dataset("weights.h5", "W"), atol=2e-3)


def test_a_model_is_known_as_its_fits():
    assert "nothing to do" in run("fit", "corpus.txt", *MODEL, "-o", "model.h5").stderr


@pytest.mark.parametrize("path, options, loss", [
    ("hals.h5", ["--l1-h", 0.01], 6.63362), ("mu.h5", ["--solver", "mu"], 6.63097),
    ("amu.h5", ["--loss", "kl", "--precision", "double"], 133.569)])
def test_a_checkpoint_resumes(path, options, loss):
    saved = list(dataset(f"{path}.checkpoint", "history/loss"))
    result = run_json("fit", "corpus.txt", "-k", 3, "--init", "random", *AS_THEN, *options,
                      "-o", path)
    assert result["resumed_at"] == 3 and result["loss"] == pytest.approx(loss, rel=1e-3)
    history = dataset(path, "history/loss")
    assert list(history[:3]) == saved and history[3] < saved[-1] * 1.001


def test_a_sweep_keeps_every_figure():
    result = run_json(*SWEEP)
    (at,) = result["ranks"]
    assert result["fits_run"] == 0 and result["reason"] == attributes("sweep.h5")["reason"]
    with h5py.File("sweep.h5") as sweep:
        assert {name: at[name] for name in sweep["k3"].attrs} == dict(sweep["k3"].attrs)
        for name, values in [*sweep["k3/stability"].items(), ("cosines", sweep["k3/cosines"])]:
            assert np.array_equal([part[name] for part in at["parts"]], values), name


def test_a_sweep_gives_the_same_consensus():
    run("consensus", "sweep.h5", "-k", 3, "-o", "new.h5")
    np.testing.assert_allclose(dataset("new.h5", "H"), dataset("consensus.h5", "H"), atol=1e-7)
    np.testing.assert_allclose(dataset("new.h5", "W"), dataset("consensus.h5", "W"), atol=2e-3)
    topics = run_json("topics", "consensus.h5")["topics"]
    for name in ["mean_cosine", "min_cosine", "silhouette", "found", "weight_spread"]:
        assert [topic["stability"][name] for topic in topics] == list(
            dataset("consensus.h5", f"stability/{name}"))


def test_kept_fits_make_the_same_sweep_and_an_unfinished_one_goes_on():
    os.rename("sweep.h5", "before.h5")
    result = run_json(*SWEEP)
    assert (result["fits_run"], result["fits_reused"]) == (0, 5)
    best = f"sweep.h5.fits/k3-restart-{result['ranks'][0]['best_restart']}.h5"
    assert np.array_equal(dataset("sweep.h5", "k3/H"), dataset(best, "H"))
    with h5py.File("before.h5") as before:
        for name in ["heldout_loss", "best_error", "stability", "weight_spread"]:
            assert result["ranks"][0][name] == pytest.approx(before["k3"].attrs[name], abs=1e-6)
    run(*SWEEP, "--restarts", 3, "--time-limit", 1e-6, status=75)
    assert attributes("sweep.h5.fits/k3-restart-2.h5.checkpoint")["iterations"] == 2


def test_a_sweep_extends_with_the_plain_fits_that_it_began_with():
    result = run_json(*SWEEP, "-k", "2,3")
    assert result["fits_reused"] == 5 and [at["k"] for at in result["ranks"]] == [2, 3]
    run("fit", "corpus.txt", "-k", 2, "--init", "random", "--refine", 0, *AS_THEN, "-o", "plain.h5")
    np.testing.assert_allclose(dataset("sweep.h5.fits/k2-restart-0.h5", "H"),
                               dataset("plain.h5", "H"), atol=1e-6)
    run("consensus", "sweep.h5", "-k", 2, "-o", "new.h5")
    assert "refine was not set" in refusal(*SWEEP, "--refine", 2)


@pytest.mark.parametrize("words", [
    ["-qk3", "--tfi", "--max-df=0.9", "--restarts", "2", "-qo", "s.h5", "--stop", "english", "--",
     "corpus.txt"],
    ["corpus.txt", "--tfidf", "--k", "3", "--max-df", "0.9", "--force", "--stop-words=english",
     "-os.h5"]])
def test_a_sweeps_command_line_becomes_named_values(words):
    with h5py.File("sweep.h5", "r+") as sweep:
        del sweep["command"]
        sweep["command"] = np.array([".", "sweep", *words], dtype="S")
    said = run("consensus", "sweep.h5", "-k", 3, "-o", "new.h5", status=None).stderr
    assert "prepared by --stop-words english --max-df 0.9 --tfidf" in said


def write_samples(folder):
    """What samples.h5, a sweep by release 0.1.1, was made from: shared barcodes, and antibodies."""
    for sample in [1, 2]:
        with_antibodies(folder / f"sample{sample}", (np.arange(8 * 6).reshape(8, 6) * sample) % 7)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_sweep_of_several_samples_gives_its_consensus_and_extends(ranks):
    write_samples(Path("."))
    run("consensus", "samples.h5", "-k", 2, "-o", "new.h5", ranks=ranks)
    assert np.array_equal(dataset("new.h5", "H"), dataset("samples.h5", "k2/H"))
    for _ in range(2):
        result = run_json("sweep", "sample1", "sample2", "--feature-type", "all", "-k", 3,
                          "--restarts", 2, "--trials", 0, "-o", "samples.h5", ranks=ranks)
    assert [at["k"] for at in result["ranks"]] == [2, 3] and result["fits_run"] == 0
