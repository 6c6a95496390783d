#pragma once

#include <stdint.h>

/* The parts of a product W H, known by H and by two Gram matrices. Rows lie `stride` apart. */
typedef struct {
    int count, n, stride;
    double *parts;           /* H': n rows */
    double *w_gram, *h_gram; /* W'W and HH': count rows */
} part_set;

/* Merges parts two at a time until k are left, which come first in all three arrays; the rest
 * become zero. The key settles near ties. */
void merge_parts(part_set set, int k, uint64_t key);
