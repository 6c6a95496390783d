/* Each component's share of the total weight in W. */
#pragma once

#include "base/error.h"

/* Adds `count` runs of k numbers to k sums. */
void add_rows(int k, int64_t count, const double *values, double *sums);

/* Collective. Turns each rank's k sums into shares of all ranks' total, unless that is 0. */
void sums_to_shares(MPI_Comm comm, int k, double *sums);
