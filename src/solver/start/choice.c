/* Greedy column subset selection (Farahat and others, 2011), as a pivoted Cholesky factorization.
 * Once the chosen columns are projected out, the Gram matrix G has the remainder R = G - L L'. */
#include "solver/start/choice.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/lapack.h"

#include <math.h>
#include <string.h>

typedef struct {
    shared_gram gram;
    int count;
    double *cholesky;         /* L: a column of n for each anchor */
    double *norms, *diagonal; /* of R, for the own rows: their squared norms, and R_jj */
    double *loadings, *image; /* n each, to work in */
} remainder_gram;

static const int one = 1;
static const double plus = 1, minus = -1, zero = 0;

/* Collective. Column j would explain |R_j|^2 / R_jj of the others. Returns -1 if none is left. */
static int best_anchor(const remainder_gram *r, uint64_t key) {
    const shared_gram *g = &r->gram;
    struct {
        double gain;
        int column;
    } best = {0, -1};
    for (int64_t j = g->own.first; j < range_end(g->own); j++) {
        if (r->diagonal[j] <= 1e-5 * g->values[j * g->n + j] + 1e-12 * g->values[0])
            continue;
        double gain = r->norms[j] / r->diagonal[j] * jitter(key, j);
        if (gain > best.gain) {
            best.gain = gain;
            best.column = (int)j;
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, g->comm);
    return best.column;
}

static double sum_of_squares(const double *values, int count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

/* Some rows of `vector` -= L loadings. */
static void subtract_explained(const remainder_gram *r, range rows, double *vector) {
    int count = (int)rows.count;
    dgemv_("N", &count, &r->count, &minus, r->cholesky + rows.first, &r->gram.n, r->loadings, &one,
           &plus, vector + rows.first, &one, 1);
}

/* Collective. The next column of L is l = R_a / sqrt(R_aa). Leaves L'l in the loadings. */
static const double *next_column(const remainder_gram *r, int anchor) {
    const shared_gram *g = &r->gram;
    int64_t n = g->n, first = g->own.first;
    int rows = (int)g->own.count;
    double *column = r->cholesky + r->count * n, *products = column + n;
    memset(column, 0, (size_t)(n + r->count) * sizeof *column);
    memcpy(column + first, g->values + anchor * n + first, (size_t)rows * sizeof *column);
    for (int c = 0; c < r->count; c++)
        r->loadings[c] = r->cholesky[c * n + anchor];
    subtract_explained(r, g->own, column);
    dgemv_("T", &rows, &r->count, &plus, r->cholesky + first, &g->n, column + first, &one, &zero,
           products, &one, 1);
    all_reduce(g->comm, column, n + r->count, MPI_DOUBLE, MPI_SUM);
    double scale = 1 / sqrt(column[anchor]);
    for (int64_t j = 0; j < n + r->count; j++)
        column[j] *= scale;
    memcpy(r->loadings, products, (size_t)r->count * sizeof *products);
    return column;
}

/* R loses l l', so |R_j|^2 gains l_j (l_j |l|^2 - 2 (R l)_j), and R_jj loses l_j^2. */
static void project_out(remainder_gram *r, const double *l) {
    const shared_gram *g = &r->gram;
    double squares = sum_of_squares(l, g->n);
#pragma omp parallel for num_threads(g->threads)
    for (int t = 0; t < g->threads; t++) {
        range rows = even_share(g->own.count, g->threads, t);
        rows.first += g->own.first;
        dgemv_("T", &g->n, &(int){(int)rows.count}, &plus, g->values + rows.first * g->n, &g->n, l,
               &one, &zero, r->image + rows.first, &one, 1);
        subtract_explained(r, rows, r->image);
        for (int64_t j = rows.first; j < range_end(rows); j++) {
            r->norms[j] += l[j] * (l[j] * squares - 2 * r->image[j]);
            r->diagonal[j] -= l[j] * l[j];
        }
    }
    r->count++;
}

int choose_anchors(const shared_gram *gram, int most, uint64_t key, int *anchors,
                   parnmf_error *error) {
    int64_t n = gram->n;
    SCOPED double *vectors = allocate_zeroed((most + 5) * n, sizeof *vectors, error);
    if (!agree(gram->comm, error))
        return 0;
    remainder_gram r = {.gram = *gram,
                        .norms = vectors,
                        .diagonal = vectors + n,
                        .loadings = vectors + 2 * n,
                        .image = vectors + 3 * n,
                        .cholesky = vectors + 4 * n};
    for (int64_t j = gram->own.first; j < range_end(gram->own); j++) {
        r.norms[j] = sum_of_squares(gram->values + j * n, gram->n);
        r.diagonal[j] = gram->values[j * n + j];
    }
    while (r.count < most && (anchors[r.count] = best_anchor(&r, key)) >= 0)
        project_out(&r, next_column(&r, anchors[r.count]));
    return r.count;
}
