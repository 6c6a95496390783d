/* The lines (rows or columns) of X with the most energy, and their inner products. On text a few
 * hundred columns hold the outline of every topic. All calls are collective. */
#pragma once

#include "dist/layout.h"

typedef struct {
    parnmf_factor side;
    int count;
    int32_t *places; /* each line's local index, or -1; heaviest first, on every rank */
    double share;    /* of |X|^2 that they hold */
} candidates;

/* The key settles ties. */
bool candidates_find(candidates *heavy, const dist_matrix *matrix, parnmf_factor side, int most,
                     uint64_t key, parnmf_error *error);
void candidates_free(candidates *heavy);

/* A new count x count array. Where it would cost more than a few passes over X, it is an unbiased
 * estimate from a sample, which the key chooses. */
double *candidates_gram(const candidates *heavy, const dist_matrix *matrix, uint64_t key,
                        parnmf_error *error);

/* Local. How many such arrays it sums into, one for each thread that it uses. */
int heavy_gram_copies(int64_t count, int threads);
