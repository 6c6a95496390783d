/* Starts. Each is a function of the seed and of X alone, whatever the grid. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "dist/survey.h"

#include <math.h>
#include <string.h>
static double knob(const char *n, double d) {
    return getenv(n) ? atof(getenv(n)) : d;
}

/* From a raw start a penalty would kill parts that could have paid for themselves. */
enum { UNPENALIZED_ITERATIONS = 5 };

#define MEAN_SPIKY_DRAW 0.2

double spiky_draw(uint64_t key) {
    double u = random_uniform(key);
    return 0.01 + 0.95 * (u * u) * (u * u);
}

typedef struct {
    int k;
    uint64_t key;
    double scale;
} random_rows;

static void draw_row(const void *context, int64_t index, double *row, double *sums) {
    const random_rows *draw = context;
    (void)sums;
    uint64_t key = random_key(draw->key, index);
    for (int c = 0; c < draw->k; c++)
        row[c] = draw->scale * spiky_draw(random_key(key, c));
}

/* Scaled so that W H has the mean of X. */
static random_rows random_factor(const nmf_solver *s, parnmf_factor side) {
    const dist_matrix *x = s->matrix;
    double mean = x->sum / (double)x->axes[PARNMF_W].length / (double)x->axes[PARNMF_H].length;
    return (random_rows){s->options.k, random_key((uint64_t)s->options.seed, side),
                         sqrt(mean / s->options.k) / MEAN_SPIKY_DRAW};
}

static void draw_factor(nmf_solver *s, parnmf_factor side) {
    random_rows draw = random_factor(s, side);
    factor_visit(NULL, &s->sides[side].current, draw_row, &draw, 0);
}

/* For a start that is only the other factor. HALS finds this one from nothing. */
static void complete_with(nmf_solver *s, parnmf_factor side) {
    if (is_multiplicative(s) || s->options.max_iter == 0)
        draw_factor(s, side);
    else
        factor_clear(&s->sides[side].current);
}

static void take_up_start(nmf_solver *s) {
    s->sides[PARNMF_W].current.unit = 1;
    step_back(s, PARNMF_W);
    step_back(s, PARNMF_H);
    if (s->options.loss == PARNMF_KL)
        prepare_kl_step(s);
}

static void warm_up(nmf_solver *s) {
    for (int i = 0; i < UNPENALIZED_ITERATIONS; i++) {
        take_steps(s, 0, false);
        if (s->options.loss == PARNMF_KL)
            prepare_kl_step(s);
    }
}

static void adopt(nmf_solver *s, parnmf_factor side, double lift);

bool solver_start(nmf_solver *s, parnmf_error *error) {
    double began = clock_seconds();
    parnmf_factor leader = PARNMF_H;
    if (s->options.init == PARNMF_INIT_RANDOM) {
        draw_factor(s, PARNMF_H);
        complete_with(s, PARNMF_W);
    } else if (s->options.init == PARNMF_INIT_ANCHORS) {
        if (!start_anchors(s, &leader, error))
            return false;
        if (is_multiplicative(s))
            adopt(s, leader, knob("LIFT", 1));
        complete_with(s, other_factor(leader));
    } else if (!start_nndsvd(s, error)) {
        return false;
    }
    take_up_start(s);
    if (leader == PARNMF_W && !is_multiplicative(s)) /* an iteration would begin by replacing W */
        take_half_step(s, PARNMF_H, 0, false);
    if (is_penalized(&s->options))
        warm_up(s);
    s->summary.start_seconds = clock_seconds() - began;
    return true;
}

/* k sums, and then the count of numbers that no factor may hold. */
static void sum_given_row(const void *context, int64_t index, double *row, double *sums) {
    int k = *(const int *)context;
    (void)index;
    for (int c = 0; c < k; c++) {
        sums[c] += row[c];
        sums[k] += !(isfinite(row[c]) && row[c] >= 0);
    }
}

static bool sum_given(nmf_solver *s, parnmf_factor side, double *sums, parnmf_error *error) {
    int k = s->options.k;
    const double *totals = factor_visit(&s->sides[side].current, NULL, sum_given_row, &k, k + 1);
    memcpy(sums, totals, (size_t)k * sizeof *sums);
    return totals[k] == 0 ||
           fail(error, PARNMF_BAD_INPUT,
                "the starting %s has %.0f value%s negative, NaN or too large for the precision",
                side == PARNMF_W ? "W" : "H", totals[k],
                totals[k] == 1 ? " that is" : "s that are");
}

typedef struct {
    int k;
    const double *scales;
    random_rows lift; /* for zeros */
} adjustment;

static void adjust_row(const void *context, int64_t index, double *row, double *sums) {
    const adjustment *a = context;
    (void)sums;
    uint64_t key = random_key(a->lift.key, index);
    for (int c = 0; c < a->k; c++) {
        row[c] *= a->scales[c];
        if (row[c] == 0 && a->lift.scale > 0)
            row[c] = a->lift.scale * spiky_draw(random_key(key, c));
    }
}

/* A multiplicative update never moves a zero, so zeros become a thousandth of a random start. */
static void adjust_given(nmf_solver *s, parnmf_factor side) {
    adjustment a = {s->options.k, s->scales, random_factor(s, side)};
    a.lift.scale *= is_multiplicative(s) ? 1e-3 : 0;
    factor_visit(&s->sides[side].current, &s->sides[side].current, adjust_row, &a, 0);
}

/* Each part's scale moves between W and H, by a power of two, until H is as large as a random one.
 * That changes no product, and keeps squares within single precision. */
bool solver_start_given(nmf_solver *s, bool with_w, parnmf_error *error) {
    double began = clock_seconds();
    if ((with_w && !sum_given(s, PARNMF_W, s->scales, error)) ||
        !sum_given(s, PARNMF_H, s->scales, error))
        return false;
    double wanted = random_factor(s, PARNMF_H).scale * MEAN_SPIKY_DRAW *
                    (double)s->matrix->axes[PARNMF_H].length;
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? unit_for(wanted / s->scales[c]) : 0;
    adjust_given(s, PARNMF_H);
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? 1 / s->scales[c] : 0;
    if (with_w)
        adjust_given(s, PARNMF_W);
    else
        complete_with(s, PARNMF_W);
    take_up_start(s);
    s->summary.start_seconds = clock_seconds() - began;
    return true;
}

static void adopt(nmf_solver *s, parnmf_factor side, double lift) {
    parnmf_error e = {0};
    sum_given(s, side, s->scales, &e);
    adjustment a = {s->options.k, s->scales, random_factor(s, side)};
    double wanted = a.lift.scale * MEAN_SPIKY_DRAW * (double)s->matrix->axes[side].length;
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? wanted / s->scales[c] : 0;
    a.lift.scale *= lift;
    factor_visit(&s->sides[side].current, &s->sides[side].current, adjust_row, &a, 0);
}
