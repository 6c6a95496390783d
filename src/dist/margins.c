#include "dist/margins.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

static double x_log_x(double x) {
    return x > 0 ? x * log(x) : 0;
}

typedef struct {
    double values, squares, entropy; /* the last is of x log x */
} value_sums;

static inline value_sums sum_entries(packed_rows x, range entries) {
    double values = 0, squares = 0;
#pragma omp simd reduction(+ : values, squares)
    for (int64_t p = entries.first; p < range_end(entries); p++) {
        values += packed_value(&x, p);
        squares += packed_value(&x, p) * packed_value(&x, p);
    }
    return (value_sums){values, squares};
}

/* Counts have few distinct values, so a small cache spares nearly every logarithm. */
static double sum_entropy(packed_rows x, range entries) {
    enum { SLOTS = 256, SLOT_SHIFT = 47 }; /* by the low bits of the exponent, and five more */
    double values[SLOTS] = {0}, results[SLOTS] = {0}, sum = 0;
    for (int64_t p = entries.first; p < range_end(entries); p++) {
        double value = packed_value(&x, p);
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        uint64_t slot = (bits >> SLOT_SHIFT) % SLOTS;
        if (values[slot] != value)
            results[slot] = x_log_x(values[slot] = value);
        sum += results[slot];
    }
    return sum;
}

double *margin_sums(const dist_matrix *matrix, parnmf_factor side, bool squared,
                    parnmf_error *error) {
    const axis *a = &matrix->axes[side];
    double *sums = allocate(a->local, sizeof *sums, error);
    const packed_rows x = a->x;
#pragma omp parallel for num_threads(matrix->threads) schedule(dynamic, 256) firstprivate(x)
    for (int64_t i = 0; i < (sums ? a->local : 0); i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t p = x.offsets[i]; p < x.offsets[i + 1]; p++)
            sum += packed_value(&x, p) * (squared ? packed_value(&x, p) : 1);
        sums[i] = sum;
    }
    if (!axis_reduce(a, matrix->comm, sums, MPI_SUM, error))
        release(&sums);
    return sums;
}

/* Over all ranks' entries, each rank's in a fixed number of pieces, so that the number of threads
 * does not change the bits. */
static value_sums sum_matrix(const dist_matrix *matrix, bool with_entropy) {
    enum { PIECES = 64 };
    const packed_rows *x = &matrix->axes[PARNMF_W].x;
    value_sums pieces[PIECES], total = {0};
#pragma omp parallel for num_threads(matrix->threads)
    for (int piece = 0; piece < PIECES; piece++) {
        range entries = even_share(x->offsets[x->rows], PIECES, piece);
        pieces[piece] = sum_entries(*x, entries);
        pieces[piece].entropy = with_entropy ? sum_entropy(*x, entries) : 0;
    }
    for (const value_sums *piece = pieces; piece < pieces + PIECES; piece++) {
        total.values += piece->values;
        total.squares += piece->squares;
        total.entropy += piece->entropy;
    }
    all_reduce(matrix->comm, &total, sizeof total / sizeof(double), MPI_DOUBLE, MPI_SUM);
    return total;
}

void sum_values(dist_matrix *matrix) {
    value_sums total = sum_matrix(matrix, false);
    matrix->sum = total.values;
    matrix->squares = total.squares;
}

/* sum x log x - sum r log r - sum c log c + t log t, for row sums r, column sums c and total t. */
bool independence_divergence(const dist_matrix *matrix, double *divergence, parnmf_error *error) {
    *divergence = matrix->divergence;
    if (matrix->streamed)
        return true;
    double total = comm_rank(matrix->comm) == 0 ? x_log_x(matrix->sum) : 0;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        SCOPED double *sums = margin_sums(matrix, side, false, error);
        if (!sums)
            return false;
        for (int64_t i = 0; i < matrix->axes[side].owned; i++)
            total -= x_log_x(sums[i]);
    }
    *divergence = all_reduce_double(matrix->comm, total, MPI_SUM);
    *divergence += sum_matrix(matrix, true).entropy;
    return true;
}
