"""The Python package. Its checks are in tests/python, and run in processes of their own."""

import re
import sys

import pytest

from harness import BUILD, OPEN_MPI, ROOT, SANITIZED, run
from test_docs import PAGES, blocks, corpus_text

CHECKS = ROOT / "tests/python"
IN_PLACE = {"PYTHONPATH": f"{ROOT}/src/python:{ROOT}/tests:{CHECKS}", "MPLBACKEND": "agg",
            "PARNMF_LIBRARY": BUILD / "libparnmf.so"}

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizers")
needs_mpi4py = pytest.mark.skipif(not OPEN_MPI, reason="Debian's mpi4py is built on Open MPI")


def python(*words, **how):
    return run(*words, program=sys.executable, env=IN_PLACE, timeout=300, **how)


def passed(*words, folder):
    done = python("-m", "pytest", "-c", ROOT / "tests/pytest.ini", *words, cwd=folder, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) passed", done.stdout)[1])


@pytest.mark.parametrize("file", ["check_package.py", "check_labels.py", "check_groups.py",
                                  "check_estimator.py", "check_missing.py", "check_known.py",
                                  "check_update.py"])
def test_the_package(file, tmp_path):
    assert passed(CHECKS / file, folder=tmp_path) > 10


def test_scikit_learns_own_tests_pass_with_our_class(tmp_path):
    assert passed("-p", "in_place_of_sklearn", "--pyargs", "sklearn.decomposition.tests.test_nmf",
                  folder=tmp_path) > 35


@pytest.mark.parametrize("check", [
    "imports_nothing_but_numpy", "leaves_the_environment_and_signals", "forks_after_a_fit",
    "fits_from_several_threads", "follows_threadpoolctl", "stops_on_ctrl_c", "stops_while_reading"])
def test_as_a_guest(check):
    assert python(CHECKS / "as_a_guest.py", check).stderr == ""


@needs_mpi4py
@pytest.mark.parametrize("check, ranks", [("runs_alone_under_a_launcher", 2),
                                          ("shares_rows_among_ranks", 3)])
def test_under_mpirun(check, ranks, tmp_path):
    pytest.importorskip("mpi4py")
    python(CHECKS / "as_a_guest.py", check, ranks=ranks, cwd=tmp_path)


@needs_mpi4py
@pytest.mark.parametrize("name", ["README.md", "python.md", "known.md"])
def test_the_examples_of_a_page_run_in_order(name, tmp_path):
    [page] = [page for page in PAGES if page.name == name]
    (tmp_path / "corpus.txt").write_text(corpus_text())
    for package in "matplotlib", "mpi4py":
        pytest.importorskip(package)
    python("-c", "".join(blocks(page, "python")), cwd=tmp_path)
