"""Checkpoints and sweeps of format version 2 open whole, in every release.

version_2/ holds what parnmf 0.2.0 wrote from version_1/corpus.txt. Never write those files again.
"""

import shutil

import numpy as np
import pytest

from harness import ROOT, run, run_json
from test_version_1 import dataset


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "version_2", tmp_path / "files"))
    shutil.copy(ROOT / "tests" / "version_1" / "corpus.txt", ".")


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_checkpoint_resumes(loss):
    fit = ["fit", "corpus.txt", "-k", 3, "--init", "random", "--loss", loss]
    saved = list(dataset(f"{loss}.h5.checkpoint", "history/loss"))
    result = run_json(*fit, "-o", f"{loss}.h5")
    assert result["resumed_at"] == 8 and list(dataset(f"{loss}.h5", "history/loss")[:8]) == saved
    assert result["loss"] == pytest.approx(run_json(*fit, "-o", "whole.h5")["loss"], rel=1e-3)


def test_a_sweep_gives_its_consensus_and_extends():
    run("consensus", "sweep.h5", "-k", 3, "-o", "new.h5")
    assert np.array_equal(dataset("new.h5", "H"), dataset("sweep.h5", "k3/H"))
    result = run_json("sweep", "corpus.txt", "-k", 2, "--restarts", 2, "--trials", 1,
                      "--max-df", 0.9, "--tfidf", "--no-defaults", "-o", "sweep.h5")
    assert [at["k"] for at in result["ranks"]] == [2, 3]
