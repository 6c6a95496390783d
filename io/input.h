/* The one way in: any supported files, as a checked row block with its names. */
#pragma once

#include "base/names.h"
#include "dist/row_block.h"

#include <jansson.h>

/* {0} reads a file as it is. */
typedef struct {
    const char *format; /* NULL: tell from the file */
} input_options;

typedef struct {
    row_block block;        /* every value is finite and positive */
    bool has_row_names;     /* the same on every rank */
    name_list row_names;    /* of this rank's rows */
    name_list column_names; /* all of them on every rank, or none */
    json_t *recipe;         /* how the matrix was read and prepared; a model stores it as text */
    double *column_weights; /* the recipe's weight for each column, on every rank, or NULL */
} dataset;

/* Collective. Reads the shards as one matrix and prepares it as the options say. */
bool input_read(MPI_Comm comm, int threads, int count, char *const *paths,
                const input_options *options, dataset *data, parnmf_error *error);

/* Collective. Reads new rows into the columns of a model, by its recipe. Of `trained` it uses
 * block.cols, column_names, recipe and column_weights. Counts the model's columns that it found. */
bool input_read_like(MPI_Comm comm, int threads, int count, char *const *paths,
                     const input_options *options, const dataset *trained, dataset *data,
                     int64_t *matched_columns, parnmf_error *error);

/* Accepts {0}. */
void dataset_free(dataset *data);
