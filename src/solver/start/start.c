/* Starts. Each is a function of the seed and of X alone, whatever the grid. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

#include <math.h>
#include <string.h>

enum {
    UNPENALIZED_ITERATIONS =
        5, /* from a raw start, a penalty would kill components that could pay */
    MATCHING_ITERATIONS = 3,
    MOST_PILOT_ITERATIONS = 20
};

#define MEAN_SPIKY_DRAW 0.2

double spiky_draw(uint64_t key) {
    double u = random_uniform(key);
    return 0.01 + 0.95 * (u * u) * (u * u);
}

/* Turns a row into scales * row + blend * its mean, and draws anew whatever is then zero: at a
 * thousandth of the size, within a component that is kept. */
typedef struct {
    int k;
    uint64_t key;
    double mean_draw;
    const double *scales;
    double blend;
} row_recipe;

static void make_row(const void *context, int64_t index, double *row, double *sums) {
    const row_recipe *r = context;
    (void)sums;
    double total = 0, draw_scale = r->mean_draw / MEAN_SPIKY_DRAW;
    for (int c = 0; r->scales && c < r->k; c++)
        total += row[c] *= r->scales[c];
    uint64_t key = random_key(r->key, index);
    for (int c = 0; c < r->k; c++) {
        row[c] += r->blend * total / r->k;
        if (row[c] == 0 && draw_scale > 0)
            row[c] = draw_scale * spiky_draw(random_key(key, c)) *
                     (r->scales && r->scales[c] > 0 ? 1e-3 : 1);
    }
}

/* Scaled so that W H has the mean of X. */
static row_recipe random_rows(const nmf_solver *s, parnmf_factor side) {
    return (row_recipe){s->options.k, random_key((uint64_t)s->options.seed, side),
                        sqrt(mean_value(s->matrix) / s->options.k)};
}

/* With unknown cells, the prior would take spikes for signal. */
static void draw_near_mean(const void *context, int64_t index, double *row, double *sums) {
    const row_recipe *r = context;
    (void)sums;
    uint64_t key = random_key(r->key, index);
    for (int c = 0; c < r->k; c++)
        row[c] = r->mean_draw * (0.5 + random_uniform(random_key(key, c)));
}

static void draw_factor(nmf_solver *s, parnmf_factor side) {
    row_recipe recipe = random_rows(s, side);
    factor_visit(NULL, &s->sides[side].current, s->matrix->missing ? draw_near_mean : make_row,
                 &recipe, 0);
}

/* Copies a factor into the solver, times s->scales. A multiplicative update never moves a zero, so
 * for one the zeros are drawn anew. */
static void adopt(nmf_solver *s, const dist_factor *from, double blend) {
    row_recipe recipe = random_rows(s, from->side);
    recipe.mean_draw *= is_multiplicative(s) ? 1 : 0;
    recipe.scales = s->scales;
    recipe.blend = blend;
    factor_visit(from, &s->sides[from->side].current, make_row, &recipe, 0);
}

/* Turns each component's sum, in s->scales, into the factor that makes it as large as a random
 * component. */
static void scale_to_random(nmf_solver *s, parnmf_factor side) {
    double wanted = random_rows(s, side).mean_draw * (double)s->matrix->axes[side].nonempty;
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = s->scales[c] > 0 ? wanted / s->scales[c] : 0;
}

static void take_up_start(nmf_solver *s) {
    s->sides[PARNMF_W].current.unit = 1;
    restart_from_current(s);
}

/* For a start that is only one factor. HALS finds the other from zeros, whose sums are the zeros
 * that a new solver has. */
static void take_up_alone(nmf_solver *s, parnmf_factor filled) {
    parnmf_factor other = other_factor(filled);
    if (is_multiplicative(s) || s->options.max_iter == 0) {
        draw_factor(s, other);
        take_up_start(s);
        return;
    }
    factor_clear(&s->sides[other].current);
    factor_clear(extrapolated(s, other));
    s->sides[PARNMF_W].current.unit = 1;
    reset_extrapolation(s, filled);
}

