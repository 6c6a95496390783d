"""A sweep of 5 values of k and 10 restarts on kdocs, beside the same 50 fits in scikit-learn.

parnmf's time is the whole process: reading, the 50 restarts, the held-out trials and the analysis.
scikit-learn's is its fits alone, from random starts with its default stopping rule.
"""

import tempfile
import warnings
from pathlib import Path

from common import CORES, argument_parser, parnmf, print_table, seconds_of

KS = (8, 16, 24, 32, 40)
RESTARTS = 10


def scikit_learn(matrix: Path, restarts: int) -> tuple[float, list[float]]:
    """The seconds for so many restarts at each k, and each k's median relative error."""
    import numpy as np
    import scipy.io
    import scipy.sparse.linalg
    from sklearn.decomposition import NMF

    warnings.simplefilter("ignore")
    x = scipy.io.mmread(matrix).tocsr().astype(np.float32)
    models = [[NMF(k, init="random", random_state=seed) for seed in range(restarts)] for k in KS]
    seconds = seconds_of(lambda: [model.fit(x) for at_k in models for model in at_k])
    norm = scipy.sparse.linalg.norm(x)
    return seconds, [float(np.median([model.reconstruction_err_ for model in at_k]) / norm)
                     for at_k in models]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peer-restarts", type=int, default=2,
                        help=f"time so many at each k and project the rest; {RESTARTS} runs all")
    arguments = parser.parse_args()
    matrix = arguments.corpora / "kdocs.tfidf.mtx"
    runs = {}
    for name, ranks in [(f"{CORES} ranks", CORES), (f"{CORES} threads", 1)]:
        with tempfile.TemporaryDirectory() as folder:
            runs[name] = parnmf("sweep", matrix, "-k", ",".join(map(str, KS)), "--restarts",
                                RESTARTS, "-o", Path(folder) / "sweep.h5", ranks=ranks)
    timed, errors = scikit_learn(matrix, arguments.peer_restarts)
    peer = timed * RESTARTS / arguments.peer_restarts
    label = "" if arguments.peer_restarts == RESTARTS else (
        f", projected from {arguments.peer_restarts * len(KS)} fits")
    print_table(["run", "seconds", "times faster", "analysis, % of the time"],
                [[f"scikit-learn{label}", peer, 1, ""],
                 *([f"parnmf, {name}", run.seconds, peer / run.seconds,
                    100 * run.result["seconds"]["analysis"] / run.seconds]
                   for name, run in runs.items())])
    ours = next(iter(runs.values())).result["ranks"]
    print_table(["k", "median error, parnmf", "median error, scikit-learn"],
                [[at["k"], f"{at['median_error']:.5f}", f"{error:.5f}"]
                 for at, error in zip(ours, errors)])


if __name__ == "__main__":
    main()
