"""Running one task of the library: its options, messages, Ctrl-C and failures."""

from __future__ import annotations

import ctypes
import functools
import json
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _library as c
from ._library import lib
from ._options import as_settings, respell

log = logging.getLogger("parnmf")


class Stopped(RuntimeError):
    """The work stopped at `time_limit`. With `output`, the same call goes on from where it was."""


_EXCEPTIONS = {c.BAD_ARGUMENT: ValueError, c.BAD_INPUT: ValueError, c.NO_MEMORY: MemoryError,
               c.IO_ERROR: OSError, c.NUMERICAL_ERROR: FloatingPointError, c.STOPPED: Stopped}


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Makes a call that ends in a parnmf_error, and raises its failure."""
    error = c.Error()
    with c.exclusive():
        status = function(*arguments, ctypes.byref(error))
    if status != c.OK:
        raise _EXCEPTIONS[status](respell(error.message))


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    """Points at the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


class Progress:
    """One live line on standard error. By default only a person sees it, and only of long work."""

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self.shown = watched if wanted is None else wanted
        self.due = time.monotonic() + (0 if wanted else 1)
        self.width = 0

    def show(self, text: str, done: int = 0, total: int = 0) -> None:
        if not self.shown or time.monotonic() < self.due:
            return
        self.due = time.monotonic() + 0.2
        line = f"[{'#' * (20 * done // total):20}] {text}" if total else text
        print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
        self.width = len(line)

    def clear(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)
        self.width = 0


@functools.cache
def _lone_communicator() -> int:
    with c.exclusive():
        return int(lib.parnmf_start_alone())


def _fortran_handle(comm: Any) -> int:
    """A handle means something only to the MPI library that made it."""
    from mpi4py import MPI

    def mpi_of(library: ctypes.CDLL) -> int | None:
        function: Any = getattr(library, "MPI_Initialized", None)
        return ctypes.cast(function, ctypes.c_void_p).value

    if not isinstance(comm, MPI.Intracomm):
        raise TypeError("comm takes a communicator of mpi4py, such as MPI.COMM_WORLD")
    if mpi_of(lib) != mpi_of(ctypes.CDLL(MPI.__file__)):
        raise RuntimeError("comm needs parnmf and mpi4py on the same MPI library. The wheel has "
                           "its own, so install parnmf from source instead")
    launched = os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE") or 1
    if MPI.COMM_WORLD.size == 1 < int(launched):
        raise RuntimeError(f"each of the {launched} ranks runs alone. Import mpi4py.MPI before "
                           "the first call of parnmf, and use the mpirun of mpi4py's MPI")
    return int(comm.py2f())


class Job:
    """A task's options and callbacks. With `comm`, every method is collective."""

    def __init__(self, task: str, options: Mapping[str, Any] | None = None, comm: Any = None,
                 progress: bool | None = None) -> None:
        self.comm = comm
        self.progress = Progress(progress if comm is None or comm.rank == 0 else False)
        self.warnings: list[str] = []
        self.kept: list[Any] = []  # what the library has borrowed for the job
        self.pending: BaseException | None = None  # raised in a callback, which cannot pass it on
        self.in_users_code = False
        self.handle = c.Handle("job")
        ranks = _lone_communicator() if comm is None else _fortran_handle(comm)
        call(lib.parnmf_job_create_f, ranks, self.handle.place)
        with self.together():
            for name, text in as_settings(task, options or {}):
                call(lib.parnmf_set, self.handle, name, text)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value."""
        return [value] if self.comm is None else list(self.comm.allgather(value))

    @contextmanager
    def together(self) -> Iterator[None]:
        """An exception on one rank becomes one on all, which would otherwise wait for it."""
        try:
            yield
        except BaseException as failure:
            self.gather(repr(failure))
            raise
        for rank, description in enumerate(self.gather(None)):
            if description:
                raise RuntimeError(f"rank {rank} raised {description}")

    def run(self, task: str, *arguments: Any) -> Any:
        """Calls parnmf_run_TASK, and returns its result."""
        callbacks = c.Callbacks(c.OnMessage(self._on_message), c.ShouldStop(self._should_stop))
        with self.together(), c.exclusive(), c.one_blas_thread(), self._deferring_ctrl_c():
            lib.parnmf_set_callbacks(self.handle, callbacks)
            try:
                call(getattr(lib, f"parnmf_run_{task}"), self.handle, *arguments)
            finally:
                lib.parnmf_set_callbacks(self.handle, c.Callbacks())
                self.progress.clear()
                if self.pending:
                    raise self.pending from self.pending.__cause__
            result = json.loads(lib.parnmf_result(self.handle))
        while self.warnings:
            warn(self.warnings.pop(0))
        return result

    @contextmanager
    def _deferring_ctrl_c(self) -> Iterator[None]:
        """Python runs a signal's handler as a callback begins, where its exception is lost."""
        handler = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(handler):
            yield
            return

        def defer(number: int, frame: Any) -> None:
            try:
                handler(number, frame)
            except BaseException as interruption:
                self.pending = interruption
                if self.in_users_code:
                    raise

        signal.signal(signal.SIGINT, defer)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)

    def _should_stop(self, _seconds: float, _context: int) -> int:
        return c.STOP_NOW if self.pending else c.GO_ON

    def _on_message(self, pointer: Any, _context: int) -> None:
        try:
            message = pointer[0]
            text = respell(message.text)
            if message.kind == c.PROGRESS:
                self.progress.show(text, message.done, message.total)
            elif message.kind == c.WARNING:
                self.warnings.append(text)
            elif log.isEnabledFor(logging.INFO):
                self.progress.clear()
                log.info(text)
        except BaseException as failure:
            self.pending = failure
