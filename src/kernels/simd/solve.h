/* Rows solved to a tolerance. Each is judged on its own and copied out at the step where it
 * converges, so that its neighbours in the tile cannot change it. */
#pragma once

#include "update.h"

/* Copies the open rows of one vector of the tile to `kept`, and returns those that stay open. Steps
 * that shrink by a steady factor r leave step / (1 - r) to go. Norms are weighted by curvature. */
static vector_bits keep_and_judge(const tile *t, int v, vector_bits open, real tol, tile_part *kept,
                                  vector *last_step) {
    vector step = {0}, size = {0};
    for (int c = 0; c < t->parts; c++) {
        vector now = t->weights[c][v], change = now - kept[c][v];
        step += t->gram[c * t->stride + c] * change * change;
        size += t->gram[c * t->stride + c] * now * now;
        kept[c][v] = choose(open, now, kept[c][v]);
    }
    step = square_root(step);
    size = square_root(size);
    vector_bits solved =
        (step <= 4 * REAL_EPSILON * size) | (step * *last_step < tol * size * (*last_step - step));
    *last_step = step;
    return open & ~solved;
}

/* The linear penalty is in units of X, which differ by row, so it goes into the products. */
static void load_penalized_products(const solve_job *job, const tile *t, range rows,
                                    vector *spare) {
    int width = t->stride / LANES;
    product_rows(&job->product, rows, spare);
    const real *linear = job->problem.linear;
    bool penalized = any_positive(linear, t->parts);
    for (int64_t i = 0; penalized && i < rows.count; i++)
        for (int c = 0; c < t->parts; c++)
            ((real *)spare)[i * t->stride + c] -=
                (real)fmin((double)linear[c] * job->penalty_unit / job->row_units[rows.first + i],
                           1 / (double)REAL_TINY);
    load_tile(spare, rows.count, width, spare, t->products);
}

static int64_t solve_frobenius_tile(const solve_job *job, const tile *t, range rows,
                                    void *scratch) {
    load_penalized_products(job, t, rows, scratch);
    tile_part *kept = scratch;
    size_t bytes = (size_t)t->stride * sizeof(tile_part);
    memset(kept, 0, bytes);
    memset(t->weights, 0, bytes);
    memset(t->pull, 0, bytes);
    vector last_steps[TILE_VECTORS] = {0};
    vector_bits open[TILE_VECTORS];
    memset(open, -1, sizeof open);
    int64_t open_rows = rows.count;
    for (int iteration = 0; open_rows > 0 && iteration < job->max_iter; iteration++) {
        settle_parts(t, 2);
        open_rows = 0;
        for (int v = 0; v < TILE_VECTORS; v++) {
            open[v] = keep_and_judge(t, v, open[v], (real)job->tol, kept, &last_steps[v]);
            for (int lane = 0; lane < LANES; lane++)
                open_rows -= open[v][lane];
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
            ahead[v] = extrapolate(next[v], current[v], run / (run + 3), true);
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
