/* How far the restarts at one k agree, and the components that they agree on. */
#pragma once

#include "analysis/sweep_fit.h"
#include "analysis/sweep_summary.h"

/* Collective. The `count` runs hold the same columns, which tile H over the ranks. Fills all of
 * the summary but its held-out figures, and this rank's columns of the consensus components, k x
 * columns.count: the median of the runs that found each component, scaled to sum 1. */
bool summarize_restarts(MPI_Comm comm, int threads, int k, int count, const restart_record *runs,
                        k_summary *summary, float *consensus, parnmf_error *error);
