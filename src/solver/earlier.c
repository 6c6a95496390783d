/* The rows that a model learnt from before an update. They are gone, but H's half-step needs only
 * their sums, and those follow from the model: at its optimum, X has the same sums as V G, where V
 * and G are the model's factors.
 *
 *     Frobenius:  X'V = G' (V'V)           KL:  the counts that component c explains are |v| g
 *
 * So an update minimizes the loss of the new rows, plus the loss of V H against V G. */
#include "solver/fit.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

static void scale_row(const void *context, int64_t index, double *row, double *sums) {
    const nmf_solver *s = context;
    (void)index;
    for (int c = 0; c < s->options.k; c++)
        sums[c] += row[c] *= s->scales[c];
}

/* Scale may move between V and G, and does so until G's sums are those of the start. */
static void take_components(nmf_solver *s, dist_factor *g, double *learnt) {
    int k = s->options.k;
    for (int c = 0; c < k; c++)
        s->scales[c] = 1;
    const double *given = factor_visit(g, NULL, scale_row, s, k);
    const double *started = s->sides[PARNMF_H].sums.components[CURRENT_SUM];
    for (int c = 0; c < k; c++)
        s->scales[c] = given[c] > 0 ? started[c] / given[c] : 0;
    factor_visit(g, g, scale_row, s, k);
    for (int c = 0; c < k; c++)
        s->scales[c] = s->scales[c] > 0 ? 1 / (started[c] * s->matrix->unit) : 0;
    scale_learnt(learnt, k, s->scales);
}

/* The earlier rows' weights were solved for a worse H, and would hold H back. So their sums fade by
 * the root of their share of all rows (after Mairal and others, 2010). */
static void fade(const nmf_solver *s, double *learnt) {
    double rows = learnt[LEARNT_ROWS], new_rows = (double)s->matrix->axes[PARNMF_W].length;
    for (int64_t i = LEARNT_SUMS; i < learnt_size(s->options.k); i++)
        learnt[i] *= sqrt(rows / (rows + new_rows));
}

bool take_earlier_rows(nmf_solver *s, factor_source h, const double *learnt, parnmf_error *error) {
    earlier_rows *e = &s->earlier;
    int64_t k = s->options.k, size = learnt_size(s->options.k);
    SCOPED double *square = allocate(k * k, sizeof *square, error);
    e->learnt = allocate(size, sizeof *e->learnt, error);
    factor_create(&e->products, &s->workspace, PARNMF_H, false, error);
    if (!agree(s->matrix->comm, error) || !factor_fill(&e->products, h, error))
        return false;
    take_components(s, &e->products, memcpy(e->learnt, learnt, (size_t)size * sizeof *learnt));
    fade(s, e->learnt);
    const double *gram = e->learnt + learnt_gram_place(s->options.k);
    factor_gram(&e->products, true, square);
    e->squares = squares_from_grams(gram, square, s->options.k, s->options.k);
    for (int64_t i = 0; i < k * k; i++)
        square[i] = i / k == i % k ? e->learnt[LEARNT_SUMS + i / k] : 0;
    factor_rotate(&e->products, s->loss->uses_gram ? gram : square);
    add_earlier_sums(s);
    return true;
}

void add_earlier_sums(nmf_solver *s) {
    const double *learnt = s->earlier.learnt;
    const factor_sums *w = &s->sides[PARNMF_W].sums;
    int64_t k = s->options.k;
    const double *gram = learnt + learnt_gram_place(s->options.k);
    for (int64_t c = 0; c < k; c++) {
        w->components[EXTRAPOLATED_SUM][c] += learnt[LEARNT_SUMS + c];
        w->components[EXTRAPOLATED_SQUARES][c] += gram[c * k + c];
    }
    for (int64_t i = 0; w->gram && i < k * k; i++)
        w->gram[i] += gram[i];
}

typedef struct {
    const nmf_solver *s;
    const int32_t *labels;
} ratio_job;

/* Turns counts into the KL product, and sums the divergence but for the total of V H. */
static void divide_counts(const void *context, int64_t index, double *row, double *sums) {
    const ratio_job *job = context;
    const nmf_solver *s = job->s;
    int k = s->options.k;
    double *h = row + k;
    s->workspace.kernels->widen(factor_row(extrapolated(s, PARNMF_H), job->labels[index]), k, 1, h);
    for (int c = 0; c < k; c++) {
        double count = row[c];
        row[c] = h[c] > 0 ? count / h[c] : 0;
        *sums += row[c] > 0 ? count * (log(row[c] / s->earlier.learnt[LEARNT_SUMS + c]) - 1) : 0;
    }
}

double begin_with_earlier_products(const nmf_solver *s, const int32_t *labels,
                                   const dist_factor *products) {
    if (!s->loss->uses_gram)
        return *factor_visit(&s->earlier.products, products, divide_counts, &(ratio_job){s, labels},
                             1);
    factor_visit(&s->earlier.products, products, NULL, NULL, 0);
    return s->earlier.squares / 2;
}
