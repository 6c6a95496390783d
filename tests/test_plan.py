"""`plan`, and the refusal of a fit that memory cannot hold."""

import re
import subprocess

import anndata
import pytest
import scipy.io

from harness import PARNMF, SANITIZED, refusal, run, run_json

K = 64


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "x.h5ad"
    run("generate", "--rows", 150000, "--cols", 30000, "--nnz", 4000000, "-k", 20, "-o", path)
    return path


def fit_words(corpus, folder):
    return ["fit", corpus, "-k", K, "--max-iter", 3, "-o", folder / "m.h5", "--threads", 1]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers take memory of their own")
@pytest.mark.parametrize("ranks, options", [
    (1, []), (2, ["--precision", "double"]),
    (2, ["--grid", "1x2", "--loss", "kl", "--refine", 0])])  # its search is long in growing
def test_the_peak_of_memory_is_predicted(corpus, tmp_path, ranks, options):
    planned = run_json("plan", corpus, "-k", K, "--ranks", ranks, *options)
    fitted = run_json("-a", "-o", tmp_path / "peaks", "-f", "%M", PARNMF,
                      *fit_words(corpus, tmp_path), *options, program="time", ranks=ranks)
    peak = 1024 * max(map(int, (tmp_path / "peaks").read_text().split()))
    assert planned["peak_bytes_per_rank"] == pytest.approx(peak, rel=0.15)
    assert planned["grid"] == fitted["grid"]
    asked = int(re.search(r"#SBATCH --mem-per-cpu=(\d+)M\n", planned["sbatch"])[1]) << 20
    assert peak < asked < 1.5 * peak


def test_the_size_of_a_checkpoint_is_predicted(corpus, tmp_path):
    run(*fit_words(corpus, tmp_path), "--time-limit", "0.001", status=75)
    planned = run_json("plan", corpus, "-k", K, "--ranks", 1)["checkpoint_bytes"]
    assert planned == pytest.approx((tmp_path / "m.h5.checkpoint").stat().st_size, rel=0.05)


def test_one_long_name_is_counted_once_in_a_checkpoint(tmp_path):
    run("generate", "--rows", 3000, "--cols", 200, "--nnz", 30000, "-k", 3, "-o", tmp_path / "x")
    (tmp_path / "rows").write_text("n" * 1000 + "".join(f"\n{i}" for i in range(2999)))
    job = [tmp_path / "x", "-k", 4, "--row-names", tmp_path / "rows"]
    run("fit", *job, "-o", tmp_path / "m.h5", "--time-limit", "0.001", status=75, ranks=2)
    planned = run_json("plan", *job, "--ranks", 2, ranks=2)["checkpoint_bytes"]
    assert planned == pytest.approx((tmp_path / "m.h5.checkpoint").stat().st_size, rel=0.1)


def test_a_plan_depends_on_neither_the_format_nor_the_ranks_that_make_it(tmp_path):
    run("generate", "--rows", 300, "--cols", 2000, "--nnz", 30000, "-k", 3, "-o", tmp_path / "x")
    scipy.io.mmwrite(tmp_path / "x.mtx", anndata.read_h5ad(tmp_path / "x").X)
    job = ["-k", 8, "--ranks", 12, "--cpus-per-task", 4]
    plans = [run_json("plan", tmp_path / name, *job, ranks=ranks)
             for name, ranks in [("x", 1), ("x", 3), ("x.mtx", 2)]]
    assert plans[0] == plans[1] and plans[0]["nnz"] == 30000
    for key in "grid", "bytes_sent_per_iteration":
        assert plans[2][key] == plans[0][key]
    rows, cols = map(int, plans[0]["grid"].split("x"))
    assert rows * cols == 12 and cols > rows
    assert run_json("plan", tmp_path / "x", *job, "--transpose")["grid"] == f"{cols}x{rows}"
    assert "#SBATCH --ntasks=12\n#SBATCH --cpus-per-task=4\n" in run("plan", tmp_path / "x",
                                                                     *job).stdout


