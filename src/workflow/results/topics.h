/* Topics as one JSON object, from which the table, the report and the exported lists are made.
 * docs/results.md gives its fields. */
#pragma once

#include "base/sweep_summary.h"
#include "workflow/model.h"

enum { DEFAULT_TOP = 10 };

/* The lengths of each topic's lists: "terms", "specific_terms" and "documents". */
typedef struct {
    int terms, specific_terms, documents;
} list_lengths;

/* Collective. Coherence is measured in the corpus, unless that is NULL. The names in the object are
 * right on the first rank alone. NULL on all ranks on failure. */
json_t *describe_model_topics(parnmf_job *job, parnmf_model *model, list_lengths lengths,
                              const parnmf_input *corpus);

/* Collective. The same for components that have no W, such as a sweep's. */
json_t *describe_components(parnmf_job *job, factor_source components,
                            const component_stability *stability, const name_list *column_names,
                            list_lengths lengths);
