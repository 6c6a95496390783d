/* Partitioning the rows (or columns) of X among the rows (or columns) of the grid.
 *
 * The two half-steps end at separate barriers, so each group needs an equal share of the entries
 * and an equal share of the rows. No contiguous split of a sorted corpus gives both. Rows are
 * therefore assigned in runs: short enough to balance, long enough to keep neighbours together. */
#pragma once

#include "base/integers.h"
#include "dist/layout_statistics.h"

typedef struct {
    range span; /* in the list */
    int64_t entries;
    int rank, group; /* where it is, and where it goes */
} index_run;

typedef struct {
    int64_t count;
    index_run *runs; /* those of this rank's list, ascending */
} partition;

/* Collective, and agrees on failures, an earlier local one included. The ranks' lists together hold
 * each row once. */
bool partition_create(MPI_Comm comm, const nonempty_list *list, int groups, partition *p,
                      parnmf_error *error);
void partition_free(partition *p);
