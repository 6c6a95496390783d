"""Ranks whose CPUs have unlike kernels, and so pad their rows unlike, give the result of one."""

import platform
from pathlib import Path

import h5py
import numpy as np
import pytest

from fitting import write_matrix
from harness import PARNMF, run
from solving import distance, noisy_counts

K = 11  # which no two vector widths pad alike
FLAGS = Path("/proc/cpuinfo").read_text().split()
TABLES = ["portable", *(name for name, flag in [("avx2", "avx2"), ("avx512", "avx512dq")]
                        if flag in FLAGS)]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64" or len(TABLES) < 2,
                                reason="this CPU runs one table of kernels")


def run_unlike(*words, status=0):
    """Three ranks, with the widest kernels first. The last also has another CPU's BLAS."""
    chooser = ('rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; tables=($0); '
               'export PARNMF_KERNELS=${tables[rank % ${#tables[@]}]}; '
               '((rank == 2)) && export OPENBLAS_CORETYPE=Nehalem; exec "$@"')
    run("-c", chooser, " ".join(reversed(TABLES)), PARNMF, *words, program="bash", ranks=3,
        status=status)


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    path = tmp_path_factory.mktemp("unlike") / "x.mtx"
    write_matrix(path, noisy_counts(400, 330, topics=K))
    return path


def assert_same(folder, names, tolerance):
    with h5py.File(folder / "unlike.h5") as found, h5py.File(folder / "one.h5") as wanted:
        for name in names:
            assert wanted[name][:].any()
            assert distance(found[name][:], wanted[name][:]) < tolerance


@pytest.mark.parametrize("options", [
    ["--grid", "3x1"], ["--grid", "1x3", "--loss", "kl"], ["--init", "nndsvd", "--svd-bound"]])
def test_fit_and_transform(matrix, tmp_path, options):
    words = ["fit", matrix, "-k", K, "--precision", "double", "--max-iter", 12]
    run_unlike(*words, *options, "-o", tmp_path / "unlike.h5")
    run(*words, *options[2 * (options[0] == "--grid"):], "-o", tmp_path / "one.h5")
    assert_same(tmp_path, "WH", 1e-6)
    model = (tmp_path / "one.h5").rename(tmp_path / "model.h5")
    run_unlike("transform", model, matrix, "-o", tmp_path / "unlike.h5", "--force")
    run("transform", model, matrix, "-o", tmp_path / "one.h5")
    assert_same(tmp_path, "W", 1e-3)


def test_a_checkpoint_resumes(matrix, tmp_path):
    words = ["fit", matrix, "-k", K, "--max-iter", 6, "--refine", 0]
    run_unlike(*words, "-o", tmp_path / "unlike.h5", "--time-limit", 0.001, status=75)
    run_unlike(*words, "-o", tmp_path / "unlike.h5")
    run(*words, "-o", tmp_path / "one.h5")
    assert_same(tmp_path, "WH", 1e-2)


def test_sweep_and_consensus(matrix, tmp_path):
    for name, runner in ("unlike", run_unlike), ("one", run):
        sweep = tmp_path / f"{name}.sweep.h5"
        runner("sweep", matrix, "-k", K, "--restarts", 3, "--trials", 1, "--groups", 1,
               "--precision", "double", "--max-iter", 12, "-o", sweep)
        runner("consensus", sweep, "-k", K, "-o", tmp_path / f"{name}.h5")
    assert_same(tmp_path, "WH", 1e-3)
    with h5py.File(tmp_path / "unlike.h5") as model:
        np.testing.assert_allclose(model["H"][:].sum(axis=1), 1, rtol=1e-5)
