/* From the last iterate to the result: parts scaled and ordered, and the error of exactly those. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/svd.h"

#include <math.h>
#include <string.h>

typedef struct {
    int part;
    double weight;
    double scales[2]; /* by parnmf_factor */
} ranked_part;

static int heavier_first(const void *left, const void *right) {
    const ranked_part *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight ? 1 : -1) : a->part - b->part;
}

/* Returns the number of dead parts. */
static int rank_parts(const nmf_solver *s, ranked_part *ranking) {
    const double *w_sums = s->sides[PARNMF_W].sums.parts[AHEAD_SUM];
    const double *h_sums = s->sides[PARNMF_H].sums.parts[reported_h(s, AHEAD_SUM)];
    int dead = 0;
    for (int c = 0; c < s->options.k; c++) {
        dead += is_dead(s, c);
        ranking[c] = is_dead(s, c)
                         ? (ranked_part){c}
                         : (ranked_part){c, w_sums[c] * h_sums[c], {h_sums[c], 1 / h_sums[c]}};
    }
    qsort(ranking, (size_t)s->options.k, sizeof *ranking, heavier_first);
    return dead;
}

typedef struct {
    int k;
    parnmf_factor side;
    const ranked_part *ranking;
} arrangement;

static void arrange_row(const void *context, int64_t index, double *row, double *sums) {
    const arrangement *a = context;
    (void)index, (void)sums;
    const double *old = memcpy(row + a->k, row, (size_t)a->k * sizeof *row);
    for (int c = 0; c < a->k; c++)
        row[c] = old[a->ranking[c].part] * a->ranking[c].scales[a->side];
}

static void sum_row(const void *context, int64_t index, double *row, double *sums) {
    int k = *(const int *)context;
    (void)index;
    for (int c = 0; c < k; c++) {
        sums[c] += row[c];
        sums[k + c] += row[c] * row[c];
    }
}

/* The result goes to `ahead`, which has ghosts, and that then takes the place of `current`. */
static void arrange(nmf_solver *s, parnmf_factor which, const ranked_part *ranking) {
    fit_side *side = &s->sides[which];
    int k = s->options.k;
    bool from_current = which == PARNMF_H && reported_h(s, AHEAD_SUM) == CURRENT_SUM;
    factor_visit(from_current ? &side->current : side->ahead, side->ahead, arrange_row,
                 &(arrangement){k, which, ranking}, 0);
    if (side->ahead != &side->current) {
        factor_destroy(&side->current);
        side->current = side->extrapolated;
        side->extrapolated = (dist_factor){0};
        side->ahead = &side->current;
    }
    factor_refresh_ghosts(side->ahead);
    const double *totals = factor_visit(side->ahead, NULL, sum_row, &k, 2 * (int64_t)k);
    memcpy(side->sums.parts[AHEAD_SUM], totals, (size_t)k * sizeof *totals);
    memcpy(side->sums.parts[AHEAD_SQUARES], totals + k, (size_t)k * sizeof *totals);
}

/* |X - WH|^2 = |X|^2 - 2 <X, WH> + <W'W, HH'>, all in double, since it cancels on a good fit. */
static void measure(nmf_solver *s, double *grams) {
    const fit_side *w = &s->sides[PARNMF_W], *h = &s->sides[PARNMF_H];
    const dist_matrix *x = s->matrix;
    int64_t k = s->options.k;
    bool kl = s->options.loss == PARNMF_KL;
    entry_sums entries = dist_measure(w->ahead, h->ahead, kl);
    factor_gram(w->ahead, true, grams);
    factor_gram(h->ahead, true, grams + k * k);
    double squared_error = x->squares - 2 * entries.cross, divergence = entries.log_term - x->sum;
    for (int64_t i = 0; i < k * k; i++)
        squared_error += grams[i] * grams[k * k + i];
    for (int64_t c = 0; c < k; c++)
        divergence += w->sums.parts[AHEAD_SUM][c] * h->sums.parts[AHEAD_SUM][c];
    s->summary.relative_error = sqrt(fmax(squared_error, 0) / x->squares);
    s->summary.loss = fmax(kl ? divergence : squared_error / 2 * x->unit, 0) * x->unit;
}

static void convert_to_input_units(nmf_solver *s) {
    double unit = s->sides[PARNMF_W].current.unit = s->matrix->unit;
    pose_row_penalty(s, PARNMF_W, true);
    for (int c = 0; c < s->options.k; c++)
        if (s->options.loss == PARNMF_KL)
            s->quadratic[c] /= unit;
        else
            s->linear[c] *= unit;
}

/* The last W is extrapolated, and belongs to the H before last. Solving it for the final H makes it
 * what transform would give. */
static void polish_w(nmf_solver *s) {
    step_back(s, PARNMF_H);
    take_half_step(s, PARNMF_W, (step_style){.extra_sweeps = 4});
}

/* A multiplicative update only approaches zero: it has got there when the fit explains nothing. */
static bool penalty_zeroes_all(const nmf_solver *s) {
    bool vanished = s->rule == RULE_MU_FROBENIUS && fabs(1 - s->summary.relative_error) < 1e-6;
    return is_penalized(&s->options) && (s->summary.dead_parts == s->options.k || vanished);
}

bool solver_find_bound(nmf_solver *s, svd_watch watch, parnmf_error *error) {
    double began = clock_seconds();
    parnmf_summary *summary = &s->summary;
    bool found = svd_bound(s->matrix, s->options.k, watch, &summary->svd_bound,
                           &summary->svd_bound_converged, error);
    summary->bound_seconds = clock_seconds() - began;
    return found;
}

bool solver_finish(nmf_solver *s, parnmf_error *error) {
    double began = clock_seconds();
    int64_t k = s->options.k;
    factor_destroy(&s->kl_product);
    SCOPED ranked_part *ranking = allocate(k, sizeof *ranking, error);
    SCOPED double *grams = allocate(2 * k * k, sizeof *grams, error);
    if (!agree(s->matrix->comm, error))
        return false;
    if (s->rule == RULE_HALS && s->course->converged != 0)
        polish_w(s);
    s->summary.dead_parts = rank_parts(s, ranking);
    arrange(s, PARNMF_W, ranking);
    arrange(s, PARNMF_H, ranking);
    measure(s, grams);
    if (penalty_zeroes_all(s))
        return blame_penalty(s, error);
    convert_to_input_units(s);
    s->summary.finish_seconds = clock_seconds() - began;
    return true;
}
