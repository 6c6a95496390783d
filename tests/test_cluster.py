"""A user's day on four Slurm nodes, joined by TCP, of which two have narrower kernels."""

import json
import os
import re
import shlex
import signal
from pathlib import Path

import anndata
import numpy as np
import pytest

from fitting import attributes, factors, files_in, signal_after_save, write_counts
from harness import PARNMF, ROOT, run, run_json
from private_slurm import PrivateSlurm, exported, log_of, wait_until, why_unavailable

pytestmark = pytest.mark.slow

FIT_SCRIPT = ROOT / "jobs" / "fit.sbatch"
# From a random start, in double precision, any layout takes the same steps but for rounding.
STEPS = ["--init", "random", "--precision", "double", "--tol", 0, "--max-iter", 12]

# Stands in for the program: the even nodes have older CPUs, and an array's task can be held.
WRAPPER = f"""#!/bin/sh
case $(hostname) in node[24]) export PARNMF_KERNELS=portable ;; esac
echo "$(hostname) $OMP_NUM_THREADS" >>placed
while [ -e "hold-$SLURM_ARRAY_TASK_ID" ]; do sleep 0.1; done
exec {shlex.quote(str(PARNMF))} "$@"
"""


@pytest.fixture
def slurm(tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    home = tmp_path_factory.mktemp("slurm")
    (home / "parnmf").write_text(WRAPPER)
    (home / "parnmf").chmod(0o755)
    with PrivateSlurm(home, nodes=4) as cluster:
        cluster.env["PARNMF"] = str(home / "parnmf")
        yield cluster


@pytest.fixture
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_counts("x.mtx", rows=400, cols=150)


def assert_as_on_one_rank(x, model, k):
    run("fit", "x.mtx", "-k", k, *STEPS, "-o", "alone.h5", "--force")
    found, wanted = (w @ h for w, h in map(factors, [model, "alone.h5"]))
    np.testing.assert_allclose(found, wanted, atol=1e-6 * x.max())
    error = np.linalg.norm(x - found) / np.linalg.norm(x)
    assert attributes(model)["relative_error"] == pytest.approx(error) and error < 0.7


def placement():
    return sorted(Path("placed").read_text().splitlines())


def test_convert_then_fit_on_every_core(slurm, x):
    slurm.run("srun", "--nodes=4", slurm.env["PARNMF"], "convert", "x.mtx", "-o", "x.h5ad")
    np.testing.assert_array_equal(anndata.read_h5ad("x.h5ad").X.toarray(), x)
    os.remove("placed")
    job = slurm.submit("--nodes=4", FIT_SCRIPT, "x.h5ad", "-k", 20, *STEPS, "-o", "m.h5", "--json")
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    assert placement() == [f"node{n} 2" for n in [1, 1, 2, 2, 3, 3, 4, 4]]
    assert_as_on_one_rank(x, "m.h5", 20)
    sent = int(re.search(r'"bytes_sent_per_iteration": (\d+)', log_of(job))[1])
    [port] = json.loads(slurm.run("ip", "-json", "-stats", "link", "show", "port4").stdout)
    assert port["stats64"]["rx"]["bytes"] > 12 * sent > 0


def test_a_sweep_finds_what_one_rank_finds(slurm, x):
    words = ["x.mtx", "-k", "3,6,9", "--restarts", 3, "--precision", "double"]
    job = slurm.submit("--nodes=4", "--ntasks=8", ROOT / "jobs" / "sweep.sbatch", *words,
                       "-o", "s.h5")
    assert slurm.wait_for_rest(job) == "COMPLETED", log_of(job)
    assert {line.split()[0] for line in placement()} == {"node1", "node2", "node3", "node4"}
    found, wanted = (run_json("sweep", *words, "-o", name) for name in ["s.h5", "alone.h5"])
    assert found["suggested_k"] == wanted["suggested_k"] == 6
    for row, alone in zip(found["ranks"], wanted["ranks"], strict=True):
        assert row["heldout_error"] == pytest.approx(alone["heldout_error"], rel=1e-3)


def test_the_last_task_of_an_array_requeues_itself_alone(slurm, x):
    """It is the one with the array's own ID. The other waits, so as to be running at that time."""
    Path("hold-3").touch()
    stop = {**signal_after_save(2, signal.SIGUSR1), "FAULT_ONCE": "signalled"}
    job = slurm.submit("--array=3,5", "--nodes=2", "--ntasks=2", exported(stop), FIT_SCRIPT,
                       "x.mtx", "-k", "%a", *STEPS, "--checkpoint-every", 0, "-o", "k%a.h5")
    first, last = f"{job}_3", f"{job}_5"
    assert slurm.wait_for_rest(last) == "PENDING", log_of(last)
    assert slurm.state(first) == ("RUNNING", 0)
    os.remove("hold-3")
    slurm.restart(last)
    for task, restarts in [(first, 0), (last, 1)]:
        assert slurm.wait_for_rest(task, restarts) == "COMPLETED", log_of(task)
    assert "Resuming from" in log_of(last)
    for k in [3, 5]:
        assert_as_on_one_rank(x, f"k{k}.h5", k)


def test_an_interactive_shell_runs_commands_alone_and_in_parallel(slurm, x):
    fit = shlex.join(map(str, [slurm.env["PARNMF"], "fit", "x.mtx", "-k", 4, *STEPS, "-o"]))
    Path("typed").write_text(f"{fit} a.h5 && {fit} b.h5 && srun --overlap {fit} c.h5; exit\n")
    shell = "srun --nodes=2 --ntasks=2 --pty bash --norc"
    slurm.run("sh", "-c", f"script -qec '{shell}' screen <typed")
    for model, ranks in [("a.h5", 1), ("b.h5", 1), ("c.h5", 2)]:
        assert attributes(model)["ranks"] == ranks
        assert_as_on_one_rank(x, model, 4)


def test_a_job_whose_node_dies_resumes_on_the_other_three(slurm, x):
    pause = {**signal_after_save(3, signal.SIGSTOP), "FAULT_ONCE": "paused"}
    job = slurm.submit("--nodes=3-4", exported(pause), FIT_SCRIPT, "x.mtx", "-k", 20, *STEPS,
                       "--checkpoint-every", 0, "-o", "m.h5")
    wait_until(lambda: os.path.exists("paused"))
    assert len(placement()) == 8
    os.remove("placed")
    slurm.kill_node(3)
    assert slurm.wait_for_rest(job) == "PENDING", log_of(job)
    slurm.restart(job)
    assert slurm.wait_for_rest(job, restarts=1) == "COMPLETED", log_of(job)
    assert "Resuming from" in log_of(job)
    assert placement() == [f"node{n} 2" for n in [1, 1, 2, 2, 4, 4]]
    assert [name for name in files_in(".") if "m.h5" in name] == ["m.h5"]
    assert_as_on_one_rank(x, "m.h5", 20)
