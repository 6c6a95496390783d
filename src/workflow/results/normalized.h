#pragma once

#include "workflow/model.h"

/* A model's factors with components that sum to 1, even where the stored ones do not: in a
 * checkpoint, or in another program's /W and /H. It must not be copied once it is set up. */
typedef struct {
    factor_source factors[2]; /* by parnmf_factor */
    struct scaled_factor {
        factor_source stored;
        double *scales; /* what multiplies each component */
    } scaled[2];
} normalized_model;

/* Collective. */
bool normalize_model(parnmf_job *job, const parnmf_model *model, normalized_model *normalized);
void normalized_model_free(normalized_model *normalized);
