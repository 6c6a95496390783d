#include "io/reading/census.h"

#include "comm/collective.h"

#include <math.h>

static bool is_whole(double value) {
    return fabs(value) >= 0x1p52 || value == (double)(int64_t)value;
}

static void start_if_empty(matrix_census *census) {
    if (census->entries == 0) {
        census->least = HUGE_VAL;
        census->greatest = -HUGE_VAL;
    }
}

bool census_count(matrix_census *census, const csr *rows, int threads, parnmf_error *error) {
    start_if_empty(census);
    matrix_census c = *census; /* a copy stays in registers */
    for (int64_t row = 0; row < rows->rows; row++) {
        double row_sum = 0;
        for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++) {
            double value = csr_value(rows, p);
            row_sum += value;
            c.least = value < c.least ? value : c.least;
            c.greatest = value > c.greatest ? value : c.greatest;
            c.negatives += value < 0;
            c.fractional = c.fractional || !is_whole(value);
        }
        c.sum += row_sum;
        c.filled_rows += rows->offsets[row] < rows->offsets[row + 1];
    }
    c.entries += csr_entries(rows);
    c.wide = c.wide || csr_precision(rows) == PARNMF_DOUBLE;
    *census = c;
    for (int64_t row = 0; row < rows->rows; row++)
        if (rows->offsets[row] < rows->offsets[row + 1])
            census_add(&census->row_lengths, rows->offsets[row + 1] - rows->offsets[row]);
    return column_counts_add(&census->columns, rows, threads, error);
}

void census_finish(MPI_Comm comm, matrix_census *census) {
    census->entries = all_reduce_int64(comm, census->entries, MPI_SUM);
    census->negatives = all_reduce_int64(comm, census->negatives, MPI_SUM);
    census->filled_rows = all_reduce_int64(comm, census->filled_rows, MPI_SUM);
    census->sum = all_reduce_double(comm, census->sum, MPI_SUM);
    census->least = all_reduce_double(comm, census->least, MPI_MIN);
    census->greatest = all_reduce_double(comm, census->greatest, MPI_MAX);
    census->fractional = all_reduce_int64(comm, census->fractional, MPI_MAX);
    census->wide = all_reduce_int64(comm, census->wide, MPI_MAX);
    all_reduce(comm, &census->row_lengths, CENSUS_NUMBERS, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, census->columns.documents, census->columns.cols, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, census->columns.totals, census->columns.cols, MPI_DOUBLE, MPI_SUM);
}

void census_free(matrix_census *census) {
    column_counts_free(&census->columns);
    *census = (matrix_census){0};
}
