/* A model from a sweep's consensus components: W is solved for them, and they are ordered by it. */
#pragma once

#include "base/integers.h"
#include "base/sweep_summary.h"
#include "solver/transform.h"

typedef struct {
    int k;
    range columns;                  /* this rank's */
    double *h;                      /* runs of k numbers */
    double *penalty;                /* the k linear, then the k quadratic coefficients */
    component_stability *stability; /* k */
    double *w;                      /* of this rank's rows of X */
    transform_summary fit;
} consensus_model;

/* Collective. Reads the options loss, precision and threads. On success, the caller frees the
 * model's four arrays. */
bool consensus_refit(const row_block *x, const parnmf_options *options, const k_summary *at,
                     range columns, consensus_model *model, parnmf_error *error);
