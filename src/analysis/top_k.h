/* For each of k components, the best few of a stream of rows. The order in which they come, and so
 * the number of ranks, does not change the result. */
#pragma once

#include "base/error.h"

typedef struct {
    double score; /* ties go to the greater weight, then to the earlier row */
    double weight;
    double share; /* the component's share of this row */
    int64_t row;  /* -1: an empty place */
} top_entry;

typedef struct {
    int k, places;
    top_entry *entries; /* for each component a heap, worst entry first, until top_k_finish */
    double *thresholds; /* for each component, a score below which no candidate can enter */
} top_k;

bool top_k_create(top_k *top, int k, int places, parnmf_error *error);
void top_k_free(top_k *top);

void top_k_offer(top_k *top, int component, top_entry candidate);

/* Collective. Joins all ranks' heaps on every rank, and sorts each with the best entry first. */
bool top_k_finish(MPI_Comm comm, top_k *top, parnmf_error *error);

static inline top_entry *top_k_list(const top_k *top, int component) {
    return top->entries + (int64_t)component * top->places;
}

/* Once it is finished: the places that a component has filled, up to `most`. */
int top_k_length(const top_k *top, int component, int most);
