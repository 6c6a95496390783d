"""Streamed fits and updates. A gain is (L1 - L) / (L1 - L*), where L1 is the loss at k=1 and L*
that of a fit in memory.

    text     real corpora in a quarter of the memory that the ordinary fit takes
    peers    scikit-learn's MiniBatchNMF and gensim's Nmf on gcide
    updates  a fit of a tenth of a corpus and nine updates, against one fit of all of it
    pubmed   8.2 M x 141 k with 480 M non-zeros (the fits in memory take 14 GB)
    huge     two billion non-zeros, and a kill in mid-pass (30 GB of disk)

It keeps the matrices that it converts or generates in the corpora folder.
"""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse as sp

import common
from common import parnmf, parnmf_with_peaks, print_table

TEXTS = [("gcide.tfidf", 64, "frobenius"), ("freedict.tfidf", 50, "frobenius"),
         ("kparagraphs.tfidf", 100, "frobenius"), ("gcide", 20, "kl"), ("freedict", 20, "kl"),
         ("kparagraphs", 50, "kl")]


def converted(corpora: Path, name: str) -> Path:
    """With all of freedict's terms, H alone would take more than a quarter of the memory."""
    path = corpora / f"{name}.h5ad"
    if not path.exists():
        parnmf("convert", corpora / f"{name}.mtx", "-o", path,
               *["--min-df", 10] * name.startswith("freedict"))
    return path


def generated(path: Path, rows: int, entries: int) -> Path:
    if not path.exists():
        parnmf("generate", "--rows", rows, "--cols", 141_000, "--nnz", entries, "-k", 50,
               "-o", path)
    return path


def rows_of(matrix: Path) -> sp.csr_matrix:
    with h5py.File(matrix) as file:
        x = file["X"]
        return sp.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), x.attrs["shape"])


def gain(loss: float, rank_one: float, best: float) -> str:
    return f"{(rank_one - loss) / (rank_one - best):.3%}"


def median_fit(*words: object, repeats: int) -> tuple[float, float, int]:
    """The loss, the seconds and the peak in bytes."""
    runs = [parnmf_with_peaks("fit", *words) for _ in range(repeats)]
    return (runs[0][0].result["loss"], statistics.median(run.seconds for run, _ in runs),
            max(peaks[0] for _, peaks in runs))


