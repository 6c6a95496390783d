/* What a new row pays under a model, as one array: the k linear and the k quadratic coefficients of
 * parnmf_parts, and then its prior. That is all zeros unless X had unknown cells. */
#pragma once

#include <parnmf/parnmf.h>
#include <stddef.h>

static inline int64_t prior_size(int k) {
    return (int64_t)k + 3;
}

static inline int64_t prior_place(int k) {
    return 2 * (int64_t)k;
}

static inline int64_t penalty_size(int k) {
    return prior_place(k) + prior_size(k);
}

/* NULL if it has none, or is NULL itself. */
static inline const double *prior_in(const double *penalty, int k) {
    for (int64_t i = prior_place(k); penalty && i < penalty_size(k); i++)
        if (penalty[i] != 0)
            return penalty + prior_place(k);
    return NULL;
}

static inline parnmf_parts parts_with_penalty(int k, parnmf_loss loss, parnmf_slab h,
                                              const double *penalty) {
    return (parnmf_parts){k, loss, h, penalty, penalty ? penalty + k : NULL, prior_in(penalty, k)};
}
