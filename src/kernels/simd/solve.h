/* Rows solved to a tolerance. Each is judged on its own and copied out at the step where it
 * converges, so that its neighbours in the tile cannot change it. */
#pragma once

#include "update.h"

enum { PLAIN_STEPS = 10 }; /* they solve most rows; the rest take up momentum */

/* One vector of a tile's rows, on their way to their solutions. */
typedef struct {
    vector_bits open;
    vector run;   /* steps since the momentum was last dropped */
    vector quiet; /* steps that were no larger than their rounding */
} descent;

/* Nesterov's, after a run of steps that did not turn back. */
UNROLLED vector momentum_after(vector run) {
    return run / (run + 3);
}

/* Judges the step from `start`, and copies the open rows to `kept`. Norms are weighted by
 * curvature. Steps that rounding hides still gain, so a row ends only once a third of its steps
 * were such. */
static void judge_step(const tile *t, int v, int steps, real tol, tile_part *start, tile_part *kept,
                       descent *d) {
    vector step = {0}, size = {0}, agreement = {0}, rounded = {0};
    for (int c = 0; c < t->components; c++) {
        real curvature = t->gram[c * t->stride + c];
        vector now = t->weights[c][v], change = now - start[c][v];
        step += curvature * change * change;
        size += curvature * now * now;
        agreement += curvature * change * (now - kept[c][v]);
        rounded += keep_where(now > 0, t->inverse[c] * t->products[c][v] * t->products[c][v]);
    }
    step = square_root(step);
    d->quiet += keep_where(step <= 4 * REAL_EPSILON * square_root(rounded), splat(1));
    d->run = steps > PLAIN_STEPS ? keep_where(d->open & (agreement > 0), d->run + 1) : splat(0);
    vector momentum = momentum_after(d->run);
    for (int c = 0; c < t->components; c++) {
        vector now = t->weights[c][v];
        start[c][v] = t->weights[c][v] = now + momentum * (now - kept[c][v]);
        kept[c][v] = choose(d->open, now, kept[c][v]);
    }
    d->open &= ~((step <= tol * square_root(size)) | (3 * d->quiet >= (real)steps));
}

/* The linear penalty is in units of X, which differ by row, so it goes into the products. */
static void load_penalized_products(const solve_job *job, const tile *t, range rows,
                                    vector *spare) {
    int width = t->stride / LANES;
    product_rows(&job->product, rows, spare);
    const real *linear = job->problem.linear;
    bool penalized = any_positive(linear, t->components);
    for (int64_t i = 0; penalized && i < rows.count; i++)
        for (int c = 0; c < t->components; c++)
            ((real *)spare)[i * t->stride + c] -=
                (real)fmin((double)linear[c] * job->penalty_unit / job->row_units[rows.first + i],
                           1 / (double)REAL_TINY);
    load_tile(spare, rows.count, width, spare, t->products);
}

static int64_t solve_frobenius_tile(const solve_job *job, const tile *t, range rows,
                                    void *scratch) {
    load_penalized_products(job, t, rows, scratch);
    tile_part *kept = scratch, *start = kept + t->stride;
    size_t bytes = (size_t)t->stride * sizeof(tile_part);
    memset(kept, 0, 2 * bytes);
    memset(t->weights, 0, bytes);
    memset(t->pull, 0, bytes);
    descent descents[TILE_VECTORS];
    for (int v = 0; v < TILE_VECTORS; v++)
        descents[v] = (descent){~(vector_bits){0}};
    int64_t open_rows = rows.count;
    for (int step = 0; open_rows > 0 && step < job->max_iter; step++) {
        if (step > PLAIN_STEPS)
            survey_backward(t);
        hals_sweep(t, 2);
        open_rows = 0;
        for (int v = 0; v < TILE_VECTORS; v++) {
            judge_step(t, v, step + 1, (real)job->tol, start, kept, &descents[v]);
            for (int lane = 0; lane < LANES; lane++)
                open_rows -= descents[v].open[lane];
        }
    }
    int width = t->stride / LANES;
    tile_to_rows(kept, width, (vector *)t->products);
    memcpy((vector *)job->solutions + rows.first * width, t->products,
           (size_t)(rows.count * width) * sizeof(vector));
    return open_rows;
}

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

/* Multiplicative steps with Nesterov's momentum, dropped whenever a step turns back. */
static bool solve_kl_row(const solve_job *job, int64_t row, void *scratch) {
    int k = job->product.k, width = job->product.stride / LANES;
    vector *ahead = take_vectors(&scratch, width), *current = take_vectors(&scratch, width);
    vector *next = take_vectors(&scratch, width), *quadratic = take_vectors(&scratch, width);
    row_problem problem = {NULL, job->problem.linear, quadratic};
    for (int c = 0; c < width * LANES; c++) {
        ((real *)ahead)[c] = ((real *)current)[c] = c < k;
        ((real *)quadratic)[c] = (real)((double)((const real *)job->problem.quadratic)[c] *
                                        job->penalty_unit * job->row_units[row]);
    }
    real tol = (real)fmax(job->tol / 4, 16 * (double)REAL_EPSILON), run = 0;
    bool solved = false;
    for (int iteration = 0; !solved && iteration < job->max_iter; iteration++) {
        ratio_product(&job->product, (range){row, 1}, ahead, next);
        solved = kl_violation(problem, k, (real *)ahead, (real *)next) <= tol;
        kl_step(problem, width, LEAST_SHARE, ahead, 1, next);
        vector agreement = {0};
        for (int v = 0; v < width; v++)
            agreement += (next[v] - ahead[v]) / at_least(ahead[v], splat(REAL_TINY)) *
                         (next[v] - current[v]);
        run = iteration > 0 && lane_sum(agreement) > 0 ? run + 1 : 0;
        for (int v = 0; v < width; v++) {
            ahead[v] = extrapolate(next[v], current[v], momentum_after(splat(run))[0], true);
            current[v] = next[v];
        }
    }
    memcpy((vector *)job->solutions + row * width, current, (size_t)width * sizeof *current);
    return solved;
}

static int64_t solve(const solve_job *job, range rows, void *scratch) {
    WITHOUT_DENORMALS;
    int64_t unconverged = 0;
    if (job->loss == PARNMF_KL) {
        for (int64_t row = rows.first; row < range_end(rows); row++)
            unconverged += !solve_kl_row(job, row, scratch);
        return unconverged;
    }
    int width = job->product.stride / LANES;
    row_problem problem = job->problem;
    problem.linear = memset(take_vectors(&scratch, width), 0, (size_t)width * sizeof(vector));
    tile t = tile_create(job->product.k, job->product.stride, problem, &scratch);
    for (int64_t row = rows.first; row < range_end(rows); row += TILE_ROWS)
        unconverged += solve_frobenius_tile(
            job, &t, (range){row, min64(TILE_ROWS, range_end(rows) - row)}, scratch);
    return unconverged;
}
