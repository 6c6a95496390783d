/* How far the restarts at one k agree. */
#pragma once

#include "analysis/sweep_fit.h"
#include "base/sweep_summary.h"

/* Collective. The `count` runs hold the same columns, which tile H over the ranks. Fills all of the
 * summary, whose k is set, but its held-out figures. */
bool summarize_restarts(MPI_Comm comm, int threads, int count, const restart_record *runs,
                        k_summary *summary, parnmf_error *error);
