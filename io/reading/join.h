/* The columns of several shards as one set: the union of their gene IDs or names, or else a common
 * width. */
#pragma once

#include "io/reading/shard.h"

/* {0} has no shards. */
typedef struct {
    const char *first_path;
    int64_t cols;
    bool named, open;      /* as the first shard's columns are, and so all others' */
    bool all_keyed;        /* then the names are sorted at the end, as one file's would be */
    name_list names;       /* in the order of their first appearance */
    feature_labels labels; /* IDs while all shards are joined by them, and the types */
    name_table known;      /* the same, made unique; empty while all shards have the same names */
    double *weights;       /* which all shards must share, or NULL */
    parnmf_error warning;  /* about the first shard that shares few names with those before it */
} column_join;

/* Collective; the caller agrees afterwards. Adds the columns of `count` shards, of which rank i has
 * read shard i as `own`, and renumbers its fragments. It may take the names and weights of
 * `own`. */
bool join_add(column_join *join, MPI_Comm comm, const shard *shards, int64_t count, shard *own,
              parnmf_error *error);

/* Local. `numeric` is as for keys_sort. */
bool join_finish(column_join *join, spill_buffer *fragments, bool numeric, int threads,
                 parnmf_error *error);

void join_free(column_join *join);
