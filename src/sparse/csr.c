#include "sparse/csr.h"

#include "base/integers.h"
#include "base/memory.h"

#include <float.h>
#include <omp.h>

typedef struct {
    int64_t column;
    double value;
} row_entry;

bool csr_allocate(csr *matrix, int64_t rows, int64_t cols, int64_t entries,
                  parnmf_precision precision, parnmf_error *error) {
    *matrix = (csr){.rows = rows, .cols = cols};
    matrix->offsets = allocate(rows + 1, sizeof(int64_t), error);
    if (cols <= INT32_MAX)
        matrix->columns32 = allocate(entries, sizeof(int32_t), error);
    else
        matrix->columns64 = allocate(entries, sizeof(int64_t), error);
    if (precision == PARNMF_SINGLE)
        matrix->values32 = allocate(entries, sizeof(float), error);
    else
        matrix->values64 = allocate(entries, sizeof(double), error);
    if (failed(error)) {
        csr_free(matrix);
        return false;
    }
    matrix->offsets[0] = 0;
    return true;
}

void csr_free(csr *matrix) {
    free(matrix->offsets);
    free(matrix->columns32);
    free(matrix->columns64);
    free(matrix->values32);
    free(matrix->values64);
    *matrix = (csr){0};
}

static bool row_ascends(const csr *matrix, int64_t row) {
    bool ascends = true;
    for (int64_t p = matrix->offsets[row] + 1; p < matrix->offsets[row + 1]; p++)
        ascends &= csr_column(matrix, p - 1) < csr_column(matrix, p);
    return ascends;
}

/* The places where the columns do not ascend, over all entries at once, which vectorizes. */
static int64_t count_descents(const csr *matrix, range entries) {
    int64_t descents = 0;
    const csr x = *matrix;
    for (int64_t p = max64(entries.first, 1); p < range_end(entries); p++)
        descents += x.columns32 ? x.columns32[p - 1] >= x.columns32[p]
                                : x.columns64[p - 1] >= x.columns64[p];
    return descents;
}

/* A canonical matrix has descents only where a row begins. Also checks the rows' ends. */
static bool rows_ascend(const csr *matrix, range rows, range entries) {
    int64_t allowed = 0;
    bool inside = true;
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        int64_t first = matrix->offsets[row], end = matrix->offsets[row + 1];
        if (first == end)
            continue;
        allowed += first > 0 && csr_column(matrix, first - 1) >= csr_column(matrix, first);
        inside &= csr_column(matrix, first) >= 0 && csr_column(matrix, end - 1) < matrix->cols;
    }
    return inside && count_descents(matrix, entries) == allowed;
}

static bool values_pass(const csr *matrix, range entries, bool positive) {
    const csr x = *matrix;
    int faults = 0;
    for (int64_t p = entries.first; x.values32 && p < range_end(entries); p++)
        faults |=
            positive ? !((x.values32[p] > 0) & (x.values32[p] <= FLT_MAX)) : x.values32[p] == 0;
    for (int64_t p = entries.first; !x.values32 && p < range_end(entries); p++)
        faults |=
            positive ? !((x.values64[p] > 0) & (x.values64[p] <= DBL_MAX)) : x.values64[p] == 0;
    return !faults;
}

static bool is_canonical(const csr *matrix, bool positive, int threads) {
    enum { BATCH = 256 };
    bool canonical = true;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(&& : canonical)
    for (int64_t row = 0; row < matrix->rows; row += BATCH) {
        range rows = {row, min64(BATCH, matrix->rows - row)};
        int64_t first = matrix->offsets[row];
        range entries = {first, matrix->offsets[range_end(rows)] - first};
        canonical = canonical && rows_ascend(matrix, rows, entries) &&
                    values_pass(matrix, entries, positive);
    }
    return canonical;
}

bool csr_is_canonical(const csr *matrix, int threads) {
    return is_canonical(matrix, false, threads);
}

bool csr_is_clean(const csr *matrix, int threads) {
    return is_canonical(matrix, true, threads);
}

/* Ties go by value, so that the sum of duplicates does not depend on their order in the input. */
static bool precedes(row_entry a, row_entry b) {
    return a.column < b.column || (a.column == b.column && a.value < b.value);
}

/* A merge sort, several times faster than qsort's call per comparison. Returns the sorted one of
 * the two buffers. */
static row_entry *sort_entries(row_entry *from, row_entry *to, int64_t count) {
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t first = 0; first < count; first += 2 * width) {
            int64_t middle = min64(first + width, count), end = min64(middle + width, count);
            int64_t left = first, right = middle;
            for (int64_t out = first; out < end; out++) {
                bool take_right =
                    left == middle || (right < end && precedes(from[right], from[left]));
                to[out] = from[take_right ? right : left];
                right += take_right;
                left += !take_right;
            }
        }
        row_entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Returns whether the row has duplicates. */
static bool sort_row(const csr *matrix, int64_t row, row_entry *scratch) {
    int64_t first = matrix->offsets[row], count = matrix->offsets[row + 1] - first;
    for (int64_t i = 0; i < count; i++)
        scratch[i] = (row_entry){csr_column(matrix, first + i), csr_value(matrix, first + i)};
    const row_entry *sorted = sort_entries(scratch, scratch + count, count);
    for (int64_t i = 0; i < count; i++)
        csr_set(matrix, first + i, sorted[i].column, sorted[i].value);
    return !row_ascends(matrix, row);
}

static bool sort_rows(const csr *matrix, int threads, bool *duplicates, parnmf_error *error) {
    int64_t longest = 0;
    for (int64_t row = 0; row < matrix->rows; row++)
        longest = max64(longest, matrix->offsets[row + 1] - matrix->offsets[row]);
    SCOPED row_entry *scratch = allocate(2 * longest * threads, sizeof *scratch, error);
    if (!scratch)
        return false;
    bool found = false;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 256) reduction(|| : found)
    for (int64_t row = 0; row < matrix->rows; row++)
        if (!row_ascends(matrix, row) &&
            sort_row(matrix, row, scratch + 2 * longest * omp_get_thread_num()))
            found = true;
    *duplicates = found;
    return true;
}

static bool widen_values(csr *matrix, parnmf_error *error) {
    matrix->values64 = allocate(csr_entries(matrix), sizeof(double), error);
    if (!matrix->values64)
        return false;
    for (int64_t p = 0; p < csr_entries(matrix); p++)
        matrix->values64[p] = (double)matrix->values32[p];
    release(&matrix->values32);
    return true;
}

static void merge_sorted_rows(const csr *matrix) {
    int64_t kept = 0, p = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        for (int64_t end = matrix->offsets[row + 1]; p < end;) {
            int64_t column = csr_column(matrix, p);
            double sum = 0;
            while (p < end && csr_column(matrix, p) == column)
                sum += csr_value(matrix, p++);
            if (sum != 0)
                csr_set(matrix, kept++, column, sum);
        }
        matrix->offsets[row + 1] = kept;
    }
}

bool csr_canonicalize(csr *matrix, int threads, parnmf_error *error) {
    if (csr_is_canonical(matrix, threads))
        return true;
    bool duplicates = false;
    if (!sort_rows(matrix, threads, &duplicates, error))
        return false;
    if (duplicates && matrix->values32 && !widen_values(matrix, error))
        return false;
    merge_sorted_rows(matrix);
    return true;
}
