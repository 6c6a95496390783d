/* The layout of an X whose rows stay where they are, and are read anew in each pass. It has H's
 * axis, with owners and ghosts as on a grid of P x 1, but no entries and no rows of W. */
#pragma once

#include "dist/matrix.h"
#include "sparse/survey.h"

/* Collective. Borrows the block, and reads the options precision, threads and known. With
 * `all_columns`, the empty ones are laid out too. */
dist_matrix *dist_matrix_stream(const row_block *block, const row_survey *survey, bool all_columns,
                                const parnmf_options *options, parnmf_error *error);
