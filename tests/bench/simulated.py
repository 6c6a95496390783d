"""The solver on a simulated cluster of 16 to 1,024 nodes, by SimGrid's SMPI (libsimgrid-dev).

The solver's own sources are compiled against SMPI. All ranks then run in turn in one process: what
they compute is timed on this machine, and their messages cross the network of fat_tree.xml. Each
rank has one core and a node to itself. It needs a finished build, for the kernels.
"""

import argparse
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CORES, PARNMF, ROOT, print_table

HERE = Path(__file__).resolve().parent
BUILD = PARNMF.parent
LAYERS = ["base", "comm", "sparse", "dist", "solver"]

SETTINGS = {
    "smpi/host-speed": "1Gf",  # that of the platform's nodes, so a second here is a second there
    "smpi/cpu-threshold": 0,
    "smpi/privatization": "no",  # the solver has no global state
    # Collectives by recursive doubling. SMPI's imitations of MPICH and Open MPI would charge the
    # ranks for the simulator's own bookkeeping, which grows as P^2.
    "smpi/allreduce": "rdb",
    "smpi/allgather": "rdb",
    "smpi/allgatherv": "mpich_rdb",
    "smpi/bcast": "binomial_tree",
    "smpi/barrier": "ompi_recursivedoubling",
    "smpi/bw-factor": "0:1",  # the defaults model TCP on gigabit Ethernet
    "smpi/lat-factor": "0:1",
    "network/TCP-gamma": 0,
    "network/crosstraffic": 0,
    "smpi/ois": "0:1e-6:0",  # the seconds of a core that each message costs
    "smpi/send-is-detached-thresh": 0,  # SimGrid takes time in the square of the buffered sends
    "surf/precision": 1e-7,
    "contexts/stack-size": 1024}  # KiB


def compile_driver() -> Path:
    """ScaLAPACK and GraphBLAS are left unlinked: these fits call neither, and the first is bound to
    the system's MPI."""
    folder = BUILD / "simulated"
    folder.mkdir(exist_ok=True)
    flags = ["-O3", "-std=gnu17", "-fopenmp", "-fno-math-errno", "-DSMPI_NO_OVERRIDE_MALLOC",
             '-DPARNMF_VERSION="simulated"', f"-I{ROOT}/include", f"-I{ROOT}/src"]
    sources = [path for layer in LAYERS for path in (ROOT / "src" / layer).rglob("*.c")]

    def compile_one(source: Path) -> Path:
        compiled = folder / f"{source.parent.name}_{source.stem}.o"
        subprocess.run(["smpicc", *flags, "-c", source, "-o", compiled], check=True)
        return compiled

    archive, driver = folder / "solver.a", folder / "driver"
    archive.unlink(missing_ok=True)
    with ThreadPoolExecutor(CORES) as pool:
        subprocess.run(["ar", "rcs", archive, *pool.map(compile_one, sources)], check=True)
    inputs = [compile_one(HERE / "simulated.c"), archive, BUILD / "libparnmf_kernels.a", archive]
    subprocess.run(["cc", "-shared", "-Wl,-Bsymbolic", "-fopenmp", *inputs, "-lsimgrid", "-llapack",
                    "-lblas", "-lm", "-o", driver], check=True)
    return driver


def simulate(driver: Path, ranks: int, job: list[int]) -> dict[str, float]:
    hosts = driver.parent / "hosts"
    hosts.write_text("".join(f"node{rank}\n" for rank in range(ranks)))
    command = ["smpirun", "-np", ranks, "-platform", HERE / "fat_tree.xml", "-hostfile", hosts,
               *(f"--cfg={name}:{value}" for name, value in SETTINGS.items()),
               "--log=root.thres:error", driver, *job]
    environment = {**os.environ, "OMP_DYNAMIC": "false", "OPENBLAS_NUM_THREADS": "1",
                   # The ranks and SimGrid share one heap, so one rank would pay to tidy it for all.
                   "MALLOC_TRIM_THRESHOLD_": str(1 << 40), "MALLOC_MMAP_MAX_": "0",
                   "GLIBC_TUNABLES": "glibc.malloc.mxfast=0"}
    return json.loads(subprocess.check_output(list(map(str, command)), env=environment,
                                              cwd=driver.parent))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[16, 64, 256, 1024])
    parser.add_argument("--job", type=int, nargs=5, default=[100000, 100000, 30000000, 32, 1],
                        metavar=("ROWS", "COLUMNS", "NON-ZEROS", "K", "ITERATIONS"))
    arguments = parser.parse_args()
    driver = compile_driver()
    stages = ["layout", "start", "iteration", "gather"]
    fits = ((ranks, simulate(driver, ranks, arguments.job)) for ranks in arguments.ranks)
    print_table(["ranks", "grid", *(f"{stage}, ms" for stage in stages), "MB sent", "imbalance",
                 "relative error"],
                [[ranks, fit["grid"], *(f"{1000 * fit[stage]:.1f}" for stage in stages),
                  fit["bytes_sent"] / 1e6, fit["imbalance"], f"{fit['error']:.5f}"]
                 for ranks, fit in fits])


if __name__ == "__main__":
    main()
