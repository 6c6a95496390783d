/* Checking that a csr is canonical, and making it so. */
#include "sparse/csr.h"

#include "base/integers.h"
#include "base/memory.h"

#include <float.h>
#include <omp.h>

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
                    ((matrix->missing && !positive) || values_pass(matrix, entries, positive));
    }
    return canonical;
}

bool csr_is_canonical(const csr *matrix, int threads) {
    return is_canonical(matrix, false, threads);
}

bool csr_is_clean(const csr *matrix, int threads) {
    return is_canonical(matrix, true, threads);
}

typedef struct {
    int64_t column;
    double value;
} row_entry;

enum { SHORT_ROW = 96, LANES = 4, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef int32_t column_lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

/* An entry's place is the count of lower columns. That takes count^2 comparisons, but in vectors
 * and with no branch to mispredict. False, with `sorted` incomplete, if a column repeats. */
static bool sort_by_rank(const row_entry *entries, int64_t count, row_entry *sorted) {
    column_lanes columns[SHORT_ROW / LANES];
    int64_t vectors = divide_up(count, LANES), sum_of_places = 0;
    for (int64_t i = 0; i < vectors * LANES; i++)
        columns[i / LANES][i % LANES] = i < count ? (int32_t)entries[i].column : INT32_MAX;
    for (int64_t v = 0; v < vectors; v++) {
        column_lanes places = {0};
        for (int64_t i = 0; i < count; i++)
            places -= columns[v] > (int32_t)entries[i].column;
        for (int64_t i = v * LANES; i < min64(count, (v + 1) * LANES); i++) {
            sorted[places[i % LANES]] = entries[i];
            sum_of_places += places[i % LANES];
        }
    }
    return sum_of_places == count * (count - 1) / 2;
}

/* A radix sort. Returns the sorted one of the two buffers. */
static row_entry *sort_by_digits(row_entry *from, row_entry *to, int64_t count, int64_t cols) {
    for (int shift = 0; shift < 64 && (cols - 1) >> shift > 0; shift += DIGIT_BITS) {
        int64_t places[DIGITS + 1] = {0};
        for (int64_t i = 0; i < count; i++)
            places[from[i].column >> shift & (DIGITS - 1)]++;
        sizes_to_offsets(places, DIGITS);
        for (int64_t i = 0; i < count; i++)
            to[places[from[i].column >> shift & (DIGITS - 1)]++] = from[i];
        row_entry *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static int compare_values(const void *left, const void *right) {
    const row_entry *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* So that the sum of duplicates does not depend on their order in the input. */
static void sort_duplicates(row_entry *sorted, int64_t count) {
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end].column == sorted[first].column)
            end++;
        if (end - first > 2)
            qsort(sorted + first, (size_t)(end - first), sizeof *sorted, compare_values);
    }
}

/* Returns whether the row has duplicates. */
static bool sort_row(const csr *matrix, int64_t row, row_entry *scratch) {
    int64_t first = matrix->offsets[row], count = matrix->offsets[row + 1] - first;
    for (int64_t i = 0; i < count; i++)
        scratch[i] = (row_entry){csr_column(matrix, first + i), csr_value(matrix, first + i)};
    row_entry *sorted = scratch + count;
    if (count > SHORT_ROW || !matrix->columns32 || !sort_by_rank(scratch, count, sorted)) {
        sorted = sort_by_digits(scratch, sorted, count, matrix->cols);
        sort_duplicates(sorted, count);
    }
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
            int64_t column = csr_column(matrix, p), first = p;
            double sum = 0;
            while (p < end && csr_column(matrix, p) == column)
                sum += csr_value(matrix, p++);
            if (matrix->missing == PARNMF_MISSING_ABSENT) /* two ratings of 4 are no 8 */
                sum /= (double)(p - first);
            if (sum != 0 || matrix->missing)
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
