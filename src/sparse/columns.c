#include "sparse/columns.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>

bool column_counts_add(column_counts *counts, const csr *rows, parnmf_error *error) {
    if (!counts->documents) {
        counts->cols = rows->cols;
        /* With calloc, the pages of columns that stay empty take no memory. */
        counts->documents = calloc((size_t)rows->cols + 1, sizeof(double));
        counts->totals = calloc((size_t)rows->cols + 1, sizeof(double));
        if ((counts->missing = rows->missing) == PARNMF_MISSING_NAN)
            counts->unknown = allocate_zeroed(rows->cols, sizeof(double), error);
    }
    if (!counts->documents || !counts->totals)
        return fail(error, PARNMF_NO_MEMORY, "out of memory: could not get %.3g MB",
                    2e-6 * sizeof(double) * (double)rows->cols);
    counts->rows += rows->rows;
    for (int64_t p = 0, entries = rows->rows ? csr_entries(rows) : 0; p < entries; p++) {
        int64_t column = csr_column(rows, p);
        counts->documents[column]++;
        counts->totals[column] += csr_value(rows, p);
        if (counts->unknown)
            counts->unknown[column] += csr_value(rows, p) == 0;
    }
    return !failed(error);
}

double known_rows(const column_counts *counts, int64_t column) {
    return counts->missing == PARNMF_MISSING_ABSENT
               ? counts->documents[column]
               : (double)counts->rows - (counts->unknown ? counts->unknown[column] : 0);
}

double rows_with_column(const column_counts *counts, int64_t column) {
    return counts->documents[column] - (counts->unknown ? counts->unknown[column] : 0);
}

void column_counts_free(column_counts *counts) {
    free(counts->documents);
    free(counts->totals);
    free(counts->unknown);
    *counts = (column_counts){0};
}

/* Gives the column indices the width that `cols` needs. */
static bool set_width(csr *matrix, int64_t cols, int threads, parnmf_error *error) {
    matrix->cols = cols;
    if ((cols <= INT32_MAX) == (matrix->columns32 != NULL))
        return true;
    csr copy = {0};
    if (!csr_copy(matrix, csr_precision(matrix), threads, &copy, error))
        return false;
    csr_free(matrix);
    *matrix = copy;
    return true;
}

bool columns_move(csr *matrix, const int64_t *targets, int64_t cols, int threads,
                  parnmf_error *error) {
    if (cols > matrix->cols && !set_width(matrix, cols, threads, error))
        return false;
    int64_t kept = 0, p = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        for (int64_t end = matrix->offsets[row + 1]; p < end; p++) {
            int64_t target = targets[csr_column(matrix, p)];
            csr_set(matrix, kept, target, csr_value(matrix, p));
            kept += target >= 0;
        }
        matrix->offsets[row + 1] = kept;
    }
    return set_width(matrix, cols, threads, error) && csr_canonicalize(matrix, threads, error);
}

/* Dividing by the largest value first keeps the squares in range, whatever the units. */
static void weigh_row(const csr *matrix, int64_t row, const double *factors, double *values) {
    int64_t first = matrix->offsets[row], end = matrix->offsets[row + 1];
    double largest = 0, squares = 0;
    for (int64_t p = first; p < end; p++)
        largest = csr_value(matrix, p) > largest ? csr_value(matrix, p) : largest;
    for (int64_t p = first; p < end; p++) {
        values[p] = csr_value(matrix, p) / largest * factors[csr_column(matrix, p)];
        squares += values[p] * values[p];
    }
    double scale = 1 / sqrt(squares);
    for (int64_t p = first; p < end; p++)
        values[p] = values[p] * scale > 0 ? values[p] * scale : DBL_TRUE_MIN;
}

bool columns_weigh(csr *matrix, const double *factors, int threads, parnmf_error *error) {
    double *values = matrix->values64;
    if (!values && !(values = allocate(csr_entries(matrix), sizeof *values, error)))
        return false;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 256)
    for (int64_t row = 0; row < matrix->rows; row++)
        weigh_row(matrix, row, factors, values);
    release(&matrix->values32);
    matrix->values64 = values;
    return true;
}
