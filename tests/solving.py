"""Fitting arrays through the command line, and the oracles that judge the results."""

from itertools import count
from types import SimpleNamespace

import h5py
import numpy as np
from scipy.special import xlogy

from fitting import attributes, factors, write_matrix
from harness import refusal, run

A = np.array([[2, 1], [1, 2.]])
T = np.array([[1, 0, 2], [0, 3, 1], [2, 1, 0], [1, 2, 1.]])
S = np.array([[1, 0, 2], [0, 1, 1], [1, 1, 3], [2, 1, 5.]])

METHODS = [("frobenius", "hals"), ("frobenius", "mu"), ("kl", "amu"), ("kl", "mu")]


class Bench:
    """A folder in which arrays become files, and options are keywords."""

    def __init__(self, folder):
        self.folder, self.numbers = folder, count()

    def path(self, suffix):
        return self.folder / f"{next(self.numbers)}{suffix}"

    def matrix(self, x):
        path = self.path(".mtx")
        write_matrix(path, x)
        return path

    def words(self, x, k, output, start=None, **options):
        if start:
            options["init_from"] = self.path(".h5")
            with h5py.File(options["init_from"], "w") as file:
                file.update(start)
        return ["fit", self.matrix(x), "-k", k, "-o", output, *flags(options)]

    def fit(self, x, k, ranks=1, env=None, **options):
        path = self.path(".h5")
        log = run(*self.words(x, k, path, **options), ranks=ranks, env=env)
        w, h = (factor.astype(float) for factor in factors(path))
        with h5py.File(path, "r") as model:
            history = model["history/loss"][:] if "history/loss" in model else None
        return SimpleNamespace(W=w, H=h, history=history, path=path, log=log.stderr + log.stdout,
                               **attributes(path))

    def refuse(self, x, k, ranks=1, status=1, **options):
        path = self.path(".h5")
        message = refusal(*self.words(x, k, path, **options), ranks=ranks, status=status)
        assert not path.exists()
        return message

    def transform(self, model, x, ranks=1, **options):
        path = self.path(".h5")
        run("transform", model.path, self.matrix(x), "-o", path, *flags(options), ranks=ranks)
        with h5py.File(path, "r") as result:
            return result["W"][:].astype(float)


def flags(options):
    return [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in options.items()]


def noisy_counts(rows, cols, seed=0, topics=6):
    """Sparse, with skewed rows and columns."""
    random = np.random.default_rng(seed)
    w = random.gamma(0.3, size=(rows, topics)) * random.lognormal(0, 0.7, (rows, 1))
    h = random.gamma(0.3, size=(topics, cols)) * random.lognormal(0, 0.7, cols)
    return random.poisson(w @ h).astype(float)


def distance(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def loss_of(loss, x, y):
    if loss == "kl":
        return (xlogy(x, x) - xlogy(x, y) - x + y).sum()
    return ((x - y) ** 2).sum() / 2
