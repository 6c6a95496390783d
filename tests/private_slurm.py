"""A one-node Slurm in namespaces of its own, which no other process can reach or outlive."""

import os
import shutil
import subprocess
import time

from harness import PARNMF, environment

TOOLS = ["unshare", "nsenter", "ip", "munged", "slurmctld", "slurmd", "sbatch"]
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
TmpFS={home}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES
"""

# Slurm resolves no address unless some interface other than the loopback has one.
BOOT = """
set -e
hostname localhost
ip link set lo up
ip link add inner type veth peer name outer
ip address add 192.0.2.1/24 dev inner
ip link set inner up
ip link set outer up
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munged.pid \
    --log-file=munged.log --seed-file=munged.seed
slurmctld -D -c &
slurmd -D -c &
touch booted
wait
"""


def why_unavailable():
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:
        return f"a private Slurm needs {', '.join(missing)}"
    probe = [*UNSHARE, "ip", "link", "add", "inner", "type", "veth", "peer", "name", "outer"]
    if os.geteuid() != 0 or subprocess.run(probe, capture_output=True).returncode != 0:
        return "a private Slurm needs root and the right to make namespaces"
    return None


def wait_until(condition, timeout=90):
    give_up = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.05)
    return value


class PrivateSlurm:
    def __init__(self, home):
        self.home = home
        inherited = {name: value for name, value in environment().items()
                     if not name.startswith(("SLURM", "SBATCH"))}
        self.env = {**inherited, "SLURM_CONF": str(home / "slurm.conf"), "PARNMF": str(PARNMF)}

    def __enter__(self):
        (self.home / "slurm.conf").write_text(CONFIGURATION.format(home=self.home))
        (self.home / "munge.key").write_bytes(os.urandom(128))
        (self.home / "munge.key").chmod(0o600)
        for folder in ["state", "spool"]:
            (self.home / folder).mkdir()
        with open(self.home / "boot.log", "w") as log:
            self.holder = subprocess.Popen([*UNSHARE, "bash", "-c", BOOT], cwd=self.home,
                                           env=self.env, stdout=log, stderr=log)
        try:
            wait_until(lambda: (self.home / "booted").exists() or self.holder.poll() is not None)
            assert self.holder.poll() is None, (self.home / "boot.log").read_text()
            wait_until(lambda: self.run("sinfo", "-h", "-o", "%t", check=False).stdout == "idle\n")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.holder.kill()  # the kernel then ends all that is in its namespace
        self.holder.wait()

    def run(self, *words, check=True):
        spaces = f"/proc/{self.holder.pid}/ns"
        enter = ["nsenter", f"--net={spaces}/net", f"--uts={spaces}/uts",
                 f"--pid={spaces}/pid_for_children"]
        done = subprocess.run([*enter, *map(str, words)], env=self.env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done

    def submit(self, *words):
        return self.run("sbatch", "--parsable", *words).stdout.strip()

    def restart(self, job):
        """Cuts short a requeued job's wait. Slurm dates credentials to the second, and rejects one
        from the second in which it revoked the last."""
        time.sleep(2)
        self.run("scontrol", "update", f"jobid={job}", "starttime=now")

    def wait_for_rest(self, job, restarts=0):
        """The job's state once it has ended, or is pending after more than so many restarts."""
        def at_rest():
            state, count = self.run("squeue", "-h", "-t", "all", "-j", job,
                                    "-O", "State,RestartCnt").stdout.split()
            waiting = state == "PENDING" and int(count) <= restarts
            return state not in ("RUNNING", "SIGNALING", "COMPLETING") and not waiting and state
        return wait_until(at_rest)
