"""Kills fits with SIGKILL at random moments, resumes them, and compares with unbroken runs.

The runs go through the solvers and rank counts in turn, and save so often that many kills land
within a save. The victim is the whole job, one rank or the launcher.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import h5py
import scipy.io
import scipy.sparse

from common import PARNMF, launcher, print_table, system_environment

CASES = [(2, "--solver hals"), (1, "--loss kl"), (3, "--solver mu"), (2, "--loss kl"),
         (1, "--solver hals --precision double"), (2, "--loss kl --solver mu")]
TIMEOUT = 120
TOO_LATE = "after the model was written (repeated)"


def start(folder: Path, ranks: int, options: str, output: str) -> "subprocess.Popen[str]":
    command = [*launcher(ranks), str(PARNMF), "fit", "x.mtx", "-k", "16", "--tol", "0",
               "--max-iter", "12", "--checkpoint-every", "0.003", *options.split(), "-o", output]
    settings = {
        "TMPDIR": str(folder),  # what a killed Open MPI leaves behind goes with the folder
        "OMPI_MCA_btl_vader_backing_directory": str(folder),
        "OMPI_MCA_pml": "ob1",  # the rest keep it quick on a busy machine
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
        "OMP_WAIT_POLICY": "passive",
    }
    return subprocess.Popen(command, cwd=folder, env={**system_environment(), **settings},
                            text=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE)


def await_reading(job: "subprocess.Popen[str]") -> None:
    assert job.stderr
    while (line := job.stderr.readline()) and not line.startswith("Read "):
        pass


def finish(job: "subprocess.Popen[str]") -> str:
    try:
        messages = job.communicate(timeout=TIMEOUT)[1]
    finally:
        job.terminate()  # does nothing if it has ended
    if job.returncode != 0:
        sys.exit(f"{job.args} failed:\n{messages}")
    return messages


def kill(job: "subprocess.Popen[str]", chance: random.Random) -> None:
    os.kill(job.pid, signal.SIGSTOP)  # so that it reaps no rank, whose id could then be reused
    ranks = [int(child) for child in
             Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()]
    choices = [[*ranks, job.pid], [chance.choice(ranks)], [job.pid]] if ranks else [[job.pid]]
    for victim in chance.choice(choices):
        os.kill(victim, signal.SIGKILL)
    os.kill(job.pid, signal.SIGCONT)
    job.communicate(timeout=TIMEOUT)


def bits(path: Path) -> list[bytes]:
    with h5py.File(path, "r") as model:
        return [model[name][:].tobytes() for name in ["W", "H", "history/loss"]]


def unbroken_run(folder: Path, ranks: int, options: str) -> tuple[list[bytes], float]:
    """Its result, and the time from its reading the matrix to its writing the model."""
    job = start(folder, ranks, options, "unbroken.h5")
    await_reading(job)
    began = time.time()
    finish(job)
    model = folder / "unbroken.h5"
    result = bits(model), model.stat().st_mtime - began
    model.unlink()
    return result


def killed_run(folder: Path, case: tuple[int, str], delay: float,
               chance: random.Random) -> tuple[list[bytes], str]:
    """The result after resuming, and where the kill landed."""
    job = start(folder, *case, "m.h5")
    await_reading(job)
    time.sleep(delay)
    kill(job, chance)
    partial = folder / ".m.h5.partial"
    moment = (TOO_LATE if (folder / "m.h5").exists() else
              "within a save" if partial.exists() and partial.stat().st_size else
              "between saves" if any(folder.glob("m.h5.checkpoint*")) else "before the first save")
    messages = finish(start(folder, *case, "m.h5"))
    if "damaged" in messages or [path.name for path in folder.glob("*m.h5*")] != ["m.h5"]:
        sys.exit(f"a kill {moment} left damage or litter:\n{messages}")
    result = bits(folder / "m.h5")
    (folder / "m.h5").unlink()
    return result, moment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    moments: Counter[str] = Counter()
    same = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scipy.io.mmwrite(str(folder / "x.mtx"),
                         scipy.sparse.random(arguments.rows, 500, 0.04, random_state=0))
        unbroken = {case: unbroken_run(folder, *case) for case in CASES[:arguments.runs]}
        for run in range(arguments.runs):
            case = CASES[run % len(CASES)]
            wanted, window = unbroken[case]
            moment, sound = TOO_LATE, True
            while moment == TOO_LATE:  # such a kill is checked, and then tried again sooner
                window = chance.uniform(0, max(0, window))
                found, moment = killed_run(folder, case, window, chance)
                moments[moment] += 1
                sound &= found == wanted
            same += sound
    print_table(["killed", "runs"], sorted(moments.items()))
    print(f"\n{same} of {arguments.runs} resumed to the bits of the unbroken run")
    sys.exit(same != arguments.runs)


if __name__ == "__main__":
    main()
