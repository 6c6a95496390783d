"""What a sweep and its consensus say: against known answers, scipy and scikit-learn."""

import itertools
import os
import shutil

import h5py
import numpy as np
import pytest
import scipy.optimize
import scipy.special
from sklearn.datasets import load_digits
from sklearn.metrics import silhouette_samples
from sklearn.metrics.pairwise import cosine_similarity

from fitting import attributes, factors, write_counts, write_matrix
from harness import BUILD, refusal, run, run_json

T = np.array([[1, 0, 2], [0, 3, 1], [2, 1, 0], [1, 2, 1]], float)
S = np.array([[1, 0, 2], [0, 1, 1], [1, 1, 3], [2, 1, 5]], float)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep(x, ks, *options, **how):
    write_matrix("x.mtx", x)
    return run_json("sweep", "x.mtx", "-k", ks, "-o", "s.h5", "--force", *options, **how)


def matches(cosines):
    return scipy.optimize.linear_sum_assignment(cosines, maximize=True)[1]


def test_the_assignment_is_optimal():
    random = np.random.default_rng(0)
    tables = [np.round(random.random((k, k)), digits)  # few digits give many ties
              for k in [1, 2, 3, 4, 7, 30, 90] for digits in [0, 1, 9] for _ in range(5)]
    tables += [np.zeros((5, 5)), np.outer(np.arange(40.0), np.arange(40.0))]
    np.concatenate([[len(table), *table.flat] for table in tables]).tofile("tables")
    lines = run("tables", program=BUILD / "tests" / "assign").stdout.splitlines()
    for table, line in zip(tables, lines, strict=True):
        rows, columns = range(len(table)), [int(word) for word in line.split()]
        assert sorted(columns) == list(rows)
        assert table[rows, columns].sum() == pytest.approx(table[rows, matches(table)].sum())


@pytest.mark.parametrize("how", [[1], [5, "--groups", 1]], ids=["alone", "more ranks than rows"])
@pytest.mark.parametrize("x, verdict", [(S, "stable and unique"), (T, "not identified")], ids="ST")
def test_the_small_examples(x, verdict, how):
    result = sweep(x, 2, *how[1:], ranks=how[0])
    assert result["ranks"][0]["verdict"] == verdict
    assert result["ranks"][0]["stability"] > 0.98, "cosines alone cannot tell the two apart"
    assert result["suggested_k"] is None and "too little data" in result["reason"]


def test_the_consensus_of_the_separable_example_is_its_parts():
    sweep(S, 2)
    run("consensus", "s.h5", "-k", 2, "-o", "m.h5", ranks=5)
    w, h = factors("m.h5")
    assert h == pytest.approx(np.array([[1 / 3, 0, 2 / 3], [0, 1 / 2, 1 / 2]]), abs=0.01)
    assert w @ h == pytest.approx(S, abs=0.01)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    home = tmp_path_factory.mktemp("digits")
    write_matrix(home / "x.mtx", load_digits().data)
    result = run_json("sweep", "x.mtx", "-k", 10, "--refine", 0, "-o", "s.h5", cwd=home, ranks=3)
    kept = [h5py.File(home / "s.h5.fits" / f"k10-restart-{r}.h5") for r in range(10)]
    runs = [(fit["sampled_W"][:], fit["H"][:].astype(float)) for fit in kept]
    at = result["ranks"][0]
    orders = [matches(cosine_similarity(runs[at["best_restart"]][1], h)) for _, h in runs]
    return home, at, [(w[:, order], h[order]) for (w, h), order in zip(runs, orders)]


def test_digits_has_the_known_cosines(digits):
    _, at, _ = digits
    assert 0.3246 < at["best_error"] <= at["median_error"] < 0.3273
    assert at["median_cosine"] == pytest.approx(0.92, abs=0.05)
    assert at["share_above_0_9"] == pytest.approx(0.55, abs=0.15)
    assert at["share_below_0_5"] == pytest.approx(0.05, abs=0.05)
    assert at["verdict"] == "unstable"


