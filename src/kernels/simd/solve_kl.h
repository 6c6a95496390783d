/* One row solved to a tolerance under the KL loss, for transform. */
#pragma once

#include "tiled_row.h"

enum { MOST_NEWTON_K = 128 };

static int64_t kl_scratch_rows(int stride) {
    int64_t newton_rows = NEWTON_SCRATCH_ROWS + 2 * min64(stride, MOST_NEWTON_K);
    return LANES + TILE_ROWS + newton_rows +
           divide_up(kl_tile_count(stride) * TILE_ROWS * (1 + stride), stride);
}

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

/* Newton steps that share the Hessian at their start. Each leaves a tenth of every weight at least,
 * since the quadratic holds only nearby. Nothing makes them converge, so `weights` changes only if
 * they do, which is returned. */
static bool try_newton(tiled_row *r, int64_t row, row_problem problem, real tol, vector *weights,
                       void *scratch) {
    enum { MOST_STEPS = 12 };
    const real most_fall = (real)0.9;
    const vector *linear = problem.linear, *quadratic = problem.quadratic;
    product_job job = *r->job;
    int64_t width = job.stride / LANES;
    vector *w = memcpy(take_vectors(&scratch, width), weights, (size_t)width * sizeof *w);
    vector *is_free = memcpy(take_vectors(&scratch, width), weights, (size_t)width * sizeof *w);
    job.moving = w;
    job.x = &(packed_rows){job.x->precision, 1, job.x->offsets + row, job.x->entries};
    row_system hessian = build_system(&job, 0, NULL, &scratch), s = hessian;
    s.gram = take_vectors(&scratch, job.stride * width);
    real damping = 4 * (real)job.k * REAL_EPSILON; /* keeps it positive definite */
    for (int c = 0; c < job.k; c++)
        gram_row(&hessian, c)[c] +=
            damping * gram_row(&hessian, c)[c] + ((const real *)quadratic)[c];
    for (int step = 0; step < MOST_STEPS; step++) {
        tiled_product(r, w, s.target);
        if (is_stationary(problem, (int)width, w, s.target, tol)) {
            memcpy(weights, w, (size_t)width * sizeof *w);
            return true;
        }
        memcpy(s.gram, hessian.gram, (size_t)(job.k * width) * sizeof *w);
        for (int64_t v = 0; v < width; v++) {
            s.target[v] -= linear[v] + quadratic[v] * w[v];
            for (int c = 0; c < job.k; c++)
                s.target[v] += most_fall * ((real *)w)[c] * s.gram[c * width + v];
        }
        solve_system(&s, 0, (real *)is_free, scratch);
        for (int64_t v = 0; v < width; v++)
            w[v] = (1 - most_fall) * w[v] + keep_where(is_free[v] > 0, positive_part(s.target[v]));
    }
    return false;
}

/* The Hessian costs about k / 4 steps, and holds only near the solution. In a short row, pivoting
 * would cost more than the steps that it saves. Returns -1 for never. */
static int64_t first_newton_step(const product_job *job, int64_t row) {
    bool pays = job->k <= MOST_NEWTON_K && packed_length(job->x, row) >= 4 * (int64_t)job->k;
    return pays ? max64(16, job->k / 3) : -1;
}

/* Multiplicative steps with Nesterov's momentum, which restarts whenever a step goes against
 * the last move. Under nearly parallel components those are slow to finish, so Newton steps get
 * a try now and then. Returns whether the row converged. */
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
    tiled_row tiled = tile_row(&job->product, row, &scratch);
    bool solved = false;
    int64_t newton_at = first_newton_step(&job->product, row);
    for (int iteration = 0; !solved && iteration < job->max_iter; iteration++) {
        tiled_product(&tiled, extrapolated, next);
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
        if (!solved && iteration == newton_at) {
            solved = try_newton(&tiled, row, problem, tol, current, scratch);
            newton_at *= 3;
        }
    }
    memcpy((vector *)job->solutions + row * width, current, (size_t)width * sizeof *current);
    return solved;
}
