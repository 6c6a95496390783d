"""parnmf in a process that has other things to do. Each check is run in a process of its own."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import parnmf

X = np.random.default_rng(0).random((1500, 400))
ENDLESS = {"k": 5, "tol": 0, "max_iter": 10**9}


def error_of_fit(k):
    return parnmf.fit(X, k, tol=0, max_iter=3).info["relative_error"]


def is_interrupted(work, *arguments, **keywords):
    try:
        work(*arguments, **keywords)
    except KeyboardInterrupt:
        return True


def imports_nothing_but_numpy():
    parnmf.fit(X, 2, tol=0.1).transform(X)
    assert not {"sklearn", "scipy", "pandas", "anndata", "matplotlib", "mpi4py"} & set(sys.modules)


def leaves_the_environment_and_signals():
    def caught_signals():
        with open("/proc/self/status") as status:
            caught = [int(line.split()[1], 16) for line in status if line.startswith("SigCgt")]
        return caught[0] % 2**31  # libc's own, for threads, come after these

    before = caught_signals()
    error_of_fit(2)
    assert caught_signals() == before
    with open("/proc/self/environ", "rb") as at_start:
        added = set(subprocess.check_output(["env", "-0"]).split(b"\0")) ^ set(
            at_start.read().split(b"\0"))
    assert all(entry.startswith(b"LC_CTYPE=") for entry in added), added  # Python's own


def forks_after_a_fit():
    expected = [error_of_fit(k) for k in (2, 3)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_allclose(pool.map(error_of_fit, (2, 3)), expected, rtol=1e-5)


def fits_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        errors = list(pool.map(error_of_fit, [2, 3] * 3))
    np.testing.assert_allclose(errors, [error_of_fit(2), error_of_fit(3)] * 3, rtol=1e-5)


def follows_threadpoolctl():
    from threadpoolctl import threadpool_info, threadpool_limits

    pools = threadpool_info()
    usual = parnmf.fit(X, 2, tol=0.1).info["threads"]
    with threadpool_limits(1):
        assert parnmf.fit(X, 2, tol=0.1).info["threads"] == 1
    assert parnmf.fit(X, 2, tol=0.1).info["threads"] == usual and threadpool_info() == pools


def stops_on_ctrl_c():
    """The timer's thread can run only if the GIL is free."""
    def texts():
        yield "a text"
        time.sleep(1000)

    error_of_fit(2)
    for work, data in (parnmf.fit, X), (parnmf.sweep, X), (parnmf.fit, texts()):
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        assert is_interrupted(work, data, **ENDLESS)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and error_of_fit(2) < 0.6


def stops_while_reading():
    from parnmf import _input, _job, _library

    job = _job.Job("fit")
    stop = _library.ShouldStop(lambda seconds, context: _library.STOP_NOW)
    _library.lib.parnmf_set_callbacks(job.handle, _library.Callbacks(should_stop=stop))
    error = _library.Error()
    _library.lib.parnmf_run_read(job.handle, _input.Source(job, X), None, ctypes.byref(error))
    assert error.status == _library.STOPPED


def runs_alone_under_a_launcher():
    assert parnmf.fit(X, 2, tol=0.1).info["ranks"] == 1
    subprocess.run([sys.executable, __file__, "imports_nothing_but_numpy"], check=True)
    from mpi4py import MPI

    assert "Import mpi4py.MPI before" in refusal(X, 2, comm=MPI.COMM_WORLD)


def refusal(*arguments, **keywords):
    try:
        parnmf.fit(*arguments, **keywords)
    except Exception as failure:
        return repr(failure)


def shares_rows_among_ranks():
    import pandas as pd
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    x = pd.DataFrame(X[:40, :12], [f"r{i}" for i in range(40)], list("abcdefghijkl"))
    own = x.iloc[slice(*[(0, 7), (7, 7), (7, 40)][comm.rank])]
    options = {"k": 3, "precision": "double", "tol": 0, "max_iter": 5, "init": "random"}
    alone, model = parnmf.fit(x, **options), parnmf.fit(own, comm=comm, **options)
    assert model.info["ranks"] == 3 and list(model.weights().index) == list(own.index)
    np.testing.assert_allclose(model.W @ model.H, (alone.W @ alone.H)[model.rows], atol=1e-6)
    assert model.transform(own).shape == (len(own), 3) and len(model.topics()) == 3

    own.to_csv(f"{comm.rank}.csv")
    shards = parnmf.fit([f"{comm.rank}.csv"] * (len(own) > 0), k=3, comm=comm)
    w = np.vstack(comm.allgather(shards.W))
    error = np.linalg.norm(x - w @ shards.H) / np.linalg.norm(x)
    np.testing.assert_allclose(error, shards.info["relative_error"], rtol=1e-4)

    assert "real numbers" in refusal(own.values * (1j if comm.rank == 2 else 1), 3, comm=comm)
    said = refusal((f"text {1 / comm.rank}" for _ in "xy"), 1, comm=comm)
    assert ("of rank 0 could not be read" if comm.rank else "ZeroDivision") in said
    MPI.Finalize()
    del model


globals()[sys.argv[1]]()
