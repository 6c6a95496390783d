/* The KL product, for a row w of the moving factor and the rows h[j] of the fixed one:
 *
 *     sum over the row's entries x[j] of (x[j] / w'h[j]) h[j]
 *
 * Entries go in groups, which share one vector for their divisions and logarithms. A group's rows
 * of the fixed factor are read from memory once, for both the dot products and the sum. */
#pragma once

#include "logarithm.h"
#include "product.h"

/* In single precision a vector of entries has their values in its odd lanes, so each takes two. */
enum { SPREAD = DOUBLE_PRECISION ? 1 : 2, GROUP = LANES / SPREAD, NARROW = 4 };

/* The values of the first `count` entries, each in the last of its lanes; zeros elsewhere. */
UNROLLED vector group_values(const entry *entries, int64_t count) {
    vector values;
    vector_bits places;
    memcpy(&values, entries, sizeof values);
    FOR_UNROLLED (int lane = 0; lane < LANES; lane++) {
        places[lane] = lane % SPREAD == SPREAD - 1 ? lane / SPREAD : LONGEST_CHAIN;
        if (DOUBLE_PRECISION)
            values[lane] = entries[lane].value;
    }
    return keep_where(places < (real_bits)count, values);
}

/* Adds the first `count` entries, or a whole group, to `sum`. The rest of the group is read too,
 * as zeros. Returns x log(x / model) for each entry, if asked. */
UNROLLED vector add_group(const product_job *job, const entry *entries, int64_t count,
                          const vector *own, vector *restrict sum, int width) {
    const vector *fixed = job->fixed, *rows[GROUP];
    vector dots[GROUP];
    prefetch_entries(entries);
    FOR_UNROLLED (int g = 0; g < GROUP; g++) {
        prefetch_vectors(fixed + entries[g + PREFETCH_AHEAD].index * (int64_t)width, width);
        rows[g] = fixed + entries[g].index * (int64_t)width;
        dots[g] = own[0] * rows[g][0];
    }
    for (int v = 1; v < width; v++)
        FOR_UNROLLED (int g = 0; g < GROUP; g++)
            dots[g] += own[v] * rows[g][v];
    vector values = group_values(entries, count);
    /* The floor only keeps 0 / 0 out. */
    vector ratios = values / at_least(sum_each(dots, GROUP), splat(REAL_TINY));
    for (int v = 0; v < width; v++)
        FOR_UNROLLED (int g = 0; g < GROUP; g++)
            sum[v] += ratios[(g + 1) * SPREAD - 1] * rows[g][v];
    return job->with_loss ? values * logarithm(ratios) : splat(0);
}

UNROLLED double ratio_rows(product_job job, range rows, const vector *moving, vector *restrict out,
                           int width) {
    const entry *entries = job.x->entries;
    const int64_t *offsets = job.x->offsets + rows.first;
    vector narrow[NARROW], wide[PARNMF_MAX_K / LANES], *chain = width <= NARROW ? narrow : wide;
    double losses[LANES] = {0}, total = 0;
    for (int64_t i = 0; i < rows.count; i++, moving += width, out += width) {
        for (int v = 0; v < width; v++)
            out[v] = splat(0);
        for (int64_t p = offsets[i]; p < offsets[i + 1];) {
            vector loss = {0};
            for (int v = 0; v < width; v++)
                chain[v] = splat(0);
            for (int64_t end = min64(p + LONGEST_CHAIN, offsets[i + 1]); p < end; p += GROUP)
                loss += add_group(&job, entries + p, end - p, moving, chain, width);
            for (int v = 0; v < width; v++)
                out[v] += chain[v];
            if (job.with_loss)
                add_widened(losses, loss);
        }
    }
    for (int lane = 0; lane < LANES; lane++)
        total += losses[lane];
    return total;
}

/* The first rows of `moving` and `out`, which must differ, are the first of `rows`. Returns the sum
 * of x log(x / model), if asked. Narrow rows have their own code, to stay in registers. */
static double ratio_product(const product_job *job, range rows, const vector *moving, vector *out) {
    int width = job->stride / LANES;
    return width <= NARROW ? WITH_CONSTANT(width, ratio_rows, *job, rows, moving, out)
                           : ratio_rows(*job, rows, moving, out, width);
}
