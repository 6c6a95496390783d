#include "sparse/columns.h"

#include "base/memory.h"
#include "sparse/graphblas.h"

#include <float.h>
#include <math.h>

/* GraphBLAS works on copies of this many entries: enough to repay its passes over the columns. */
static int64_t run_entries(const csr *matrix) {
    return max64(1 << 20, 2 * matrix->cols);
}

bool column_counts_add(column_counts *counts, const csr *rows, parnmf_error *error) {
    if (!counts->documents) {
        counts->cols = rows->cols;
        /* With calloc, the pages of columns that stay empty take no memory. */
        counts->documents = calloc((size_t)rows->cols + 1, sizeof(double));
        counts->totals = calloc((size_t)rows->cols + 1, sizeof(double));
    }
    if (!counts->documents || !counts->totals)
        return fail(error, PARNMF_NO_MEMORY, "out of memory: could not get %.3g MB",
                    2e-6 * sizeof(double) * (double)rows->cols);
    counts->rows += rows->rows;
    for (int64_t p = 0, entries = rows->rows ? csr_entries(rows) : 0; p < entries; p++) {
        int64_t column = csr_column(rows, p);
        counts->documents[column]++;
        counts->totals[column] += csr_value(rows, p);
    }
    return true;
}

void column_counts_free(column_counts *counts) {
    free(counts->documents);
    free(counts->totals);
    *counts = (column_counts){0};
}

static bool keeps_order(const int64_t *targets, int64_t count) {
    int64_t last = -1;
    for (int64_t j = 0; j < count; j++) {
        if (targets[j] >= 0 && targets[j] < last)
            return false;
        last = max64(last, targets[j]);
    }
    return true;
}

/* Rows stay sorted, so one pass in place does it, several times faster than a product. */
static void move_in_order(csr *matrix, const int64_t *targets, int64_t cols) {
    int64_t kept = 0, p = 0;
    for (int64_t row = 0; row < matrix->rows; row++) {
        for (int64_t end = matrix->offsets[row + 1]; p < end; p++) {
            int64_t target = targets[csr_column(matrix, p)];
            csr_set(matrix, kept, target, csr_value(matrix, p));
            kept += target >= 0;
        }
        matrix->offsets[row + 1] = kept;
    }
    matrix->cols = cols;
}

/* The matrix with a 1 at (j, targets[j]). */
static bool selection_matrix(const int64_t *targets, int64_t from_cols, int64_t cols,
                             GrB_Matrix *selection, parnmf_error *error) {
    SCOPED_BY(csr_free) csr ones = {0};
    if (!csr_allocate(&ones, from_cols, cols, from_cols, PARNMF_SINGLE, error))
        return false;
    for (int64_t j = 0; j < from_cols; j++) {
        csr_set(&ones, ones.offsets[j], targets[j], 1);
        ones.offsets[j + 1] = ones.offsets[j] + (targets[j] >= 0);
    }
    return graphblas_from_csr(&ones, (range){0, from_cols}, selection, error);
}

static bool multiply_run(const csr *matrix, range run, GrB_Matrix selection, GrB_Descriptor threads,
                         csr *result, parnmf_error *error) {
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix a = NULL;
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix product = NULL;
    SCOPED_BY(csr_free) csr rows = {0};
    if (!graphblas_from_csr(matrix, run, &a, error) ||
        !graphblas_ok(
            GrB_Matrix_new(&product, GrB_FP64, (GrB_Index)run.count, (GrB_Index)result->cols),
            error) ||
        !graphblas_ok(GrB_mxm(product, NULL, NULL, GxB_PLUS_FIRST_FP64, a, selection, threads),
                      error) ||
        !graphblas_to_csr(product, &rows, error))
        return false;
    int64_t first = result->offsets[run.first];
    for (int64_t row = 1; row <= run.count; row++)
        result->offsets[run.first + row] = first + rows.offsets[row];
    for (int64_t p = 0; p < csr_entries(&rows); p++)
        csr_set(result, first + p, csr_column(&rows, p), csr_value(&rows, p));
    return true;
}

static bool move_by_product(csr *matrix, const int64_t *targets, int64_t cols, int threads,
                            parnmf_error *error) {
    SCOPED_BY(graphblas_end) graphblas_scope scope = {0};
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix selection = NULL;
    SCOPED_BY(csr_free) csr result = {0};
    if (!graphblas_begin(&scope, threads, error) ||
        !selection_matrix(targets, matrix->cols, cols, &selection, error) ||
        !csr_allocate(&result, matrix->rows, cols, csr_entries(matrix), csr_precision(matrix),
                      error))
        return false;
    for (range run = {0, 0}; range_end(run) < matrix->rows;) {
        run = graphblas_run_of_rows(matrix, range_end(run), run_entries(matrix));
        if (!multiply_run(matrix, run, selection, scope.plain, &result, error))
            return false;
    }
    csr_free(matrix);
    *matrix = result;
    result = (csr){0};
    return true;
}

bool columns_move(csr *matrix, const int64_t *targets, int64_t cols, int threads,
                  parnmf_error *error) {
    bool same_width = (cols <= INT32_MAX) == (matrix->columns32 != NULL);
    if (!same_width || !keeps_order(targets, matrix->cols))
        return move_by_product(matrix, targets, cols, threads, error);
    move_in_order(matrix, targets, cols);
    return true;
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
