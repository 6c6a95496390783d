"""The KL loss and NNDSVD beside scikit-learn's. Times are from the matrix in memory."""

import statistics
import tempfile
import warnings
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from sklearn.decomposition import NMF
from sklearn.decomposition._nmf import _initialize_nmf

import common

# k, and the divergence to reach; without one, that at which scikit-learn stops.
KL_CASES = {"kdocs": (32, 5_751_000.0), "gcide": (32, None)}
NNDSVD_CASES = {"gcide": 64, "ksource": 64}


def kl_history(path: Path, k: int, seed: int, model: Path) -> tuple[np.ndarray, np.ndarray]:
    model.unlink(missing_ok=True)
    common.parnmf("fit", path, "-k", k, "--loss", "kl", "--seed", seed, "-o", model)
    with h5py.File(model) as file:
        return file["history/seconds"][:], file["history/loss"][:]


def race_kl(path: Path, k: int, goal: float | None, model: Path) -> list[object]:
    x = scipy.io.mmread(path).tocsr().astype(np.float32)
    peer = NMF(k, beta_loss="kullback-leibler", solver="mu", random_state=0)
    peer_seconds = common.seconds_of(lambda: peer.fit(x))
    peer_loss = peer.reconstruction_err_ ** 2 / 2
    goal = goal or peer_loss
    runs = [kl_history(path, k, seed, model) for seed in range(5)]
    to_goal = statistics.median(np.append(times[loss <= goal], np.inf)[0] for times, loss in runs)
    return [f"{path.stem}, k={k}", f"{goal:,.0f}", to_goal,
            f"{statistics.median(loss[-1] for _, loss in runs):,.0f}",
            statistics.median(seconds[-1] for seconds, _ in runs),
            f"{peer_loss:,.0f}", peer_seconds, peer_seconds / to_goal]


def nndsvd_seconds(path: Path, k: int, model: Path) -> tuple[float, float]:
    model.unlink(missing_ok=True)
    result = common.parnmf("fit", path, "-k", k, "--init", "nndsvd", "--max-iter", 0,
                           "-o", model).result
    return result["seconds"]["layout"] + result["seconds"]["start"], result["relative_error"]


def race_nndsvd(path: Path, k: int, model: Path) -> list[object]:
    x = scipy.io.mmread(path).tocsr().astype(np.float32)
    seconds, error = sorted(nndsvd_seconds(path, k, model) for _ in range(5))[2]
    starts = []
    peer_seconds = common.median_seconds(
        lambda: starts.append(_initialize_nmf(x, k, "nndsvd", random_state=0)))
    w, h = (factor.astype(float) for factor in starts[0])
    excess = ((w.T @ w) * (h @ h.T)).sum() - 2 * ((x @ h.T) * w).sum()
    peer_error = (1 + excess / (x.data.astype(float) ** 2).sum()) ** 0.5
    return [f"{path.stem}, k={k}", seconds, f"{error:.4f}", peer_seconds, f"{peer_error:.4f}",
            peer_seconds / seconds]


def main() -> None:
    corpora = common.argument_parser(__doc__).parse_args().corpora
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.h5"
        common.print_table(
            ["NNDSVD", "seconds, with the layout", "error", "scikit-learn", "error", "ratio"],
            [race_nndsvd(corpora / f"{name}.tfidf.mtx", k, model)
             for name, k in NNDSVD_CASES.items()])
        common.print_table(
            ["KL", "goal", "seconds to it", "ends at", "seconds", "scikit-learn ends at", "seconds",
             "ratio"],
            [race_kl(corpora / f"{name}.mtx", *case, model) for name, case in KL_CASES.items()])


if __name__ == "__main__":
    main()
