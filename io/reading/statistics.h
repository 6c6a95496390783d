/* What `info` counts in a matrix, a run of whole, canonical rows at a time. */
#pragma once

#include "io/reading/prepare.h"
#include "sparse/histogram.h"

/* {0} is empty. */
typedef struct matrix_statistics {
    int64_t entries, negatives;
    int64_t zeros;                /* among the entries; see csr.h */
    int64_t filled_rows;          /* those with an entry */
    double sum, least, greatest;  /* of the entries */
    bool fractional;              /* some entry is no whole number */
    bool wide;                    /* some entry is held in double precision */
    length_histogram row_lengths; /* of the filled rows */
    column_counts columns;        /* only `documents` is summed over the ranks */
} matrix_statistics;

bool statistics_add(matrix_statistics *statistics, const csr *rows, parnmf_error *error);

/* Collective, once every rank has counted some rows, even none. Gives all ranks the totals. */
void statistics_finish(MPI_Comm comm, matrix_statistics *statistics);

void statistics_free(matrix_statistics *statistics);
