#include "analysis/prevalence.h"

#include <math.h>

void prevalence_add(int k, const double *shares, double *sums) {
    sums[0]++;
    for (int c = 0; c < k; c++) {
        sums[1 + c] += shares[c];
        sums[1 + k + c] += shares[c] * shares[c];
    }
}

/* s / sqrt(n), where s is the standard deviation over n - 1. */
static double standard_error(double n, double sum, double squares) {
    return n > 1 ? sqrt(fmax(squares - sum * sum / n, 0) / (n - 1) / n) : (double)NAN;
}

/* A topic has no share of most documents and much of a few, so a small group that misses those few
 * has a standard error near 0, and mean +- 1.96 standard errors would be far too sure. So each end
 * is found with one more document: with a share of 0 for the low end, and of 1 for the high. */
prevalence prevalence_of(int k, const double *sums, int topic) {
    const double z = 1.96;
    double n = sums[0], sum = sums[1 + topic], squares = sums[1 + k + topic];
    if (n == 0)
        return (prevalence){NAN, NAN, NAN, NAN};
    return (prevalence){
        .mean = sum / n,
        .standard_error = standard_error(n, sum, squares),
        .low = fmax(0, sum / (n + 1) - z * standard_error(n + 1, sum, squares)),
        .high = fmin(1, (sum + 1) / (n + 1) + z * standard_error(n + 1, sum + 1, squares + 1))};
}
