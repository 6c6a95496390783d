#!/bin/bash
# One fit, requeued until it is done. The arguments are those of `parnmf fit`:
#
#     sbatch --nodes=8 --time=4:00:00 jobs/fit.sbatch corpus.h5ad -k 200 -o model.h5
#
# It takes whole nodes, with a rank on each NUMA domain and a thread on each core. Give sbatch
# --ntasks and --cpus-per-task for another layout. PARNMF names the program if it is not on PATH,
# and SLURM_MPI_TYPE the launcher's protocol if that is not pmix.
#
#SBATCH --job-name=parnmf
#SBATCH --time=4:00:00
#SBATCH --exclusive
#SBATCH --threads-per-core=1
#SBATCH --requeue
#SBATCH --open-mode=append

set -u

distinct_in_topology() {
    lscpu --parse="$1" | grep -v '^#' | sort -u | wc -l
}

command=fit
cores=$((SLURM_CPUS_ON_NODE * $(distinct_in_topology CORE) / $(distinct_in_topology CPU)))
ranks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * $(distinct_in_topology NODE)))}
ranks_per_node=$(((ranks + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
threads=${SLURM_CPUS_PER_TASK:-$((cores > ranks_per_node ? cores / ranks_per_node : 1))}

# From here on, fit.sbatch and sweep.sbatch are the same. sbatch sends only one file to the nodes,
# and users copy one to edit it, so neither can rely on another.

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
    state=$(squeue --noheader --jobs="$SLURM_JOB_ID" --states=all --format='%T %r')
    [[ $state == *TimeLimit || ($status == 75 && $state =~ ^(RUNNING|SIGNALING)) ]]
}

output=$(output_among "$@")
before=$(saved_work)
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} OMP_NUM_THREADS=$threads

# The ranks get signals themselves. This script outlives them, to see how they ended.
trap : TERM USR1
srun --ntasks="$ranks" --cpus-per-task="$threads" "${PARNMF:-parnmf}" "$command" "$@"
status=$?

if ((status == 0)) || ! should_go_on; then
    exit "$status"
fi
if [[ $(saved_work) == "$before" ]]; then
    echo "$command.sbatch: this run saved nothing new, so it is not requeued; give it more time" >&2
    exit 1
fi
echo "$command.sbatch: requeueing job $SLURM_JOB_ID" >&2
scontrol requeue "$SLURM_JOB_ID"
