#pragma once

#include "base/error.h"

/* Finds k non-negative parts over n columns, from the columns' Gram matrix alone. `parts` takes k
 * numbers for each column; parts beyond the matrix's rank are zero. The key settles near ties.
 * Local. */
bool outline_parts(const double *gram, int n, int k, uint64_t key, int threads, double *parts,
                   parnmf_error *error);
