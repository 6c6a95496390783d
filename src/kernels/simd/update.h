/* The half-step on a range of rows: product, step, extrapolation and sums, a tile at a time, while
 * its rows are in cache. */
#pragma once

#include "dense_product.h"
#include "gram.h"
#include "multiplicative.h"
#include "newton.h"
#include "ratio.h"

/* A slab is the rows whose products are computed together: a multiple of GRAM_ROWS, and about as
 * many bytes as a panel. */
static int64_t slab_rows(int width) {
    return min64(round_up(panel_rows(width), GRAM_ROWS), MOST_SLAB_ROWS);
}

static int64_t update_scratch_rows(int width) {
    return TILE_SCRATCH_ROWS + 2 * TILE_ROWS + slab_rows(width);
}

/* Any product, of at most MOST_SLAB_ROWS rows, into a buffer whose first row is the first of
 * `rows`. */
static double product_rows(const product_job *job, range rows, vector *out) {
    int width = job->stride / LANES;
    if (job->x->dense)
        return dense_product(job, rows, out);
    if (job->moving)
        return ratio_product(job, rows, (const vector *)job->moving + rows.first * width, out);
    if (panels_pay(job, rows))
        panel_product(job, rows, out);
    else
        plain_product(job->x, rows, job->fixed, width, false, out);
    return 0;
}

/* Otherwise each tile takes its own product, which is then still in the first cache. */
static bool multiplies_by_slab(const product_job *job, range slab) {
    return job->x->dense || panels_pay(job, slab);
}

/* `ready` has this rank's own products for the rows, if they have been taken already. */
static void gather_products(const update_job *job, range rows, const vector *ready,
                            vector *products) {
    int width = job->product.stride / LANES;
    if (ready)
        memcpy(products, ready, (size_t)(rows.count * width) * sizeof *products);
    else
        product_rows(&job->product, rows, products);
    if (job->inbox)
        plain_product(job->inbox, rows, job->received, width, true, products);
}

/* Fills a tile's worth of `padded` with the rows and then zeros. */
static const vector *pad_rows(const vector *rows, int64_t count, int width, vector *padded) {
    memmove(padded, rows, (size_t)(count * width) * sizeof *rows);
    memset(padded + count * width, 0, (size_t)((TILE_ROWS - count) * width) * sizeof *rows);
    return padded;
}

static void load_tile(const vector *rows, int64_t count, int width, vector *spare,
                      tile_column *components) {
    rows_to_tile(count < TILE_ROWS ? pad_rows(rows, count, width, spare) : rows, width, components);
}

/* Turns the products in `rows` into the new rows, and returns their share of update_sums.fit. */
static double frobenius_step(const update_job *job, const tile *t, const vector *start,
                             int64_t count, vector *rows, vector *spare) {
    int width = t->stride / LANES;
    load_tile(rows, count, width, rows, t->products);
    load_tile(start, count, width, spare, t->weights);
    if (job->rule == RULE_HALS) {
        gradient_backward(t);
        hals_sweeps(t, job->sweeps);
    } else {
        multiplicative_step(t, (tile_column *)spare);
    }
    tile_to_rows(t->weights, width, rows);
    return tile_fit(t);
}

/* Stores the new rows, adds up their sums, and extrapolates (Ang and Gillis, 2019):
 *
 *     extrapolated = max(0, next + momentum (next - current)),    current = next
 */
UNROLLED void commit_rows(const update_job *job, range rows, const vector *next,
                          bool multiplicative, double *component_sums) {
    int width = job->product.stride / LANES;
    vector *current = (vector *)job->current + rows.first * width;
    vector *extrapolated = (vector *)job->extrapolated + rows.first * width;
    real momentum = (real)job->momentum;
    for (int v = 0; v < width; v++) {
        vector sums[COMPONENT_SUMS] = {0};
        for (int64_t at = v; at < rows.count * width; at += width) {
            vector now = next[at], last = current[at];
            vector further = multiplicative && job->tempering
                                 ? extrapolate_by_power(now, last, momentum)
                             : multiplicative ? extrapolate_positive(now, last, momentum)
                                              : positive_part(now + momentum * (now - last));
            current[at] = now;
            extrapolated[at] = further;
            sums[EXTRAPOLATED_SUM] += further;
            sums[EXTRAPOLATED_SQUARES] += further * further;
            sums[CURRENT_SUM] += now;
            sums[CURRENT_SQUARES] += now * now;
            sums[MOVED_SQUARES] += (now - last) * (now - last);
        }
        FOR_UNROLLED (int64_t s = 0; s < COMPONENT_SUMS; s++)
            add_widened(component_sums + (s * width + v) * LANES, sums[s]);
    }
}

/* For a step that moves all components at once. */
static void keep_frozen(const update_job *job, range rows, vector *next) {
    int64_t stride = job->product.stride;
    for (int64_t i = 0; job->frozen > 0 && i < rows.count; i++)
        memcpy((real *)next + i * stride, (const real *)job->current + (rows.first + i) * stride,
               (size_t)job->frozen * sizeof(real));
}

