/* What a model needs of the rows that it has learnt from to go on learning, as one array: their
 * number, the k sums of their W, and its Gram matrix, of which KL needs only the diagonal. W is
 * that of components which each sum to 1. */
#pragma once

#include <stdint.h>

enum { LEARNT_ROWS, LEARNT_SUMS };

static inline int64_t learnt_gram_place(int k) {
    return LEARNT_SUMS + (int64_t)k;
}

static inline int64_t learnt_size(int k) {
    return learnt_gram_place(k) + (int64_t)k * k;
}

/* As if each column of W were multiplied by its scale. */
static inline void scale_learnt(double *learnt, int k, const double *scales) {
    double *gram = learnt + learnt_gram_place(k);
    for (int64_t c = 0; c < k; c++) {
        learnt[LEARNT_SUMS + c] *= scales[c];
        for (int d = 0; d < k; d++)
            gram[c * k + d] *= scales[c] * scales[d];
    }
}
