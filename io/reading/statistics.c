#include "io/reading/statistics.h"

#include "comm/collective.h"

#include <math.h>

static bool is_whole(double value) {
    return fabs(value) >= 0x1p52 || value == (double)(int64_t)value;
}

static void start_if_empty(matrix_statistics *statistics) {
    if (statistics->entries == 0) {
        statistics->least = HUGE_VAL;
        statistics->greatest = -HUGE_VAL;
    }
}

bool statistics_add(matrix_statistics *statistics, const csr *rows, parnmf_error *error) {
    start_if_empty(statistics);
    matrix_statistics c = *statistics; /* a copy stays in registers */
    for (int64_t row = 0; row < rows->rows; row++) {
        double row_sum = 0;
        for (int64_t p = rows->offsets[row]; p < rows->offsets[row + 1]; p++) {
            double value = csr_value(rows, p);
            c.zeros += value == 0;
            if (value == 0 && rows->missing == PARNMF_MISSING_NAN)
                continue;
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
    *statistics = c;
    for (int64_t row = 0; row < rows->rows; row++)
        if (rows->offsets[row] < rows->offsets[row + 1])
            histogram_add(&statistics->row_lengths, rows->offsets[row + 1] - rows->offsets[row]);
    return column_counts_add(&statistics->columns, rows, error);
}

void statistics_finish(MPI_Comm comm, matrix_statistics *statistics) {
    statistics->entries = all_reduce_int64(comm, statistics->entries, MPI_SUM);
    statistics->zeros = all_reduce_int64(comm, statistics->zeros, MPI_SUM);
    statistics->negatives = all_reduce_int64(comm, statistics->negatives, MPI_SUM);
    statistics->filled_rows = all_reduce_int64(comm, statistics->filled_rows, MPI_SUM);
    statistics->sum = all_reduce_double(comm, statistics->sum, MPI_SUM);
    statistics->least = all_reduce_double(comm, statistics->least, MPI_MIN);
    statistics->greatest = all_reduce_double(comm, statistics->greatest, MPI_MAX);
    statistics->fractional = all_reduce_int64(comm, statistics->fractional, MPI_MAX);
    statistics->wide = all_reduce_int64(comm, statistics->wide, MPI_MAX);
    all_reduce(comm, &statistics->row_lengths, HISTOGRAM_NUMBERS, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, statistics->columns.documents, statistics->columns.cols, MPI_DOUBLE, MPI_SUM);
}

void statistics_free(matrix_statistics *statistics) {
    column_counts_free(&statistics->columns);
    *statistics = (matrix_statistics){0};
}