static void update_tile(const update_job *job, const tile *t, range rows, const vector *ready,
                        update_sums *sums, void *scratch) {
    int width = t->stride / LANES;
    vector *next = take_vectors(&scratch, (int64_t)TILE_ROWS * width);
    const vector *start = (const vector *)job->extrapolated + rows.first * width;
    if (job->rule == RULE_KEEP) {
        commit_rows(job, rows, (const vector *)job->current + rows.first * width, false,
                    sums->components);
        return;
    }
    gather_products(job, rows, ready, next);
    if (job->rule == RULE_HALS || job->rule == RULE_MU_FROBENIUS) {
        sums->fit += frobenius_step(job, t, start, rows.count, next, scratch);
        commit_rows(job, rows, next, false, sums->components);
    } else {
        real least_share = job->rule == RULE_AMU_KL ? (real)job->least_share : 0;
        if (job->tempering)
            tempered_kl_step(job->problem, width, *job->tempering, start, rows.count, next);
        else
            kl_step(job->problem, width, least_share, start, rows.count, next);
        keep_frozen(job, rows, next);
        commit_rows(job, rows, next, true, sums->components);
    }
}

static double extrapolated_total(const update_sums *sums, int k) {
    double total = 0;
    for (int c = 0; c < k; c++)
        total += sums->components[c];
    return total;
}

static void update_slab(const update_job *job, tile *t, range rows, const vector *ready,
                        update_sums *sums, void *scratch) {
    int k = job->product.k, width = job->product.stride / LANES;
    int64_t tile_size = (int64_t)TILE_ROWS * width;
    const vector *extrapolated = job->extrapolated;
    for (int64_t first = rows.first; first < range_end(rows); first += GRAM_ROWS) {
        int64_t end = min64(first + GRAM_ROWS, range_end(rows));
        double before = extrapolated_total(sums, k);
        for (int64_t row = first; row < end; row += TILE_ROWS) {
            const vector *products = ready ? ready + (row - rows.first) * width : NULL;
            t->prefetched[GRADIENT_PASS] = (const vector *)job->current + row * width;
            t->prefetched[FORWARD_SWEEP] = extrapolated + row * width + tile_size;
            t->prefetched[BACKWARD_SWEEP] = ready ? products + tile_size : NULL;
            update_tile(job, t, (range){row, min64(TILE_ROWS, end - row)}, products, sums, scratch);
        }
        /* Blocks of zeros, which are most of a start, add nothing. */
        if (job->with_gram && extrapolated_total(sums, k) != before)
            add_gram(extrapolated + first * width, end - first, width, k, sums->gram);
    }
}

static double squared_distance(const vector *a, const vector *b, int width) {
    vector squares = {0};
    for (int v = 0; v < width; v++)
        squares += (a[v] - b[v]) * (a[v] - b[v]);
    return (double)sum_each(&squares, 1)[0];
}

static void add_to_pair(double *pair, const newton_outcome *row, double value) {
    pair[0] += value / row->size;
    pair[1] += value / row->size * row->cells;
}

static void update_tile_by_newton(const update_job *job, range rows, update_sums *sums,
                                  void *scratch) {
    int width = job->product.stride / LANES;
    vector *next = take_vectors(&scratch, (int64_t)TILE_ROWS * width);
    newton_outcome outcomes[TILE_ROWS];
    for (int64_t i = 0; i < rows.count; i++)
        outcomes[i] = newton_step(job, rows.first + i, next + i * width, scratch);
    commit_rows(job, rows, next, job->product.moving != NULL, sums->components);
    const vector *further = (const vector *)job->extrapolated + rows.first * width;
    for (int64_t i = 0; i < rows.count; i++) {
        const newton_outcome *row = &outcomes[i];
        const vector *typical = job->problem.typical;
        sums->fit += row->fit;
        sums->posterior[DEGREES_OF_FREEDOM] += row->degrees;
        add_to_pair(sums->posterior + VARIANCE, row, row->variance);
        add_to_pair(sums->posterior + CURRENT_SPREAD, row,
                    squared_distance(next + i * width, typical, width));
        add_to_pair(sums->posterior + EXTRAPOLATED_SPREAD, row,
                    squared_distance(further + i * width, typical, width));
    }
    if (job->with_gram)
        add_gram(further, rows.count, width, job->product.k, sums->gram);
}

static void update(const update_job *job, range rows, update_sums *sums, void *scratch) {
    WITHOUT_DENORMALS;
    if (job->rule == RULE_NEWTON) {
        for (int64_t row = rows.first; row < range_end(rows); row += TILE_ROWS)
            update_tile_by_newton(job, (range){row, min64(TILE_ROWS, range_end(rows) - row)}, sums,
                                  scratch);
        return;
    }
    int width = job->product.stride / LANES;
    tile t = tile_create(job->product.k, job->product.stride, job->problem, &scratch);
    t.frozen = job->frozen;
    vector *slab_products = take_vectors(&scratch, slab_rows(width) * width);
    for (int64_t first = rows.first; first < range_end(rows); first += slab_rows(width)) {
        range slab = {first, min64(slab_rows(width), range_end(rows) - first)};
        const vector *ready = NULL;
        if (job->stored_products) {
            ready = (const vector *)job->stored_products + first * width;
        } else if (job->rule != RULE_KEEP && multiplies_by_slab(&job->product, slab)) {
            product_rows(&job->product, slab, slab_products);
            ready = slab_products;
        }
        update_slab(job, &t, slab, ready, sums, scratch);
    }
}
