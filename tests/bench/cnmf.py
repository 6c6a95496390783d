"""From single-cell counts to gene programs and their marker scores: parnmf against cNMF.

Times the whole job of each on all cores, and compares the genes that they choose, the errors of
their consensus, and parnmf's marker scores with the formula in numpy.
"""

import os
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import nnls

from common import CORES, argument_parser, parnmf, print_table, seconds_of


def run_cnmf(args: Namespace, folder: Path) -> None:
    """Its fits run in a process for each core, as its manual advises."""
    def start(step: str, *words: object, threads: int = CORES) -> subprocess.Popen[bytes]:
        command = [args.cnmf, step, "--output-dir", folder, "--name", "run", *words]
        limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS")}
        return subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                                env={**os.environ, **limits, "MPLBACKEND": "Agg"})

    def finish(*processes: subprocess.Popen[bytes]) -> None:
        if any([process.wait() for process in processes]):
            raise SystemExit("cNMF failed")

    finish(start("prepare", "-c", folder / "counts.h5ad", "-k", *args.ks, "--n-iter", args.restarts,
                 "--numgenes", args.genes, "--seed", 14))
    finish(*[start("factorize", "--worker-index", worker, "--total-workers", CORES, threads=1)
             for worker in range(CORES)])
    finish(start("combine"))
    finish(start("consensus", "--components", args.k, "--local-density-threshold", 0.5))


def run_parnmf(args: Namespace, folder: Path, ks: list[int], seed: int) -> float:
    """Gives the relative error of the consensus. Like cNMF, it holds no data out."""
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Path(scratch) / "sweep.h5"
        parnmf("sweep", folder / "counts.h5ad", "--variable-genes", args.genes, "--unit-variance",
               "-k", ",".join(map(str, ks)), "--restarts", args.restarts, "--trials", 0,
               "--seed", seed, "-o", sweep)
        result = parnmf("consensus", sweep, "-k", args.k, "-o", folder / "model.h5").result
    parnmf("export", folder / "model.h5", "-o", folder / "tables")
    return float(result["relative_error"])


def cnmf_genes_and_error(counts: sp.csr_matrix, folder: Path) -> tuple[set[str], float]:
    """The error is that of its consensus spectra with the best usages for them."""
    h = pd.read_csv(next(folder.glob("run/run.spectra.k_*.consensus.txt")), sep="\t", index_col=0)
    x = counts[:, [int(name[1:]) for name in h.columns]].toarray()
    x /= x.std(0, ddof=1)
    residuals = [nnls(h.to_numpy().T, row)[1] for row in x]
    return set(h.columns), float(np.linalg.norm(residuals) / np.linalg.norm(x))


def score_difference(counts: sp.csr_matrix, model: h5py.File) -> float:
    """The largest difference from the formula, as a share of the largest score."""
    t, w = sp.diags(1e6 / counts.sum(1).A1) @ counts, model["W"][:].astype(float)
    mean = t.mean(0).A1
    deviation = np.sqrt(t.power(2).mean(0).A1 - mean ** 2)
    products = (t.T @ w - np.outer(mean, w.sum(0))) / np.where(deviation, deviation, 1)[:, None]
    expected = np.linalg.solve(w.T @ w, products.T).T
    return float(abs(model["markers/scores"][:] - expected).max() / abs(expected).max())


def compare(args: Namespace, folder: Path) -> None:
    counts = sp.load_npz(args.corpora / "pbmc3k.npz").tocsr().astype(float)
    data = anndata.AnnData(obs=pd.DataFrame(index=[f"c{i}" for i in range(counts.shape[0])]),
                           var=pd.DataFrame(index=[f"g{j}" for j in range(counts.shape[1])]))
    data.X = counts.astype(np.float32)
    data.write_h5ad(folder / "counts.h5ad")

    theirs = seconds_of(lambda: run_cnmf(args, folder))
    ours = seconds_of(lambda: run_parnmf(args, folder, args.ks, 0))
    genes, their_error = cnmf_genes_and_error(counts, folder)
    with h5py.File(folder / "model.h5") as model:
        shared = len(genes & set(model["column_names"].asstr()[:]))
        difference = score_difference(counts, model)
    print_table(["cNMF, s", "parnmf, s", "ratio", "same genes", "scores differ from numpy's by"],
                [[theirs, ours, theirs / ours, f"{shared} of {len(genes)}", difference]])
    errors = (run_parnmf(args, folder, [args.k], 1000 * seed) for seed in range(args.seeds))
    print_table(["seed", f"error at k={args.k}", f"no higher than cNMF's {their_error:.5f}"],
                [[1000 * seed, f"{error:.5f}", "yes" if error <= their_error else "no"]
                 for seed, error in enumerate(errors)])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("cnmf", type=Path, help="the program cnmf of an installed cNMF")
    parser.add_argument("--ks", type=int, nargs="+", default=list(range(5, 11)))
    parser.add_argument("-k", type=int, default=7, help="of the consensus")
    parser.add_argument("--restarts", type=int, default=20)
    parser.add_argument("--genes", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare(args, Path(folder))


if __name__ == "__main__":
    main()
