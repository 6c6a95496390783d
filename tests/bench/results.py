"""Times topics, report and export on a large synthetic model, beside numpy and pandas."""

import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from common import argument_parser, parnmf_with_peaks, print_table, seconds_of

BLOCK = 100_000


def write_model(path: Path, rows: int, cols: int, k: int) -> None:
    """As sparse as a fit of text."""
    rng = np.random.default_rng(0)
    h = rng.exponential(size=(k, cols)).astype("f4") * (rng.random((k, cols), "f4") < 0.15)
    block = rng.exponential(size=(BLOCK, k)).astype("f4") * (rng.random((BLOCK, k), "f4") < 0.35)
    with h5py.File(path, "w") as file:
        file.attrs.update({"format": "parnmf model", "format_version": 1})
        file["H"] = h / h.sum(1, keepdims=True)
        file["column_names"] = np.arange(cols).astype("S8")
        file["row_names"] = np.arange(rows).astype("S12")
        w = file.create_dataset("W", (rows, k), "f4")
        for first in range(0, rows, BLOCK):
            count = min(BLOCK, rows - first)
            w[first:first + count] = block[:count] * rng.random((count, 1), "f4")


def numpy_topics(path: Path) -> None:
    with h5py.File(path) as file:
        w, h = file["W"][:], file["H"][:]
    w.sum(0)
    np.argpartition(h, -10, axis=1)
    np.argpartition(w, -3, axis=0)


def pandas_factor(path: Path, out: Path, rows: int) -> None:
    with h5py.File(path) as file:
        pd.DataFrame(file["W"][:rows]).to_csv(out, sep="\t")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--cols", type=int, default=200_000)
    parser.add_argument("-k", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.corpora) as folder:
        model, out = Path(folder) / "model.h5", Path(folder) / "out"
        write_model(model, args.rows, args.cols, args.k)
        subprocess.run(["sync", model], check=True)
        lines = []
        for name, words in {"topics": ["topics", model],
                            "report": ["report", model, "-o", f"{out}.html"],
                            "export, h5ad": ["export", model, "-o", f"{out}.h5ad"],
                            "export, tables": ["export", model, "-o", out],
                            "export --factors": ["export", model, "-o", out, "--factors"]}.items():
            for ranks in 1, 2:
                run, peaks = parnmf_with_peaks(*words, ranks=ranks)
                lines.append([name, ranks, run.seconds, max(peaks) // 10**6])
        print_table(["command", "ranks", "seconds", "peak MB of a rank"], lines)
        sample = min(args.rows, 20_000)
        to_csv = seconds_of(lambda: pandas_factor(model, Path(folder) / "w.tsv", sample))
        print_table(["peer", "seconds"],
                    [["numpy: shares, top terms and documents",
                      seconds_of(lambda: numpy_topics(model))],
                     [f"pandas: W as TSV, projected from {sample} rows",
                      to_csv * args.rows / sample]])


if __name__ == "__main__":
    main()
