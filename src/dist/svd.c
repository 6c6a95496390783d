#include "dist/svd.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/double_copy.h"
#include "dist/orthonormal.h"
#include "dist/products.h"

#include <math.h>
#include <string.h>

enum { ESTIMATE_PRODUCTS = 8, MOST_BOUND_PRODUCTS = 400 };

typedef struct {
    uint64_t key;
    int width;
} sketch;

static void draw_sketch_row(const void *context, int64_t index, double *row, double *sums) {
    const sketch *s = context;
    (void)sums;
    uint64_t key = random_key(s->key, index);
    for (int c = 0; c < s->width; c++)
        row[c] = random_uniform(random_key(key, c)) - 0.5;
}

/* Spare vectors speed convergence. They fill the widest vectors on any CPU, so that the CPU does
 * not change the result. */
int svd_width(int k, bool for_bound) {
    return (int)round_up((for_bound ? 2 * k : k) + 8, 16);
}

static bool svd_begin(partial_svd *svd, const dist_matrix *matrix, int wanted_width, int64_t seed,
                      parnmf_error *error) {
    int64_t rank_limit = min64(matrix->axes[PARNMF_W].length, matrix->axes[PARNMF_H].length);
    int width = (int)min64(wanted_width, rank_limit);
    if (workspace_create(&svd->workspace, matrix, width, error)) {
        factor_create(&svd->vectors[PARNMF_W], &svd->workspace, PARNMF_W, true, error);
        factor_create(&svd->vectors[PARNMF_H], &svd->workspace, PARNMF_H, true, error);
    }
    svd->sigma = allocate_zeroed(width, sizeof(double), error);
    svd->gram = allocate((int64_t)width * width, sizeof(double), error);
    svd->rotation = allocate((int64_t)width * width, sizeof(double), error);
    if (!agree(matrix->comm, error))
        return false;
    sketch s = {random_key((uint64_t)seed, -2), width};
    factor_visit(NULL, &svd->vectors[PARNMF_H], draw_sketch_row, &s, 0);
    return true;
}

/* One side becomes X times the other, with its Gram matrix. Products alternate, from the left. */
static const dist_factor *multiply(partial_svd *svd, int product, bool exact) {
    parnmf_factor side = product % 2 ? PARNMF_H : PARNMF_W;
    factor_refresh_ghosts(&svd->vectors[other_factor(side)]);
    dist_multiply(&svd->vectors[other_factor(side)], NULL, &svd->vectors[side]);
    factor_gram(&svd->vectors[side], exact, svd->gram);
    return &svd->vectors[side];
}

typedef struct {
    int width;
    bool undo;
} row_weighting;

static void weight_row(const void *context, int64_t index, double *row, double *sums) {
    const row_weighting *weighting = context;
    (void)sums;
    double weight = 1 + random_uniform(random_key(0, index));
    for (int c = 0; c < weighting->width; c++)
        row[c] *= weighting->undo ? 1 / weight : weight;
}

/* Numbers the runs of equal singular values. Returns whether any run is longer than one. */
static bool number_ties(const partial_svd *svd, int *runs) {
    double tie = 100 * precision_epsilon(svd->workspace.matrix->precision);
    runs[0] = 0;
    for (int c = 1; c < svd->workspace.k; c++)
        runs[c] = runs[c - 1] + (svd->sigma[c] <= svd->sigma[c - 1] * (1 - tie));
    return runs[svd->workspace.k - 1] < svd->workspace.k - 1;
}

/* Equal singular values leave their vectors free to rotate, and rounding, which depends on the
 * grid, would choose. Take instead the basis that is also orthogonal under fixed weights on the
 * rows. */
static bool settle_ties(partial_svd *svd, parnmf_error *error) {
    MPI_Comm comm = svd->workspace.matrix->comm;
    int width = svd->workspace.k;
    SCOPED int *runs = allocate(width, sizeof *runs, error);
    SCOPED double *unused = allocate(width, sizeof *unused, error);
    if (!agree(comm, error) || !number_ties(svd, runs))
        return !failed(error);
    const dist_factor *right = &svd->vectors[PARNMF_H];
    factor_visit(right, right, weight_row, &(row_weighting){width, false}, 0);
    factor_gram(right, true, svd->gram);
    factor_visit(right, right, weight_row, &(row_weighting){width, true}, 0);
    for (int i = 0; i < width; i++) /* a run's eigenvalues lie in [0, 4]: shift the runs apart */
        for (int j = 0; j < width; j++)
            svd->gram[i * width + j] =
                (runs[i] == runs[j]) * svd->gram[i * width + j] - (i == j) * 8.0 * runs[i];
    if (comm_rank(comm) == 0)
        decompose_gram(width, svd->gram, unused, svd->rotation, error);
    broadcast(comm, 0, svd->rotation, (int64_t)width * width, sizeof(double));
    factor_rotate(&svd->vectors[PARNMF_W], svd->rotation);
    factor_rotate(right, svd->rotation);
    return agree(comm, error);
}

