/* What a reader wants to know of each part, from one pass over W and one over H. */
#pragma once

#include "analysis/factor_scan.h"
#include "analysis/identifiability.h"
#include "analysis/leaderboard.h"

/* Two parts are near-duplicates if the cosine of their rows of H is this or more. */
#define DUPLICATE_COSINE 0.9

/* How long each part's lists are. */
typedef struct {
    int heavy_terms, specific_terms, documents;
    const double *shares; /* for a W with no rows */
} topic_request;

typedef struct {
    int part; /* -1 if no other part shares a term with it */
    double cosine;
} nearest_part;

/* The same on every rank. A leader's weight is its entry of W or H, and its share is the part's
 * share of that row or column of W H. */
typedef struct {
    int k;
    double *shares; /* of the total weight in W */
    leaderboard documents, heavy_terms;
    leaderboard specific_terms; /* by h log(h / the term's weight in the whole corpus) */
    witness *own_documents, *own_terms;
    nearest_part *nearest;
} topic_summary;

/* Collective. The factors go by parnmf_factor, and the parts sum to 1. */
bool topics_summarize(const factor_source factors[2], const topic_request *request,
                      topic_summary *summary, parnmf_error *error);

/* Accepts {0}. */
void topic_summary_free(topic_summary *summary);
