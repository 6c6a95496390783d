/* Topic coherence: do a topic's top terms occur in the same documents? */
#pragma once

#include "analysis/top_k.h"
#include "sparse/row_block.h"

enum { COHERENCE_TERMS = 10 };

/* Collective. For each component, the mean over pairs of its first COHERENCE_TERMS terms of the
 * normalized pointwise mutual information, log(P(a, b) / (P(a) P(b))) / -log P(a, b), where P is a
 * share of X's rows: -1 is never together, 0 is chance, 1 is always together. A term that is in no
 * row is left out, and a component that has no pair left gets NaN. */
bool coherence_measure(const row_block *x, int threads, const top_k *terms, double *coherence,
                       parnmf_error *error);
