"""Running a sweep: groups, kept fits, signals, kills, faults and refusals."""

import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from fitting import attributes, factors, fault, files_in, write_counts
from harness import command, descendants, environment, refusal, run, run_json
from private_slurm import wait_until

SWEEP = ["sweep", "x.mtx", "-k", "3,6", "--restarts", 3, "--trials", 1, "--threads", 1,
         "-o", "s.h5"]
FITS = 2 * 3 + 2 + 2  # restarts, trials and probes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_counts("x.mtx")


def contents(path="s.h5"):
    """Every array and attribute of the groups for each k."""
    found = {}

    def collect(name, item):
        if name.startswith("k"):
            found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
            if isinstance(item, h5py.Dataset):
                found[name] = item[:]
    with h5py.File(path) as sweep:
        sweep.visititems(collect)
    assert found["k6/H"].any()
    return found


def assert_like_unbroken(*options, tolerance=1e-6):
    """Analysis on another number of ranks sums in another order."""
    run(*SWEEP, *options, "-o", "unbroken.h5")
    found, wanted = contents(), contents("unbroken.h5")
    assert found.keys() == wanted.keys()
    for name, value in wanted.items():
        assert found[name] == pytest.approx(value, abs=tolerance, rel=tolerance), name


def stamps():
    return {path.name: path.stat().st_mtime_ns for path in Path("s.h5.fits").iterdir()}


def test_a_restart_is_the_fit_with_that_seed():
    result = run_json(*SWEEP, "--seed", 40)
    assert (result["fits_run"], result["fits_reused"]) == (FITS, 0)
    assert files_in(".") == ["s.h5", "s.h5.fits", "x.mtx"] and len(stamps()) == FITS
    run("fit", "x.mtx", "-k", 6, "--init", "random", "--seed", 42, "--tol", 1e-7, "--threads", 1,
        "-o", "m.h5")
    with h5py.File("s.h5.fits/k6-restart-2.h5") as kept:
        assert kept["H"][:] == pytest.approx(factors("m.h5")[1], abs=1e-7)


def test_small_fits_run_side_by_side_to_the_same_result():
    assert run_json(*SWEEP, ranks=3)["groups"] == 3
    assert_like_unbroken(tolerance=1e-5)


@pytest.mark.parametrize("ranks, layout, loss", [
    (2, ["--groups", 1], "frobenius"), (3, ["--groups", 2], "kl"),
    (4, ["--grid", "1x2"], "frobenius")])
def test_the_grouping_does_not_change_the_result(ranks, layout, loss):
    options = ["--precision", "double", "--loss", loss, "--max-iter", 30]
    run(*SWEEP, *options, *layout, ranks=ranks, env={"PARNMF_TRANSFER_LIMIT": 100})
    assert_like_unbroken(*options, tolerance=1e-4)


def test_a_sweep_extends_and_never_fits_twice():
    run(*SWEEP, "-k", 3, "--restarts", 2)
    before = stamps()
    assert run_json(*SWEEP, "-k", 6)["fits_reused"] == 2 + 1 + 1
    assert before.items() <= stamps().items()
    assert_like_unbroken(tolerance=0)


def test_a_repeat_does_nothing():
    first = run_json(*SWEEP)
    made = os.stat("s.h5").st_mtime_ns
    again = run_json(*SWEEP)
    assert again["fits_run"] == 0 and os.stat("s.h5").st_mtime_ns == made
    assert all(again[key] == first[key] for key in ["ranks", "suggested_k", "reason"])
    assert run_json("info", "s.h5")["k"] == [3, 6]


def test_each_run_out_of_time_goes_on_from_the_last():
    options = ["--tol", 0, "--max-iter", 2]
    for _ in range(3 * FITS):
        done = run(*SWEEP, *options, "--time-limit", 1e-6, status=None)
        if done.returncode != 75:
            break
        assert "ahead of the time limit" in done.stderr and not os.path.exists("s.h5")
    assert done.returncode == 0 and len(stamps()) == FITS
    assert_like_unbroken(*options, tolerance=0)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM], ids=lambda n: n.name)
