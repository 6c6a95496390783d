"""Matrices with unknown cells: every task against numpy and scipy. NaN marks them in arrays."""

import signal

import anndata
import h5py
import numpy as np
import pytest
import scipy.io
import scipy.optimize
import scipy.sparse as sp

from fitting import assert_same_bits, attributes, factors, signal_after_save
from harness import refusal, run, run_json
from solving import distance, loss_of

LOSSES = ["frobenius", "kl"]
MODES = ["absent", "nan"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planted(rows=60, cols=40, k=3, known=0.7, noise=0.1):
    """X with NaN, X in whole, and X without its noise. It has true zeros."""
    random = np.random.default_rng(0)
    w, h = (random.exponential(size=shape) * (random.random(shape) < 0.6)
            for shape in [(rows, k), (k, cols)])
    whole = np.maximum(w @ h + noise * np.sqrt(w @ h) * random.normal(size=(rows, cols)), 0)
    return np.where(random.random(whole.shape) < known, whole, np.nan), whole, w @ h


def listed(x, mode):
    """Under `absent` the known cells, zeros too; under `nan` all but the zeros."""
    cells = np.nonzero(~np.isnan(x) if mode == "absent" else x != 0)
    return sp.csr_matrix((x[cells], cells), shape=x.shape)


def written(x, mode, path="x.npz"):
    sp.save_npz(path, listed(x, mode))
    return path


def fit(x, mode, k, *more, path="m.h5", **how):
    run("fit", written(x, mode), "-k", k, "--missing", mode, "-o", path, "--force", *more, **how)
    return [factor.astype(float) for factor in factors(path)]


def transform(model, x, mode, *more, **how):
    run("transform", model, written(x, mode, "new.npz"), "-o", "w.h5", "--force", *more, **how)
    with h5py.File("w.h5") as weights:
        return weights["W"][:].astype(float)


def known_loss(loss, x, y):
    return loss_of(loss, x[~np.isnan(x)], y[~np.isnan(x)])


def over_noise(y, x, whole, clean):
    """The error on the hidden cells, where that of the planted factors is 1."""
    return np.linalg.norm((y - whole)[np.isnan(x)]) / np.linalg.norm((clean - whole)[np.isnan(x)])


def write_table(path, x, unknown):
    rows = [[f"r{i}", *(unknown if np.isnan(value) else repr(value) for value in row.tolist())]
            for i, row in enumerate(x)]
    with open(path, "w") as file:
        for row in [["name", *(f"c{j}" for j in range(x.shape[1]))], *rows]:
            print(*row, sep="," if path.endswith(".csv") else "\t", file=file)


# Fits

@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("mode, shape, known, grid, limit", [
    ("nan", (200, 150), 0.7, "1x1", 1.15), ("nan", (200, 150), 0.7, "2x2", 1.15),
    ("absent", (1500, 1200), 0.05, "1x2", 1.4), ("nan", (300, 200), 0.4, "3x1", 1.2)])
def test_rank_ten_is_recovered_to_its_noise(loss, mode, shape, known, grid, limit):
    x, whole, clean = planted(*shape, 10, known)
    w, h = fit(x, mode, 10, "--loss", loss, "--grid", grid, ranks=int(grid[0]) * int(grid[2]))
    assert over_noise(w @ h, x, whole, clean) < limit
    found = attributes("m.h5")
    assert found["loss"] == pytest.approx(known_loss(loss, x, w @ h), rel=1e-3)
    error = np.sqrt(np.nansum((x - w @ h) ** 2) / np.nansum(x ** 2))
    assert found["relative_error"] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_prior_leaves_exact_data_exact(loss):
    x, whole, _ = planted(noise=0)
    w, h = fit(x, "nan", 3, "--loss", loss)
    assert distance(w @ h, whole) < 1e-3


def test_heavy_rows_of_counts_are_not_pulled_to_the_mean():
    random = np.random.default_rng(0)
    clean = 10 * np.matmul(*(random.gamma(0.5, size=shape) * random.lognormal(0, 0.7, sizes)
                             for shape, sizes in [((400, 10), (400, 1)), ((10, 300), 300)]))
    whole = random.poisson(clean).astype(float)
    x = np.where(random.random(whole.shape) < 0.7, whole, np.nan)
    assert over_noise(np.matmul(*fit(x, "nan", 10, "--loss", "kl")), x, whole, clean) < 1.15


def test_the_prior_holds_with_more_weights_than_known_cells():
    x, whole, clean = planted(150, 100, known=0.3, noise=0.7)
    w, h = fit(x, "absent", 20)
    assert over_noise(w @ h, x, whole, clean) < 1.7


@pytest.mark.parametrize("loss", LOSSES)
def test_rows_wider_than_the_registers_give_the_same_fit(loss):
    x = planted(50, 45)[0]
    products = [np.matmul(*fit(x, "nan", 41, "--loss", loss, "--precision", "double", "--max-iter",
                               2, env=env)) for env in [{}, {"PARNMF_KERNELS": "portable"}]]
    assert distance(*products) < 1e-8


@pytest.mark.parametrize("loss", LOSSES)
def test_modes_grids_and_units_change_nothing(loss):
    x = planted(12, 9)[0]
    x[0] = x[:, 0] = np.nan
    x[1] = 0
    plain = ["--loss", loss, "--precision", "double", "--max-iter", 6]
    wanted = np.matmul(*fit(x, "absent", 2, *plain))
    assert wanted[0].all() and wanted[:, 0].any()
    assert distance(np.matmul(*fit(x, "nan", 2, *plain)), wanted) < 1e-6
    for mode, grid in ("nan", "1x3"), ("absent", "3x1"):
        assert distance(np.matmul(*fit(x, mode, 2, *plain, "--grid", grid, ranks=3)), wanted) < 1e-6
    new = transform("m.h5", x, "absent") @ factors("m.h5")[1]
    for unit in 3e-90, 7e90:
        w, h = fit(x * unit, "nan", 2, *plain)
        assert distance(w @ h / unit, wanted) < 1e-6
        assert distance(transform("m.h5", x * unit, "nan") @ h / unit, new) < 1e-3


@pytest.mark.parametrize("mode", MODES)
def test_more_ranks_than_rows(mode):
    x = np.array([[1, 2, np.nan, 4], [2, np.nan, 6, 8.]])
    w, h = fit(x, mode, 1, "--precision", "double", "--max-iter", 5)
    assert distance(np.matmul(*fit(x, mode, 1, "--precision", "double", "--max-iter", 5, ranks=3)),
                    w @ h) < 1e-6
    assert (w @ h)[1, 1] > 1


@pytest.mark.parametrize("loss, mode", zip(LOSSES, MODES))
def test_a_resumed_fit_has_the_same_bits(loss, mode):
    fit(planted()[0], mode, 3, "--loss", loss, path="whole.h5")
    words = ["fit", "x.npz", "-k", 3, "--loss", loss, "-o", "m.h5", "--checkpoint-every", 0]
    run(*words, "--missing", mode, env=signal_after_save(4, signal.SIGKILL), status=-9)
    assert "missing" in refusal(*words, "--missing", {"nan": "absent", "absent": "nan"}[mode])
    assert "iteration 4" in run(*words, "--missing", mode).stderr
    assert_same_bits("m.h5", "whole.h5")


@pytest.mark.parametrize("loss, mode, ranks", [("frobenius", "nan", 2), ("kl", "absent", 1)])
def test_fixed_components_stay_and_the_rest_is_found(loss, mode, ranks):
    x, whole, clean = planted(120, 80, 4)
    given = fit(x, mode, 4, "--loss", loss)[1][:2] * [[1e-3], [500]]
    with h5py.File("given.h5", "w") as file:
        file.update({"W": np.ones((1, 2)), "H": given})
    fixing = ["--loss", loss, "--fix", "given.h5"]
    w, h = fit(x, mode, 4, *fixing, ranks=ranks)
    assert (h[:2] == given).all() and over_noise(w @ h, x, whole, clean) < 1.15
    assert distance(transform("m.h5", x, mode) @ h, w @ h) < 5e-3
    run("sweep", "x.npz", "-k", 4, "--missing", mode, *fixing, "--restarts", 2, "-o", "s.h5")
    run("consensus", "s.h5", "-k", 4, "-o", "c.h5")
    w, h = factors("c.h5")
    assert (h[:2] == given).all() and over_noise(w @ h, x, whole, clean) < 1.15


# New rows

def best_row(loss, row, h, prior):
    known, typical = ~np.isnan(row), prior[:-3]
    size = max(1, prior[-1] * np.nansum(row) / max(known.sum(), 1))
    pull = (prior[-3] + prior[-2] * known.sum()) / size

    def cost(ratios):
        return (loss_of(loss, row[known], (ratios * typical) @ h[:, known])
                + pull * np.sum((ratios - 1) ** 2) / 2)

    return typical * scipy.optimize.minimize(cost, np.ones(len(h)), bounds=[(1e-12, None)] * len(h),
                                             tol=1e-13).x


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("mode, ranks", zip(MODES, [1, 2]))
def test_transform_follows_the_model_and_its_prior(loss, mode, ranks):
    x = planted(noise=0.5)[0]
    x[0] = x[1, 2:] = np.nan
    w, h = fit(x, mode, 3, "--loss", loss)
    with h5py.File("m.h5") as model:
        prior = model["row_penalty/prior"][:]
    found = transform("m.h5", x, mode, ranks=ranks)
    assert distance(found[:8], [best_row(loss, row, h, prior) for row in x[:8]]) < 1e-3
    assert distance(found, w) < 0.01
    assert attributes("w.h5")["loss"] == pytest.approx(known_loss(loss, x, found @ h), rel=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_an_ordinary_model_takes_rows_with_unknown_cells(mode):
    x, whole, _ = planted()
    h = fit(whole, "nan", 3, "--missing", "none")[1]
    wanted = [scipy.optimize.nnls(h[:, ~np.isnan(row)].T, row[~np.isnan(row)])[0] for row in x]
    assert distance(transform("m.h5", x, mode, "--missing", mode), wanted) < 1e-4


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lacking_column_is_like_one_of_nan(loss):
    x = planted(noise=0.5)[0]
    write_table("x.csv", x, "")
    run("fit", "x.csv", "-k", 3, "--missing", "nan", "--loss", loss, "-o", "m.h5")
    write_table("fewer.csv", x[:, :10], "")
    x[:, 10:] = np.nan
    write_table("blank.csv", x, "")
    for name in "fewer", "blank":
        run("transform", "m.h5", f"{name}.csv", "-o", f"{name}.h5")
    with h5py.File("fewer.h5") as fewer, h5py.File("blank.h5") as blank:
        assert distance(fewer["W"][:], blank["W"][:]) < 1e-4


# Sweeps and results

@pytest.mark.parametrize("loss, mode, ranks", [("frobenius", "nan", 1), ("kl", "absent", 2)])
def test_a_sweep_finds_the_rank_and_its_consensus_predicts(loss, mode, ranks):
    x, whole, clean = planted(100, 80)
    sweep = run_json("sweep", written(x, mode), "-k", "1-4", "--missing", mode, "--loss", loss,
                     "--restarts", 3, "-o", "s.h5", ranks=ranks)
    curve = [at["heldout_loss"] for at in sweep["ranks"]]
    assert sweep["suggested_k"] == 3 and curve[0] == pytest.approx(1, rel=0.01)
    one = np.matmul(*fit(x, mode, 1, "--loss", loss))
    unit = np.maximum(one, np.nanmean(x))
    least, most = (known_loss(loss, x / unit, y / unit) for y in [clean, one])
    assert curve[2] == pytest.approx(least / most, rel=0.4)
    run("consensus", "s.h5", "-o", "c.h5", ranks=ranks)
    w, h = factors("c.h5")
    assert over_noise(w @ h, x, whole, clean) < 1.15
    assert attributes("c.h5")["loss"] == pytest.approx(known_loss(loss, x, w @ h), rel=1e-3)
    unseen = transform("c.h5", np.full_like(x[:1], np.nan), mode) @ h
    assert 0.3 < unseen.mean() / whole.mean() < 3
    run("report", "s.h5", "-o", "s.html")


@pytest.mark.parametrize("mode", MODES)
def test_unknown_cells_are_no_occurrences_in_results(mode):
    x = planted()[0]
    w, _ = fit(x, mode, 3)
    found, wanted = (run_json("topics", "m.h5", path) for path in
                     ["x.npz", written(np.nan_to_num(x), "nan", "zeros.npz")])
    assert found == wanted and "coherence" in str(found)
    run("report", "m.h5", "x.npz", "-o", "m.html")
    run("export", "m.h5", "-o", "m.h5ad")
    assert np.allclose(next(iter(anndata.read_h5ad("m.h5ad").obsm.values())), w)


# Reading

def write_lines(path, x, mode, line):
    with open(path, "w") as file:
        for i, row in enumerate(listed(x, mode)):
            print(line(i, zip(row.indices.tolist(), row.data.tolist())), file=file)


WRITERS = {
    "empty.csv": lambda path, x, _: write_table(path, x, ""),
    "na.tsv": lambda path, x, _: write_table(path, x, "NA"),
    "nan.csv": lambda path, x, _: write_table(path, x, "NaN"),
    "array.mtx": lambda path, x, _: scipy.io.mmwrite(path, x),
    "entries.mtx": lambda path, x, mode: scipy.io.mmwrite(path, listed(x, mode)),
    "columns.npz": lambda path, x, mode: sp.save_npz(path, listed(x, mode).tocsc()),
    "coo.npz": lambda path, x, mode: sp.save_npz(path, listed(x, mode).tocoo()),
    "dense.h5ad": lambda path, x, _: anndata.AnnData(x, dtype=float).write(path),
    "sparse.h5ad": lambda path, x, mode: anndata.AnnData(listed(x, mode), dtype=float).write(path),
    "x.svm": lambda path, x, mode: write_lines(
        path, x, mode, lambda _, cells: " ".join(["0", *(f"{j}:{v}" for j, v in cells)])),
    "triplets.csv": lambda path, x, mode: write_lines(
        path, x, mode, lambda i, cells: "user,item,rating\n" * (i == 0) + "\n".join(
            f"{i},{j},{v}".replace("nan", "NA") for j, v in cells)),
}


def stored(path):
    matrix = anndata.read_h5ad(path).X
    return matrix.indptr, matrix.indices, matrix.data


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("path", WRITERS)
def test_each_format_keeps_unknown_cells_apart_from_zeros(path, mode):
    x = np.array([[np.nan, 0, 1.5, 2], [3.5, np.nan, 0, 1], [0, 2.5, 4, np.nan], [1, 0.5, 0, 2.5]])
    WRITERS[path](path, x, mode)
    run("convert", path, "--missing", mode, "-o", "x.h5ad")
    wanted = listed(x, mode)
    np.testing.assert_equal(stored("x.h5ad"), (wanted.indptr, wanted.indices, wanted.data))
    if mode == "nan":
        assert "--missing nan" in refusal("fit", path, "-k", 1, "-o", "m.h5")


@pytest.mark.parametrize("path, mark, unknown, named", [
    ("x.csv", ",", "", False), ("x.txt", "\t", "", False), ("x.csv", ",", "NaN", False),
    ("x.txt", " ", "NA", True)])
def test_rows_and_columns_without_a_known_cell_keep_their_places(path, mark, unknown, named):
    x = planted(rows=12, cols=8)[0]
    x[[0, 5, -1]] = x[:, [0, -1]] = np.nan
    with open(path, "w") as file:
        print(*(f'"c{j}"' for j in range(8)), sep=mark, file=file)
        for i, row in enumerate(x.tolist()):
            cells = [unknown if np.isnan(value) else value for value in row]
            print(*[f'"r{i}"'] * named, *cells, sep=mark, file=file)
    run("convert", path, "--missing", "nan", "-o", "x.h5ad", ranks=2)
    np.testing.assert_allclose(anndata.read_h5ad("x.h5ad").X.toarray(), x, rtol=1e-6)


def test_unknown_cells_do_not_become_zeros_on_the_way():
    x = planted()[0]
    write_table("all.csv", x, "")
    write_table("fewer.csv", x[:, :30], "")
    joining = ["convert", "all.csv", "fewer.csv", "-o", "x.h5ad", "--missing"]
    assert "lack columns" in refusal(*joining, "nan")
    run(*joining, "absent")
    assert run_json("info", "x.h5ad", "--missing", "absent")["known_cells"] == np.sum(
        ~np.isnan(np.c_[x, x[:, :30]]))
    run("info", "x.h5ad")
    assert "--missing absent" in refusal("fit", "x.h5ad", "-k", 2, "-o", "m.h5")
    run("fit", "x.h5ad", "-k", 2, "-o", "m.h5", "--missing", "none")


def test_a_cell_that_is_rated_twice_takes_the_mean(tmp_path):
    (tmp_path / "x.csv").write_text("user,item,rating\na,x,4\nb,y,1\na,x,5\na,y,0\n")
    run("convert", "x.csv", "--missing", "absent", "-o", "x.h5ad")
    assert list(stored("x.h5ad")[2]) == [4.5, 0, 1]


@pytest.mark.parametrize("mode", MODES)
def test_preparation_counts_known_cells_only(mode):
    x = planted()[0]
    x[3:, 0] = np.nan
    kept = (~np.isnan(x) if mode == "absent" else x > 0).sum(0) >= 5
    preparing = ["--min-df", 5, "--unit-variance"]
    run("convert", written(x, mode), "--missing", mode, *preparing, "-o", "x.h5ad", ranks=2)
    scaled = x[:, kept] / np.maximum(np.nanstd(x[:, kept], axis=0, ddof=1), 1e-9)
    np.testing.assert_allclose(stored("x.h5ad")[2], listed(scaled, mode).data, rtol=1e-6)
    w, h = fit(x, mode, 3, *preparing)
    assert known_loss("frobenius", scaled, w @ h) < 0.01 * np.nansum(scaled ** 2)
    assert distance(transform("m.h5", x, mode), w) < 0.01


@pytest.mark.parametrize("words, cause", [
    (["--tfidf"], "all of a row"), (["--variable-genes", 5], "all of a row"),
    (["--solver", "mu"], "newton"), (["--init", "nndsvd"], "random"), (["--svd-bound"], "bound")])
def test_what_needs_every_cell_is_refused(words, cause):
    path = written(planted()[0], "nan")
    assert cause in refusal("fit", path, "-k", 2, "--missing", "nan", *words, "-o", "m.h5",
                            status=None)


def test_text_and_a_matrix_without_values_are_refused(tmp_path):
    (tmp_path / "x.txt").write_text("red apples\ngreen apples\n")
    for path, cause in ("x.txt", "for matrices"), (written(np.eye(3) * np.nan, "nan"), "nothing"):
        assert cause in refusal("fit", path, "-k", 1, "--missing", "nan", "-o", "m.h5", status=None)
