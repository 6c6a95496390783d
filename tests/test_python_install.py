"""Both ways to install the Python package run a fit, in a fresh virtual environment."""

import shutil
import sys

import pytest

from harness import OPEN_MPI, ROOT, SANITIZED, run, run_json

pytestmark = [pytest.mark.slow,
              pytest.mark.skipif(SANITIZED, reason="a sanitizer build is not for installing")]

GUEST = ROOT / "tests/python/as_a_guest.py"
FIT_AND_SAVE = """
import sys
for name in sys.argv[1:]:
    __import__(name)
import h5py, numpy, parnmf, scipy.linalg
x = numpy.array([[2., 1], [1, 2]])
model = parnmf.fit(x, k=1)
assert abs(model.W @ model.H - 1.5).max() < 1e-3 and scipy.linalg.svdvals(x)[0] > 2.99
model.save("model.h5", force=True)
assert (h5py.File("model.h5")["H"][()] == model.H).all() and len(model._repr_html_()) > 1000
"""


def install(folder, *packages):
    run("-m", "venv", folder / "venv", program=sys.executable)
    run("install", "scipy", "h5py", "threadpoolctl", *packages, program=folder / "venv/bin/pip",
        timeout=1800)
    return folder / "venv/bin/python"


def assert_works(python, folder):
    for order in ["parnmf", "scipy.linalg", "h5py"], ["h5py", "scipy.linalg", "parnmf"]:
        done = run("-c", FIT_AND_SAVE, *order, program=python, cwd=folder)
        assert done.stdout + done.stderr == ""
    for check in "leaves_the_environment_and_signals", "forks_after_a_fit", "follows_threadpoolctl":
        run(GUEST, check, program=python)
    assert run_json("topics", "model.h5", program=python.with_name("parnmf"), cwd=folder)["k"] == 1


@pytest.mark.skipif(not shutil.which("micromamba"), reason="make-wheel needs micromamba")
def test_the_wheel(tmp_path):
    run(tmp_path, program=ROOT / "src/python/make-wheel", timeout=1800)
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 100e6
    python = install(tmp_path, wheel, "mpi4py")
    assert_works(python, tmp_path)
    for order in ["parnmf", "mpi4py.MPI"], ["mpi4py.MPI", "parnmf"]:
        run("-c", FIT_AND_SAVE, *order, program=python, cwd=tmp_path)
    with_comm = "import parnmf, mpi4py.MPI as MPI; parnmf.fit([[1]], 1, comm=MPI.COMM_WORLD)"
    assert "from source" in run("-c", with_comm, program=python, status=1).stderr


@pytest.mark.skipif(not OPEN_MPI, reason="pip builds against the machine's default MPI")
def test_pip_builds_from_git_against_the_machines_mpi(tmp_path):
    python = install(tmp_path, f"git+{ROOT.as_uri()}#subdirectory=src/python", "mpi4py", "pandas")
    assert_works(python, tmp_path)
    run(GUEST, "shares_rows_among_ranks", program=python, ranks=3, cwd=tmp_path)
