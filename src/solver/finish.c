/* From the last iterate to the result: components scaled and ordered, and the error of exactly
 * those. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/ranking.h"
#include "comm/collective.h"
#include "dist/svd.h"

#include <math.h>
#include <string.h>

/* Leaves in s->scales each component's sum in H, or 0 if it is dead and not fixed. Returns how many
 * are dead. The known components outweigh all others, and so keep their places, as all do in an
 * update. */
static int weigh_components(const nmf_solver *s, double *weights) {
    const double *w_sums = reported_sums(s, PARNMF_W), *h_sums = reported_sums(s, PARNMF_H);
    int dead = 0;
    for (int c = 0; c < s->options.k; c++) {
        dead += is_dead(s, c);
        s->scales[c] = is_dead(s, c) && c >= fixed_count(s) ? 0 : h_sums[c];
        weights[c] = c < known_count(s) || s->earlier.learnt ? HUGE_VAL : w_sums[c] * s->scales[c];
    }
    return dead;
}

/* A fixed component is to keep the sum that it was given with, where the others get 1. */
static void keep_given_scales(const nmf_solver *s) {
    for (int c = 0; c < fixed_count(s); c++) {
        double given = 0;
        for (int64_t j = 0; j < s->matrix->axes[PARNMF_H].length; j++)
            given += s->options.known->h[j * known_count(s) + c];
        s->scales[c] /= given;
    }
}

typedef struct {
    int k;
    const int *order;
    const double *scales;
} arrangement;

static void arrange_row(const void *context, int64_t index, double *row, double *sums) {
    const arrangement *a = context;
    (void)index, (void)sums;
    double *scaled = row + a->k;
    for (int c = 0; c < a->k; c++)
        scaled[c] = row[c] * a->scales[c];
    for (int c = 0; c < a->k; c++)
        row[c] = scaled[a->order[c]];
}

static void sum_row(const void *context, int64_t index, double *row, double *sums) {
    int k = *(const int *)context;
    (void)index;
    for (int c = 0; c < k; c++) {
        sums[c] += row[c];
        sums[k + c] += row[c] * row[c];
    }
}

/* Scales and orders a factor. The result goes to the extrapolated copy, which has ghosts, and that
 * then takes the place of `current`. */
static void arrange(nmf_solver *s, parnmf_factor which, const int *order) {
    fit_side *side = &s->sides[which];
    int k = s->options.k;
    factor_visit(reports_extrapolated(s, which) ? extrapolated(s, which) : &side->current,
                 extrapolated(s, which), arrange_row, &(arrangement){k, order, s->scales}, 0);
    if (side->extrapolated.rows) {
        factor_destroy(&side->current);
        side->current = side->extrapolated;
        side->extrapolated = (dist_factor){0};
    }
    factor_refresh_ghosts(&side->current);
    const double *totals = factor_visit(&side->current, NULL, sum_row, &k, 2 * (int64_t)k);
    for (int c = 0; c < k; c++) {
        side->sums.components[EXTRAPOLATED_SUM][c] = side->sums.components[CURRENT_SUM][c] =
            totals[c];
        side->sums.components[EXTRAPOLATED_SQUARES][c] = totals[k + c];
    }
}

/* Of a streamed X's W there are only the sums. Leaves its Gram matrix in `gram`. */
static void arrange_w_sums(const nmf_solver *s, const int *order, double *gram) {
    const factor_sums *w = &s->sides[PARNMF_W].sums;
    double *sums = w->components[EXTRAPOLATED_SUM], *squares = w->components[EXTRAPOLATED_SQUARES];
    int64_t k = s->options.k;
    for (int64_t i = 0; i < k * k; i++) {
        int c = order[i / k], d = order[i % k];
        gram[i] = s->scales[c] * s->scales[d] *
                  (c == d    ? squares[c]
                   : w->gram ? w->gram[c * k + d]
                             : 0);
    }
    for (int64_t c = 0; c < k; c++)
        squares[c] = sums[order[c]] * s->scales[order[c]];
    for (int64_t c = 0; c < k; c++) {
        sums[c] = squares[c];
        squares[c] = gram[c * k + c];
    }
    if (s->earlier.learnt) /* whose order stays */
        scale_learnt(s->earlier.learnt, s->options.k, s->scales);
}

static void keep_learnt(const nmf_solver *s, const double *w_gram) {
    int k = s->options.k;
    s->learnt[LEARNT_ROWS] = (double)s->matrix->axes[PARNMF_W].length +
                             (s->earlier.learnt ? s->earlier.learnt[LEARNT_ROWS] : 0);
    memcpy(s->learnt + learnt_gram_place(k), w_gram, (size_t)k * (size_t)k * sizeof *w_gram);
    for (int c = 0; c < k; c++) {
        s->learnt[LEARNT_SUMS + c] = reported_sums(s, PARNMF_W)[c];
        s->scales[c] = reported_sums(s, PARNMF_H)[c] * s->matrix->unit;
    }
    scale_learnt(s->learnt, k, s->scales);
}

