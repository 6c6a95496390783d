"""The scripts in jobs/, on a real Slurm that these tests start and stop."""

import json
import os
import shlex
import signal

import pytest

from fitting import assert_same_bits, attributes, fault, files_in, write_counts
from harness import PARNMF, ROOT, run
from private_slurm import PrivateSlurm, wait_until, why_unavailable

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


def log_of(job):
    with open(f"slurm-{job}.out", "a+") as log:
        log.seek(0)
        return log.read()


def exported(variables):
    return "--export=ALL," + ",".join(f"{name}={value}" for name, value in variables.items())


def test_the_scripts_requeue_by_one_text():
    fit, sweep = (script.read_text().split("# From here on")[1]
                  for script in [FIT_SCRIPT, FIT_SCRIPT.with_stem("sweep")])
    assert fit == sweep and "scontrol requeue" in fit


def test_a_signalled_job_requeues_itself_and_ends_like_an_unbroken_run(slurm):
    # The first rank pauses within its first save, so that the job cannot end before the signal.
    pause = fault("rename", path=".checkpoint", at=1, signal=int(signal.SIGSTOP), once="paused")
    job = slurm.submit("--ntasks=2", exported({**pause, "OMPI_MCA_mpi_yield_when_idle": 1}),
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
    job = slurm.submit("--ntasks=2", exported({**stop, "OMPI_MCA_mpi_yield_when_idle": 1}),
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
    job = slurm.submit("--ntasks=1", exported(early), FIT_SCRIPT, *FIT)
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
