/* Sparse X times a dense factor: out[i] = sum over row i's entries of value * fixed[index]. Each
 * sum stays in registers, so the kernels only gather and never scatter. */
#pragma once

#include "vector.h"

enum {
    STRIP = 8,            /* vectors of a row summed at once */
    PREFETCH_AHEAD = 24,  /* entries */
    STREAM_AHEAD = 4096,  /* bytes of X */
    LEAST_UNROLLED = 24,  /* entries; in a shorter row, a second loop costs more than it saves */
    LONGEST_CHAIN = 4096, /* entries in one sum; a longer one would round small terms away */
    CACHE_LINE = 64,
    PANEL_BYTES = 256 << 10, /* of the fixed factor, and again of sums: together they fit in L2 */
    LEAST_PANELS = 32,       /* a smaller factor stays in L3, where the plain product is faster */
    MOST_SLAB_ROWS = 1536
};

UNROLLED void prefetch_vectors(const vector *first, int count) {
    FOR_UNROLLED (int byte = 0; byte < count * VECTOR_BYTES; byte += CACHE_LINE)
        __builtin_prefetch((const char *)first + byte);
}

/* Narrow rows use up X faster than the CPU reads it ahead by itself. */
UNROLLED void prefetch_entries(const entry *now) {
    __builtin_prefetch((const char *)now + STREAM_AHEAD);
}

/* A run of entries, and where their sum goes. With `reweighted`, `weights` stand in for their
 * values. */
typedef struct {
    const entry *entries;
    bool reweighted;
    const real *weights;
    int64_t count;
    bool add;
    vector *out;
} gather;

UNROLLED void gather_entry(gather g, int64_t p, const vector *fixed, int64_t width, int strip,
                           bool prefetch, vector *sums) {
    if (prefetch && !g.reweighted)
        prefetch_vectors(fixed + g.entries[p + PREFETCH_AHEAD].index * width, strip);
    const vector *row = fixed + g.entries[p].index * width;
    real weight = g.reweighted ? g.weights[p] : g.entries[p].value;
    FOR_UNROLLED (int v = 0; v < strip; v++)
        sums[v] += weight * row[v];
}

/* A narrow strip needs several chains of additions to hide their latency. Within a long row the CPU
 * reads ahead by itself, so prefetching begins only near the end, for the rows that follow. */
UNROLLED void gather_strip(gather g, const vector *fixed, int64_t width, int strip) {
    const int chains = strip == 1 ? 4 : strip == 2 ? 2 : 1;
    vector sums[STRIP] = {0}; /* by chain, then by vector */
    int64_t p = 0;
    for (; chains > 1 && p + PREFETCH_AHEAD + 8 <= g.count; p += 8) {
        prefetch_entries(g.entries + p);
        FOR_UNROLLED (int i = 0; i < 8; i++)
            gather_entry(g, p + i, fixed, width, strip, false, sums + i % chains * strip);
    }
    for (; chains > 1 && g.count >= LEAST_UNROLLED && p + 8 <= g.count; p += 8) {
        prefetch_entries(g.entries + p);
        FOR_UNROLLED (int i = 0; i < 8; i++)
            gather_entry(g, p + i, fixed, width, strip, true, sums + i % chains * strip);
    }
    for (; p < g.count; p++) {
        if (chains > 1)
            prefetch_entries(g.entries + p);
        gather_entry(g, p, fixed, width, strip, true, sums);
    }
    FOR_UNROLLED (int v = 0; v < strip; v++) {
        FOR_UNROLLED (int chain = 1; chain < chains; chain++)
            sums[v] += sums[chain * strip + v];
        g.out[v] = g.add ? g.out[v] + sums[v] : sums[v];
    }
}

/* Calls `function` with its last argument, 1 to STRIP, as a constant. */
#define WITH_CONSTANT(count, function, ...)                                                        \
    ((count) == 1   ? function(__VA_ARGS__, 1)                                                     \
     : (count) == 2 ? function(__VA_ARGS__, 2)                                                     \
     : (count) == 3 ? function(__VA_ARGS__, 3)                                                     \
     : (count) == 4 ? function(__VA_ARGS__, 4)                                                     \
     : (count) == 5 ? function(__VA_ARGS__, 5)                                                     \
     : (count) == 6 ? function(__VA_ARGS__, 6)                                                     \
     : (count) == 7 ? function(__VA_ARGS__, 7)                                                     \
                    : function(__VA_ARGS__, 8))

