/* Lee and Seung's multiplicative updates, for both losses. */
#pragma once

#include "logarithm.h"
#include "tile.h"

/* Frobenius: h[c] *= p[c] / ((Gh)[c] + linear[c] + quadratic[c] h[c]), for all components at once.
 * `spare` has room for a tile. */
static void multiplicative_step(const tile *t, tile_column *spare) {
    tile other_side = *t;
    other_side.gram_product = spare;
    gradient_backward(&other_side);
    gradient_forward(t);
    for (int c = t->frozen; c < t->components; c++)
        for (int v = 0; v < TILE_VECTORS; v++) {
            vector h = t->weights[c][v];
            vector denominator = t->gram_product[c][v] + spare[c][v] + t->linear[c] +
                                 (t->gram[c * t->stride + c] + t->quadratic[c]) * h;
            t->weights[c][v] = keep_where(denominator != 0, h / denominator * t->products[c][v]);
        }
    gradient_forward(t); /* for tile_fit */
}

/* The h that minimizes linear h + quadratic h^2 / 2 - count log h. */
UNROLLED vector kl_minimum(vector count, vector linear, vector quadratic, bool has_quadratic) {
    vector denominator = has_quadratic
                             ? (linear + square_root(linear * linear + 4 * quadratic * count)) / 2
                             : linear;
    return keep_where(linear != 0, count / denominator);
}

/* With step = momentum (next - last), a growing weight goes on to next + step. A shrinking one goes
 * to next^2 / (next - step), which is the same to first order and stays positive. */
UNROLLED vector extrapolate_positive(vector next, vector last, real momentum) {
    vector step = momentum * (next - last);
    return choose(step < 0, next * (next / (next - step)), next + step);
}

/* Goes on from `last` through `next`, to about next (next / last)^momentum. The rational function
 * that stands in for the power agrees with it to second order, and is bounded. Small weights grow
 * back sooner than by extrapolate_positive, which suits the tempered steps. */
UNROLLED vector extrapolate_by_power(vector next, vector last, real momentum) {
    real more = 1 + momentum, less = 1 - momentum;
    return next *
           ((more * next + less * last + REAL_TINY) / (less * next + more * last + REAL_TINY));
}

/* A row's expected counts sum to its total in X. The result has that in every lane. */
UNROLLED vector total_count(const vector *start, const vector *products, int width) {
    vector total = {0};
    for (int v = 0; v < width; v++)
        total += start[v] * products[v];
    return sum_each(&total, 1);
}

/* Turns the KL products in `rows` into the new rows. Each component's expected count is
 *
 *     count[c] = max(start[c] product[c], least_share * the row's total count)
 *
 * and without a quadratic penalty its new weight is count[c] / linear[c]. */
static void kl_step(row_problem problem, int width, real least_share, const vector *start,
                    int64_t count, vector *rows) {
    const vector *linear = problem.linear, *quadratic = problem.quadratic;
    bool has_quadratic = any_positive(problem.quadratic, width * LANES);
    for (int64_t at = 0; at < count * width; at += width) {
        vector least = least_share * total_count(start + at, rows + at, width);
        for (int v = 0; v < width; v++)
            rows[at + v] = kl_minimum(at_least(start[at + v] * rows[at + v], least), linear[v],
                                      quadratic[v], has_quadratic);
    }
}

/* The same step, with the counts changed as kl_tempering says, for at most a tile of rows. */
static void tempered_kl_step(row_problem problem, int width, kl_tempering tempering,
                             const vector *start, int64_t count, vector *rows) {
    const vector *linear = problem.linear, *quadratic = problem.quadratic;
    bool has_quadratic = any_positive(problem.quadratic, width * LANES);
    real least_share = (real)tempering.least_share;
    real added = REAL_TINY + (real)tempering.added_count;
    vector totals[TILE_ROWS];
    for (int64_t i = 0, at = 0; i < count; i++) {
        totals[i] = total_count(start + at, rows + at, width);
        for (int v = 0; v < width; v++, at++) {
            vector slope = linear[v] + quadratic[v] * start[at];
            vector relaxed =
                start[at] * extrapolate_by_power(rows[at], slope, (real)tempering.overrelaxation);
            rows[at] = at_least(relaxed, least_share * totals[i]) + added;
        }
    }
    for (int64_t at = 0; at < count * width; at++)
        rows[at] = logarithm(rows[at]);
    for (int64_t at = 0; at < count * width; at++)
        rows[at] = exponential((real)(1 - tempering.temperature) * rows[at]);
    for (int64_t i = 0; i < count; i++, rows += width) {
        vector sum = splat(REAL_TINY);
        for (int v = 0; v < width; v++)
            sum += keep_where(linear[v] != 0, rows[v]);
        vector scale = totals[i] / sum_each(&sum, 1);
        for (int v = 0; v < width; v++)
            rows[v] = kl_minimum(scale * rows[v], linear[v], quadratic[v], has_quadratic);
    }
}
