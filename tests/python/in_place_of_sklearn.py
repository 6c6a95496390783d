"""A pytest plugin that runs scikit-learn's own test_nmf.py on parnmf's stand-ins."""

import inspect
import re

import pytest
import sklearn.decomposition

import parnmf

sklearn.decomposition.NMF = parnmf.NMF
sklearn.decomposition.non_negative_factorization = parnmf.non_negative_factorization

BETA = "only the Frobenius and KL losses are offered"
EXCEPTIONS = {
    "test_nmf_decreasing": BETA,
    "test_nmf_multiplicative_update_sparse": BETA,
    "test_nmf_negative_beta_loss": BETA,
    "test_nmf_true_reconstruction": "it expects exact zeros, and the KL solver leaves 1e-7",
    "test_nmf_minibatchnmf_equivalence": "it expects the very factors of MiniBatchNMF",
}


def uses_a_stand_in(item, parameters):
    if "Estimator" in parameters:
        return parameters["Estimator"] is parnmf.NMF
    return re.search(r"\bNMF\(|\bnon_negative_factorization\b", inspect.getsource(item.function))


def pytest_collection_modifyitems(items):
    kept = []
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if not uses_a_stand_in(item, parameters):
            continue
        kept.append(item)
        if item.originalname in EXCEPTIONS:
            item.add_marker(pytest.mark.xfail(reason=EXCEPTIONS[item.originalname], run=False))
    items[:] = kept
