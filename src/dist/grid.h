/* The choice of the R x C grid of ranks, from the expected number of touched factor rows. */
#pragma once

#include "sparse/histogram.h"
#include "sparse/row_block.h"

/* Rows of one factor that a rank holds, on average: those it owns, and copies of others'. */
typedef struct {
    double owned, ghosts;
} factor_share;

typedef struct {
    int rows, cols;
    factor_share share[2]; /* by parnmf_factor */
    double rows_sent;      /* factor rows that a rank sends in an iteration */
} grid_plan;

/* `histogram` has X's rows, then its columns. Neither call communicates. */
grid_plan grid_evaluate(const length_histogram histogram[2], int grid_rows, int grid_cols);
grid_plan grid_choose(const length_histogram histogram[2], int ranks);
