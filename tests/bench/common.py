"""What the benchmarks share: their arguments, running parnmf, timing, and printing tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PARNMF = Path(os.environ.get("PARNMF_BUILD", ROOT / "build")).resolve() / "parnmf"
CORES = len(os.sched_getaffinity(0))

BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SET_ASIDE = "PARNMF_BENCH_SET_ASIDE"


def argument_parser(description: str | None, many: bool = False) -> argparse.ArgumentParser:
    """A parser that takes the corpora folder, or `many` folders of matrices. Call it first: it may
    restart the script."""
    restart_without_blas_overrides()
    parser = argparse.ArgumentParser(description=description,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    if many:
        parser.add_argument("folders", type=Path, nargs="+", help="they hold NAME.npz or NAME.mtx")
    else:
        parser.add_argument("corpora", type=Path, help="the folder of the corpora: see corpora.py")
    return parser


def restart_without_blas_overrides() -> None:
    """Settings meant for the system's OpenBLAS would slow the newer one of the Python peers."""
    overrides = {name: os.environ.pop(name) for name in BLAS_OVERRIDES if name in os.environ}
    if overrides:
        os.environ[SET_ASIDE] = json.dumps(overrides)
        os.execv(sys.executable, [sys.executable, *sys.argv])


def system_environment() -> dict[str, str]:
    """For programs linked with the system's libraries: the environment as the user had it."""
    return {**os.environ, **json.loads(os.environ.get(SET_ASIDE, "{}")),
            "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def use_package_in_place() -> None:
    """Makes `import parnmf` find this checkout's package, over the library of its build."""
    os.environ["PARNMF_LIBRARY"] = str(PARNMF.with_name("libparnmf.so"))
    os.environ["PYTHONPATH"] = str(ROOT / "src/python")
    sys.path.insert(0, os.environ["PYTHONPATH"])


def launcher(ranks: int) -> list[str]:
    if ranks == 1:
        return []
    # As variables, since MPICH's mpirun refuses Open MPI's options.
    settings = ["OMPI_MCA_rmaps_base_oversubscribe=1",
                "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
                *(["OMPI_MCA_mpi_yield_when_idle=1"] if ranks > CORES else [])]
    binding = ["--bind-to", "none"] if ranks > CORES else []
    return ["env", *settings, "mpirun", *binding, "-np", str(ranks)]


@dataclass
class Run:
    seconds: float  # of the whole process
    result: dict[str, Any]  # what --json printed


def parnmf(*words: object, ranks: int = 1, wrapper: Sequence[object] = (),
           program: Path = PARNMF) -> Run:
    """Runs a command, each rank under `wrapper`. It may replace its output."""
    command = [*launcher(ranks), *wrapper, program, *words, "--json", "--quiet", "--force"]
    began = time.perf_counter()
    done = subprocess.run([str(word) for word in command], env=system_environment(), check=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    return Run(time.perf_counter() - began, json.loads(done.stdout))


def help_of(program: Path, command: str) -> str:
    return subprocess.check_output([program, command, "--help"], text=True)


def parnmf_with_peaks(*words: object, ranks: int = 1) -> tuple[Run, list[int]]:
    """Also gives each rank's peak resident bytes, by GNU time."""
    with tempfile.NamedTemporaryFile("r") as log:
        run = parnmf(*words, ranks=ranks, wrapper=["time", "-a", "-o", log.name, "-f", "%M"])
        return run, [int(line) * 1024 for line in log]


def seconds_of(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def median_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    return statistics.median(seconds_of(job) for _ in range(repeats))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for the docs. Floats get three significant digits."""
    print()
    for row in [header, ["---"] * len(header), *rows]:
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)
