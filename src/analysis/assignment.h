#pragma once

#include "base/error.h"

/* Pairs each row of a k x k table of finite similarities with a column of its own, so that their
 * sum is greatest. It takes k^3 steps at worst. */
bool best_assignment(int k, const double *similarity, int *column_of_row, parnmf_error *error);
