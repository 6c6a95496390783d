/* Whether a fit will fit in memory, asked before it takes any. */
#pragma once

#include "dist/row_block.h"

/* Collective. Call it between reading X and laying it out; options->threads must be the true
 * number. Refuses a fit that needs more than a node, its cgroup or its Slurm job allows, and names
 * the ranks that would do. */
bool check_fit_memory(const row_block *block, const parnmf_options *options, parnmf_error *error);

/* Collective. How many of the block's ranks a fit needs so that each stays within `bytes`, and
 * within half its share of its node; at most all of them. The options name no grid. */
int ranks_for_fit(const row_block *block, const parnmf_options *options, double bytes);
