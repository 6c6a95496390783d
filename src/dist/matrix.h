/* X laid out on a grid of ranks, ready for products with either factor. Every function here is
 * collective. One layout serves any number of fits, at any k. */
#pragma once

#include "sparse/row_block.h"

typedef struct dist_matrix dist_matrix;

/* Reads the options precision, threads, grid_rows and grid_cols. With `consume` it frees the
 * block's arrays as early as it can, which lowers the peak of memory. NULL on failure. */
dist_matrix *dist_matrix_create(row_block *block, bool consume, const parnmf_options *options,
                                parnmf_error *error);
void dist_matrix_destroy(dist_matrix **matrix);
