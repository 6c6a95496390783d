"""The other solvers in the races. Each reports its time and its loss after every iteration."""

import io
import re
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

import numpy as np
import scipy.io
import scipy.sparse
import sklearn
from sklearn.decomposition import NMF, _nmf
from threadpoolctl import threadpool_limits

import common
from problems import Problem, new_file

MANY_ITERATIONS = 2000
SKLEARN_LOSSES: dict[str, dict[str, str]] = {
    "frobenius": {}, "kl": {"beta_loss": "kullback-leibler", "solver": "mu"}}


@dataclass
class Run:
    seed: int
    # Takes the seconds so far and a function that gives the loss. It ends the run by raising.
    report: Callable[[float, Callable[[], float]], None]
    threads: int
    by_cpu_time: bool


Runner = Callable[[Run], None]


@dataclass
class Peer:
    name: str
    settings: Callable[[Problem], dict[str, Runner]]  # those worth trying; none if it cannot run


def storages(problem: Problem) -> list[str]:
    """Between a tenth full and half full, either can be the faster."""
    return ["dense"] * (problem.density > 0.1) + ["sparse"] * (problem.density <= 0.5)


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


def run_sklearn(problem: Problem, storage: str, init: str, run: Run) -> None:
    """It has no callback, so this wraps its updates, and stops the clock while it reports."""
    x = problem.x.astype(np.float32)
    x = x.toarray() if storage == "dense" else x
    clock = time.process_time if run.by_cpu_time else time.perf_counter
    descend, multiply = _nmf._update_coordinate_descent, _nmf._multiplicative_update_h
    half_steps = 0

    def report(w: np.ndarray, h: np.ndarray) -> None:
        nonlocal began
        elapsed = clock() - began
        run.report(elapsed, partial(problem.loss_of, w, h))
        began = clock() - elapsed

    def watched_descend(matrix: object, updated: np.ndarray, fixed: np.ndarray,
                        *rest: object) -> float:
        nonlocal half_steps
        violation = descend(matrix, updated, fixed, *rest)
        half_steps += 1
        if half_steps % 2 == 0:
            report(fixed, updated.T)
        return violation

    def watched_multiply(matrix: object, w: np.ndarray, *rest: object, **named: object) -> Any:
        h = multiply(matrix, w, *rest, **named)
        report(w, h)
        return h

    nmf = NMF(problem.k, init=init, random_state=run.seed, tol=0, max_iter=MANY_ITERATIONS,
              **SKLEARN_LOSSES[problem.loss])
    with (mock.patch.multiple(_nmf, _update_coordinate_descent=watched_descend,
                              _multiplicative_update_h=watched_multiply),
          threadpool_limits(run.threads)):
        began = clock()
        nmf.fit(x)


def sklearn_settings(problem: Problem) -> dict[str, Runner]:
    """nndsvda fills the zeros of nndsvd with the mean of X, so they differ little if X is very
    sparse. Multiplicative updates cannot leave a zero."""
    also_nndsvd = problem.loss == "frobenius" and problem.density > 0.01
    return {f"{storage}, {init}": partial(run_sklearn, problem, storage, init)
            for storage in storages(problem)
            for init in ["nndsvd"] * also_nndsvd + ["nndsvda", "random"]}


SCIKIT_LEARN = Peer(f"scikit-learn {sklearn.__version__}", sklearn_settings)


def sklearn_default_fit(x: Any, k: int, loss: str) -> tuple[np.ndarray, np.ndarray]:
    nmf = NMF(k, random_state=0, **SKLEARN_LOSSES[loss])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the iteration cap
        return nmf.fit_transform(x), nmf.components_


def sklearn_default_loss(problem: Problem) -> float:
    x = problem.x.astype(np.float32)
    x = x if "sparse" in storages(problem) else x.toarray()
    return problem.loss_of(*sklearn_default_fit(x, problem.k, problem.loss))


def sklearn_job(matrix: str, k: str, model: str) -> None:
    """From a file to a file, as a user would write it: default options, in single precision."""
    x = scipy.sparse.csr_matrix(scipy.io.mmread(matrix), dtype=np.float32)
    w, h = sklearn_default_fit(x, int(k), "frobenius")
    np.savez(model, W=w, H=h)


