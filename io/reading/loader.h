/* Shards as one matrix: stacked in order, and joined by the names of their columns. The entries
 * stay in a spill_buffer on the ranks that read them. */
#pragma once

#include "io/reading/shard.h"
#include "io/reading/statistics.h"

typedef struct {
    /* Set by the caller. */
    MPI_Comm comm;
    int threads;
    const input_options *options;
    const dataset *trained; /* the model that the rows are for, or NULL */
    bool signed_values;
    int64_t fragment_entries;
    spill_buffer spill, row_names;
    matrix_statistics *statistics; /* as in a shard */

    /* What was read. */
    int64_t rows, cols, entries;
    const matrix_format *format; /* of the first shard */
    bool all_raw_text;           /* every shard is */
    bool keeps_own_rows;         /* the input is in memory, and was not transposed */
    range own_rows;              /* those that this rank gave, if so */
    bool has_row_names;
    parnmf_missing missing; /* that of the options, or of the model */
    name_list column_names;
    feature_labels labels;
    double *column_weights;
    json_t *recipe;
    json_t *details; /* of the first shard, on the first rank */
    name_list notes;
} loader;

/* Collective. */
bool loader_read(loader *in, const parnmf_input *input, parnmf_error *error);

void loader_free(loader *in);
