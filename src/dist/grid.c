#include "dist/grid.h"

#include "base/integers.h"

#include <math.h>

/* A row (or column) whose entries fall at random among s ranks touches s (1 - (1 - 1/s)^length) of
 * them. One of those owns it, and the others hold a ghost. Nobody holds an empty one. */
static factor_share expected_share(const length_histogram *histogram, int sharers, int ranks) {
    factor_share share = {0};
    for (int bin = 1; bin < HISTOGRAM_BINS; bin++) {
        double count = histogram->counts[bin];
        if (count == 0)
            continue;
        double touched = sharers * (1 - pow(1 - 1.0 / sharers, histogram->entries[bin] / count));
        share.owned += count / ranks;
        share.ghosts += count * fmax(touched - 1, 0) / ranks;
    }
    return share;
}

grid_plan grid_evaluate(const length_histogram histogram[2], int grid_rows, int grid_cols) {
    int ranks = grid_rows * grid_cols;
    grid_plan plan = {grid_rows, grid_cols};
    plan.share[PARNMF_W] = expected_share(&histogram[PARNMF_W], grid_cols, ranks);
    plan.share[PARNMF_H] = expected_share(&histogram[PARNMF_H], grid_rows, ranks);
    /* Each ghost's product goes to its owner, and its new value comes back. */
    plan.rows_sent = 2 * (plan.share[PARNMF_W].ghosts + plan.share[PARNMF_H].ghosts);
    return plan;
}

grid_plan grid_choose(const length_histogram histogram[2], int ranks) {
    grid_plan best = grid_evaluate(histogram, ranks, 1);
    for (int cols = 2; cols <= ranks; cols++) {
        if (ranks % cols != 0)
            continue;
        grid_plan plan = grid_evaluate(histogram, ranks / cols, cols);
        if (plan.rows_sent < best.rows_sent)
            best = plan;
    }
    return best;
}
