/* A model's sums over the rows that it has learnt from, as in base/learnt_sums.h. */
#pragma once

#include "workflow/model.h"

/* Collective. A new array; NULL on failure. */
double *model_learnt(parnmf_job *job, const parnmf_model *model);
