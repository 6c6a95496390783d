/* Dealing the lines (rows or columns) of X to the rows or columns of the grid.
 *
 * The two half-steps end at separate barriers, so each group needs an equal share of the entries
 * and an equal share of the lines. No contiguous split of a sorted corpus gives both. Lines are
 * therefore dealt in runs: short enough to balance, long enough to keep neighbours together. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

typedef struct {
    range lines;
    int64_t entries;
    int64_t group;
} index_run;

typedef struct {
    int64_t count;
    index_run *runs; /* all of them, ascending, on every rank */
} partition;

/* Collective. This rank speaks for `lines`; offsets[i] belongs to line lines.first + i. */
bool partition_create(MPI_Comm comm, range lines, const int64_t *offsets, int groups,
                      partition *deal, parnmf_error *error);
void partition_free(partition *deal);

/* A new array of the lines of a group, ascending. */
int64_t *partition_members(const partition *deal, int group, int64_t *count, parnmf_error *error);
