"""Seeing what parnmf made of an input, through the matrix file that it converts it to."""

import anndata
import numpy as np
import scipy.sparse as sp

from harness import run


def converted(tmp_path, *words, **how):
    out = tmp_path / "converted.h5ad"
    run("convert", *words, "-o", out, "--force", **how)
    return anndata.read_h5ad(out)


def assert_same_matrix(found, expected, rtol=0):
    assert found.shape == np.shape(expected)
    assert found.has_canonical_format and found.data.all()
    np.testing.assert_allclose(found.toarray().astype(float),
                               sp.csr_matrix(expected).toarray().astype(float), rtol=rtol)


def random_counts(seed, rows=23, cols=17, density=0.3):
    """With an empty row and an empty column at each end."""
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 9, (rows, cols)) * (rng.random((rows, cols)) < density)
    dense[[0, -1]] = dense[:, [0, -1]] = 0
    return sp.csr_matrix(dense)
