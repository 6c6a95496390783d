/* Under KL, solving a row takes dozens of steps over the same rows of the fixed factor. So those
 * are copied into tiles once, where a vector holds one component of many entries. The KL product
 * then needs no indices, no sums across lanes for each entry, and no padding of k. */
#pragma once

#include "update.h"

typedef struct {
    const product_job *job;
    int64_t count;
    tile_column *tiles; /* for each, the values of X and then `stride` components */
    int64_t rest[2];    /* offsets of the entries that are in no tile */
    vector *sums;       /* stride of them, to work in */
} tiled_row;

/* As many as the second cache holds, and as one sum may take. */
static int64_t kl_tile_count(int stride) {
    int64_t tile_bytes = (1 + stride) * (int64_t)sizeof(tile_column);
    return min64(3 * PANEL_BYTES / tile_bytes, LONGEST_CHAIN / TILE_VECTORS);
}

/* A tile that is mostly empty would cost more than its entries do by themselves. */
static tiled_row tile_row(const product_job *job, int64_t row, void **scratch) {
    enum { LEAST_TILED = TILE_ROWS / 4 };
    int64_t width = job->stride / LANES, first = job->x->offsets[row];
    int64_t end = job->x->offsets[row + 1], room = kl_tile_count(job->stride);
    tiled_row r = {job, min64((end - first + TILE_ROWS - LEAST_TILED) / TILE_ROWS, room)};
    r.rest[0] = min64(first + r.count * TILE_ROWS, end);
    r.rest[1] = end;
    r.sums = take_vectors(scratch, job->stride);
    vector *gathered = take_vectors(scratch, TILE_ROWS * width);
    tile_column *next = r.tiles =
        (tile_column *)take_vectors(scratch, r.count * (1 + job->stride) * TILE_VECTORS);
    for (; first < r.rest[0]; first += TILE_ROWS, next += 1 + job->stride) {
        const entry *entries = (const entry *)job->x->entries + first;
        const vector *fixed = job->fixed;
        int64_t count = min64(TILE_ROWS, end - first);
        memset(next, 0, sizeof *next);
        for (int64_t i = 0; i < count; i++) {
            prefetch_vectors(fixed + entries[i + PREFETCH_AHEAD].index * width, (int)width);
            ((real *)next)[i] = entries[i].value;
            for (int64_t v = 0; v < width; v++)
                gathered[i * width + v] = fixed[entries[i].index * width + v];
        }
        load_tile(gathered, count, (int)width, gathered, next + 1);
    }
    return r;
}

/* Adds a tile's part of the KL product to `sums`, lane by lane. */
UNROLLED void add_tile_ratios(tile_column *values, int k, const real *weights,
                              vector *restrict sums) {
    tile_column *components = values + 1;
    vector models[2][TILE_VECTORS] = {0}, ratios[TILE_VECTORS];
    for (int c = 0; c < k; c += 2)
        FOR_UNROLLED (int chain = 0; chain < 2; chain++)
            FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
                models[chain][v] += weights[c + chain] * components[c + chain][v];
    FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
        ratios[v] = (*values)[v] / at_least(models[0][v] + models[1][v], splat(REAL_TINY));
    for (int c = 0; c < k; c++) {
        vector sum = sums[c];
        FOR_UNROLLED (int v = 0; v < TILE_VECTORS; v++)
            sum += ratios[v] * components[c][v];
        sums[c] = sum;
    }
}

static void tiled_product(tiled_row *r, const vector *weights, vector *out) {
    product_job job = *r->job;
    int64_t width = job.stride / LANES;
    job.x = &(packed_rows){job.x->precision, 1, r->rest, job.x->entries};
    if (r->rest[0] < r->rest[1])
        ratio_product(&job, (range){0, 1}, weights, out);
    else
        memset(out, 0, (size_t)width * sizeof *out);
    if (r->count == 0)
        return;
    memset(r->sums, 0, (size_t)job.stride * sizeof *r->sums);
    for (int64_t i = 0; i < r->count; i++)
        add_tile_ratios(r->tiles + i * (1 + job.stride), job.k, (const real *)weights, r->sums);
    for (int64_t v = 0; v < width; v++)
        out[v] += sum_each(r->sums + v * LANES, LANES);
}
