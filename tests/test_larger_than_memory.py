"""Fits, sweeps and transforms of an X that does not fit, and the start of a tall X on a sample."""

import re
import signal
import subprocess

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

from fitting import assert_same_bits, attributes, factors, fault, files_in
from harness import PARNMF, SANITIZED, refusal, run, run_json

ROWS, COLS, K = 40000, 1500, 6
ENTRIES = 1600000


def little(ranks=1):
    """Too little for the matrix, which takes 26 MB beside each process's 40."""
    return ["--memory", f"{40 * ranks + 12}M"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Sorted by subject."""
    folder = tmp_path_factory.mktemp("larger")
    run("generate", "--rows", ROWS, "--cols", COLS, "--nnz", ENTRIES, "-k", K, "-o",
        folder / "drawn.h5ad", "--planted", folder / "planted.h5")
    data = anndata.read_h5ad(folder / "drawn.h5ad")
    data = data[np.argsort(factors(folder / "planted.h5")[0].argmax(axis=1), kind="stable")].copy()
    data.var_names = [f"w{j}" for j in range(COLS)]
    data.write_h5ad(folder / "x.h5ad")
    return folder / "x.h5ad"


def loss_of(x, w, h, loss):
    x, w, h = x.tocoo(), w.astype(float), h.astype(float)
    values, y = x.data.astype(float), np.einsum("ij,ji->i", w[x.row], h[:, x.col])
    if loss == "kl":
        return values @ np.log(values / y) - values.sum() + w.sum(axis=0) @ h.sum(axis=1)
    return (values @ values - 2 * values @ y + np.sum((w.T @ w) * (h @ h.T))) / 2


@pytest.fixture(scope="module")
def held(corpus):
    """The losses of ordinary fits at k = 1 and at K."""
    return {loss: [run_json("fit", corpus, "-k", k, "--loss", loss, "--refine", 0, "-o",
                            corpus.with_name(f"{loss}{k}.h5"))["loss"] for k in (1, K)]
            for loss in ("frobenius", "kl")}


def gain(loss, held):
    return (held[0] - loss) / (held[0] - held[1])


def worst_cosine(h, wanted):
    h, wanted = (a / np.linalg.norm(a, axis=1)[:, None] for a in (h, wanted))
    return (wanted @ h.T).max(axis=1).min()


@pytest.mark.parametrize("loss, ranks, precision", [
    ("frobenius", 1, "single"), ("frobenius", 3, "double"), ("kl", 2, "single")])
def test_a_streamed_fit_has_the_gain_of_one_in_memory(corpus, held, tmp_path, loss, ranks,
                                                      precision):
    done = run("fit", corpus, "-k", K, "--loss", loss, "--precision", precision, *little(ranks),
               "-o", tmp_path / "m.h5", ranks=ranks)
    assert "streams X" in done.stderr and files_in(tmp_path) == ["m.h5"]
    w, h = factors(tmp_path / "m.h5")
    found = loss_of(anndata.read_h5ad(corpus).X, w, h, loss)
    assert attributes(tmp_path / "m.h5")["loss"] == pytest.approx(found, rel=1e-5)
    assert gain(found, held[loss]) > (0.998 if loss == "kl" else 0.999)
    np.testing.assert_allclose(h.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.skipif(SANITIZED, reason="the sanitizers take memory of their own")
def test_the_memory_does_not_follow_the_rows(corpus, tmp_path):
    fitted = run_json("-o", tmp_path / "peak", "-f", "%M", PARNMF, "fit", *[corpus] * 8, "-k", K,
                      "-o", tmp_path / "m.h5", program="time", env={"SLURM_MEM_PER_NODE": 80})
    assert fitted["streamed"] and fitted["nnz"] == 8 * ENTRIES
    assert int((tmp_path / "peak").read_text()) < 1.1 * (80 << 10)


def test_another_format_is_prepared_on_the_way(corpus, tmp_path):
    x = anndata.read_h5ad(corpus).X
    sp.save_npz(tmp_path / "x.npz", x.tocsc(), compressed=False)
    words = ["fit", tmp_path / "x.npz", "-k", K, "--tfidf", "--min-df", 300]
    streamed = run_json(*words, *little(2), "-o", tmp_path / "m.h5", ranks=2)
    kept = TfidfTransformer().fit_transform(x[:, x.getnnz(axis=0) >= 300])
    assert streamed["streamed"] and streamed["cols"] == kept.shape[1] < COLS
    found = loss_of(kept, *factors(tmp_path / "m.h5"), "frobenius")
    assert found == pytest.approx(streamed["loss"], rel=1e-5)
    assert found == pytest.approx(run_json(*words, "-o", tmp_path / "held.h5")["loss"], rel=1e-4)


@pytest.mark.parametrize("options", [
    ["--l1-h", 0.05, "--l2-w", 0.05], ["--loss", "kl", "--l1-w", 0.02, "--refine", 0],
    ["--alpha-w", 1e-3, "--alpha-h", 1e-3, "--l1-ratio", 0.5]])
def test_penalties_lead_to_the_same_components(corpus, tmp_path, options):
    words = ["fit", corpus, "-k", K, *options, "--tol", 1e-5]
    streamed = run_json(*words, *little(), "-o", tmp_path / "m.h5")
    in_memory = run_json(*words, "-o", tmp_path / "held.h5")
    assert streamed["streamed"] and streamed["loss"] == pytest.approx(in_memory["loss"], rel=1e-3)
    assert worst_cosine(factors(tmp_path / "m.h5")[1], factors(tmp_path / "held.h5")[1]) > 0.999


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_fixed_and_seeded_components_are_kept(corpus, tmp_path, loss):
    planted = factors(corpus.with_name("planted.h5"))[1].astype(float)
    (tmp_path / "fix.tsv").write_text("term\tgiven\n" + "".join(
        f"w{j}\t{value!r}\n" for j, value in enumerate(planted[3].tolist())))
    own = np.argsort(planted.sum(axis=0) - 2 * planted[5])[:3]
    (tmp_path / "seeds.txt").write_text("seeded: " + " ".join(f"w{j}" for j in own))
    fitted = run_json("fit", corpus, "-k", K, "--loss", loss, "--fix", tmp_path / "fix.tsv",
                      "--seed-words", tmp_path / "seeds.txt", *little(), "-o", tmp_path / "m.h5")
    assert fitted["streamed"] and fitted["component_names"] == ["given", "seeded"]
    h = factors(tmp_path / "m.h5")[1]
    np.testing.assert_array_equal(h[0], planted[3])
    assert worst_cosine(h[1:2], planted[5:]) > 0.95 and worst_cosine(h, planted) > 0.95


@pytest.mark.parametrize("option", [["--missing", "absent"], ["--svd-bound"]])
def test_what_cannot_stream_is_refused_by_name(corpus, tmp_path, option):
    message = refusal("fit", corpus, "-k", K, *option, *little(), "-o", tmp_path / "m.h5")
    assert "would take" in message and f"{option[0]} cannot stream" in message


@pytest.mark.parametrize("loss, ranks", [("frobenius", 1), ("kl", 2)])
def test_a_kill_in_a_pass_resumes_to_the_same_bits(corpus, tmp_path, loss, ranks):
    words = ["fit", corpus, "-k", K, "--loss", loss, "--refine", 0, "--tol", 0, "--max-iter", 6,
             "--checkpoint-every", 0, *little(ranks), "-o"]
    reads = {"path": ".parnmf-", "tally": tmp_path / "reads"}
    run(*words, tmp_path / "whole.h5", ranks=ranks, env=fault("read", **reads))
    killing = fault("read", **reads, signal=int(signal.SIGKILL),
                    at=int((tmp_path / "reads").read_text()) * 7 // 10)
    assert run(*words, tmp_path / "m.h5", ranks=ranks, env=killing, status=None).returncode
    assert len(run_json("topics", tmp_path / "m.h5.checkpoint")["topics"]) == K
    assert 0 < run_json(*words, tmp_path / "m.h5", ranks=ranks)["resumed_at"] < 6
    assert_same_bits(tmp_path / "m.h5", tmp_path / "whole.h5")


def test_annealing_passes_lower_the_loss_and_resume_to_the_same_bits(tmp_path):
    """Short rows of rare terms, most of which the sample lacks."""
    run("generate", "--rows", 60000, "--cols", 30000, "--nnz", 360000, "-k", 30, "-o",
        tmp_path / "x.h5ad")
    words = ["fit", tmp_path / "x.h5ad", "-k", 6, "--loss", "kl", "--memory", "46M"]
    annealed = run_json(*words, "-o", tmp_path / "whole.h5")
    plain = run_json(*words, "--max-iter", 20, "-o", tmp_path / "plain.h5")
    assert annealed["streamed"] and annealed["loss"] < 0.999 * plain["loss"]
    for _ in range(4):
        run(*words, "--time-limit", 0.001, "-o", tmp_path / "m.h5", status=75)
    assert run_json(*words, "-o", tmp_path / "m.h5")["resumed_at"] == 4
    assert_same_bits(tmp_path / "m.h5", tmp_path / "whole.h5")


@pytest.mark.parametrize("number, share, status", [
    (signal.SIGTERM, 0.6, 75), (signal.SIGTERM, 1, 0), (signal.SIGKILL, 1, -signal.SIGKILL)])
def test_a_signal_loses_no_finished_pass(corpus, tmp_path, number, share, status):
    """It comes after this share of the reads, long before a checkpoint is due."""
    words = ["fit", corpus, "-k", K, "--refine", 0, "--tol", 0, "--max-iter", 6, *little(), "-o"]
    reads = {"path": ".parnmf-", "tally": tmp_path / "reads"}
    run(*words, tmp_path / "whole.h5", env=fault("read", **reads))
    signalling = fault("read", **reads, signal=int(number),
                       at=int(int((tmp_path / "reads").read_text()) * share) - 10)
    assert run(*words, tmp_path / "m.h5", env=signalling, status=None).returncode == status
    assert status == 0 or run_json(*words, tmp_path / "m.h5")["resumed_at"] > 0
    assert_same_bits(tmp_path / "m.h5", tmp_path / "whole.h5")


@pytest.mark.skipif(SANITIZED, reason="the sanitizer maps terabytes")
@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_limit_on_address_space_makes_a_fit_stream(corpus, tmp_path, flag):
    """The least limit that serves is one under which X cannot be held."""
    for megabytes in range(150, 3000, 20):
        done = run("-c", f'ulimit {flag} {megabytes << 10}; exec "$@"', "bash", PARNMF, "fit",
                   corpus, corpus, "-k", K, "--refine", 0, "-o", tmp_path / "m.h5", program="bash",
                   status=None)
        if done.returncode == 0:
            break
    assert attributes(tmp_path / "m.h5")["streamed"]


@pytest.mark.parametrize("name, text", [("x.mtx", "would take"), ("x.txt", "No space left")])
def test_a_disk_too_small_for_the_copy_is_named(tmp_path, name, text):
    """On a small file system, in a mount namespace of the test's own."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("a small disk needs the right to make namespaces")
    (tmp_path / name).write_text(
        "%%MatrixMarket matrix coordinate real general\n9 9 2000000\n" + "1 1 1\n" * 2000000
        if name == "x.mtx" else "aa bb cc dd ee ff gg hh\n" * 250000)
    (tmp_path / "disk").mkdir()
    message = refusal("--mount", "sh", "-c", 'mount -t tmpfs -o size=2m none disk && exec "$@"',
                      "sh", PARNMF, "fit", name, "-k", 2, *little(), "-o", "disk/m.h5",
                      program="unshare", cwd=tmp_path)
    assert text in message and "disk/" in message


def test_a_plan_tells_the_least_memory_that_serves(corpus, tmp_path):
    job = [corpus, "-k", K, "--threads", 1]
    assert not run_json("plan", *job, "--ranks", 1, "--memory", "1G")["streams"]
    planned = run_json("plan", *job, "--ranks", 1, *little())
    assert planned["streams"] and planned["streamed_disk_bytes"] == 8 * ENTRIES
    least, output = planned["streamed_bytes_per_rank"], ["-o", tmp_path / "m.h5"]
    assert "even streamed" in refusal("fit", *job, "--memory", 0.95 * least, *output)
    assert run_json("fit", *job, "--memory", 1.05 * least, *output)["streamed"]


def test_transform_and_coherence_are_those_in_memory(corpus, held, tmp_path):
    model = corpus.with_name(f"frobenius{K}.h5")
    for name, options in ("a.h5", []), ("b.h5", little(2)):
        run("transform", model, corpus, *options, "-o", tmp_path / name, ranks=2)
    with h5py.File(tmp_path / "a.h5") as a, h5py.File(tmp_path / "b.h5") as b:
        assert a["W"][:].any() and np.array_equal(a["W"][:], b["W"][:])
    whole, in_parts = ([topic["coherence"] for topic in run_json(
        "topics", model, corpus, "--buffer", megabytes)["topics"]] for megabytes in (1000, 2))
    assert whole == in_parts and min(whole) > 0


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_sweep_takes_a_sample_and_its_consensus_all_rows(corpus, held, tmp_path, ranks):
    words = ["sweep", corpus, "-k", f"{K - 1},{K}", "--restarts", 2, "--trials", 1, "-o",
             tmp_path / "s.h5"]
    warning = run(*words, *little(ranks), ranks=ranks).stderr
    assert 100 * K < int(re.search(rf"a sample of (\d+) of the {ROWS} rows", warning)[1]) < ROWS
    assert "sample_rows" in refusal(*words, "--restarts", 3)
    made = run_json("consensus", tmp_path / "s.h5", "-k", K, *little(ranks), "-o",
                    tmp_path / "m.h5", ranks=ranks)
    found = loss_of(anndata.read_h5ad(corpus).X, *factors(tmp_path / "m.h5"), "frobenius")
    assert made["loss"] == pytest.approx(found, rel=1e-5)
    assert gain(found, held["frobenius"]) > 0.99


@pytest.mark.parametrize("loss, options", [
    ("frobenius", []), ("frobenius", little()), ("kl", little())])
def test_a_sample_has_a_topic_of_one_row_in_a_thousand(tmp_path, loss, options):
    """The rare rows come last. A row has one of each five terms of its topic. So most rows are
    equal, which makes the rounding of the loss far larger than usual."""
    rows, length = 200000, 8
    topics = np.where(np.arange(rows) < rows - rows // 1000, np.arange(rows) * 3 // rows, 3)
    random = np.random.default_rng(0)
    choices = random.choice(5, (rows, length), p=[0.996, 0.001, 0.001, 0.001, 0.001])
    columns = 5 * (length * topics[:, None] + np.arange(length)) + choices
    x = sp.csr_matrix((np.ones(columns.size), columns.ravel(), length * np.arange(rows + 1)))
    x = x if loss == "kl" else x[:, ::5]
    sp.save_npz(tmp_path / "x.npz", x, compressed=False)
    fitted = run_json("fit", tmp_path / "x.npz", "-k", 4, "--loss", loss, *options, "-o",
                      tmp_path / "m.h5")
    assert fitted["sample_rows"] <= rows / 4 and fitted.get("streamed", False) == bool(options)
    assert fitted["stop_reason"] == "converged" and fitted["iterations"] < 200
    wanted = np.vstack([x[topics == topic].sum(axis=0) for topic in range(4)]).A
    assert worst_cosine(factors(tmp_path / "m.h5")[1], wanted) > 0.99
