/* How many sweeps of HALS to make with one product (Gillis and Glineur, 2012). The count depends
 * only on numbers that all ranks share, so every row gets the same on any layout. */
#include "solver/fit.h"

#include <math.h>

/* The mean over components of their squared cosines with all the others. It is near 0.2 on text,
 * and from 4 to 30 on dense measurements and images. */
static double coherence(const double *gram, int64_t k) {
    double sum = 0;
    for (int64_t c = 0; c < k; c++)
        for (int64_t d = 0; d < c; d++) {
            double squares = gram[c * k + c] * gram[d * k + d];
            sum += squares > 0 ? 2 * gram[c * k + d] * gram[c * k + d] / squares : 0;
        }
    return sum / (double)k;
}

/* Where nearly parallel components fit X closely, as with spectra or columns on unlike scales, the
 * fit turns on their small differences. Rows that are solved roughly then make it crawl, and stop
 * short, so it pays to sweep whatever that costs. */
static double sweeps_for_close_fit(const nmf_solver *s, double mean_squared_cosine) {
    const double most = 400;
    if (s->convergence.iterations == 0)
        return 0;
    double relative_error = sqrt(fmax(s->convergence.loss, 0) / s->baseline);
    return mean_squared_cosine / fmax(relative_error, 1 / most);
}

/* The closer to parallel the fixed components are, the more sweeps it takes to solve for a row. But
 * the sweeps should cost no more than half as much as the iteration's two products. Against those,
 * one sweep of a row costs as much as (k + 24) / 8 of X's entries. */
int hals_sweeps(const nmf_solver *s, parnmf_factor side) {
    const double most = 32;
    if (s->rule != RULE_HALS)
        return 0;
    int k = s->options.k;
    double overlap = coherence(s->sides[other_factor(side)].sums.gram, k), useful = 4 + 4 * overlap;
    double row_entries = (double)s->matrix->entries / (double)s->matrix->axes[side].nonempty;
    double affordable = 4 * row_entries / (k + 24);
    double sweeps = fmax(fmin(fmin(useful, affordable), most),
                         sweeps_for_close_fit(s, overlap / fmax(k - 1, 1)));
    return 2 * (int)fmax(1, sweeps / 2);
}
