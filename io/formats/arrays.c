/* A matrix in the caller's memory, as CSR, CSC or a dense array. Each rank gives its own rows. */
#include "io/reading/reader.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/text/utf8.h"

/* A dense array is read in tiles that fit the cache, whether it is stored by rows or by columns. */
enum { TILE_ROWS = 16, TILE_COLS = 512 };

static bool check_compressed(const parnmf_csr *x, parnmf_error *error) {
    if (x->rows < 0 || x->cols < 0 || (x->rows > 0 && (!x->offsets || x->offsets[0] != 0)))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "X needs sizes of 0 or more, and offsets that begin at 0");
    return x->rows == 0 || x->offsets[x->rows] <= 0 ||
           (!x->columns32 != !x->columns64 && !x->values32 != !x->values64) ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "X needs one array of columns and one of values, each 32 or 64 bits wide");
}

static bool check_dense(const parnmf_dense *x, parnmf_error *error) {
    if (x->rows < 0 || x->cols < 0)
        return fail(error, PARNMF_BAD_ARGUMENT, "X needs sizes of 0 or more");
    if (x->rows > 1 && x->cols > 1 && x->row_step == 0 && x->col_step == 0)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "X needs its steps; for an array by rows, row_step is cols and col_step is 1");
    return x->rows == 0 || x->cols == 0 || !x->values32 != !x->values64 ||
           fail(error, PARNMF_BAD_ARGUMENT, "X needs one array of values, 32 or 64 bits wide");
}

static bool add_compressed(shard *s, const parnmf_csr *x, bool by_column, parnmf_error *error) {
    fragment p = {.matrix = {.rows = x->rows,
                             .cols = x->cols,
                             .offsets = (int64_t *)x->offsets,
                             .columns32 = (int32_t *)x->columns32,
                             .columns64 = (int64_t *)x->columns64,
                             .values32 = (float *)x->values32,
                             .values64 = (double *)x->values64},
                  .borrowed = true,
                  .by_column = by_column};
    *(by_column ? &p.shift : &p.first) = s->own_rows.first;
    return x->rows == 0 || shard_add(s, &p, error);
}

static inline double dense_value(const parnmf_dense *x, int64_t row, int64_t column) {
    int64_t at = row * x->row_step + column * x->col_step;
    return x->values32 ? (double)x->values32[at] : x->values64[at];
}

/* Adds the number of each row's entries to its length. */
static void count_tiles(const parnmf_dense x, range rows, bool with_zeros, int64_t *lengths) {
    for (int64_t first = 0; first < x.cols; first += TILE_COLS)
        for (int64_t i = 0; i < rows.count; i++) {
            int64_t count = 0;
            for (int64_t j = first; j < min64(first + TILE_COLS, x.cols); j++)
                count += with_zeros || dense_value(&x, rows.first + i, j) != 0;
            lengths[i] += count;
        }
}

/* A zero is written too, and overwritten by the next value, which spares a branch. */
static void copy_tiles(const parnmf_dense x, range rows, bool with_zeros, const int64_t *offsets,
                       const csr out) {
    int64_t cursors[TILE_ROWS];
    memcpy(cursors, offsets, (size_t)rows.count * sizeof *cursors);
    for (int64_t first = 0; first < x.cols; first += TILE_COLS)
        for (int64_t i = 0; i < rows.count; i++) {
            int64_t at = cursors[i], end = offsets[i + 1], last = min64(first + TILE_COLS, x.cols);
            for (int64_t j = first; j < last && at < end; j++) {
                double value = dense_value(&x, rows.first + i, j);
                csr_set(&out, at, j, value);
                at += with_zeros | (value != 0);
            }
            cursors[i] = at;
        }
}