def text(corpora: Path, model: Path, repeats: int) -> None:
    rows = []
    for name, k, loss in TEXTS:
        words = [converted(corpora, name), "--loss", loss, "-o", model, "-k"]
        rank_one = parnmf("fit", *words, 1).result["loss"]
        best, seconds, peak = median_fit(*words, k, repeats=repeats)
        found, streaming, used = median_fit(*words, k, "--memory", peak // 4, repeats=repeats)
        rows.append([name, k, loss, peak // 10**6, seconds, used // 10**6, streaming,
                     gain(found, rank_one, best)])
    print_table(["corpus", "k", "loss", "MB in memory", "seconds", "MB streamed", "seconds",
                 "gain"], rows)


def peers(corpora: Path, model: Path, _: int) -> None:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import Nmf
    from sklearn.decomposition import MiniBatchNMF

    name, k, _loss = TEXTS[0]
    matrix = converted(corpora, name)
    x = rows_of(matrix).astype(np.float32)
    rank_one, best = (parnmf("fit", matrix, "-k", each, "-o", model).result["loss"]
                      for each in (1, k))
    fits = {
        "MiniBatchNMF, 3 passes": lambda: MiniBatchNMF(
            k, batch_size=4096, max_iter=3, random_state=0).fit(x).components_,
        "gensim's Nmf, 1 pass": lambda: Nmf(
            Sparse2Corpus(x, documents_columns=False), k, chunksize=4096,
            random_state=0).get_topics()}
    rows = []
    for peer, fit in fits.items():
        began = time.perf_counter()
        h = fit()
        seconds = time.perf_counter() - began
        with h5py.File(model, "r+") as file:
            file["H"][:] = h
        loss = parnmf("transform", model, matrix, "-o", model.with_name("w.h5")).result["loss"]
        rows.append([peer, seconds, gain(loss, rank_one, best)])
    print_table([f"{name}, k={k}", "seconds", "gain"], rows)


def updates(corpora: Path, model: Path, _: int) -> None:
    rows, part = [], model.with_name("part.npz")
    for name, k, loss in TEXTS:
        matrix = converted(corpora, name)
        x = rows_of(matrix)
        rank_one, best = (parnmf("fit", matrix, "-k", each, "--loss", loss, "-o", model)
                          .result["loss"] for each in (1, k))
        order, seconds = np.random.default_rng(0).permutation(x.shape[0]), []
        for tenth, chosen in enumerate(np.array_split(order, 10)):
            sp.save_npz(part, x[chosen], compressed=False)
            task = (["update", model.rename(model.with_name("last.h5"))] if tenth else
                    ["fit", "-k", k, "--loss", loss])
            seconds.append(parnmf(*task, part, "-o", model).seconds)
        found = parnmf("transform", model, matrix, "-o", model.with_name("w.h5")).result["loss"]
        rows.append([name, k, loss, statistics.median(seconds[1:]), gain(found, rank_one, best)])
    print_table(["corpus", "k", "loss", "seconds an update", "gain"], rows)


def pubmed(corpora: Path, model: Path, repeats: int) -> None:
    """Under Frobenius the fit in memory starts and searches on all rows. Under KL that would take
    too long, so it takes three iterations from the streamed fit."""
    matrix = generated(corpora / "pubmed.h5ad", 8_200_000, 480_000_000)
    for loss in "frobenius", "kl":
        words = [matrix, "--loss", loss, "-k"]
        rank_one = parnmf("fit", *words, 1, "--memory", "2G", "-o", model).result["loss"]
        found, seconds, peak = median_fit(*words, 50, "--memory", "2G", "-o", model,
                                          repeats=repeats)
        start = ["--init-from", model, "--max-iter", 3] if loss == "kl" else ["--init", "anchors"]
        best, held, most = median_fit(*words, 50, *start, "-o", model.with_name("held.h5"),
                                      repeats=1)
        print_table(["PubMed's size, k=50", "seconds", "GB", "in memory: seconds", "GB", "gain"],
                    [[loss, seconds, peak / 1e9, held, most / 1e9, gain(found, rank_one, best)]])


def huge(corpora: Path, model: Path, _: int) -> None:
    matrix = generated(corpora / "huge.h5ad", 34_000_000, 2_000_000_000)
    words = ["fit", matrix, "-k", 50, "--memory", 4e9, "--checkpoint-every", 0, "-o"]
    whole, [peak] = parnmf_with_peaks(*words, model)
    resumed = model.with_name("resumed.h5")
    with subprocess.Popen([str(word) for word in [common.PARNMF, *words, resumed, "--quiet"]],
                          env=common.system_environment()) as killed:
        while not Path(f"{resumed}.checkpoint").exists() and killed.poll() is None:
            time.sleep(0.1)
        time.sleep(whole.result["seconds"]["iterate"] / whole.result["iterations"] / 2)
        killed.kill()
    again = parnmf(*words, resumed).result
    with h5py.File(model) as one, h5py.File(resumed) as other:
        same = np.array_equal(one["H"], other["H"]) and all(
            np.array_equal(one["W"][at:at + 10**6], other["W"][at:at + 10**6])
            for at in range(0, again["rows"], 10**6))
    print_table(["non-zeros", "seconds", "GB", "passes", "resumed after pass", "the same bits"],
                [[f"{again['nnz']:,}", whole.seconds, peak / 1e9, again["iterations"],
                  again["resumed_at"], same]])


PARTS = {part.__name__: part for part in (text, peers, updates, pubmed, huge)}


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS)[:3],
                        help="default: the first three")
    parser.add_argument("--repeats", type=int, default=3, help="of the timed fits")
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.corpora) as scratch:
            PARTS[name](arguments.corpora, Path(scratch, "model.h5"), arguments.repeats)


if __name__ == "__main__":
    main()
