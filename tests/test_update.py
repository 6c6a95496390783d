"""`update`: learning from new rows, without the old ones."""

import shutil

import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import nnls

from fitting import attributes, factors, files_in, write_counts, write_matrix
from harness import ROOT, refusal, run, run_json
from test_larger_than_memory import loss_of

EXACT = ["--precision", "double", "--tol", 1e-9]
SUBJECTS = ["apple banana cherry grape lemon", "engine wheel brake piston clutch",
            "violin piano flute cello trumpet"]


def write_texts(path, count, extra=("", "", "")):
    random = np.random.default_rng(count)
    path.write_text("".join(" ".join([*random.choice(SUBJECTS[i % 3].split(), 6), "the",
                                      extra[i % 3]]) + "\n" for i in range(count)))
    return path


def terms_of(path):
    with h5py.File(path) as model:
        return list(model["column_names"].asstr()[:])


@pytest.mark.parametrize("loss, ranks, rows", [
    ("frobenius", 1, 40), ("frobenius", 3, 2), ("kl", 2, 40), ("kl", 3, 1)])
def test_h_is_the_optimum_for_the_new_rows_and_the_old_factors(tmp_path, loss, ranks, rows):
    x = write_counts(tmp_path / "all.mtx", rows=90 + rows)
    write_matrix(tmp_path / "old.mtx", x[:90])
    write_matrix(tmp_path / "new.mtx", x[90:])
    run("fit", tmp_path / "old.mtx", "-k", 4, "--loss", loss, *EXACT, "-o", tmp_path / "a.h5")
    result = run_json("update", tmp_path / "a.h5", tmp_path / "new.mtx", "--tol", 1e-9, "-o",
                      tmp_path / "b.h5", ranks=ranks)
    (old_w, old_h), (new_w, h) = factors(tmp_path / "a.h5"), factors(tmp_path / "b.h5")
    assert (result["earlier_rows"], result["rows"], result["precision"]) == (90, rows, "double")
    assert result["loss"] == pytest.approx(loss_of(sp.coo_matrix(x[90:]), new_w, h, loss))
    with h5py.File(tmp_path / "b.h5") as model:
        count, sums = model["sums"][0], model["sums"][1:5]
    assert count == 90 + rows
    fade = np.sqrt(90 / count)
    scaled_w = old_w * (sums - new_w.sum(axis=0)) / (fade * old_w.sum(axis=0))
    if loss == "kl":
        wanted = fade * old_w.sum(axis=0)[:, None] * old_h
        wanted += h * (new_w.T @ (x[90:] / (new_w @ h + 1e-99)))
        wanted /= wanted.sum(axis=1)[:, None]
    else:
        w, y = (np.vstack([np.sqrt(fade) * old, new])
                for old, new in [(scaled_w, new_w), (old_w @ old_h, x[90:])])
        wanted = np.transpose([nnls(w, column)[0] for column in y.T])
    assert np.linalg.norm(h - wanted) < 0.1 * np.linalg.norm(old_h - wanted)


@pytest.mark.parametrize("options", [
    [], ["--loss", "kl", "--refine", 0], ["--l1-h", 0.05, "--l2-w", 0.05]])
