/* Let A = I + L + L' be the Gram matrix of the components at length 1. After a sweep forward and
 * back, the error is the step times inverse(A) L L'. A weight held at zero, or a penalty, only
 * shrinks that. */
#include "solver/conditioning.h"

#include "base/memory.h"
#include "base/random.h"
#include "dist/lapack.h"

#include <math.h>

enum { POWER_STEPS = 8 };

static const int one = 1;
static const double safety = 2, ridge = 1e-12;

static void fill_cosines(const double *gram, int64_t k, int64_t stride, double *cosines) {
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = 0; j < k; j++) {
            double lengths = sqrt(gram[i * stride + i] * gram[j * stride + j]);
            cosines[i * k + j] = i == j        ? 1 + ridge
                                 : lengths > 0 ? gram[i * stride + j] / lengths
                                               : 0;
        }
}

/* v becomes L L' v. L lies below the diagonal, by rows, where dpotrf does not write. */
static void apply_overlaps(const double *a, int64_t k, double *v) {
    for (int64_t i = 0; i < k; i++) {
        double weight = v[i];
        v[i] = 0;
        for (int64_t j = 0; j < i; j++)
            v[j] += a[i * k + j] * weight;
    }
    for (int64_t i = k - 1; i >= 0; i--) {
        v[i] = 0;
        for (int64_t j = 0; j < i; j++)
            v[i] += a[i * k + j] * v[j];
    }
}

/* Returns the length that it had. */
static double normalize(double *v, int k) {
    double length = dnrm2_(&k, v, &one);
    for (int c = 0; length > 0 && c < k; c++)
        v[c] /= length;
    return length;
}

double steps_to_go(const double *gram, int k, int stride, parnmf_error *error) {
    SCOPED double *a = allocate((int64_t)k * k, sizeof *a, error);
    SCOPED double *v = allocate(k, sizeof *v, error);
    if (!a || !v)
        return 1;
    fill_cosines(gram, k, stride, a);
    int info = 0;
    dpotrf_("L", &k, a, &k, &info, 1);
    if (info != 0)
        return 1 / ridge;
    for (int c = 0; c < k; c++)
        v[c] = random_uniform(random_key(0, c)) - 0.5;
    double growth = normalize(v, k);
    for (int step = 0; step < POWER_STEPS; step++) {
        apply_overlaps(a, k, v);
        dpotrs_("L", &k, &one, a, &k, v, &k, &info, 1);
        growth = normalize(v, k);
    }
    return 1 + safety * growth;
}