def test_the_figures_are_those_of_scipy_and_scikit_learn(digits):
    _, at, runs = digits
    x = load_digits().data
    errors = [np.linalg.norm(x - w @ h) / np.linalg.norm(x) for w, h in runs]
    assert at["best_restart"] == np.argmin(errors)
    assert at["median_error"] == pytest.approx(np.median(errors), abs=1e-5)

    tables = [cosine_similarity(a[1], b[1]) for a, b in itertools.combinations(runs, 2)]
    pairs = np.array([table[range(10), matches(table)] for table in tables])
    assert at["stability"] == pytest.approx(pairs.mean(), abs=1e-5)
    assert at["median_cosine"] == pytest.approx(np.median(pairs), abs=1e-5)

    best_w, best_h = runs[at["best_restart"]]
    others = [r for r in range(10) if r != at["best_restart"]]
    tables = np.array([cosine_similarity(best_h, h) for _, h in runs])
    cosines = tables.diagonal(axis1=1, axis2=2)
    silhouettes = silhouette_samples(np.vstack([h for _, h in runs]), np.tile(range(10), 10),
                                     metric="cosine")
    weights = np.array([w for w, _ in runs])[others]
    expected = {
        "cosines": cosines.T, "mean_cosine": cosines[others].mean(0), "min_cosine": cosines.min(0),
        "silhouette": silhouettes.reshape(10, 10).mean(0), "share": best_w.sum(0) / best_w.sum(),
        "found": ((cosines >= 0.9) & (cosines >= tables.max(1))).mean(0),
        "weight_spread": abs(weights - best_w).sum((0, 1)) / (weights + best_w).sum((0, 1))}
    for name, values in expected.items():
        found = np.array([part[name] for part in at["parts"]])
        assert found == pytest.approx(values, abs=1e-4), name


def test_more_pairs_than_a_batch_holds_are_all_matched():
    at = sweep(write_counts("x.mtx"), 9, "--restarts", 13, "--trials", 0, "--refine", 0,
               ranks=2)["ranks"][0]
    parts = [h5py.File(f"s.h5.fits/k9-restart-{r}.h5")["H"][:].astype(float) for r in range(13)]
    tables = [cosine_similarity(a, b) for a, b in itertools.combinations(parts, 2)]
    mean = np.mean([table[range(9), matches(table)] for table in tables])
    assert at["stability"] == pytest.approx(mean, abs=1e-5) and mean < 0.99


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_consensus_is_the_best_restart_under_the_sweeps_numbers(digits, ranks):
    home, at, runs = digits
    x = load_digits().data
    result = run_json("consensus", home / "s.h5", "-k", 10, "-o", "m.h5", ranks=ranks)
    w, h = factors("m.h5")
    assert min(part["found"] for part in at["parts"]) < 1, "the restarts end in different optima"
    assert np.array_equal(h, runs[at["best_restart"]][1])
    assert result["relative_error"] <= at["best_error"] * (1 + 1e-6)
    exact = np.array([scipy.optimize.nnls(h.T.astype(float), row)[0] for row in x[:50]])
    assert w[:50] == pytest.approx(exact, abs=0.01 * exact.max())
    assert result["relative_error"] == pytest.approx(
        np.linalg.norm(x - w @ h) / np.linalg.norm(x), abs=1e-5)
    with h5py.File("m.h5") as model:
        for name in ["mean_cosine", "min_cosine", "silhouette", "found", "weight_spread"]:
            assert list(model["stability"][name]) == [part[name] for part in at["parts"]]
    assert attributes("m.h5")["verdict"] == at["verdict"]


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_the_heldout_loss_at_the_true_k_is_the_noise(loss):
    random = np.random.default_rng(1)
    signal = random.gamma(0.5, size=(1500, 4)) @ random.gamma(0.5, size=(4, 150))
    x = random.poisson(signal)
    result = sweep(x, "3-5", "--restarts", 3, "--trials", 2, "--loss", loss)
    assert result["suggested_k"] == 4

    norms = np.linalg.norm(x, axis=1, keepdims=True)
    cap = np.median(norms) / np.maximum(norms, np.median(norms))
    measure = scipy.special.kl_div if loss == "kl" else lambda a, b: (a - b) ** 2
    noise, one_part = (measure(cap * x, cap * guess).sum()
                       for guess in [signal, np.outer(x.sum(1), x.sum(0)) / x.sum()])
    assert result["ranks"][1]["heldout_loss"] == pytest.approx(noise / one_part, rel=0.08)


