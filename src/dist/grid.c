#include "dist/grid.h"

#include "base/integers.h"

#include <math.h>

int census_bin(int64_t length) {
    enum { EXACT_BITS = 5, EXACT = 1 << EXACT_BITS, STEP_BITS = 3, STEPS = 1 << STEP_BITS };
    if (length < EXACT)
        return (int)length;
    int octave = 63 - __builtin_clzll((uint64_t)length);
    int64_t step = (length >> (octave - STEP_BITS)) - STEPS;
    return (int)min64(EXACT + (octave - EXACT_BITS) * STEPS + step, CENSUS_BINS - 1);
}

void census_add(length_census *census, int64_t length) {
    int bin = census_bin(length);
    census->lines[bin]++;
    census->entries[bin] += (double)length;
}

/* A line whose entries fall at random among `sharers` ranks touches sharers (1 - (1 - 1/sharers) ^
 * length) of them. One of those owns it. */
static factor_share expected_share(const length_census *census, int sharers, int ranks) {
    factor_share share = {census->lines[0] / ranks, 0};
    for (int bin = 1; bin < CENSUS_BINS; bin++) {
        double lines = census->lines[bin];
        if (lines == 0)
            continue;
        double touched = sharers * (1 - pow(1 - 1.0 / sharers, census->entries[bin] / lines));
        share.owned += lines / ranks;
        share.ghosts += lines * fmax(touched - 1, 0) / ranks;
    }
    return share;
}

grid_plan grid_evaluate(const length_census census[2], int grid_rows, int grid_cols) {
    int ranks = grid_rows * grid_cols;
    grid_plan plan = {grid_rows, grid_cols};
    plan.share[PARNMF_W] = expected_share(&census[PARNMF_W], grid_cols, ranks);
    plan.share[PARNMF_H] = expected_share(&census[PARNMF_H], grid_rows, ranks);
    /* Each ghost's product goes to its owner, and its new value comes back. */
    plan.rows_sent = 2 * (plan.share[PARNMF_W].ghosts + plan.share[PARNMF_H].ghosts);
    return plan;
}

grid_plan grid_choose(const length_census census[2], int ranks) {
    grid_plan best = grid_evaluate(census, ranks, 1);
    for (int cols = 2; cols <= ranks; cols++) {
        if (ranks % cols != 0)
            continue;
        grid_plan plan = grid_evaluate(census, ranks / cols, cols);
        if (plan.rows_sent < best.rows_sent)
            best = plan;
    }
    return best;
}
