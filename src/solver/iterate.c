/* The one driver loop. */
#include "solver/fit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/margins.h"

#include <math.h>

void reset_extrapolation(nmf_solver *s, parnmf_factor side) {
    fit_side *own = &s->sides[side];
    dist_update(&(half_step){RULE_KEEP, .current = &own->current, .ahead = own->ahead}, &own->sums);
}

/* Where lines are long the product dwarfs a sweep, and more sweeps save iterations. */
static int sweeps_for(const nmf_solver *s, parnmf_factor side) {
    return s->matrix->entries / s->matrix->axes[side].length >= 2 * (int64_t)s->options.k ? 4 : 2;
}

void take_half_step(nmf_solver *s, parnmf_factor side, step_style style) {
    fit_side *own = &s->sides[side];
    const fit_side *other = &s->sides[other_factor(side)];
    pose_row_penalty(s, side, !style.unpenalized);
    for (int c = 0; s->options.loss == PARNMF_KL && c < s->options.k; c++)
        s->linear[c] +=
            other->sums.components[AHEAD_SUM][c]; /* the model's total is linear in a row */
    half_step step = {.rule = s->rule,
                      .sweeps = sweeps_for(s, side) + style.extra_sweeps,
                      .momentum = own->ahead == &own->current ? 0 : style.momentum,
                      .fixed = other->ahead,
                      .gram = other->sums.gram,
                      .linear = s->linear,
                      .quadratic = s->quadratic,
                      .current = &own->current,
                      .ahead = own->ahead};
    if (side == PARNMF_W && s->options.loss == PARNMF_KL)
        step.stored_products = &s->kl_product;
    dist_update(&step, &own->sums);
}

void take_steps(nmf_solver *s, step_style style) {
    take_half_step(s, PARNMF_W, style);
    take_half_step(s, PARNMF_H, style);
}

double kl_divergence(const nmf_solver *s, double log_term) {
    const factor_sums *w = &s->sides[PARNMF_W].sums, *h = &s->sides[PARNMF_H].sums;
    double divergence = log_term - s->matrix->sum;
    for (int c = 0; c < s->options.k; c++)
        divergence += w->components[AHEAD_SUM][c] * h->components[AHEAD_SUM][c];
    return divergence;
}

double prepare_kl_step(nmf_solver *s) {
    return kl_divergence(
        s, dist_multiply(s->sides[PARNMF_H].ahead, s->sides[PARNMF_W].ahead, &s->kl_product));
}

/* For the Frobenius loss that is the zero model. The KL divergence of that is infinite, so it takes
 * the best model of rank one, which is X's row sums times its column sums. */
bool measure_baseline(nmf_solver *s, parnmf_error *error) {
    s->baseline = s->matrix->squares / 2;
    return s->options.loss != PARNMF_KL || independence_divergence(s->matrix, &s->baseline, error);
}

static double weighted_movement(const nmf_solver *s) {
    const factor_sums *w = &s->sides[PARNMF_W].sums, *h = &s->sides[PARNMF_H].sums;
    double moved = 0;
    for (int c = 0; c < s->options.k; c++)
        moved += w->components[MOVED_SQUARES][c] * h->components[CURRENT_SQUARES][c] +
                 h->components[MOVED_SQUARES][c] * w->components[CURRENT_SQUARES][c];
    return s->options.loss == PARNMF_KL ? moved / typical_value(s->matrix) : moved;
}

/* Returns the loss. Whatever the last iteration left to mend is mended first, so that the factors
 * of a fit that stops are the ones whose loss it reported. */
static double iterate(nmf_solver *s) {
    bool kl = s->options.loss == PARNMF_KL;
    bool overshot = s->convergence->overshot != 0 && s->options.solver != PARNMF_SOLVER_MU;
    bool repaired = repair_components(s);
    if (repaired || (overshot && kl))
        reset_extrapolation(s, PARNMF_W);
    if (repaired || overshot)
        reset_extrapolation(s, PARNMF_H);
    if (kl && (repaired || overshot))
        prepare_kl_step(s);
    take_steps(s, (step_style){
                      s->convergence->iterations > 0 && !repaired ? s->convergence->momentum : 0});
    return kl ? prepare_kl_step(s) : s->baseline + *s->sides[PARNMF_H].sums.fit;
}

static bool is_finite(const nmf_solver *s, double loss) {
    double total = loss;
    for (int c = 0; c < s->options.k; c++)
        total += s->sides[PARNMF_W].sums.components[AHEAD_SQUARES][c] +
                 s->sides[PARNMF_H].sums.components[AHEAD_SQUARES][c];
    return isfinite(total);
}

static void judge(nmf_solver *s, double loss) {
    double size = s->options.loss == PARNMF_KL ? s->matrix->sum : s->matrix->squares;
    iteration_outcome outcome = {.objective = loss + penalty_value(s),
                                 .baseline = s->baseline,
                                 .size = size,
                                 .epsilon = precision_epsilon(s->matrix->precision),
                                 .moved = weighted_movement(s)};
    convergence_advance(s->convergence, outcome, s->options.tol);
}

static const parnmf_progress *record_progress(nmf_solver *s, double loss) {
    int iteration = (int)s->convergence->iterations;
    double unit = s->matrix->unit;
    bool kl = s->options.loss == PARNMF_KL;
    loss = fmax(loss, 0);
    s->history[iteration - 1] =
        (parnmf_progress){iteration, clock_seconds() - s->began, loss * unit * (kl ? 1 : unit),
                          kl ? (double)NAN : sqrt(loss / s->baseline)};
    return &s->history[iteration - 1];
}

static bool make_room_in_history(nmf_solver *s, parnmf_error *error) {
    int64_t needed = (int64_t)s->convergence->iterations + 1;
    if (needed <= s->history_capacity)
        return true;
    reserve(&s->history, &s->history_capacity, needed + 1024, sizeof *s->history, error);
    return agree(s->matrix->comm, error);
}

static bool monitor_agrees(const nmf_solver *s, const parnmf_progress *progress) {
    bool go_on = !s->options.monitor || s->options.monitor(progress, s->options.monitor_context);
    return all_reduce_int64(s->matrix->comm, go_on, MPI_MIN) != 0;
}

bool solver_run(nmf_solver *s, parnmf_error *error) {
    const convergence_state *convergence = s->convergence;
    bool go_on = true;
    while (go_on && convergence->converged == 0 && convergence->iterations < s->options.max_iter) {
        if (!make_room_in_history(s, error))
            return false;
        double began = clock_seconds(), loss = iterate(s);
        if (!is_finite(s, loss)) /* of sums that all ranks share */
            return fail(error, PARNMF_NUMERICAL_ERROR,
                        "a factor became infinite or NaN in iteration %d%s",
                        (int)convergence->iterations + 1,
                        s->matrix->precision == PARNMF_SINGLE ? "; try double precision" : "");
        judge(s, loss);
        s->summary.iterate_seconds += clock_seconds() - began;
        go_on = monitor_agrees(s, record_progress(s, loss));
    }
    s->summary.iterations = (int)convergence->iterations;
    s->summary.stop_reason = convergence->converged != 0                      ? PARNMF_CONVERGED
                             : convergence->iterations >= s->options.max_iter ? PARNMF_MAX_ITER
                                                                              : PARNMF_INTERRUPTED;
    return true;
}
