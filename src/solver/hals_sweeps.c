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

/* The closer to parallel the fixed components are, the more sweeps it takes to solve for a row. But
 * the sweeps should cost no more than half as much as the iteration's two products. Against those,
 * one sweep of a row costs as much as (k + 24) / 8 of X's entries. */
int hals_sweeps(const nmf_solver *s, parnmf_factor side) {
    const double most = 32;
    if (s->rule != RULE_HALS)
        return 0;
    int k = s->options.k;
    double useful = 4 + 4 * coherence(s->sides[other_factor(side)].sums.gram, k);
    double row_entries = (double)s->matrix->entries / (double)s->matrix->axes[side].nonempty;
    double affordable = 4 * row_entries / (k + 24);
    return 2 * (int)fmax(1, fmin(fmin(useful, affordable), most) / 2);
}
