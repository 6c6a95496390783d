"""The command `parnmf`. It does not import the package, which would load numpy and OpenMP."""

import os
import signal
import sys

_SITE = os.path.dirname(__file__)
_BUNDLE = os.path.join(_SITE, "parnmf.libs")

# What the wheel's own libraries must find in the environment as they load. UCX, which is below
# MPICH, would load the machine's plug-ins, catch signals and patch mmap. BLAS needs no threads.
BUNDLE_SETTINGS = {
    "UCX_MODULE_DIR": _BUNDLE,
    "UCX_HANDLE_ERRORS": "none",
    "UCX_DEBUG_SIGNO": "0",
    "UCX_MEM_EVENTS": "no",
    "OPENBLAS_NUM_THREADS": "1",
} if os.path.isdir(_BUNDLE) else {}


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execve(os.path.join(_SITE, "parnmf", "parnmf"), ["parnmf", *sys.argv[1:]],
              {**os.environ, **BUNDLE_SETTINGS})
