"""Fixed components, seed words, tables of components, and the columns that new rows lack."""

import csv
import signal

import h5py
import numpy as np
import pytest
import scipy.optimize
import scipy.special

from fitting import assert_same_bits, attributes, factors, signal_after_save, write_matrix
from harness import refusal, run, run_json

LOSSES = ["frobenius", "kl"]
GENES = np.array([f"g{j}" for j in range(80)])
NAMES = ["ageing", "sun", "smoke"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(path, values, rows, columns):
    with open(path, "w", newline="") as file:
        writer = csv.writer(file, delimiter="," if path.endswith(".csv") else "\t")
        writer.writerow(["name", *columns])
        writer.writerows([name, *map(repr, row.tolist())] for name, row in zip(rows, values))


def write_measurements(path, x, genes=GENES):
    write_table(path, x, [f"cell{i}" for i in range(len(x))], genes)


def write_planted(rows=200, k=10):
    """Writes X, and its first three components in scales of their own and in another order of the
    genes. They have weight on a gene that X never shows, so its zeros count."""
    random = np.random.default_rng(1)
    h = random.gamma(1, size=(k, len(GENES))) * (random.random((k, len(GENES))) < 0.3)
    h[:, 7] = [0.3] * 3 + [0] * (k - 3)
    w = 30 * random.gamma(1, size=(rows, k)) * (random.random((rows, k)) < 0.4)
    x = random.poisson(w @ h).astype(float)
    x[:, 7] = 0
    write_measurements("x.tsv", x)
    h[:3] *= [[1e-3], [1], [700]]
    order = random.permutation(len(GENES))
    write_table("known.csv", h[:3, order].T, GENES[order], NAMES)
    return x, h


def cosines(a, b):
    return a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))


def loss_of(x, y, loss):
    return np.sum((x - y) ** 2) / 2 if loss == "frobenius" else scipy.special.kl_div(x, y).sum()


def assert_fixed_and_found(path, x, planted, loss):
    w, h = factors(path)
    assert (h[:3] == planted[:3]).all()
    assert list(attributes(path)["component_names"]) == NAMES
    assert cosines(planted[3:], h[3:]).max(axis=1).min() > 0.99
    np.testing.assert_allclose(h[3:].sum(axis=1), 1, rtol=1e-5)
    assert attributes(path)["loss"] == pytest.approx(loss_of(x, w @ h, loss), rel=1e-3)


def nnls(h, x):
    return np.array([scipy.optimize.nnls(h.T, row)[0] for row in x])


@pytest.mark.parametrize("loss, ranks, more", [
    ("frobenius", 1, []), ("frobenius", 3, ["--grid", "3x1"]), ("frobenius", 4, ["--grid", "2x2"]),
    ("frobenius", 1, ["--init", "random", "--precision", "double"]),
    ("frobenius", 1, ["--solver", "mu", "--refine", 2, "--max-iter", 3000]),
    ("kl", 1, []), ("kl", 2, ["--grid", "1x2"]), ("kl", 1, ["--init", "nndsvda"])])
def test_fixed_components_come_back_and_the_others_are_found(loss, ranks, more):
    x, planted = write_planted()
    run("fit", "x.tsv", "-k", 10, "--fix", "known.csv", "--loss", loss, *more, "-o", "m.h5",
        ranks=ranks)
    assert_fixed_and_found("m.h5", x, planted, loss)


def test_with_all_components_fixed_a_fit_is_least_squares():
    x, planted = write_planted(rows=4)
    run("fit", "x.tsv", "-k", 3, "--fix", "known.csv", "-o", "m.h5", ranks=5)
    np.testing.assert_allclose(factors("m.h5")[0] @ planted[:3], nnls(planted[:3], x) @ planted[:3],
                               atol=0.05)


@pytest.mark.parametrize("loss, refine, saves", [("frobenius", "auto", 9), ("kl", "auto", 9),
                                                 ("kl", 0, 22)])  # the seeds guide no longer
