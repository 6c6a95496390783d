"""`transform` beside scikit-learn's and under KL, and the whole process of a tiny fit.

Both get the matrix in memory and the same parts. parnmf runs on its defaults, and its time includes
measuring the error. scikit-learn runs on its defaults too, and then only for as many iterations as
it needs to come within 0.01% of parnmf's explained share.
"""

import statistics
import tempfile
import time
import warnings
from pathlib import Path

import h5py
import numpy as np
import scipy.io
import scipy.sparse
from numpy.typing import NDArray
from sklearn.decomposition import non_negative_factorization

import common

CORPORA = {"gcide": 64, "ksource": 64}
REPEATS = 5
Array = NDArray[np.float32]


def explained(x: scipy.sparse.csr_matrix, w: Array, h: Array) -> float:
    w64, h64 = w.astype(float), h.astype(float)
    gain = 2 * np.sum(w64 * (x @ h64.T)) - np.sum((w64.T @ w64) * (h64 @ h64.T))
    return float(gain / np.sum(x.data.astype(float) ** 2))


def sklearn_transform(x: scipy.sparse.csr_matrix, h: Array, iterations: int) -> tuple[float, float]:
    """The seconds, and the explained share. This is the call that NMF.transform makes."""
    began = time.perf_counter()
    w = non_negative_factorization(x, H=h, n_components=len(h), update_H=False,
                                   max_iter=iterations)[0]
    return time.perf_counter() - began, explained(x, w, h)


def compare(matrix: Path, k: int, folder: Path) -> list[list[object]]:
    import parnmf

    model, weights = folder / "model.h5", folder / "weights.h5"
    common.parnmf("fit", matrix, "-k", k, "--max-iter", 30, "-o", model)
    runs = [common.parnmf("transform", model, matrix, "-o", weights) for _ in range(REPEATS)]
    x = scipy.io.mmread(matrix).tocsr().astype(np.float32)
    with h5py.File(model) as parts, h5py.File(weights) as solved:
        h = parts["H"][:]
        reached = explained(x, solved["W"][:], h)
    loaded, estimator = parnmf.load(model), parnmf.NMF(k)
    estimator.components_ = h
    solving = statistics.median(run.result["seconds"]["solve"] for run in runs)
    ours = {"the program's solve": solving,
            "Model.transform": common.median_seconds(lambda: loaded.transform(x), REPEATS),
            "NMF.transform": common.median_seconds(lambda: estimator.transform(x), REPEATS)}
    by_default = sklearn_transform(x, h, 200)[0]
    for iterations in [2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 200]:
        at_equal_error, share = sklearn_transform(x, h, iterations)
        if share >= reached * (1 - 1e-4):
            break
    return [[matrix.name, way, seconds, at_equal_error, at_equal_error / seconds, by_default,
             by_default / seconds] for way, seconds in ours.items()]


def under_kl(matrix: Path, k: int, iterations: int) -> list[object]:
    """After few iterations the components are nearly parallel, which is the slow case."""
    import parnmf

    x = scipy.sparse.load_npz(matrix)
    model = parnmf.fit(x, k, loss="kl", max_iter=iterations, refine=0)
    iteration = model.info["seconds"]["iterate"] / model.info["iterations"]
    seconds = common.median_seconds(lambda: model.transform(x), REPEATS)
    return [matrix.stem, k, model.info["iterations"], seconds, seconds / iteration]


def tiny_fit_seconds(folder: Path) -> float:
    scipy.io.mmwrite(str(folder / "tiny.mtx"), scipy.sparse.random(100, 50, 0.2, random_state=0))
    return statistics.median(
        common.parnmf("fit", folder / "tiny.mtx", "-k", 5, "-o", folder / "tiny.h5").seconds
        for _ in range(21))


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--counts", type=Path, nargs="*", default=[], help=".npz files, for KL")
    arguments = parser.parse_args()
    common.use_package_in_place()
    warnings.simplefilter("ignore")  # on reaching max_iter
    common.print_table(["counts", "k", "iterations of the fit", "transform (s)", "in iterations"],
                       (under_kl(matrix, k, iterations) for matrix in arguments.counts
                        for k in (10, 33, 100) for iterations in (4, 50)))
    with tempfile.TemporaryDirectory() as folder:
        print(f"\nA tiny fit, as a whole process: {tiny_fit_seconds(Path(folder)):.3f} s")
        common.print_table(
            ["corpus", "through", "parnmf (s)", "scikit-learn at equal error (s)", "ratio",
             "scikit-learn's defaults (s)", "ratio"],
            (row for name, k in CORPORA.items()
             for row in compare(arguments.corpora / f"{name}.tfidf.mtx", k, Path(folder))))


if __name__ == "__main__":
    main()
