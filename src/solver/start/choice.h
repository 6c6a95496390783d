#pragma once

#include "base/error.h"
#include "base/integers.h"

/* The Gram matrix of n columns. Every rank has all of it, and does the work of its own rows. */
typedef struct {
    MPI_Comm comm;
    int threads;
    int n;
    const double *values;
    range own;
} shared_gram;

/* Collective. Picks greedily up to `most` of the columns that best explain all of them, and returns
 * how many: fewer if that is the matrix's rank, and 0 on failure. The key settles near ties. */
int choose_anchors(const shared_gram *gram, int most, uint64_t key, int *anchors,
                   parnmf_error *error);
