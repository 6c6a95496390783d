"""Fits with unknown cells: real ratings, planted matrices, and many generated ratings.

The folder holds movielens.npz. The generated ratings are kept in it, or in --scratch.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp

import common

K, GOOD_RMSE, SPLITS = 20, 0.85, 5


def split(x: sp.coo_matrix, seed: int) -> list[sp.coo_matrix]:
    """Nine tenths of the entries, and the other tenth."""
    held = np.random.default_rng(seed).random(x.nnz) < 0.1
    return [sp.coo_matrix((x.data[part], (x.row[part], x.col[part])), x.shape)
            for part in (~held, held)]


def rmse(w: Any, h: Any, held: sp.coo_matrix) -> float:
    return float(np.sqrt(np.mean((np.sum(w[held.row] * h.T[held.col], axis=1) - held.data) ** 2)))


def fit_ratings(training: sp.coo_matrix, held: sp.coo_matrix, k: int = K,
                **options: Any) -> list[Any]:
    """The iterations, the median seconds and the held-out RMSE."""
    import parnmf

    x = training.tocsr()
    model = parnmf.fit(x, k, missing="absent", **options)
    seconds = common.median_seconds(lambda: parnmf.fit(x, k, missing="absent", **options), 5)
    return [model.info["iterations"], seconds, rmse(model.W, model.H, held)]


def rcppml_rows(library: Path, training: sp.coo_matrix, held: sp.coo_matrix) -> list[list[Any]]:
    """At each k, the fastest setting that comes within 0.001 of its best RMSE."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/training.mtx", f"{folder}/held.mtx"]
        for path, matrix in zip(paths, [training, held]):
            scipy.io.mmwrite(path, matrix)
        lines = subprocess.check_output(
            ["Rscript", Path(__file__).with_name("rcppml_masked.R"), library, *paths,
             str(common.CORES)], env={**common.system_environment(), "OPENBLAS_NUM_THREADS": "1"})
    runs, rows = np.loadtxt(lines.splitlines()), []
    for k in np.unique(runs[:, 0]):
        own = runs[runs[:, 0] == k]
        _, l2, iterations, seconds, error = min(own[own[:, 4] <= np.nanmin(own[:, 4]) + 0.001],
                                                key=lambda run: run[3])
        rows.append([f"RcppML at its best, k={k:g}, L2={l2:g}", int(iterations), seconds, error])
    return rows


def movielens(folder: Path, rcppml: Path | None) -> None:
    x = sp.load_npz(folder / "movielens.npz").tocoo()
    training, held = split(x, 0)
    early = (fit_ratings(training, held, max_iter=iterations) for iterations in range(1, 30))
    rows = [[f"parnmf, k={K}", *fit_ratings(training, held)],
            [f"the same, until {GOOD_RMSE}", *next(run for run in early if run[2] <= GOOD_RMSE)],
            [f"parnmf, k={K}, KL", *fit_ratings(training, held, loss="kl")],
            *([f"parnmf, k={k}", *fit_ratings(training, held, k)] for k in [1, 2, 5]),
            *(rcppml_rows(rcppml, training, held) if rcppml else [])]
    common.print_table(["movielens", "iterations", "seconds", "held-out RMSE"], rows)
    errors = [fit_ratings(*split(x, seed))[2] for seed in range(SPLITS)]
    print(f"\nRMSE on {SPLITS} splits:", *(f"{error:.3f}" for error in errors))


def planted_error(shape: tuple[int, int], known: float, loss: str, seed: int) -> float:
    """On the hidden cells, over the error of the planted factors. Under KL the data are counts."""
    import parnmf

    random = np.random.default_rng(seed)
    clean = random.gamma(1, size=(shape[0], 10)) @ random.gamma(1, size=(10, shape[1]))
    noisy = (random.poisson(clean) if loss == "kl"
             else np.maximum(clean + 0.1 * clean.std() * random.normal(size=shape), 0))
    hidden = random.random(shape) >= known
    model = parnmf.fit(np.where(hidden, np.nan, noisy), 10, loss=loss,
                       missing="nan" if known > 0.5 else "absent")
    return float(np.linalg.norm((model.W @ model.H - noisy)[hidden])
                 / np.linalg.norm((clean - noisy)[hidden]))


def planted() -> None:
    cases = product([((1000, 800), 0.7), ((4000, 3000), 0.05)], ["frobenius", "kl"])
    common.print_table(["rank 10", "known", "loss", "hidden error over the noise"], (
        ["{} × {}".format(*shape), f"{known:.0%}", loss,
         statistics.median(planted_error(shape, known, loss, seed) for seed in range(3))]
        for (shape, known), loss in cases))


def generate_ratings(millions: int, training_path: Path, held_path: Path) -> None:
    """Stars from 1 to 5, of rank 10 with noise of 0.8. Users and films are unevenly active. One
    rating in a hundred is held out."""
    random, films, step = np.random.default_rng(0), 17_000, 5000
    h = random.gamma(8, 1 / 8, size=(films, 10)).astype(np.float32)
    parts: list[list[sp.csr_matrix]] = [[], []]
    while sum(block.nnz for block in parts[0]) < millions * 1e6:
        w = random.gamma(2, 0.175, size=(step, 10)).astype(np.float32)
        counts = np.minimum(random.lognormal(4.8, 1.1, step).astype(int) + 1, films)
        rows = np.repeat(np.arange(step), counts)
        cells = np.unique(rows * films + (films * random.random(len(rows)) ** 3).astype(int))
        rows, cols = np.divmod(cells, films)
        stars = np.einsum("ij,ij->i", w[rows], h[cols]) + random.normal(0, 0.8, len(rows))
        stars, held = np.clip(stars.round(), 1, 5).astype(np.float32), random.random(len(rows))
        for blocks, part in zip(parts, [held >= 0.01, held < 0.01]):
            blocks.append(sp.csr_matrix((stars[part], (rows[part], cols[part])), (step, films)))
    for path, blocks in zip([training_path, held_path], parts):
        sp.save_npz(path, sp.vstack(blocks, "csr"), compressed=False)


def many_ratings(folder: Path, millions: int) -> None:
    training, held_path, path = (folder / f"ratings{millions}.{end}"
                                 for end in ["npz", "held.npz", "h5"])
    if not held_path.exists():
        generate_ratings(millions, training, held_path)
    held, rows = sp.load_npz(held_path).tocoo(), []
    for limit in ["--max-iter", 5], []:
        run, peaks = common.parnmf_with_peaks("fit", training, "-k", K, "--missing", "absent",
                                              "-o", path, *limit)
        with h5py.File(path) as model:
            error = rmse(model["W"][:], model["H"][:], held)
        rows.append([run.result["iterations"], run.seconds, peaks[0] / 1e9, f"{error:.4f}"])
    print(f"\n{millions} million ratings, {held.shape}; their deviation is {held.data.std():.3f}")
    common.print_table(["iterations", "seconds, file to model", "GB", "held-out RMSE"], rows)


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=["movielens", "planted", "many"])
    parser.add_argument("--rcppml", type=Path, help="the R library that holds it")
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--scratch", type=Path)
    given = parser.parse_args()
    os.environ.setdefault("PARNMF_LIBRARY", str(common.PARNMF.with_name("libparnmf.so")))
    sys.path.insert(0, str(common.ROOT / "src/python"))
    warnings.simplefilter("ignore")
    if "movielens" in given.parts:
        movielens(given.corpora, given.rcppml)
    if "planted" in given.parts:
        planted()
    if "many" in given.parts:
        many_ratings(given.scratch or given.corpora, given.millions)


if __name__ == "__main__":
    main()