def test_ten_tenths_end_near_one_fit(tmp_path, options):
    random = np.random.default_rng(1)
    x = sp.csr_matrix(random.poisson(random.gamma(0.1, 3, (3000, 5)) @
                                     random.gamma(0.1, 1, (5, 200))))
    loss = "kl" if "kl" in options else "frobenius"
    sp.save_npz(tmp_path / "x.npz", x)
    one, whole = (run_json("fit", tmp_path / "x.npz", "-k", k, *options, "-o",
                           tmp_path / f"k{k}.h5")["loss"] for k in (1, 5))
    for part in range(10):
        sp.save_npz(tmp_path / "part.npz", x[300 * part:300 * part + 300])
        task = ["update", tmp_path / f"{part - 1}.h5"] if part else ["fit", "-k", 5, *options]
        run(*task, tmp_path / "part.npz", "-o", tmp_path / f"{part}.h5")
    first, last = (run_json("transform", tmp_path / f"{part}.h5", tmp_path / "x.npz", "-o",
                            tmp_path / f"w{part}.h5")["loss"] for part in (0, 9))
    assert abs(last - whole) < min(0.002 * (one - whole), 0.3 * abs(first - whole))
    first_h, last_h = (factors(tmp_path / f"{part}.h5")[1] for part in (0, 9))
    assert list(np.corrcoef(first_h, last_h)[:5, 5:].argmax(axis=1)) == list(range(5))
    assert attributes(tmp_path / "9.h5")["loss_function"] == loss


@pytest.mark.parametrize("options, ranks, added", [
    ([], 1, ["mango"]), (["--tfidf"], 3, ["mango"]), (["--max-terms", 15], 1, []),
    (["--ngrams", 2], 2, ["mango", "mango mango"])])
def test_new_terms_join_by_the_models_own_preparation(tmp_path, options, ranks, added):
    run("fit", write_texts(tmp_path / "old.txt", 150), "-k", 3, *options, "-o", tmp_path / "a.h5")
    new = write_texts(tmp_path / "new.txt", 31, ["the mango mango 1999 however", "", ""])
    new.write_text(new.read_text() + "once\n")
    result = run_json("update", tmp_path / "a.h5", new, "-o", tmp_path / "b.h5", ranks=ranks)
    before, after = terms_of(tmp_path / "a.h5"), terms_of(tmp_path / "b.h5")
    assert after[:len(before)] == before and result["new_terms"] == len(after) - len(before)
    assert [term for term in after[len(before):] if not set(term.split()) & set(before)] == added
    assert attributes(tmp_path / "b.h5")["recipe"] == attributes(tmp_path / "a.h5")["recipe"]
    (w, h), old_h = factors(tmp_path / "b.h5"), factors(tmp_path / "a.h5")[1]
    for term in added:
        assert h[:, after.index(term)].argmax() == old_h[:, before.index("apple")].argmax()
    if "--tfidf" in options:
        with h5py.File(tmp_path / "a.h5") as a, h5py.File(tmp_path / "b.h5") as b:
            np.testing.assert_allclose(b["column_weights"][:],
                                       [*a["column_weights"][:], 1 + np.log(183 / 12)])
    run("transform", tmp_path / "b.h5", new, "-o", tmp_path / "w.h5")
    with h5py.File(tmp_path / "w.h5") as weights:
        np.testing.assert_allclose(weights["W"][:], w, atol=0.02 * w.max())
    assert "not the model's own" not in run("topics", tmp_path / "b.h5", new).stderr


