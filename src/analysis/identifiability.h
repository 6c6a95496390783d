/* Whether a model's product W H pins down its factors.
 *
 * Any other factorization of W H with k components is (W Q, Q^-1 H). If each component has a
 * document of its own, Q cannot have a negative entry; if each has a term of its own, neither can
 * Q^-1; and only scalings and reorderings satisfy both. The test is sufficient, not necessary. It
 * speaks of this product alone: where W H is not X, another start may find another product. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

/* A document or term is a component's own if the other components hold at most OWN_TOLERANCE of its
 * weight, and if it has OWN_LEAST_WEIGHT of the component's heaviest, so that rounding noise proves
 * nothing. */
#define OWN_TOLERANCE 0.01
#define OWN_LEAST_WEIGHT 0.01

/* One component's search among documents, or among terms. A search is k of these, zeroed. */
typedef struct {
    double heaviest;   /* the component's largest weight so far */
    double own_weight; /* its largest weight in a row that it has to itself */
    int64_t own_row;
} anchor_search;

/* Looks at rows of W, or columns of H, as runs of k numbers. Each row of H must sum to 1: that is
 * the scale on which the tolerance bounds how far the components can move. */
void anchor_search_add(anchor_search *search, int k, range rows, const double *values);

/* Collective. Gives every rank the join of all ranks' searches. */
bool anchor_search_share(MPI_Comm comm, anchor_search *search, int k, parnmf_error *error);

/* The component's own row, or -1. */
int64_t anchor_row(const anchor_search *component);

/* True if every component has a document and a term of its own. False proves nothing. */
bool components_are_unique(const anchor_search *documents, const anchor_search *terms, int k);