def planted(topics, ks, *options, seed=0):
    run("generate", "--rows", 2000, "--cols", 1200, "--nnz", 60000, "-k", topics, "--seed", seed,
        "-o", "x.h5ad")
    return run_json("sweep", "x.h5ad", "-k", ks, "--restarts", 4, "-o", "s.h5", *options)


@pytest.mark.parametrize("topics, ks, options", [
    (5, "3-7", []), (5, "4-6", ["--loss", "kl"]), (12, "11-13", ["--tfidf"]), (12, "12,30", []),
    (30, "5,12,30", []), (30, "28,30,32", ["--tfidf"])])
def test_the_planted_k_is_suggested(topics, ks, options):
    result = planted(topics, ks, *options, seed=len(ks))
    assert result["suggested_k"] == topics, result["reason"]
    assert run_json("consensus", "s.h5", "-o", "m.h5")["k"] == topics


@pytest.mark.parametrize("ks, advice", [("2,4,6", "try larger k"), ("20,24", "try smaller k")])
def test_a_range_that_misses_the_planted_k_says_which_way_to_go(ks, advice):
    result = planted(12, ks)
    assert advice in result["reason"] and result["basis"] in [None, "recurrence"]
    if result["suggested_k"] is None:
        assert "suggests no k" in refusal("consensus", "s.h5", "-o", "m.h5", status=2)


@pytest.mark.parametrize("options, ranks", [([], 2), (["--tfidf"], 1), (["--loss", "kl"], 1)])
def test_topics_that_share_most_of_their_words(options, ranks):
    """Frobenius spends a component on the noise of the commonest word, and the sweep says so."""
    random = np.random.default_rng(0)
    zipf = 1 / np.arange(1, 301) / 6.3
    topics = np.array([0.72 * zipf + 0.28 * random.permutation(zipf) for _ in range(6)])
    found = sweep(random.poisson(70 * topics[np.arange(900) % 6]), "5-9", "--restarts", 2,
                  "--trials", 1, "--groups", 1, *options, ranks=ranks)
    if options:
        assert found["suggested_k"] == 6 and "single column" not in found["reason"]
    else:
        k = found["suggested_k"]
        assert k > 6 and f". {k - 6} of the {k} " in found["reason"]
        assert found["reason"].endswith("little more than a single column")


def test_the_probes_get_as_many_trials_as_any_k():
    planted(5, "4-6", "--trials", 2)
    trials = [name[:2] for name in sorted(os.listdir("s.h5.fits")) if "trial" in name]
    assert trials == [f"k{k}" for k in [3, 4, 5, 6, 8] for _ in range(2)]


def test_a_suggestion_names_the_components_that_do_not_recur():
    x = load_digits().data
    result = sweep(x, "4,10,12", "--refine", 0, "--restarts", 6)
    at = next(at for at in result["ranks"] if at["k"] == result["suggested_range"][1])
    doubtful = [str(c + 1) for c, part in enumerate(at["parts"]) if part["found"] < 0.8]
    assert f"{at['k'] - len(doubtful)} of the {at['k']} components recur" in result["reason"]
    assert ", ".join(doubtful) in result["reason"].split("components recur")[-1]


def test_a_verdict_is_that_of_fully_converged_restarts():
    random = np.random.default_rng(0)
    x = random.poisson(2 * random.gamma(.4, 1, (90, 4)) @ random.gamma(.4, 1, (4, 60)))
    usual, tight = (sweep(x, "2-5", "--trials", 0, *options)["ranks"]
                    for options in [[], ["--precision", "double", "--tol", 1e-8]])
    assert [at["verdict"] for at in usual] == [at["verdict"] for at in tight]
    assert usual[1]["verdict"].startswith("stable") and usual[1]["weight_spread"] < 1e-3


@pytest.mark.parametrize("options", [[], ["--tfidf"], ["--loss", "kl", "--max-iter", 60]], ids=str)
def test_noise_has_no_k_though_its_training_error_falls(options):
    result = planted(1, "2,4,8", *options)
    assert result["suggested_k"] is None and "better than one component" in result["reason"]
    errors = [at["best_error"] for at in result["ranks"]]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("seed", range(3))
