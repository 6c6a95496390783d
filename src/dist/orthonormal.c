#include "dist/orthonormal.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "dist/lapack.h"
#include "dist/products.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static bool check_info(const char *routine, int info, parnmf_error *error) {
    return info == 0 ||
           fail(error, PARNMF_NUMERICAL_ERROR, "%s failed with code %d", routine, info);
}

bool decompose_gram(int k, const double *gram, double *values, double *vectors,
                    parnmf_error *error) {
    int work_size = 1 + 6 * k + 2 * k * k, integer_size = 3 + 5 * k, info = 0;
    SCOPED double *work = allocate(work_size, sizeof *work, error);
    SCOPED int *integers = allocate(integer_size, sizeof *integers, error);
    SCOPED double *a = allocate((int64_t)k * k, sizeof *a, error);
    if (failed(error))
        return false;
    for (int i = 0; i < k * k; i++)
        a[i] = -gram[i]; /* LAPACK's order is ascending */
    dsyevd_("V", "L", &k, a, &k, values, work, &work_size, integers, &integer_size, &info, 1, 1);
    for (int c = 0; c < k; c++) {
        values[c] = -values[c];
        for (int i = 0; i < k; i++)
            vectors[i * k + c] = a[c * k + i];
    }
    return check_info("dsyevd", info, error);
}

/* The Gram matrix squares the condition number, so it serves only while that is small. Columns
 * that are exactly zero do no harm. */
static bool gram_suffices(int k, const double *gram, const double *values, double least_share) {
    int live = 0;
    for (int c = 0; c < k; c++)
        live += gram[c * k + c] > 0;
    return live == 0 || values[live - 1] > values[0] * least_share;
}

/* A's rows in ScaLAPACK's terms. It gives a wrong answer for uneven blocks, so every rank pads its
 * own with zeros to the size of the largest. */
typedef struct {
    int block, rows, k, work_size;
    int descriptor[9];
    double *a, *tau, *work;
} tall_matrix;

static void tall_free(tall_matrix *t) {
    free(t->a);
    free(t->tau);
    free(t->work);
}

static bool tall_load(tall_matrix *t, const dist_factor *factor, parnmf_error *error) {
    enum { PANEL = 8 };
    const factor_workspace *workspace = factor->workspace;
    MPI_Comm comm = workspace->matrix->comm;
    int k = workspace->k;
    int64_t owned = factor_axis(factor)->owned;
    int64_t block = max64(k, all_reduce_int64(comm, owned, MPI_MAX));
    if (max64(comm_size(comm), k + PANEL) * (block + k + PANEL) > INT_MAX)
        return fail(error, PARNMF_NUMERICAL_ERROR,
                    "this matrix needs a QR factorization too large for ScaLAPACK's 32-bit "
                    "indices; use `init=random`, without `svd_bound`");
    int rows = (int)block * comm_size(comm), work_size = PANEL * ((int)block + k + PANEL);
    *t = (tall_matrix){
        (int)block, rows, k, work_size, {1, 0, rows, k, (int)block, PANEL, 0, 0, (int)block}};
    t->a = allocate_zeroed(block * k, sizeof(double), error);
    t->tau = allocate(k, sizeof(double), error);
    t->work = allocate(work_size, sizeof(double), error);
    if (!agree(comm, error))
        return false;
    for (int64_t i = 0; i < owned; i++) {
        workspace->kernels->widen(factor_row(factor, i), k, 1, t->work);
        for (int64_t c = 0; c < k; c++)
            t->a[c * block + i] = t->work[c];
    }
    return true;
}

/* Leaves Q in t->a, and R, by rows, in `triangle` on the first rank. */
static bool tall_qr(tall_matrix *t, MPI_Comm comm, double *triangle, parnmf_error *error) {
    SCOPED_BY(blacs_grid_close) blacs_grid grid = blacs_grid_open(comm, comm_size(comm), 1);
    int one = 1, info = 0, k = t->k;
    t->descriptor[1] = grid.context;
    pdgeqrf_(&t->rows, &k, t->a, &one, &one, t->descriptor, t->tau, t->work, &t->work_size, &info);
    check_info("pdgeqrf", info, error);
    for (int64_t i = 0; i < k; i++)
        for (int64_t c = 0; c < k; c++)
            triangle[i * k + c] = c >= i ? t->a[c * t->block + i] : 0;
    pdorgqr_(&t->rows, &k, &k, t->a, &one, &one, t->descriptor, t->tau, t->work, &t->work_size,
             &info);
    return check_info("pdorgqr", info, error);
}

