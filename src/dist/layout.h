/* The inside of a dist_matrix, for the layers that compute with it. */
#pragma once

#include "dist/axis.h"
#include "dist/matrix.h"

struct dist_matrix {
    MPI_Comm comm;
    parnmf_precision precision;
    int threads;
    int grid_rows, grid_cols;
    double unit;         /* a power of two: X is the stored values times this */
    double sum, squares; /* of all stored values */
    axis axes[2];        /* by parnmf_factor */
    double seconds;      /* that the layout took */
};

/* Frees X's entries but keeps the axes, so that factors can still be read. */
void dist_matrix_drop_entries(dist_matrix *matrix);

static inline parnmf_factor other_factor(parnmf_factor side) {
    return side == PARNMF_W ? PARNMF_H : PARNMF_W;
}

/* The size of an entry, weighted by size: what gives a pure number the units of X. */
static inline double typical_value(const dist_matrix *matrix) {
    return matrix->squares / matrix->sum;
}
