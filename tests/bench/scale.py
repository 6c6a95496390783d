"""Size, memory, traffic and speed-up, each beside what `parnmf plan` predicts.

    speedup   two ranks and two threads against one, on gcide and ksource
    memory    the peak on ksource at k=64, read from the matrix file
    traffic   gcide and ksource on up to 64 oversubscribed ranks, against the dense 2-D scheme
    tenth     a generated corpus a tenth of PubMed's size, and the cost model calibrated on it
    pubmed    the same, then the full size: 8.2 M x 141 k, 480 M non-zeros (14 GB of memory)
    offsets   more than 2^31 non-zeros through generate and info (18 GB of disk)

The last three generate their data, in a temporary folder inside the corpora folder.
"""

import math
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from scipy.optimize import linear_sum_assignment

import common
from common import CORES, parnmf, print_table


@dataclass
class Bench:
    corpora: Path
    scratch: Path

    @property
    def model(self) -> Path:
        return self.scratch / "model.h5"

    def matrix(self, name: str) -> Path:
        path = self.scratch / f"{name}.h5ad"
        if not path.exists():
            parnmf("convert", self.corpora / f"{name}.tfidf.mtx", "-o", path)
        return path

    def fit_words(self, matrix: Path, k: int, iterations: int | None = None) -> list[object]:
        self.model.unlink(missing_ok=True)
        fixed = ["--tol", 0, "--max-iter", iterations] if iterations else []
        return ["fit", matrix, "-k", k, "-o", self.model, *fixed]

    def seconds_per_iteration(self) -> float:
        with h5py.File(self.model) as model:
            return float(np.median(np.diff(model["history/seconds"])))


