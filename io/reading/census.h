/* What `info` counts in a matrix, a run of whole, canonical rows at a time. */
#pragma once

#include "dist/grid.h"
#include "io/reading/prepare.h"

/* {0} is empty. */
typedef struct {
    int64_t entries, negatives;
    int64_t filled_rows;         /* those with an entry */
    double sum, least, greatest; /* of the entries */
    bool fractional;             /* some entry is no whole number */
    bool wide;                   /* some entry is held in double precision */
    length_census row_lengths;   /* of the filled rows */
    column_counts columns;
} matrix_census;

bool census_count(matrix_census *census, const csr *rows, int threads, parnmf_error *error);

/* Collective, once every rank has counted some rows, even none. Gives all ranks the totals. */
void census_finish(MPI_Comm comm, matrix_census *census);

void census_free(matrix_census *census);
