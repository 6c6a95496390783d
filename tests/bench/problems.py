"""A problem for the races: a matrix, a k and a loss, with numpy's own value of that loss.

What is slow to find is kept in a scratch folder, which several runs may use at once.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from sklearn.feature_extraction.text import TfidfTransformer

ENTRIES_AT_ONCE = 4096  # so that their rows of W and columns of H stay in cache


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Gives a name to write to, so that a run that is stopped leaves no half of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    yield partial
    partial.replace(path)


@dataclass
class Cache:
    """JSON values, each in a file that is named after its key."""
    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / (re.sub(r"[^\w.-]+", "_", key) + ".json")

    def get(self, key: str, default: Any = None) -> Any:
        return json.loads(self.path(key).read_text()) if self.path(key).exists() else default

    def put(self, key: str, value: Any) -> None:
        with new_file(self.path(key)) as path:
            path.write_text(json.dumps(value))

    def get_or_compute(self, key: str, compute: Callable[[], Any]) -> Any:
        if not self.path(key).exists():
            self.put(key, compute())
        return self.get(key)


def find_matrix(name: str, folders: Sequence[Path]) -> Path:
    """NAME.npz or NAME.mtx. For NAME.tfidf the counts will do."""
    for stem in (name, name.removesuffix(".tfidf")):
        for path in (folder / (stem + suffix) for folder in folders for suffix in (".npz", ".mtx")):
            if path.exists():
                return path
    raise SystemExit(f"no {name}.npz or {name}.mtx in {', '.join(map(str, folders))}")


class Problem:
    def __init__(self, name: str, k: int, loss: str, folders: Sequence[Path], scratch: Path):
        self.name, self.k, self.loss = name, k, loss
        self.title = f"{name}, k={k}" + (", KL" if loss == "kl" else "")
        self.source = find_matrix(name, folders)
        self.scratch = scratch / f"{name}-{self.source.stat().st_size}"
        self.cache = Cache(self.scratch / f"{loss}-{k}")

    @cached_property
    def path(self) -> Path:
        """The matrix as plain CSR, which is quick to read."""
        path = self.scratch / "matrix.npz"
        if not path.exists():
            read = scipy.sparse.load_npz if self.source.suffix == ".npz" else scipy.io.mmread
            x = scipy.sparse.csr_matrix(read(self.source), dtype=np.float64)
            if self.source.stem != self.name:
                x = TfidfTransformer().fit_transform(x)
            x.eliminate_zeros()
            with new_file(path) as partial:
                scipy.sparse.save_npz(partial, x.sorted_indices().astype(np.float32), False)
        return path

    @cached_property
    def x(self) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix(scipy.sparse.load_npz(self.path), dtype=np.float64)

    @property
    def density(self) -> float:
        return self.x.nnz / (self.x.shape[0] * self.x.shape[1])

    @cached_property
    def zero_loss(self) -> float:
        """|X|^2 / 2, the Frobenius loss of WH = 0."""
        return float(self.x.data @ self.x.data) / 2

    def loss_of(self, w: np.ndarray, h: np.ndarray) -> float:
        """|X - WH|^2 / 2, or the sum of x log(x / wh) - x + wh."""
        w, ht = np.ascontiguousarray(w, np.float64), np.ascontiguousarray(h.T, np.float64)
        if not (w.min() >= 0 and ht.min() >= 0):
            raise ValueError(f"{self.title}: a factor has an entry that is negative or NaN")
        x = self.x
        if self.loss == "frobenius":
            return float(self.zero_loss - np.vdot(x @ ht, w) + np.vdot(w.T @ w, ht.T @ ht) / 2)
        rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
        total = w.sum(axis=0) @ ht.sum(axis=0) - x.data.sum()
        for first in range(0, x.nnz, ENTRIES_AT_ONCE):
            part = slice(first, first + ENTRIES_AT_ONCE)
            wh = np.einsum("ij,ij->i", w.take(rows[part], 0), ht.take(x.indices[part], 0))
            total += x.data[part] @ np.log(x.data[part] / np.maximum(wh, np.finfo(np.float32).tiny))
        return float(total)

    def rank_one_loss(self) -> float:
        """The best rank-one model is the first singular pair, or under KL the product of the
        row sums and the column sums over the total."""
        def compute() -> float:
            x = self.x
            if self.loss == "kl":
                return self.loss_of(np.asarray(x.sum(axis=1)), np.asarray(x.sum(axis=0)) / x.sum())
            [sigma] = scipy.sparse.linalg.svds(x, 1, return_singular_vectors=False, random_state=0)
            return self.zero_loss - float(sigma) ** 2 / 2

        return self.cache.get_or_compute("rank one", compute)
