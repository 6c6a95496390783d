/* Groups of neighbouring ranks, each with its own copy of X, to run fits side by side. */
#pragma once

#include "sparse/row_block.h"

/* `SCOPED_BY(rank_group_free) rank_group group = {.x.comm = MPI_COMM_NULL}`. */
typedef struct {
    int index, count;
    row_block x; /* on the group's own communicator */
} rank_group;

/* Collective. Splits X's ranks into `count` groups, from 1 to the ranks. Takes over X's arrays. */
bool rank_group_create(row_block *x, int count, rank_group *group, parnmf_error *error);

/* Collective. */
void rank_group_free(rank_group *group);