def test_a_model_of_version_1_keeps_its_tokenizer_and_penalties(tmp_path):
    for name in "model.h5", "corpus.txt":
        shutil.copy(ROOT / "tests/version_1" / name, tmp_path)
    lines = (tmp_path / "corpus.txt").read_text().splitlines()
    (tmp_path / "new.txt").write_text("".join(f"{line} http://zebra\n" for line in lines[:2]) +
                                      "\n".join(lines[2:]))
    result = run_json("update", "model.h5", "new.txt", "-o", "next.h5", cwd=tmp_path)
    assert (result["earlier_rows"], result["l1_w"], result["l2_w"]) == (30, 0.02, 0.05)
    assert terms_of(tmp_path / "next.h5")[18:] == ["http", "zebra"]
    old_h, h = factors(tmp_path / "model.h5")[1], factors(tmp_path / "next.h5")[1]
    assert np.diag(np.corrcoef(old_h, h[:, :18]), 3).min() > 0.99


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_fixed_components_stay_through_an_update(tmp_path, loss):
    (tmp_path / "fix.tsv").write_text("term\tcars\nengine\t0.3\nwheel\t7\nbrake\t2\n")
    run("fit", write_texts(tmp_path / "old.txt", 150), "-k", 3, "--loss", loss, "--fix",
        tmp_path / "fix.tsv", "-o", tmp_path / "a.h5")
    new = write_texts(tmp_path / "new.txt", 30, ["kiwi"] * 3)
    result = run_json("update", tmp_path / "a.h5", new, "-o", tmp_path / "b.h5", ranks=2)
    assert result["component_names"] == ["cars"]
    h = factors(tmp_path / "b.h5")[1]
    assert list(h[0]) == [*factors(tmp_path / "a.h5")[1][0], 0] and h[1:, -1].all()


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_units_change_nothing(tmp_path, loss):
    x = write_counts(tmp_path / "all.mtx")
    for name, unit in ("plain", 1), ("huge", 2.0**100):
        write_matrix(tmp_path / "old.mtx", x[:60] * unit)
        write_matrix(tmp_path / "new.mtx", x[60:] * unit)
        run("fit", tmp_path / "old.mtx", "-k", 3, "--loss", loss, "-o", tmp_path / "a.h5",
            "--force")
        run("update", tmp_path / "a.h5", tmp_path / "new.mtx", "-o", tmp_path / f"{name}.h5")
    np.testing.assert_allclose(*(factors(tmp_path / f"{name}.h5")[1] for name in ("plain", "huge")),
                               atol=1e-5)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_rows_of_no_weight_beside_the_old_change_nothing(tmp_path, loss):
    x = write_counts(tmp_path / "old.mtx")
    write_matrix(tmp_path / "new.mtx", x[:30] * 1e-25)
    run("fit", tmp_path / "old.mtx", "-k", 3, "--loss", loss, "-o", tmp_path / "a.h5")
    run("update", tmp_path / "a.h5", tmp_path / "new.mtx", "-o", tmp_path / "b.h5")
    (old_w, old_h), (w, h) = factors(tmp_path / "a.h5"), factors(tmp_path / "b.h5")
    np.testing.assert_allclose(h, old_h, atol=0.01 * old_h.max())
    np.testing.assert_allclose(w * 1e25, old_w[:30], atol=0.05 * old_w.max())


def test_what_cannot_be_updated_is_refused(tmp_path):
    def refused(model, new, output="b.h5", **how):
        return refusal("update", model, new, "-o", output, cwd=tmp_path, **how)

    (tmp_path / "x.csv").write_text("id,a,b,c\np,1.5,2.5,3\nq,2,1,0.5\nr,3,3,3\n")
    (tmp_path / "fewer.csv").write_text("id,a,c\ns,1.5,2.5\nt,2,1\n")
    (tmp_path / "zeros.csv").write_text("id,a,b,c\nu,0,0,0\nv,0,0,0\n")
    run("fit", "x.csv", "-k", 2, "-o", "a.h5", cwd=tmp_path)
    run("fit", "x.csv", "-k", 2, "--missing", "nan", "-o", "missing.h5", cwd=tmp_path)
    run("transform", "a.h5", "x.csv", "-o", "w.h5", cwd=tmp_path)
    before = files_in(tmp_path)
    assert "--lacking-columns zero" in refused("a.h5", "fewer.csv", ranks=2)
    assert "all zeros" in refused("a.h5", "zeros.csv", ranks=2)
    assert "--missing" in refused("missing.h5", "x.csv")
    assert "cannot take --missing" in refusal("update", "a.h5", "x.csv", "--missing", "nan", "-o",
                                              "b.h5", cwd=tmp_path, status=2)
    assert "no components" in refused("w.h5", "x.csv")
    assert "checkpoint" in refused(ROOT / "tests/version_1/hals.h5.checkpoint", "x.csv")
    assert "a.h5" in refused("a.h5", "x.csv", "a.h5", status=None)
    assert files_in(tmp_path) == before
