"""Looks for cliffs in fit and transform: many shapes, ranks k and options, through both interfaces.

The first table is the program's. It gives the cost of an iteration per unit of work, where a unit
is k (non-zeros + k lines / 8) with k rounded up to 16, and in brackets the start in iterations. The
second gives the time of the C API's fit over the program's, and its other calls in iterations.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import common

RANKS_K = [2, 10, 33, 100, 256]
ITERATIONS = 4


@dataclass
class Variant:
    options: str = ""
    api_enums: str = ""  # loss, init and precision, if it is to run through the API too
    ranks: int = 1


VARIANTS = {"default": Variant("", "0 0 0"), "ranks": Variant("", "0 0 0", common.CORES),
            "double": Variant("--precision double", "0 0 1"), "kl": Variant("--loss kl", "1 0 0"),
            "nndsvd": Variant("--init nndsvd", "0 2 0"),
            "random": Variant("--init random", "0 1 0"),
            "mu": Variant("--solver mu"), "l1": Variant("--l1-w 0.01")}
API_VARIANTS = [name for name, variant in VARIANTS.items() if variant.api_enums]


def power_law_graph(nodes: int, edges: int, random: np.random.Generator) -> scipy.sparse.csr_matrix:
    """Most edges stay within one of 50 communities."""
    source, target = (nodes * random.random((2, edges)) ** 3).astype(int)
    target = np.where(random.random(edges) < 0.7, target // 50 * 50 + source % 50, target)
    labels = random.permutation(nodes)
    return scipy.sparse.coo_matrix((np.ones(edges, np.float32), (labels[source], labels[target])),
                                   (nodes, nodes)).tocsr().sign()


def cell_counts(cells: int, genes: int, random: np.random.Generator) -> scipy.sparse.csr_matrix:
    programs = random.gamma(0.5, size=(20, genes)) * random.lognormal(0, 1.2, genes)
    means = random.gamma(0.3, size=(cells, 20)) @ programs
    return scipy.sparse.csr_matrix(random.poisson(means * 0.14 / means.mean()).astype(np.float32))


def make_inputs(scratch: Path, scale: int) -> dict[str, Path]:
    random = np.random.default_rng(0)
    paths = {name: scratch / f"{name}.h5ad" for name in ["tall", "wide"]}
    common.parnmf("generate", "--rows", 30_000 * scale, "--cols", 3000, "--nnz", 6e5 * scale,
                  "-k", 30, "-o", paths["tall"])
    common.parnmf("convert", paths["tall"], "--transpose", "-o", paths["wide"])
    made = {"graph": power_law_graph(15_000 * scale, 300_000 * scale, random),
            "cells": cell_counts(3000 * scale, 2000, random), "tiny": cell_counts(300, 300, random)}
    for name, matrix in made.items():
        paths[name] = scratch / f"{name}.npz"
        scipy.sparse.save_npz(paths[name], matrix, compressed=False)
    return paths


def by_program(matrix: Path, k: int, variant: Variant) -> dict[str, Any]:
    model = matrix.with_name("model.h5")
    model.unlink(missing_ok=True)
    return common.parnmf("fit", matrix, "-k", k, "--max-iter", ITERATIONS, "-o", model,
                         *variant.options.split(), ranks=variant.ranks).result


def by_api(matrix: Path, k: int, variant: Variant) -> dict[str, float]:
    command = [*common.launcher(variant.ranks), common.PARNMF.parent / "tests" / "bench_api",
               matrix, str(k), str(ITERATIONS), *variant.api_enums.split()]
    return json.loads(subprocess.check_output(command, env=common.system_environment()))


def iteration_seconds(result: dict[str, Any]) -> float:
    return result["seconds"]["iterate"] / result["iterations"]


def cost(result: dict[str, Any]) -> str:
    width = -(-result["k"] // 16) * 16
    work = width * (result["nnz"] + width * (result["rows"] + result["cols"]) / 8)
    iteration = iteration_seconds(result)
    return f"{1e12 * iteration / work:.0f} ({result['seconds']['start'] / iteration:.1f})"


def api_cost(api: dict[str, float], result: dict[str, Any]) -> str:
    fit = sum(result["seconds"][phase] for phase in ("layout", "start", "iterate", "finish"))
    return (f"{api['fit'] / fit:.1f}, {api['unsorted'] / fit:.1f}; "
            + ", ".join(f"{api[call] / iteration_seconds(result):.1f}"
                        for call in ("get", "transform")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", type=int, nargs="+", default=RANKS_K)
    parser.add_argument("--scale", type=int, default=3, help="multiplies the matrices' sizes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        inputs = make_inputs(Path(folder), arguments.scale)
        results = {(name, k): {label: by_program(matrix, k, variant)
                               for label, variant in VARIANTS.items()}
                   for name, matrix in inputs.items() for k in arguments.k}
        common.print_table(["ps a unit (start)", "k", *VARIANTS],
                           ([*case, *map(cost, row.values())] for case, row in results.items()))
        common.print_table(["fit, of unsorted rows; get, transform", "k", *API_VARIANTS], (
            [name, k, *(api_cost(by_api(inputs[name], k, VARIANTS[label]), row[label])
                        for label in API_VARIANTS)] for (name, k), row in results.items()))


if __name__ == "__main__":
    main()
