/* One row solved to a tolerance under the KL loss, for transform. */
#pragma once

#include "multiplicative.h"
#include "ratio.h"

/* How far a row is from stationary, as a share of its weight: the product equals the gradient of
 * the linear and quadratic terms where a weight is positive, and is no more where it is not. */
static real kl_violation(row_problem problem, int k, const real *weights, const real *products) {
    const real *linear = problem.linear, *quadratic = problem.quadratic;
    real total = 0, moved = 0, steepest = 0;
    for (int c = 0; c < k; c++) {
        real slope = linear[c] + quadratic[c] * weights[c];
        real excess = slope > 0 ? products[c] / slope - 1 : 0;
        total += weights[c] * slope;
        moved += weights[c] * slope * (excess < 0 ? -excess : excess);
        steepest = excess > steepest ? excess : steepest;
    }
    return total > 0 && moved > steepest * total ? moved / total : steepest;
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
        solved = kl_violation(problem, k, (real *)extrapolated, (real *)next) <= tol;
        kl_step(problem, width, (real)LEAST_SHARE, extrapolated, 1, next);
        vector agreement = {0};
        for (int v = 0; v < width; v++)
            agreement += (next[v] - extrapolated[v]) / at_least(extrapolated[v], splat(REAL_TINY)) *
                         (next[v] - current[v]);
        run = iteration > 0 && lane_sum(agreement) > 0 ? run + 1 : 0;
        for (int v = 0; v < width; v++) {
            extrapolated[v] =
                extrapolate_positive(next[v], current[v], momentum_after(splat(run))[0]);
            current[v] = next[v];
        }
    }
    memcpy((vector *)job->solutions + row * width, current, (size_t)width * sizeof *current);
    return solved;
}
