"""How often a sweep suggests the planted k of generated corpora, and none on structureless ones."""

import argparse
import collections
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

from common import CORES, parnmf, print_table

GRIDS = {5: "3-8", 12: "9-15", 30: "24,28-32,36", 1: "2,3,5,12"}  # 1 topic is noise
VARIANTS = {"counts": [], "tfidf": ["--tfidf"], "kl": ["--loss", "kl"]}
ROWS, COLS = 3000, 2000


def write_corpus(path: Path, topics: int, words: int, shared: float, seed: int) -> None:
    """Each topic draws a share of its words from one Zipf law that all have, and the rest from one
    of its own over the same terms. Half the documents mix in a second topic."""
    random = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, COLS + 1)
    zipf /= zipf.sum()
    h = np.array([shared * zipf + (1 - shared) * random.permutation(zipf) for _ in range(topics)])
    second = random.uniform(0, 0.5, (ROWS, 1)) * (random.random((ROWS, 1)) < 0.5)
    mixed = (1 - second) * h[random.integers(topics, size=ROWS)] + second * h[
        random.integers(topics, size=ROWS)]
    counts = random.poisson(words * random.lognormal(0, 0.5, (ROWS, 1)) * mixed)
    scipy.sparse.save_npz(path, scipy.sparse.csr_matrix(counts), compressed=False)


def suggestion(topics: int, variant: str, arguments: argparse.Namespace, seed: int) -> int | None:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.npz"
        write_corpus(corpus, topics, max(60, arguments.words * topics), arguments.shared, seed)
        run = parnmf("sweep", corpus, "-k", GRIDS[topics], *VARIANTS[variant], "--seed", 100 * seed,
                     "--restarts", arguments.restarts, "--threads", 1,
                     "-o", Path(folder) / "sweep.h5")
    suggested: int | None = run.result["suggested_k"]
    return suggested


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--restarts", type=int, default=10)
    parser.add_argument("--words", type=int, default=5,
                        help="in a document, for each topic of the corpus; at least 60 in all")
    parser.add_argument("--shared", type=float, default=0.6, help="of each topic's words")
    parser.add_argument("--topics", nargs="+", type=int, choices=GRIDS, default=list(GRIDS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["tfidf", "kl"])
    arguments = parser.parse_args()
    rows = []
    for variant in arguments.variants:
        for topics in arguments.topics:
            right = topics if topics > 1 else None
            study = partial(suggestion, topics, variant, arguments)
            with ThreadPoolExecutor(CORES) as pool:
                tally = collections.Counter(pool.map(study, range(arguments.seeds)))
            rows.append([variant, right or "noise", GRIDS[topics],
                         f"{tally.pop(right, 0)} of {arguments.seeds}", dict(tally) or ""])
    print_table(["data", "planted", "k tried", "right", "other suggestions"], rows)


if __name__ == "__main__":
    main()