def test_a_fit_with_known_components_resumes_to_the_same_bits(loss, refine, saves):
    write_planted()
    open("seeds.txt", "w").write("first: g1 g2\n")
    fit = ["fit", "x.tsv", "-k", 10, "--loss", loss, "--seed-words", "seeds.txt", "--threads", 1,
           "--refine", refine]
    fix = ["--fix", "known.csv"]
    run(*fit, *fix, "-o", "whole.h5")
    run(*fit, *fix, "-o", "m.h5", "--checkpoint-every", 0, status=None,
        env=signal_after_save(saves, signal.SIGTERM))
    open("other.csv", "w").write(open("known.csv").read().replace(",0.3,", ",0.4,"))
    assert "known_fingerprint was" in refusal(*fit, "--fix", "other.csv", "-o", "m.h5")
    assert "Resuming" in run(*fit, *fix, "-o", "m.h5").stderr
    assert_same_bits("m.h5", "whole.h5")
    assert "of another fit" in refusal("fit", "x.tsv", "-k", 10, "--loss", loss, "-o", "m.h5")


@pytest.mark.parametrize("loss, ranks", [("frobenius", 3), ("kl", 1)])
def test_a_consensus_has_the_fixed_components_of_its_sweep(loss, ranks, tmp_path):
    x, planted = write_planted()
    run("sweep", "x.tsv", "-k", "3,10", "--restarts", 2, "--trials", 1, "--fix", "known.csv",
        "--loss", loss, "-o", "s.h5", ranks=ranks)
    (tmp_path / "known.csv").unlink()
    run("consensus", "s.h5", "-k", 10, "-o", "m.h5", ranks=min(ranks, 2))
    assert_fixed_and_found("m.h5", x, planted, loss)


def test_a_model_and_its_exported_table_serve_alike():
    x, _ = write_planted()
    run("fit", "x.tsv", "-k", 4, "-o", "m.h5")
    run("export", "m.h5", "--factors", "-o", "tables")
    w, h = factors("m.h5")
    for given in ["m.h5", "tables/H.tsv"]:
        run("fit", "x.tsv", "-k", 6, "--fix", given, "-o", "n.h5", "--force")
        assert (factors("n.h5")[1][:4].astype(np.float32) == h).all()
        assert list(attributes("n.h5")["component_names"]) == [f"topic_{c}" for c in range(1, 5)]
    run("fit", "x.tsv", "-k", 4, "--init-from", "tables/H.tsv", "--max-iter", 2, "-o", "o.h5",
        ranks=2)
    assert np.diag(cosines(h, factors("o.h5")[1])).min() > 0.999


@pytest.mark.parametrize("ranks", [1, 3])
def test_transform_takes_a_table_and_a_loss(ranks):
    x, planted = write_planted(rows=20)
    h = planted[:3]
    result = run_json("transform", "known.csv", "x.tsv", "-o", "w.h5", ranks=ranks)
    assert result["component_names"] == NAMES
    with h5py.File("w.h5") as weights:
        np.testing.assert_allclose(weights["W"][:] @ h, nnls(h, x) @ h, atol=0.02)
    run("transform", "known.csv", "x.tsv", "--loss", "kl", "-o", "kl.h5", ranks=ranks)
    with h5py.File("kl.h5") as weights:
        w = weights["W"][:]
    gradient = h.sum(axis=1) - (x / np.maximum(w @ h, 1e-200)) @ h.T
    assert np.abs(w * gradient).max() < 1e-3 * x.sum(axis=1).max()
    assert (gradient / h.sum(axis=1)).min() > -1e-3


@pytest.mark.parametrize("k, cols, precision", [(3, 9, "single"), (7, 700, "single"),
                                                (17, 9000, "single"), (17, 300, "double")])
