"""libparnmf through ctypes: its types and calls, as include/parnmf declares them."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from parnmf_command import BUNDLE_SETTINGS

OK, BAD_ARGUMENT, BAD_INPUT, NO_MEMORY, IO_ERROR, NUMERICAL_ERROR, STOPPED = range(7)
PROGRESS, NOTE, WARNING = range(3)
GO_ON, STOP_NOW = 0, 3
FACTOR_W, FACTOR_H = range(2)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Error(Structure):
    _fields_ = [("status", c_int), ("message", ctypes.c_char * 1024)]


class Csr(Structure):
    _fields_ = [*_fields(c_int64, "rows cols"),
                *_fields(c_void_p, "offsets columns32 columns64 values32 values64")]


class Dense(Structure):
    _fields_ = [*_fields(c_int64, "rows cols row_step col_step"),
                *_fields(c_void_p, "values32 values64")]


class Text(Structure):
    _fields_ = [("text", c_char_p), ("length", ctypes.c_size_t), ("name", c_char_p),
                ("groups", POINTER(c_char_p))]


TextReader = CFUNCTYPE(c_int, POINTER(Text), c_void_p)


class Input(Structure):
    _fields_ = [("path_count", c_int), ("paths", POINTER(c_char_p)),
                *_fields(POINTER(Csr), "csr csc"), ("dense", POINTER(Dense)),
                ("read_text", TextReader), *_fields(c_void_p, "text_context matrix"),
                *_fields(POINTER(c_char_p), "row_names column_names column_ids column_types"),
                ("groups", POINTER(c_char_p))]


class Slab(Structure):
    _fields_ = [*_fields(c_int64, "first count"), ("values", c_void_p)]


class Parts(Structure):
    _fields_ = [*_fields(c_int, "k loss"), ("h", Slab),
                *_fields(c_void_p, "linear quadratic prior")]


class Option(Structure):
    _fields_ = [*_fields(c_char_p, "name value_name help group"), ("choices", POINTER(c_char_p)),
                ("required", ctypes.c_bool)]


class Message(Structure):
    _fields_ = [("kind", c_int), ("text", c_char_p), *_fields(c_int64, "done total")]


OnMessage = CFUNCTYPE(None, POINTER(Message), c_void_p)
ShouldStop = CFUNCTYPE(c_int, c_double, c_void_p)


class Callbacks(Structure):
    _fields_ = [("message", OnMessage), ("should_stop", ShouldStop), ("context", c_void_p)]


def _load() -> ctypes.CDLL:
    path = os.environ.get("PARNMF_LIBRARY") or str(Path(__file__).with_name("libparnmf.so"))
    replaced = {name: os.environ[name] for name in BUNDLE_SETTINGS if name in os.environ}
    os.environ.update(BUNDLE_SETTINGS)
    try:
        return ctypes.CDLL(path)
    finally:
        for name in BUNDLE_SETTINGS:
            del os.environ[name]
        os.environ.update(replaced)


# Arguments are passed as ctypes objects, so only results that are no int need declaring.
lib = _load()
lib.parnmf_version.restype = lib.parnmf_result.restype = c_char_p
lib.parnmf_option_at.restype = POINTER(Option)

_lock = threading.RLock()
_garbage: list[tuple[Callable[..., None], c_void_p]] = []


@contextmanager
def exclusive() -> Iterator[None]:
    """Lets one thread at a time into the library, since MPI and HDF5 may allow no more."""
    with _lock:
        try:
            yield
        finally:
            _destroy_garbage()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """OpenBLAS's own threads would spin on the cores that parnmf's threads need."""
    pthreads = 1
    has_threads = hasattr(lib, "openblas_get_parallel") and lib.openblas_get_parallel() == pthreads
    before = lib.openblas_get_num_threads() if has_threads else 1
    if before > 1:
        lib.openblas_set_num_threads(1)
    try:
        yield
    finally:
        if before > 1:
            lib.openblas_set_num_threads(before)


def _destroy_garbage() -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    while _garbage and not (mpi and mpi.Is_finalized()):
        destroy, pointer = _garbage.pop()
        destroy(pointer)


def _discard(destroy: Callable[..., None], pointer: c_void_p) -> None:
    """The garbage collector must not wait for another thread's fit."""
    _garbage.append((destroy, pointer))
    if _lock.acquire(blocking=False):
        try:
            _destroy_garbage()
        finally:
            _lock.release()


class Handle:
    """Owns a job, matrix, model or sweep, once a call has filled `place`."""

    def __init__(self, kind: str) -> None:
        self._as_parameter_ = self.pointer = c_void_p()
        self.place = ctypes.byref(self.pointer)
        destroy = getattr(lib, f"parnmf_{kind}_destroy")
        weakref.finalize(self, _discard, destroy, self.pointer).atexit = False


def _end_openmp_threads() -> None:
    """A forked child would wait for ever for the threads of its parent's pool."""
    soft = 1
    lib.omp_pause_resource_all(soft)


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(before=_end_openmp_threads, after_in_child=_renew_lock)
