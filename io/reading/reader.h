/* What a format, which is a file in formats/, must do; and the table of formats.
 *
 * A format reads one file, called a shard, on all ranks of shard->comm. Each rank hands its share
 * of the entries to shard_add in fragments, in any order and from any thread, and fills in what it
 * learns of the shape and the names. The rest is the same for all formats: see row_stream.h. */
#pragma once

#include "base/integers.h"
#include "base/name_table.h"
#include "io/input.h"
#include "io/reading/file_head.h"
#include "io/reading/number_array.h"

/* As a fragment's `first`, where the number of its first row is not known yet: its rows follow
 * those of the fragment with the next lower `order`. */
enum { IN_SEQUENCE = -1 };

/* Where entries lie uncompressed in an input file, so that they need no copy on the disk. */
typedef struct {
    char *path; /* owned; NULL if there is no such place */
    number_array indices, data;
    int64_t first; /* in those */
    int threads;
} entry_origin;

/* Some entries of a shard, compressed by rows or by columns. As in scipy, the compressed axis is
 * called major and the other minor. Minor indices may be in any order and repeat, and values may be
 * zero. */
typedef struct {
    csr matrix;       /* the entries; their transpose if `by_column` */
    bool by_column;   /* never with IN_SEQUENCE */
    int64_t first;    /* row i of `matrix` has the major index first + i... */
    int64_t *indices; /* ...or, if this is set, first + indices[i]; only then may an index recur */
    int64_t shift;    /* to be added to the minor indices */
    int64_t order;    /* with IN_SEQUENCE: unique in the shard, over all ranks */
    name_list names;  /* with IN_SEQUENCE: a name for each row, or none */
    int thread;       /* whose key tables its indices refer to, if the shard has keys */
    bool borrowed;    /* `matrix` is the caller's arrays, which are neither changed nor freed */
    bool clean;       /* set by shard_add: minor indices ascend, and all values are positive */
    entry_origin origin;
} fragment;

static inline int64_t major_index(const fragment *p, int64_t i) {
    return p->first + (p->indices ? p->indices[i] : i);
}

void fragment_free(fragment *p);

/* An axis is "keyed" if the file gives names in place of indices, as text does. It is "open" if the
 * file gives indices but states neither the axis' length nor whether they count from 0 or 1. */
typedef struct {
    /* Given to the format. */
    MPI_Comm comm;
    int threads;
    const char *path;          /* "the input" for one in memory */
    const parnmf_input *input; /* if it is in memory, or else NULL */
    const input_options *options;
    int64_t fragment_entries; /* the most that a fragment should hold, unless one row is longer */
    bool signed_values;       /* negative values pass: the matrix is only being described */
    name_table *row_keys, *column_keys; /* an empty table for each thread */

    /* Set by the format, alike on all ranks, and freed for it. Set the shape before the first
     * fragment if it is known by then. A keyed axis, and rows IN_SEQUENCE, are counted for the
     * format. */
    int64_t rows, cols;
    range own_rows;                 /* in memory: those that this rank gave */
    bool keyed_rows, keyed_columns; /* indices refer to the key tables */
    bool open_rows, open_columns;   /* indices are as written; the length is the largest plus 1 */
    bool saw_index_zero;            /* on an open axis */
    name_list column_names;         /* all of them, or none */
    feature_labels labels;          /* likewise */
    name_list row_names;            /* any run on each rank, so that in rank order they are all */
    json_t *details;                /* an object to add to; `info` shows its members */
    double *column_weights;         /* the weights that the values carry already, or NULL */
    json_t *recipe;                 /* the one that a converted file was made by, or NULL */
    bool ratings;                   /* users, items, ratings and times */
    int64_t blank_lines;            /* that became empty rows */

    bool refused_negative; /* set by shard_add on the rank where it failed for that reason */

    /* Where the fragments go, and what shard_read adds. None of it concerns the format. */
    struct spill_buffer *fragments, *name_runs;
    int64_t first_fragment, first_run;    /* where the shard begins in those two */
    struct matrix_statistics *statistics; /* unless NULL, whole rows are counted here, not kept */
    bool has_row_names, transposed;
} shard;

/* Checks the offsets, indices and values of a fragment, and takes it over even if it fails. Local
 * and thread-safe. If a rank's only fragment holds all its rows, its arrays become the row
 * block. */
bool shard_add(shard *s, fragment *p, parnmf_error *error);

/* Local. Adds the non-zeros of an array, as the rows from `first_row` on. */
bool shard_add_dense(shard *s, const parnmf_dense *x, int64_t first_row, parnmf_error *error);

/* How many threads repay their start on a pass over so many entries. */
static inline int threads_for(int64_t entries, int threads) {
    return (int)min64(threads, 1 + entries / (1 << 16));
}

typedef struct {
    const char *name;                          /* as --from takes it */
    const char *title;                         /* as `info` shows it */
    const char *samples;                       /* what in the file becomes a row: "cells (obs)" */
    bool is_raw_text;                          /* it gets the default preparation of text */
    bool has_barcodes;                         /* its rows' names recur in other samples */
    bool (*recognizes)(const file_head *head); /* local; NULL if only --from chooses it */
    /* Collective over s->comm. The caller agrees afterwards, so a last local failure may stand. */
    bool (*read)(shard *s, parnmf_error *error);
    /* Local, on MPI_COMM_SELF; NULL if the format has no such header. Sets the shard's shape, and
     * returns the count of entries that the file states; 0 if it states none or is faulty. */
    int64_t (*read_size)(shard *s, parnmf_error *error);
} matrix_format;

extern const matrix_format tenx_h5_format, h5ad_format, npz_format, tenx_folder_format,
    matrix_market_format, jsonl_format, uci_format, svmlight_format, text_csv_format, csv_format,
    triplets_format, table_format, text_folder_format, text_format, arrays_format, texts_format;

extern const matrix_format *const matrix_formats[];

/* Local. The index in that table of the format that the options name, or else of the first that
 * recognizes the input's shard at `path`; -1 on failure. */
int format_detect(const parnmf_input *input, const char *path, const input_options *options,
                  parnmf_error *error);

/* -1 if no format has that name. */
int format_named(const char *name);
