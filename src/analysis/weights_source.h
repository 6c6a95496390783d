/* W under fixed components, solved in batches as it is written, so no rank holds it all. */
#pragma once

#include "comm/factor_scan.h"
#include "solver/transform.h"

/* Set the first three members and zero the rest. */
typedef struct {
    const row_block *x;
    const parnmf_parts *components;
    const parnmf_options *options;
    transform_summary summary; /* of the rows solved so far */
    double seconds;            /* of solving them */
    int64_t steps;
    range batch;
    double *weights;
} weights_solver;

factor_source source_by_solving(weights_solver *solver);
void weights_solver_free(weights_solver *solver);
