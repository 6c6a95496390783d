#include "sparse/packing.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

bool packed_begin(packed_rows *x, parnmf_precision precision, int64_t rows, parnmf_error *error) {
    *x = (packed_rows){precision, rows, allocate_zeroed(rows + 1, sizeof(int64_t), error), NULL};
    return x->offsets != NULL;
}

bool packed_allocate_entries(packed_rows *x, parnmf_error *error) {
    int64_t entries = sizes_to_offsets(x->offsets, x->rows);
    x->entries = allocate(entries + ENTRY_LOOKAHEAD, entry_size(x->precision), error);
    for (int i = 0; x->entries && i < ENTRY_LOOKAHEAD; i++)
        packed_set(x, entries + i, 0, 0);
    return x->entries != NULL;
}

bool packed_allocate_like(packed_rows *x, parnmf_precision precision, int64_t rows,
                          const int64_t *offsets, parnmf_error *error) {
    if (!packed_begin(x, precision, rows, error))
        return false;
    for (int64_t row = 0; row < rows; row++)
        x->offsets[row] = offsets[row + 1] - offsets[row];
    return packed_allocate_entries(x, error);
}

void packed_free(packed_rows *x) {
    free(x->offsets);
    free(x->entries);
    free(x->dense);
    *x = (packed_rows){0};
}

