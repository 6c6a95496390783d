/* Topics as one JSON object, from which the table, the report and the exported lists are made.
 * docs/results.md gives its fields. */
#pragma once

#include "io/stored/sweep.h"
#include "workflow/results/normalized.h"

enum { DEFAULT_TOP = 10 };

/* The lengths of each topic's lists: "terms", "specific_terms" and "documents". */
typedef struct {
    int terms, specific_terms, documents;
} list_lengths;

/* Collective. The corpus may be NULL: see corpus.h. The names in the object are
 * right on the first rank alone. NULL on all ranks on failure. */
json_t *describe_model_topics(parnmf_job *job, parnmf_model *model, list_lengths lengths,
                              const parnmf_input *corpus);

/* Collective. The same, with nothing from a corpus. */
json_t *describe_topics_alone(parnmf_job *job, const normalized_model *model, list_lengths lengths);

/* A new object of what to call a "row", a "column" and a "component". */
json_t *nouns_json(bool single_cell);

/* Collective. The same for a sweep's components at one k, which have no W. */
json_t *describe_sweep_topics(parnmf_job *job, const sweep_contents *sweep, const k_summary *at,
                              list_lengths lengths);
