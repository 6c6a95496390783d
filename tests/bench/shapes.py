"""Looks for cliffs: many shapes, ranks k and options, on matrices that nothing was tuned to.

Prints the cost of an iteration per unit of work, where a unit is k (non-zeros + k lines / 8) with k
rounded up to 16, and how the default start compares with a random one.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import common

RANKS_K = [2, 10, 33, 100, 256]
VARIANTS: dict[str, list[object]] = {
    "default": [], "double": ["--precision", "double"], "kl": ["--loss", "kl"],
    "mu": ["--solver", "mu"], "nndsvd": ["--init", "nndsvd"], "l1": ["--l1-w", 0.01], "ranks": []}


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


def make_inputs(corpora: Path, scratch: Path) -> dict[str, list[object]]:
    random = np.random.default_rng(0)
    common.parnmf("generate", "--rows", 200_000, "--cols", 5000, "--nnz", 4e6, "-k", 30,
                  "-o", scratch / "tall.h5ad")
    made = {"graph": power_law_graph(100_000, 2_000_000, random),
            "cells": cell_counts(8000, 4000, random), "tiny": cell_counts(300, 300, random)}
    for name, matrix in made.items():
        scipy.sparse.save_npz(scratch / f"{name}.npz", matrix, compressed=False)
    return {"tall": [scratch / "tall.h5ad"], "wide": [corpora / "wordnet.tfidf.mtx", "--transpose"],
            **{name: [scratch / f"{name}.npz"] for name in made}}


def fit(words: list[object], k: int, scratch: Path, ranks: int = 1) -> dict[str, Any]:
    (scratch / "model.h5").unlink(missing_ok=True)
    return common.parnmf("fit", *words, "-k", k, "-o", scratch / "model.h5", ranks=ranks).result


def cost(result: dict[str, Any]) -> str:
    """Picoseconds a unit of an iteration, and in brackets the start in iterations."""
    width = -(-result["k"] // 16) * 16
    work = width * (result["nnz"] + width * (result["rows"] + result["cols"]) / 8)
    iteration = result["seconds"]["iterate"] / result["iterations"]
    return f"{1e12 * iteration / work:.0f} ({result['seconds']['start'] / iteration:.1f})"


def outcome(result: dict[str, Any]) -> str:
    seconds = sum(result["seconds"][phase] for phase in ("layout", "start", "iterate"))
    return f"{1 - result['relative_error'] ** 2:.5f} in {seconds:.2f} s ({result['iterations']})"


def main() -> None:
    corpora = common.argument_parser(__doc__).parse_args().corpora
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = make_inputs(corpora, scratch)
        common.print_table(["ps a unit (start)", "k", *VARIANTS], (
            [name, k, *(cost(fit([*words, *options, "--tol", 0, "--max-iter", 4], k, scratch,
                                 common.CORES if variant == "ranks" else 1))
                        for variant, options in VARIANTS.items())]
            for name, words in inputs.items() for k in RANKS_K))
        common.print_table(["quality at the stop", "k", "default start", "random start"], (
            [name, k, *(outcome(fit([*words, "--init", init], k, scratch))
                        for init in ("auto", "random"))]
            for name, words in inputs.items() for k in RANKS_K[1:4]))


if __name__ == "__main__":
    main()
