"""`fit` and `transform` as commands: their files, their words and their refusals."""

import os
import pty
import re
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest
import scipy.optimize

import harness
from fitting import (assert_same_bits, attributes, factors, fault, files_in, write_counts,
                     write_matrix)
from harness import ROOT, refusal, run, run_json

FIT = ["fit", "x.mtx", "-k", 4, "-o", "m.h5"]


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_counts("x.mtx")


def write_names(path, names):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{name}\n" for name in names)
    return list(names)


def write_start(path, **arrays):
    with h5py.File(path, "w") as start:
        start.update(arrays)


@pytest.mark.parametrize("ranks, env", [(1, {}), (3, {"PARNMF_TRANSFER_LIMIT": 3})])
def test_the_model_holds_what_the_interface_promises(x, ranks, env):
    terms = write_names("terms.txt", [f"térm{j}" for j in range(60)])
    documents = write_names("rows.txt", ["d" * (1 + i % 7) + str(i) for i in range(90)])
    result = run_json(*FIT, "--vocab", "terms.txt", "--row-names", "rows.txt", "--svd-bound",
                      "--seed", 7, ranks=ranks, env=env)
    w, h = factors("m.h5")
    assert (w.shape, h.shape, w.dtype, h.dtype) == ((90, 4), (4, 60), np.float32, np.float32)
    np.testing.assert_allclose(h.sum(axis=1), 1, rtol=1e-5)
    assert (np.diff(w.sum(axis=0)) <= 0).all()
    error = np.linalg.norm(x - w.astype(float) @ h)
    bound = np.linalg.norm(np.linalg.svd(x, compute_uv=False)[4:]) / np.linalg.norm(x)
    assert result["relative_error"] == pytest.approx(error / np.linalg.norm(x), rel=1e-5)
    assert result["loss"] == pytest.approx(error**2 / 2, rel=1e-5)
    assert result["svd_bound"] == pytest.approx(bound, abs=1e-4)
    assert result["relative_error"] < 1.05 * bound
    assert (result["bytes_sent_per_iteration"] > 0) == (ranks > 1)
    assert result["seconds"]["total"] >= result["seconds"]["iterate"] > 0
    with h5py.File("m.h5") as model:
        assert [name.decode() for name in model["column_names"]] == terms
        assert [name.decode() for name in model["row_names"]] == documents
        assert list(model["history/iteration"]) == list(range(1, result["iterations"] + 1))
        assert model["history/loss"][-1] == pytest.approx(result["loss"], rel=1e-2)
        assert (np.diff(model["history/seconds"]) >= 0).all()
        for name in ["format_version", "loss", "loss_function", "stop_reason", "seed", "tol",
                     "max_iter", "l1_w", "l2_h", "solver", "init", "input_fingerprint"]:
            assert model.attrs[name] == result[name]
    assert (result["seed"], result["stop_reason"], result["ranks"]) == (7, "converged", ranks)
    assert files_in(".") == ["m.h5", "rows.txt", "terms.txt", "x.mtx"]


@pytest.mark.parametrize("scale, options, dtype", [
    (1e30, [], np.float32), (1e-30, [], np.float32), (1e60, [], np.float64),
    (1e-60, [], np.float64), (1, ["--precision", "double"], np.float64)])
def test_factors_are_stored_as_floats_only_where_they_fit(x, scale, options, dtype):
    write_matrix("x.mtx", x * scale)
    result = run_json(*FIT, *options)
    w, h = factors("m.h5")
    assert w.dtype == dtype
    error = np.linalg.norm(x - w.astype(float) / scale @ h) / np.linalg.norm(x)
    assert result["relative_error"] == pytest.approx(error, rel=1e-4) and error < 0.6


def test_a_log_gets_plain_lines_once_and_the_result_says_why_it_stopped():
    done = run(*FIT, "--max-iter", 2, ranks=2)
    assert done.stderr.count("iteration    1 ") == 1 and "\033" not in done.stderr
    assert done.stdout.count("at --max-iter 2, before it converged") == 1
    assert run(*FIT, "--force", "--quiet").stderr == ""


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_live_line(ranks):
    screen, terminal = pty.openpty()
    subprocess.run(harness.command(*FIT, ranks=ranks), env=harness.environment({"TERM": "xterm"}),
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=terminal,
                   timeout=120, check=True)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(screen, 4096)
    if ranks == 1 or "(Open MPI) 4." in run("--version", program="mpirun").stdout:
        assert b"\riteration    1 " in shown and shown.endswith(b"\r\033[K\0")
    else:  # later launchers pass only whole lines
        assert b"\niteration    1 " in shown


