/* The NNDSVD starts of Boutsidis and Gallopoulos (2008). Each pair of singular vectors gives the
 * heavier of its positive and its negative halves as a component. */
#include "solver/fit.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/svd.h"

#include <math.h>
#include <string.h>

/* For each vector: the squared norms of its halves, and a sum whose sign fixes the vector's. */
enum { POSITIVE, NEGATIVE, ORIENTATION, HALF_SUMS };

static void sum_halves(const void *context, int64_t index, double *row, double *sums) {
    int k = *(const int *)context;
    double weight = random_uniform(random_key(0, index));
    for (int c = 0; c < k; c++) {
        double positive = row[c] > 0 ? row[c] : 0, negative = row[c] - positive;
        sums[POSITIVE * k + c] += positive * positive;
        sums[NEGATIVE * k + c] += negative * negative;
        sums[ORIENTATION * k + c] += weight * row[c];
    }
}

typedef struct {
    int k;
    const double *scales; /* negative to take the negative half */
    double noise;         /* smaller entries of a unit vector count as zeros */
    double fill;          /* for zeros */
    bool at_random;
    uint64_t key;
} half_taker;

static void take_halves(const void *context, int64_t index, double *row, double *sums) {
    const half_taker *t = context;
    (void)sums;
    uint64_t key = random_key(t->key, index);
    for (int c = 0; c < t->k; c++) {
        double value = row[c] * t->scales[c];
        row[c] = value > t->noise * fabs(t->scales[c]) ? value : 0;
    }
    for (int c = 0; t->fill > 0 && c < t->k; c++) {
        double fill = t->at_random ? t->fill * random_uniform(random_key(key, c)) / 50 : t->fill;
        row[c] = row[c] > 0 ? row[c] : fill;
    }
}

/* Equal halves, as in symmetric matrices, are settled by the orientation and not by rounding. */
static void choose_halves(int k, const double *sigma, double *const sums[2], double *scales[2]) {
    const double *u = sums[PARNMF_W], *v = sums[PARNMF_H];
    for (int c = 0; c < k; c++) {
        double positive = u[POSITIVE * k + c] * v[POSITIVE * k + c];
        double negative = u[NEGATIVE * k + c] * v[NEGATIVE * k + c];
        bool tied = fabs(positive - negative) <= 1e-4 * (positive + negative);
        int half = (tied ? v[ORIENTATION * k + c] > 0 : positive > negative) ? POSITIVE : NEGATIVE;
        double weight = sigma[c] * sqrt(u[half * k + c] * v[half * k + c]);
        for (int side = 0; side < 2; side++)
            scales[side][c] =
                weight > 0 ? (half == POSITIVE ? 1 : -1) * sqrt(weight / sums[side][half * k + c])
                           : 0;
    }
}

/* The mean of X, as usual, but in the units of a factor. */
static double filler(const nmf_solver *s) {
    const dist_matrix *x = s->matrix;
    return s->options.init == PARNMF_INIT_NNDSVD ? 0 : mean_value(x) / sqrt(typical_value(x));
}

bool start_nndsvd(nmf_solver *s, parnmf_error *error) {
    int k = s->options.k;
    int64_t sum_count = (int64_t)HALF_SUMS * k;
    SCOPED_BY(svd_free) partial_svd svd = {0};
    SCOPED double *memory = allocate(2 * (sum_count + k), sizeof *memory, error);
    if (!agree(s->matrix->comm, error) || !svd_estimate(&svd, s->matrix, k, s->options.seed, error))
        return false;
    double *sums[2] = {memory, memory + sum_count};
    double *scales[2] = {memory + 2 * sum_count, memory + 2 * sum_count + k};
    for (int side = 0; side < 2; side++)
        memcpy(sums[side], factor_visit(&svd.vectors[side], NULL, sum_halves, &k, sum_count),
               (size_t)sum_count * sizeof *memory);
    choose_halves(k, svd.sigma, sums, scales);
    for (int side = 0; side < 2; side++) {
        half_taker taker = {k,
                            scales[side],
                            1e-3 * sqrt(precision_epsilon(s->matrix->precision)),
                            filler(s),
                            s->options.init == PARNMF_INIT_NNDSVDAR,
                            random_key((uint64_t)s->options.seed, side)};
        factor_visit(&svd.vectors[side], &s->sides[side].current, take_halves, &taker, 0);
        factor_destroy(&svd.vectors[side]);
    }
    return true;
}
