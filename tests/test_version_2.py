"""Checkpoints and sweeps of format version 2, and the models of its time, open in every release.

version_2/ holds what parnmf 0.2.0 wrote from the inputs in version_1/. Never write it again.
"""

import shutil

import numpy as np
import pytest

from harness import ROOT, run, run_json
from test_version_1 import dataset


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "version_2", tmp_path / "files"))
    for name in "corpus.txt", "matrix.h5ad":
        shutil.copy(ROOT / "tests" / "version_1" / name, ".")


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_checkpoint_resumes(loss):
    fit = ["fit", "corpus.txt", "-k", 3, "--init", "random", "--loss", loss]
    saved = list(dataset(f"{loss}.h5.checkpoint", "history/loss"))
    result = run_json(*fit, "-o", f"{loss}.h5")
    assert result["resumed_at"] == 8 and list(dataset(f"{loss}.h5", "history/loss")[:8]) == saved
    assert result["loss"] == pytest.approx(run_json(*fit, "-o", "whole.h5")["loss"], rel=1e-3)


def test_a_streamed_checkpoint_resumes():
    fit = ["fit", "corpus.txt", "-k", 3]
    result = run_json(*fit, "-o", "streamed.h5")
    assert result["streamed"] and result["resumed_at"] == 1
    assert result["loss"] == pytest.approx(run_json(*fit, "-o", "whole.h5")["loss"], rel=5e-3)


def test_an_updated_model_keeps_its_seeded_topic_and_its_sums():
    result = run_json("update", "updated.h5", "corpus.txt", "-o", "next.h5")
    assert result["earlier_rows"] == 60 and result["component_names"] == ["seeded"]
    np.testing.assert_allclose(dataset("next.h5", "H"), dataset("updated.h5", "H"), atol=5e-3)


def test_a_model_of_missing_values_keeps_its_prior():
    run("transform", "missing.h5", "matrix.h5ad", "-o", "w.h5")
    np.testing.assert_allclose(dataset("w.h5", "W"), dataset("missing.h5", "W"), rtol=0.01)


def test_a_sweep_gives_its_consensus_and_extends():
    run("consensus", "sweep.h5", "-k", 3, "-o", "new.h5")
    assert np.array_equal(dataset("new.h5", "H"), dataset("sweep.h5", "k3/H"))
    result = run_json("sweep", "corpus.txt", "-k", 2, "--restarts", 2, "--trials", 1,
                      "--max-df", 0.9, "--tfidf", "--no-defaults", "-o", "sweep.h5")
    assert [at["k"] for at in result["ranks"]] == [2, 3]
