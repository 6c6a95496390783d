"""--init-from matches columns by name where both sides have names."""

import h5py
import numpy as np
import pytest

from fitting import factors, write_counts, write_matrix
from harness import refusal, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_names(path, names):
    with open(path, "w") as file:
        file.writelines(f"{name}\n" for name in names)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_start_follows_its_columns_into_another_vocabulary(ranks):
    x = write_counts("x.mtx")
    names = np.array([f"term{j}" for j in range(x.shape[1])])
    write_names("x.txt", names)
    run("fit", "x.mtx", "--vocab", "x.txt", "-k", 4, "-o", "m.h5")
    kept = np.random.default_rng(0).permutation(x.shape[1])[5:]
    write_matrix("y.mtx", np.column_stack([x[:, 0], x[:, kept]]))
    write_names("y.txt", ["new", *names[kept]])
    fit = ["fit", "y.mtx", "-k", 4, "--max-iter", 0]
    said = run(*fit, "--vocab", "y.txt", "--init-from", "m.h5", "-o", "n.h5", ranks=ranks).stderr
    assert f"names {len(kept)} of the matrix's {len(kept) + 1} columns" in said
    (w, h), (new_w, new_h) = factors("m.h5"), factors("n.h5")
    np.testing.assert_allclose(new_w @ new_h, np.column_stack([0 * w[:, 0], w @ h[:, kept]]),
                               atol=1e-4)

    write_names("z.txt", [f"other{j}" for j in range(len(kept) + 1)])
    assert "names none" in refusal(*fit, "--vocab", "z.txt", "--init-from", "m.h5", "-o", "o.h5",
                                   ranks=ranks)
    with h5py.File("m.h5", "r+") as model:
        model["H"][1, 2] = -1
    assert "H[1, 2] is -1" in refusal(*fit, "--vocab", "y.txt", "--init-from", "m.h5", "-o", "o.h5",
                                      ranks=ranks)
