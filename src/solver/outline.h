#pragma once

#include "base/error.h"

/* Finds k non-negative parts over n columns, from the columns' Gram matrix alone. `parts` takes k
 * rows of n; those beyond the matrix's rank are zero. The key settles near ties. Local. */
bool outline_parts(const double *gram, int n, int k, uint64_t key, double *parts,
                   parnmf_error *error);
