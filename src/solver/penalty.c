/* Penalties. Component c, with weights w and terms h, pays
 *
 *     l1_w |X| / sqrt(m) |w|_1 |h|_2  +  l1_h |X| / sqrt(n) |h|_1 |w|_2
 *         +  (l2_w + l2_h) |w h|^2 / 2
 *
 * Moving scale between w and h changes none of these, and each grows with X as the loss does. The
 * KL divergence has one power of X's units fewer, so there they are divided by a typical value.
 *
 * scikit-learn's elastic net, with r for l1_ratio, is in the units of X:
 *
 *     alpha_w n (r |w|_1 + (1 - r) |w|^2 / 2)  +  alpha_h m (r |h|_1 + (1 - r) |h|^2 / 2)
 *
 * It is taken at t w and h / t, for the t that makes it least. So it has the same minimum, and the
 * solver stays free to move scale. */
#include "solver/fit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    double l1[2]; /* by parnmf_factor */
    double l2;
} strengths;

/* A factor's entry v pays linear v + quadratic v^2 / 2. */
typedef struct {
    double linear[2], quadratic[2]; /* by parnmf_factor */
} elastic_net;

typedef struct {
    double sum[2], squares[2]; /* by parnmf_factor */
} component_size;

bool is_penalized(const parnmf_options *o) {
    return o->l1_w + o->l1_h + o->l2_w + o->l2_h + o->alpha_w + o->alpha_h > 0;
}

static strengths penalty_strengths(const nmf_solver *s) {
    const dist_matrix *x = s->matrix;
    const parnmf_options *o = &s->options;
    double m = (double)x->axes[PARNMF_W].length, n = (double)x->axes[PARNMF_H].length;
    /* The loss covers only the known cells, so the penalties shrink with their share. */
    double scale = loss_per_square(s), known = x->known_cells / (m * n);
    return (strengths){{scale * o->l1_w * sqrt(known * x->squares / m),
                        scale * o->l1_h * sqrt(known * x->squares / n)},
                       scale * known * (o->l2_w + o->l2_h)};
}

/* With each factor taking the root of the matrix's unit. */
static elastic_net elastic_net_at(const nmf_solver *s, double t) {
    const dist_matrix *x = s->matrix;
    const parnmf_options *o = &s->options;
    elastic_net net = {0};
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        double alpha = (side == PARNMF_W ? o->alpha_w : o->alpha_h) *
                       (double)x->axes[other_factor(side)].length;
        double strength = times_power(alpha, x->unit, 1 - s->loss->degree);
        double scale = side == PARNMF_W ? t : 1 / t;
        net.linear[side] = strength * o->l1_ratio * scale / sqrt(x->unit);
        net.quadratic[side] = strength * (1 - o->l1_ratio) * scale * scale;
    }
    return net;
}

/* What a factor pays, with its quadratic term divided by `halved`: 2 gives the penalty, and 1 its
 * derivative by the logarithm of that factor's scale. */
static double elastic_cost(elastic_net net, component_size size, parnmf_factor side, int halved) {
    return net.linear[side] * size.sum[side] + net.quadratic[side] * size.squares[side] / halved;
}

/* At the best t, both factors' derivatives are equal. Their ratio grows as t^2 to t^4, so each step
 * takes at least two thirds off the error. With one alpha of 0 there is no best t, and then, as at
 * scikit-learn's start, w and h have equal norms. A factor that is zero is taken to be as large as
 * it would be in a component of average size. */
