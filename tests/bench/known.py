"""Fixed components, columns that new rows lack, and seed words, each against a known answer.

The folder holds pbmc3k.npz, and newsgroups.npz with its .vocab.txt and .labels.txt.
"""

import statistics
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.optimize
import scipy.sparse

import common

LOSSES = ["frobenius", "kl"]
SEEDS = {
    "distinct": {"sci.space": "space nasa orbit launch",
                 "rec.sport.hockey": "hockey nhl playoffs puck",
                 "sci.crypt": "encryption clipper key privacy",
                 "talk.politics.guns": "gun guns firearms weapons",
                 "sci.med": "doctor disease medical patients"},
    "with close neighbours": {"rec.sport.baseball": "baseball pitching inning braves",
                              "rec.motorcycles": "bike motorcycle ride helmet",
                              "comp.sys.mac.hardware": "mac apple quadra centris",
                              "sci.electronics": "circuit voltage electronics amp",
                              "alt.atheism": "atheism atheist atheists theism"}}


def fixed_components(loss: str, seeds: range) -> list[object]:
    """Ten sparse components, in 2,000 rows of 500 Poisson counts."""
    import parnmf

    unchanged, least_cosine = 0, 1.0
    for seed in seeds:
        random = np.random.default_rng(seed)
        h = random.gamma(1, size=(10, 500)) * (random.random((10, 500)) < 0.3)
        w = random.gamma(1, size=(2000, 10)) * (random.random((2000, 10)) < 0.4)
        found = parnmf.fit(random.poisson(3 * w @ h), 10, fix=h[:3], loss=loss, seed=seed).H
        unchanged += (found[:3] == h[:3]).all()
        wanted, found = (m[3:] / np.linalg.norm(m[3:], axis=1, keepdims=True) for m in (h, found))
        least_cosine = min(least_cosine, (wanted @ found.T).max(axis=1).min())
    return [loss, f"{unchanged} of {len(seeds)}", f"{least_cosine:.4f}"]


def withheld_genes(folder: Path) -> list[list[object]]:
    import parnmf

    x = scipy.sparse.load_npz(folder / "pbmc3k.npz").toarray().astype(np.float32)
    cells = pd.DataFrame(x, columns=[f"gene{j}" for j in range(x.shape[1])])
    model = parnmf.fit(cells, 10)
    shared = np.random.default_rng(0).permutation(x.shape[1])[:x.shape[1] // 2]
    q, r = np.linalg.qr(model.H[:, shared].T.astype(float))  # the same problem, in ten equations
    wanted = np.array([scipy.optimize.nnls(r, row)[0] for row in x[:, shared] @ q])
    found = {meaning: model.transform(cells.iloc[:, shared], lacking_columns=meaning)
             for meaning in ["auto", "zero"]}
    return [[meaning, np.linalg.norm(w - wanted) / np.linalg.norm(wanted),
             float((w.sum(axis=0) / model.W.sum(axis=0)).min())] for meaning, w in found.items()]


def seeded_topics(folder: Path, name: str, loss: str, seeds: range) -> list[object]:
    """A topic's newsgroup is the commonest among the documents whose main topic it is."""
    import parnmf

    x = scipy.sparse.load_npz(folder / "newsgroups.npz")
    labels = pd.Series((folder / "newsgroups.labels.txt").read_text().split())
    options = {"loss": loss, "tfidf": loss != "kl", "vocab": folder / "newsgroups.vocab.txt"}
    hits, supported, purities = 0, 0, []
    for seed in seeds:
        model = parnmf.fit(x, 20, seed=seed, seed_words=SEEDS[name], **options)
        main = model.shares().to_numpy().argmax(axis=1)
        groups = [labels[main == c].value_counts(normalize=True) for c in range(len(SEEDS[name]))]
        hits += [group.idxmax() for group in groups] == list(SEEDS[name])
        supported += model.info["component_names"] == list(SEEDS[name])
        purities += [group.get(own, 0) for group, own in zip(groups, SEEDS[name])]
    return [name, loss, f"{hits} of {len(seeds)}", f"{supported} of {len(seeds)}",
            statistics.median(purities), min(purities)]


def main() -> None:
    parser = common.argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="how many random seeds to try")
    arguments = parser.parse_args()
    common.use_package_in_place()
    warnings.simplefilter("ignore")
    folder, seeds = arguments.corpora, range(arguments.seeds)
    common.print_table(["loss", "fixed components unchanged", "least cosine of the other seven"],
                       [fixed_components(loss, seeds) for loss in LOSSES])
    common.print_table(["lacking columns", "relative distance from nnls",
                        "least part of its weight that a component keeps"], withheld_genes(folder))
    common.print_table(["seed words", "loss", "all five on their newsgroups", "none reported",
                        "median purity", "least"],
                       [seeded_topics(folder, name, loss, seeds)
                        for name in SEEDS for loss in LOSSES])


if __name__ == "__main__":
    main()
