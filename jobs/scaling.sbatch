#!/bin/bash
# A strong-scaling study: the same iterations on all of the job's ranks, then on half as many, and
# so on until one rank is left or the matrix no longer fits. The arguments are those of
# `parnmf fit`, without -o:
#
#     sbatch --ntasks=64 --cpus-per-task=8 jobs/scaling.sbatch corpus.h5ad -k 200
#
# It prints a table, and keeps each run's JSON in scaling-JOB/. Efficiency is against the fewest
# ranks that ran. PARNMF names the program if it is not on PATH, and SLURM_MPI_TYPE the launcher's
# protocol if that is not pmix.
#
#SBATCH --job-name=parnmf-scaling
#SBATCH --time=1:00:00
#SBATCH --ntasks=8
#SBATCH --threads-per-core=1

set -u

export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
folder=scaling-$SLURM_JOB_ID
mkdir -p "$folder" || exit

# Nodes are filled before more are used, as they would be in a job of that size.
fit_on() {
    local ranks=$1
    shift
    srun --ntasks="$ranks" --cpus-per-task="$OMP_NUM_THREADS" \
        --nodes=$(((ranks * SLURM_JOB_NUM_NODES + SLURM_NTASKS - 1) / SLURM_NTASKS)) \
        "${PARNMF:-parnmf}" fit --tol 0 --max-iter 20 "$@" -o "$folder/model.h5" \
        --force --quiet --json >"$folder/$ranks.json"
}

results=()
for ((ranks = SLURM_NTASKS; ranks >= 1; ranks /= 2)); do
    fit_on "$ranks" "$@" || break
    results=("$folder/$ranks.json" "${results[@]}")
done
rm -f "$folder"/model.h5*
((${#results[@]})) || exit

awk -F '[":, ]+' '
    BEGIN { print "ranks\tthreads\tgrid\tread_s\tlayout_s\titeration_s\tefficiency\tbytes_sent" }
    { value[$2] = $3 }
    /^}/ {
        each = value["iterate"] / value["iterations"]
        if (!first_cost) first_cost = each * value["ranks"]
        printf "%d\t%d\t%s\t%.3g\t%.3g\t%.3g\t%.2f\t%s\n", value["ranks"], value["threads"],
            value["grid"], value["read"], value["layout"], each,
            first_cost / (each * value["ranks"]), value["bytes_sent_per_iteration"]
    }' "${results[@]}"
