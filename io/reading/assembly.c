/* From a bucket's fragments to its rows, by a counting sort. */
#include "io/reading/routing.h"

#include "base/memory.h"
#include "sparse/unknown.h"

#include <math.h>
#include <string.h>

typedef struct {
    spill_buffer *spill;
    stored_fragment **fragments;
    int64_t count, entries;
    parnmf_precision precision;
    range rows;
    bool consume;
} bucket;

static bool fetch_bucket(bucket *b, int64_t index, parnmf_error *error) {
    for (int64_t i = 0; i < b->spill->count; i++) {
        stored_fragment *stored = &b->spill->fragments[i];
        if (stored->entries == 0 || stored->bucket != index)
            continue;
        if (!spill_fetch(b->spill, stored, error))
            return false;
        b->fragments[b->count++] = stored;
        b->entries += stored->entries;
        if (stored->fragment.matrix.values64)
            b->precision = PARNMF_DOUBLE;
    }
    return true;
}

/* If one fragment is just the rows that are wanted, takes its arrays. */
static bool adopt_only_fragment(const bucket *b, int64_t cols, csr *rows) {
    if (!b->consume || b->count != 1)
        return false;
    fragment *p = &b->fragments[0]->fragment;
    if (p->borrowed || p->by_column || p->indices || b->fragments[0]->fragment.shift != 0 ||
        p->first != b->rows.first || p->matrix.rows != b->rows.count ||
        (cols > INT32_MAX) != (p->matrix.columns64 != NULL))
        return false;
    *rows = p->matrix;
    rows->cols = cols;
    p->matrix = (csr){0};
    return true;
}

static bool holds(range rows, int64_t row) {
    return (uint64_t)(row - rows.first) < (uint64_t)rows.count;
}

static bool overlap(range a, range b) {
    return a.first < range_end(b) && b.first < range_end(a);
}

range count_row_entries(const stored_fragment *stored, range rows, int bits, int64_t *counts) {
    const fragment p = stored->fragment;
    int64_t low = INT64_MAX, high = -1;
    for (int64_t i = 0; i < (p.by_column ? stored->entries : p.matrix.rows); i++) {
        int64_t row = p.by_column ? p.shift + csr_column(&p.matrix, i) : major_index(&p, i);
        if (holds(rows, row))
            counts[(row - rows.first) >> bits] +=
                p.by_column ? 1 : p.matrix.offsets[i + 1] - p.matrix.offsets[i];
        low = min64(low, row);
        high = max64(high, row);
    }
    return (range){low, high + 1 - low};
}

static void copy_run(const csr *from, range run, int64_t shift, const csr *to, int64_t place) {
    if (run.count >= 8 && shift == 0 && from->columns32 && to->columns32 &&
        csr_precision(from) == csr_precision(to)) {
        size_t count = (size_t)run.count;
        memcpy(to->columns32 + place, from->columns32 + run.first, count * sizeof(int32_t));
        if (to->values32)
            memcpy(to->values32 + place, from->values32 + run.first, count * sizeof(float));
        else
            memcpy(to->values64 + place, from->values64 + run.first, count * sizeof(double));
        return;
    }
    for (int64_t i = run.first; i < range_end(run); i++)
        csr_set(to, place++, shift + csr_column(from, i), csr_value(from, i));
}

/* Copies those entries that lie in `rows`. `cursors` has the next free place of each of these. */
static void copy_fragment(const stored_fragment *stored, range rows, int64_t *cursors,
                          const csr out) {
    const fragment p = stored->fragment;
    for (int64_t major = 0, shift = stored->fragment.shift; major < p.matrix.rows; major++) {
        range run = {p.matrix.offsets[major],
                     p.matrix.offsets[major + 1] - p.matrix.offsets[major]};
        int64_t index = major_index(&p, major);
        if (!p.by_column && holds(rows, index)) {
            copy_run(&p.matrix, run, shift, &out, cursors[index - rows.first]);
            cursors[index - rows.first] += run.count;
        }
        for (int64_t i = run.first; p.by_column && i < range_end(run); i++) {
            int64_t row = shift + csr_column(&p.matrix, i);
            if (holds(rows, row))
                csr_set(&out, cursors[row - rows.first]++, index, csr_value(&p.matrix, i));
        }
    }
}

