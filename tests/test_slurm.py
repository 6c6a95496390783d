"""The scripts in jobs/, on a real Slurm that these tests start and stop."""

import glob
import json
import os
import shlex
import signal

import pytest

from fitting import assert_same_bits, attributes, fault, files_in, write_counts
from harness import PARNMF, ROOT, run
from private_slurm import (NODE_MEGABYTES, PrivateSlurm, exported, log_of, wait_until,
                           why_unavailable)

FIT_SCRIPT = ROOT / "jobs" / "fit.sbatch"
FIT = ["x.mtx", "-k", 5, "--tol", 0, "--max-iter", 30, "--threads", 1, "-o", "m.h5"]
ENDLESS = [*FIT, "--max-iter", 2e9]


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    with PrivateSlurm(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_counts("x.mtx")


def test_the_scripts_requeue_by_one_text():
    fit, sweep = (script.read_text().split("# From here on")[1]
                  for script in [FIT_SCRIPT, FIT_SCRIPT.with_stem("sweep")])
    assert fit == sweep and "scontrol requeue" in fit


@pytest.mark.parametrize("script, options, ranks, threads", [
    ("fit", ["--nodes=1"], 2, 2), ("fit", ["--cpus-per-task=1"], 4, 1),
    ("fit", ["--ntasks-per-node=1"], 1, 4), ("sweep", ["--ntasks=4"], 4, 1)])
def test_a_script_puts_one_thread_on_each_core(slurm, tmp_path, script, options, ranks, threads):
    if ranks == 2 and len(glob.glob("/sys/devices/system/node/node*")) > 2:
        pytest.skip("this machine has more NUMA domains than the test's node has sockets")
    stand_in = tmp_path / "stand_in"
    stand_in.write_text('#!/bin/sh\necho "$OMP_NUM_THREADS $SLURM_THREADS_PER_CORE" >>placed\n')
    stand_in.chmod(0o755)
    job = slurm.submit(*options, exported({"PARNMF": stand_in}), FIT_SCRIPT.with_stem(script),
                       *FIT)
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    assert (tmp_path / "placed").read_text().splitlines() == [f"{threads} 1"] * ranks
    if script == "fit":
        assert f"mem={NODE_MEGABYTES}M" in slurm.run("scontrol", "show", "job", job).stdout


def test_a_step_that_leaves_most_cores_idle_is_told_the_cure(slurm):
    step = ["srun", "--ntasks=1", "taskset", "-c", min(os.sched_getaffinity(0)), PARNMF, "fit",
            "x.mtx", "-k", 5, "-o", "m.h5"]
    job = slurm.submit("--exclusive", "--wrap", shlex.join(map(str, step)))
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    assert "1 of its 8 CPUs" in log_of(job) and "srun --cpus-per-task=8" in log_of(job)


def test_a_step_of_one_task_may_run_several_commands(slurm):
    fit = shlex.join(map(str, [PARNMF, "fit", *FIT]))
    slurm.run("srun", "--ntasks=1", "sh", "-ec", f"{fit}; {fit} -o again.h5")
    assert_same_bits("again.h5", "m.h5")


def test_a_signalled_job_requeues_itself_and_ends_like_an_unbroken_run(slurm):
    # The first rank pauses within its first save, so that the job cannot end before the signal.
    pause = fault("rename", path=".checkpoint", at=1, signal=int(signal.SIGSTOP), once="paused")
    job = slurm.submit("--ntasks=2", exported(pause),
                       FIT_SCRIPT, *FIT, "--checkpoint-every", 0)
    wait_until(lambda: os.path.exists("paused"))
    slurm.run("scancel", "--signal=USR1", job)
    slurm.run("scancel", "--signal=CONT", job)
    assert slurm.wait_for_rest(job) == "PENDING", log_of(job)
    slurm.restart(job)
    assert slurm.wait_for_rest(job, restarts=1) == "COMPLETED", log_of(job)
    assert "stopped on SIGUSR1" in log_of(job) and "Resuming from" in log_of(job)
    run("fit", *FIT, "-o", "unbroken.h5", ranks=2)
    assert_same_bits("m.h5", "unbroken.h5")


def test_a_stopped_sweep_requeues_itself_and_ends_like_an_unbroken_run(slurm):
    words = ["x.mtx", "-k", "3,5", "--restarts", 2, "--json", "--quiet", "--threads", 1]
    stop = fault("rename", path="trial-0.h5", at=1, signal=int(signal.SIGUSR1), once="signalled")
    job = slurm.submit("--ntasks=2", exported(stop),
                       ROOT / "jobs" / "sweep.sbatch", *words, "-o", "s.h5")
    assert slurm.wait_for_rest(job) == "PENDING", log_of(job)
    slurm.restart(job)
    assert slurm.wait_for_rest(job, restarts=1) == "COMPLETED", log_of(job)
    assert "stopped on SIGUSR1" in log_of(job)
    resumed, unbroken = (json.loads(run("sweep", *words, "-o", name, ranks=2).stdout)["ranks"]
                         for name in ["s.h5", "unbroken.h5"])
    assert resumed == unbroken


def test_a_cancelled_job_saves_and_stays_cancelled(slurm):
    job = slurm.submit(FIT_SCRIPT, *ENDLESS)
    wait_until(lambda: "iteration" in log_of(job))
    slurm.run("scancel", job)
    assert slurm.wait_for_rest(job) == "CANCELLED"
    assert "stopped on SIGTERM" in log_of(job) and attributes("m.h5.checkpoint")["iterations"] > 0


def test_a_run_that_makes_no_progress_is_not_requeued(slurm):
    early = fault("allocate", at=8, signal=int(signal.SIGTERM))
    job = slurm.submit("--ntasks-per-node=1", exported(early), FIT_SCRIPT, *FIT)
    assert slurm.wait_for_rest(job) == "FAILED"
    assert "saved nothing new" in log_of(job)


def test_a_bare_srun_is_caught_before_anything_is_written(slurm):
    done = slurm.run("srun", "--mpi=none", "--ntasks=3", PARNMF, "fit", *FIT, check=False)
    assert done.returncode == 1 and done.stderr.count("3 separate one-rank jobs") == 1
    assert files_in(".") == ["x.mtx"]
    alone = slurm.run("srun", "--mpi=none", "--ntasks=1", PARNMF, "fit", *FIT, "--json")
    assert json.loads(alone.stdout)["iterations"] == 30


def test_a_batch_script_may_run_it_without_a_launcher(slurm):
    job = slurm.submit("--ntasks=2", "--wrap", shlex.join(map(str, [PARNMF, "fit", *FIT])))
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    assert attributes("m.h5")["ranks"] == 1


def test_the_scaling_study_has_a_row_for_each_halving(slurm):
    job = slurm.submit("--ntasks=2", ROOT / "jobs" / "scaling.sbatch", "x.mtx", "-k", 5)
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    header, *rows = [line.split("\t") for line in log_of(job).splitlines() if "\t" in line]
    table = [dict(zip(header, row)) for row in rows]
    assert [row["ranks"] for row in table] == ["1", "2"] and table[0]["efficiency"] == "1.00"
    with open(f"scaling-{job}/2.json") as kept:
        assert int(table[1]["bytes_sent"]) == json.load(kept)["bytes_sent_per_iteration"] > 0
