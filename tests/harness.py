"""Running the built program, alone or under mpirun, always with a time-out."""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PARNMF_BUILD", ROOT / "build")).resolve()
PARNMF = BUILD / "parnmf"
SETTINGS = (BUILD / "CMakeCache.txt").read_text()
SANITIZED = "PARNMF_SANITIZE:BOOL=ON" in SETTINGS
OPEN_MPI = not re.search(r"^MPI_C_LIB_NAMES:.*mpich", SETTINGS, re.MULTILINE)

# Nothing here may change how parnmf, OpenMP or BLAS behaves: tests get what users get.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",  # tests run more ranks than there are cores
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # the same, in Open MPI 5
    "OMPI_MCA_odls_base_sigkill_timeout": "0",  # or each refusal takes two seconds
    "OMPI_MCA_orte_execute_quiet": "1",  # no banner after a non-zero exit
    "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",  # Open MPI leaks
}


def environment(extra=None):
    return {**os.environ, **ENVIRONMENT, **{k: str(v) for k, v in (extra or {}).items()}}


def command(*words, ranks=1, program=PARNMF):
    launcher = ["mpirun", "-np", ranks]
    return [str(word) for word in [*(launcher if ranks > 1 else []), program, *words]]


def run(*words, ranks=1, program=PARNMF, status=0, env=None, cwd=None, timeout=120):
    """Runs to the end and checks the exit status, unless that is None."""
    with subprocess.Popen(command(*words, ranks=ranks, program=program), env=environment(env),
                          cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, errors="replace") as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # a killed mpirun would leave its ranks behind
            try:
                process.communicate(timeout=10)
            finally:
                process.kill()
            raise
    assert status in (None, process.returncode), f"exit {process.returncode}\n{err}"
    # Open MPI 5 has no setting that drops its banner after a non-zero exit.
    err = re.sub(r"-{70,}\nprterun detected that .*?\n-{70,}\n", "", err, flags=re.DOTALL)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def descendants(pid):
    """A launcher's ranks, and any helpers that stand between."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return [each for child in map(int, children) for each in [child, *descendants(child)]]


def run_json(*words, **how):
    return json.loads(run(*words, "--json", **how).stdout)


def refusal(*words, status=1, **how):
    """Runs a command that must fail, and returns its one message."""
    lines = run(*words, status=status, **how).stderr.splitlines()
    messages = [line for line in lines if line.startswith("parnmf: ")]
    assert len(messages) == 1, lines
    return messages[0]