def test_kl_solves_rows_of_any_length_under_nearly_parallel_components(k, cols, precision):
    random = np.random.default_rng(k)
    h = random.gamma(1, size=cols) * random.gamma(20, size=(k, cols))
    h /= h.sum(axis=1, keepdims=True)
    w = random.gamma(1, size=(8, k)) * (random.random((8, k)) < 0.6) + np.eye(8, k)
    x = random.poisson(np.geomspace(0.1, 30, 8)[:, None] * cols * w @ h).astype(float)
    genes = [f"g{j}" for j in range(cols)]
    write_table("h.csv", h.T, genes, range(k))
    write_measurements("x.tsv", x, genes)
    result = run_json("transform", "h.csv", "x.tsv", "--loss", "kl", "--precision", precision,
                      "-o", "w.h5")
    with h5py.File("w.h5") as weights:
        w = weights["W"][:].astype(float)
    gradient = 1 - (x / np.maximum(w @ h, 1e-200)) @ h.T
    assert result["unconverged_rows"] == 0 and gradient.min() > -1e-4
    assert (np.abs(w * gradient).sum(axis=1) <= 1e-4 * x.sum(axis=1)).all()
    assert result["loss"] == pytest.approx(loss_of(x, w @ h, "kl"), rel=1e-4)


@pytest.mark.parametrize("noise", [1e-4, 3])
def test_transform_reports_the_error_of_close_and_loose_fits_in_any_units(noise):
    random = np.random.default_rng(6)
    h = random.random((3, len(GENES))).astype(np.float32).astype(float)
    x = random.random((900, 3)) @ h * random.lognormal(0, noise, (900, len(GENES)))
    x *= np.geomspace(1e-9, 1e9, 900)[:, None]
    write_table("h.csv", h.T, GENES, NAMES)
    write_measurements("x.tsv", x)
    result = run_json("transform", "h.csv", "x.tsv", "--precision", "single", "--threads", 2,
                      "-o", "w.h5")
    with h5py.File("w.h5") as weights:
        assert result["loss"] == pytest.approx(loss_of(x, weights["W"][:] @ h, "frobenius"),
                                               rel=1e-2 if noise < 1 else 1e-6)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_gene_that_was_not_measured_is_unknown(ranks):
    x, _ = write_planted()
    run("fit", "x.tsv", "-k", 5, "-o", "m.h5")
    h = factors("m.h5")[1].astype(float)
    shared = np.random.default_rng(2).permutation(len(GENES))[:40]
    write_measurements("half.tsv", x[:, shared], GENES[shared])
    with_zeros = np.zeros_like(x)
    with_zeros[:, shared] = x[:, shared]
    for more, wanted in [([], nnls(h[:, shared], x[:, shared])),
                         (["--lacking-columns", "zero"], nnls(h, with_zeros))]:
        run("transform", "m.h5", "half.tsv", *more, "-o", "w.h5", "--force", ranks=ranks)
        with h5py.File("w.h5") as weights:
            np.testing.assert_allclose(weights["W"][:], wanted, atol=1e-3 * wanted.max())


SUBJECTS = ["planet", "river", "music", "horse", "bread", "court"]


def write_corpus():
    """Each document has one subject, and the later subjects are rarer."""
    random = np.random.default_rng(3)
    subjects = random.choice(6, 400, p=[0.3, 0.25, 0.2, 0.12, 0.08, 0.05])
    with open("corpus.txt", "w") as file:
        for subject in subjects:
            own = [f"{SUBJECTS[subject]}{'abcdefghijkl'[i]}" for i in random.integers(12, size=14)]
            common = [f"common{'abcdefgh'[i]}" for i in random.integers(8, size=4)]
            print(*own, *common, file=file)
    return subjects