static void warm_up(nmf_solver *s) {
    for (int i = 0; i < UNPENALIZED_ITERATIONS; i++) {
        take_steps(s, (step_style){.unpenalized = true});
        s->loss->evaluate(s);
    }
}

static bool start_hals_from_anchors(nmf_solver *s, parnmf_error *error) {
    step_style style = {.unpenalized = true, .before_known = true};
    parnmf_factor filled = PARNMF_H;
    if (!start_anchors(s, &filled, error))
        return false;
    trim_heap(s->matrix);
    take_up_alone(s, filled);
    if (filled == PARNMF_W) /* an iteration would begin by replacing it */
        take_half_step(s, PARNMF_H, style);
    /* Seed words are matched to the start, and rare ones have no place in it before these. */
    for (int i = 0; known_count(s) > fixed_count(s) && i < MATCHING_ITERATIONS; i++)
        take_steps(s, style);
    return true;
}

/* Anchors are mostly zeros, so a multiplicative update gets them through a short pilot fit by HALS.
 * Under KL the pilot fits the square root of X: that evens out the variance of counts, and leads to
 * lower divergences than any other start tried. */
static bool start_from_pilot(nmf_solver *s, parnmf_error *error) {
    SCOPED_BY(dist_matrix_drop_entries) dist_matrix root = {0};
    bool on_root = s->loss->starts_from_root;
    if (on_root && !dist_matrix_root(s->matrix, &root, error))
        return false;
    parnmf_options options = {
        .k = s->options.k,
        .precision = s->options.precision,
        .seed = s->options.seed,
        .known = s->options.known,
        .max_iter = on_root ? (int)min64(2 * (int64_t)s->options.k + 2, MOST_PILOT_ITERATIONS) : 1};
    SCOPED_BY(solver_destroy)
    nmf_solver *pilot = solver_create(on_root ? &root : s->matrix, &options, error);
    if (!pilot || !start_hals_from_anchors(pilot, error) || !place_known(pilot, on_root, error) ||
        !solver_run(pilot, error))
        return false;
    const double blend = 0.3; /* lets every component take up any row and term */
    const fit_side *h = &pilot->sides[PARNMF_H];
    memcpy(s->scales, h->sums.components[CURRENT_SUM], (size_t)options.k * sizeof(double));
    scale_to_random(s, PARNMF_H);
    adopt(s, &h->current, blend);
    invert_scales(s);
    adopt(s, &pilot->sides[PARNMF_W].current, blend);
    solver_destroy(&pilot);
    dist_matrix_drop_entries(&root);
    trim_heap(s->matrix);
    take_up_start(s);
    restore_fixed(s);
    return true;
}

static bool start_as_asked(nmf_solver *s, parnmf_error *error) {
    if (s->options.init == PARNMF_INIT_ANCHORS && is_multiplicative(s))
        return start_from_pilot(s, error);
    if (s->options.init == PARNMF_INIT_ANCHORS) {
        start_hals_from_anchors(s, error);
    } else if (s->options.init == PARNMF_INIT_RANDOM) {
        draw_factor(s, PARNMF_H);
        take_up_alone(s, PARNMF_H);
    } else if (start_nndsvd(s, error)) {
        take_up_start(s);
    }
    return !failed(error) && place_known(s, false, error);
}

bool solver_start(nmf_solver *s, parnmf_error *error) {
    double began = clock_seconds();
    if (!start_as_asked(s, error))
        return false;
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
        sums[k] += !(row[c] >= 0 && row[c] < HUGE_VAL);
    }
}

