/* Frobenius steps, vectorized across rows. A tile holds TILE_ROWS rows transposed, so that one
 * part of all of them fills a few vectors and a sweep looks like a small matrix product. */
#pragma once

#include "product.h"

enum { TILE_VECTORS = 3, TILE_ROWS = TILE_VECTORS * LANES, COMPONENT_BLOCK = 4 };

typedef vector tile_part[TILE_VECTORS];

enum { SURVEY, FORWARD_SWEEP, BACKWARD_SWEEP, PASSES };

typedef struct {
    int components; /* k, padded to a block */
    int stride;
    const real *gram, *linear, *quadratic;
    real *inverse;       /* of each component's curvature; 0 for a dead component */
    tile_part *weights;  /* the rows being solved for */
    tile_part *products; /* X times the fixed factor */
    tile_part *pull;     /* on each component, from those that came before it in the last sweep */
    const vector *upcoming[PASSES]; /* a tile of rows to fetch during each kind of pass, or NULL */
} tile;

enum { TILE_SCRATCH_ROWS = 3 * TILE_ROWS + 1 };

static tile tile_create(int k, int stride, row_problem problem, void **scratch) {
    tile t = {(int)round_up(k, COMPONENT_BLOCK), stride, problem.gram, problem.linear,
              problem.quadratic};
    t.inverse = (real *)take_vectors(scratch, stride / LANES);
    t.weights = (tile_part *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    t.products = (tile_part *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    t.pull = (tile_part *)take_vectors(scratch, (int64_t)stride * TILE_VECTORS);
    for (int c = 0; t.gram && c < t.components; c++) {
        real curvature = t.gram[c * stride + c];
        t.inverse[c] = curvature > REAL_TINY ? 1 / (curvature + t.quadratic[c]) : 0;
    }
    return t;
}

static void rows_to_tile(const vector *rows, int width, tile_part *components) {
    for (int64_t t = 0; t < TILE_VECTORS; t++)
        for (int64_t v = 0; v < width; v++)
            transpose_square(rows + t * LANES * width + v, width,
                             (vector *)components + v * LANES * TILE_VECTORS + t, TILE_VECTORS);
}

static void tile_to_rows(tile_part *components, int width, vector *rows) {
    for (int64_t t = 0; t < TILE_VECTORS; t++)
        for (int64_t v = 0; v < width; v++)
            transpose_square((vector *)components + v * LANES * TILE_VECTORS + t, TILE_VECTORS,
                             rows + t * LANES * width + v, width);
}

UNROLLED void add_pull(const tile *t, int component, int from, vector *pull) {
    real coupling = t->gram[component * t->stride + from];
    FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
        pull[v] += coupling * t->weights[from][v];
}

/* Visits the components in one direction and records the pull on each from those already visited.
 * With `settle` it also minimizes over each component in turn. The pull from the other side was
 * left by the sweep before, so sweeps that alternate direction cost half a product with the Gram
 * matrix each.
 */
UNROLLED void sweep(tile t, int direction, bool settle) {
    int start = direction > 0 ? 0 : t.components - 1;
    const vector *upcoming = t.upcoming[!settle         ? SURVEY
                                        : direction > 0 ? FORWARD_SWEEP
                                                        : BACKWARD_SWEEP];
    for (int done = 0; done < t.components; done += COMPONENT_BLOCK) {
        int first = start + direction * done;
        if (upcoming)
            prefetch_vectors(upcoming + (int64_t)done * TILE_VECTORS,
                             COMPONENT_BLOCK * TILE_VECTORS);
        vector pull[COMPONENT_BLOCK][TILE_VECTORS] = {0};
        for (int from = start; from != first; from += direction)
            FOR_UNROLLED (int p = 0; p < COMPONENT_BLOCK; p++)
                add_pull(&t, first + direction * p, from, pull[p]);
        FOR_UNROLLED (int p = 0; p < COMPONENT_BLOCK; p++) {
            int c = first + direction * p;
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++) {
                if (settle)
                    t.weights[c][v] =
                        positive_part((t.products[c][v] - t.linear[c] - t.pull[c][v] - pull[p][v]) *
                                      t.inverse[c]);
                t.pull[c][v] = pull[p][v];
            }
            FOR_UNROLLED (int later = p + 1; later < COMPONENT_BLOCK; later++)
                add_pull(&t, first + direction * later, c, pull[later]);
        }
    }
}

static void survey_backward(const tile *t) {
    sweep(*t, -1, false);
}

static void survey_forward(const tile *t) {
    sweep(*t, 1, false);
}

/* Sweeps forward and backward by turns. The last sweep or survey must have gone backward. */
static void hals_sweep(const tile *t, int sweeps) {
    for (int s = 0; s < sweeps; s++)
        if (s % 2 == 0)
            sweep(*t, 1, true);
        else
            sweep(*t, -1, true);
}

/* h *= product / (gram h + penalties), all components at once. `spare` holds a tile's components.
 */
static void multiplicative_step(const tile *t, tile_part *spare) {
    tile other_side = *t;
    other_side.pull = spare;
    survey_backward(&other_side);
    survey_forward(t);
    for (int c = 0; c < t->components; c++)
        for (int v = 0; v < TILE_VECTORS; v++) {
            vector h = t->weights[c][v];
            vector denominator = t->pull[c][v] + spare[c][v] + t->linear[c] +
                                 (t->gram[c * t->stride + c] + t->quadratic[c]) * h;
            t->weights[c][v] = keep_where(denominator != 0, h / denominator * t->products[c][v]);
        }
    survey_forward(t);
}

/* The sum over rows of h'(gram)h / 2 - h'(product), after any sweep or survey. */
static double tile_fit(const tile *t) {
    vector sums[TILE_VECTORS] = {0};
    for (int c = 0; c < t->components; c++)
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++) {
            vector h = t->weights[c][v];
            sums[v] += h * (t->gram[c * t->stride + c] / 2 * h + t->pull[c][v] - t->products[c][v]);
        }
    double fit = 0;
    for (int v = 0; v < TILE_VECTORS; v++)
        fit += lane_sum(sums[v]);
    return fit;
}
