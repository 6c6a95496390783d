/* An NMF of the candidate columns, C ~ W H, that knows only G = C'C and never forms W. Choose some
 * more than k anchor columns; regress the other columns on them; then alternate least squares,
 * while merging the components down to k.
 *
 * Each rank works on its own rows of G and of H'. The ranks decide only by sums that they share, so
 * they agree even where their CPUs round unlike. */
#include "solver/start/reduced_nmf.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/inverse.h"
#include "dist/lapack.h"
#include "kernels/kernels.h"
#include "solver/start/choice.h"
#include "solver/start/merging.h"

#include <string.h>

enum { SWEEPS = 3, CELLS_PER_THREAD = 1 << 15 };

/* Beyond k, by round. The last mergers decide most, so they are judged on refined components. */
static const int spare_components[] = {16, 16, 16, 2, 0};

typedef struct {
    shared_gram gram;
    const kernel_table *kernels;
    int count, stride, rows; /* the last is this rank's */
    /* These have rows of `stride`, and are zero beyond `count`. */
    double *components;         /* own rows of H' */
    double *targets, *coupling; /* own rows of C'W, and W'W */
    double *overlaps;           /* HH' */
    /* These travel, so they have rows of `count`. */
    double *mix; /* n rows: the least-squares W is C times this */
    double *square;
    double *no_penalty, *unused_sums;
    char *scratch;
} reduced_problem;

static bool problem_create(reduced_problem *r, parnmf_error *error) {
    r->kernels = kernels_select(PARNMF_DOUBLE, r->count, error);
    if (!r->kernels)
        return false;
    r->stride = kernels_stride(r->kernels, r->count);
    r->rows = (int)r->gram.own.count;
    size_t row = (size_t)r->stride * sizeof(double);
    r->components = allocate_zeroed(r->rows, row, error);
    r->targets = allocate_zeroed(r->rows, row, error);
    r->coupling = allocate_zeroed(r->stride, row, error);
    r->overlaps = allocate_zeroed(r->stride, row, error);
    r->mix = allocate(r->gram.n, row, error);
    r->square = allocate(r->count, row, error);
    r->no_penalty = allocate_zeroed(1, row, error);
    r->unused_sums = allocate_zeroed((int64_t)r->gram.threads * COMPONENT_SUMS, row, error);
    r->scratch = allocate(r->gram.threads, r->kernels->scratch_bytes(r->stride), error);
    return !failed(error);
}

static void problem_free(reduced_problem *r) {
    free(r->components);
    free(r->targets);
    free(r->coupling);
    free(r->overlaps);
    free(r->mix);
    free(r->square);
    free(r->no_penalty);
    free(r->unused_sums);
    free(r->scratch);
}

/* A matrix by rows, or the transpose of one. */
typedef struct {
    double *values;
    int stride;
    bool transposed;
} matrix_view;

/* out = a b, where a is rows x inner, and b has a column for each component. */
static void multiply(const reduced_problem *r, int rows, int inner, matrix_view a, matrix_view b,
                     matrix_view out) {
    const double one = 1, zero = 0;
#pragma omp parallel for num_threads(r->gram.threads)
    for (int t = 0; t < r->gram.threads; t++) {
        range share = even_share(rows, r->gram.threads, t);
        dgemm_("N", a.transposed ? "T" : "N", &r->count, &(int){(int)share.count}, &inner, &one,
               b.values, &b.stride, a.values + share.first * (a.transposed ? 1 : a.stride),
               &a.stride, &zero, out.values + share.first * out.stride, &out.stride, 1, 1);
    }
}

static void copy_rows(int64_t rows, int count, matrix_view from, matrix_view to) {
    for (int64_t i = 0; i < rows; i++)
        memcpy(to.values + i * to.stride, from.values + i * from.stride,
               (size_t)count * sizeof(double));
}

/* Collective. a'b, from each rank's own rows of both, in r->square and in `padded`. */
static void inner_products(const reduced_problem *r, matrix_view a, matrix_view b, double *padded) {
    matrix_view square = {r->square, r->count};
    a.transposed = true;
    memset(r->square, 0, (size_t)r->count * (size_t)r->count * sizeof(double));
    multiply(r, r->count, r->rows, a, b, square);
    all_reduce(r->gram.comm, r->square, (int64_t)r->count * r->count, MPI_DOUBLE, MPI_SUM);
    copy_rows(r->count, r->count, square, (matrix_view){padded, r->stride});
}

static void find_overlaps(const reduced_problem *r) {
    matrix_view components = {r->components, r->stride};
    inner_products(r, components, components, r->overlaps);
}

