"""scikit-learn's NMF, with parnmf's solver."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, validation

from . import _library as c
from ._input import Source, unmasked
from ._job import Job, call, warn
from ._model import Array, get_factor

_LOSSES = {"frobenius": "frobenius", 2: "frobenius", "kullback-leibler": "kl", 1: "kl"}
_STARTS = (None, "anchors", "random", "nndsvd", "nndsvda", "nndsvdar", "custom")
_UNIT_FREE = "l1_w", "l1_h", "l2_w", "l2_h"

# Up to this many stored values, double precision takes no time worth saving.
_SMALL = 100_000


def _as_slab(rows: Array) -> tuple[c.Slab, Array]:
    """The slab, and the array that must outlive it."""
    values = np.ascontiguousarray(rows, np.float64)
    return c.Slab(0, len(values), values.ctypes.data), values


def _check_factor(factor: Any, name: str, shape: tuple[int, int], dtype: Any) -> Array:
    whom = f"NMF (input {name})"
    if factor is None:
        raise ValueError(f"{name} must be given, as an array of shape {shape}")
    checked: Array = check_array(factor)
    for axis, needed, given in zip(("first", "second"), shape, checked.shape, strict=True):
        if given != needed:
            raise ValueError(f"Array with wrong {axis} dimension passed to {whom}. "
                             f"Expected {needed}, but got {given}.")
    validation.check_non_negative(checked, whom)
    if checked.dtype != dtype:
        raise TypeError(f"{name} should have the same dtype as X, {dtype}, not {checked.dtype}.")
    return checked


def _check_start(factor: Any, name: str, shape: tuple[int, int], dtype: Any) -> Array:
    checked = _check_factor(factor, name, shape, dtype)
    if not checked.any():
        raise ValueError(f"Array passed to NMF (input {name}) is full of zeros.")
    return checked


@contextmanager
def _in_sklearn_words(X: Any, missing: str | None) -> Iterator[None]:
    """The library checks X as it reads it, so scikit-learn's passes run only to word a refusal."""
    try:
        yield
    except ValueError as refusal:
        if "missing=" in str(refusal):
            raise ValueError(f"Input X contains NaN: {refusal}") from None
        if not missing:
            check_array(X, accept_sparse=True, input_name="X", estimator="NMF")
        validation.check_non_negative(X, "NMF (input X)")
        raise


def _widened(factor: Array, k: int) -> Array:
    return factor if factor.shape[1] == k else np.pad(factor, [(0, 0), (0, k - factor.shape[1])])


def _resized_sums(sums: Array, k: int) -> Array:
    """Those of parnmf_model_get_sums, with zeros for any further components."""
    had = math.isqrt(len(sums) - 1)
    square = np.pad(sums[1:].reshape(had + 1, had), (0, max(k - had, 0)))
    return np.concatenate([sums[:1], square[:k + 1, :k].ravel()])


class NMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Non-negative matrix factorization, X ≈ W H, in place of `sklearn.decomposition.NMF`.

    Parameters
    ----------
    n_components : int, "auto" or None
        By default, the number of features, or that of the rows of a custom H. Components beyond
        min(n_samples, n_features) have nothing to explain, and are zero.
    init : None, "anchors", "random", "nndsvd", "nndsvda", "nndsvdar" or "custom"
        None is parnmf's own start.
    solver : "auto", "cd" or "mu"
        "cd" is extrapolated coordinate descent. "mu" is multiplicative updates, which under the
        KL loss are accelerated unless the start is "custom".
    beta_loss : "frobenius" or 2, "kullback-leibler" or 1
    tol, max_iter
        The fit ends when the loss has stayed level to within `tol`, or after `max_iter`.
    random_state : int, RandomState or None
        With None, only a random `init` differs from fit to fit.
    alpha_W, alpha_H, l1_ratio
        scikit-learn's penalties, whose effect depends on the units of X.
    shuffle : bool
        True is refused.
    verbose : int
        Shows progress from the start, and not only of long work in a terminal or a notebook.
    l1_w, l1_h, l2_w, l2_h : float
        Penalties on W and H that do not depend on the units of X. Try 0.01 to 0.1.
    refine : "auto" or int
        The rounds of the search for a better optimum. 0 is the plain algorithm.
    precision : "auto", "single" or "double"
        Of the arithmetic; results have the dtype of X. "auto" is single, but double for
        data with up to 100,000 stored values, or with a positive `tol` below 1e-6.
    threads : int or None
        By default, all the cores that threadpoolctl or OMP_NUM_THREADS allows.
    missing : None, "nan" or "absent"
        The unknown cells: NaN and masked ones, or also those that a sparse X does not store.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        H, with the heaviest first. Each row sums to 1, unless `alpha_W` sets its scale.
    n_components_, reconstruction_err_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(self, n_components: int | str | None = "auto", *, init: str | None = None,
                 solver: str = "auto", beta_loss: str | float = "frobenius", tol: float = 1e-4,
                 max_iter: int = 1000, random_state: Any = None, alpha_W: float = 0.0,
                 alpha_H: float | str = "same", l1_ratio: float = 0.0, verbose: int = 0,
                 shuffle: bool = False, l1_w: float = 0.0, l1_h: float = 0.0, l2_w: float = 0.0,
                 l2_h: float = 0.0, refine: int | str = "auto", precision: str = "auto",
                 threads: int | None = None, missing: str | None = None) -> None:
        self.n_components, self.init, self.solver = n_components, init, solver
        self.beta_loss, self.tol, self.max_iter = beta_loss, tol, max_iter
        self.random_state, self.verbose, self.shuffle = random_state, verbose, shuffle
        self.alpha_W, self.alpha_H, self.l1_ratio = alpha_W, alpha_H, l1_ratio
        self.l1_w, self.l1_h, self.l2_w, self.l2_h = l1_w, l1_h, l2_w, l2_h
        self.refine, self.precision, self.threads = refine, precision, threads
        self.missing = missing

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> NMF:
        """Learns the components. W and H are the start, if `init` is "custom"."""
        self._fit(X, W, H)
        return self

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Array:
        """Learns the components, and returns W."""
        model, info, scales = self._fit(X, W, H)
        weights = get_factor(model, c.FACTOR_W, range(info["rows"]), info["k"],
                             self.components_.dtype)
        if self.alpha_W:
            weights *= scales
        return _widened(weights, self.n_components_)

    def partial_fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> NMF:
        """Learns from these rows too, without the earlier ones. Components keep their places.

        Unless the estimator has been fitted, this is `fit`.
        """
        if not hasattr(self, "components_"):
            return self.fit(X, W=W, H=H)
        self._check_parameters()
        X = self._checked(X, reset=False)
        if not np.any(X if isinstance(X, np.ndarray) else X.data):
            return self
        k = min(np.shape(self.components_))
        job = self._job("update", X, tol=self.tol, max_iter=self.max_iter, l1_ratio=self.l1_ratio,
                        **self._penalties())
        slab, _values = _as_slab(np.transpose(self.components_[:k]))
        earlier, model = c.Handle("model"), c.Handle("model")
        job.run("from_parts", ctypes.byref(c.Parts(k, self._loss() == "kl", slab)), earlier.place)
        if hasattr(self, "_sums"):
            sums = _resized_sums(self._sums, k)
            call(c.lib.parnmf_model_set_sums, earlier, ctypes.c_void_p(sums.ctypes.data))
        with _in_sklearn_words(X, self.missing):
            info = job.run("update", earlier, Source(job, X), None, model.place)
        self._adopt(job, model, info, len(self.components_), self._result_type(X))
        return self

    def transform(self, X: Any) -> Array:
        """W for new rows, under `components_`."""
        validation.check_is_fitted(self, "components_")
        return self._solve(self._checked(X, reset=False))

    def inverse_transform(self, X: Any) -> Any:
        """W H, for the weights W that X holds."""
        validation.check_is_fitted(self, "components_")
        return X @ self.components_

    def _solve(self, X: Any) -> Array:
        tol = self.tol if self.tol > 0 else None
        job = self._job("transform", X, tol=tol)
        # The zero components at the end may be more than the library takes.
        k = len(self.components_)
        while k > 1 and not np.any(self.components_[k - 1]):
            k -= 1
        slab, _values = _as_slab(np.transpose(self.components_[:k]))
        penalty = self._penalty_on_rows()
        prior = self._prior_on_rows(k)
        parts = c.Parts(k, self._loss() == "kl", slab, *(row.ctypes.data for row in penalty),
                        None if prior is None else prior.ctypes.data)
        model, weights = c.Handle("model"), c.Handle("model")
        job.run("from_parts", ctypes.byref(parts), model.place)
        with _in_sklearn_words(X, self.missing):
            job.run("transform", model, Source(job, X), None, weights.place)
        solved = get_factor(weights, c.FACTOR_W, range(X.shape[0]), k, self._result_type(X))
        return _widened(solved, len(self.components_))

    def _penalty_on_rows(self) -> Array:
        """alpha_W states it, whereas only a fit finds what the unit-free penalties come to."""
        k = len(self.components_)
        if not any(getattr(self, name) for name in _UNIT_FREE):
            return self._elastic_net(k)
        found: Array | None = getattr(self, "_row_penalty", None)
        if found is None or found.shape[1] != k:
            raise ValueError(f"the penalties {_UNIT_FREE} apply only to components that were "
                             "fitted with them; use alpha_W and l1_ratio instead")
        return found

    def _prior_on_rows(self, k: int) -> Array | None:
        """Of the first k components. Only a fit with `missing` learns one."""
        prior: Array | None = getattr(self, "_row_prior", None)
        if prior is None or len(prior) != len(self.components_) + 3:
            return None
        return np.concatenate([prior[:k], prior[-3:]])

    def _fit(self, X: Any, W: Any, H: Any) -> tuple[c.Handle, dict[str, Any], Array]:
        """Also returns what each column of the model's W must be multiplied by."""
        self._check_parameters()
        X = self._checked(X, reset=True)
        k, custom = self._choose_k(X, H), self.init == "custom"
        job = self._job("fit", X, k=k if custom else min(k, *X.shape), loss=self._loss(),
                        solver=self._solver(), init=None if custom else self.init,
                        seed=self._seed(), tol=self.tol, max_iter=self.max_iter,
                        refine=self.refine, l1_ratio=self.l1_ratio, **self._penalties())
        dtype, model = self._result_type(X), c.Handle("model")
        if custom:
            h, _h_values = _as_slab(_check_start(H, "H", (k, X.shape[1]), dtype).T)
            w, _w_values = _as_slab(_check_start(W, "W", (X.shape[0], k), dtype))
            c.lib.parnmf_set_start(job.handle, ctypes.byref(w), ctypes.byref(h))
        elif W is not None or H is not None:
            warn("When init!='custom', provided W or H are ignored.", RuntimeWarning)
        with _in_sklearn_words(X, self.missing):
            info = job.run("fit", Source(job, X), None, model.place)
        return model, info, self._adopt(job, model, info, k, dtype)

    def _penalties(self) -> dict[str, Any]:
        unit_free = {name: getattr(self, name) for name in _UNIT_FREE}
        return unit_free | {"alpha_w": self.alpha_W, "alpha_h": self._alpha_h()}

    def _adopt(self, job: Job, model: c.Handle, info: dict[str, Any], k: int, dtype: Any) -> Array:
        """Sets the fitted attributes, and returns the scales of `_fit`."""
        penalties = self._penalties()
        self._sums = np.empty(1 + info["k"] + info["k"] ** 2)
        call(c.lib.parnmf_model_get_sums, model, ctypes.c_void_p(self._sums.ctypes.data))
        columns = get_factor(model, c.FACTOR_H, range(info["cols"]), info["k"], dtype)
        self.components_ = _widened(columns, k).T
        self.n_components_ = self._n_components = k
        self.n_iter_ = info["iterations"]
        self.reconstruction_err_ = math.sqrt(2 * max(info.get("loss", math.inf), 0))
        self._row_penalty = self._row_prior = None
        scales = np.ones(info["k"])
        details = job.run("details", model) if self.missing or any(penalties.values()) else {}
        if any(penalties.values()):
            found = np.array([details["linear"], details["quadratic"]])
            self._row_penalty = _widened(found, k)
            scales = self._rescale_for_alpha(found) if self.alpha_W else scales
        if "prior" in details:
            typical, pulls = details["prior"][:-3] * scales, details["prior"][-3:]
            self._row_prior = np.concatenate([typical, np.zeros(k - len(typical)), pulls])
        if info["dead_parts"] == info["k"]:
            warn("The penalty leaves no weight in any component. Lower alpha_W or alpha_H.",
                 UserWarning)
        elif info["stop_reason"] == "max_iter" and self.tol > 0:
            warn(f"Maximum number of iterations {self.max_iter} reached. Increase it to improve "
                 "convergence.", ConvergenceWarning)
        return scales

    def _alpha_h(self) -> float | str:
        return self.alpha_W if self.alpha_H == "same" else self.alpha_H

    def _elastic_net(self, k: int) -> Array:
        """The linear and quadratic penalty on a row of W, as scikit-learn defines them."""
        strength = float(self.alpha_W) * len(self.components_[0])
        return strength * np.outer([self.l1_ratio, 1 - self.l1_ratio], np.ones(k))

    def _rescale_for_alpha(self, found: Array) -> Array:
        """Scales the components so that a row pays what scikit-learn states, and not `found`."""
        stated = self._elastic_net(found.shape[1])
        scales = found[0] / stated[0] if self.l1_ratio else np.sqrt(found[1] / stated[1])
        scales[scales == 0] = 1
        self.components_[:len(scales)] /= scales[:, None]
        return np.asarray(scales)

    def _check_parameters(self) -> None:
        """Those that the library does not see under their own names."""
        def refuse(name: str, advice: str) -> ValueError:
            return ValueError(f"Invalid {name} parameter {getattr(self, name)!r}: {advice}")

        k = self.n_components
        if k not in (None, "auto") and not (isinstance(k, Integral) and int(k) >= 1):
            raise refuse("n_components", "it takes a whole number from 1, 'auto' or None")
        if self.init not in _STARTS:
            raise refuse("init", f"it takes one of {_STARTS}")
        if self.solver not in ("auto", "cd", "mu"):
            raise refuse("solver", "it takes 'auto', 'cd' or 'mu'")
        if self._loss() == "kl" and self.solver == "cd":
            raise ValueError("Invalid beta_loss parameter: solver 'cd' does not handle beta_loss = "
                             f"{self.beta_loss!r}; leave solver out, or give 'mu'")
        for name in "tol", "max_iter", "alpha_W":
            if not isinstance(getattr(self, name), Real):
                raise refuse(name, "it takes a number")
        if not (isinstance(self.l1_ratio, Real) and 0 <= float(self.l1_ratio) <= 1):
            raise refuse("l1_ratio", "it takes a number from 0 to 1")
        if self.alpha_W and any(getattr(self, name) for name in _UNIT_FREE):
            raise refuse("alpha_W", f"give either it or the penalties {_UNIT_FREE}")
        if self.shuffle:
            raise refuse("shuffle", "components are updated in a fixed order. For fits that "
                         "differ, use init='random' with random_state")

    def _checked(self, X: Any, reset: bool) -> Any:
        """Integers stay as they are, since a copy of X in float64 would serve nothing."""
        X, how = unmasked(X), {"accept_sparse": ("csr", "csc"), "reset": reset}
        if hasattr(validation, "validate_data"):  # from scikit-learn 1.6
            return validation.validate_data(self, X, ensure_all_finite=False, **how)
        return self._validate_data(X, force_all_finite=False, **how)

    def _choose_k(self, X: Any, H: Any) -> int:
        if self.n_components == "auto" and self.init == "custom" and H is not None:
            return len(H)
        k = int(X.shape[1] if self.n_components in (None, "auto") else self.n_components)
        if k > min(X.shape) and str(self.init).startswith("nndsvd"):
            raise ValueError(f"init = '{self.init}' can only be used when "
                             "n_components <= min(n_samples, n_features)")
        return k

    def _loss(self) -> str:
        if self.beta_loss not in _LOSSES:
            raise ValueError(f"Invalid beta_loss parameter {self.beta_loss!r}: parnmf has "
                             "'frobenius' (2) and 'kullback-leibler' (1)")
        return _LOSSES[self.beta_loss]

    def _solver(self) -> str:
        """scikit-learn's users must say "mu" to get KL at all, so that is no wish to be slow."""
        plain = self.solver == "mu" and (self._loss() != "kl" or self.init == "custom")
        return "mu" if plain else "auto"

    def _seed(self) -> int | None:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if self.random_state is None and self.init not in ("random", "nndsvdar"):
            return None
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    @staticmethod
    def _result_type(X: Any) -> np.dtype[Any]:
        return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)

    def _job(self, task: str, X: Any, **options: Any) -> Job:
        precision = self.precision
        if precision == "auto":
            precision = "double" if X.size <= _SMALL or 0 < self.tol < 1e-6 else "single"
        options |= {"precision": precision, "threads": self.threads, "missing": self.missing}
        return Job(task, options, progress=True if self.verbose else None)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.input_tags.allow_nan = bool(self.missing)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same, before scikit-learn 1.6."""
        return {"requires_positive_X": True, "preserves_dtype": [np.float64, np.float32],
                "allow_nan": bool(self.missing)}


def non_negative_factorization(X: Any, W: Any = None, H: Any = None,
                               n_components: int | str | None = "auto", *, update_H: bool = True,
                               **parameters: Any) -> tuple[Array, Array, int]:
    """Returns W, H and the number of iterations, in place of scikit-learn's function.

    The parameters are those of `NMF`. Without `update_H`, each row of W is solved on its own for
    the given H, and the number is 0.
    """
    nmf = NMF(n_components, **parameters)
    if update_H:
        return nmf.fit_transform(X, W=W, H=H), nmf.components_, nmf.n_iter_
    if W is not None:
        warn("When update_H=False, the provided initial W is not used.", RuntimeWarning)
    nmf._check_parameters()
    X = nmf._checked(X, reset=True)
    k = len(H) if n_components == "auto" and H is not None else nmf._choose_k(X, H)
    nmf.components_ = _check_factor(H, "H", (k, X.shape[1]), nmf._result_type(X))
    return nmf._solve(X), nmf.components_, 0
