#!/bin/bash
# One sweep, requeued until it is done. The arguments are those of `parnmf sweep`:
#
#     sbatch --ntasks=64 jobs/sweep.sbatch corpus.h5ad -k 10-100:10 --restarts 20 -o sweep.h5
#
# Each task is a rank with one core, since fits side by side need no messages. parnmf puts as many
# ranks on a fit as its size calls for, reckoning on about 1 GB for each. PARNMF names the program
# if it is not on PATH, and SLURM_MPI_TYPE the launcher's protocol if that is not pmix.
#
#SBATCH --job-name=parnmf-sweep
#SBATCH --time=4:00:00
#SBATCH --ntasks=16
#SBATCH --requeue
#SBATCH --open-mode=append

set -u

previous=
for word; do
    [[ $word == -o?* ]] && output=${word#-o}
    [[ $word == --output=* ]] && output=${word#*=}
    [[ $previous == -o || $previous == --output ]] && output=$word
    previous=$word
done

# The finished fits, and the checkpoints of those under way.
kept_work() {
    stat --format='%n %y' -- "${output-}".fits/k* 2>/dev/null
}

before=$(kept_work)
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}

trap : TERM USR1 # signals are for the ranks; the script waits to see how they end
srun --cpus-per-task="$OMP_NUM_THREADS" "${PARNMF:-parnmf}" sweep "$@"
status=$?

# A job that was cancelled also ends with 75, but it is no longer running.
case $status/$(squeue --noheader --jobs="$SLURM_JOB_ID" --states=all --format='%T %r') in
0/*) exit 0 ;;
75/RUNNING* | 75/SIGNALING* | *TimeLimit) ;;
*) exit "$status" ;;
esac

if [[ $(kept_work) == "$before" ]]; then
    echo "sweep.sbatch: this run kept nothing new, so it is not requeued; give it more time" >&2
    exit 1
fi
echo "sweep.sbatch: requeueing job $SLURM_JOB_ID" >&2
scontrol requeue "$SLURM_JOB_ID"
