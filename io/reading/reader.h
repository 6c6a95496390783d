/* The contract between the reader table and a format, which is a file in formats/.
 *
 * A format reads one file, a shard, on all ranks of shard->comm. Each rank hands over its share of
 * the entries in pieces, in any order and from any thread, and says what it learned of the shape
 * and the names. All else is shared: the checks, --transpose, stacking and joining shards, moving
 * rows to their ranks, summing duplicates, and spilling to disk when the matrix is streamed. */
#pragma once

#include "base/integers.h"
#include "base/name_table.h"
#include "io/input.h"
#include "io/reading/file_head.h"

/* As a piece's `first`: its rows follow those of the piece before it, by `order`. */
enum { IN_SEQUENCE = -1 };

/* Some entries of a shard. Within a line they come in any order, and may repeat or be zero. */
typedef struct {
    csr lines;        /* rows, or columns if `by_column`; its indices lie below lines.cols */
    bool by_column;   /* never with IN_SEQUENCE */
    int64_t first;    /* line i is row (or column) first + i, and no other piece has any of it... */
    int64_t *indices; /* ...unless this is set: then it is first + indices[i], and may recur */
    int64_t shift;    /* to be added to the indices within its lines */
    bool borrowed;    /* `lines` are the caller's arrays, which are neither changed nor freed */
    bool clean;       /* set by shard_add: its lines are sorted, with no repeats and no zeros */
    int64_t order;    /* with IN_SEQUENCE: unique in the shard, over all ranks */
    name_list names;  /* with IN_SEQUENCE: a name for each row, or none */
    int thread;       /* whose key tables its indices refer to, if the shard has keys */
} piece;

typedef struct {
    /* Given to the format. */
    MPI_Comm comm;
    int threads;
    const char *path;          /* "the input" for one in memory */
    const parnmf_input *input; /* if it is in memory, or else NULL */
    const input_options *options;
    int64_t piece_entries; /* the most that a piece should hold, unless one line is longer */
    bool signed_values;    /* negative values pass: the matrix is only being described */
    name_table *row_keys, *column_keys; /* an empty table for each thread */
    struct piece_sink *sink;

    /* Set by the format, alike on all ranks, and freed for it. Set the shape before the first piece
     * if it is known by then. It is counted for the format along an axis that is keyed or
     * IN_SEQUENCE. */
    int64_t rows, cols;
    range own_rows;                 /* in memory: those that this rank gave */
    bool keyed_rows, keyed_columns; /* indices refer to key tables; the axis gets sorted by key */
    bool open_rows, open_columns;   /* only a lower bound: the largest index in the file, plus 1 */
    bool saw_index_zero;            /* on an open axis, whose indices are handed over as written */
    name_list column_names;         /* all of them, or none */
    name_list row_names;            /* any run on each rank, so that in rank order they are all */
    json_t *details;                /* an object to add to; `info` shows its members */
    double *column_weights;         /* the IDF weights that the values carry already, or NULL */
    json_t *recipe;                 /* the one that a converted file was made by, or NULL */
    bool lines_are_documents;
    int64_t blank_lines; /* that became empty rows */

    bool refused_negative; /* set by shard_add on the rank where it failed for that reason */
} shard;

/* Checks the offsets, indices and values of a piece, and takes it over even if it fails. Local and
 * thread-safe. If a rank's only piece holds all its rows, its arrays become the row block. */
bool shard_add(shard *s, piece *p, parnmf_error *error);

void piece_free(piece *p);

/* How many threads repay their start on a pass over so many entries. */
static inline int threads_for(int64_t entries, int threads) {
    return (int)min64(threads, 1 + entries / (1 << 16));
}

typedef struct {
    const char *name;                          /* as --from takes it */
    const char *title;                         /* as `info` shows it */
    const char *samples;                       /* what in the file becomes a row: "cells (obs)" */
    bool is_raw_text;                          /* it gets the preset of prepare_options_for_text */
    bool (*recognizes)(const file_head *head); /* local */
    /* Collective over s->comm. The caller agrees afterwards, so a last local failure may stand. */
    bool (*read)(shard *s, parnmf_error *error);
    /* Local, on MPI_COMM_SELF; NULL if the format has no such header. Sets the shard's shape, and
     * returns the count of entries that the file states; 0 if it states none or is faulty. */
    int64_t (*read_size)(shard *s, parnmf_error *error);
} matrix_format;

extern const matrix_format tenx_h5_format, h5ad_format, npz_format, tenx_folder_format,
    matrix_market_format, jsonl_format, uci_format, svmlight_format, csv_format, triplets_format,
    table_format, text_csv_format, text_folder_format, text_format, arrays_format, texts_format;
