/* The one way in: files, a matrix in memory or texts, as a checked row block with its names. */
#pragma once

#include "base/names.h"
#include "io/reading/prepare.h"
#include "io/reading/row_details.h"
#include "sparse/row_block.h"

#include <jansson.h>

/* Answers to what a file may leave open. The first of each means: tell from the file. */
typedef enum { BASE_AUTO, BASE_ZERO, BASE_ONE, BASE_NAMES } index_base;
typedef enum { ANSWER_AUTO, ANSWER_YES, ANSWER_NO } answer;
typedef enum { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA } decimal_mark;

typedef struct {
    int64_t rows, cols, entries;
} stored_size;

/* Each rank's memory, for a task that can take the rows from the disk. They are held only if there
 * is room for two copies of the entries, and for the task's own bytes for each row. */
typedef struct {
    int64_t bytes; /* 0: hold the rows in any case */
    int64_t row_bytes;
    const char *folder; /* for the rows; NULL: $TMPDIR */
} memory_room;

/* How many entries such a task should take at a time. */
int64_t room_step_entries(int64_t bytes);

/* {0} reads a file as it is. */
typedef struct {
    const char *format;     /* NULL: tell from the file */
    bool transpose;         /* each shard, before they are stacked */
    const char *layer;      /* of an h5ad file, or "raw"; the genome of a 10x file */
    const char *vocab;      /* a file that names the columns */
    const char *row_names;  /* a file that names the rows */
    const char *text_field; /* of JSON Lines or CSV: the document */
    const char *id_field;   /* its name */
    const char *pipe_name;  /* if the file is a copy of that pipe */

    parnmf_missing missing;
    bool missing_is_given; /* if not, new rows take a model's */

    index_base index_base;
    answer header, name_column;
    decimal_mark decimal;
    char delimiter;      /* 0: tell from the file */
    const char *columns; /* the roles of a CSV file's columns, as "name:1,skip:2-6" */
    const char *triplet; /* the fields that hold row, column and value, as "cell,gene,count" */

    bool columns_are_known; /* a model or a fingerprint will show up a column of labels */
    const char *expected;   /* what to say of a CSV field that is no number, in place of advice */

    prepare_options prepare;
    detail_options details; /* only for a row_stream, whose row names then carry them */

    bool no_transpose; /* whatever a model's recipe says */

    /* For an update: terms that the model lacks join it, after it has learnt from so many rows. */
    bool adds_terms;
    double earlier_rows;

    memory_room room; /* if it is set, check_size is not */

    /* Collective, or NULL. Called before any entry is read, with the stacked size of those files
     * whose headers state one, if there are any. A failure ends the reading. */
    bool (*check_size)(stored_size size, void *context, parnmf_error *error);
    void *check_context;

    /* Local, or NULL. Asked now and then on the calling thread; true ends the reading. */
    bool (*should_stop)(const void *context);
    const void *stop_context;

    /* Taken from a model's recipe, and so not applied again to a file from `convert`. */
    bool inherited_transpose, inherited_layer;
    bool model_turned_back; /* the model's --transpose undid that of `convert` */
} input_options;

typedef struct row_store row_store;

typedef struct {
    row_block block;        /* every value is finite and positive, or as csr.h says */
    bool borrowed;          /* on this rank, the block points into the caller's CSR arrays */
    row_store *store;       /* the block's source, if the rows are on the disk */
    bool has_row_names;     /* the same on every rank */
    name_list row_names;    /* of this rank's rows */
    name_list column_names; /* all of them on every rank, or none */
    name_list column_ids;   /* their gene IDs, likewise */
    json_t *recipe;         /* how the matrix was read and prepared; a model stores it as text */
    double *column_weights; /* the recipe's weight for each column, on every rank, or NULL */
    bool is_raw_text;       /* it was read from that, and not from a matrix */
    int64_t emptied_rows;   /* over all ranks: those whose every entry the preparation dropped */
    bool *lacking_columns;  /* if it was read for a model: those that it lacks; NULL if none */
    name_list notes;        /* what the user should be told about the reading */

    /* For marker scores, or empty: this rank's rows before genes were chosen and scaled, and the
     * names of all genes. */
    csr counts;
    name_list genes;
} dataset;

/* Collective. Reads the input as one matrix and prepares it as the options say. */
bool input_read(MPI_Comm comm, int threads, const parnmf_input *input, const input_options *options,
                dataset *data, parnmf_error *error);

/* Collective. Reads new rows into the columns of a model, by its recipe. Of `trained` it uses
 * block.cols, column_names, column_ids, recipe and column_weights. Counts the model's columns that
 * it found. */
bool input_read_like(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, const dataset *trained, dataset *data,
                     int64_t *matched_columns, parnmf_error *error);

/* Accepts {0}. */
void dataset_free(dataset *data);