/* By their first entries. That is usually the order of the file, which leaves the rows sorted. */
static int compare_fragments(const void *left, const void *right) {
    int64_t keys[2][2];
    for (int side = 0; side < 2; side++) {
        const stored_fragment *stored = *(stored_fragment *const *)(side ? right : left);
        keys[side][0] = major_index(&stored->fragment, 0);
        keys[side][1] = csr_column(&stored->fragment.matrix, 0);
    }
    int key = keys[0][0] == keys[1][0];
    return (keys[0][key] > keys[1][key]) - (keys[0][key] < keys[1][key]);
}

static void finish_fragment(const bucket *b, stored_fragment *stored) {
    if (b->consume && b->entries >= LARGE_ENTRIES)
        spill_release_pages(stored);
    if (b->consume)
        spill_discard(b->spill, stored);
    else
        spill_put_back(b->spill, stored, false, &(parnmf_error){0});
}

/* Each thread takes a run of the rows, and from every fragment what belongs to them. While entries
 * are copied, offsets[row + 1] is the row's cursor, and so it ends as the next row's start. */
static bool copy_fragments(const bucket *b, int threads, const csr *out, parnmf_error *error) {
    SCOPED range *shares = allocate(threads + b->count, sizeof *shares, error);
    if (!shares)
        return false;
    range *spans = shares + threads; /* the fragments' rows, which outlast the fragments */
    for (int64_t i = 0; i < b->count; i++)
        spans[i] = b->fragments[i]->rows;
    memset(out->offsets, 0, (size_t)(out->rows + 1) * sizeof(int64_t));
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++) {
        range share = even_share(out->rows, threads, t);
        range rows = {b->rows.first + share.first, share.count};
        for (int64_t i = 0; i < b->count; i++)
            if (overlap(rows, spans[i]))
                count_row_entries(b->fragments[i], rows, 0, out->offsets + share.first);
    }
    sizes_to_offsets(out->offsets, out->rows);
    for (int t = threads - 1; t >= 0; t--) {
        int64_t first =
            lower_bound(out->offsets, out->rows, even_share(b->entries, threads, t).first);
        shares[t] = (range){first, (t + 1 < threads ? shares[t + 1].first : out->rows) - first};
    }
    memmove(out->offsets + 1, out->offsets, (size_t)out->rows * sizeof(int64_t));
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++) {
        range rows = {b->rows.first + shares[t].first, shares[t].count};
        for (int64_t i = 0; i < b->count; i++) {
            if (!overlap(rows, spans[i]))
                continue;
            copy_fragment(b->fragments[i], rows, out->offsets + 1 + shares[t].first, *out);
            if (holds(rows, spans[i].first) && holds(rows, range_end(spans[i]) - 1))
                finish_fragment(b, b->fragments[i]); /* no other thread needs it */
        }
    }
    return true;
}

static bool check_sums(const csr *rows, int64_t first_row, parnmf_error *error) {
    for (int64_t row = 0; row < rows->rows; row++)
        for (int64_t i = rows->offsets[row]; i < rows->offsets[row + 1]; i++)
            if (!isfinite(csr_value(rows, i)))
                return fail(error, PARNMF_BAD_INPUT,
                            "row %lld, column %lld (counting from 0): its duplicate entries have "
                            "an infinite sum",
                            (long long)first_row + row, (long long)csr_column(rows, i));
    return true;
}

bool assemble_rows(spill_buffer *p, const routing *r, int64_t round, int64_t cols, int threads,
                   parnmf_missing missing, bool consume, csr *rows, parnmf_error *error) {
    SCOPED stored_fragment **fragments = allocate(p->count, sizeof(stored_fragment *), error);
    bucket b = {p, fragments, .rows = routing_rows(r, round), .consume = consume};
    if (!fragments || !fetch_bucket(&b, routing_bucket(r, round), error))
        return false;
    qsort(fragments, (size_t)b.count, sizeof(stored_fragment *), compare_fragments);
    threads = threads_for(b.entries, threads);
    bool clean = b.count == 1 && fragments[0]->fragment.clean && !fragments[0]->fragment.indices;
    if (!adopt_only_fragment(&b, cols, rows) &&
        !(csr_allocate(rows, b.rows.count, cols, b.entries, b.precision, error) &&
          copy_fragments(&b, threads, rows, error)))
        return false;
    for (int64_t i = 0; i < b.count; i++)
        finish_fragment(&b, fragments[i]);
    rows->missing = missing;
    if (missing && !clean)
        mark_unknown(rows);
    int64_t listed = csr_entries(rows);
    return clean || (csr_canonicalize(rows, threads, error) &&
                     (csr_entries(rows) == listed || check_sums(rows, b.rows.first, error)));
}