def test_a_word_that_a_text_lacks_is_zero():
    write_corpus()
    run("fit", "corpus.txt", "-k", 6, "--loss", "frobenius", "--no-defaults", "-o", "m.h5")
    open("new.txt", "w").write("planeta planetb planeta\n")
    run("convert", "new.txt", "-o", "new.h5ad")
    with h5py.File("m.h5") as model:
        h, terms = model["H"][:].astype(float), list(model["column_names"].asstr())
    x = np.array([[{"planeta": 2, "planetb": 1}.get(term, 0) for term in terms]])
    for new in ["new.txt", "new.h5ad"]:
        run("transform", "m.h5", new, "-o", "w.h5", "--force")
        with h5py.File("w.h5") as weights:
            np.testing.assert_allclose(weights["W"][:], nnls(h, x), atol=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ranks, grid", [(1, "1x1"), (4, "2x2")])
def test_seeded_topics_end_on_their_subjects_and_false_seeds_are_reported(loss, ranks, grid):
    subjects = write_corpus()
    open("seeds.txt", "w").write("\ufeff# rare ones first\r\nthe law: Courta courtb gavel\r\n\n"
                                 "food: breada, breadc\nnonsense: planeta rivera musica horsea\n")
    said = run("fit", "corpus.txt", "-k", 7, "--seed-words", "seeds.txt", "--loss", loss, "-q",
               "--grid", grid, "-o", "m.h5", ranks=ranks).stderr
    assert "gavel" in said and said.count("does not support") == 1 and "'nonsense'" in said
    main_topics = factors("m.h5")[0].argmax(axis=1)
    assert ((main_topics == 0) == (subjects == 5)).all()
    assert ((main_topics == 1) == (subjects == 4)).all()
    assert len(set(zip(main_topics, subjects))) == len(set(main_topics))  # no topic has two
    assert list(attributes("m.h5")["component_names"]) == ["the law", "food",
                                                           "nonsense (unsupported)"]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_seed_keeps_a_rare_subject_that_too_few_topics_would_lose(loss):
    subjects = write_corpus()
    open("seeds.txt", "w").write("law: courta courtb courtc courtd\n")
    run("fit", "corpus.txt", "-k", 4, "--seed-words", "seeds.txt", "--loss", loss, "-o", "m.h5")
    terms = run_json("topics", "m.h5")["topics"][0]["terms"]
    assert all(term["name"].startswith("court") for term in terms[:4])
    assert (factors("m.h5")[0].argmax(axis=1)[subjects == 5] == 0).all()


def test_a_seed_too_rare_to_carry_a_topic_is_reported():
    x = np.random.default_rng(4).poisson(3, (30, 150)).astype(float)
    x[:, 0] = np.arange(30) == 0
    write_measurements("x.tsv", x, [f"g{j}" for j in range(150)])
    open("seeds.txt", "w").write("rare: g0\n")
    said = run("fit", "x.tsv", "-k", 1, "--seed-words", "seeds.txt", "-o", "m.h5", ranks=2).stderr
    assert "less than each of the first 149 terms" in said


@pytest.mark.parametrize("loss", LOSSES)
def test_fixed_components_with_unknown_cells(loss):
    x, planted = write_planted()
    hidden = np.random.default_rng(5).random(x.shape) < 0.1
    write_measurements("x.tsv", np.where(hidden, np.nan, x))
    run("fit", "x.tsv", "-k", 10, "--fix", "known.csv", "--missing", "nan", "--loss", loss,
        "-o", "m.h5", ranks=2)
    w, h = factors("m.h5")
    assert (h[:3] == planted[:3]).all()
    assert np.linalg.norm((x - w @ h)[hidden]) < 0.3 * np.linalg.norm(x[hidden])


def test_seeds_hold_through_a_sweep():
    subjects = write_corpus()
    open("seeds.txt", "w").write("law: courta courtb\n")
    run("sweep", "corpus.txt", "-k", 6, "--restarts", 2, "--trials", 0, "--seed-words", "seeds.txt",
        "-o", "s.h5")
    result = run_json("consensus", "s.h5", "-k", 6, "-o", "m.h5")
    assert result["component_names"] == ["law"] and result["seed_support"][0] > 0.99
    assert ((factors("m.h5")[0].argmax(axis=1) == 0) == (subjects == 5)).all()


@pytest.mark.parametrize("option, text, k, message", [
    ("--fix", "term,a,b\ng1,1,0\ng2,0,1\n", 1, "so it must be 2 or more, not 1"),
    ("--fix", "term,a\nother,1\n", 3, "names none of the matrix's columns"),
    ("--fix", "term,a,b\ng1,1,0\nother,0,1\n", 3, "'b' sums to 0"),
    ("--fix", "term,a\ng1,1\ng2,-1\n", 3, "negative"),
    ("--fix", "term,a\ng1,1\ng2,NA\n", 3, "line 3: field 2 is 'NA': a table of components has"),
    ("--fix", "", 3, "has no rows"),
    ("--init-from", "term,a\ng1,1\n", 3, "has 1 components, and k is 3"),
    ("--seed-words", "a: g1\nno colon\n", 3, "line 2: expected a topic"),
    ("--seed-words", "a: g1\na: g2\n", 3, "line 2: an earlier topic has the name 'a'"),
    ("--seed-words", "# nothing\n", 3, "has no line")])
def test_bad_known_components_are_refused(option, text, k, message):
    write_planted(rows=10)
    open("given.csv", "w").write(text)
    assert message in refusal("fit", "x.tsv", "-k", k, option, "given.csv", "-o", "m.h5",
                              status=2 if k == 1 else 1)


def test_refusals_that_involve_the_input():
    x, _ = write_planted(rows=10)
    write_matrix("x.mtx", x[:, 1:])
    open("seeds.txt", "w").write("a: g1\n")
    fit = ["fit", "x.mtx", "-k", 4, "-o", "m.h5"]
    assert "give --vocab" in refusal(*fit, "--seed-words", "seeds.txt", ranks=2)
    assert "no names to match" in refusal(*fit, "--fix", "known.csv", ranks=2)
    assert "3 or more, not 2" in refusal("sweep", "x.tsv", "-k", "2-5", "--fix", "known.csv",
                                         "-o", "s.h5", status=2)
    run(*fit)
    assert "--loss frobenius" in refusal("transform", "m.h5", "x.mtx", "--loss", "kl", "-o", "w.h5",
                                         status=2)


@pytest.mark.parametrize("loss, ranks", [("frobenius", 3), ("kl", 1)])
def test_a_catalogue_may_have_more_components_than_x_has_rows(loss, ranks):
    x, h = write_planted(rows=4)
    write_table("catalogue.sigs", h.T, GENES, range(10))
    run("fit", "x.tsv", "-k", 10, "--fix", "catalogue.sigs", "--loss", loss, "-o", "m.h5",
        ranks=ranks)
    w, found = factors("m.h5")
    assert (found == h).all()
    assert loss_of(x, w @ h, loss) <= 1.001 * loss_of(x, nnls(h, x) @ h, loss)
    assert "from 1 to 14" in refusal("fit", "x.tsv", "-k", 15, "--fix", "catalogue.sigs",
                                     "-o", "n.h5", status=2)


@pytest.mark.parametrize("power", [-66, 66])
def test_the_units_of_fixed_components_change_nothing(power):
    x, h = write_planted(rows=20)
    h, unit = h[3:].astype(np.float32).astype(float), 2.0 ** power
    write_measurements("x.tsv", x / unit)
    write_table("known.csv", h.T * unit, GENES, range(7))
    run("fit", "x.tsv", "-k", 7, "--fix", "known.csv", "-o", "m.h5")
    np.testing.assert_allclose(factors("m.h5")[0] * unit ** 2, nnls(h, x), atol=0.02)


def test_seeds_as_people_type_them():
    write_corpus()
    open("seeds.txt", "w").write('law: "courta" \u201ccourtb\u201d  # not rivera\n'
                                 "food\uff1abreada; breadb\nsky:\u00a0planeta planetb,\n")
    said = run("fit", "corpus.txt", "-k", 6, "--seed-words", "seeds.txt", "-q", "-o", "m.h5").stderr
    assert not said and min(attributes("m.h5")["seed_support"]) > 0.99


@pytest.mark.parametrize("loss", LOSSES)
def test_a_topic_supports_its_top_words_though_others_use_them_more(loss):
    random = np.random.default_rng(6)
    h = np.kron(np.eye(4), np.ones(20))
    h[:, 0], h[0, 1] = 5, 5
    h[1, 1] = 4
    write_measurements("x.tsv", random.poisson(5 * h[np.arange(200) % 4]))
    open("seeds.txt", "w").write("first: g0 g1\n")
    run("fit", "x.tsv", "-k", 4, "--seed-words", "seeds.txt", "--loss", loss, "-o", "m.h5", ranks=2)
    assert set(np.argsort(-factors("m.h5")[1][0])[:2]) == {0, 1}
    assert list(attributes("m.h5")["component_names"]) == ["first"]
