/* A factorization in miniature. Choose anchor columns, some more than k; regress the other columns
 * on them; then refine the components by least squares, while merging them down to k. */
#include "solver/start/reduced_nmf.h"

#include "base/memory.h"
#include "base/random.h"
#include "dist/lapack.h"
#include "kernels/kernels.h"
#include "solver/start/choice.h"
#include "solver/start/merging.h"

#include <string.h>

enum { SWEEPS = 3, PARTS_PER_THREAD = 32 };

/* Beyond k, in each round. The last mergers decide most, so they are judged on refined components.
 */
static const int spare_components[] = {16, 16, 16, 2, 0};

/* The arrays go by rows of `stride`. Beyond `count`, the components and their coupling are zero. */
typedef struct {
    const double *gram;
    const kernel_table *kernels;
    int n, count, stride, threads;
    double *components;         /* H', n rows */
    double *targets, *coupling; /* X'W and W'W, for the W that the components are solved against */
    double *overlaps, *inverse; /* HH', and its inverse */
    double *mix;                /* the least-squares W is X times this */
    double *no_penalty, *unused_sums;
    char *scratch;
} outline;

static bool outline_create(outline *o, parnmf_error *error) {
    o->kernels = kernels_select(PARNMF_DOUBLE, o->count, error);
    if (!o->kernels)
        return false;
    o->stride = kernels_stride(o->kernels, o->count);
    size_t row = (size_t)o->stride * sizeof(double);
    o->components = allocate_zeroed(o->n, row, error);
    o->targets = allocate_zeroed(o->n, row, error);
    o->mix = allocate(o->n, row, error);
    o->coupling = allocate_zeroed(o->stride, row, error);
    o->overlaps = allocate(o->stride, row, error);
    o->inverse = allocate(o->stride, row, error);
    o->no_penalty = allocate_zeroed(1, row, error);
    o->unused_sums = allocate_zeroed((int64_t)o->threads * COMPONENT_SUMS, row, error);
    o->scratch = allocate(o->threads, o->kernels->scratch_bytes(o->stride), error);
    return !failed(error);
}

static void outline_free(outline *o) {
    free(o->components);
    free(o->targets);
    free(o->mix);
    free(o->coupling);
    free(o->overlaps);
    free(o->inverse);
    free(o->no_penalty);
    free(o->unused_sums);
    free(o->scratch);
}

typedef struct {
    const double *values;
    int rows, cols, stride;
    bool transposed; /* if so, `rows` and `cols` are those of the transpose */
} left_matrix;

/* out = a b, where b and out have a column for each component. */
static void multiply(const outline *o, left_matrix a, const double *b, double *out) {
    const double one = 1, zero = 0;
#pragma omp parallel for num_threads(o->threads)
    for (int t = 0; t < o->threads; t++) {
        range share = even_share(a.rows, o->threads, t);
        int rows = (int)share.count;
        dgemm_("N", a.transposed ? "T" : "N", &o->count, &rows, &a.cols, &one, b, &o->stride,
               a.values + share.first * (a.transposed ? 1 : a.stride), &a.stride, &zero,
               out + share.first * o->stride, &o->stride, 1, 1);
    }
}

static void inner_products(const outline *o, const double *a, const double *b, double *square) {
    multiply(o, (left_matrix){a, o->count, o->n, o->stride, true}, b, square);
}

/* W becomes the anchor columns. */
static void weigh_by_anchors(const outline *o, const int *anchors) {
    int64_t stride = o->stride;
    for (int64_t j = 0; j < o->n; j++)
        for (int c = 0; c < o->count; c++)
            o->targets[j * stride + c] = o->gram[j * o->n + anchors[c]];
    for (int c = 0; c < o->count; c++) {
        memcpy(o->coupling + c * stride, o->targets + anchors[c] * stride,
               (size_t)stride * sizeof(double));
        o->components[anchors[c] * stride + c] = 1;
    }
}

/* W becomes the least-squares weights of the components, whatever their signs. False if the
 * components are too close to dependent. */
static bool solve_weights(const outline *o) {
    int64_t stride = o->stride;
    int info = 0;
    inner_products(o, o->components, o->components, o->overlaps);
    memset(o->inverse, 0, (size_t)(stride * stride) * sizeof(double));
    for (int c = 0; c < o->count; c++) {
        o->inverse[c * stride + c] = 1;
        o->overlaps[c * stride + c] *= 1 + 1e-6;
    }
    dposv_("L", &o->count, &o->count, o->overlaps, &o->stride, o->inverse, &o->stride, &info, 1);
    if (info != 0)
        return false;
    multiply(o, (left_matrix){o->components, o->n, o->count, o->stride}, o->inverse, o->mix);
    multiply(o, (left_matrix){o->gram, o->n, o->n, o->n}, o->mix, o->targets);
    inner_products(o, o->mix, o->targets, o->coupling);
    return true;
}

static void solve_components(const outline *o) {
    update_job job = {.product = {o->count, o->stride},
                      .stored_products = o->targets,
                      .rule = RULE_HALS,
                      .problem = {o->coupling, o->no_penalty, o->no_penalty},
                      .sweeps = SWEEPS,
                      .current = o->components,
                      .extrapolated = o->components};
#pragma omp parallel for num_threads(o->threads)
    for (int64_t t = 0; t < o->threads; t++)
        o->kernels->update(
            &job, even_share(o->n, o->threads, t),
            &(update_sums){.components = o->unused_sums + t * COMPONENT_SUMS * o->stride},
            o->scratch + (size_t)t * o->kernels->scratch_bytes(o->stride));
}

static void reduce_to(outline *o, int k, uint64_t key) {
    inner_products(o, o->components, o->components, o->overlaps);
    merge_components(
        (component_set){o->count, o->n, o->stride, o->components, o->coupling, o->overlaps}, k,
        key);
    o->count = k;
}

bool outline_components(const double *gram, int n, int k, uint64_t key, int threads,
                        double *components, parnmf_error *error) {
    int most = (int)min64(n, k + spare_components[0]);
    memset(components, 0, (size_t)n * (size_t)k * sizeof *components);
    SCOPED int *anchors = allocate(most, sizeof *anchors, error);
    SCOPED_BY(outline_free)
    outline o = {gram, .n = n, .threads = (int)min64(threads, 1 + most / PARTS_PER_THREAD)};
    o.count = anchors ? choose_anchors(gram, n, most, key, anchors, error) : 0;
    if (o.count == 0 || !outline_create(&o, error))
        return !failed(error);
    weigh_by_anchors(&o, anchors);
    solve_components(&o);
    for (int round = 0; round < LENGTH_OF(spare_components); round++) {
        if (o.count > k + spare_components[round])
            reduce_to(&o, k + spare_components[round], random_key(key, -1 - round));
        if (solve_weights(&o))
            solve_components(&o);
    }
    for (int64_t j = 0; j < n; j++)
        memcpy(components + j * k, o.components + j * o.stride,
               (size_t)o.count * sizeof *components);
    return true;
}
