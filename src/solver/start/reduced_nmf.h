#pragma once

#include "base/error.h"

/* Finds k non-negative components over n columns, from the columns' Gram matrix alone. `components`
 * takes k numbers for each column; components beyond the matrix's rank are zero. The key settles
 * near ties. Local. */
bool outline_components(const double *gram, int n, int k, uint64_t key, int threads,
                        double *components, parnmf_error *error);
