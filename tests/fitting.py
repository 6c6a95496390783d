"""What the tests of fits, checkpoints and faults share."""

import os

import h5py
import numpy as np
import scipy.io
import scipy.sparse

from harness import BUILD


def write_counts(path, rows=90, cols=60, seed=0):
    """Noisy counts with a few topics, as Matrix Market. Returns them as an array."""
    random = np.random.default_rng(seed)
    x = random.poisson(random.gamma(0.4, size=(rows, 6)) @ random.gamma(0.4, size=(6, cols)))
    write_matrix(path, x)
    return x.astype(float)


def write_matrix(path, x):
    scipy.io.mmwrite(str(path), scipy.sparse.coo_matrix(x), symmetry="general", precision=17)


def factors(path):
    with h5py.File(path, "r") as model:
        return model["W"][:], model["H"][:]


def attributes(path):
    with h5py.File(path, "r") as model:
        return dict(model.attrs)


def assert_same_bits(path, reference):
    with h5py.File(path, "r") as found, h5py.File(reference, "r") as wanted:
        assert wanted["W"][:].any()
        for name in ["W", "H", "history/iteration", "history/loss"]:
            assert found[name][:].tobytes() == wanted[name][:].tobytes(), name
        for name in ["iterations", "stop_reason", "loss", "relative_error", "solver", "init"]:
            assert found.attrs[name] == wanted.attrs[name], name


def files_in(folder):
    return sorted(os.listdir(folder))


def fault(calls, **how):
    """The environment for tests/shims/inject_fault.c, which explains the words."""
    return {"LD_PRELOAD": BUILD / "tests" / "libinject_fault.so", "FAULT_CALLS": calls,
            **{f"FAULT_{name.upper()}": value for name, value in how.items()}}


def signal_after_save(count, number):
    """Under --checkpoint-every 0, the signal comes as the given iteration is being saved."""
    return fault("rename", path=".checkpoint", at=2 * count - 1, signal=int(number))
