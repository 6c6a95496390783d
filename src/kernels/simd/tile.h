/* HALS, vectorized across rows. A tile holds TILE_ROWS rows of the moving factor transposed, so
 * that one component of all of them fills a few vectors and a sweep becomes a small matrix product.
 *
 * Below, h is a row, p its product with X, and G the Gram matrix of the fixed factor. */
#pragma once

#include "product.h"

enum { TILE_VECTORS = 3, TILE_ROWS = TILE_VECTORS * LANES, COMPONENT_BLOCK = 4 };

typedef vector tile_column[TILE_VECTORS];

enum { GRADIENT_PASS, FORWARD_SWEEP, BACKWARD_SWEEP, PASSES };

typedef struct {
    int components; /* k, padded to a block */
    int stride;
    const real *gram, *linear, *quadratic;
    real *inverse;                    /* 1 / (G[c][c] + quadratic[c]); 0 for a dead component */
    tile_column *weights;             /* the rows being solved for */
    tile_column *products;            /* X times the fixed factor */
    tile_column *gram_product;        /* sum of G[c][j] h[j] over the j before c in the last pass */
    const vector *prefetched[PASSES]; /* rows to prefetch during each kind of pass, or NULL */
    int frozen;                       /* as in update_job */
    int prefetch_step;                /* vectors of those for each block of components */
} tile;

enum { TILE_SCRATCH_ROWS = 3 * TILE_ROWS + 1 };

static tile tile_create(int k, int stride, row_problem problem, void **scratch) {
    tile t = {(int)round_up(k, COMPONENT_BLOCK), stride, problem.gram, problem.linear,
              problem.quadratic};
    t.prefetch_step = (int)divide_up(COMPONENT_BLOCK * TILE_VECTORS * stride, t.components);
    t.inverse = (real *)take_vectors(scratch, stride / LANES);
    t.weights = (tile_column *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    t.products = (tile_column *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    t.gram_product = (tile_column *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    for (int c = 0; t.gram && c < t.components; c++) {
        real curvature = t.gram[c * stride + c];
        t.inverse[c] = curvature > REAL_TINY ? 1 / (curvature + t.quadratic[c]) : 0;
    }
    return t;
}

static void rows_to_tile(const vector *rows, int width, tile_column *components) {
    for (int64_t t = 0; t < TILE_VECTORS; t++)
        for (int64_t v = 0; v < width; v++)
            transpose_square(rows + t * LANES * width + v, width,
                             (vector *)components + v * LANES * TILE_VECTORS + t, TILE_VECTORS);
}

static void tile_to_rows(tile_column *components, int width, vector *rows) {
    for (int64_t t = 0; t < TILE_VECTORS; t++)
        for (int64_t v = 0; v < width; v++)
            transpose_square((vector *)components + v * LANES * TILE_VECTORS + t, TILE_VECTORS,
                             rows + t * LANES * width + v, width);
}

/* gram_product += G[component][from] h[from] */
UNROLLED void add_gram_term(const tile *t, int component, int from, vector *gram_product) {
    real coupling = t->gram[component * t->stride + from];
    FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
        gram_product[v] += coupling * t->weights[from][v];
}

/* Visits the components in one direction. With `minimize`, it sets each in turn to
 *
 *     h[c] = max(0, (p[c] - linear[c] - sum of G[c][j] h[j] over j != c) / (G[c][c] +
 * quadratic[c]))
 *
 * It computes the sum over the components already visited, and leaves that in t.gram_product. The
 * sum over the others is there from the pass before, which went the other way. So sweeps that
 * alternate direction cost k^2 / 2 each. */
UNROLLED void sweep(tile t, int direction, bool minimize) {
    int start = direction > 0 ? 0 : t.components - 1;
    const vector *prefetched = t.prefetched[!minimize       ? GRADIENT_PASS
                                            : direction > 0 ? FORWARD_SWEEP
                                                            : BACKWARD_SWEEP];
    for (int done = 0; done < t.components; done += COMPONENT_BLOCK) {
        int first = start + direction * done;
        for (int i = 0; prefetched && i < t.prefetch_step; i++)
            __builtin_prefetch(prefetched++, 1);
        vector gram_product[COMPONENT_BLOCK][TILE_VECTORS] = {0};
        for (int from = start; from != first; from += direction)
            FOR_UNROLLED (int p = 0; p < COMPONENT_BLOCK; p++)
                add_gram_term(&t, first + direction * p, from, gram_product[p]);
        FOR_UNROLLED (int p = 0; p < COMPONENT_BLOCK; p++) {
            int c = first + direction * p;
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++) {
                if (minimize && c >= t.frozen)
                    t.weights[c][v] = positive_part((t.products[c][v] - t.linear[c] -
                                                     t.gram_product[c][v] - gram_product[p][v]) *
                                                    t.inverse[c]);
                t.gram_product[c][v] = gram_product[p][v];
            }
            FOR_UNROLLED (int later = p + 1; later < COMPONENT_BLOCK; later++)
                add_gram_term(&t, first + direction * later, c, gram_product[later]);
        }
    }
}

/* These two leave h as it is, and compute one triangle's share of the Gh in its gradient. */
static void gradient_backward(const tile *t) {
    sweep(*t, -1, false);
}

static void gradient_forward(const tile *t) {
    sweep(*t, 1, false);
}

/* Sweeps forward and backward by turns. The pass before must have gone backward. */
static void hals_sweeps(const tile *t, int sweeps) {
    for (int s = 0; s < sweeps; s++)
        if (s % 2 == 0)
            sweep(*t, 1, true);
        else
            sweep(*t, -1, true);
}

/* The sum over rows of h'Gh / 2 - h'p. Any pass leaves the half of Gh that this needs. */
static double tile_fit(const tile *t) {
    vector sums[TILE_VECTORS] = {0};
    for (int c = 0; c < t->components; c++)
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++) {
            vector h = t->weights[c][v];
            sums[v] += h * (t->gram[c * t->stride + c] / 2 * h + t->gram_product[c][v] -
                            t->products[c][v]);
        }
    double fit = 0;
    for (int v = 0; v < TILE_VECTORS; v++)
        fit += lane_sum(sums[v]);
    return fit;
}
