"""Stopping and resuming: on signals, ahead of deadlines, after kills and after damage."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import harness
from fitting import (assert_same_bits, attributes, factors, fault, files_in, signal_after_save,
                     write_counts, write_matrix)
from harness import refusal, run, run_json

FIT = ["fit", "x.mtx", "-k", 5, "-o", "m.h5", "--tol", 0, "--max-iter", 12]
ALWAYS = ["--checkpoint-every", 0]
AT_ONCE = ["--time-limit", 0.001]  # stops after one iteration
NEWEST, OLDER = "m.h5.checkpoint", "m.h5.checkpoint.old"


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_counts("x.mtx")


def stop_after(iterations, *options, ranks=1):
    run(*FIT, *options, *ALWAYS, env=signal_after_save(iterations - 1, signal.SIGUSR1), status=75,
        ranks=ranks)


def assert_finishes_like_an_unbroken_run(*options, ranks=1):
    done = run(*FIT, *options, ranks=ranks)
    assert files_in(".") == ["m.h5", "x.mtx"]
    run(*FIT, *options, "-o", "unbroken.h5", ranks=ranks)
    assert_same_bits("m.h5", "unbroken.h5")
    return done.stderr


@pytest.mark.parametrize("ranks, options", [
    (1, []), (1, ["--solver", "mu"]), (1, ["--loss", "kl"]),
    (1, ["--loss", "kl", "--solver", "mu"]),
    (1, ["--precision", "double", "--l1-w", 0.05, "--l2-h", 0.1, "--init", "random"]),
    (1, ["--loss", "kl", "--l1-h", 0.05, "--svd-bound"]),
    (3, []), (4, ["--loss", "kl", "--grid", "2x2"])])
def test_a_resumed_fit_has_the_bits_of_an_unbroken_one(ranks, options):
    stop_after(6, *options, ranks=ranks)
    assert "after iteration 6" in assert_finishes_like_an_unbroken_run(*options, ranks=ranks)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_stopping_after_every_iteration_changes_neither_the_path_nor_its_end(loss):
    options = ["--loss", loss, "--tol", 0.003, "--max-iter", 100]
    runs = 1
    while run(*FIT, *options, *AT_ONCE, status=None).returncode == 75:
        assert attributes(NEWEST)["iterations"] == runs
        runs += 1
    assert runs > 3 and attributes("m.h5")["stop_reason"] == "converged"
    assert_finishes_like_an_unbroken_run(*options)


def saved_state(name):
    with h5py.File(NEWEST) as checkpoint:
        return checkpoint[f"state/{name}"][0]


@pytest.mark.parametrize("ranks, options, column_scale", [
    (1, ["--l1-w", 0.01], 1), (4, ["--grid", "2x2"], 1), (1, [], 300)])
def test_a_fit_resumes_from_each_stage_of_the_search(x, ranks, options, column_scale):
    """The large column makes it go on in double."""
    x[:, 0] *= column_scale
    write_matrix("x.mtx", x)
    options = [*options, "--max-iter", 24 if ranks == 1 else 12]
    widths = set()
    while run(*FIT, *options, *AT_ONCE, ranks=ranks, status=None).returncode == 75:
        widths.add(saved_state("trial/k"))
        in_double = saved_state("went_on_in_double")
        w, h = factors(NEWEST)
        assert w.shape[1] == h.shape[0] == 5
    assert max(widths) > 5 and (ranks > 1 or 5 in widths) and in_double == (column_scale > 1)
    assert_finishes_like_an_unbroken_run(*options, ranks=ranks)


def test_a_resumed_fit_from_a_given_start_still_has_no_search(tmp_path_factory):
    start = tmp_path_factory.mktemp("start") / "start.h5"
    run(*FIT, "--max-iter", 1, "-o", start)
    stop_after(2, "--init-from", start)
    assert saved_state("refine") == 0
    assert_finishes_like_an_unbroken_run("--init-from", start)


@pytest.mark.parametrize("options", [[], ["--tol", 0.003, "--max-iter", 60]])
def test_a_kill_between_the_last_checkpoint_and_the_model_adds_no_iteration(options):
    last = run_json(*FIT, *options)["iterations"]
    os.remove("m.h5")
    run(*FIT, *options, *ALWAYS, env=fault("rename", path="m.h5", at=2 * last, signal=9), status=-9)
    assert_finishes_like_an_unbroken_run(*options)


def test_a_fit_resumes_on_any_number_of_ranks():
    options = ["--precision", "double"]
    stop_after(4, *options, ranks=2)
    run(*FIT, *options, *AT_ONCE, status=75)
    assert run_json(*FIT, *options, ranks=3, env={"PARNMF_TRANSFER_LIMIT": 7})["resumed_at"] == 5
    run(*FIT, *options, "-o", "unbroken.h5")
    for found, wanted in zip(factors("m.h5"), factors("unbroken.h5")):
        np.testing.assert_allclose(found, wanted, atol=1e-6 * wanted.max())


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_one_rank_stops_all_at_a_checkpoint(number):
    env = fault("write", path="m.h5", rank=1, at=1, signal=int(number))
    assert f"stopped on {number.name} after iteration 2" in refusal(
        *FIT, *ALWAYS, ranks=2, env=env, status=75)
    assert files_in(".") == [NEWEST, OLDER, "x.mtx"]


def test_before_there_is_work_to_save_term_ends_the_run_and_usr1_waits():
    run(*FIT, env=fault("allocate", at=8, signal=int(signal.SIGTERM)), status=75)
    assert files_in(".") == ["x.mtx"]
    run(*FIT, env=fault("allocate", at=8, signal=int(signal.SIGUSR1)), status=75)
    assert attributes(NEWEST)["iterations"] == 1


def test_it_stops_ahead_of_slurms_deadline():
    env = {"SLURM_JOB_END_TIME": int(time.time()) + 3600}
    run(*FIT, "-o", "in_time.h5", env=env)
    env = {"SLURM_JOB_END_TIME": int(time.time()) + 3}
    message = refusal(*FIT, "--max-iter", 2e9, "--time-limit", 60, env=env, status=75)
    assert "ahead of the Slurm job's end" in message or time.time() > env["SLURM_JOB_END_TIME"] + 9


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_search_for_the_bound_that_runs_out_of_time_gets_one_more_run(x, ranks):
    fit = [*FIT, "--max-iter", 1, "--svd-bound"]
    sigma = np.linalg.svd(x, compute_uv=False)
    bound = np.linalg.norm(sigma[5:]) / np.linalg.norm(sigma)
    assert "ahead of the time limit" in refusal(*fit, *AT_ONCE, ranks=ranks, status=75)
    shutil.copy(NEWEST, "kept")
    assert "only an estimate" in run(*fit, *AT_ONCE, ranks=ranks).stderr
    assert not attributes("m.h5")["svd_bound_converged"] and attributes("m.h5")["svd_bound"] > bound
    os.rename("kept", NEWEST)
    result = run_json(*fit, "--force", ranks=ranks)
    assert result["resumed_at"] == 1 and result["svd_bound"] == pytest.approx(bound, rel=1e-4)


def test_a_signal_stops_the_search_for_the_bound():
    env = fault("rename", path=".checkpoint", at=1, signal=int(signal.SIGUSR1))
    assert "on SIGUSR1 after iteration 12" in refusal(*FIT, "--svd-bound", env=env, status=75)
    assert_finishes_like_an_unbroken_run("--svd-bound")


def test_a_checkpoint_can_be_inspected_but_not_used_to_transform():
    stop_after(3)
    described = run_json("info", NEWEST)
    assert (described["format"], described["iterations"], described["k"]) == (
        "parnmf checkpoint", 3, 5)
    assert run("topics", NEWEST).stdout
    assert "finish the fit" in refusal("transform", NEWEST, "x.mtx", "-o", "w.h5")


def test_another_job_is_refused_with_the_difference_unless_forced(x):
    stop_after(3)
    saved = Path(NEWEST).read_bytes()
    assert "k was 5 and is now 4" in refusal(*FIT, "-k", 4)
    assert "l1_w was 0.0 and is now 0.1" in refusal(*FIT, "--l1-w", 0.1, ranks=2)
    write_matrix("x.mtx", x[1:])
    assert "rows was 90 and is now 89" in refusal(*FIT)
    write_matrix("x.mtx", 2 * x)
    assert "input_fingerprint" in refusal(*FIT)
    assert Path(NEWEST).read_bytes() == saved
    assert run_json(*FIT, "--force", *AT_ONCE, status=75)["resumed_at"] == 0
    assert "after iteration 1" in assert_finishes_like_an_unbroken_run("--force")


def flip_bit(path, offset):
    content = bytearray(Path(path).read_bytes())
    content[offset] ^= 1
    Path(path).write_bytes(content)


def damage_array(path, name):
    with h5py.File(path) as checkpoint:
        offset = checkpoint[name].id.get_offset() + checkpoint[name].nbytes - 4
    flip_bit(path, offset)


@pytest.mark.parametrize("ranks, damage", [
    (2, lambda: damage_array(NEWEST, "W")),
    (1, lambda: damage_array(NEWEST, "H")),
    (1, lambda: damage_array(NEWEST, "state/momentum")),
    (2, lambda: damage_array(NEWEST, "state/H_extrapolated")),
    (1, lambda: damage_array(NEWEST, "history/loss")),
    (2, lambda: flip_bit(NEWEST, Path(NEWEST).read_bytes().index(b'"max_iter": 12') + 13)),
    (2, lambda: os.truncate(NEWEST, os.path.getsize(NEWEST) // 2)),
    (1, lambda: os.truncate(NEWEST, 0))])
def test_a_damaged_checkpoint_falls_back_to_the_older_one(ranks, damage):
    stop_after(6, ranks=ranks)
    damage()
    messages = assert_finishes_like_an_unbroken_run(ranks=ranks)
    assert messages.count("falling back") == 1 and f"{OLDER} after iteration 5" in messages


def test_no_flipped_bit_changes_the_result():
    run(*FIT, "-o", "unbroken.h5")
    stop_after(6)
    saved = {name: Path(name).read_bytes() for name in [NEWEST, OLDER]}
    for offset in np.random.default_rng(0).integers(len(saved[NEWEST]), size=25):
        for name, content in saved.items():
            Path(name).write_bytes(content)
        flip_bit(NEWEST, offset)
        run(*FIT)
        assert_same_bits("m.h5", "unbroken.h5")
        os.remove("m.h5")


def test_a_damaged_checkpoint_never_displaces_the_sound_one():
    stop_after(6)
    damage_array(NEWEST, "W")
    run(*FIT, *AT_ONCE, status=75)
    assert [attributes(name)["iterations"] for name in [NEWEST, OLDER]] == [6, 5]


def test_with_no_sound_checkpoint_only_force_starts_again():
    stop_after(6)
    damage_array(NEWEST, "W")
    damage_array(OLDER, "H")
    assert "checksum" in refusal(*FIT)
    assert "starting again" in assert_finishes_like_an_unbroken_run("--force")


@pytest.mark.parametrize("calls, at", [("write", 130), ("sync", 3), ("rename", 4), ("rename", 5)])
def test_a_kill_within_a_save_loses_only_that_save_and_leaves_no_lock(calls, at):
    run(*FIT, *ALWAYS, env=fault(calls, path="m.h5", at=at, signal=9), status=-9)
    messages = assert_finishes_like_an_unbroken_run()
    assert "Resuming" in messages and "damaged" not in messages


def test_a_repeat_removes_the_checkpoints_that_a_late_kill_left():
    stop_after(3)
    shutil.copy(NEWEST, "kept")
    run(*FIT)
    os.rename("kept", NEWEST)
    assert "nothing to do" in assert_finishes_like_an_unbroken_run()


def test_two_jobs_cannot_write_one_checkpoint():
    endless = [*FIT, "--max-iter", 2e9]
    pause = fault("rename", path=NEWEST, at=1, signal=int(signal.SIGSTOP))
    with subprocess.Popen(harness.command(*endless, *AT_ONCE), env=harness.environment(pause),
                          stderr=subprocess.DEVNULL) as first:
        try:
            os.waitpid(first.pid, os.WUNTRACED)
            assert "another job is writing m.h5" in refusal(*endless, "--force")
        finally:
            first.send_signal(signal.SIGCONT)
        assert first.wait(timeout=120) == 75


def test_kills_at_random_moments():
    script = harness.ROOT / "tests" / "bench" / "kills.py"
    done = run(script, "--runs", 3, "--rows", 2000, program=sys.executable, timeout=300,
               env={"PARNMF_BUILD": harness.BUILD})
    assert "3 of 3" in done.stdout
