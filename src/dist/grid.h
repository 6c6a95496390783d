/* The choice of the R x C grid of ranks, from the expected number of touched factor rows. */
#pragma once

#include "dist/row_block.h"

enum { CENSUS_BINS = 256, CENSUS_NUMBERS = 2 * CENSUS_BINS };

/* A histogram of the lengths (non-zeros) of X's rows, or of its columns. Sums over ranks. */
typedef struct {
    double lines[CENSUS_BINS];
    double entries[CENSUS_BINS];
} length_census;

/* Exact for short lengths, then eight bins to an octave. */
int census_bin(int64_t length);
void census_add(length_census *census, int64_t length);

/* Rows of one factor that a rank holds, on average: those it owns, and copies of others'. */
typedef struct {
    double owned, ghosts;
} factor_share;

typedef struct {
    int rows, cols;
    factor_share share[2]; /* by parnmf_factor */
    double rows_sent;      /* factor rows that a rank sends in an iteration */
} grid_plan;

/* `census` is indexed by parnmf_factor: X's rows, then its columns. Neither call communicates. */
grid_plan grid_evaluate(const length_census census[2], int grid_rows, int grid_cols);
grid_plan grid_choose(const length_census census[2], int ranks);