static int64_t cut_by_cost(const int64_t *offsets, range rows, int64_t row_cost, int shares,
                           int index) {
    int64_t low = rows.first, high = range_end(rows);
    if (index == shares)
        return high;
    int64_t total = offsets[high] - offsets[low] + rows.count * row_cost;
    int64_t target = offsets[low] + low * row_cost + even_share(total, shares, index).first;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (offsets[middle] + middle * row_cost < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

range share_by_cost(const int64_t *offsets, range rows, int64_t row_cost, int shares, int index) {
    int64_t first = cut_by_cost(offsets, rows, row_cost, shares, index);
    return (range){first, cut_by_cost(offsets, rows, row_cost, shares, index + 1) - first};
}

static void copy_row(const packed_rows *from, int64_t row, const packed_rows *to, int64_t at) {
    size_t size = entry_size(from->precision);
    memcpy((char *)to->entries + (size_t)at * size,
           (const char *)from->entries + (size_t)from->offsets[row] * size,
           (size_t)packed_length(from, row) * size);
}

bool packed_root(const packed_rows *x, int threads, packed_rows *root, parnmf_error *error) {
    if (!packed_allocate_like(root, x->precision, x->rows, x->offsets, error))
        return false;
    const packed_rows from = *x, to = *root;
#pragma omp parallel for num_threads(threads) firstprivate(from, to)
    for (int64_t p = 0; p < from.offsets[from.rows]; p++)
        packed_set(&to, p, packed_index(&from, p), sqrt(packed_value(&from, p)));
    return true;
}

int64_t packed_dense_cells(int64_t rows, int64_t cols, int64_t entries) {
    const double least_density = 0.4; /* below it the dense product is hardly the faster one */
    double cells = (double)round_up(rows, DENSE_ROWS) * (double)cols;
    return (double)entries >= least_density * cells ? (int64_t)cells : 0;
}

static void fill_dense_column(packed_rows x, packed_rows transposed, int64_t column) {
    size_t size = real_size(x.precision);
    for (int64_t row = 0; row < x.rows; row += DENSE_ROWS)
        memset((char *)x.dense + (size_t)dense_place(&x, row, column) * size, 0, DENSE_ROWS * size);
    transposed.precision = x.precision; /* one test for both, outside the loop */
    for (int64_t p = transposed.offsets[column]; p < transposed.offsets[column + 1]; p++) {
        int64_t place = dense_place(&x, packed_index(&transposed, p), column);
        if (x.precision == PARNMF_SINGLE)
            ((float *)x.dense)[place] = (float)packed_value(&transposed, p);
        else
            ((double *)x.dense)[place] = packed_value(&transposed, p);
    }
}

bool packed_add_dense(packed_rows *x, const packed_rows *transposed, int threads,
                      parnmf_error *error) {
    int64_t cells = packed_dense_cells(x->rows, transposed->rows, x->offsets[x->rows]);
    if (cells == 0)
        return true;
    x->dense_cols = transposed->rows;
    x->dense = allocate(cells, real_size(x->precision), error);
    if (!x->dense)
        return false;
#pragma omp parallel for num_threads(threads)
    for (int64_t column = 0; column < x->dense_cols; column++)
        fill_dense_column(*x, *transposed, column);
    return true;
}

void packed_relabel(const packed_rows *x, const int32_t *labels, int threads) {
    const packed_rows rows = *x;
#pragma omp parallel for num_threads(threads) firstprivate(rows)
    for (int64_t p = 0; p < rows.offsets[rows.rows]; p++)
        packed_set(&rows, p, (uint32_t)labels[packed_index(&rows, p)], packed_value(&rows, p));
}

bool packed_reorder(packed_rows *x, const int32_t *labels, int64_t rows, int threads,
                    parnmf_error *error) {
    SCOPED_BY(packed_free) packed_rows old = *x;
    if (!packed_begin(x, old.precision, rows, error))
        return false;
    for (int64_t row = 0; row < old.rows; row++)
        if (labels[row] >= 0)
            x->offsets[labels[row]] = packed_length(&old, row);
    if (!packed_allocate_entries(x, error))
        return false;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 1024)
    for (int64_t row = 0; row < old.rows; row++)
        if (labels[row] >= 0)
            copy_row(&old, row, x, x->offsets[labels[row]]);
    return true;
}

static void count_indices(packed_rows x, range rows, int64_t *counts, int64_t cols) {
    memset(counts, 0, (size_t)cols * sizeof *counts);
    for (int64_t p = x.offsets[rows.first], end = x.offsets[range_end(rows)]; p < end; p++)
        counts[packed_index(&x, p)]++;
}

/* Works on blocks of entries, whatever their rows, since the end of a short row is a mispredicted
 * branch. A block's places are found and prefetched first, and then written. */
static void scatter_rows(packed_rows x, range rows, int64_t *cursors, packed_rows transposed) {
    enum { BLOCK = 256 };
    size_t size = entry_size(x.precision);
    transposed.precision = x.precision; /* one test for both, outside the loop */
    int64_t next_row = rows.first, end = x.offsets[range_end(rows)];
    for (int64_t first = x.offsets[rows.first]; first < end; first += BLOCK) {
        int64_t count = min64(BLOCK, end - first), places[BLOCK];
        uint32_t row = (uint32_t)next_row - 1, rows_begun[BLOCK] = {0};
        for (; x.offsets[next_row] < first + count; next_row++)
            rows_begun[x.offsets[next_row] - first]++;
        for (int64_t i = 0; i < count; i++) {
            places[i] = cursors[packed_index(&x, first + i)]++;
            __builtin_prefetch((char *)transposed.entries + (size_t)places[i] * size, 1);
        }
        for (int64_t i = 0; i < count; i++)
            packed_set(&transposed, places[i], row += rows_begun[i], packed_value(&x, first + i));
    }
}

bool packed_transpose(const packed_rows *x, int64_t cols, int threads, packed_rows *transposed,
                      parnmf_error *error) {
    /* Each share has a cursor for each column; keep those smaller than the matrix. */
    int shares = (int)min64(threads, 1 + x->offsets[x->rows] / (cols + 1));
    SCOPED int64_t *cursors = allocate(shares * cols, sizeof *cursors, error);
    if (!packed_begin(transposed, x->precision, cols, error) || !cursors)
        return false;
    range all = {0, x->rows};
#pragma omp parallel for num_threads(threads)
    for (int s = 0; s < shares; s++)
        count_indices(*x, share_by_cost(x->offsets, all, 1, shares, s), cursors + s * cols, cols);
    for (int64_t column = 0, position = 0; column < cols; column++)
        for (int s = 0; s < shares; s++) {
            int64_t count = cursors[s * cols + column];
            cursors[s * cols + column] = position;
            position += count;
            transposed->offsets[column] += count;
        }
    if (!packed_allocate_entries(transposed, error))
        return false;
#pragma omp parallel for num_threads(threads)
    for (int s = 0; s < shares; s++)
        scatter_rows(*x, share_by_cost(x->offsets, all, 1, shares, s), cursors + s * cols,
                     *transposed);
    return true;
}
