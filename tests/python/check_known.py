"""Known components in Python's containers, and their names in every output."""

import anndata
import numpy as np
import pandas as pd
import pytest

import parnmf
from test_known import GENES, NAMES, cosines, nnls

RANDOM = np.random.default_rng(0)
H = RANDOM.gamma(1, size=(5, len(GENES))) * (RANDOM.random((5, len(GENES))) < 0.3)
W = 30 * RANDOM.gamma(1, size=(150, 5)) * (RANDOM.random((150, 5)) < 0.5)
X = pd.DataFrame(RANDOM.poisson(W @ H).astype(float), [f"cell{i}" for i in range(150)], GENES)
TABLE = pd.DataFrame(H[:3].T, GENES, NAMES)
FORMS = [TABLE[::-1], TABLE.to_dict(), H[:3]]
OWN_GENES = list(GENES[np.argsort(H[:4].sum(axis=0) - H[4])[:3]])
LABELS = [*NAMES, "a/b", "topic_5"]


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
@pytest.mark.parametrize("given", FORMS)
def test_fixed_components_in_any_form(given, loss):
    model = parnmf.fit(X, 5, fix=given, loss=loss)
    assert (model.H[:3] == H[:3]).all()
    assert cosines(H[3:], model.H[3:]).max(axis=1).min() > 0.99


@pytest.mark.parametrize("given", FORMS[:2])
def test_transform_takes_a_table_and_leaves_out_what_was_not_measured(given):
    found = parnmf.transform(given, X[GENES[::2]], as_frame=True)
    wanted = nnls(H[:3, ::2], X[GENES[::2]].to_numpy())
    assert list(found) == NAMES
    np.testing.assert_allclose(found, wanted, atol=1e-3 * wanted.max())


@pytest.fixture(params=["fit", "sweep"], scope="module")
def model(request):
    known = {"fix": TABLE, "seed_words": {"a/b": OWN_GENES}}
    if request.param == "fit":
        return parnmf.fit(X, 5, **known)
    return parnmf.sweep(X, [4, 5], restarts=2, trials=1, **known).consensus(5)


def test_a_model_serves_as_fixed_components(model):
    assert cosines(H[4:], model.H[3:4]) > 0.99
    again = parnmf.fit(X, 6, fix=model)
    assert (again.H[:5] == model.H).all() and again.component_names == [*LABELS, "topic_6"]


def test_names_in_tables(model):
    assert list(model.topics()["name"][:4]) == LABELS[:4]
    for labels in [model.weights().columns, model.shares().columns, model.components().index,
                   model.transform(X, as_frame=True).columns]:
        assert list(labels) == [*LABELS[:4], 5]
    assert list(model.prevalence(group_by=np.arange(150) % 2)["name"][:5]) == LABELS


def test_names_in_files(model, tmp_path):
    adata = anndata.AnnData(X)
    model.annotate(adata)
    adata.write_h5ad(tmp_path / "annotated.h5ad")
    adata = anndata.read_h5ad(tmp_path / "annotated.h5ad")
    assert list(adata.uns["nmf"]["component_names"]) == LABELS
    model.export(tmp_path / "m.h5ad")
    assert list(anndata.read_h5ad(tmp_path / "m.h5ad").uns["component_names"]) == LABELS
    model.export(tmp_path / "tables", factors=True)
    tables = {path.stem: pd.read_table(path) for path in (tmp_path / "tables").iterdir()}
    for named in [tables["topics"], tables["terms"].drop_duplicates("topic")]:
        assert list(named["name"][:4]) == LABELS[:4]
    assert set(tables["documents"]["top1_name"].dropna()) == set(LABELS[:4])
    assert list(tables["W"])[1:] == list(tables["H"])[1:] == LABELS
    model.report(tmp_path / "report.html")
    assert all(name in (tmp_path / "report.html").read_text() for name in NAMES)
    model.save(tmp_path / "m.h5")
    assert parnmf.load(tmp_path / "m.h5").component_names == LABELS


def test_a_series_is_matched_by_name():
    model = parnmf.fit(X, 5, fix=TABLE["sun"][::-1])
    assert (model.H[0] == H[1]).all() and model.component_names[0] == "sun"


def test_seed_words_in_a_string_may_have_commas():
    listed, typed = (parnmf.fit(X, 5, seed_words={"a": words})
                     for words in [OWN_GENES, ", ".join(OWN_GENES)])
    assert (listed.H == typed.H).all()


@pytest.mark.parametrize("stored", [False, True])
def test_a_model_transforms_again_and_again(stored, tmp_path):
    model = parnmf.fit(X, 5)
    if stored:
        model.save(tmp_path / "m.h5")
        model = parnmf.load(tmp_path / "m.h5")
    for _ in range(3):
        with pytest.raises(ValueError, match="nan"):
            model.transform(X * np.nan)
        np.testing.assert_allclose(model.transform(X), model.W, atol=1e-3 * model.W.max())
        assert len(model.topics()) == 5
