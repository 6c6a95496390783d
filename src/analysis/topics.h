/* What a reader wants to know of each component, from one pass over W and one over H. */
#pragma once

#include "analysis/identifiability.h"
#include "analysis/top_k.h"
#include "comm/factor_scan.h"

/* Two components are near-duplicates if the cosine of their rows of H is this or more. */
#define DUPLICATE_COSINE 0.9

/* How long each component's lists are. */
typedef struct {
    int heavy_terms, specific_terms, documents;
    const double *lengths; /* of the components: see shares.h */
    const double *masses;  /* for a W with no rows */
} topic_request;

typedef struct {
    int component; /* -1 if no other component shares a term with it */
    double cosine;
} nearest_component;

/* The same on every rank. An entry's weight is its entry of W or H, and its share is the
 * component's share of that document, or of that column of W H. */
typedef struct {
    int k;
    double total;   /* the sum of W */
    double *masses; /* each component's part of that */
    double *shares; /* as in shares.h */
    top_k documents, heavy_terms;
    top_k specific_terms; /* by h log(h / the term's weight in the whole corpus) */
    anchor_search *own_documents, *own_terms;
    nearest_component *nearest;
} topic_summary;

/* Collective. The factors go by parnmf_factor, and the components sum to 1. */
bool topics_summarize(const factor_source factors[2], const topic_request *request,
                      topic_summary *summary, parnmf_error *error);

/* Accepts {0}. */
void topic_summary_free(topic_summary *summary);

/* Collective. Only the heaviest terms of the first components, with no shares. */
bool rank_terms(factor_source h, int components, int terms, top_k *best, parnmf_error *error);
