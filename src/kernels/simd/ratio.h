/* The KL product, for a row w of the moving factor and the rows h[j] of the fixed one:
 *
 *     sum over the row's entries x[j] of (x[j] / w'h[j]) h[j]
 */
#pragma once

#include "product.h"

enum { RATIO_BATCH = 128 }; /* entries whose fixed rows stay in L1 between their two uses */

/* log(2^e m) = e log 2 + 2 (s + s^3 / 3 + ...), with m near 1 and s = (m - 1) / (m + 1). It is
 * finite even at 0. */
UNROLLED vector logarithm(vector value) {
    vector_bits exponent =
        ((vector_bits)value - (vector_bits)splat((real)M_SQRT1_2)) >> MANTISSA_BITS;
    vector mantissa = (vector)((vector_bits)value - exponent * ((real_bits)1 << MANTISSA_BITS));
    vector s = (mantissa - 1) / (mantissa + 1), series = {0};
    FOR_UNROLLED (int term = LOG_TERMS - 1; term >= 0; term--)
        series = series * (s * s) + (real)2 / (real)(2 * term + 1);
    return __builtin_convertvector(exponent, vector) * (real)M_LN2 + s * series;
}

/* Up to RATIO_BATCH consecutive entries, which may span rows or be part of one. */
typedef struct {
    const entry *entries;
    const int64_t *offsets; /* from the first row that the batch touches */
    int64_t first, end;     /* in the terms of `offsets` */
    int64_t width;
    vector dots[RATIO_BATCH]; /* each still to be summed across its lanes */
    vector values[RATIO_BATCH / LANES], ratios[RATIO_BATCH / LANES];
} ratio_batch;

UNROLLED void dot_strip(ratio_batch *batch, const vector *moving, const vector *fixed, bool add,
                        int strip) {
    const entry *entries = batch->entries;
    int64_t first = batch->first, last = batch->end, width = batch->width;
    for (int64_t p = first, i = 0; p < last; i++) {
        vector own[STRIP];
        FOR_UNROLLED (int v = 0; v < strip; v++)
            own[v] = moving[i * width + v];
        for (int64_t end = min64(batch->offsets[i + 1], last); p < end; p++) {
            prefetch_vectors(fixed + entries[p + PREFETCH_AHEAD].index * width, strip);
            const vector *row = fixed + entries[p].index * width;
            vector dot = add ? batch->dots[p - first] + own[0] * row[0] : own[0] * row[0];
            FOR_UNROLLED (int v = 1; v < strip; v++)
                dot += own[v] * row[v];
            batch->dots[p - first] = dot;
            ((real *)batch->values)[p - first] = entries[p].value;
        }
    }
}

/* Returns the sum of x log(x / model), if asked. The floor only keeps 0 / 0 out. */
static double divide_batch(ratio_batch *batch, bool with_loss) {
    int64_t count = batch->end - batch->first;
    for (int64_t i = count; i % LANES; i++) {
        batch->dots[i] = splat(1);
        ((real *)batch->values)[i] = 0;
    }
    vector loss = {0};
    for (int64_t v = 0; v * LANES < count; v++) {
        vector model = at_least(sum_each(batch->dots + v * LANES), splat(REAL_TINY));
        batch->ratios[v] = batch->values[v] / model;
        if (with_loss)
            loss += batch->values[v] * logarithm(batch->ratios[v]);
    }
    return with_loss ? lane_sum(loss) : 0;
}

UNROLLED void gather_ratios(const ratio_batch *batch, const vector *fixed, vector *out, int strip) {
    for (int64_t p = batch->first, i = 0; p < batch->end; i++) {
        int64_t end = min64(batch->offsets[i + 1], batch->end);
        gather g = {batch->entries + p,
                    true,
                    (const real *)batch->ratios + (p - batch->first),
                    end - p,
                    true,
                    out + i * batch->width};
        gather_strip(g, fixed, batch->width, strip);
        p = end;
    }
}

/* The KL product. The first rows of `moving` and `out`, which must differ, are the first of `rows`.
 * Entries go in batches, whatever their rows, so that short rows fill the vectors too. */
static double ratio_product(const product_job *job, range rows, const vector *moving, vector *out) {
    const int64_t *offsets = job->x->offsets + rows.first;
    const vector *fixed = job->fixed;
    int width = job->stride / LANES;
    memset(out, 0, (size_t)(rows.count * width) * sizeof *out);
    ratio_batch batch;
    batch.entries = job->x->entries;
    batch.width = width;
    double loss = 0;
    for (int64_t p = offsets[0], i = 0; p < offsets[rows.count]; p = batch.end) {
        while (offsets[i + 1] <= p)
            i++;
        batch.offsets = offsets + i;
        batch.first = p;
        batch.end = min64(p + RATIO_BATCH, offsets[rows.count]);
        for (int v = 0; v < width; v += STRIP)
            WITH_CONSTANT(width - v, dot_strip, &batch, moving + i * width + v, fixed + v, v > 0);
        loss += divide_batch(&batch, job->with_loss);
        for (int v = 0; v < width; v += STRIP)
            WITH_CONSTANT(width - v, gather_ratios, &batch, fixed + v, out + i * width + v);
    }
    return loss;
}
