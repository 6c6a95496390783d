#include "io/reading/fragment_builder.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>

/* Small enough to stay in cache, and large enough for a fragment's arrays to fill huge pages. */
enum { FIRST_CAPACITY = 1 << 10, FULL_CAPACITY = 1 << 19 };

typedef struct {
    int64_t row_runs, column_runs;
    int64_t last_row, last_column; /* the greatest */
    parnmf_precision precision;
} triplet_summary;

static triplet_summary summarize(const triplet *entries, int64_t count) {
    triplet_summary o = {.last_row = -1, .last_column = -1};
    triplet before = {-1, -1};
    bool wide = false;
    for (int64_t i = 0; i < count; before = entries[i++]) {
        o.row_runs += entries[i].row != before.row;
        o.column_runs += entries[i].column != before.column;
        o.last_row = max64(o.last_row, entries[i].row);
        o.last_column = max64(o.last_column, entries[i].column);
        wide = wide || (double)(float)entries[i].value != entries[i].value;
    }
    o.precision = wide ? PARNMF_DOUBLE : PARNMF_SINGLE;
    return o;
}

bool fragment_from_triplets(const triplet *entries, int64_t count, fragment *p,
                            parnmf_error *error) {
    triplet_summary o = summarize(entries, count);
    bool by_column = 2 * o.column_runs < o.row_runs;
    int64_t runs = by_column ? o.column_runs : o.row_runs;
    *p = (fragment){.by_column = by_column, .indices = allocate(runs, sizeof(int64_t), error)};
    if (!p->indices || !csr_allocate(&p->matrix, runs, 1 + (by_column ? o.last_row : o.last_column),
                                     count, o.precision, error)) {
        fragment_free(p);
        return false;
    }
    const csr matrix = p->matrix;
    for (int64_t i = 0, run = 0, current = -1; i < count; i++) {
        int64_t major = by_column ? entries[i].column : entries[i].row;
        if (major != current) {
            matrix.offsets[run] = i;
            p->indices[run++] = current = major;
        }
        csr_set(&matrix, i, by_column ? entries[i].row : entries[i].column, entries[i].value);
    }
    matrix.offsets[runs] = count;
    return true;
}

fragment_builder *builders_create(shard *s, bool in_sequence, parnmf_error *error) {
    fragment_builder *builders = allocate(s->threads, sizeof *builders, error);
    for (int t = 0; builders && t < s->threads; t++)
        builders[t] = (fragment_builder){.shard = s, .thread = t, .in_sequence = in_sequence};
    return builders;
}

static bool hand_over(fragment_builder *b, parnmf_error *error) {
    fragment p;
    if (!fragment_from_triplets(b->entries, b->count, &p, error))
        return false;
    p.thread = b->thread;
    b->count = 0;
    return shard_add(b->shard, &p, error);
}

bool builder_make_room(fragment_builder *b, parnmf_error *error) {
    if (b->in_sequence || b->capacity == 0) {
        int64_t first = min64(FIRST_CAPACITY, b->shard->fragment_entries);
        return reserve(&b->entries, &b->capacity, b->count + first, sizeof(triplet), error);
    }
    if (!hand_over(b, error))
        return false;
    int64_t full = min64(FULL_CAPACITY, b->shard->fragment_entries);
    if (b->capacity < full) {
        free(b->entries);
        b->entries = allocate(full, sizeof(triplet), error);
        b->capacity = b->entries ? full : 0;
    }
    return b->entries != NULL;
}

bool builder_end_block(fragment_builder *b, int64_t order, int64_t rows, parnmf_error *error) {
    triplet_summary o = summarize(b->entries, b->count);
    fragment p = {.first = IN_SEQUENCE, .order = order, .thread = b->thread};
    if (!csr_allocate(&p.matrix, rows, o.last_column + 1, b->count, o.precision, error))
        return false;
    const csr matrix = p.matrix;
    for (int64_t row = 0, i = 0; row < rows; matrix.offsets[++row] = i)
        for (; i < b->count && b->entries[i].row == row; i++)
            csr_set(&matrix, i, b->entries[i].column, b->entries[i].value);
    p.names = b->names;
    b->names = (name_list){0};
    b->count = 0;
    return shard_add(b->shard, &p, error);
}

void builders_find_shape(const fragment_builder *builders) {
    shard *s = builders->shard;
    for (int t = 0; t < s->threads; t++) {
        s->rows = max64(s->rows, builders[t].ends[PARNMF_W]);
        s->cols = max64(s->cols, builders[t].ends[PARNMF_H]);
        s->saw_index_zero |= builders[t].saw_index_zero;
    }
    s->rows = all_reduce_int64(s->comm, s->rows, MPI_MAX);
    s->cols = all_reduce_int64(s->comm, s->cols, MPI_MAX);
    s->saw_index_zero = all_reduce_int64(s->comm, s->saw_index_zero, MPI_MAX);
}

bool builders_finish(fragment_builder *builders, parnmf_error *error) {
    for (int t = 0; !failed(error) && t < builders->shard->threads; t++)
        if (builders[t].count > 0)
            hand_over(&builders[t], error);
    return !failed(error);
}

void builders_free(fragment_builder **builders) {
    for (int t = 0; *builders && t < (*builders)->shard->threads; t++) {
        free((*builders)[t].entries);
        names_free(&(*builders)[t].names);
    }
    release(builders);
}

const char *value_fault(double value) {
    return isnan(value)   ? "NaN is not a number that can be factorized; if it stands for an "
                            "unknown value, give `missing=nan`"
           : isinf(value) ? "an infinite value cannot be factorized"
                          : "a negative value cannot be factorized";
}
