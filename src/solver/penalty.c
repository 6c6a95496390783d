/* Penalties. Component c, with weights w and terms h, pays
 *
 *     l1_w |X| / sqrt(m) |w|_1 |h|_2  +  l1_h |X| / sqrt(n) |h|_1 |w|_2
 *         +  (l2_w + l2_h) |w h|^2 / 2
 *
 * Moving scale between w and h changes none of these, and each grows with X as the loss does. The
 * KL divergence has one power of X's units fewer, so there they are divided by a typical value. */
#include "solver/fit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    double l1[2]; /* by parnmf_factor */
    double l2;
} strengths;

bool is_penalized(const parnmf_options *options) {
    return options->l1_w + options->l1_h + options->l2_w + options->l2_h > 0;
}

static strengths penalty_strengths(const nmf_solver *s) {
    const dist_matrix *x = s->matrix;
    const parnmf_options *o = &s->options;
    double scale = loss_per_square(s);
    return (strengths){{scale * o->l1_w * sqrt(x->squares / (double)x->axes[PARNMF_W].length),
                        scale * o->l1_h * sqrt(x->squares / (double)x->axes[PARNMF_H].length)},
                       scale * (o->l2_w + o->l2_h)};
}

double penalty_value(const nmf_solver *s) {
    strengths a = penalty_strengths(s);
    const double *w_sums = reported_sums(s, PARNMF_W), *w_squares = reported_squares(s, PARNMF_W);
    const double *h_sums = reported_sums(s, PARNMF_H), *h_squares = reported_squares(s, PARNMF_H);
    double value = 0;
    for (int c = 0; c < s->options.k; c++)
        value += a.l1[PARNMF_W] * w_sums[c] * sqrt(h_squares[c]) +
                 a.l1[PARNMF_H] * h_sums[c] * sqrt(w_squares[c]) +
                 a.l2 / 2 * w_squares[c] * h_squares[c];
    return value;
}

/* The other factor's L1 term holds this factor's norm |w|, which couples its rows. The upper bound
 * |w|^2 / (2 |v|) + |v| / 2, which is exact at the present factor v, is a sum over rows. */
void pose_row_penalty(nmf_solver *s, parnmf_factor side, bool penalized) {
    strengths a = penalized ? penalty_strengths(s) : (strengths){0};
    double *const *own = s->sides[side].sums.components;
    double *const *other = s->sides[other_factor(side)].sums.components;
    for (int c = 0; c < s->options.k; c++) {
        double own_norm = sqrt(own[EXTRAPOLATED_SQUARES][c]);
        s->linear[c] = a.l1[side] * sqrt(other[EXTRAPOLATED_SQUARES][c]);
        s->quadratic[c] = a.l2 * other[EXTRAPOLATED_SQUARES][c];
        if (own_norm > 0)
            s->quadratic[c] += a.l1[other_factor(side)] * other[EXTRAPOLATED_SUM][c] / own_norm;
    }
}

bool blame_penalty(const nmf_solver *s, parnmf_error *error) {
    const parnmf_options *o = &s->options;
    const char *names[] = {"l1_w", "l1_h", "l2_w", "l2_h"};
    double values[] = {o->l1_w, o->l1_h, o->l2_w, o->l2_h};
    char given[160] = "";
    for (int i = 0; i < 4; i++)
        if (values[i] > 0)
            snprintf(strchr(given, '\0'), sizeof given - strlen(given), " `%s=%g`", names[i],
                     values[i]);
    return fail(error, PARNMF_BAD_INPUT, "the penalty%s makes every part zero; lower it", given);
}