@pytest.mark.parametrize("options, cause", [
    (["-k", 2, "--ranks", 0], "--ranks"), (["-k", 2, "--ranks", 6, "--grid", "2x2"], "2x2"),
    (["-k", 0, "--ranks", 1], "k ")])
def test_an_impossible_job_gets_no_plan(corpus, options, cause):
    assert cause in refusal("plan", corpus, *options, status=2)


@pytest.mark.parametrize("ranks, limit", [
    (1, {"SLURM_MEM_PER_NODE": 120}), (2, {"SLURM_MEM_PER_CPU": 100, "SLURM_CPUS_ON_NODE": 2})])
def test_a_fit_too_large_for_its_slurm_job_is_told_the_ranks_it_needs(corpus, tmp_path, ranks,
                                                                      limit):
    message = refusal(*fit_words(corpus, tmp_path), "--svd-bound", ranks=ranks, env=limit)
    needed = int(re.search(r"Slurm job has .* it needs (\d+) ranks", message)[1])
    peaks = [run_json("plan", corpus, "-k", K, "--ranks", count, "--svd-bound")
             ["peak_bytes_per_rank"] for count in (needed, needed - ranks)]
    assert peaks[0] <= next(iter(limit.values())) << 20 < peaks[1]
    assert not list(tmp_path.iterdir())


def test_shards_too_large_to_read_are_refused_unread_if_they_cannot_stream(corpus, tmp_path):
    words = [*fit_words(corpus, tmp_path), *[corpus] * 5, "--svd-bound"]
    [message] = run(*words, status=1, env={"SLURM_MEM_PER_NODE": 150}).stderr.splitlines()
    assert re.search(r"it needs \d+ ranks", message)


def test_a_sweep_is_refused_more_copies_of_the_matrix_than_fit(corpus, tmp_path):
    one, two = (run_json("plan", corpus, "-k", K, "--ranks", ranks)["peak_bytes_per_rank"]
                for ranks in (1, 2))
    words = ["sweep", *fit_words(corpus, tmp_path)[1:], "--restarts", 1, "--trials", 0]
    limit = {"SLURM_MEM_PER_CPU": (one + two) // 2 >> 20, "SLURM_CPUS_ON_NODE": 2}
    assert "fewer --groups" in refusal(*words, "--groups", 2, "--refine", 1, ranks=2, env=limit)
    assert run_json(*words, ranks=2, env=limit)["groups"] == 1


def test_a_limit_that_no_rank_count_meets_is_called_so(corpus, tmp_path):
    message = refusal(*fit_words(corpus, tmp_path), "--svd-bound", env={"SLURM_MEM_PER_NODE": 10})
    assert "no number of such nodes" in message


@pytest.mark.parametrize("line, limit_file", [
    ("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")])
def test_the_limit_of_an_enclosing_cgroup_counts(corpus, tmp_path, line, limit_file):
    """On a mock of the cgroup files, in a mount namespace of the test's own."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("a mock of the cgroups needs the right to make namespaces")
    (tmp_path / "cgroup").write_text(line + "\n")
    (tmp_path / "tree" / limit_file).parent.mkdir(parents=True)
    (tmp_path / "tree" / limit_file).write_text("30000000\n")
    mock = 'mount --bind tree /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup && exec "$@"'
    message = refusal("--mount", "sh", "-c", mock, "sh", PARNMF, *fit_words(corpus, tmp_path),
                      program="unshare", cwd=tmp_path)
    assert "its cgroup has 30 MB" in message


def test_the_search_gives_way_where_only_a_plain_fit_has_room(corpus, tmp_path):
    plain, searching = (run_json("plan", corpus, "-k", K, "--ranks", 1, *options)
                        ["peak_bytes_per_rank"] for options in [["--refine", 0], []])
    limit = {"SLURM_MEM_PER_NODE": (plain + searching) // 2 >> 20}
    assert "left out" in run(*fit_words(corpus, tmp_path), env=limit).stderr
    assert run_json(*fit_words(corpus, tmp_path), "--refine", 2, "--force", env=limit)["streamed"]
