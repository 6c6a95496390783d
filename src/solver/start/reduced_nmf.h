#pragma once

#include "dist/layout.h"

/* Collective. Finds k non-negative components over n columns, from the columns' Gram matrix alone.
 * Returns a new array of k numbers for each column, or NULL. Components beyond the matrix's rank
 * are zero. The key settles near ties. */
double *reduced_nmf(const dist_matrix *matrix, const double *gram, int n, int k, uint64_t key,
                    parnmf_error *error);
