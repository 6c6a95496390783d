"""The other solvers in the race. Each reports (seconds, quality) after every iteration."""

import io
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TextIO
from unittest import mock

import numpy as np
import scipy.io
import scipy.sparse
import sklearn
from sklearn.decomposition import NMF, _nmf

import common

MANY_ITERATIONS = 2000
Report = Callable[[float, float], None]  # it ends the run by raising


@dataclass
class Problem:
    path: Path
    k: int
    scratch: Path

    @cached_property
    def x(self) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix(scipy.io.mmread(self.path), dtype=np.float64)

    @cached_property
    def squared_norm(self) -> float:
        return float(self.x.data @ self.x.data)

    def quality(self, w: np.ndarray, h: np.ndarray) -> float:
        """The explained share, 1 - |X - WH|^2 / |X|^2."""
        w, h = w.astype(np.float64), h.astype(np.float64)
        explained = 2 * np.vdot(self.x @ h.T, w) - np.vdot(w.T @ w, h @ h.T)
        return float(explained) / self.squared_norm


Runner = Callable[[Problem, int, Report], None]  # the int is the seed


@dataclass
class Peer:
    name: str
    variants: dict[str, Runner]  # the settings worth trying


@contextmanager
def output_of(command: Sequence[object], settings: Mapping[str, str]) -> Iterator[TextIO]:
    with subprocess.Popen([str(word) for word in command], text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE,
                          env={**common.system_environment(), **settings}) as process:
        try:
            yield process.stdout
        except BaseException:
            process.terminate()
            process.communicate()
            raise
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)


def run_sklearn(dtype: type, init: str, problem: Problem, seed: int, report: Report) -> None:
    """It has no callback, so this wraps its half-step, and stops the clock while it measures."""
    x = problem.x.astype(dtype)
    half_step, half_steps = _nmf._update_coordinate_descent, 0

    def watched(matrix: object, updated: np.ndarray, fixed: np.ndarray, *rest: object) -> float:
        nonlocal began, half_steps
        violation = half_step(matrix, updated, fixed, *rest)
        half_steps += 1
        if half_steps % 2 == 0:
            elapsed = time.perf_counter() - began
            report(elapsed, problem.quality(fixed, updated.T))
            began = time.perf_counter() - elapsed
        return violation

    with mock.patch.object(_nmf, "_update_coordinate_descent", watched):
        began = time.perf_counter()
        NMF(problem.k, init=init, random_state=seed, tol=0, max_iter=MANY_ITERATIONS).fit(x)


def scikit_learn() -> Peer:
    settings = [(np.float32, "nndsvda"), (np.float64, "nndsvda"), (np.float32, "random")]
    return Peer(f"scikit-learn {sklearn.__version__}",
                {f"{dtype.__name__}, {init}": partial(run_sklearn, dtype, init)
                 for dtype, init in settings})


def sklearn_job(matrix: str, k: str, model: str) -> None:
    """From a file to a file, as a user would write it: default options, in single precision."""
    x = scipy.sparse.csr_matrix(scipy.io.mmread(matrix), dtype=np.float32)
    nmf = NMF(int(k), random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the iteration cap
        np.savez(model, W=nmf.fit_transform(x), H=nmf.components_)


def run_rcppml(library: Path, solver: str, start: str, problem: Problem, seed: int,
               report: Report) -> None:
    x, path = problem.x, problem.scratch / "rcppml.bin"
    if not path.exists():
        integers = np.concatenate([[*x.shape, x.nnz], x.indptr, x.indices]).astype(np.int32)
        path.write_bytes(integers.tobytes() + x.data.tobytes())
    command = ["Rscript", Path(__file__).with_name("rcppml.R"), library, path, problem.k, solver,
               start, seed, common.CORES, MANY_ITERATIONS]
    with output_of(command, {"OPENBLAS_NUM_THREADS": "1"}) as lines:
        for line in lines:
            report(*map(float, line.split()))


def rcppml(library: Path) -> Peer:
    settings = [("cd", "random"), ("cholesky", "random"), ("cd", "lanczos")]
    return Peer("RcppML", {f"{solver}, {start}": partial(run_rcppml, library, solver, start)
                           for solver, start in settings})


def write_planc_blocks(problem: Problem, stem: Path) -> None:
    """Shuffled blocks of the longer axis, one for each rank, as triplets that count from 1."""
    x = problem.x if problem.x.shape[0] >= problem.x.shape[1] else problem.x.T.tocsr()
    order = np.random.default_rng(0).permutation(x.shape[0])
    for rank in range(common.CORES):
        text = io.BytesIO()
        scipy.io.mmwrite(text, x[order[rank::common.CORES]], precision=8)
        triplets = re.sub(rb"\A(%.*\n)+.*\n", b"", text.getvalue())
        Path(f"{stem}{rank}_0").write_bytes(triplets)


def run_planc(program: Path, problem: Problem, seed: int, report: Report) -> None:
    """HALS, on a rank for each core. Its clock leaves out its set-up and its error's cost."""
    stem, ranks = problem.scratch / "planc", common.CORES
    if not Path(f"{stem}0_0").exists():
        write_planc_blocks(problem, stem)
    cols, rows = sorted(problem.x.shape)
    padded = f"{(rows // ranks + 2) * ranks} {cols + 1}"  # it counts from 0
    command = [*common.launcher(ranks), program, "-a", 1, "-e", 1, "-k", problem.k, "-i", stem,
               "-d", padded, "-p", f"{ranks} 1", "--unpartitioned", 0, "--seed", 1 + 100 * seed,
               "-t", MANY_ITERATIONS]
    quality = 0.0
    with output_of(command, {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}) as lines:
        for line in lines:
            if error := re.search(r"::relative error::([\d.e-]+)", line):
                quality = 1 - float(error[1]) ** 2
            if seconds := re.search(r"completed it=\d+::taken::([\d.e-]+)", line):
                report(float(seconds[1]), quality)


def planc(program: Path) -> Peer:
    return Peer("PLANC", {"HALS": partial(run_planc, program)})


if __name__ == "__main__":
    sklearn_job(*sys.argv[1:])
