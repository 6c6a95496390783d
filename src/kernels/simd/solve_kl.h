/* One row solved to a tolerance under the KL loss, for transform. */
#pragma once

#include "multiplicative.h"
#include "ratio.h"

/* Whether a row is stationary to within a share of its weight: the product equals the gradient of
 * the linear and quadratic terms where a weight is positive, and is no more where it is not. */
UNROLLED bool is_stationary(row_problem problem, int width, const vector *weights,
                            const vector *products, real tol) {
    const vector *linear = problem.linear, *quadratic = problem.quadratic;
    vector slack = {0}, too_steep = {0};
    for (int v = 0; v < width; v++) {
        vector slope = linear[v] + quadratic[v] * weights[v];
        vector excess = keep_where(slope > 0, products[v] - slope);
        slack += weights[v] * (tol * slope - at_least(excess, -excess));
        too_steep += keep_where(excess > tol * slope, splat(1));
    }
    vector sums = sum_each((vector[]){slack, too_steep}, 2);
    return sums[0] >= 0 && sums[LANES - 1] == 0;
}

/* Multiplicative steps with Nesterov's momentum, which restarts whenever a step goes against
 * the last move. Returns whether the row converged. */
static bool solve_kl_row(const solve_job *job, int64_t row, void *scratch) {
    int k = job->product.k, width = job->product.stride / LANES;
    vector *extrapolated = take_vectors(&scratch, width), *current = take_vectors(&scratch, width);
    vector *next = take_vectors(&scratch, width), *quadratic = take_vectors(&scratch, width);
    row_problem problem = {NULL, job->problem.linear, quadratic};
    for (int c = 0; c < width * LANES; c++) {
        ((real *)extrapolated)[c] = ((real *)current)[c] = c < k;
        ((real *)quadratic)[c] = (real)((double)((const real *)job->problem.quadratic)[c] *
                                        job->penalty_unit * job->row_units[row]);
    }
    real tol = (real)fmax(job->tol / 4, 16 * (double)REAL_EPSILON), run = 0;
    bool solved = false;
    for (int iteration = 0; !solved && iteration < job->max_iter; iteration++) {
        ratio_product(&job->product, (range){row, 1}, extrapolated, next);
        solved = is_stationary(problem, width, extrapolated, next, tol);
        kl_step(problem, width, (real)LEAST_SHARE, extrapolated, 1, next);
        vector agreement = {0};
        for (int v = 0; v < width; v++)
            agreement += (next[v] - extrapolated[v]) / at_least(extrapolated[v], splat(REAL_TINY)) *
                         (next[v] - current[v]);
        run = iteration > 0 && sum_each(&agreement, 1)[0] > 0 ? run + 1 : 0;
        for (int v = 0; v < width; v++) {
            extrapolated[v] =
                extrapolate_positive(next[v], current[v], momentum_after(splat(run))[0]);
            current[v] = next[v];
        }
    }
    memcpy((vector *)job->solutions + row * width, current, (size_t)width * sizeof *current);
    return solved;
}
