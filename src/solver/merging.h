#pragma once

#include <stdint.h>

/* The parts of a product W H, known by H and by two Gram matrices. */
typedef struct {
    int count, n;
    double *parts;           /* H: count rows of n */
    double *w_gram, *h_gram; /* W'W and HH': count x count */
} part_set;

/* Merges parts two at a time until k are left, which become the first rows of `parts`. Overwrites
 * the Gram matrices. The key settles near ties. */
void merge_parts(part_set set, int k, uint64_t key);
