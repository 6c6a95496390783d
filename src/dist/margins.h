/* Sums over the rows of X, its columns, or all of it. */
#pragma once

#include "dist/layout.h"

/* Collective. Sets matrix->sum and matrix->squares. */
void sum_values(dist_matrix *matrix);

/* Collective. For each local row (or column), the sum of all its values, or of their squares, in a
 * new array. NULL on failure. */
double *margin_sums(const dist_matrix *matrix, parnmf_factor side, bool squared,
                    parnmf_error *error);

/* Collective. The KL divergence of X from its row sums times its column sums over its total. */
bool independence_divergence(const dist_matrix *matrix, double *divergence, parnmf_error *error);
