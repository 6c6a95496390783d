/* The Gram matrix of the candidates, (X S)'(X S), as a sum over the rows of X. */
#pragma once

#include "dist/candidates.h"

/* Collective. A new count x count array, or NULL. Where it would cost more than a few passes over
 * X, it is an unbiased estimate from a sample of the rows, which the key chooses. */
double *candidates_gram(const candidates *found, const dist_matrix *matrix, uint64_t key,
                        parnmf_error *error);

/* Local. How many such arrays it sums into, one for each thread that it uses. */
int gram_copies(int64_t count, int threads);
