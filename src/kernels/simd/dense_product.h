/* Dense X times a dense factor, or the KL product of ratio.h. It is vectorized across a tile of X's
 * rows, so it reads no indices and does not pay for the padding of the factor. */
#pragma once

#include "logarithm.h"
#include "tile.h"

enum {
    /* At a time: they stay in cache for all the components. Wider CPUs have larger caches. */
    DENSE_COLUMNS = VECTOR_BYTES == 64 ? 256 : 96,
    DENSE_COMPONENTS = LANES < COMPONENT_BLOCK ? LANES : COMPONENT_BLOCK,
    BLOCK_VECTORS = DENSE_ROWS / LANES
};

_Static_assert(DENSE_ROWS % TILE_ROWS == 0, "a block of dense rows is whole tiles");

/* sums[c] = sum over `count` columns j of fixed[j][c] x[j], for DENSE_COMPONENTS components. The
 * columns of x are `step` apart. It prefetches a cache line from each column of `upcoming`. */
UNROLLED void dense_patch(const vector *x, int64_t step, int64_t count, const real *fixed,
                          int64_t stride, const vector *upcoming, tile_column *sums) {
    vector patch[DENSE_COMPONENTS][TILE_VECTORS] = {0};
    for (int64_t j = 0; j < count; j++) {
        __builtin_prefetch(upcoming + j * BLOCK_VECTORS, 0, 2);
        FOR_UNROLLED (int c = 0; c < DENSE_COMPONENTS; c++)
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
                patch[c][v] += fixed[j * stride + c] * x[j * step + v];
    }
    FOR_UNROLLED (int c = 0; c < DENSE_COMPONENTS; c++)
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
            sums[c][v] = patch[c][v];
}

/* models[j] += sum over DENSE_COMPONENTS components c of fixed[j][c] weights[c] */
UNROLLED void add_models(tile_column *weights, const real *fixed, int64_t stride, int64_t count,
                         tile_column *restrict models) {
    for (int64_t j = 0; j < count; j++)
        FOR_UNROLLED (int c = 0; c < DENSE_COMPONENTS; c++)
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
                models[j][v] += fixed[j * stride + c] * weights[c][v];
}

/* A tile of X's rows, over some of its columns. */
typedef struct {
    const vector *x;
    const real *fixed; /* the rows for those columns */
    int64_t columns;
    int64_t first; /* row */
    range used;    /* the rows that are wanted, counted from that one */
} dense_piece;

static void dense_models(const product_job *job, const dense_piece *p, tile_column *models) {
    int width = job->stride / LANES;
    memset(models, 0, (size_t)p->columns * sizeof *models);
    for (int v = 0; v * LANES < job->k; v++) {
        vector by_row[TILE_ROWS] = {0};
        for (int64_t i = p->used.first; i < range_end(p->used); i++)
            by_row[i] = ((const vector *)job->moving)[(p->first + i) * width + v];
        tile_column weights[LANES];
        rows_to_tile(by_row, 1, weights);
        for (int c = v * LANES; c < min64(job->k, (v + 1) * LANES); c += DENSE_COMPONENTS)
            add_models(weights + c % LANES, p->fixed + c, job->stride, p->columns, models);
    }
}

/* Finds x / model, and returns the sum of x log(x / model) if that is asked for. */
static double dense_ratios(const product_job *job, const dense_piece *p, tile_column *ratios) {
    tile_column is_used = {0};
    for (int64_t i = p->used.first; i < range_end(p->used); i++)
        is_used[i / LANES][i % LANES] = 1;
    dense_models(job, p, ratios);
    vector loss = {0};
    for (int64_t j = 0; j < p->columns; j++)
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++) {
            vector values = is_used[v] * p->x[j * BLOCK_VECTORS + v];
            ratios[j][v] = values / at_least(ratios[j][v], splat(REAL_TINY));
            if (job->with_loss)
                loss += values * logarithm(ratios[j][v]);
        }
    return lane_sum(loss);
}

/* Adds the piece's product to `out`, which begins with its first used row. */
static double dense_tile(const product_job *job, const dense_piece *p, vector *out) {
    int width = job->stride / LANES;
    tile_column ratios[DENSE_COLUMNS];
    double loss = job->moving ? dense_ratios(job, p, ratios) : 0;
    const vector *x = job->moving ? *ratios : p->x, *upcoming = p->x + p->columns * BLOCK_VECTORS;
    for (int v = 0; v * LANES < job->k; v++) {
        tile_column sums[LANES] = {0};
        for (int c = v * LANES; c < min64(job->k, (v + 1) * LANES); c += DENSE_COMPONENTS)
            dense_patch(x, job->moving ? TILE_VECTORS : BLOCK_VECTORS, p->columns, p->fixed + c,
                        job->stride, upcoming + c / DENSE_COMPONENTS % TILE_VECTORS,
                        sums + c % LANES);
        vector by_row[TILE_ROWS];
        tile_to_rows(sums, 1, by_row);
        for (int64_t i = 0; i < p->used.count; i++)
            out[i * width + v] += by_row[p->used.first + i];
    }
    return loss;
}

/* The first of `rows` goes to the first row of `out`. Returns what ratio_product would. */
static double dense_product(const product_job *job, range rows, vector *out) {
    int64_t cols = job->x->dense_cols, width = job->stride / LANES;
    double loss = 0;
    memset(out, 0, (size_t)(rows.count * job->stride) * sizeof(real));
    for (int64_t i = rows.first - rows.first % TILE_ROWS; i < range_end(rows); i += TILE_ROWS) {
        int64_t first = max64(i, rows.first), end = min64(i + TILE_ROWS, range_end(rows));
        for (int64_t j = 0; j < cols; j += DENSE_COLUMNS) {
            dense_piece piece = {.x = (const vector *)job->x->dense +
                                      dense_place(job->x, i, j) / LANES,
                                 .fixed = (const real *)job->fixed + j * job->stride,
                                 .columns = min64(DENSE_COLUMNS, cols - j),
                                 .first = i,
                                 .used = {first - i, end - first}};
            loss += dense_tile(job, &piece, out + (first - rows.first) * width);
        }
    }
    return loss;
}
