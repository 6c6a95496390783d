"""Columns that share a name stay apart, whichever of them the preparation drops."""

import anndata
import h5py
import numpy as np
import pytest

from harness import run


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("rare, kept, ranks", [(0, "b a-1 c a-2", 1), (2, "a b c a-2", 2),
                                               (4, "a b a c", 1)])
def test_new_data_is_matched_to_the_kept_one(rare, kept, ranks, tmp_path):
    x = np.random.default_rng(0).poisson(4, (30, 5)).astype("f4") + 1
    x[1:, rare] = 0
    data = anndata.AnnData(x)
    data.var_names = list("abaca")
    data.write_h5ad(tmp_path / "x.h5ad")
    how = {"cwd": tmp_path, "ranks": ranks}
    run("fit", "x.h5ad", "-k", 2, "--min-df", 2, "--tol", 1e-8, "-o", "m.h5", **how)
    run("transform", "m.h5", "x.h5ad", "--tol", 1e-8, "-o", "w.h5", **how)
    with h5py.File(tmp_path / "m.h5") as model, h5py.File(tmp_path / "w.h5") as new:
        assert list(model["column_names"].asstr()) == kept.split()
        assert model["W"][:].any()
        np.testing.assert_allclose(new["W"], model["W"], atol=1e-2)
