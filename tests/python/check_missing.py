"""Unknown cells in Python's containers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import parnmf
from solving import distance
from test_missing import listed, over_noise, planted

X, WHOLE, CLEAN = planted(noise=0.3)
MASKED = np.ma.masked_array(np.nan_to_num(X, nan=-1), np.isnan(X))
PLAIN = {"k": 3, "precision": "double", "max_iter": 5}


@pytest.mark.parametrize("data, mode", [
    (MASKED, "nan"), (MASKED, "absent"), (pd.DataFrame(X), "nan"), (np.asfortranarray(X), "absent"),
    (pd.DataFrame(X).astype("Float64"), "nan"), (listed(X, "nan"), "nan"),
    (pd.DataFrame(X).astype(pd.SparseDtype(float)), "absent"),
    *((listed(X, "absent").asformat(form), "absent") for form in ["csr", "csc", "coo"])])
def test_every_container_gives_the_same_fit(data, mode):
    wanted, found = parnmf.fit(X, missing="nan", **PLAIN), parnmf.fit(data, missing=mode, **PLAIN)
    assert distance(found.W @ found.H, wanted.W @ wanted.H) < 1e-6
    assert distance(found.transform(data), wanted.transform(X)) < 1e-4


@pytest.mark.parametrize("data", [X, MASKED])
def test_the_refusal_names_the_option(data):
    for fit in parnmf.NMF(3).fit, lambda data: parnmf.fit(data, k=3):
        with pytest.raises(ValueError, match="missing=.?nan"):
            fit(data)


@pytest.mark.parametrize("data, options", [
    (X, {"missing": "nan"}), (MASKED, {"missing": "nan", "beta_loss": 1, "solver": "mu"}),
    (listed(X, "absent"), {"missing": "absent", "alpha_W": 1e-4})])
def test_the_estimator_predicts_and_keeps_its_prior(data, options):
    nmf = parnmf.NMF(3, **options)
    w = nmf.fit_transform(data)
    assert over_noise(nmf.inverse_transform(w), X, WHOLE, CLEAN) < 1.25
    assert distance(pickle.loads(pickle.dumps(nmf)).transform(data), w) < 3e-3
    assert nmf.transform(X[:1] * np.nan).all()


def test_small_fits_with_spare_components_converge():
    random = np.random.default_rng(0)
    for loss in ["frobenius", "kl"] * 10:
        x = random.gamma(1, size=(25, 2)) @ random.gamma(1, size=(2, 6))
        x = np.maximum(x + 0.3 * random.normal(size=x.shape), 0)
        x[random.random(x.shape) < 0.25] = np.nan
        assert parnmf.fit(x, 6, missing="nan", loss=loss).info["stop_reason"] == "converged"


def test_a_sweep_in_memory():
    sweep = parnmf.sweep(X, k=range(2, 5), missing="nan", restarts=2)
    model = sweep.consensus(k=3, data=X)
    assert over_noise(model.W @ model.H, X, WHOLE, CLEAN) < 1.25
    assert model.transform(X[:1] * np.nan).all()
