"""Compares the topics of a default fit of raw text with those of tomotopy's LDA after 1,000 sweeps.

NMI is between each document's heaviest topic and its label. NPMI is over the pairs among each
topic's ten heaviest terms. Both get the same counts, and k is the number of labels. parnmf's time
is that of the whole command. tomotopy's is ten times that of its first 100 sweeps, on one worker
or on all cores, whichever is faster.

tomotopy's whole runs take long. Each is kept in CORPORA/lda, so they are made only once.
"""

import json
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse as sp
import tomotopy
from sklearn.metrics import normalized_mutual_info_score

import common
import corpora

Labelled = Iterator[tuple[str, str]]
Figures = dict[str, float]
SWEEPS = 1000
DEFAULT_PREPARATION = ["--stop-words", "auto", "--drop-numbers", "--min-df", 2]


def newsgroups(matrices: Path) -> Labelled:
    x = sp.load_npz(matrices / "newsgroups.npz").tocsr()
    words = np.array((matrices / "newsgroups.vocab.txt").read_text().split())
    for label, row in zip((matrices / "newsgroups.labels.txt").read_text().split(), x):
        yield label, " ".join(np.repeat(words[row.indices], row.data.astype(int)))


def nouns(downloads: Path) -> Labelled:
    data = corpora.contents_of("wordnet-base", downloads) / "usr/share/wordnet/data.noun"
    yield from re.findall(r"^\d+ (\d+) [^|\n]*\|(.*)", data.read_text(), re.MULTILINE)


def foldoc(downloads: Path) -> Labelled:
    """The entries of the 15 commonest subjects, without the tag that names the subject."""
    book = corpora.contents_of("dict-foldoc", downloads) / "usr/share/dictd/foldoc.dict.dz"
    entries = [match.groups() for entry in re.split(r"\n\n(?=\S)", corpora.read_gzip(book))
               if (match := re.search(r"\n\n +<([a-z ]+)[^>]*>(.*)", entry, re.DOTALL))]
    subjects = dict(Counter(subject for subject, _ in entries).most_common(15))
    yield from (entry for entry in entries if entry[0] in subjects)


@dataclass
class Corpus:
    text: Path
    labels: np.ndarray
    counts: sp.csr_matrix

    @property
    def k(self) -> int:
        return len(set(self.labels))

    @property
    def filled(self) -> np.ndarray:
        return self.counts.getnnz(axis=1) > 0


def prepared(name: str, folder: Path, matrices: Path) -> Corpus:
    text, labels, counts = (folder / f"{name}.{end}" for end in ("txt", "labels", "h5ad"))
    if not labels.exists():
        with tempfile.TemporaryDirectory() as downloads:
            source = {"newsgroups": newsgroups, "nouns": nouns, "foldoc": foldoc}[name]
            documents = list(source(matrices if name == "newsgroups" else Path(downloads)))
        text.write_text("".join(" ".join(words.split()) + "\n" for _, words in documents))
        labels.write_text("\n".join(label for label, _ in documents))
    common.parnmf("convert", text, "--from", "text", *DEFAULT_PREPARATION, "-o", counts)
    with h5py.File(counts) as file:
        x = sp.csr_matrix(tuple(file["X"][part][:] for part in ("data", "indices", "indptr")))
    return Corpus(text, np.array(labels.read_text().split("\n")), x)


def npmi(x: sp.csr_matrix, h: np.ndarray) -> float:
    """A pair that no document has counts as -1."""
    present, scores = (x > 0).astype(float).tocsc(), []
    for topic in h:
        columns = present[:, np.argsort(-topic)[:10]]
        shares = (columns.T @ columns).toarray() / x.shape[0]
        a, b = np.triu_indices(10, 1)
        both = np.maximum(shares[a, b], 1e-300)
        scores.append(np.where(shares[a, b] > 0,
                               np.log(both / shares[a, a] / shares[b, b]) / -np.log(both), -1))
    return float(np.mean(scores))


def quality(corpus: Corpus, w: np.ndarray, h: np.ndarray) -> Figures:
    """Documents without terms are left out of the NMI."""
    filled = corpus.filled
    return {"nmi": normalized_mutual_info_score(corpus.labels[filled], w[filled].argmax(axis=1)),
            "npmi": npmi(corpus.counts, h)}


def by_parnmf(corpus: Corpus, seed: int) -> Figures:
    path = corpus.text.with_suffix(".model.h5")
    run = common.parnmf("fit", corpus.text, "--from", "text", "-k", corpus.k, "--seed", seed,
                        "-o", path)
    with h5py.File(path) as model:
        return {**quality(corpus, model["W"][:], model["H"][:]), "seconds": run.seconds}


def lda_model(corpus: Corpus, seed: int) -> tomotopy.LDAModel:
    model = tomotopy.LDAModel(k=corpus.k, seed=seed)
    for row in corpus.counts[corpus.filled]:
        model.add_doc(map(str, np.repeat(row.indices, row.data.astype(int))))
    return model


def lda_seconds(corpus: Corpus, workers: int) -> float:
    model = lda_model(corpus, 0)
    model.train(0)
    return SWEEPS / 100 * common.seconds_of(lambda: model.train(100, workers=workers))


def by_lda(corpus: Corpus, seed: int) -> Figures:
    x, model = corpus.counts, lda_model(corpus, seed)
    began = time.process_time()
    model.train(SWEEPS, workers=1)
    cpu_seconds = time.process_time() - began
    w, h = np.zeros((x.shape[0], corpus.k)), np.zeros((corpus.k, x.shape[1]))
    w[corpus.filled] = [document.get_topic_dist() for document in model.docs]
    h[:, list(map(int, model.used_vocabs))] = list(map(model.get_topic_word_dist, range(corpus.k)))
    return {**quality(corpus, w, h), "cpu_seconds": cpu_seconds}


def kept_lda(corpus: Corpus, seed: int) -> Figures:
    path = corpus.text.parent / "lda" / f"{corpus.text.stem}-{seed}.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(by_lda(corpus, seed)))
    return json.loads(path.read_text())


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("matrices", type=Path, help="it holds newsgroups.npz, with its "
                        "newsgroups.vocab.txt and newsgroups.labels.txt")
    names = ["newsgroups", "nouns", "foldoc"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    arguments.corpora.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in arguments.only:
        corpus = prepared(name, arguments.corpora, arguments.matrices)
        runs = [[solve(corpus, seed) for seed in range(arguments.seeds)]
                for solve in (by_parnmf, kept_lda)]
        medians = [statistics.median(run[figure] for run in side)
                   for figure in ("nmi", "npmi") for side in runs]
        ours = statistics.median(run["seconds"] for run in runs[0])
        theirs = min(lda_seconds(corpus, workers) for workers in {1, common.CORES})
        rows.append([f"{name}, k={corpus.k}", *medians, ours, theirs, theirs / ours])
    header = ["corpus", "NMI", "LDA's", "NPMI", "LDA's", "seconds", "LDA's", "lead"]
    common.print_table(header, rows)


if __name__ == "__main__":
    main()
