"""Top documents' texts, shares and prevalence by group, against pandas."""

import anndata
import numpy as np
import pandas as pd
import pytest

import parnmf
from models import shares_of
from test_groups import documents

TABLE = documents()
X = np.random.default_rng(0).poisson(2, (len(TABLE), 12)).astype("f4")
CELLS = TABLE[["year", "party"]].set_axis([f"cell{i}" for i in TABLE.index])


def check(table, model, labels):
    shares = model.shares().reset_index(drop=True)
    groups = shares[shares.sum(axis=1) > 0].groupby(pd.Series(list(labels)))
    for figure, expected in ("prevalence", groups.mean()), ("standard_error", groups.sem()):
        found = table.pivot(index="group", columns="topic", values=figure)
        np.testing.assert_allclose(found, expected, atol=1e-9)
        assert list(found.index) == list(map(str, expected.index))


@pytest.fixture(name="model", scope="module")
def model_of_texts():
    return parnmf.fit(TABLE, k=3, text_field="text")


@pytest.mark.parametrize("corpus, group_by", [
    (TABLE, "party"), (TABLE.set_index("party"), "party"), (None, TABLE.party),
    (iter(TABLE.to_dict("records")), ["party"]), (iter(TABLE.text), {"party": iter(TABLE.party)}),
    (None, TABLE.party.to_numpy())], ids="frame index series records texts array".split())
def test_prevalence_of_texts(model, corpus, group_by):
    check(model.prevalence(corpus, group_by=group_by), model, TABLE.party)


def test_texts_come_from_a_corpus_that_can_be_read_only_once(model, tmp_path):
    topics = model.topics(iter(TABLE.text))
    assert list(topics.documents_text) == [list(TABLE.text[i]) for i in topics.documents_index]
    dates = pd.to_datetime(TABLE.year, format="%Y").rename("date")
    model.report(tmp_path / "r.html", iter(TABLE.text), group_by=dates)
    page = (tmp_path / "r.html").read_text()
    assert topics.documents_text[1][0] in page and '"group":"2001-01-01"' in page
    model.export(tmp_path / "out", TABLE, group_by=["year", "party"])
    assert set(pd.read_csv(tmp_path / "out/prevalence.tsv", sep="\t").field) == {"year", "party"}


def test_cells_and_tables(tmp_path):
    cells = anndata.AnnData(X, CELLS)
    model = parnmf.fit(cells, k=3)
    np.testing.assert_allclose(model.shares(), shares_of(model.W, model.H), atol=1e-6)
    model.report(tmp_path / "r.html", cells, group_by="year")
    model.report(tmp_path / "alone.html", group_by=CELLS)
    assert all('"kind":"time"' in (tmp_path / f).read_text() for f in ("r.html", "alone.html"))
    cells.X = cells.X - 5  # scaled since
    check(model.prevalence(cells, group_by="year"), model, CELLS.year)
    frame = pd.DataFrame(X, CELLS.index).assign(party=CELLS.party)
    check(model.prevalence(frame, group_by="party"), model, CELLS.party)
    with pytest.raises(ValueError, match="another order"):
        model.prevalence(cells[::-1], group_by="year")


@pytest.mark.parametrize("corpus, group_by, message", [
    (TABLE, "yaer", "takes one of"), (list(TABLE.text), "year", "give the values"),
    (TABLE.text, TABLE.year[:9], "fewer values"), (TABLE.text[:9], TABLE.year, "more values"),
    (TABLE.sort_values("year", ignore_index=True), "year", "their order"),
    (None, TABLE.year.sort_values(), "in the order"), (None, "year", "needs the input"),
    ("corpus.csv", TABLE.year, "names of their fields")])
def test_refusals(model, corpus, group_by, message):
    with pytest.raises(ValueError, match=message):
        model.prevalence(corpus, group_by=group_by)
