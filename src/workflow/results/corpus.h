/* What a corpus adds to a model. It is read once, a batch of rows at a time. */
#pragma once

#include "analysis/topics.h"
#include "workflow/results/normalized.h"

/* A member is NULL if it was not asked for, or if the corpus cannot give it. */
typedef struct {
    double *coherence;  /* of each topic */
    json_t *texts;      /* the start of each top document's text, under the number of its row */
    json_t *prevalence; /* see groups.h */
} corpus_facts;

/* Collective. Without a corpus, it reads the
 * model's own files if `group_by` needs them, and otherwise nothing. */
bool read_corpus(parnmf_job *job, const normalized_model *model, const parnmf_input *corpus,
                 const topic_summary *summary, corpus_facts *facts);

/* Collective. The same for the prevalence alone, which is new; NULL if there is none. */
json_t *read_prevalence(parnmf_job *job, const normalized_model *model, const parnmf_input *corpus);

/* NULL if it is not known. */
json_t *corpus_text(const corpus_facts *facts, int64_t row);

void corpus_facts_free(corpus_facts *facts);
