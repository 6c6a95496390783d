/* A topic's prevalence in a group of documents: the mean, over them, of its share of a document. */
#pragma once

#include <stdint.h>

/* A group's sums are 1 + 2k numbers: its count of documents, then for each topic the sum of its
 * shares, then the sums of their squares. Sums of several ranks may be added. */
static inline int64_t prevalence_sums_length(int k) {
    return 1 + 2 * (int64_t)k;
}

void prevalence_add(int k, const double *shares, double *sums);

/* All are NaN for no documents, and the standard error is for one. */
typedef struct {
    double mean, standard_error;
    double low, high; /* a 95% interval */
} prevalence;

prevalence prevalence_of(int k, const double *sums, int topic);
