"""Model.update and NMF.partial_fit."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import parnmf

RANDOM = np.random.default_rng(0)
X = RANDOM.poisson(RANDOM.gamma(0.2, 4, (600, 4)) @ RANDOM.gamma(0.3, 1, (4, 50))).astype(float)
LOSSES = [("frobenius", "frobenius"), ("kl", "kullback-leibler")]


@pytest.mark.parametrize("loss, beta_loss", LOSSES)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, sp.csc_matrix])
def test_partial_fit_is_update_also_after_pickling(loss, beta_loss, container):
    model = parnmf.fit(X[:200], 4, loss=loss, precision="double")
    nmf = parnmf.NMF(4, beta_loss=beta_loss).partial_fit(X[:200])
    for part in X[200:201], X[201:]:
        model = pickle.loads(pickle.dumps(model)).update(container(part))
        nmf = pickle.loads(pickle.dumps(nmf)).partial_fit(container(part))
    assert model.W.shape == (399, 4) and model.info["earlier_rows"] == 201
    np.testing.assert_allclose(nmf.components_, model.H, atol=1e-6)
    assert np.abs(model.H - parnmf.fit(X[:200], 4, loss=loss).H).max() > 1e-3


@pytest.mark.parametrize("loss, beta_loss", LOSSES)
def test_a_first_batch_of_fewer_rows_than_components_loses_none(loss, beta_loss):
    nmf = parnmf.NMF(4, beta_loss=beta_loss).partial_fit(X[:2]).partial_fit(X[2:])
    whole = parnmf.NMF(4, beta_loss=beta_loss).fit(X)
    assert nmf.reconstruction_err_ < 1.02 * whole.reconstruction_err_


@pytest.mark.parametrize("penalty", [{"alpha_W": 0.003, "l1_ratio": 0.5}, {"l1_h": 0.05}])
def test_penalties_are_not_paid_twice(penalty):
    nmf = parnmf.NMF(4, **penalty).fit(X)
    before = nmf.inverse_transform(nmf.transform(X))
    for _ in range(5):
        nmf.partial_fit(X)
    after = nmf.inverse_transform(nmf.transform(X))
    assert np.linalg.norm(after - before) < 0.02 * np.linalg.norm(before)


def test_rows_of_zeros_change_nothing():
    nmf = parnmf.NMF(4).fit(X)
    before = nmf.components_.copy()
    assert np.array_equal(nmf.partial_fit(np.zeros((3, 50))).components_, before)


def test_texts_bring_their_terms(tmp_path):
    model = parnmf.fit(["cat dog pet", "car road wheel"] * 5, 2)
    updated = model.update(iter(["cat hamster", "dog hamster"]), output=tmp_path / "next.h5")
    assert updated.column_names == [*model.column_names, "hamster"]
    assert updated.components()["hamster"].idxmax() == model.components()["cat"].idxmax()
    np.testing.assert_array_equal(parnmf.load(tmp_path / "next.h5").H, updated.H)
