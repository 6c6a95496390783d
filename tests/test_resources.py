"""parnmf takes the cores and the memory that it was meant to have, and shares them with others."""

import json
import os
import shlex

import pytest

from fitting import assert_same_bits, write_counts
from harness import BUILD, OPEN_MPI, PARNMF, SANITIZED, run

CPUS = sorted(os.sched_getaffinity(0))
FIT = ["fit", "x.mtx", "-k", 5, "--max-iter", 5, "-o", "m.h5", "--force", "--json"]

needs_two_cores = pytest.mark.skipif(len(CPUS) < 2, reason="needs two cores")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    write_counts("x.mtx")


def threads_under(program, *words):
    return json.loads(run(*words, PARNMF, *FIT, program=program).stdout)["threads"]


@needs_two_cores
@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="the kernel does not say")
@pytest.mark.parametrize("env, size", [({}, 1), ({"OMP_DYNAMIC": "false"}, 2)])
def test_a_team_that_is_short_of_cores_shrinks(env, size):
    assert int(run(program=BUILD / "tests/check_team", env=env).stdout) == size


@needs_two_cores
@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_a_team_that_shrinks_gives_the_same_bits(loss):
    write_counts("x.mtx", rows=1500, cols=200)
    fit = [*FIT, "--loss", loss, "--threads", 2]
    run(*fit, env={"OMP_DYNAMIC": "false", "OMP_WAIT_POLICY": "passive"})
    run(*fit, "-o", "shrunk.h5", env={"OMP_THREAD_LIMIT": 1})
    assert_same_bits("shrunk.h5", "m.h5")


def test_a_host_keeps_its_settings_and_may_fit_on_two_threads():
    run(program=BUILD / "tests/check_guest")


@needs_two_cores
def test_only_the_default_binding_of_mpirun_is_undone():
    if not OPEN_MPI or "(Open MPI) 4." not in run("--version", program="mpirun").stdout:
        pytest.skip("only Open MPI 4 lets a rank tell a default from a choice")
    alone = threads_under("env")
    assert threads_under("mpirun", "-np", 1) == alone
    assert threads_under("mpirun", "-np", 1, "--bind-to", "hwthread") == 1
    assert threads_under("mpirun", "-np", 1, "taskset", "-c", CPUS[0]) == 1
    assert threads_under("taskset", "-c", CPUS[-1], "mpirun", "-np", 1) == 1
    assert threads_under("mpirun", "-np", 1, "-x", "LSB_JOBID=1") <= max(1, alone // 2)


V1, V2 = "3:cpu,cpuacct:/pod/box", "0::/pod/box"


@needs_two_cores
@pytest.mark.parametrize("line, files, threads", [
    (V2, {"pod/box/cpu.max": "100000 100000"}, 1),
    (V2, {"pod/cpu.max": "20000 50000", "pod/box/cpu.max": "max 100000"}, 1),
    (V2, {"pod/box/cpu.max": "90000 50000"}, 2),
    (V1, {"cpu/cpu.cfs_quota_us": 100000, "cpu/cpu.cfs_period_us": 100000}, 1),
    (V1, {"cpu/pod/cpu.cfs_quota_us": -1, "cpu/pod/cpu.cfs_period_us": 100000}, 2)])
def test_a_cgroups_quota_limits_the_threads(tmp_path, line, files, threads):
    """The files are mock ones, laid over the real in a mount namespace of the test's own."""
    unshare = ["--map-root-user", "--mount", "sh", "-ec"]
    if run(*unshare, "true", program="unshare", status=None).returncode != 0:
        pytest.skip("needs the right to make namespaces")
    for name, text in {**files, "own": line}.items():
        (tmp_path / "cgroup" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cgroup" / name).write_text(f"{text}\n")
    script = ("mount --bind cgroup /sys/fs/cgroup; mount --bind cgroup/own /proc/$$/cgroup; "
              'OMP_NUM_THREADS=2 exec "$0" "$@"')
    assert threads_under("unshare", *unshare, script) == threads


@pytest.mark.skipif(SANITIZED, reason="the sanitizer maps terabytes")
@pytest.mark.parametrize("flag, ranks", [("-v", 1), ("-d", 1), ("-v", 2)])
def test_any_limit_on_address_space_ends_in_a_fit_or_a_message(flag, ranks):
    """The steps are shorter than OpenBLAS's buffer, for want of which it would never end."""
    fit = shlex.join(map(str, [PARNMF, *FIT]))
    said = []
    for megabytes in range(60, 3000, 60):
        done = run("-c", f"ulimit {flag} {megabytes << 10}; exec {fit}", program="bash",
                   ranks=ranks, status=None)
        if done.returncode == 0:
            break
        assert done.stderr or done.stdout, megabytes
        said.append(done.stderr)
    assert json.loads(done.stdout)["relative_error"] < 0.9
    assert any("parnmf: out of memory" in message for message in said)
