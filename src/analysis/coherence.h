/* Topic coherence: do a topic's top terms occur in the same documents? */
#pragma once

#include "analysis/top_k.h"
#include "sparse/csr.h"

enum { COHERENCE_TERMS = 10 };

/* A new array of counts, all 0, for k components. */
int64_t *coherence_counts_create(int k, parnmf_error *error);

/* Local. Counts some rows of X: which of each component's first COHERENCE_TERMS terms they hold. */
bool coherence_count(const csr *rows, int threads, const top_k *terms, int64_t *counts,
                     parnmf_error *error);

/* Collective. For each component, the mean over pairs of those terms of the normalized pointwise
 * mutual information, log(P(a, b) / (P(a) P(b))) / -log P(a, b), where P is a share of X's rows: -1
 * is never together, 0 is chance, 1 is always together. A term that is in no row is left out, and a
 * component that has no pair left gets NaN. */
void coherence_finish(MPI_Comm comm, int k, int64_t *counts, double *coherence);
