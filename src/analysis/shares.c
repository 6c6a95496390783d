#include "analysis/shares.h"

#include "analysis/row_sums.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>

void add_rows(int k, int64_t count, const double *restrict values, double *restrict sums) {
    for (int64_t row = 0; row < count; row++)
        for (int c = 0; c < k; c++)
            sums[c] += values[row * k + c];
}

static double scale_to_sum_1(int k, double *values) {
    double total = row_total(values, k);
    for (int c = 0; c < k && total > 0; c++)
        values[c] /= total;
    return total;
}

double sums_to_shares(MPI_Comm comm, int k, double *sums) {
    all_reduce(comm, sums, k, MPI_DOUBLE, MPI_SUM);
    return scale_to_sum_1(k, sums);
}

bool measure_components(factor_source h, parnmf_loss loss, double *sums, double *lengths,
                        parnmf_error *error) {
    double *squares = lengths;
    for (int c = 0; c < h.k; c++)
        sums[c] = squares[c] = 0;
    SCOPED_BY(scan_close) factor_scan scan = scan_open(h, error);
    while (scan_next(&scan, error))
        for (const double *column = scan.values; column < scan.values + scan.rows.count * h.k;
             column += h.k)
            for (int c = 0; c < h.k; c++) {
                sums[c] += column[c];
                squares[c] += column[c] * column[c];
            }
    if (failed(error))
        return false;
    all_reduce(h.comm, sums, h.k, MPI_DOUBLE, MPI_SUM);
    all_reduce(h.comm, squares, h.k, MPI_DOUBLE, MPI_SUM);
    for (int c = 0; c < h.k; c++)
        lengths[c] = loss == PARNMF_FROBENIUS && sums[c] > 0 ? sqrt(squares[c]) / sums[c] : 1;
    return true;
}

bool weights_to_shares(int k, const double *weights, const double *lengths, double *shares) {
    for (int c = 0; c < k; c++)
        shares[c] = weights[c] * lengths[c];
    return scale_to_sum_1(k, shares) > 0;
}
