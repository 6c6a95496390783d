#pragma once

#include "dist/grid.h"

/* What a fit needs, predicted from counts alone. */
typedef struct {
    double layout_bytes; /* a rank's peak in dist_matrix_create, beside its row block */
    double fit_bytes;    /* a rank's peak afterwards, the row block having been consumed */
    double state_bytes;  /* the whole solver_state, over all ranks */
    double bytes_sent_per_iteration;
} fit_footprint;

/* A rank's peak in a fit that streams X. `filled_cols` are those that have entries. */
double streamed_footprint(int64_t cols, int64_t filled_cols, int64_t step_entries,
                          const parnmf_options *options);

/* options->threads must be the true number. */
fit_footprint solver_footprint(int64_t rows, int64_t cols, int64_t entries, const grid_plan *grid,
                               const parnmf_options *options);
