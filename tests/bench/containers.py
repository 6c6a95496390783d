"""Reading AnnData, 10x HDF5, npz and raw text, beside the usual Python reader of each.

parnmf's time is the reading phase of a fit, checks included. The text is the GNU dictionary.
"""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer

import common
import corpora


@dataclass
class Case:
    title: str
    path: Path
    peer: Callable[[Path], object]
    options: tuple[str, ...] = ()


def read_h5ad(path: Path) -> object:
    return sp.csr_matrix(anndata.read_h5ad(path).X)


def read_npz(path: Path) -> object:
    return sp.load_npz(path).tocsr()


def read_10x(path: Path) -> object:
    """The steps of scanpy.read_10x_h5."""
    with h5py.File(path) as file:
        m = file["matrix"]
        x = sp.csr_matrix((m["data"][:].astype(np.float32), m["indices"][:], m["indptr"][:]),
                          shape=m["shape"][:][::-1])
        return anndata.AnnData(x, obs={"obs_names": m["barcodes"][:].astype(str)},
                               var={"var_names": m["features/name"][:].astype(str)})


def write_10x(path: Path, data: anndata.AnnData) -> None:
    arrays = {"data": data.X.data.astype(np.int32), "indices": data.X.indices.astype(np.int64),
              "indptr": data.X.indptr.astype(np.int64), "shape": data.shape[::-1],
              "barcodes": np.array(list(data.obs_names), "S"),
              "features/name": np.array(list(data.var_names), "S")}
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(f"matrix/{name}", data=values, compression="gzip", shuffle=True,
                                chunks=(min(len(values), 80_000),))


def matrix_cases(stem: Path, folder: Path) -> Iterator[Case]:
    counts = sp.csr_matrix(scipy.io.mmread(f"{stem}.mtx"))
    x = counts.astype(np.float32)
    terms = pd.DataFrame(index=Path(f"{stem}.vocab.txt").read_text().split())
    data = anndata.AnnData(x, var=terms)
    path = folder / "x.h5ad"
    for compression in (None, "gzip", "lzf"):
        data.write_h5ad(path, compression=compression)
        yield Case(f"h5ad, CSR, {compression or 'plain'}", path, read_h5ad)
    anndata.AnnData(x.tocsc(), var=terms).write_h5ad(path)
    yield Case("h5ad, CSC", path, read_h5ad)
    commonest = np.argsort(-x.getnnz(axis=0))[:500]
    anndata.AnnData(x[:, commonest].toarray()).write_h5ad(path)
    yield Case("h5ad, dense", path, read_h5ad)
    write_10x(folder / "x.h5", data)
    yield Case("10x HDF5", folder / "x.h5", read_10x)
    for layout, compressed in (("csr", True), ("csr", False), ("coo", False)):
        sp.save_npz(folder / "x.npz", counts.asformat(layout), compressed=compressed)
        yield Case(f"npz, {layout.upper()}, {'deflated' if compressed else 'plain'}",
                   folder / "x.npz", read_npz)


def count_lines(path: Path, text_of: Callable[[str], str] = str) -> object:
    with open(path) as lines:
        return CountVectorizer().fit_transform(map(text_of, lines))


def count_files(path: Path) -> object:
    return CountVectorizer(input="filename").fit_transform(sorted(path.iterdir()))


def text_cases(folder: Path) -> Iterator[Case]:
    package, documents_in = corpora.SOURCES["gcide"]
    book = documents_in(corpora.contents_of(package, folder))
    entries = [" ".join(text.split()) for text in book]
    plain = ("--no-defaults",)
    (folder / "x.txt").write_text("\n".join(entries))
    yield Case("text", folder / "x.txt", count_lines, plain)
    (folder / "x.jsonl").write_text(
        "\n".join(json.dumps({"id": i, "text": text}) for i, text in enumerate(entries)))
    yield Case("JSON Lines", folder / "x.jsonl",
               partial(count_lines, text_of=lambda line: json.loads(line)["text"]), plain)
    (folder / "pages").mkdir()
    for first in range(0, len(entries), 20):
        (folder / f"pages/{first}.txt").write_text("\n".join(entries[first:first + 20]))
    yield Case("folder of text", folder / "pages", count_files, plain)


def reading_seconds(case: Case, ranks: int) -> float:
    words = ("fit", case.path, *case.options, "-k", 1, "--max-iter", 1, "--init", "random",
             "--refine", 0)
    runs = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(common.parnmf(*words, "-o", f"{folder}/model.h5", ranks=ranks))
    return statistics.median(run.result["seconds"]["read"] for run in runs)


def compare(case: Case) -> list[object]:
    peer = common.median_seconds(partial(case.peer, case.path), 1 if case.options else 3)
    threads, ranks = reading_seconds(case, 1), reading_seconds(case, common.CORES)
    return [case.title, peer, threads, peer / threads, ranks, peer / ranks]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--matrix", default="ksource", choices=corpora.SOURCES)
    parser.add_argument("--only", choices=("matrices", "text"))
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "text":
            rows += map(compare, matrix_cases(arguments.corpora / arguments.matrix, Path(folder)))
        if arguments.only != "matrices":
            rows += map(compare, text_cases(Path(folder)))
    common.print_table(["format", "Python, s", "threads, s", "ratio", "ranks, s", "ratio"], rows)


if __name__ == "__main__":
    main()
