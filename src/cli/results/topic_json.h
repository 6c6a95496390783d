/* Topics as one JSON object, from which the table, the report and the exported lists are made.
 * docs/results.md gives its fields. */
#pragma once

#include "analysis/sweep_summary.h"
#include "analysis/topics.h"
#include "cli/session.h"
#include "io/stored/model_scan.h"

/* The lengths of each topic's lists: "terms", "specific_terms" and "documents". */
typedef struct {
    int terms, specific_terms, documents;
} list_lengths;

/* Collective. Coherence is measured in the session's operands after the first, if it has any. The
 * object is whole on the first rank alone; NULL on all ranks on failure. */
json_t *describe_model_topics(session *s, const scanned_model *model, list_lengths lengths,
                              const input_options *reading);

/* Collective. The same for components that have no W, such as a sweep's. */
json_t *describe_components(session *s, factor_source components,
                            const component_stability *stability, const name_list *column_names,
                            list_lengths lengths);