def test_a_signal_to_one_group_stops_all(number):
    endless = [*SWEEP, "--tol", 0, "--max-iter", 2e9, "--checkpoint-every", 0.05]
    signalled = fault("rename", path=".checkpoint", at=1, rank=1, signal=int(number))
    assert f"stopped on {number.name}" in refusal(*endless, ranks=2, env=signalled, status=75)
    assert sum(name.endswith(".checkpoint") for name in stamps()) == 2


@pytest.mark.parametrize("call, at", [
    ("write", 3), ("write", 70), ("rename", 4), ("rename", FITS + 1)])
def test_a_kill_loses_no_finished_fit(call, at):
    killer = fault(call, path=os.getcwd() if call == "write" else ".h5", at=at, signal=9)
    run(*SWEEP, env=killer, status=-9)
    finished = {name: stamp for name, stamp in stamps().items() if name.startswith("k")}
    assert run_json(*SWEEP, ranks=2)["fits_reused"] == len(finished)
    assert finished.items() <= stamps().items() and len(stamps()) == FITS
    assert_like_unbroken(tolerance=1e-5)


def test_damaged_fits_are_fitted_again():
    run(*SWEEP)
    os.remove("s.h5")
    os.truncate("s.h5.fits/k3-restart-0.h5", 3000)
    for name, array in [("k6-restart-1", "H"), ("k6-restart-2", "sampled_W"),
                        ("k6-trial-0", "heldout_loss")]:
        with h5py.File(f"s.h5.fits/{name}.h5", "r+") as kept:
            kept[array][1] = 0.25
    assert run_json(*SWEEP)["fits_run"] == 4
    assert_like_unbroken(tolerance=0)


def test_a_fault_on_the_second_rank_ends_all_with_one_message():
    words = [*SWEEP, "--max-iter", 3, "--quiet"]
    run(*words, "-o", "counted.h5", ranks=2, env=fault("allocate", tally="tally", rank=1))
    total = int(Path("tally").read_text())
    samples = int(os.environ.get("PARNMF_TEST_FAULTS", 5))
    for at in np.unique(np.linspace(total / samples / 4, total, samples).astype(int).clip(1)):
        failing = fault("allocate", at=at, rank=1)
        assert "memory" in refusal(*words, "-o", f"{at}.h5", ranks=2, env=failing), at
        assert not os.path.exists(f"{at}.h5")


def test_other_options_or_input_are_refused_until_forced():
    run(*SWEEP)
    before = stamps()
    assert "s.h5 belongs to another sweep: seed was 0 and is now 1" in refusal(*SWEEP, "--seed", 1)
    assert "missing.mtx" in refusal(*SWEEP, "--seed", 1, "--force", "missing.mtx")
    os.remove("s.h5")
    write_counts("x.mtx", seed=1)
    assert "s.h5.fits belongs to another sweep" in refusal(*SWEEP, ranks=2)
    assert stamps() == before
    assert run_json(*SWEEP, "--force")["fits_reused"] == 0
    assert_like_unbroken(tolerance=0)


def test_another_sweeps_checkpoints_are_refused_until_forced():
    run(*SWEEP, "--time-limit", 1e-6, status=75)
    before = stamps()
    assert [name.split(".", 1)[1] for name in before] == ["h5.checkpoint"]
    assert "another sweep: seed was 0 and is now 1" in refusal(*SWEEP, "--seed", 1)
    write_counts("x.mtx", seed=1)
    assert "s.h5.fits belongs to another sweep" in refusal(*SWEEP)
    assert stamps() == before
    run(*SWEEP, "--force")
    assert_like_unbroken(tolerance=0)


def test_consensus_finds_a_relative_list_of_stop_words():
    draw = np.random.default_rng(0)
    Path("x.txt").write_text("".join(
        " ".join(f"word{j}" for j in draw.integers(40, size=6)) + "\n" for _ in range(80)))
    Path("stop.txt").write_text("word1\n")
    run("sweep", "x.txt", "--stop-words", "stop.txt", "-k", 2, "--restarts", 2, "-o", "s.h5")
    run("consensus", "s.h5", "-k", 2, "-o", "m.h5")
    assert factors("m.h5")[1].shape == (2, 39)
    Path("stop.txt").write_text("word2\n")
    assert "is not the one" in refusal("consensus", "s.h5", "-k", 2, "-o", "other.h5")


