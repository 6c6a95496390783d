/* The prepared rows of any input, a batch at a time: what reading into memory, `convert` and `info`
 * have in common. Each rank has a run of the rows, cut into as many batches as the buffer needs.
 *
 * From the bytes to the rows:
 *   1. shard_list.c finds each file's format, and which ranks read it.
 *   2. The format (formats/) parses the file into fragments, which shard.c checks and keeps in a
 *      spill_buffer. shard.c then numbers the rows and the keys, and applies --transpose.
 *   3. loader.c stacks the shards, and join.c unites their columns. terms.c settles those of text.
 *   4. routing.c sends each entry to the rank that is to have its row.
 *   5. assembly.c sorts a rank's fragments into CSR rows, and sums duplicates.
 *   6. features.c chooses the columns of one feature type.
 *   7. prepare.c drops and weights columns, or prepare_match.c brings them into a model's. */
#pragma once

#include "io/reading/loader.h"
#include "io/reading/routing.h"

typedef struct {
    int64_t buffer_bytes;          /* of each rank; 0: no bound, and one batch */
    const char *spill_folder;      /* for what does not fit */
    const dataset *trained;        /* the model whose columns and weights the rows take, or NULL */
    matrix_statistics *statistics; /* for describing: negative values pass, and rows that can be
                              counted as they are read go here and are in no batch */
    bool measure;                  /* find `entries` and `precision` before the first batch */
} stream_setup;

/* {0} may be closed. */
typedef struct {
    loader in;       /* its columns' names and weights are the prepared ones */
    routing routing; /* routing.rounds is the number of batches */
    input_options options;
    bool moves;          /* the entries cannot stay in the fragments that they are read into */
    bool too_large;      /* for options.room, so the rows come in batches */
    bool in_place;       /* each rank keeps the rows that it gave from memory */
    int64_t stored_cols; /* before a feature type was chosen */
    int64_t *features;   /* each stored column's place after that, or NULL if all stay */
    name_list genes;     /* the columns before the plan, if they are to get marker scores */
    preparation plan;
    csr kept;        /* the only batch, if counting has assembled it */
    int64_t entries; /* of this rank */
    parnmf_precision precision;
    int64_t
        emptied_rows; /* of those that this rank has taken: the plan dropped all their entries */
} row_stream;

/* Collective. */
bool row_stream_open(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, const stream_setup *setup, row_stream *stream,
                     parnmf_error *error);

/* Local. Each batch can be taken once. */
bool row_stream_take(row_stream *stream, int64_t batch, csr *rows, parnmf_error *error);

/* Local. If this rank's rows are the caller's CSR arrays just as they are, points to those. */
bool row_stream_borrow(const row_stream *stream, csr *rows);

void row_stream_close(row_stream *stream);
