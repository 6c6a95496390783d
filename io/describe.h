/* What `info` says of a matrix. */
#pragma once

#include "io/reading/row_stream.h"

enum { COMMONEST_COLUMNS = 10 };

/* {0} may be freed. */
typedef struct {
    row_stream stream; /* its batches are used up; it still knows the shape, names and notes */
    matrix_statistics statistics;
    int64_t empty_columns;
    int64_t commonest[COMMONEST_COLUMNS]; /* the columns that are in the most rows */
    int commonest_count;
} matrix_description;

/* Collective. Streams the matrix, which may have negative values, through a buffer; entries that
 * must be sorted and do not fit it wait in $TMPDIR. */
bool matrix_describe(MPI_Comm comm, int threads, const parnmf_input *input,
                     const input_options *options, int64_t buffer_bytes, matrix_description *d,
                     parnmf_error *error);

void matrix_description_free(matrix_description *d);