def plan(matrix: Path, k: int, ranks: int) -> dict[str, float]:
    return parnmf("plan", matrix, "-k", k, "--ranks", ranks,
                  "--cpus-per-task", max(1, CORES // ranks)).result


def speedup(bench: Bench) -> None:
    def seconds(name: str, ranks: int, threads: int) -> float:
        parnmf(*bench.fit_words(bench.matrix(name), 64, 20), "--threads", threads, ranks=ranks)
        return bench.seconds_per_iteration()

    rows = []
    for name in ("gcide", "ksource"):
        rounds = [[seconds(name, *layout) for layout in [(1, 1), (2, 1), (1, 2)]] for _ in range(3)]
        one, ranks, threads = map(statistics.median, zip(*rounds))
        rows.append([name, 1000 * one, one / ranks, one / threads])
    print_table(["k=64", "ms an iteration on one core", "two ranks", "two threads"], rows)


def memory(bench: Bench) -> None:
    rows = []
    for ranks in (1, 2, 4):
        matrix = bench.matrix("ksource")
        _, peaks = common.parnmf_with_peaks(*bench.fit_words(matrix, 64, 10), ranks=ranks)
        planned = plan(matrix, 64, ranks)["peak_bytes_per_rank"]
        rows.append([ranks, sum(peaks) / 1e6, max(peaks) / 1e6, planned / max(peaks)])
    print_table(["ksource, k=64: ranks", "MB in all", "on the fullest rank", "plan / true"], rows)


def dense_scheme_bytes(rows: int, cols: int, k: int, ranks: int) -> float:
    """What a rank sends in an iteration if whole blocks of the factors move, on the best grid."""
    return min(2 * ((ranks // r - 1) * rows + (r - 1) * cols) / ranks * k * 4
               for r in range(1, ranks + 1) if ranks % r == 0)


def traffic(bench: Bench) -> None:
    rows, k = [], 64
    for name, counts in ("gcide", (2, 4, 7, 16, 64)), ("ksource", (2, 4, 16, 64)):
        for ranks in counts:
            fit = parnmf(*bench.fit_words(bench.matrix(name), k, 2), "--init", "random",
                         ranks=ranks).result
            sent = fit["bytes_sent_per_iteration"]
            rows.append([name, ranks, fit["grid"], sent / 1e6,
                         sent / dense_scheme_bytes(fit["rows"], fit["cols"], k, ranks),
                         plan(bench.matrix(name), k, ranks)["bytes_sent_per_iteration"] / sent,
                         f"{fit['imbalance']:.3f}"])
    print_table([f"k={k}", "ranks", "grid", "MB sent by the busiest", "of the dense scheme",
                 "plan / true", "imbalance"], rows)


def worst_cosine(model: Path, planted: Path) -> float:
    with h5py.File(model) as one, h5py.File(planted) as other:
        found, true = (h / np.linalg.norm(h, axis=1)[:, None] for h in (one["H"][:], other["H"][:]))
    cosines = np.nan_to_num(found @ true.T)
    return float(cosines[linear_sum_assignment(-cosines)].min())


PUBMED_ROWS, PUBMED_COLS, PUBMED_ENTRIES, PUBMED_K = 8_200_000, 141_000, 480_000_000, 50


def pubmed_run(bench: Bench, divisor: int) -> float:
    """Prints a row of figures, and returns the seconds of an iteration."""
    matrix, planted = bench.scratch / "pubmed.h5ad", bench.scratch / "planted.h5"
    made = parnmf("generate", "--rows", PUBMED_ROWS // divisor, "--cols", PUBMED_COLS, "--nnz",
                  PUBMED_ENTRIES // divisor, "-k", PUBMED_K, "-o", matrix, "--planted", planted,
                  ranks=CORES)
    planned = plan(matrix, PUBMED_K, CORES)["peak_bytes_per_rank"]
    fit, peaks = common.parnmf_with_peaks(*bench.fit_words(matrix, PUBMED_K), ranks=CORES)
    seconds = bench.seconds_per_iteration()
    print_table(["non-zeros", "seconds to generate", "to fit", "iterations", "seconds each",
                 "GB in all", "plan / true", "worst cosine to a planted topic"],
                [[f"{made.result['nnz']:,}", made.seconds, fit.seconds, fit.result["iterations"],
                  seconds, sum(peaks) / 1e9, planned / max(peaks),
                  f"{worst_cosine(bench.model, planted):.4f}"]])
    return seconds


def seconds_for_shape(bench: Bench, rows: int, entries: int, k: int) -> float:
    matrix = bench.scratch / "shape.h5ad"
    parnmf("generate", "--rows", rows, "--cols", PUBMED_COLS, "--nnz", entries, "-k", k,
           "-o", matrix)
    parnmf(*bench.fit_words(matrix, k, 8), "--init", "random", ranks=CORES)
    return bench.seconds_per_iteration()


def calibrate(bench: Bench) -> tuple[float, float]:
    """Solves  core-seconds = a nnz k + b (m + n) k^2  on long and on short documents."""
    k, shapes = 200, [(100_000, 20_000_000), (800_000, 8_000_000)]
    work = [[entries * k, (rows + PUBMED_COLS) * k * k] for rows, entries in shapes]
    a, b = np.linalg.solve(work, [CORES * seconds_for_shape(bench, *shape, k) for shape in shapes])
    print_table([f"calibration at k={k}", "picoseconds of a core"],
                [["a: for each non-zero and part", 1e12 * a],
                 ["b: for each row of a factor and pair of parts", 1e12 * b]])
    return a, b


def project(bench: Bench, a: float, b: float) -> None:
    """The large job of docs/scale.md. Its traffic is bounded by the dense scheme's."""
    rows, cols, entries, k, ranks = 50_000_000, 500_000, 10**10, 200, 1024
    sent = dense_scheme_bytes(rows, cols, k, ranks)
    work = a * entries * k + b * (rows + cols) * k * k
    print_table([f"projection: cores in each of {ranks} ranks", "seconds of work", "MB sent",
                 "seconds an iteration at 1 GB/s a rank", "at 10 GB/s"],
                [[cores, work / ranks / cores, sent / 1e6,
                  *(work / ranks / cores + sent / rate + 2e-6 * 2 * ranks for rate in (1e9, 1e10))]
                 for cores in (1, 8)])


def tenth(bench: Bench) -> None:
    pubmed_run(bench, 10)
    project(bench, *calibrate(bench))


def pubmed(bench: Bench) -> None:
    small, full = pubmed_run(bench, 10), pubmed_run(bench, 1)
    print(f"\nAn iteration costs {full / (10 * small):.2f} times ten of the tenth's.")


def offsets(bench: Bench) -> None:
    matrix, entries = bench.scratch / "huge.h5ad", 2**31 + 10**7
    made, made_peaks = common.parnmf_with_peaks(
        "generate", "--rows", 20_000_000, "--cols", PUBMED_COLS, "--nnz", entries, "-k", PUBMED_K,
        "-o", matrix, ranks=CORES)
    read, read_peaks = common.parnmf_with_peaks("info", matrix, ranks=CORES)
    with h5py.File(matrix) as file:
        data, step = file["X/data"], 10**8
        total = sum(data[at:at + step].sum(dtype=np.float64) for at in range(0, entries, step))
        assert file["X/indptr"][-1] == entries == read.result["nnz"]
        assert math.isclose(total, read.result["sum"]) and data[-1000:].min() >= 1
    print_table([f"{entries:,} non-zeros", "seconds", "MB on the fullest rank"],
                [["generate", made.seconds, max(made_peaks) / 1e6],
                 ["info", read.seconds, max(read_peaks) / 1e6]])


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (speedup, memory, traffic, tenth, pubmed, offsets)}


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS)[:4],
                        help="default: the first four")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.corpora) as scratch:
        for name in arguments.only:
            PARTS[name](Bench(arguments.corpora, Path(scratch)))


if __name__ == "__main__":
    main()