def test_repeating_a_fit_does_nothing_and_any_other_needs_force(x):
    first = run_json(*FIT)
    stamp = os.stat("m.h5").st_mtime_ns
    assert "nothing to do" in run(*FIT, ranks=2).stderr
    assert run_json(*FIT, "--threads", 1)["relative_error"] == first["relative_error"]
    assert "seed was 0 and is now 3" in refusal(*FIT, "--seed", 3)
    assert "--tfidf" in refusal(*FIT, "--tfidf")
    write_names("terms.txt", range(60))
    assert "names_fingerprint" in refusal(*FIT, "--vocab", "terms.txt")
    x[np.unravel_index(x.argmax(), x.shape)] += 1
    write_matrix("x.mtx", x)
    assert "input_fingerprint" in refusal(*FIT)
    assert os.stat("m.h5").st_mtime_ns == stamp
    assert run_json(*FIT, "--force")["input_fingerprint"] != first["input_fingerprint"]


def test_an_output_is_checked_before_the_input_is_read():
    fit = ["fit", "absent.mtx", "-k", 2, "-o"]
    os.mkdir("folder")
    os.mkfifo("pipe")
    write_names("notes.txt", ["mine"])
    assert "No such file or directory" in refusal(*fit, "nowhere/m.h5", ranks=2)
    assert "it is a folder" in refusal(*fit, "folder", "--force")
    assert "not a regular file" in refusal(*fit, "pipe", "--force")
    assert "notes.txt exists; --force" in refusal(*fit, "notes.txt")
    assert files_in(".") == ["folder", "notes.txt", "pipe", "x.mtx"]


def test_no_input_is_ever_replaced():
    run(*FIT)
    write_names("terms.txt", range(60))
    os.symlink("x.mtx", "link")
    os.link("m.h5", "n.h5.checkpoint")
    for words in [[*FIT, "-o", "x.mtx"], [*FIT, "-o", "link"], [*FIT, "--init-from", "m.h5"],
                  [*FIT, "--vocab", "terms.txt", "-o", "terms.txt"],
                  [*FIT, "--init-from", "n.h5.checkpoint", "-o", "n.h5"],
                  ["transform", "m.h5", "x.mtx", "-o", "m.h5"]]:
        assert "never replaced" in refusal(*words, "--force")


def test_a_list_of_names_is_not_taken_for_a_checkpoint():
    np.savetxt("m.h5.checkpoint", np.arange(60), fmt="n%d")
    assert "never replaced" in refusal(*FIT, "--vocab", "m.h5.checkpoint", "--force")


def test_a_replaced_output_keeps_its_link_and_permissions():
    write_names("target.h5", ["old"])
    os.chmod("target.h5", 0o600)
    os.symlink("target.h5", "m.h5")
    run(*FIT, "--force")
    assert os.path.islink("m.h5") and factors("target.h5")[0].shape == (90, 4)
    assert os.stat("target.h5").st_mode & 0o777 == 0o600


def test_the_help_gives_the_true_defaults():
    result, text = run_json(*FIT), " ".join(run("fit", "--help").stdout.split())
    for name in ["tol", "max_iter", "seed", "checkpoint_every"]:
        stated = re.search(rf"--{name.replace('_', '-')} [A-Z].*?\(default: ([0-9.e-]+)", text)
        assert float(stated[1]) == result[name], name


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_given_start_is_where_the_fit_begins(x, ranks):
    random = np.random.default_rng(1)
    w, h = random.random((90, 4)), random.random((4, 60))
    write_start("start.h5", W=w, H=h)
    run(*FIT, "--init-from", "start.h5", "--solver", "mu", "--max-iter", 1, "--precision", "double",
        ranks=ranks)
    filled = x.any(0)  # an empty column is zero from the start
    assert not filled.all()
    h *= filled
    w *= x @ h.T / (w @ h @ h.T)
    h[:, filled] *= (w.T @ x)[:, filled] / (w.T @ w @ h)[:, filled]
    np.testing.assert_allclose(np.matmul(*factors("m.h5")), w @ h, rtol=1e-9, atol=1e-12)


