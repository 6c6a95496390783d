/* Each component's share of a document, or of all of W.
 *
 * A share is a weight of W times its component's length, over the sum of those. Length goes by the
 * norm that suits the loss: under KL the sum of the row of H, and under Frobenius its Euclidean
 * norm. By its sum, a component that is spread thinly over many columns would take a large share,
 * though it explains little. */
#pragma once

#include "comm/factor_scan.h"

/* Adds `count` runs of k numbers to k sums. */
void add_rows(int k, int64_t count, const double *values, double *sums);

/* Collective. Turns each rank's k sums into shares of all ranks' total, and returns that. */
double sums_to_shares(MPI_Comm comm, int k, double *sums);

/* Collective. Fills in each component's sum, and its length once it is scaled to sum to 1. */
bool measure_components(factor_source h, parnmf_loss loss, double *sums, double *lengths,
                        parnmf_error *error);

/* A row of W as shares, which may take its place. False, with zeros, if it has no weight. */
bool weights_to_shares(int k, const double *weights, const double *lengths, double *shares);
