/* The topics' prevalence by each field of the option `group_by`. */
#pragma once

#include "io/reading/spill_buffer.h"
#include "workflow/results/normalized.h"

/* Collective. A new array with an object for each field, whose members docs/results.md gives; NULL
 * on failure. `runs` are the names of the model's own rows, with their details. */
json_t *prevalence_by_groups(parnmf_job *job, const normalized_model *model, spill_buffer *runs);
