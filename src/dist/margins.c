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

typedef struct {
    double values, squares, entropy; /* the last is of x log x */
} value_sums;

static value_sums sum_piece(packed_rows x, range entries, bool with_entropy) {
    value_sums sums = {0};
    for (int64_t p = entries.first; p < range_end(entries); p++) {
        double value = packed_value(&x, p);
        sums.values += value;
        sums.squares += value * value;
        if (with_entropy)
            sums.entropy += x_log_x(value);
    }
    return sums;
}

/* Over this rank's entries, in a fixed number of pieces, so that threads do not change the bits. */
static value_sums sum_entries(const dist_matrix *matrix, bool with_entropy) {
    enum { PIECES = 64 };
    const packed_rows *x = &matrix->axes[PARNMF_W].x;
    value_sums pieces[PIECES], total = {0};
#pragma omp parallel for num_threads(matrix->threads)
    for (int piece = 0; piece < PIECES; piece++)
        pieces[piece] = sum_piece(*x, even_share(x->offsets[x->rows], PIECES, piece), with_entropy);
    for (const value_sums *piece = pieces; piece < pieces + PIECES; piece++) {
        total.values += piece->values;
        total.squares += piece->squares;
        total.entropy += piece->entropy;
    }
    return total;
}

void sum_values(dist_matrix *matrix) {
    value_sums own = sum_entries(matrix, false);
    matrix->sum = all_reduce_double(matrix->comm, own.values, MPI_SUM);
    matrix->squares = all_reduce_double(matrix->comm, own.squares, MPI_SUM);
}

bool independence_divergence(const dist_matrix *matrix, double *divergence, parnmf_error *error) {
    double total = sum_entries(matrix, true).entropy;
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
