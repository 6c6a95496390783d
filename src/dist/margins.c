#include "dist/margins.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>

double *line_sums(const dist_matrix *matrix, parnmf_factor side, bool squared,
                  parnmf_error *error) {
    const axis *a = &matrix->axes[side];
    double *sums = allocate(a->local, sizeof *sums, error);
    SCOPED double *received = allocate(axis_copies(a), sizeof *received, error);
    if (!agree(matrix->comm, error)) {
        free(sums);
        return NULL;
    }
    const packed_rows x = a->x;
#pragma omp parallel for num_threads(matrix->threads) schedule(dynamic, 64) firstprivate(x)
    for (int64_t i = 0; i < a->local; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t p = x.offsets[i]; p < x.offsets[i + 1]; p++)
            sum += packed_value(&x, p) * (squared ? packed_value(&x, p) : 1);
        sums[i] = sum;
    }
    all_to_all(a->comm, sums + a->owned, a->ghost_offsets, received, a->copy_offsets, sizeof *sums);
    for (int64_t i = 0; i < axis_copies(a); i++)
        sums[a->copied[i]] += received[i];
    return sums;
}

static double x_log_x(double x) {
    return x > 0 ? x * log(x) : 0;
}

static double entries_x_log_x(const dist_matrix *matrix) {
    enum { PIECES = 64 }; /* fixed, so that the threads do not change the rounding */
    const packed_rows x = matrix->axes[PARNMF_W].x;
    double sums[PIECES], total = 0;
#pragma omp parallel for num_threads(matrix->threads) firstprivate(x)
    for (int piece = 0; piece < PIECES; piece++) {
        range entries = even_share(x.offsets[x.rows], PIECES, piece);
        double sum = 0;
        for (int64_t p = entries.first; p < range_end(entries); p++)
            sum += x_log_x(packed_value(&x, p));
        sums[piece] = sum;
    }
    for (int piece = 0; piece < PIECES; piece++)
        total += sums[piece];
    return total;
}

bool independence_divergence(const dist_matrix *matrix, double *divergence, parnmf_error *error) {
    double total = entries_x_log_x(matrix);
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        SCOPED double *sums = line_sums(matrix, side, false, error);
        if (!sums)
            return false;
        for (int64_t i = 0; i < matrix->axes[side].owned; i++)
            total -= x_log_x(sums[i]);
    }
    *divergence = all_reduce_double(matrix->comm, total, MPI_SUM) + x_log_x(matrix->sum);
    return true;
}
