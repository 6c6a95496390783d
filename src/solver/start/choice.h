#pragma once

#include "base/error.h"

/* From the Gram matrix of n columns, picks greedily up to `most` that best explain all of them, and
 * returns how many: fewer if that is the matrix's rank. The key settles near ties. */
int choose_anchors(const double *gram, int n, int most, uint64_t key, int *anchors,
                   parnmf_error *error);