def test_a_start_may_be_h_alone():
    best = run_json(*FIT)["relative_error"]
    h = factors("m.h5")[1]
    write_start("h.h5", H=h)
    write_start("other_rows.h5", H=h, W=np.ones((7, 4)))
    again = [*FIT, "--max-iter", 3, "--init-from"]
    assert run_json(*again, "h.h5", "-o", "a.h5")["relative_error"] < best * 1.001
    run(*again, "other_rows.h5", "--h-only", "-o", "b.h5")
    assert_same_bits("a.h5", "b.h5")
    write_start("h.h5", H=h[::-1])
    assert "init_from_fingerprint" in refusal(*again, "h.h5", "-o", "a.h5")


def test_a_bad_start_is_refused_with_its_place():
    w, h = np.ones((90, 4)), np.ones((4, 60))
    fit = [*FIT, "--init-from", "start.h5"]
    assert "start.h5: No such file" in refusal(*fit)
    write_start("start.h5", W=w)
    assert "no dataset H" in refusal(*fit)
    write_start("start.h5", W=w, H=h.T)
    assert "need 0 x 60" in refusal(*fit, "-k", 0)
    assert "H is 60 x 4, but this matrix and k need 4 x 60" in refusal(*fit)
    w[88, 2] = np.nan
    write_start("start.h5", W=w, H=h)
    assert "W[88, 2] is nan" in refusal(*fit, ranks=3)
    h[1, 59] = -1
    write_start("start.h5", H=h)
    assert "H[1, 59] is -1" in refusal(*fit)
    assert files_in(".") == ["start.h5", "x.mtx"]


@pytest.mark.parametrize("words", [
    ["--grid", "2"], ["--grid", "2x3"], ["--time-limit", "soon"], ["--time-limit", "1h30"],
    ["--time-limit", "-5"], ["--h-only"], ["--init", "random", "--init-from", "s.h5"]])
def test_wrong_usage_exits_2(words):
    assert words[0].strip("-") in refusal(*FIT, *words, status=2)


@pytest.mark.parametrize("text, seconds", [("90", 90), ("1h30m", 5400), ("0.5d", 43200),
                                           ("10:30", 630), ("3:30:05", 12605), ("2-12", 216000)])
def test_durations(text, seconds):
    assert run_json(*FIT, "--time-limit", text)["time_limit"] == seconds


def test_copies_that_each_believe_they_are_alone_write_nothing():
    copies = {"PMI_SIZE": 4, "PMI_RANK": 0}
    assert "4 separate one-rank jobs" in refusal(*FIT, env=copies)
    assert run(*FIT, env={**copies, "PMI_RANK": 3}, status=1).stderr == ""
    assert files_in(".") == ["x.mtx"]


@pytest.mark.parametrize("ranks, env", [(1, {}), (3, {"PARNMF_TRANSFER_LIMIT": 4})])
def test_transform_solves_each_row_in_columns_matched_by_name(ranks, env):
    terms = write_names("terms.txt", [f"t{j}" for j in range(60)])
    run(*FIT, "--vocab", "terms.txt", "--precision", "double")
    new = write_counts("new.mtx", rows=250, cols=51, seed=5)
    write_names("new_terms.txt", [*terms[:9:-1], "unknown"])
    documents = write_names("rows.txt", [f"d{i}" for i in range(250)])
    result = run_json("transform", "m.h5", "new.mtx", "--vocab", "new_terms.txt", "--row-names",
                      "rows.txt", "--tol", 1e-10, "-o", "w.h5", ranks=ranks, env=env)
    aligned, h = new[:, 49::-1], factors("m.h5")[1][:, 10:]  # the first ten columns are unknown
    wanted = np.array([scipy.optimize.nnls(h.T, row)[0] for row in aligned])
    with h5py.File("w.h5") as weights:
        assert set(weights) == {"W", "row_names"}
        np.testing.assert_allclose(weights["W"][:], wanted, atol=1e-4 * wanted.max())
        assert [name.decode() for name in weights["row_names"]] == documents
    error = np.linalg.norm(aligned - wanted @ h)
    assert result["matched_columns"] == 50
    assert result["loss"] == pytest.approx(error**2 / 2)
    assert result["relative_error"] == pytest.approx(error / np.linalg.norm(aligned))


@pytest.mark.parametrize("options", [
    ["--tfidf"], ["--loss", "kl"], ["--l1-w", 0.05, "--l2-w", 0.05]])
