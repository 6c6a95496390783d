/* The columns of several shards as one set. */
#pragma once

#include "io/reading/shard.h"

/* {0} has no shards. */
typedef struct {
    const char *first_path;
    int64_t cols;
    bool open;        /* the width is a lower bound, and indices are as written */
    bool all_keyed;   /* so the names are to be sorted, as one file's would be */
    name_list names;  /* in the order of their first appearance */
    name_table known; /* the same, made unique, from when a shard first differs */
    double *weights;  /* which all shards must share, or NULL */
    char *warning;    /* of the first shard that shares few names, or NULL */
} column_join;

/* Local, with the same outcome on every rank. Adds a shard's columns, and renumbers its pieces.
 * It may take the shard's names and weights. */
bool join_add(column_join *join, shard *s, parnmf_error *error);

/* Local. `numeric` is as for keys_sort. */
bool join_finish(column_join *join, spill_buffer *p, bool numeric, int threads,
                 parnmf_error *error);

void join_free(column_join *join);