/* W becomes the anchor columns. */
static void weigh_by_anchors(const reduced_problem *r, const int *anchors) {
    const double *gram = r->gram.values;
    int64_t n = r->gram.n, first = r->gram.own.first;
    for (int64_t j = 0; j < r->rows; j++)
        for (int c = 0; c < r->count; c++) {
            r->targets[j * r->stride + c] = gram[(first + j) * n + anchors[c]];
            r->components[j * r->stride + c] = first + j == anchors[c];
        }
    for (int64_t b = 0; b < r->count; b++)
        for (int c = 0; c < r->count; c++)
            r->coupling[b * r->stride + c] = gram[anchors[b] * n + anchors[c]];
}

/* Collective. W becomes C H' inverse(HH'), whatever its signs. False if the components are too
 * close to dependent, or on failure. */
static bool solve_weights(const reduced_problem *r, parnmf_error *error) {
    int64_t n = r->gram.n, first = r->gram.own.first, count = r->count;
    find_overlaps(r);
    for (int c = 0; c < count; c++)
        r->square[c * count + c] *= 1 + 1e-6;
    if (!invert_gram(r->gram.comm, r->count, r->square, error))
        return false;
    matrix_view own_mix = {r->mix + first * count, r->count}, targets = {r->targets, r->stride};
    memset(r->mix, 0, (size_t)(n * count) * sizeof(double));
    multiply(r, r->rows, r->count, (matrix_view){r->components, r->stride},
             (matrix_view){r->square, r->count}, own_mix);
    all_reduce(r->gram.comm, r->mix, n * count, MPI_DOUBLE, MPI_SUM);
    multiply(r, r->rows, r->gram.n, (matrix_view){(double *)r->gram.values + first * n, r->gram.n},
             (matrix_view){r->mix, r->count}, targets);
    inner_products(r, own_mix, targets, r->coupling);
    return true;
}

static void solve_components(const reduced_problem *r) {
    update_job job = {.product = {r->count, r->stride},
                      .stored_products = r->targets,
                      .rule = RULE_HALS,
                      .problem = {r->coupling, r->no_penalty, r->no_penalty},
                      .sweeps = SWEEPS,
                      .current = r->components,
                      .extrapolated = r->components};
#pragma omp parallel for num_threads(r->gram.threads)
    for (int64_t t = 0; t < r->gram.threads; t++)
        r->kernels->update(
            &job, even_share(r->rows, r->gram.threads, t),
            &(update_sums){.components = r->unused_sums + t * COMPONENT_SUMS * r->stride},
            r->scratch + (size_t)t * r->kernels->scratch_bytes(r->stride));
}

static void reduce_to(reduced_problem *r, int k, uint64_t key) {
    find_overlaps(r);
    merge_components(
        (component_set){r->count, r->rows, r->stride, r->components, r->coupling, r->overlaps}, k,
        key);
    r->count = k;
}

static void factorize(reduced_problem *r, const int *anchors, int k, uint64_t key,
                      parnmf_error *error) {
    weigh_by_anchors(r, anchors);
    solve_components(r);
    for (int round = 0; round < LENGTH_OF(spare_components); round++) {
        if (r->count > k + spare_components[round])
            reduce_to(r, k + spare_components[round], random_key(key, -1 - round));
        if (solve_weights(r, error))
            solve_components(r);
    }
}

double *reduced_nmf(const dist_matrix *matrix, const double *gram, int n, int k, uint64_t key,
                    parnmf_error *error) {
    MPI_Comm comm = matrix->comm;
    range own = even_share(n, comm_size(comm), comm_rank(comm));
    int threads = (int)min64(matrix->threads, 1 + own.count * n / CELLS_PER_THREAD);
    SCOPED_BY(problem_free) reduced_problem r = {.gram = {comm, threads, n, gram, own}};
    int most = (int)min64(n, k + spare_components[0]);
    SCOPED int *anchors = allocate(most, sizeof *anchors, error);
    double *components = allocate_zeroed((int64_t)n * k, sizeof *components, error);
    r.count = choose_anchors(&r.gram, most, key, anchors, error);
    if (r.count > 0)
        problem_create(&r, error);
    if (agree(comm, error) && r.count > 0) {
        factorize(&r, anchors, k, key, error);
        copy_rows(r.rows, r.count, (matrix_view){r.components, r.stride},
                  (matrix_view){components + own.first * k, k});
        all_reduce(comm, components, (int64_t)n * k, MPI_DOUBLE, MPI_SUM);
    }
    if (failed(error))
        release(&components);
    return components;
}
