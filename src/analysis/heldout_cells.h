/* The held-out loss of a matrix with unknown cells. Some of the known cells are made unknown too,
 * and a fit of the rest must predict them. All of these are collective. */
#pragma once

#include "base/fit_records.h"
#include "solver/solver.h"
#include "sparse/row_block.h"

typedef struct {
    row_block held;        /* X's rows, with the held-out cells as their entries */
    double *units;         /* in which each of those is measured */
    heldout_loss baseline; /* of a fit with one component */
} heldout_cells;

/* Splits X's known cells, by the seed alone, into the held ones and a new block to train on. */
bool heldout_cells_split(const row_block *x, int64_t seed, heldout_cells *cells,
                         row_block *training, parnmf_error *error);

bool heldout_cells_find_baseline(heldout_cells *cells, const dist_matrix *training,
                                 const parnmf_options *fitting, parnmf_error *error);

/* Of a finished fit of the training block, with these options. */
bool heldout_cells_score(const heldout_cells *cells, const nmf_solver *solver,
                         const parnmf_options *options, heldout_loss *loss, parnmf_error *error);
