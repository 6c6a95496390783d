/* Lee and Seung's multiplicative updates, for both losses. */
#pragma once

#include "tile.h"

/* The least share of a row's weight that RULE_AMU_KL leaves each component. */
#define LEAST_SHARE ((real)1e-7)

/* Frobenius: h[c] *= p[c] / ((Gh)[c] + linear[c] + quadratic[c] h[c]), for all components at once.
 * `spare` has room for a tile. */
static void multiplicative_step(const tile *t, tile_column *spare) {
    tile other_side = *t;
    other_side.gram_product = spare;
    gradient_backward(&other_side);
    gradient_forward(t);
    for (int c = 0; c < t->components; c++)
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
        vector total = {0};
        for (int v = 0; v < width; v++) {
            rows[at + v] *= start[at + v];
            total += rows[at + v];
        }
        vector least = splat(least_share * (real)lane_sum(total));
        for (int v = 0; v < width; v++)
            rows[at + v] =
                kl_minimum(at_least(rows[at + v], least), linear[v], quadratic[v], has_quadratic);
    }
}

/* With step = momentum (next - last), a growing weight goes on to next + step. A shrinking one goes
 * to next^2 / (next - step), which is the same to first order and stays positive. */
UNROLLED vector extrapolate_positive(vector next, vector last, real momentum) {
    vector step = momentum * (next - last);
    return choose(step < 0, next * (next / (next - step)), next + step);
}