static void tall_store(const tall_matrix *t, const dist_factor *factor) {
    for (int64_t i = 0; i < factor_axis(factor)->owned; i++) {
        for (int64_t c = 0; c < t->k; c++)
            t->work[c] = t->a[c * t->block + i];
        factor->workspace->kernels->narrow(t->work, t->k, 1, factor_row(factor, i));
    }
}

static void transpose_square(int k, double *square) {
    for (int i = 0; i < k; i++)
        for (int j = 0; j < i; j++) {
            double upper = square[j * k + i];
            square[j * k + i] = square[i * k + j];
            square[i * k + j] = upper;
        }
}

/* triangle = left diag(sigma) right'. LAPACK, which goes by columns, sees the transpose. */
static bool decompose_triangle(int k, double *triangle, double *left, double *sigma, double *right,
                               parnmf_error *error) {
    int work_size = 64 * k, info = 0;
    SCOPED double *work = allocate(work_size, sizeof *work, error);
    if (!work)
        return false;
    dgesvd_("A", "A", &k, &k, triangle, &k, sigma, right, &k, left, &k, work, &work_size, &info, 1,
            1);
    transpose_square(k, right);
    return check_info("dgesvd", info, error);
}

/* Replaces the factor with Q, and gives the rotation that turns Q into U on the first rank. Where A
 * is rank deficient Q leaks into the padding, but only in the directions that are dropped. */
static bool rotation_by_qr(const dist_factor *factor, double *rotation, double *sigma,
                           double *right, parnmf_error *error) {
    MPI_Comm comm = factor->workspace->matrix->comm;
    int k = factor->workspace->k;
    SCOPED_BY(tall_free) tall_matrix t = {0};
    SCOPED double *triangle = allocate((int64_t)k * k, sizeof *triangle, error);
    if (!tall_load(&t, factor, error))
        return false;
    if (tall_qr(&t, comm, triangle, error) && comm_rank(comm) == 0 &&
        decompose_triangle(k, triangle, rotation, sigma, right, error)) {
        double noise = 16 * precision_epsilon(factor->workspace->matrix->precision) * sigma[0];
        for (int c = 0; c < k; c++)
            sigma[c] = sigma[c] > noise ? sigma[c] : 0;
        for (int i = 0; i < k * k; i++)
            rotation[i] *= sigma[i % k] > 0;
    }
    tall_store(&t, factor);
    return agree(comm, error);
}

/* Collective. The rotation from A to U, on the first rank, if the Gram matrix can give it. */
static bool rotation_by_gram(const factor_workspace *workspace, const double *gram, bool exact,
                             double *rotation, double *sigma, double *right, parnmf_error *error) {
    MPI_Comm comm = workspace->matrix->comm;
    int k = workspace->k;
    double least_share =
        sqrt(precision_epsilon(exact ? PARNMF_DOUBLE : workspace->matrix->precision));
    bool found = comm_rank(comm) == 0 && !failed(error) &&
                 decompose_gram(k, gram, sigma, right, error) &&
                 gram_suffices(k, gram, sigma, least_share);
    if (found) {
        double noise = sigma[0] * least_share;
        for (int c = 0; c < k; c++)
            sigma[c] = sigma[c] > noise ? sqrt(sigma[c]) : 0;
        for (int i = 0; i < k * k; i++)
            rotation[i] = sigma[i % k] > 0 ? right[i] / sigma[i % k] : 0;
    }
    broadcast(comm, 0, &found, 1, sizeof found);
    return found;
}

/* The first rank does the small decompositions, since signs could differ between machines. QR comes
 * last, since it needs a copy of the factor in double precision. */
bool factor_orthonormalize(const dist_factor *factor, double *gram, bool exact, double *sigma,
                           double *right, parnmf_error *error) {
    const factor_workspace *workspace = factor->workspace;
    MPI_Comm comm = workspace->matrix->comm;
    int64_t k = workspace->k;
    SCOPED double *rotation = allocate_zeroed(k * k, sizeof *rotation, error);
    bool found = rotation_by_gram(workspace, gram, exact, rotation, sigma, right, error);
    if (!found && !exact && workspace->matrix->precision == PARNMF_SINGLE) {
        factor_gram(factor, true, gram);
        found = rotation_by_gram(workspace, gram, true, rotation, sigma, right, error);
    }
    if (!agree(comm, error) || (!found && !rotation_by_qr(factor, rotation, sigma, right, error)))
        return false;
    broadcast(comm, 0, rotation, k * k, sizeof *rotation);
    broadcast(comm, 0, sigma, k, sizeof *sigma);
    broadcast(comm, 0, right, k * k, sizeof *right);
    factor_rotate(factor, rotation);
    return true;
}
