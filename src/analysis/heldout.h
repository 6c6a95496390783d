/* The held-out loss, by bi-cross-validation. Components are fitted without some of the rows. Each
 * of those rows then gets its weights from four fifths of its columns and must predict the other
 * fifth, zeros included, for each fifth in turn. The cost follows the held-out non-zeros. */
#pragma once

#include "analysis/heldout_cells.h"

/* A loss below this share of the values' size is only rounding. */
#define ROUNDING_LOSS 1e-12

double heldout_total(const heldout_loss *loss);

/* {0} may be freed. */
typedef struct {
    MPI_Comm comm;
    csr rows;           /* a bounded sample, less the columns that no training row has */
    double *background; /* the training rows' column sums, scaled to sum 1 */
    uint8_t *fold;      /* of each column */
    int folds;
    heldout_cells cells; /* in place of those, which all ranks have alike, if X has unknown cells */
} heldout_set;

/* How many rows of this matrix a split scores, and how many it trains on. */
int64_t heldout_row_count(const row_block *x);
int64_t training_row_count(const row_block *x);

/* Collective. Splits X's rows, by the seed alone, into the set and a new block to train on. */
bool heldout_split(const row_block *x, int64_t seed, heldout_set *set, row_block *training,
                   parnmf_error *error);

void heldout_free(heldout_set *set);

/* Collective. The loss of components that were fitted to the training rows, and that of the
 * baseline, whose one component is the background. A baseline of 0 leaves nothing to compare.
 * options->threads must be the true number. */
bool heldout_score(const heldout_set *set, const parnmf_parts *components,
                   const parnmf_options *options, heldout_loss *loss, heldout_loss *baseline,
                   parnmf_error *error);
