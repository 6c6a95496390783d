/* Between iterations: reviving dead components, and evening out the scales of w and h. */
#include "solver/fit.h"

#include "base/random.h"

#include <math.h>

/* Components that die this often have nothing left to explain, or a penalty is killing them. */
enum { MOST_REVIVALS = 6 };

/* Beyond this ratio of squared norms, single precision could overflow before long. */
#define LOPSIDED 0x1p40

bool is_dead(const nmf_solver *s, int component) {
    double epsilon = precision_epsilon(s->matrix->precision);
    return reported_squares(s, PARNMF_W)[component] * reported_squares(s, PARNMF_H)[component] <=
           epsilon * epsilon * s->matrix->squares;
}

/* Scales of 0 mark the components to revive. */
static void mend_w_row(const void *context, int64_t index, double *row, double *sums) {
    const nmf_solver *s = context;
    (void)index, (void)sums;
    for (int c = 0; c < s->options.k; c++)
        row[c] *= s->scales[c];
}

static void mend_h_row(const void *context, int64_t index, double *row, double *sums) {
    const nmf_solver *s = context;
    (void)sums;
    uint64_t round = random_key(random_key((uint64_t)s->options.seed, -3), s->convergence.revivals);
    uint64_t key = random_key(round, index);
    for (int c = 0; c < s->options.k; c++)
        row[c] = s->scales[c] > 0 ? row[c] / s->scales[c] : spiky_draw(random_key(key, c));
}

bool repair_components(nmf_solver *s) {
    bool may_revive = !is_multiplicative(s) && s->convergence.iterations > 0 &&
                      s->convergence.revivals < MOST_REVIVALS;
    bool revives = false, rescales = false;
    for (int c = 0; c < s->options.k; c++) {
        double ratio = reported_squares(s, PARNMF_H)[c] / reported_squares(s, PARNMF_W)[c];
        s->scales[c] = 1;
        if (is_dead(s, c))
            s->scales[c] = may_revive && c >= fixed_count(s) ? 0 : 1;
        else if ((ratio > LOPSIDED || ratio < 1 / LOPSIDED) && !s->earlier.learnt)
            s->scales[c] = ldexp(1, ilogb(ratio) / 4);
        revives |= s->scales[c] == 0;
        rescales |= s->scales[c] != 1;
    }
    if (!rescales)
        return false;
    dist_factor *w = &s->sides[PARNMF_W].current, *h = &s->sides[PARNMF_H].current;
    factor_visit(w, w, mend_w_row, s, 0);
    factor_visit(h, h, mend_h_row, s, 0);
    s->convergence.revivals += revives;
    return true;
}