/* Leaves each component's sum in s->scales. */
static bool check_given(nmf_solver *s, parnmf_factor side, parnmf_error *error) {
    int k = s->options.k;
    const double *totals = factor_visit(&s->sides[side].current, NULL, sum_given_row, &k, k + 1);
    memcpy(s->scales, totals, (size_t)k * sizeof *totals);
    return totals[k] == 0 ||
           fail(error, PARNMF_BAD_INPUT,
                "the starting %s has %.0f value%s negative, NaN or too large for the precision",
                side == PARNMF_W ? "W" : "H", totals[k],
                totals[k] == 1 ? " that is" : "s that are");
}

/* Each component's scale moves between W and H until H is as large as a random one. That changes no
 * product, and keeps squares within single precision. */
static bool take_up_given(nmf_solver *s, bool with_w, parnmf_error *error) {
    if ((with_w && !check_given(s, PARNMF_W, error)) || !check_given(s, PARNMF_H, error))
        return false;
    scale_to_random(s, PARNMF_H);
    adopt(s, &s->sides[PARNMF_H].current, 0);
    invert_scales(s);
    if (with_w) {
        adopt(s, &s->sides[PARNMF_W].current, 0);
        take_up_start(s);
    } else {
        take_up_alone(s, PARNMF_H);
    }
    return true;
}

bool solver_start_given(nmf_solver *s, bool with_w, parnmf_error *error) {
    double began = clock_seconds();
    if (s->options.refine == PARNMF_REFINE_AUTO) /* the caller wants the optimum near this start */
        s->options.refine = 0;
    bool started = take_up_given(s, with_w, error) && place_known(s, false, error);
    s->summary.start_seconds = clock_seconds() - began;
    return started;
}

// NOLINTNEXTLINE(readability-non-const-parameter): row_visitor sets the signature
static void add_scales(const void *context, int64_t index, double *row, double *sums) {
    const nmf_solver *s = context;
    (void)index, (void)sums;
    for (int c = 0; c < s->options.k; c++)
        row[c] += s->scales[c];
}

/* A multiplicative update is slow to undo what other rows have tied to one component, or left out.
 * So each term is first counted a fraction of an entry more in every component. */
static void smooth_components(nmf_solver *s, double entries) {
    const double added_entries = 0.05;
    const fit_side *h = &s->sides[PARNMF_H];
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = h->sums.components[CURRENT_SUM][c] * added_entries * s->options.k / entries;
    factor_visit(&h->current, &h->current, add_scales, s, 0);
    restart_from_current(s);
}

/* Those rows had so many entries. */
static bool start_from_other_rows(nmf_solver *s, factor_source h, double entries,
                                  parnmf_error *error) {
    if (!factor_fill(solver_factor(s, PARNMF_H), h, error) || !take_up_given(s, false, error))
        return false;
    if (is_multiplicative(s))
        smooth_components(s, entries);
    restore_fixed(s);
    return true;
}

/* A multiplicative update is slow to find W too, which therefore gets half-steps of its own. */
bool solver_start_from_sample(nmf_solver *s, const nmf_solver *sample, bool search_on,
                              parnmf_error *error) {
    enum { STEPS_FOR_W = 8 };
    if (!search_on)
        s->options.refine = 0;
    factor_source h =
        source_in_factor(s->matrix->comm, s->options.k, solver_factor(sample, PARNMF_H));
    if (!start_from_other_rows(s, h, (double)sample->matrix->entries, error))
        return false;
    for (int step = 0; is_multiplicative(s) && step < STEPS_FOR_W; step++) {
        take_half_step(s, PARNMF_W, (step_style){.momentum = step > 0 ? 0.5 : 0});
        s->loss->evaluate(s);
    }
    s->summary.start_seconds = clock_seconds() - sample->began;
    return true;
}

bool solver_start_update(nmf_solver *s, factor_source h, const double *learnt,
                         parnmf_error *error) {
    double growth = 1 + learnt[LEARNT_ROWS] / (double)s->matrix->axes[PARNMF_W].length;
    return start_from_other_rows(s, h, growth * (double)s->matrix->entries, error) &&
           take_earlier_rows(s, h, learnt, error);
}
