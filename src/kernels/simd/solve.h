/* Non-negative least squares for each row, to a tolerance, for transform. A row is copied out at
 * the step where it converges, so its result does not depend on its neighbours in the tile. */
#pragma once

#include "solve_kl.h"
#include "update.h"

enum { PLAIN_STEPS = 10 }; /* without momentum; most rows need no more */

/* The convergence state of the LANES rows in one vector of a tile. */
typedef struct {
    vector_bits open; /* not yet converged */
    vector run;       /* steps since the momentum last restarted */
    vector quiet;     /* steps that were no larger than their rounding */
} row_progress;

/* Copies the open rows to `kept`, closes those with |step| <= tol |row|, and extrapolates. The step
 * is from `start`, and norms weigh component c by G[c][c]. Steps as small as their rounding error
 * can still add up to progress, so they close a row only once they are a third of all its steps. */
static void test_convergence(const tile *t, int v, int steps, real tol, tile_column *start,
                             tile_column *kept, row_progress *d) {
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
    if (job->products)
        memcpy((vector *)job->products + rows.first * width, spare,
               (size_t)(rows.count * width) * sizeof *spare);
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
    tile_column *kept = scratch, *start = kept + t->stride;
    size_t bytes = (size_t)t->stride * sizeof(tile_column);
    memset(kept, 0, 2 * bytes);
    memset(t->weights, 0, bytes);
    memset(t->gram_product, 0, bytes);
    row_progress progress[TILE_VECTORS];
    for (int v = 0; v < TILE_VECTORS; v++)
        progress[v] = (row_progress){~(vector_bits){0}};
    int64_t open_rows = rows.count;
    for (int step = 0; open_rows > 0 && step < job->max_iter; step++) {
        if (step > PLAIN_STEPS)
            gradient_backward(t);
        hals_sweeps(t, 2);
        open_rows = 0;
        for (int v = 0; v < TILE_VECTORS; v++) {
            test_convergence(t, v, step + 1, (real)job->tol, start, kept, &progress[v]);
            for (int lane = 0; lane < LANES; lane++)
                open_rows -= progress[v].open[lane];
        }
    }
    int width = t->stride / LANES;
    tile_to_rows(kept, width, (vector *)t->products);
    memcpy((vector *)job->solutions + rows.first * width, t->products,
           (size_t)(rows.count * width) * sizeof(vector));
    return open_rows;
}

/* A row with unknown cells, by Newton steps from the typical row. Returns whether it converged. */
static bool solve_by_newton(const solve_job *job, int64_t row, void *scratch) {
    int width = job->product.stride / LANES;
    bool kl = job->loss == PARNMF_KL;
    double unit = job->row_units[row];
    vector *linear = take_vectors(&scratch, width), *quadratic = take_vectors(&scratch, width);
    vector *typical = take_vectors(&scratch, width), *next = take_vectors(&scratch, width);
    vector *w = (vector *)job->solutions + row * width;
    update_job step = {.product = job->product,
                       .problem = job->problem,
                       .current = job->solutions,
                       .extrapolated = job->solutions};
    for (int v = 0; v < width; v++) {
        linear[v] = ((const vector *)job->problem.linear)[v] *
                    (real)(kl ? 1 : fmin(job->penalty_unit / unit, 1 / (double)REAL_TINY));
        quadratic[v] =
            ((const vector *)job->problem.quadratic)[v] * (real)(kl ? job->penalty_unit * unit : 1);
        typical[v] = ((const vector *)job->problem.typical)[v] / (real)unit;
        w[v] = typical[v];
    }
    for (int c = 0; kl && c < job->product.k; c++)
        ((real *)w)[c] += ((real *)w)[c] == 0;
    step.product.moving = kl ? job->solutions : NULL;
    step.problem.linear = linear;
    step.problem.quadratic = quadratic;
    step.problem.typical = typical;
    step.problem.pull = job->problem.pull / unit / (kl ? 1 : unit);
    step.problem.pull_per_cell = job->problem.pull_per_cell / unit / (kl ? 1 : unit);
    step.problem.size_per_value = job->problem.size_per_value * unit;
    bool solved = false;
    for (int iteration = 0; !solved && iteration < job->max_iter; iteration++) {
        newton_step(&step, row, next, scratch);
        double moved = squared_distance(next, w, width), size = 0;
        for (int v = 0; v < width; v++) {
            w[v] = next[v];
            size += lane_sum(w[v] * w[v]);
        }
        solved = moved <= job->tol * job->tol * size;
    }
    return solved;
}

static int64_t solve(const solve_job *job, range rows, void *scratch) {
    WITHOUT_DENORMALS;
    int64_t unconverged = 0;
    if (job->product.missing || job->loss == PARNMF_KL) {
        for (int64_t row = rows.first; row < range_end(rows); row++)
            unconverged +=
                !(job->product.missing ? solve_by_newton : solve_kl_row)(job, row, scratch);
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
