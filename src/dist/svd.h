/* The leading singular triplets of X, by subspace iteration on the tuned sparse product. */
#pragma once

#include "dist/workspace.h"

typedef struct {
    factor_workspace workspace; /* somewhat wider than the k asked for */
    dist_factor vectors[2];     /* left and right, by parnmf_factor */
    double *sigma;              /* descending; 0 beyond the numerical rank */
    double *gram, *rotation;
} partial_svd;

/* How many vectors it iterates on, for a start or for the bound, if X is large enough. */
int svd_width(int k, bool for_bound);

/* Collective. A few rounds: good enough to start from. */
bool svd_estimate(partial_svd *svd, const dist_matrix *matrix, int k, int64_t seed,
                  parnmf_error *error);

/* Accepts {0}. */
void svd_free(partial_svd *svd);

/* Asked on every rank after each product, and gives the same answer on all. {0} never stops. */
typedef struct {
    bool (*go_on)(void *context);
    void *context;
} svd_watch;

/* Collective. The least relative error of any matrix of rank k (Eckart and Young). */
bool svd_bound(const dist_matrix *matrix, int k, svd_watch watch, double *bound, bool *converged,
               parnmf_error *error);
