"""The C API through ctypes, on one rank: fits in memory, with no files and no process to start."""

import ctypes as c
import os
from types import SimpleNamespace

import numpy as np
import scipy.sparse

from harness import BUILD

CHOICES = {
    "loss": ["frobenius", "kl"],
    "solver": ["auto", "hals", "mu", "amu"],
    "init": ["auto", "random", "nndsvd", "nndsvda", "nndsvdar", "anchors"],
    "precision": ["single", "double"],
    "stop_reason": ["converged", "max_iter", "interrupted"],
}


def structure(*groups):
    fields = [(name, kind) for names, kind in groups for name in names.split()]
    return type("Structure", (c.Structure,), {"_fields_": fields})


Error = structure(("status", c.c_int), ("message", c.c_char * 1024))
Csr = structure(("rows cols", c.c_int64),
                ("offsets columns32 columns64 values32 values64", c.c_void_p))
Slab = structure(("first count", c.c_int64), ("values", c.c_void_p))
Progress = structure(("iteration", c.c_int), ("seconds loss relative_error", c.c_double))
Monitor = c.CFUNCTYPE(c.c_bool, c.POINTER(Progress), c.c_void_p)
Options = structure(("k loss solver init precision max_iter", c.c_int), ("seed", c.c_int64),
                    ("tol l1_w l1_h l2_w l2_h", c.c_double), ("svd_bound", c.c_bool),
                    ("threads grid_rows grid_cols", c.c_int),
                    ("start_w start_h", c.POINTER(Slab)), ("monitor", Monitor),
                    ("monitor_context", c.c_void_p))
Summary = structure(("iterations stop_reason", c.c_int),
                    ("loss relative_error svd_bound", c.c_double),
                    ("svd_bound_converged", c.c_bool),
                    ("dead_parts solver init grid_rows grid_cols threads", c.c_int),
                    ("kernels", c.c_char_p), ("bytes_sent_per_iteration", c.c_int64),
                    ("imbalance layout_seconds start_seconds iterate_seconds finish_seconds "
                     "bound_seconds", c.c_double))
Parts = structure(("k loss", c.c_int), ("h", Slab), ("linear quadratic", c.c_void_p))


class Refused(Exception):
    pass


class Library:
    def __init__(self, path=BUILD / "libparnmf.so"):
        before = dict(os.environ)
        os.environ.update(OMPI_MCA_pml="ob1", OMPI_MCA_ess_singleton_isolated="1")
        self.api = c.CDLL(str(path), c.RTLD_GLOBAL)
        self.api.MPI_Init_thread(None, None, 1, c.byref(c.c_int()))
        os.environ.clear()
        os.environ.update(before)
        self.world = c.byref(c.c_char.in_dll(self.api, "ompi_mpi_comm_world"))
        self.api.parnmf_default_options.restype = Options
        self.api.parnmf_model_summary.restype = c.POINTER(Summary)

    def call(self, name, *arguments):
        error = Error()
        if getattr(self.api, name)(*arguments, c.byref(error)):
            raise Refused(error.message.decode())

    def options(self, **settings):
        options = self.api.parnmf_default_options()
        for name, value in settings.items():
            setattr(options, name, CHOICES[name].index(value) if name in CHOICES else value)
        return options

    def fit(self, x, k, start_w=None, start_h=None, stop_at=None, factors=True, **settings):
        history = []

        def monitor(progress, _):
            history.append((progress[0].seconds, progress[0].loss))
            return progress[0].iteration != stop_at

        options = self.options(k=k, monitor=Monitor(monitor), **settings)
        for name, start in ("start_w", start_w), ("start_h", None if start_h is None else start_h.T):
            if start is not None:
                setattr(options, name, c.pointer(as_slab(start)))
        rows, model = as_csr(x), c.c_void_p()
        self.call("parnmf_fit", self.world, c.byref(rows), c.byref(options), c.byref(model))
        summary = self.api.parnmf_model_summary(model)[0]
        result = SimpleNamespace(**{name: getattr(summary, name) for name, _ in Summary._fields_})
        for name in "stop_reason", "solver", "init":
            setattr(result, name, CHOICES[name][getattr(result, name)])
        result.seconds, result.history = np.array(history).reshape(-1, 2).T
        if factors:
            self.read_factors(model, (rows.rows, rows.cols), k, result)
        self.api.parnmf_model_destroy(model)
        return result

    def read_factors(self, model, shape, k, result):
        w, h, parts = np.empty((shape[0], k)), np.empty((shape[1], k)), Parts()
        for which, out in enumerate((w, h)):
            self.call("parnmf_model_get", model, which, c.c_int64(0), c.c_int64(len(out)),
                      c.c_void_p(out.ctypes.data))
        self.call("parnmf_model_parts", model, c.byref(parts))
        result.W, result.H = w, h.T
        result.penalty = [np.array((c.c_double * k).from_address(address))
                          for address in (parts.linear, parts.quadratic)]

    def transform(self, x, h, loss="frobenius", penalty=(), **settings):
        rows, slab = as_csr(x), as_slab(h.T)
        parts = Parts(len(h), CHOICES["loss"].index(loss), slab, *(p.ctypes.data for p in penalty))
        w = np.empty((rows.rows, len(h)))
        self.call("parnmf_transform", self.world, c.byref(rows), c.byref(parts),
                  c.byref(self.options(**settings)), c.c_void_p(w.ctypes.data))
        return w


def as_slab(rows):
    rows = np.ascontiguousarray(rows, np.float64)
    slab = Slab(0, len(rows), rows.ctypes.data)
    slab.keep = rows
    return slab


def as_csr(x):
    x = x if scipy.sparse.issparse(x) else scipy.sparse.csr_matrix(np.asarray(x, np.float64))
    offsets = x.indptr.astype(np.int64, copy=False)
    rows = Csr(*x.shape, offsets.ctypes.data)
    setattr(rows, f"columns{8 * x.indices.itemsize}", x.indices.ctypes.data)
    setattr(rows, f"values{8 * x.data.itemsize}", x.data.ctypes.data)
    rows.keep = x, offsets
    return rows
