"""From counts to gene programs: joining samples, choosing and scaling genes, marker scores."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.optimize
import scipy.sparse as sp

from harness import refusal, run, run_json
from matrix_files import assert_same_matrix, converted

PREPARE = ["--variable-genes", 25, "--unit-variance"]
EXPRESSION, ANTIBODY = "Gene Expression", "Antibody Capture"


def simulate(seed, cells=60, genes=80):
    """Three programs, with an empty cell and a gene that no cell expresses."""
    random = np.random.default_rng(seed)
    rates = random.gamma(0.5, 2, (cells, 3)) @ random.gamma(0.6, 2, (3, genes))
    counts = random.poisson(rates).astype(float)
    counts[1] = counts[:, 2] = 0
    return counts


def per_million(counts):
    return 1e6 * counts / np.maximum(counts.sum(1, keepdims=True), 1)


def variable_genes(counts, number, among=None):
    t = pd.DataFrame(per_million(counts))
    t = t if among is None else t.loc[:, among]
    mean = t.mean()
    fano = t.var(ddof=0) / mean
    slope = (fano / mean)[mean.nlargest(20).index].min()
    inside = (fano.between(*fano.quantile([0.1, 0.9]), inclusive="neither")
              & mean.between(*mean.quantile([0.1, 0.9]), inclusive="neither"))
    return np.sort((fano / (slope * mean + fano[inside].median())).nlargest(number).index)


def prepared(counts, kept, trained=None):
    return counts[:, kept] / (counts if trained is None else trained)[:, kept].std(0, ddof=1)


def assert_scores(found, counts, w):
    t = per_million(counts)
    z = (t - t.mean(0)) / np.where(t.std(0) > 0, t.std(0), 1)
    expected = np.linalg.lstsq(w.astype(float), z, rcond=None)[0].T
    assert abs(expected).max() > 0
    np.testing.assert_allclose(found, expected, atol=2e-5 * abs(expected).max())


def stored(path, name):
    with h5py.File(path) as file:
        return file[name].asstr()[:].tolist() if file[name].dtype.kind == "S" else file[name][:]


def features(count):
    return [(f"ID{j}", f"gene{j}", EXPRESSION) for j in range(count)]


def write_sample(path, counts, rows):
    """In the format that the suffix names. `rows` has each feature's ID, symbol and type."""
    ids, symbols, types = map(list, zip(*rows))
    barcodes, x = [f"AC{i}-1" for i in range(len(counts))], sp.csr_matrix(counts)
    if path.suffix == ".h5ad":
        var = pd.DataFrame({"gene_ids": ids, "feature_types": pd.Categorical(types)}, symbols)
        data = anndata.AnnData(obs=pd.DataFrame(index=barcodes), var=var)
        data.X = x
        data.write_h5ad(path)
    elif path.suffix == ".h5":
        arrays = {"barcodes": barcodes, "features/id": ids, "features/name": symbols,
                  "features/feature_type": types}
        with h5py.File(path, "w") as file:
            file["matrix/shape"] = x.shape[::-1]
            for name in ("data", "indices", "indptr"):
                file[f"matrix/{name}"] = getattr(x, name)
            for name, texts in arrays.items():
                file[f"matrix/{name}"] = np.array(texts, dtype="S")
    else:
        path.mkdir()
        scipy.io.mmwrite(str(path / "matrix.mtx"), x.T, symmetry="general")
        (path / "features.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
        (path / "barcodes.tsv").write_text("".join(f"{barcode}\n" for barcode in barcodes))
    return path


def with_antibodies(path, counts):
    """They stand among the genes, and would swamp each cell's total."""
    rows = features(counts.shape[1])
    rows[5:5] = [("CD3", "CD3", ANTIBODY), ("CD4", "CD4", ANTIBODY)]
    return write_sample(path, np.insert(counts, [5, 5], [900, 70], axis=1), rows)


@pytest.mark.parametrize("seed, ranks, unit", [(0, 1, 1), (1, 2, 1e-200), (2, 3, 1e200)])
def test_streamed_preparation_is_that_of_numpy_in_any_units(tmp_path, seed, ranks, unit):
    counts = simulate(seed)
    sp.save_npz(tmp_path / "x.npz", sp.csr_matrix(counts * unit))
    found = converted(tmp_path, tmp_path / "x.npz", *PREPARE, "--buffer", 0.02, ranks=ranks)
    kept = variable_genes(counts, 25)
    assert list(found.var_names) == [str(j) for j in kept]
    assert_same_matrix(found.X, prepared(counts, kept), rtol=1e-12)


def test_variable_genes_are_chosen_among_those_that_other_options_leave(tmp_path):
    counts = simulate(3)
    sample = write_sample(tmp_path / "a", counts, features(80))
    found = converted(tmp_path, sample, "--min-df", 45, "--variable-genes", 10)
    kept = variable_genes(counts, 10, among=(counts > 0).sum(0) >= 45)
    assert list(kept) != list(variable_genes(counts, 10))
    assert list(found.var["gene_ids"]) == [f"ID{j}" for j in kept]
    assert_same_matrix(found.X, counts[:, kept])


def test_a_constant_column_loses_its_units_too(tmp_path):
    sp.save_npz(tmp_path / "x.npz", sp.csr_matrix([[0.1, 1, 0], [0.1, 2, 0], [0.1, 3, 0]]))
    found = converted(tmp_path, tmp_path / "x.npz", "--unit-variance")
    assert_same_matrix(found.X, [[1, 1, 0], [1, 2, 0], [1, 3, 0]], rtol=1e-12)


@pytest.mark.parametrize("name, ranks", [("a", 1), ("a.h5", 2), ("a.h5ad", 3)])
def test_feature_types(tmp_path, name, ranks):
    counts = simulate(4)
    sample = with_antibodies(tmp_path / name, counts)
    assert "2 features that are not Gene Expression, but Antibody" in run("info", sample).stderr
    assert run_json("info", sample, ranks=ranks)["sum"] == counts.sum()
    assert run_json("info", sample, "--feature-type", "all")["cols"] == 82
    found = converted(tmp_path, sample, "--feature-type", ANTIBODY, ranks=ranks)
    assert list(found.var_names) == ["CD3", "CD4"]
    assert_same_matrix(found.X, [[900, 70]] * 60)
    assert f"{EXPRESSION}, {ANTIBODY}" in refusal("info", sample, "--feature-type", "Peaks")


@pytest.mark.filterwarnings("ignore:.* names are not unique")
@pytest.mark.parametrize("suffix, ranks", [("", 1), ("", 2), ("", 3), ("", 4), (".h5", 2),
                                           (".h5ad", 2)])
def test_samples_are_joined_by_gene_id(tmp_path, suffix, ranks):
    samples = {"a": {"G1 ALPHA": 1, "G2 TWIN": 2, "G3 TWIN": 3, "G4 OLD": 4},
               "b": {"G4 NEW": 40, "G3 TWIN": 30, "G1 ALPHA": 10, "CD3 CD3": 99},
               "c": {"G5 TWIN": 500, "G2 TWIN": 200, "G4 NEW": 400}}
    paths = [write_sample(tmp_path / (name + suffix), [list(genes.values())],
                          [(*gene.split(), ANTIBODY if "CD" in gene else EXPRESSION)
                           for gene in genes]) for name, genes in samples.items()]
    found = converted(tmp_path, *paths, ranks=ranks)
    assert_same_matrix(found.X, [[1, 2, 3, 4, 0], [10, 0, 30, 40, 0], [0, 200, 0, 400, 500]])
    assert list(found.var["gene_ids"]) == ["G1", "G2", "G3", "G4", "G5"]
    assert list(found.var_names) == ["ALPHA", "TWIN", "TWIN-1", "OLD", "TWIN-2"]
    assert suffix == ".h5ad" or list(found.obs_names) == ["AC0-1_1", "AC0-1_2", "AC0-1_3"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_samples_with_no_id_in_common_are_joined_by_symbol(tmp_path, ranks):
    a = write_sample(tmp_path / "a", [[1, 2]], features(2))
    versioned = [(f"{name}.7", *rest) for name, *rest in features(2)]
    b = write_sample(tmp_path / "b", [[20, 10]], versioned[::-1])
    assert_same_matrix(converted(tmp_path, a, b, ranks=ranks).X, [[1, 2], [10, 20]])


@pytest.mark.parametrize("ranks, cells, loss", [(1, 60, "frobenius"), (2, 60, "kl"),
                                                (3, 60, "frobenius"), (5, 4, "frobenius")])
def test_a_fit_has_the_marker_scores_of_all_genes(tmp_path, ranks, cells, loss):
    counts, model = simulate(5, cells), tmp_path / "m.h5"
    run("fit", with_antibodies(tmp_path / "a", counts), *PREPARE, "-k", 2, "--loss", loss,
        "-o", model, ranks=ranks)
    assert stored(model, "column_names") == [f"gene{j}" for j in variable_genes(counts, 25)]
    assert stored(model, "markers/genes") == [f"gene{j}" for j in range(80)]
    assert_scores(stored(model, "markers/scores"), counts, stored(model, "W"))


def test_units_change_no_marker(tmp_path):
    counts = simulate(6)
    sp.save_npz(tmp_path / "x.npz", sp.csr_matrix(counts * 1e170))
    run("fit", tmp_path / "x.npz", *PREPARE[:2], "-k", 3, "-o", tmp_path / "m.h5")
    assert_scores(stored(tmp_path / "m.h5", "markers/scores") * 1e170, counts,
                  stored(tmp_path / "m.h5", "W") / 1e170)


@pytest.mark.parametrize("ranks", [1, 3])
def test_topics_and_exports_of_a_consensus_give_its_markers(tmp_path, ranks):
    counts, model = simulate(7), tmp_path / "m.h5"
    run("sweep", with_antibodies(tmp_path / "a.h5", counts), *PREPARE, "-k", 3, "--restarts", 3,
        "--trials", 0, "-o", tmp_path / "s.h5")
    run("consensus", tmp_path / "s.h5", "-k", 3, "-o", model, ranks=ranks)
    (tmp_path / "a.h5").unlink()
    run("export", model, "-o", tmp_path / "tables", ranks=ranks)
    run("export", model, "-o", tmp_path / "m.h5ad", ranks=ranks)
    table = pd.read_csv(tmp_path / "tables/marker_scores.tsv", sep="\t", index_col="gene")
    frame = anndata.read_h5ad(tmp_path / "m.h5ad").uns["marker_scores"]
    for scores in (table, frame):
        assert list(scores.index) == [f"gene{j}" for j in range(80)]
        assert_scores(scores[["topic_1", "topic_2", "topic_3"]], counts, stored(model, "W"))
    printed = run("topics", model, "--top", 4).stdout
    for topic in run_json("topics", model, "--top", 4, ranks=ranks)["topics"]:
        best = frame[f"topic_{topic['topic']}"].nlargest(4)
        assert [(gene["name"], gene["score"]) for gene in topic["markers"]] == [*best.items()]
        assert f"markers: {', '.join(best.index)}\n" in printed


@pytest.mark.parametrize("convert_first, ranks", [(False, 1), (True, 2)])
def test_new_cells_are_matched_by_id_and_scaled_as_the_old(tmp_path, convert_first, ranks):
    old, new, model = simulate(8), simulate(9, 7), tmp_path / "m.h5"
    source = [with_antibodies(tmp_path / "old", old), *PREPARE]
    if convert_first:
        run("convert", *source, "-o", tmp_path / "old.h5ad")
        source = [tmp_path / "old.h5ad"]
    run("fit", *source, "-k", 3, "--precision", "double", "-o", model)
    misleading = [(f"ID{79 - j}", f"gene{j}", EXPRESSION) for j in range(80)]
    inputs = [[write_sample(tmp_path / "new.h5", new[:, ::-1], misleading)], [tmp_path / "b.h5ad"]]
    run("convert", *inputs[0], "--unit-variance", "-o", *inputs[1])  # to another scale
    x, h = prepared(new, variable_genes(old, 25), old), stored(model, "H")
    expected = np.array([scipy.optimize.nnls(h.T, row)[0] for row in x])
    for words in inputs:
        run("transform", model, *words, "--tol", 1e-10, "-o", tmp_path / "w.h5", "--force",
            ranks=ranks)
        np.testing.assert_allclose(stored(tmp_path / "w.h5", "W"), expected,
                                   atol=1e-4 * expected.max())


def test_a_model_with_no_ids_matches_all_its_features_by_symbol(tmp_path):
    sample, model = with_antibodies(tmp_path / "a", simulate(10)), tmp_path / "m.h5"
    run("fit", sample, "--feature-type", "all", "-k", 2, "-o", model)
    with h5py.File(model, "r+") as file:
        del file["column_ids"]
    assert run_json("transform", model, sample, "-o", tmp_path / "w.h5")["matched_columns"] == 82


def test_plan_counts_the_memory_of_all_genes(tmp_path):
    counts = simulate(11, 400, 600)
    sample = write_sample(tmp_path / "a.h5", counts, features(600))
    run("convert", sample, *PREPARE, "-o", tmp_path / "b.h5ad")
    whole, few = (run_json("plan", *words, "-k", 3, "--ranks", 1)
                  for words in ([sample, *PREPARE], [tmp_path / "b.h5ad"]))
    assert whole["nnz"] == few["nnz"] == np.count_nonzero(counts[:, variable_genes(counts, 25)])
    assert whole["peak_bytes_per_rank"] - few["peak_bytes_per_rank"] > 8 * np.count_nonzero(counts)


def test_preparations_that_exclude_each_other(tmp_path):
    sample, scaled = write_sample(tmp_path / "a", simulate(12), features(80)), tmp_path / "b.h5ad"
    run("convert", sample, "--unit-variance", "-o", scaled)
    run("fit", sample, "--tfidf", "-k", 2, "-o", tmp_path / "m.h5")
    assert "not both" in refusal("info", sample, "--tfidf", "--unit-variance", status=None)
    assert "needs its counts" in refusal("info", scaled, "--variable-genes", 5, ranks=2)
    assert "needs its counts" in refusal("info", scaled, "--tfidf")
    assert "names no types" in refusal("info", scaled, "--feature-type", ANTIBODY)
    assert "converted with --unit-variance" in refusal("transform", tmp_path / "m.h5", scaled,
                                                       "-o", tmp_path / "w.h5")