bool svd_estimate(partial_svd *svd, const dist_matrix *matrix, int k, int64_t seed,
                  parnmf_error *error) {
    if (!svd_begin(svd, matrix, svd_width(k, false), seed, error))
        return false;
    for (int product = 0; product < ESTIMATE_PRODUCTS; product++)
        if (!factor_orthonormalize(multiply(svd, product, false), svd->gram, false, svd->sigma,
                                   svd->rotation, error))
            return false;
    factor_rotate(&svd->vectors[PARNMF_W], svd->rotation);
    return settle_ties(svd, error);
}

void svd_free(partial_svd *svd) {
    factor_destroy(&svd->vectors[PARNMF_W]);
    factor_destroy(&svd->vectors[PARNMF_H]);
    workspace_destroy(&svd->workspace);
    free(svd->sigma);
    free(svd->gram);
    free(svd->rotation);
}

/* Where subspace iteration has got to. All but the gap are in squared units of X. */
typedef struct {
    double left;     /* |X|^2 less the first k squared singular values, as estimated */
    double missing;  /* what those still lack: estimates of singular values err low */
    double rounding; /* in either */
    bool clustered;  /* some gap was too small to be measured in this precision */
    bool converged;
} tail_energy;

/* With X v = sigma u, the squared residual |X'u - sigma v|^2 is |X'u|^2 - sigma^2. A squared value
 * lacks about that over its relative gap to the part of the spectrum that the subspace leaves out.
 */
static tail_energy measure_tail(const partial_svd *svd, int k) {
    const dist_matrix *matrix = svd->workspace.matrix;
    int width = svd->workspace.k;
    double least_gap = matrix->precision == PARNMF_SINGLE ? 1e-2 : 1e-7;
    bool complete =
        width >= min64(matrix->axes[PARNMF_W].nonempty, matrix->axes[PARNMF_H].nonempty);
    double outside = complete ? 0 : svd->sigma[width - 1] * svd->sigma[width - 1];
    tail_energy tail = {.left = matrix->squares,
                        .rounding = 8 * precision_epsilon(matrix->precision) * matrix->squares};
    for (int c = 0; c < k && c < width && svd->sigma[c] > 0; c++) {
        double energy = svd->sigma[c] * svd->sigma[c], gap = 1 - outside / energy;
        tail.left -= energy;
        tail.missing += (svd->gram[c * width + c] - energy) / fmax(gap, least_gap);
        tail.clustered |= gap < least_gap;
    }
    tail.missing = fabs(tail.missing);
    tail.converged = tail.missing <= fmax(1e-6 * tail.left, tail.rounding);
    return tail;
}

static bool find_tail(const dist_matrix *matrix, int k, svd_watch watch, tail_energy *tail,
                      parnmf_error *error) {
    SCOPED_BY(svd_free) partial_svd svd = {0};
    if (!svd_begin(&svd, matrix, svd_width(k, true), 0, error))
        return false;
    *tail = (tail_energy){.left = matrix->squares};
    for (int product = 0; product < MOST_BOUND_PRODUCTS; product++) {
        const dist_factor *latest = multiply(&svd, product, true);
        if (product > 1) /* before that, sigma came from a sketch that is not orthonormal */
            *tail = measure_tail(&svd, k);
        if (tail->converged || (watch.go_on && !watch.go_on(watch.context)))
            break;
        if (!factor_orthonormalize(latest, svd.gram, true, svd.sigma, svd.rotation, error))
            return false;
    }
    return true;
}

bool svd_bound(const dist_matrix *matrix, int k, svd_watch watch, double *bound, bool *converged,
               parnmf_error *error) {
    tail_energy tail;
    if (!find_tail(matrix, k, watch, &tail, error))
        return false;
    if (matrix->precision == PARNMF_SINGLE && tail.converged &&
        (tail.clustered || tail.rounding > 1e-4 * tail.left)) {
        tail.converged = !tail.clustered;
        SCOPED_BY(double_copy_destroy)
        dist_matrix *copy =
            double_copy_fits(matrix, svd_width(k, true)) ? double_copy_create(matrix, error) : NULL;
        if (failed(error) || (copy && !find_tail(copy, k, watch, &tail, error)))
            return false;
    }
    *converged = tail.converged;
    double left = tail.left - (tail.converged ? 2 * tail.missing + tail.rounding : 0);
    /* Rounding X to the precision may have moved the bound by half an epsilon. */
    *bound =
        fmax(sqrt(fmax(left, 0) / matrix->squares) - precision_epsilon(matrix->precision) / 2, 0);
    return true;
}
