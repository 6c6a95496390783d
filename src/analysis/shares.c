#include "analysis/shares.h"

#include "analysis/row_sums.h"
#include "comm/collective.h"

void add_rows(int k, int64_t count, const double *restrict values, double *restrict sums) {
    for (int64_t row = 0; row < count; row++)
        for (int c = 0; c < k; c++)
            sums[c] += values[row * k + c];
}

void sums_to_shares(MPI_Comm comm, int k, double *sums) {
    all_reduce(comm, sums, k, MPI_DOUBLE, MPI_SUM);
    double total = row_total(sums, k);
    for (int c = 0; c < k && total > 0; c++)
        sums[c] /= total;
}
