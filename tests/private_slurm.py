"""A Slurm cluster in namespaces of its own, which no other process can reach or outlive.

Each node has its own network, host name, processes and temporary folders, so ranks on different
nodes can only talk by TCP. It declares 2 sockets of 2 cores of 2 hyperthreads, whatever the machine
has, and therefore binds nothing."""

import os
import shutil
import subprocess
import time

from harness import OPEN_MPI, PARNMF, environment

TOOLS = ["unshare", "nsenter", "ip", "munged", "slurmctld", "slurmd", "sbatch", "script"]
UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
PROTOCOL = "pmix" if OPEN_MPI else "pmi2"
NODE_MEGABYTES = 4000

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=login(192.0.2.100)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/local
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/local/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/%n.log
TmpFS={home}/local
MpiDefault={protocol}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=400
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=10
MailProg=/bin/true
NodeName=node[1-{nodes}] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory={megabytes}
PartitionName=all Nodes=ALL Default=YES
"""

# Runs on the login node, with the number of nodes and the command that makes namespaces.
BOOT = """
set -e
hostname login
mount --bind hosts /etc/hosts
ip link set lo up
ip link add switch type bridge
ip address add 192.0.2.100/24 dev switch
ip link set switch up
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munged.pid \
    --log-file=munged.log --seed-file=munged.seed
slurmctld -D -c &
for n in $(seq "$0"); do
    "$@" bash -e node.sh "$n" &
    echo $! >"node$n.pid"
    until [[ -e node$n.made ]]; do sleep 0.02; done
    ip link add "port$n" master switch up type veth peer name wire netns $!
done
touch booted
wait
"""

NODE = """
touch "node$1.made"
hostname "node$1"
mount -t tmpfs none local
mount -t tmpfs none /dev/shm
until ip address add "192.0.2.$1/24" dev wire 2>/dev/null; do sleep 0.02; done
ip link set wire up
ip link set lo up
slurmd -D -c &
wait
"""


def why_unavailable():
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:
        return f"a private Slurm needs {', '.join(missing)}"
    probe = [*UNSHARE, "ip", "link", "add", "switch", "type", "bridge"]
    if os.geteuid() != 0 or subprocess.run(probe, capture_output=True).returncode != 0:
        return "a private Slurm needs root and the right to make namespaces"
    return None


def log_of(job):
    with open(f"slurm-{job}.out", "a+") as log:
        log.seek(0)
        return log.read()


def exported(variables):
    return "--export=ALL," + ",".join(f"{name}={value}" for name, value in variables.items())


def wait_until(condition, timeout=90):
    give_up = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.05)
    return value


class PrivateSlurm:
    def __init__(self, home, nodes=1):
        self.home, self.nodes = home, nodes
        inherited = {name: value for name, value in environment().items()
                     if not name.startswith(("SLURM", "SBATCH"))}
        self.env = {**inherited, "SLURM_CONF": str(home / "slurm.conf"), "PARNMF": str(PARNMF),
                    "SLURM_MPI_TYPE": PROTOCOL,
                    "OMPI_MCA_mpi_yield_when_idle": "1"}  # only mpirun sees that cores are short

    def __enter__(self):
        (self.home / "slurm.conf").write_text(CONFIGURATION.format(
            home=self.home, nodes=self.nodes, protocol=PROTOCOL, megabytes=NODE_MEGABYTES))
        (self.home / "hosts").write_text("127.0.0.1 localhost\n192.0.2.100 login\n" + "".join(
            f"192.0.2.{n} node{n}\n" for n in range(1, self.nodes + 1)))
        (self.home / "node.sh").write_text(NODE)
        (self.home / "munge.key").write_bytes(os.urandom(128))
        (self.home / "munge.key").chmod(0o600)
        for folder in ["state", "local"]:
            (self.home / folder).mkdir()
        with open(self.home / "boot.log", "w") as log:
            self.holder = subprocess.Popen(
                [*UNSHARE, "bash", "-c", BOOT, str(self.nodes), *UNSHARE], cwd=self.home,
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
        enter = ["nsenter", f"--net={spaces}/net", f"--uts={spaces}/uts", f"--mount={spaces}/mnt",
                 f"--pid={spaces}/pid_for_children", f"--wd={os.getcwd()}"]
        done = subprocess.run([*enter, *map(str, words)], env=self.env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        assert not check or done.returncode == 0, done.stderr
        return done

    def submit(self, *words):
        return self.run("sbatch", "--parsable", *words).stdout.strip()

    def kill_node(self, number):
        """As in a power cut: it goes silent, and its peers' connections are not closed. The
        controller is told at once what it would conclude after SlurmdTimeout."""
        self.run("ip", "link", "set", f"port{number}", "down")
        self.run("kill", "-KILL", (self.home / f"node{number}.pid").read_text().strip())
        self.run("scontrol", "update", f"nodename=node{number}", "state=down", "reason=silent")

    def restart(self, job):
        """Cuts short a requeued job's wait. Slurm dates credentials to the second, and rejects one
        from the second in which it revoked the last."""
        time.sleep(2)
        self.run("scontrol", "update", f"jobid={job}", "starttime=now")

    def state(self, job):
        """The job's state, and how often it has been requeued."""
        state, count = self.run("squeue", "-h", "-t", "all", "-j", job,
                                "-O", "State,RestartCnt").stdout.split()
        return state, int(count)

    def wait_for_rest(self, job, restarts=0):
        """The job's state once it has ended, or is pending after more than so many restarts."""
        def at_rest():
            state, count = self.state(job)
            waiting = state == "PENDING" and count <= restarts
            return state not in ("RUNNING", "SIGNALING", "COMPLETING") and not waiting and state
        return wait_until(at_rest)