UNROLLED void gather_rows(const packed_rows *x, range rows, const vector *fixed, int64_t width,
                          bool add, vector *out, int strip) {
    const int64_t *offsets = x->offsets + rows.first;
    const entry *entries = x->entries;
    for (int64_t i = 0; i < rows.count; i++) {
        gather g = {entries + offsets[i],        false, NULL,
                    offsets[i + 1] - offsets[i], add,   out + i * width};
        for (int64_t left = g.count;;
             left -= LONGEST_CHAIN, g.entries += LONGEST_CHAIN, g.add = true) {
            g.count = min64(left, LONGEST_CHAIN);
            gather_strip(g, fixed, width, strip);
            if (left <= LONGEST_CHAIN)
                break;
        }
    }
}

/* The first of `rows` goes to the first row of `out`. */
static void plain_product(const packed_rows *x, range rows, const vector *fixed, int width,
                          bool add, vector *out) {
    for (int v = 0; v < width; v += STRIP)
        WITH_CONSTANT(width - v, gather_rows, x, rows, fixed + v, width, add, out + v);
}

/* Cache blocking. A long row of X reads from all over the fixed factor, and evicts what the next
 * row needs. So the factor is cut into panels, and many rows of X take their entries in one panel
 * before any goes on to the next. */
static int64_t panel_rows(int width) {
    return divide_up(PANEL_BYTES, (int64_t)width * VECTOR_BYTES);
}

/* Panels pay if a panel's rows are used more than once, and a row has a few entries in each. */
static bool panels_pay(const product_job *job, range rows) {
    int64_t entries = job->x->offsets[range_end(rows)] - job->x->offsets[rows.first];
    int64_t panels = job->sorted_below / panel_rows(job->stride / LANES);
    return !job->moving && panels >= LEAST_PANELS && entries >= 2 * job->sorted_below &&
           entries >= 4 * panels * rows.count;
}

typedef struct {
    const entry *next, *end;
} row_cursor;

/* Adds each row's entries with an index below `limit`, and prefetches the next panel meanwhile. */
UNROLLED void gather_panel(row_cursor *cursors, int64_t count, int64_t limit, bool advance,
                           const vector *fixed, int64_t width, vector *out, int strip) {
    int64_t slice = divide_up(panel_rows((int)width), count);
    for (int64_t i = 0; i < count; i++, out += width) {
        for (int64_t row = limit + i * slice; row < limit + (i + 1) * slice; row++)
            prefetch_vectors(fixed + row * width, strip);
        const entry *soon = cursors[min64(i + 4, count - 1)].next;
        __builtin_prefetch(soon);
        __builtin_prefetch((const char *)soon + CACHE_LINE);
        vector sums[STRIP] = {0};
        const entry *e = cursors[i].next, *end = cursors[i].end;
        for (; e < end && e->index < limit; e++)
            FOR_UNROLLED (int v = 0; v < strip; v++)
                sums[v] += e->value * fixed[e->index * width + v];
        FOR_UNROLLED (int v = 0; v < strip; v++)
            out[v] += sums[v];
        if (advance)
            cursors[i].next = e;
    }
}

/* For at most MOST_SLAB_ROWS rows. */
static void panel_product(const product_job *job, range rows, vector *out) {
    const entry *entries = job->x->entries;
    const int64_t *offsets = job->x->offsets + rows.first;
    const vector *fixed = job->fixed;
    int width = job->stride / LANES;
    row_cursor cursors[MOST_SLAB_ROWS];
    for (int64_t i = 0; i < rows.count; i++)
        cursors[i] = (row_cursor){entries + offsets[i], entries + offsets[i + 1]};
    memset(out, 0, (size_t)(rows.count * width) * sizeof *out);
    for (int64_t done = 0; done < job->sorted_below; done += panel_rows(width))
        for (int v = 0; v < width; v += STRIP)
            WITH_CONSTANT(width - v, gather_panel, cursors, rows.count, done + panel_rows(width),
                          v + STRIP >= width, fixed + v, width, out + v);
}
