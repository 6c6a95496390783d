"""A failure on any one rank, at any stage, ends all ranks with one message and loses nothing."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import harness
from fitting import assert_same_bits, fault, files_in, write_counts
from harness import refusal, run

# PARNMF_TEST_FAULTS=1000 tries every call in place of a sample.
SAMPLES = int(os.environ.get("PARNMF_TEST_FAULTS", 0))

MPIRUN_NOISE = "[warn] Epoll"  # now and then, as it ends a job that failed

FIT = ["fit", "x.mtx", "-k", 3, "-o", "out/m.h5", "--tol", 0, "--max-iter", 2]
STAGES = {
    "fit": [*FIT, "--checkpoint-every", 0, "--svd-bound"],
    "resume": FIT,
    "given": ["fit", "x.h5ad", "-k", 3, "-o", "out/m.h5", "--loss", "kl", "--tfidf",
              "--max-iter", 2, "--init-from", "model.h5"],
    "hashed": ["fit", "wide.svm", *FIT[2:]],
    "transform": ["transform", "model.h5", "x.h5ad", "-o", "out/m.h5"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_counts("x.mtx")
    os.mkdir("out")


def prepare(stage):
    if stage == "resume":
        run(*FIT, "--time-limit", 0.001, status=75)
    elif stage == "hashed":
        Path("wide.svm").write_text("".join(f"0 {i}:1 {i * 9973 + 50}:2\n" for i in range(40)))
    elif stage != "fit":
        run(*FIT, "-o", "model.h5")
        run("convert", "x.mtx", "-o", "x.h5ad")
    shutil.copytree("out", "before")


def restore_folder():
    shutil.rmtree("out")
    shutil.copytree("before", "out")


@pytest.mark.parametrize("stage, calls, samples", [
    ("fit", "allocate", 7), ("fit", "read", 1), ("fit", "write", 3), ("fit", "sync", 1),
    ("resume", "allocate", 2), ("resume", "read", 2), ("given", "allocate", 2),
    ("given", "read", 3), ("transform", "allocate", 3), ("transform", "write", 1),
    ("hashed", "write", 2)])
def test_a_fault_on_the_second_rank(tmp_path, stage, calls, samples):
    prepare(stage)
    how = {"rank": 1, "path": tmp_path}
    run(*STAGES[stage], ranks=2, env=fault(calls, tally="tally", **how))
    total = int(Path("tally").read_text())
    assert total > 0
    count = SAMPLES or samples
    for at in sorted({int(np.ceil(total * (i + 0.5) / count)) for i in range(count)}):
        restore_folder()
        done = run(*STAGES[stage], "--quiet", ranks=2, env=fault(calls, at=at, **how), status=1)
        said = [line for line in done.stderr.splitlines() if not line.startswith(MPIRUN_NOISE)]
        assert len(said) == 1, (at, done.stderr)
        assert ("memory" if calls == "allocate" else "input/output error") in said[0].lower(), at
        left = files_in("out")
        assert set(files_in("before")) <= set(left)
        assert all(name.startswith("m.h5.checkpoint") for name in left), (at, done.stderr)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_failure_to_write_the_files_headers_is_no_hang(ranks):
    run(*FIT, "-o", "m.h5", ranks=ranks, env=fault("write", path="m.h5", tally="tally"))
    last = int(Path("tally").read_text())
    for at in range(1, last + 1) if SAMPLES else [last - 2]:
        message = refusal(*FIT, ranks=ranks, env=fault("write", path="m.h5", at=at))
        assert "input/output error" in message.lower() and files_in("out") == []


def test_a_checkpoint_that_the_disk_fails_to_read_is_kept_even_under_force():
    run(*FIT, "--time-limit", 0.001, status=75)
    for at in [1, 3, 6, 12, 18]:
        message = refusal(*FIT, "--force", env=fault("read", path="m.h5.checkpoint", at=at))
        assert "Input/output error" in message
    assert "Resuming" in run(*FIT).stderr


def test_a_checkpoint_that_the_disk_fails_to_read_is_not_called_damaged():
    fit = [*FIT, "--max-iter", 5]
    for _ in range(2):
        run(*fit, "--time-limit", 0.001, status=75)
    newest = Path("out/m.h5.checkpoint")
    newest.symlink_to(newest.rename("unreadable").resolve())
    said = run(*fit, env=fault("read", path=os.path.abspath("unreadable"), at=1)).stderr
    assert "newest checkpoint cannot be read" in said and "old after iteration 1" in said


@pytest.mark.parametrize("calls", ["write", "sync", "rename"])
def test_a_failed_write_leaves_the_model_that_was_there(calls):
    run(*FIT)
    before = Path("out/m.h5").read_bytes()
    assert "Input/output error" in refusal(*FIT, "--seed", 1, "--force",
                                           env=fault(calls, path="m.h5", at=1))
    assert Path("out/m.h5").read_bytes() == before and files_in("out") == ["m.h5"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_full_disk_is_an_error_that_leaves_the_last_checkpoint(ranks):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("a small disk needs the right to mount")
    write_counts("x.mtx", rows=3000, cols=40)
    fit = [*FIT, "-k", 30, "--max-iter", 4, "--checkpoint-every", 0]
    run(*fit, "--time-limit", 0.001, ranks=ranks, status=75)
    room = os.path.getsize("out/m.h5.checkpoint") * 5 // 2
    script = (f"mount -t tmpfs -o size={room} small out && cp kept/* out && "
              f"{shlex.join(harness.command(*fit, ranks=ranks))}; "
              "status=$?; rm kept/*; cp -a out/. kept; exit $status")
    shutil.copytree("out", "kept")
    message = refusal("--mount", "sh", "-c", script, program="unshare")
    assert "m.h5.checkpoint: " in message and "no space" in message.lower()
    assert files_in("kept") == ["m.h5.checkpoint", "m.h5.checkpoint.old"]
    assert "after iteration 2" in run(*fit, "-o", "kept/m.h5", ranks=ranks).stderr
    run(*FIT, "-k", 30, "--max-iter", 4, "-o", "unbroken.h5", ranks=ranks)
    assert_same_bits("kept/m.h5", "unbroken.h5")