def test_noisy_columns_are_not_parts(seed):
    random = np.random.default_rng(seed)
    x = random.lognormal(size=(500, 80)) * random.lognormal(size=80)
    result = sweep(x, "2,12", "--restarts", 2)
    assert "better than one component" in result["reason"]
    assert result["ranks"][1]["heldout_loss"] > 0.98


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_change_nothing(scale):
    x = write_counts("x.mtx")
    plain, scaled = (sweep(x * unit, "2,6", "--restarts", 3, "--precision", "double")
                     for unit in [1, scale])
    assert scaled["suggested_k"] == plain["suggested_k"]
    for name in ["heldout_loss", "stability", "weight_spread"]:
        assert scaled["ranks"][1][name] == pytest.approx(plain["ranks"][1][name], abs=1e-4)


@pytest.mark.parametrize("x, ks", [
    (np.ones((1, 1)), 1), (np.ones((1, 6)), 1), (np.ones((6, 1)), 1), (np.ones((30, 5)), "1-5"),
    (np.eye(7), "1-7"), (np.eye(30, 4) * [1, 0, 0, 0], "1-3"), (np.eye(2)[[1, 0]] * [1, 0], "1-2"),
    (np.eye(2) * [1, 0], "1-2")], ids=lambda value: str(getattr(value, "shape", value)))
def test_degenerate_matrices_get_a_summary_and_no_k(x, ks):
    result = sweep(x, ks, "--restarts", 2)
    assert result["suggested_k"] is None
    assert result["ranks"][-1]["best_error"] < 0.6 and 0 < result["ranks"][0]["stability"] <= 1


def test_one_restart_is_unchecked():
    at = sweep(write_counts("x.mtx"), 3, "--restarts", 1, "--trials", 0)["ranks"][0]
    assert (at["verdict"], at["stability"], at["heldout_loss"]) == ("unchecked", None, None)
    table = run("sweep", "x.mtx", "-k", 3, "--restarts", 1, "--trials", 0, "-o", "s.h5").stdout
    assert "-  unchecked" in table  # no part is said to recur


def test_consensus_reads_the_input_as_the_sweep_did_from_anywhere():
    os.mkdir("project")
    x = write_counts("project/x.mtx").T
    with open("project/terms.txt", "w") as terms:
        terms.writelines(f"term{j}\n" for j in range(x.shape[1]))
    run("sweep", "x.mtx", "--transpose", "--vocab", "terms.txt", "--tfidf", "-k", 4,
        "--restarts", 3, "--l1-w", 0.05, "-o", "s.h5", cwd="project")
    run("consensus", "project/s.h5", "-k", 4, "-o", "m.h5")
    run("transform", "m.h5", "project/x.mtx", "--transpose", "--vocab", "project/terms.txt",
        "-o", "w.h5")
    with h5py.File("m.h5") as model, h5py.File("w.h5") as weights:
        assert model["column_names"][1] == b"term1" and model["W"][:].any()
        assert model["row_penalty/linear"][:].all()
        assert weights["W"][:] == pytest.approx(model["W"][:], abs=1e-3)

    shutil.move("project", "moved")
    shutil.rmtree("moved/s.h5.fits")
    again = ["consensus", "s.h5", "-k", 4, "-o", "m.h5", "--force"]
    run(*again, cwd="moved")
    assert "never replaced" in refusal(*again, "-o", "x.mtx", cwd="moved")
    os.rename("moved/x.mtx", "moved/y.mtx")
    assert "the sweep's input x.mtx" in refusal(*again, cwd="moved", ranks=2)
    run(*again, "y.mtx", cwd="moved")
    write_counts("moved/x.mtx", seed=1)
    assert "not the one that s.h5 was made from" in refusal(*again, cwd="moved")
    assert "no fits at k=5; it has 4" in refusal(*again, "-k", 5, cwd="moved", status=2)
    assert "not made by 'parnmf sweep'" in refusal("consensus", "m.h5", "-o", "n.h5")
