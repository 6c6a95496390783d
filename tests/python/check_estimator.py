"""parnmf.NMF among scikit-learn's tools."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse as sp
import scipy.special
import sklearn.decomposition
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from parnmf import NMF, non_negative_factorization

RANDOM = np.random.default_rng(0)
LABELS = np.arange(90) % 3
X = RANDOM.poisson(1 + 8 * (LABELS[:, None] == np.arange(24) % 3)).astype(float)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [NMF(), NMF(2, beta_loss="kullback-leibler")], ids=repr)
def test_check_estimator(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("beta_loss", [2, 1])
def test_the_error_is_that_of_the_factors_and_no_worse_than_sklearns(beta_loss):
    ours = NMF(3, beta_loss=beta_loss, solver="mu", tol=1e-6, max_iter=5000)
    product = ours.fit_transform(X) @ ours.components_
    twice = ((X - product)**2 if beta_loss == 2 else 2 * scipy.special.kl_div(X, product)).sum()
    assert ours.reconstruction_err_ == pytest.approx(twice**0.5, rel=1e-6)
    theirs = sklearn.decomposition.NMF(3, beta_loss=beta_loss, solver="mu", max_iter=5000).fit(X)
    assert ours.reconstruction_err_ <= 1.0001 * theirs.reconstruction_err_


@pytest.mark.parametrize("beta_loss", [2, 1])
def test_mu_from_a_custom_start_is_sklearns(beta_loss):
    start = {"W": RANDOM.random((90, 3)) + 0.1, "H": RANDOM.random((3, 24)) + 0.1}
    products = []
    for kind in NMF, sklearn.decomposition.NMF:
        nmf = kind(3, init="custom", solver="mu", beta_loss=beta_loss, tol=0, max_iter=20)
        products.append(nmf.inverse_transform(nmf.fit_transform(X, **start)))
    np.testing.assert_allclose(*products, rtol=1e-6)


@pytest.mark.parametrize("given, result", [("f4", "f4"), ("f8", "f8"), ("i4", "f8"), ("i8", "f8")])
def test_results_have_sklearns_dtypes(given, result):
    nmf = NMF(3)
    assert nmf.fit_transform(X.astype(given)).dtype == nmf.components_.dtype == result
    assert nmf.transform(sp.csr_matrix(X.astype(given))).dtype == result


def test_transform_solves_for_components_that_the_user_sets():
    nmf = NMF(3, tol=1e-8)
    nmf.components_ = RANDOM.random((3, 24)) * [[1], [10], [1000]]
    expected = [scipy.optimize.nnls(nmf.components_.T, row)[0] for row in X]
    np.testing.assert_allclose(nmf.transform(X), expected, atol=1e-6)


def test_transform_follows_an_alpha_that_is_set_after_the_fit():
    nmf = NMF(3, tol=1e-8).fit(X).set_params(alpha_W=1e-3)
    ridge = np.vstack([nmf.components_.T, np.sqrt(24e-3) * np.eye(3)])
    expected = [scipy.optimize.nnls(ridge, np.pad(row, (0, 3)))[0] for row in X]
    np.testing.assert_allclose(nmf.transform(X), expected, atol=1e-5)


def test_a_unit_free_penalty_on_given_components_is_refused():
    with pytest.raises(ValueError, match="use alpha_W"):
        non_negative_factorization(X, H=X[:3], update_H=False, l1_w=0.1)


def test_more_zero_components_than_the_library_takes():
    nmf = NMF(5000).fit(X[:, :2])
    np.testing.assert_allclose(nmf.transform(X[:9, :2]) @ nmf.components_, X[:9, :2], atol=0.05)


def test_a_penalty_survives_pickling():
    nmf = NMF(3, l1_w=0.2, l2_w=0.1, tol=1e-8)
    w = nmf.fit_transform(X)
    assert (w == 0).mean() > (NMF(3).fit_transform(X) == 0).mean() + 0.1
    np.testing.assert_allclose(pickle.loads(pickle.dumps(nmf)).transform(X), w, atol=1e-2)


@pytest.mark.parametrize("loss, solver", [("frobenius", "cd"), ("kullback-leibler", "mu")])
@pytest.mark.parametrize("ratio, unit", [(0, 1), (0.5, 1), (1, 1), (0.5, 300)])
def test_alphas_reach_the_least_of_scikit_learns_objective(loss, solver, ratio, unit):
    x, alpha = unit * X, 0.01 * unit ** (1 if solver == "cd" else 0)
    shared = {"beta_loss": loss, "solver": solver, "alpha_W": alpha, "alpha_H": 2 * alpha,
              "l1_ratio": ratio, "tol": 1e-9, "max_iter": 3000}

    def objective(nmf, **start):
        w, h = nmf.fit_transform(x, **start), nmf.components_
        misfit = (x - w @ h) ** 2 / 2 if solver == "cd" else scipy.special.kl_div(x, w @ h)
        return w, misfit.sum() + sum(a * (ratio * f + (1 - ratio) * f ** 2 / 2).sum() for f, a in
                                     [(w, alpha * x.shape[1]), (h, 2 * alpha * x.shape[0])])

    ours = NMF(3, **shared)
    w, least = objective(ours)
    with warnings.catch_warnings(action="ignore"):
        theirs = objective(sklearn.decomposition.NMF(3, init="nndsvda", **shared))[1]
        from_ours = objective(sklearn.decomposition.NMF(3, init="custom", **shared), W=w.copy(),
                              H=ours.components_.copy())[1]
    assert least < min(theirs, from_ours) * (1 + 1e-5)
    np.testing.assert_allclose(ours.transform(x), w, atol=1e-2 * w.max())


@pytest.mark.parametrize("solver", ["cd", "mu"])
def test_an_alpha_that_zeroes_everything_gives_zeros_and_a_warning(solver):
    nmf = NMF(3, solver=solver, alpha_W=100, l1_ratio=1)
    with pytest.warns(UserWarning, match="no weight") as warned:
        assert not nmf.fit_transform(X).any()
    assert len(warned) == 1 and not nmf.transform(X).any()


def test_components_beyond_the_rank_are_zero():
    nmf = NMF(8)
    w = nmf.fit_transform(X[:, :5])
    assert w.shape == (90, 8) and not nmf.components_[5:].any()
    np.testing.assert_allclose(nmf.transform(X[:, :5]) @ nmf.components_, X[:, :5], atol=0.05)


def test_a_grid_search_over_a_pipeline_runs_in_workers():
    pipeline = make_pipeline(NMF(), LogisticRegression(max_iter=1000))
    search = GridSearchCV(pipeline, {"nmf__n_components": [1, 3]}, cv=2, n_jobs=2).fit(X, LABELS)
    assert search.best_params_ == {"nmf__n_components": 3} and search.best_score_ == 1


def test_set_output_keeps_the_index():
    frame = pd.DataFrame(X, [f"r{i}" for i in range(90)], [f"c{j}" for j in range(24)])
    nmf = clone(NMF(2).set_output(transform="pandas"))
    for w in nmf.fit_transform(frame), nmf.transform(frame):
        assert list(w.columns) == ["nmf0", "nmf1"] and w.index.equals(frame.index)


def test_random_state_decides_a_random_start():
    def fitted(state):
        return NMF(3, init="random", random_state=state, tol=0, max_iter=2).fit(X).components_

    assert np.array_equal(fitted(1), fitted(1)) and not np.array_equal(fitted(1), fitted(2))
    assert not np.array_equal(fitted(None), fitted(None))


def test_too_few_iterations_warn():
    with pytest.warns(ConvergenceWarning, match="Maximum number of iterations 1 reached"):
        NMF(3, max_iter=1).fit(X)


@pytest.mark.parametrize("parameters, words", [
    ({"alpha_W": 0.1, "l1_h": 0.1}, "either"), ({"alpha_H": -1}, "alpha_h takes"),
    ({"shuffle": True}, "init='random'"), ({"beta_loss": "itakura-saito"}, "kullback-leibler"),
    ({"beta_loss": 1, "solver": "cd"}, "'mu'"), ({"n_components": 2.5}, "whole number"),
    ({"tol": -1}, "tol takes"), ({"tol": None}, "a number"),
    ({"precision": "half"}, "single|double")])
def test_what_cannot_be_honoured_is_refused_with_its_counterpart(parameters, words):
    with pytest.raises(ValueError, match=words):
        NMF(**parameters).fit(X)
