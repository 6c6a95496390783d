"""The command `parnmf`. It does not import the package, which would load numpy and OpenMP."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "parnmf", "parnmf")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execv(program, ["parnmf", *sys.argv[1:]])
