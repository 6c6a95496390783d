/* The choice of k, by held-out loss and stability. The training error has no say. */
#pragma once

#include "analysis/sweep_fit.h"
#include "base/sweep_summary.h"

/* The trial that speaks for a k. */
typedef struct {
    int k;
    trial_record trial;
} heldout_point;

/* Adds a trial to a list that ascends in k. Of those at one k, the best predictor stays. */
void add_heldout_point(heldout_point *points, int *count, const heldout_point *point);

/* A k just below the least of a sweep, and one just above its greatest. Trials there tell whether
 * a best k at the end of the range is a minimum or only the end of the range. */
int probe_below(int least_k);
int probe_above(int greatest_k);

/* Fills the summary's held-out figures, suggested_k and reason. The points ascend in k. They may
 * include the probes, and may lack any k of the summary. */
void choose_k(int count, const heldout_point *points, int64_t heldout_rows, sweep_summary *summary);
