"""Looks for cliffs in the commands other than fit and transform, over shapes and k.

A cell is the seconds of the whole process, as threads and then as ranks. The fits are cut to a few
iterations, so that a sweep's own work shows. It makes 2 restarts and 3 trials, two of them probes.
Such fits leave spare parts nearly alike, which is the worst case for the W that consensus solves.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import CORES, parnmf, print_table
from shapes import RANKS_K, make_inputs

COLUMNS = ["sweep", "consensus", "topics", "report", "h5ad", "tables", "--factors", "generate",
           "plan"]


def seconds(source: Path, k: int, options: list[str], ranks: int, out: Path) -> list[float]:
    """In the order of COLUMNS. The report and the topics measure coherence."""
    def time(*words: object) -> float:
        return parnmf(*words, ranks=ranks).seconds

    out.mkdir()
    model = out / "model.h5"
    plan = parnmf("plan", source, "-k", k, "--ranks", 64, ranks=ranks)
    rows, cols, nnz = (plan.result[key] for key in ["rows", "cols", "nnz"])
    times = [time("sweep", source, "-k", k, "--restarts", 2, "--trials", 1, "--max-iter", 3,
                  *options, "-o", out / "sweep.h5"),
             time("consensus", out / "sweep.h5", "-k", k, "-o", model),
             time("topics", model, source),
             time("report", model, source, "-o", out / "report.html"),
             time("export", model, "-o", out / "model.h5ad"),
             time("export", model, "-o", out / "tables"),
             time("export", model, "-o", out / "factors", "--factors"),
             time("generate", "--rows", rows, "--cols", cols, "--nnz", nnz, "-k", k,
                  "-o", out / "x.h5ad", "--planted", out / "planted.h5"),
             plan.seconds]
    shutil.rmtree(out)
    return times


def table(arguments: argparse.Namespace, scratch: Path) -> Iterator[list[object]]:
    inputs = make_inputs(scratch, arguments.scale)
    for name in arguments.shapes or inputs:
        for k in arguments.k:
            both = [seconds(inputs[name], k, arguments.options.split(), ranks, scratch / "out")
                    for ranks in (1, CORES)]
            yield [name, k, *(f"{threads:.2f} / {ranks:.2f}" for threads, ranks in zip(*both))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", type=int, nargs="+", default=RANKS_K)
    parser.add_argument("--shapes", nargs="+", choices=["tall", "wide", "graph", "cells", "tiny"])
    parser.add_argument("--scale", type=int, default=1, help="multiplies the matrices' sizes")
    parser.add_argument("--options", default="", help="of the sweep, as --options='--loss kl'")
    arguments = parser.parse_args()
    os.environ.setdefault("OMPI_MCA_pml", "ob1")  # or each launch would probe for networks
    with tempfile.TemporaryDirectory() as folder:
        print_table(["shape", "k", *COLUMNS], table(arguments, Path(folder)))


if __name__ == "__main__":
    main()
