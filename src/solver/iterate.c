/* The one driver loop, and the iteration that it repeats. */
#include "solver/search.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/double_copy.h"

#include <math.h>

void reset_extrapolation(nmf_solver *s, parnmf_factor side) {
    fit_side *own = &s->sides[side];
    dist_update(
        &(half_step){RULE_KEEP, .current = &own->current, .extrapolated = extrapolated(s, side)},
        &own->sums);
}

void restart_from_current(nmf_solver *s) {
    reset_extrapolation(s, PARNMF_W);
    reset_extrapolation(s, PARNMF_H);
    s->loss->evaluate(s);
}

void refresh_model(nmf_solver *s) {
    factor_refresh_ghosts(extrapolated(s, PARNMF_W));
    factor_refresh_ghosts(extrapolated(s, PARNMF_H));
    s->loss->evaluate(s);
}

/* Under KL, keeping weights off zero costs a share of X's sum. That must stay below the loss, or a
 * row's one huge entry would set the weights that explain its others. */
double affordable_smoothing(const nmf_solver *s) {
    double left = s->convergence.iterations > 0 ? s->convergence.loss / s->matrix->sum : 1;
    return fmin(fmax(10 * left, LEAST_SHARE), 1);
}

static bool unlisted_are_zeros(const nmf_solver *s) {
    return s->matrix->missing != PARNMF_MISSING_ABSENT;
}

/* A loss such as KL holds the sum of W H, which is linear in each row. */
void pose_row_problem(nmf_solver *s, parnmf_factor side, bool penalized) {
    pose_row_penalty(s, side, penalized);
    if (s->matrix->missing)
        pose_prior(s, side);
    for (int c = 0; !s->loss->uses_gram && unlisted_are_zeros(s) && c < s->options.k; c++)
        s->linear[c] += s->sides[other_factor(side)].sums.components[EXTRAPOLATED_SUM][c];
}

void take_half_step(nmf_solver *s, parnmf_factor side, step_style style) {
    fit_side *own = &s->sides[side];
    const factor_sums *other = &s->sides[other_factor(side)].sums;
    pose_row_problem(s, side, !style.unpenalized);
    bool guided = side == PARNMF_W && s->guide.offsets && !style.before_known;
    if (guided)
        guide_row_problem(s);
    bool stored =
        side == PARNMF_W && s->stored_products.rows && (guided || s->loss->stores_products);
    half_step step = {.rule = s->rule,
                      .frozen = side == PARNMF_H && !style.before_known ? fixed_count(s) : 0,
                      .sweeps = hals_sweeps(s, side) + style.extra_sweeps,
                      .momentum = own->extrapolated.rows ? style.momentum : 0,
                      .least_share = LEAST_SHARE * affordable_smoothing(s),
                      .tempering = s->tempering,
                      .fixed = extrapolated(s, other_factor(side)),
                      .stored_products = stored ? &s->stored_products : style.products,
                      .gram = unlisted_are_zeros(s) ? other->gram : NULL,
                      .linear = s->linear,
                      .quadratic = s->quadratic,
                      .loss = s->options.loss,
                      .prior = s->row_prior,
                      .current = &own->current,
                      .extrapolated = extrapolated(s, side)};
    dist_update(&step, &own->sums);
}

void take_steps(nmf_solver *s, step_style style) {
    take_half_step(s, PARNMF_W, style);
    take_half_step(s, PARNMF_H, style);
}

double model_total(const nmf_solver *s) {
    double total = 0;
    for (int c = 0; c < s->options.k; c++)
        total += reported_sums(s, PARNMF_W)[c] * reported_sums(s, PARNMF_H)[c];
    return total;
}

/* The sum over components of |dw|^2 |h|^2 + |w|^2 |dh|^2, in the units of the loss. */
static double squared_step(const nmf_solver *s) {
    const factor_sums *w = &s->sides[PARNMF_W].sums, *h = &s->sides[PARNMF_H].sums;
    double step = 0;
    for (int c = 0; c < s->options.k; c++)
        step += w->components[MOVED_SQUARES][c] * h->components[CURRENT_SQUARES][c] +
                h->components[MOVED_SQUARES][c] * w->components[CURRENT_SQUARES][c];
    return step * loss_per_square(s);
}

static double smallest_component(const nmf_solver *s) {
    double least = s->matrix->squares;
    for (int c = 0; c < s->options.k; c++)
        if (!is_dead(s, c))
            least =
                fmin(least, reported_squares(s, PARNMF_W)[c] * reported_squares(s, PARNMF_H)[c]);
    return least * loss_per_square(s);
}

/* All ranks share these sums, and so fail together. */
static bool is_finite(const nmf_solver *s, double loss) {
    double total = loss;
    for (int c = 0; c < s->options.k; c++)
        total += s->sides[PARNMF_W].sums.components[EXTRAPOLATED_SQUARES][c] +
                 s->sides[PARNMF_H].sums.components[EXTRAPOLATED_SQUARES][c];
    return isfinite(total);
}

