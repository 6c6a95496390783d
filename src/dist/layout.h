/* The inside of a dist_matrix, for the layers that compute with it. */
#pragma once

#include "base/memory.h"
#include "dist/axis.h"
#include "dist/matrix.h"

struct dist_matrix {
    MPI_Comm comm;
    parnmf_precision precision;
    int threads;
    int grid_rows, grid_cols;
    bool all_columns;       /* the empty ones too; see needs_all_columns */
    parnmf_missing missing; /* as in csr.h. If set, empty rows and columns are laid out too. */
    double known_cells;     /* of X */
    int64_t entries;        /* over all ranks */
    double unit;            /* a power of two: X is the stored values times this */
    double sum, squares;    /* of all stored values */
    axis axes[2];           /* by parnmf_factor */
    double seconds;         /* that the layout took */

    bool is_sample; /* of a streamed X, and so drawn to fill the memory */

    /* Of a streamed X (streamed.h): its rows, and what independence_divergence gives. */
    const row_block *streamed;
    double divergence;
};

/* A fixed component has weight even where X has none, and the loss must count that. */
static inline bool needs_all_columns(const parnmf_options *options) {
    return options->known && options->known->fixed > 0;
}

/* return_freed_memory, between the stages of a fit. */
static inline void trim_heap(const dist_matrix *matrix) {
    return_freed_memory(matrix->is_sample ? LARGE_ENTRIES : matrix->entries);
}

/* Collective. A matrix with the block's shape and the options' settings, and empty axes. */
dist_matrix *dist_matrix_begin(const row_block *block, const parnmf_options *options,
                               parnmf_error *error);

/* Local. Gives a block that is mostly full its dense copies. Does nothing after a failure. */
void dist_matrix_add_dense(dist_matrix *matrix, parnmf_error *error);

/* Collective. The square root of each entry, on the same axes, which it borrows. Release it with
 * dist_matrix_drop_entries, even after a failure. */
bool dist_matrix_root(const dist_matrix *matrix, dist_matrix *root, parnmf_error *error);

/* Frees X's entries but keeps the axes, so that factors can still be read. */
void dist_matrix_drop_entries(dist_matrix *matrix);

static inline parnmf_factor other_factor(parnmf_factor side) {
    return side == PARNMF_W ? PARNMF_H : PARNMF_W;
}

/* The size of an entry, weighted by size: what gives a pure number the units of X. */
static inline double typical_value(const dist_matrix *matrix) {
    return matrix->squares / matrix->sum;
}

/* Over the rows and columns that have entries, or else over the known cells. */
static inline double mean_value(const dist_matrix *matrix) {
    if (matrix->missing)
        return matrix->sum / matrix->known_cells;
    return matrix->sum / (double)matrix->axes[PARNMF_W].nonempty /
           (double)matrix->axes[PARNMF_H].nonempty;
}
