#pragma once

#include <stdint.h>

/* A background, such as common words, is like no other component, so merging it is dear. But its
 * weights may be a sum of the others', and then each of them can take its share of it. */
typedef struct {
    double *w_gram, *h_gram; /* by which that is judged: the set's own, or those of weighted rows */
    double *shares;          /* result, for each of the k: zeros, unless a background is shared */
} background_sharing;

/* The components of a product W H, known by H and by two Gram matrices. Rows lie `stride` apart. */
typedef struct {
    int count, n, stride;
    double *components;      /* H': n rows */
    double *w_gram, *h_gram; /* W'W and HH': count rows */
    /* Results, unless NULL, for each of the `count`: the component that it ends in, and by what its
     * column of W and its row of H are multiplied there. */
    int *targets;
    double *w_shares, *h_shares;
    int known; /* so many, from the first on, keep their places and their rows of H */
    background_sharing background; /* unless {0}; it needs `targets` */
} component_set;

/* Merges components two at a time until k are left, which come first in all three arrays; the rest
 * become zero. The key settles near ties. If it loses less than the last merger would, a background
 * is shared instead: it has the target k, and the arrays are left at k + 1 components. */
void merge_components(component_set set, int k, uint64_t key);
