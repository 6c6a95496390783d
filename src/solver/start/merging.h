#pragma once

#include <stdint.h>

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
} component_set;

/* Merges components two at a time until k are left, which come first in all three arrays; the rest
 * become zero. The key settles near ties. */
void merge_components(component_set set, int k, uint64_t key);
