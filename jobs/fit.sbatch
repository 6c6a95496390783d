#!/bin/bash
# One fit, requeued until it is done. The arguments are those of `parnmf fit`:
#
#     sbatch --nodes=8 --time=4:00:00 jobs/fit.sbatch corpus.h5ad -k 200 -o model.h5
#
# It takes whole nodes with all their memory, and runs a rank on each NUMA domain and a thread on
# each core. Give sbatch --ntasks-per-node, --ntasks or --cpus-per-task for another layout. In a job
# array, %a in an argument becomes the task's number. PARNMF names the program if it is not on PATH,
# and SLURM_MPI_TYPE the launcher's protocol if that is not pmix.
#
#SBATCH --job-name=parnmf
#SBATCH --time=4:00:00
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --threads-per-core=1
#SBATCH --requeue
#SBATCH --open-mode=append

set -u

command=fit
nodes=$SLURM_JOB_NUM_NODES

# The smallest node sets the layout. Whether SLURM_CPUS_ON_NODE counts hyperthreads depends on the
# site, so it serves only as a limit, which leaves out any cores that are kept for the system.
read -r cores sockets < <(sinfo --noheader --Node --nodes="$SLURM_JOB_NODELIST" --format='%X %Y' |
    awk '{ print $1 * $2, $1 }' | sort -n)
cores=$((cores > 0 && cores < SLURM_CPUS_ON_NODE ? cores : SLURM_CPUS_ON_NODE))
domains=$(lscpu --parse=NODE | grep -v '^#' | sort -u | wc -l)

# Given only --nodes, sbatch fills in one task for each, so that number counts as none.
if ((${SLURM_NTASKS:-0} == nodes)) && [[ ! ${SLURM_NTASKS_PER_NODE:-} ]]; then
    unset SLURM_NTASKS SLURM_NPROCS
fi
if [[ ${SLURM_NTASKS:-} ]]; then
    ranks_per_node=$(((SLURM_NTASKS + nodes - 1) / nodes))
elif [[ ${SLURM_CPUS_PER_TASK:-} ]]; then
    ranks_per_node=$((cores > SLURM_CPUS_PER_TASK ? cores / SLURM_CPUS_PER_TASK : 1))
else
    # Some sites declare each core to Slurm as a socket.
    ranks_per_node=$((sockets > domains && sockets < cores ? sockets : domains))
fi
ranks=${SLURM_NTASKS:-$((nodes * ranks_per_node))}
threads=${SLURM_CPUS_PER_TASK:-$((cores > ranks_per_node ? cores / ranks_per_node : 1))}

# From here on, fit.sbatch and sweep.sbatch are the same. sbatch sends only one file to the nodes,
# and users copy one to edit it, so neither can rely on another.

# One task of an array has the array's own ID, which would name all of them.
job=$SLURM_JOB_ID
if [[ ${SLURM_ARRAY_JOB_ID:-} ]]; then
    job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    set -- "${@//%a/$SLURM_ARRAY_TASK_ID}"
fi

output_among() {
    while (($#)); do
        case $1 in
        --o*=*) echo "${1#*=}" ;;
        -o | -qo | --o*) echo "${2-}" ;;
        -o?*) echo "${1#-o}" ;;
        esac
        shift
    done | tail -n 1
}

# A fit's checkpoint, or a sweep's finished fits and the checkpoints of those under way.
saved_work() {
    stat --format='%n %i %y' -- "$(realpath --canonicalize-missing -- "$output").checkpoint" \
        "$output".fits/k* 2>/dev/null
}

# Exit status 75 also follows scancel, and a cancelled job must stay cancelled.
should_go_on() {
    local state
    state=$(squeue --noheader --jobs="$job" --states=all --format='%T %r')
    [[ $state == *TimeLimit || ($status == 75 && $state =~ ^(RUNNING|SIGNALING)) ]]
}

output=$(output_among "$@")
before=$(saved_work)
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} OMP_NUM_THREADS=$threads

# The ranks get signals themselves. This script outlives them, to see how they ended. If one is
# killed, as for lack of memory, --wait ends the others, which might wait for it for ever.
trap : TERM USR1
srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$ranks" --cpus-per-task="$threads" --wait=60 \
    "${PARNMF:-parnmf}" "$command" "$@"
status=$?

if ((status == 0)) || ! should_go_on; then
    exit "$status"
fi
if [[ $(saved_work) == "$before" ]]; then
    echo "$command.sbatch: this run saved nothing new, so it is not requeued; give it more time" >&2
    exit 1
fi
echo "$command.sbatch: requeueing job $job" >&2
scontrol requeue "$job"