/* All in double, since the sums cancel on a good fit. */
static void measure(nmf_solver *s, double *grams) {
    const dist_factor *w = solver_factor(s, PARNMF_W), *h = solver_factor(s, PARNMF_H);
    int k = s->options.k;
    double *h_gram = grams + (int64_t)k * k;
    factor_gram(w, true, grams);
    factor_gram(h, true, h_gram);
    model_sums sums = {.x_sum = s->matrix->sum,
                       .x_squares = s->matrix->squares,
                       .y_sum = model_total(s),
                       .y_squares = squares_from_grams(grams, h_gram, k, k),
                       .entries = dist_measure(w, h, s->loss->uses_log_term)};
    keep_known_cells(&sums, s->matrix->missing);
    s->summary.relative_error = sqrt(squared_error(&sums) / sums.x_squares);
    s->summary.loss =
        times_power(fmax(s->loss->from_sums(&sums), 0), s->matrix->unit, s->loss->degree);
}

static void convert_to_input_units(nmf_solver *s) {
    double unit = s->sides[PARNMF_W].current.unit = s->matrix->unit;
    pose_row_penalty(s, PARNMF_W, true);
    for (int c = 0; c < s->options.k; c++) {
        s->linear[c] = times_power(s->linear[c], unit, s->loss->degree - 1);
        s->quadratic[c] = times_power(s->quadratic[c], unit, s->loss->degree - 2);
    }
}

/* The last W is extrapolated, and belongs to the H before last. Solving it for the final H makes it
 * what transform would give. */
static void polish_w(nmf_solver *s) {
    reset_extrapolation(s, PARNMF_H);
    take_half_step(s, PARNMF_W, (step_style){.extra_sweeps = 4});
}

/* A multiplicative update only approaches zero: it has got there when the fit explains nothing.
 * Under scikit-learn's penalties, as in scikit-learn, zero is a result like any other. */
static bool penalty_zeroes_all(const nmf_solver *s) {
    bool vanished = s->rule == RULE_MU_FROBENIUS && fabs(1 - s->summary.relative_error) < 1e-6;
    bool unit_free = is_penalized(&s->options) && s->options.alpha_w + s->options.alpha_h == 0;
    return unit_free && (s->summary.dead_parts == s->options.k || vanished);
}

bool solver_find_bound(nmf_solver *s, svd_watch watch, parnmf_error *error) {
    double began = clock_seconds();
    parnmf_summary *summary = &s->summary;
    bool found = svd_bound(s->given_matrix, s->options.k, watch, &summary->svd_bound,
                           &summary->svd_bound_converged, error);
    summary->bound_seconds = clock_seconds() - began;
    return found;
}

bool solver_finish(nmf_solver *s, parnmf_error *error) {
    double began = clock_seconds();
    int64_t k = s->options.k;
    solver_destroy(&s->trial);
    guide_end(s);
    factor_destroy(&s->stored_products);
    factor_destroy(&s->earlier.products);
    s->learnt = allocate(learnt_size(s->options.k), sizeof *s->learnt, error);
    SCOPED double *weights = allocate(k, sizeof *weights, error);
    SCOPED int *order = allocate(k, sizeof *order, error);
    SCOPED double *grams = allocate(2 * k * k, sizeof *grams, error);
    if (!agree(s->matrix->comm, error))
        return false;
    bool streamed = s->matrix->streamed != NULL;
    if (streamed)
        reset_extrapolation(s, PARNMF_H);
    else if ((s->rule == RULE_HALS || s->rule == RULE_NEWTON) && s->convergence.converged)
        polish_w(s);
    s->summary.dead_parts = weigh_components(s, weights);
    order_by_weight(s->options.k, weights, order);
    keep_given_scales(s);
    if (s->matrix->missing)
        finish_prior(s, order);
    if (streamed)
        arrange_w_sums(s, order, grams);
    else
        arrange(s, PARNMF_W, order);
    invert_scales(s);
    arrange(s, PARNMF_H, order);
    if (!streamed)
        measure(s, grams);
    keep_learnt(s, grams);
    if (s->double_matrix)
        dist_matrix_drop_entries(s->double_matrix);
    if (penalty_zeroes_all(s))
        return blame_penalty(s, error);
    convert_to_input_units(s);
    s->summary.finish_seconds = clock_seconds() - began;
    return true;
}
