/* A model from a sweep's consensus components: W is solved for them, and they are ordered by it. */
#pragma once

#include "analysis/sweep_summary.h"
#include "base/integers.h"
#include "solver/transform.h"

/* The caller fills all but `w` and `fit`, with arrays that consensus_free releases. */
typedef struct {
    int k;
    range columns;                  /* this rank's */
    double *h;                      /* runs of k numbers */
    double *penalty;                /* the k linear, then the k quadratic coefficients */
    component_stability *stability; /* k */
    double *w;                      /* of this rank's rows of X */
    transform_summary fit;
} consensus_model;

/* Collective. Reads the options loss, precision and threads. */
bool consensus_refit(const row_block *x, const parnmf_options *options, consensus_model *model,
                     parnmf_error *error);

/* Accepts {0}. */
void consensus_free(consensus_model *model);
