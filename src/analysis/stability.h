/* How far the restarts at one k agree, and the components that they agree on. */
#pragma once

#include "analysis/sweep_fit.h"
#include "base/sweep_summary.h"

/* Collective. The `count` runs hold the same columns, which tile H over the ranks. Fills all of the
 * summary, whose k is set, but its held-out figures. A consensus component is the median of the
 * runs that found it, scaled to sum 1. */
bool summarize_restarts(MPI_Comm comm, int threads, int count, const restart_record *runs,
                        k_summary *summary, parnmf_error *error);