def run_rcppml(library: Path, problem: Problem, setting: Sequence[object], run: Run) -> None:
    x, path = problem.x, problem.scratch / "rcppml.bin"
    if not path.exists():
        integers = np.concatenate([[*x.shape, x.nnz], x.indptr, x.indices]).astype(np.int32)
        with new_file(path) as partial_path:
            partial_path.write_bytes(integers.tobytes() + x.data.tobytes())
    command = ["Rscript", Path(__file__).with_name("rcppml.R"), library, path, problem.k, *setting,
               run.seed, "cpu" if run.by_cpu_time else "wall", run.threads, MANY_ITERATIONS]
    with output_of(command, {"OPENBLAS_NUM_THREADS": "1",
                             "OMP_NUM_THREADS": str(run.threads)}) as lines:
        for seconds, loss in map(str.split, lines):
            run.report(float(seconds), partial(float, loss))


def rcppml(library: Path) -> Peer:
    """Two sweeps of coordinate descent suit text, but stall on fuller matrices. Its default is 100.
    Its KL fit is left out: on movielens it stayed behind the best rank-one model."""
    def settings(problem: Problem) -> dict[str, Runner]:
        methods = [("cd", 2, "random"), ("cd", 2, "lanczos")]
        if problem.density > 0.01:
            methods += [("cd", 10, "random"), ("cholesky", 1, "random"), ("cd", 100, "lanczos")]
        storage = storages(problem)[-1]
        return {f"{storage}, {solver} {sweeps}, {start}":
                partial(run_rcppml, library, problem, [storage, solver, sweeps, start])
                for solver, sweeps, start in methods if problem.loss == "frobenius"}

    return Peer("RcppML", settings)


def planc_input(problem: Problem, dense: bool) -> list[object]:
    """Writes X with its longer axis as rows, and gives the options that read it. Dense X is
    doubles by column. Sparse X is a shuffled block for each rank, as triplets that count from 1."""
    x = problem.x if problem.x.shape[0] >= problem.x.shape[1] else problem.x.T.tocsr()
    (rows, cols), ranks = x.shape, common.CORES
    stem = problem.scratch / f"planc{ranks}-"
    if dense:
        x.T.toarray().tofile(stem)
        return ["-i", stem, "-d", f"{rows} {cols}"]
    order = np.random.default_rng(0).permutation(rows)
    for rank in range(ranks):
        block = Path(f"{stem}{rank}_0")
        if not block.exists():
            text = io.BytesIO()
            scipy.io.mmwrite(text, x[order[rank::ranks]], precision=8, symmetry="general")
            with new_file(block) as path:
                path.write_bytes(re.sub(rb"\A(%.*\n)+.*\n", b"", text.getvalue()))
    padded = f"{(rows // ranks + 2) * ranks} {cols + 1}"  # it counts from 0
    return ["-i", stem, "-d", padded, "--unpartitioned", 0]


def run_planc(folder: Path, problem: Problem, storage: str, run: Run) -> None:
    """HALS, on a rank for each core. Its clock leaves out its set-up and its error's cost."""
    command = [*common.launcher(common.CORES), folder / f"{storage}_distnmf", "-a", 1, "-e", 1,
               "-k", problem.k, *planc_input(problem, storage == "dense"),
               "-p", f"{common.CORES} 1", "--seed", 1 + 100 * run.seed, "-t", MANY_ITERATIONS]
    loss = problem.zero_loss
    with output_of(command, {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}) as lines:
        for line in lines:
            if error := re.search(r"::relative error::([\d.e-]+)", line):
                loss = problem.zero_loss * float(error[1]) ** 2
            if seconds := re.search(r"completed it=\d+::taken::([\d.e-]+)", line):
                run.report(float(seconds[1]), partial(float, loss))


def planc(folder: Path) -> Peer:
    def settings(problem: Problem) -> dict[str, Runner]:
        storage = storages(problem)[0]
        runner = partial(run_planc, folder, problem, storage)
        return {f"{storage}, HALS": runner} if problem.loss == "frobenius" else {}

    return Peer("PLANC", settings)


if __name__ == "__main__":
    sklearn_job(*sys.argv[1:])
