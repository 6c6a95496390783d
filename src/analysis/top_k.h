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
    top_entry *entries; /* for each component, a heap with its worst top_entry first, until it is
                           finished */
    double *bars;       /* for each component, a score below which an offer is in vain */
} top_k;

bool top_k_create(top_k *board, int k, int places, parnmf_error *error);
void top_k_free(top_k *board);

void top_k_offer(top_k *board, int component, top_entry candidate);

/* Collective. Joins all ranks' boards, on every rank, and puts each component's best top_entry
 * first. */
bool top_k_finish(MPI_Comm comm, top_k *board, parnmf_error *error);

static inline top_entry *top_k_list(const top_k *board, int component) {
    return board->entries + (int64_t)component * board->places;
}

/* Of a finished board: the places that a component has filled, up to `most`. */
int top_k_length(const top_k *board, int component, int most);
