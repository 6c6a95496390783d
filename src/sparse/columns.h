/* Counting, choosing and weighting the columns of a local, canonical matrix. */
#pragma once

#include "sparse/csr.h"

/* Sums over the rows that have been added. {0} is empty. */
typedef struct {
    int64_t rows, cols;
    double *documents; /* how many rows have each column */
    double *totals;
    parnmf_missing missing; /* of the rows */
    double *unknown; /* under NAN: how many rows have it as unknown, which `documents` includes */
} column_counts;

/* In how many rows a column is known, and in how many of those it is stored. */
double known_rows(const column_counts *counts, int64_t column);
double rows_with_column(const column_counts *counts, int64_t column);

/* Every matrix added has the same width. */
bool column_counts_add(column_counts *counts, const csr *rows, parnmf_error *error);
void column_counts_free(column_counts *counts);

/* Moves column j to targets[j], among `cols` new columns, or drops it if that is -1. No two columns
 * have one target. */
bool columns_move(csr *matrix, const int64_t *targets, int64_t cols, int threads,
                  parnmf_error *error);

/* Multiplies each column by its positive factor, then scales each row to length 1, in double. */
bool columns_weigh(csr *matrix, const double *factors, int threads, parnmf_error *error);