static bool add_dense_rows(shard *s, const parnmf_dense *x, range rows, int64_t first_row,
                           parnmf_error *error) {
    SCOPED int64_t *offsets = allocate_zeroed(rows.count + 1, sizeof *offsets, error);
    if (!offsets)
        return false;
    bool with_zeros = s->options->missing == PARNMF_MISSING_ABSENT;
    int threads = threads_for(rows.count * x->cols, s->threads);
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS)
        count_tiles(*x, (range){rows.first + i, min64(TILE_ROWS, rows.count - i)}, with_zeros,
                    offsets + i);
    fragment p = {.first = first_row + rows.first};
    if (!csr_allocate(&p.matrix, rows.count, x->cols, sizes_to_offsets(offsets, rows.count),
                      x->values32 ? PARNMF_SINGLE : PARNMF_DOUBLE, error))
        return false;
    memcpy(p.matrix.offsets, offsets, (size_t)(rows.count + 1) * sizeof *offsets);
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS)
        copy_tiles(*x, (range){rows.first + i, min64(TILE_ROWS, rows.count - i)}, with_zeros,
                   offsets + i, p.matrix);
    return shard_add(s, &p, error);
}

bool shard_add_dense(shard *s, const parnmf_dense *x, int64_t first_row, parnmf_error *error) {
    int64_t step = min64(x->rows, max64(1, s->fragment_entries / max64(x->cols, 1)));
    for (int64_t first = 0; first < x->rows && !failed(error); first += step)
        add_dense_rows(s, x, (range){first, min64(step, x->rows - first)}, first_row, error);
    return !failed(error);
}

static void copy_names(const char *const *given, range indices, const char *axis, name_list *names,
                       parnmf_error *error) {
    for (int64_t i = 0; given && i < indices.count && !failed(error); i++)
        if (given[i] && is_utf8(given[i]))
            names_append(names, given[i], strlen(given[i]), error);
        else
            record_failure(error, PARNMF_BAD_ARGUMENT,
                           "the name of %s %lld (counting from 0) is %s", axis,
                           (long long)indices.first + i, given[i] ? "not UTF-8" : "NULL");
}

static bool read_arrays(shard *s, parnmf_error *error) {
    const parnmf_input *x = s->input;
    int64_t rows = x->dense ? x->dense->rows : x->csr ? x->csr->rows : x->csc->cols;
    s->cols = x->dense ? x->dense->cols : x->csr ? x->csr->cols : x->csc->rows;
    s->own_rows = (range){sum_below(s->comm, rows), rows};
    s->rows = all_reduce_int64(s->comm, rows, MPI_SUM);
    if (!same_on_all_ranks(s->comm, s->cols))
        return fail(error, PARNMF_BAD_ARGUMENT, "the ranks disagree on the number of columns");
    if (x->dense ? check_dense(x->dense, error)
                 : check_compressed(x->csr ? x->csr : x->csc, error)) {
        copy_names(x->row_names, s->own_rows, "row", &s->row_names, error);
        details_name_all(&s->row_names, &s->options->details, x->groups, rows, error);
        copy_names(x->column_names, (range){0, s->cols}, "column", &s->column_names, error);
        copy_names(x->column_ids, (range){0, s->cols}, "column ID", &s->labels.ids, error);
        copy_names(x->column_types, (range){0, s->cols}, "column type", &s->labels.types, error);
    }
    if (!agree(s->comm, error))
        return false;
    if (!names_same_on_all_ranks(s->comm, &s->column_names) ||
        !names_same_on_all_ranks(s->comm, &s->labels.ids) ||
        !names_same_on_all_ranks(s->comm, &s->labels.types))
        return fail(error, PARNMF_BAD_ARGUMENT, "the ranks disagree on the names of the columns");
    return x->dense ? shard_add_dense(s, x->dense, s->own_rows.first, error)
                    : add_compressed(s, x->csr ? x->csr : x->csc, !x->csr, error);
}

const matrix_format arrays_format = {
    .name = "arrays", .title = "matrix in memory", .samples = "rows", .read = read_arrays};
