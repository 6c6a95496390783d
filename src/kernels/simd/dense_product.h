/* Dense X times a dense factor. It is vectorized across a tile of X's rows, so it reads no indices
 * and does not pay for the padding of the factor. */
#pragma once

#include "tile.h"

enum {
    /* At a time: they stay in cache for all the components. Wider CPUs have larger caches. */
    DENSE_COLUMNS = VECTOR_BYTES == 64 ? 256 : 96,
    DENSE_COMPONENTS = LANES < COMPONENT_BLOCK ? LANES : COMPONENT_BLOCK,
    BLOCK_VECTORS = DENSE_ROWS / LANES
};

_Static_assert(DENSE_ROWS % TILE_ROWS == 0, "a block of dense rows is whole tiles");

/* sums[c] = sum over `count` columns j of fixed[j][c] x[j], for DENSE_COMPONENTS components. It
 * prefetches a cache line from each column of `upcoming`. */
UNROLLED void dense_patch(const vector *x, int64_t count, const real *fixed, int64_t stride,
                          const vector *upcoming, tile_column *sums) {
    vector patch[DENSE_COMPONENTS][TILE_VECTORS] = {0};
    for (int64_t j = 0; j < count; j++) {
        __builtin_prefetch(upcoming + j * BLOCK_VECTORS, 0, 2);
        FOR_UNROLLED (int c = 0; c < DENSE_COMPONENTS; c++)
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
                patch[c][v] += fixed[j * stride + c] * x[j * BLOCK_VECTORS + v];
    }
    FOR_UNROLLED (int c = 0; c < DENSE_COMPONENTS; c++)
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
            sums[c][v] = patch[c][v];
}

/* Adds the product over `columns` for the tile from row `first` on, where it is in `rows`. */
static void dense_tile(const product_job *job, int64_t first, range columns, range rows,
                       vector *out) {
    int width = job->stride / LANES;
    const vector *x =
        (const vector *)job->x->dense + dense_place(job->x, first, columns.first) / LANES;
    const real *fixed = (const real *)job->fixed + columns.first * job->stride;
    for (int v = 0; v * LANES < job->k; v++) {
        tile_column sums[LANES] = {0};
        for (int c = v * LANES; c < min64(job->k, (v + 1) * LANES); c += DENSE_COMPONENTS)
            dense_patch(x, columns.count, fixed + c, job->stride,
                        x + columns.count * BLOCK_VECTORS + c / DENSE_COMPONENTS % TILE_VECTORS,
                        sums + c % LANES);
        vector by_row[TILE_ROWS];
        tile_to_rows(sums, 1, by_row);
        for (int64_t i = max64(first, rows.first); i < min64(first + TILE_ROWS, range_end(rows));
             i++)
            out[(i - rows.first) * width + v] += by_row[i - first];
    }
}

/* The first of `rows` goes to the first row of `out`. */
static void dense_product(const product_job *job, range rows, vector *out) {
    int64_t cols = job->x->dense_cols;
    memset(out, 0, (size_t)(rows.count * job->stride) * sizeof(real));
    for (int64_t i = rows.first - rows.first % TILE_ROWS; i < range_end(rows); i += TILE_ROWS)
        for (int64_t j = 0; j < cols; j += DENSE_COLUMNS)
            dense_tile(job, i, (range){j, min64(DENSE_COLUMNS, cols - j)}, rows, out);
}
