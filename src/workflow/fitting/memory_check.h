/* Whether a fit will fit in memory, asked before it takes any. The checks are collective. They
 * refuse a fit that needs more than a node, its cgroup or its Slurm job allows, and name the ranks
 * that would do. options->threads must be the true number. */
#pragma once

#include "io/input.h"

typedef struct {
    MPI_Comm comm;
    const parnmf_options *options;
} planned_fit;

/* A reader's check_size, over a planned_fit: refuses files whose entries alone are too many. */
bool check_reading_memory(stored_size size, void *planned, parnmf_error *error);

/* Between reading X and laying it out, in each of so many groups of its ranks. */
bool check_fit_memory(const row_block *block, int groups, const parnmf_options *options,
                      parnmf_error *error);

/* Collective. How many of the block's ranks a fit needs so that each stays within `bytes`, and
 * within half its share of its node; at most all of them. The options name no grid. */
int ranks_for_fit(const row_block *block, const parnmf_options *options, double bytes);
