"""What the Python package costs beyond the program: in a fit, in a tiny fit, and on import."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

import common

IMPORT = """import time, sklearn.decomposition
began = time.perf_counter()
from parnmf import NMF
print(time.perf_counter() - began)"""


def resident_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024e-6


def compare(file: Path, k: int, repeats: int) -> list[object]:
    from parnmf import NMF

    x = (scipy.sparse.load_npz(file) if file.suffix == ".npz" else scipy.io.mmread(file)).tocsr()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, program, package = resident_mb("VmRSS"), [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            run, peaks = common.parnmf_with_peaks("fit", file, "-k", k, "-o", Path(folder, "m.h5"))
            seconds = run.result["seconds"]
            program.append(seconds["total"] - seconds["read"] - seconds["write"])
            package.append(common.seconds_of(lambda: NMF(k).fit_transform(x)))
    times = statistics.median(program), statistics.median(package)
    return [file.stem, *times, times[1] / times[0], (x.data.nbytes + x.indices.nbytes) / 1e6,
            peaks[0] / 1e6, resident_mb("VmHWM") - before]


def main() -> None:
    parser = common.argument_parser(__doc__, many=True)
    parser.add_argument("-k", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    common.use_package_in_place()
    from parnmf import NMF

    tiny = np.random.default_rng(0).random((20, 10))
    imports = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(3)]
    common.print_table(["import, s", "a fit of 20 x 10 at k=3, ms"], [[
        statistics.median(imports),
        1e3 * common.median_seconds(lambda: NMF(3).fit_transform(tiny), 101)]])
    files = [file for folder in arguments.folders for file in sorted(folder.iterdir())
             if file.suffix in (".npz", ".mtx")]
    common.print_table(["matrix", "program without reading and writing, s", "fit_transform, s",
                        "ratio", "X, MB", "program's peak, MB", "Python's peak beyond X, MB"],
                       [compare(file, arguments.k, arguments.repeats) for file in files])


if __name__ == "__main__":
    main()