def test_transform_uses_the_models_recipe_loss_and_penalties(options):
    run(*FIT, *options, "--tol", 1e-8, "--precision", "double")
    assert "matched 60 of the model's 60" in run("transform", "m.h5", "x.mtx", "-o", "w.h5").stdout
    w = factors("m.h5")[0]
    with h5py.File("w.h5") as weights:
        assert np.linalg.norm(weights["W"][:] - w) < 0.01 * np.linalg.norm(w)


def test_an_interrupted_transform_leaves_nothing():
    run(*FIT)
    run("transform", "m.h5", "x.mtx", "-o", "w.h5", status=-signal.SIGTERM,
        env=fault("write", path="w.h5", at=1, signal=int(signal.SIGTERM)))
    assert files_in(".") == ["m.h5", "x.mtx"]


def test_a_model_of_format_version_1_stays_readable(x):
    h = np.kron(np.eye(3), np.full(20, 1 / 20))
    with h5py.File("m.h5", "w") as model:
        model.attrs.update(format="parnmf model", format_version=1, loss_function="frobenius",
                           precision="double", recipe="{}")
        model.update({"W": np.ones((5, 3)), "H": h, "row_penalty/linear": np.full(3, 0.1),
                      "row_penalty/quadratic": np.full(3, 0.05)})
    run("transform", "m.h5", "x.mtx", "-o", "w.h5")
    with h5py.File("w.h5") as weights:
        np.testing.assert_allclose(weights["W"][:], np.maximum(x @ h.T - 0.1, 0) / 0.1, atol=1e-6)


def test_what_is_not_a_model_of_this_version_is_refused():
    def transform(model, ranks=1):
        return refusal("transform", model, "x.mtx", "-o", "out.h5", ranks=ranks)
    run(*FIT)
    run("transform", "m.h5", "x.mtx", "-o", "w.h5")
    assert attributes("w.h5")["format"] == "parnmf weights"
    assert "no components" in transform("w.h5")
    assert "not an HDF5 file" in transform("x.mtx")
    with open("m.h5", "rb") as whole, open("cut.h5", "wb") as cut:
        cut.write(whole.read()[:-100])
    assert "damaged or cut" in transform("cut.h5", ranks=2)
    with h5py.File("m.h5", "r+") as model:
        model.attrs["format_version"] = 99
    assert "format version 99" in transform("m.h5")
    assert not os.path.exists("out.h5")


def test_a_dangling_output_link_is_followed():
    os.mkdir("store")
    os.symlink("store/latest.h5", "m.h5")
    os.symlink("real.h5", "store/latest.h5")
    run(*FIT)
    assert os.path.islink("m.h5") and files_in("store") == ["latest.h5", "real.h5"]
    assert factors("store/real.h5")[0].any()
    os.symlink("loop.h5", "loop.h5")
    assert "cannot write loop.h5" in refusal(*FIT[:-1], "loop.h5")


@pytest.mark.parametrize("output", ["texts/m.h5", "texts/inner/m.h5", "link.h5"])
def test_an_output_inside_an_input_folder_is_refused_at_once(output):
    os.makedirs("texts/inner")
    write_names("texts/a.txt", ["some words"])
    os.symlink("texts/m.h5", "link.h5")
    assert "write it elsewhere" in refusal("fit", "texts", "-k", 1, "-o", output)
    assert files_in("texts") == ["a.txt", "inner"] and not files_in("texts/inner")


@pytest.mark.parametrize("words, advice", [
    ("fit x.mtx -k 2 -o m.h5ad", "'parnmf export' makes"),
    ("transform m.h5 x.mtx -o new.CSV", "would not be a .csv file"),
    ("convert x.mtx -o y.npz", "name it .h5ad"),
    ("sweep x.mtx -k 2 4 6 -o s.h5", "with commas"),
    ("fit x.mtx -k 2 -o m.h5 --max_iter=5", "did you mean --max-iter?"),
    ("fit x.mtx -k 2 -o m.h5 --stopwords english", "did you mean --stop-words?"),
    ("fit x.mtx -k 2 -o m.h5 --random_state 1", "did you mean --seed?")])
def test_a_natural_slip_gets_its_cure(tmp_path, words, advice):
    if words.startswith("transform"):
        shutil.copy(ROOT / "tests/version_1/model.h5", tmp_path / "m.h5")
    assert advice in refusal(*words.split(), status=2, cwd=tmp_path)