bool judge_iteration(nmf_solver *s, double loss, parnmf_error *error) {
    if (!is_finite(s, loss))
        return fail(error, PARNMF_NUMERICAL_ERROR,
                    "a factor became infinite or NaN in iteration %d",
                    s->convergence.iterations + 1);
    iteration_outcome outcome = {
        .loss = loss,
        .objective = loss + penalty_value(s) + prior_value(s) + guide_value(s),
        .baseline = s->baseline,
        .size = (s->matrix->squares + s->earlier.squares) * loss_per_square(s),
        .epsilon = precision_epsilon(s->matrix->precision),
        .squared_step = squared_step(s),
        .smallest_component = smallest_component(s)};
    convergence_advance(&s->convergence, outcome, s->options.tol);
    if (s->matrix->missing)
        learn_prior(s);
    return true;
}

/* What the last iteration left to do (reviving components, taking back an overshoot) is done at the
 * start of this one. So a fit that stops has exactly the factors whose loss it reported.
 *
 * An overshoot in W need not be taken back, since W's half-step comes first and replaces it, unless
 * the stored products were computed from it. */
bool take_iteration(nmf_solver *s, parnmf_error *error) {
    if (s->matrix->streamed)
        return take_pass(s, error);
    const convergence_state *convergence = &s->convergence;
    bool overshot = convergence->overshot && s->options.solver != PARNMF_SOLVER_MU;
    bool repaired = repair_components(s);
    if (repaired || (overshot && s->loss->stores_products))
        restart_from_current(s);
    else if (overshot)
        reset_extrapolation(s, PARNMF_H);
    bool extrapolates = convergence->iterations > 0 && !repaired;
    take_steps(s, (step_style){.momentum = extrapolates ? convergence->momentum : 0});
    return judge_iteration(s, s->loss->evaluate(s), error);
}

/* Goes on in double once single precision no longer serves, unless there is no memory for that. */
static bool ensure_precision(nmf_solver *s, parnmf_error *error) {
    const nmf_solver *active = s->trial ? s->trial : s;
    if (s->matrix->precision == PARNMF_DOUBLE || !active->convergence.needs_digits ||
        s->stays_in_single || s->matrix->streamed)
        return true;
    int copies = has_search(s) ? 5 : 3; /* of the factors, at the most */
    s->stays_in_single = !double_copy_fits(s->matrix, copies * s->options.k);
    return s->stays_in_single || use_double_copy(s, true, error);
}

static const parnmf_progress *record_progress(nmf_solver *s) {
    double loss = fmax(s->convergence.loss, 0);
    parnmf_progress *record = &s->history[s->summary.iterations++];
    *record = (parnmf_progress){.iteration = s->summary.iterations,
                                .seconds = clock_seconds() - s->began,
                                .loss = times_power(loss, s->matrix->unit, s->loss->degree),
                                .relative_error =
                                    s->loss->uses_gram ? sqrt(loss / s->baseline) : (double)NAN};
    return record;
}

static bool make_room_in_history(nmf_solver *s, parnmf_error *error) {
    int64_t needed = (int64_t)s->summary.iterations + 1;
    if (needed <= s->history_capacity)
        return true;
    reserve(&s->history, &s->history_capacity, needed + 1024, sizeof *s->history, error);
    return agree(s->matrix->comm, error);
}

static bool monitor_agrees(const nmf_solver *s, const parnmf_progress *progress) {
    bool go_on = !s->options.monitor || s->options.monitor(progress, s->options.monitor_context);
    return all_reduce_int64(s->matrix->comm, go_on, MPI_MIN) != 0;
}

static bool is_searching(const nmf_solver *s) {
    return has_search(s) && !s->loss->search->is_over(s);
}

/* PARNMF_INTERRUPTED while there is no other reason to stop. */
static parnmf_stop_reason stop_reason(const nmf_solver *s) {
    if (s->convergence.converged && !is_searching(s))
        return PARNMF_CONVERGED;
    return s->summary.iterations >= s->options.max_iter ? PARNMF_MAX_ITER : PARNMF_INTERRUPTED;
}

bool solver_run(nmf_solver *s, parnmf_error *error) {
    for (bool go_on = true; go_on && stop_reason(s) == PARNMF_INTERRUPTED;) {
        double began = clock_seconds();
        if (!make_room_in_history(s, error) ||
            !(is_searching(s) ? s->loss->search->iterate(s, error) : take_iteration(s, error)) ||
            !ensure_precision(s, error))
            return false;
        if (!is_searching(s))
            guide_end_when_due(s);
        s->summary.iterate_seconds += clock_seconds() - began;
        go_on = monitor_agrees(s, record_progress(s));
    }
    s->summary.stop_reason = stop_reason(s);
    return true;
}