static elastic_net balanced_net(const nmf_solver *s, component_size size) {
    enum { BALANCING_STEPS = 30 };
    double w = size.squares[PARNMF_W], h = size.squares[PARNMF_H];
    if (s->options.alpha_w + s->options.alpha_h == 0 || w + h == 0)
        return (elastic_net){0};
    double average = s->matrix->squares / s->options.k;
    double t = pow((h > 0 ? h : average / w) / (w > 0 ? w : average / h), 0.25);
    if (!isnormal(t))
        t = 1;
    for (int step = 0; step < BALANCING_STEPS; step++) {
        elastic_net net = elastic_net_at(s, t);
        double ratio = elastic_cost(net, size, PARNMF_H, 1) / elastic_cost(net, size, PARNMF_W, 1);
        if (!isnormal(ratio))
            break;
        t *= cbrt(ratio);
    }
    return elastic_net_at(s, t);
}

/* Rows from before an update have paid already, and their sums hold what that did to H. */
static component_size without_earlier_rows(const nmf_solver *s, int64_t c, component_size size) {
    const double *learnt = s->earlier.learnt;
    int k = s->options.k;
    if (learnt) {
        size.sum[PARNMF_W] = fmax(size.sum[PARNMF_W] - learnt[LEARNT_SUMS + c], 0);
        size.squares[PARNMF_W] =
            fmax(size.squares[PARNMF_W] - learnt[learnt_gram_place(k) + c * k + c], 0);
    }
    return size;
}

double penalty_value(const nmf_solver *s) {
    strengths a = penalty_strengths(s);
    double value = 0;
    for (int c = 0; c < s->options.k; c++) {
        component_size size = {
            .sum = {reported_sums(s, PARNMF_W)[c], reported_sums(s, PARNMF_H)[c]},
            .squares = {reported_squares(s, PARNMF_W)[c], reported_squares(s, PARNMF_H)[c]}};
        size = without_earlier_rows(s, c, size);
        elastic_net net = is_dead(s, c) ? (elastic_net){0} : balanced_net(s, size);
        for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
            value += a.l1[side] * size.sum[side] * sqrt(size.squares[other_factor(side)]) +
                     elastic_cost(net, size, side, 2);
        value += a.l2 / 2 * size.squares[PARNMF_W] * size.squares[PARNMF_H];
    }
    return value;
}

/* The other factor's L1 term holds this factor's norm |w|, which couples its rows. The upper bound
 * |w|^2 / (2 |v|) + |v| / 2, which is exact at the present factor v, is a sum over rows. */
void pose_row_penalty(nmf_solver *s, parnmf_factor side, bool penalized) {
    strengths a = penalized ? penalty_strengths(s) : (strengths){0};
    double *const *w = s->sides[PARNMF_W].sums.components;
    double *const *h = s->sides[PARNMF_H].sums.components;
    parnmf_factor other = other_factor(side);
    for (int c = 0; c < s->options.k; c++) {
        component_size size = {.sum = {w[EXTRAPOLATED_SUM][c], h[EXTRAPOLATED_SUM][c]},
                               .squares = {w[EXTRAPOLATED_SQUARES][c], h[EXTRAPOLATED_SQUARES][c]}};
        size = without_earlier_rows(s, c, size);
        elastic_net net = penalized ? balanced_net(s, size) : (elastic_net){0};
        s->linear[c] = a.l1[side] * sqrt(size.squares[other]) + net.linear[side];
        s->quadratic[c] = a.l2 * size.squares[other] + net.quadratic[side];
        if (size.squares[side] > 0)
            s->quadratic[c] += a.l1[other] * size.sum[other] / sqrt(size.squares[side]);
    }
}

bool blame_penalty(const nmf_solver *s, parnmf_error *error) {
    const parnmf_options *o = &s->options;
    const char *names[] = {"l1_w", "l1_h", "l2_w", "l2_h"};
    double values[] = {o->l1_w, o->l1_h, o->l2_w, o->l2_h};
    char given[160] = "";
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        if (values[i] > 0)
            snprintf(strchr(given, '\0'), sizeof given - strlen(given), " `%s=%g`", names[i],
                     values[i]);
    return fail(error, PARNMF_BAD_INPUT, "the penalty%s makes every component zero; lower it",
                given);
}