def test_the_best_error_is_that_of_the_least_loss():
    result = run_json(*SWEEP, "--loss", "kl", "--restarts", 8, "--trials", 0)
    differs = False
    for at in result["ranks"]:
        fits = [attributes(path) for path in Path("s.h5.fits").glob(f"k{at['k']}-*")]
        best = min(fits, key=lambda fit: fit["loss"])["relative_error"]
        assert at["best_error"] == pytest.approx(best, rel=1e-12)
        differs |= best > min(fit["relative_error"] for fit in fits)
    assert differs


@pytest.mark.parametrize("call, path, at", [("rename", ".h5", FITS), ("write", ".s.h5", 1)],
                         ids=["after the last iteration", "while the file is written"])
def test_term_is_obeyed_once_the_fits_are_done(call, path, at):
    run(*SWEEP, env=fault(call, path=path, at=at, signal=int(signal.SIGTERM)), status=75)
    assert files_in(".") == ["s.h5.fits", "x.mtx"]
    assert run_json(*SWEEP)["fits_reused"] == FITS


def test_a_group_that_outlasts_the_first_stops_ahead_of_slurms_deadline():
    Path("squeue").write_text("#!/bin/sh\necho $(($(date +%s) + 3))\n")
    os.chmod("squeue", 0o755)
    pause = fault("rename", path=".checkpoint", at=1, rank=1, signal=int(signal.SIGSTOP),
                  once="paused")
    words = [*SWEEP, "-k", 3, "--restarts", 2, "--trials", 0, "--tol", 0, "--max-iter", 4,
             "--checkpoint-every", 0]
    launch = command(*words, ranks=2)
    launch[launch.index("2") + 1:0] = ["env", "SLURM_JOB_ID=1"]  # mpirun must not see it
    env = environment({**pause, "PATH": f"{os.getcwd()}:{os.environ['PATH']}"})
    with subprocess.Popen(launch, env=env, stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: os.path.exists("paused"))
        time.sleep(2.5)
        for rank in descendants(job.pid):
            os.kill(rank, signal.SIGCONT)
        assert "ahead of the Slurm job's end" in job.communicate(timeout=120)[1]
    assert job.returncode == 75 and "k3-restart-1.h5.checkpoint" in stamps()


def test_other_files_are_not_replaced():
    Path("s.h5").write_text("precious")
    assert "--force replaces it" in refusal(*SWEEP)
    assert "never replaced" in refusal(*SWEEP, "-o", "x.mtx", "--force")
    assert Path("s.h5").read_text() == "precious" and files_in(".") == ["s.h5", "x.mtx"]


def test_a_newer_format_is_refused_by_name():
    run(*SWEEP)
    with h5py.File("s.h5", "r+") as sweep:
        sweep.attrs["format_version"] = 99
    assert "format version 99" in refusal("consensus", "s.h5", "-k", 3, "-o", "m.h5")


def test_no_kept_fit_of_a_newer_format_is_made_again():
    run(*SWEEP)
    os.remove("s.h5")
    for path in sorted(Path("s.h5.fits").glob("k6-*")):
        with h5py.File(path, "r+") as kept:
            kept.attrs["format_version"] = 99
        assert f"{path} has format version 99" in refusal(*SWEEP)
        path.unlink()


@pytest.mark.parametrize("text, ks", [
    ("5,2, 5", [2, 5]), ("2-4,7", [2, 3, 4, 7]), ("2-9:3", [2, 5, 8])])
def test_lists_of_k(text, ks):
    result = run_json("sweep", "x.mtx", "-k", text, "--restarts", 1, "--trials", 0, "-o", "s.h5")
    assert [at["k"] for at in result["ranks"]] == ks


@pytest.mark.parametrize("words, cause", [
    *((["-k", text], "--k takes")
      for text in ["0", "3,", "5-2", "2-5:0", "3;4", "4097", "2.5", "-3"]),
    (["-k", 61], "90 x 60"), (["--restarts", 0], "--restarts"), (["--grid", "2x2"], "2x2 grid")])
def test_wrong_usage_leaves_nothing(words, cause):
    assert cause in refusal(*SWEEP, *words, status=2)
    assert files_in(".") == ["x.mtx"]
