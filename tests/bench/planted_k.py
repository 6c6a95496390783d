"""How often a sweep suggests the planted k of generated corpora, and none on structureless ones."""

import argparse
import collections
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common import CORES, parnmf, print_table

GRIDS = {5: "3-8", 12: "9-15", 30: "24,28-32,36", 1: "2,3,5,12"}  # 1 topic is noise
VARIANTS = {"counts": [], "tfidf": ["--tfidf"], "kl": ["--loss", "kl"]}


def suggestion(topics: int, variant: str, seed: int) -> int | None:
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder) / "corpus.h5ad"
        parnmf("generate", "--rows", 3000, "--cols", 2000, "--nnz", 120000, "-k", topics,
               "--seed", seed, "--threads", 1, "-o", corpus)
        run = parnmf("sweep", corpus, "-k", GRIDS[topics], *VARIANTS[variant], "--seed", 100 * seed,
                     "--threads", 1, "-o", Path(folder) / "sweep.h5")
    suggested: int | None = run.result["suggested_k"]
    return suggested


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["counts"])
    arguments = parser.parse_args()
    rows = []
    for variant in arguments.variants:
        for topics, grid in GRIDS.items():
            right = topics if topics > 1 else None
            with ThreadPoolExecutor(CORES) as pool:
                tally = collections.Counter(pool.map(partial(suggestion, topics, variant),
                                                     range(arguments.seeds)))
            rows.append([variant, right or "noise", grid,
                         f"{tally.pop(right, 0)} of {arguments.seeds}", dict(tally) or ""])
    print_table(["data", "planted", "k tried", "right", "other suggestions"], rows)


if __name__ == "__main__":
    main()
