/* The search for a better optimum under the Frobenius loss, after Guo and Holy (2024). A round adds
 * spare components to the best model, iterates, merges components until k are left, and iterates
 * again. The result is kept if it is better. With the spares, a component can form where it is
 * needed before another is given up, so the round passes barriers that descent cannot. */
#include "solver/search.h"

#include "base/random.h"
#include "solver/losses/spare_components.h"

#include <limits.h>
#include <math.h>

/* These are shares of objective_scale. A round fails if it gains less than the first. A descent
 * gives way to the next stage when its gain_to_come is under one of the others. */
static const double least_round_gain = 2e-4, slow_first_descent = 0.02, slow_with_spares = 0.02,
                    slow_after_round = 0.01;

typedef struct {
    int rounds;   /* that have begun */
    int failures; /* in a row */
    bool over;
    int first_descent;       /* its iterations, which show how slowly this X converges */
    double objective_before; /* the latest round */
} search_state;

/* An estimate of what a descent has left to gain: its last gain, kept up for about as long as the
 * first descent took. That is exact for an objective that falls as 1 / t. It is infinite when the
 * last iteration says nothing of the next. */
static double gain_to_come(const nmf_solver *model, const search_state *state) {
    const convergence_state *c = &model->convergence;
    if (c->converged || c->exact)
        return 0;
    double horizon = fmin(fmax(state->first_descent, 6), 30);
    return c->overshot ? HUGE_VAL : horizon * (c->window[1] - c->window[0]);
}

static bool has_slowed(const nmf_solver *model, const search_state *state, double share) {
    return gain_to_come(model, state) <=
           share * objective_scale(model->convergence.objective, model->baseline);
}

static uint64_t round_key(const nmf_solver *s, const search_state *state) {
    return random_key(random_key((uint64_t)s->options.seed, -5), state->rounds);
}

static double least_gain(const nmf_solver *s) {
    return least_round_gain * objective_scale(s->convergence.objective, s->baseline);
}

/* With `refine` at auto there are at least two rounds, one of each kind. The search then ends after
 * four failures in a row, or when the fit would cost more than about three plain ones, each of
 * which is some three first descents. Rounds that pay may go on for a little longer. */
static bool is_enough(const nmf_solver *s, const search_state *state) {
    if (s->options.refine != PARNMF_REFINE_AUTO)
        return state->rounds >= s->options.refine;
    int64_t budget = min64((state->failures == 0 ? 7 : 6) * (int64_t)state->first_descent, 150);
    return state->rounds >= 2 && (state->failures >= 4 || s->summary.iterations >= budget);
}

/* Judges the round that has ended, if any, and begins another unless that was the last. */
static bool next_round(nmf_solver *s, search_state *state, parnmf_error *error) {
    bool gained = state->objective_before - s->convergence.objective > least_gain(s);
    state->failures = state->rounds == 0 || gained ? 0 : state->failures + 1;
    state->over = is_enough(s, state) || s->convergence.exact || spare_count(s) == 0;
    if (state->over)
        return true;
    state->rounds++;
    state->objective_before = s->convergence.objective;
    return add_spare_components(s, state->rounds, round_key(s, state), error);
}

static bool advance_stage(nmf_solver *s, search_state *state, parnmf_error *error) {
    const nmf_solver *trial = s->trial;
    if (state->rounds == 0)
        state->first_descent = s->convergence.iterations;
    if (!trial && has_slowed(s, state, state->rounds ? slow_after_round : slow_first_descent))
        return next_round(s, state, error);
    if (!trial || trial->options.k == s->options.k || !has_slowed(trial, state, slow_with_spares))
        return true;
    double *grams[] = {trial->sides[PARNMF_W].sums.gram, trial->sides[PARNMF_H].sums.gram};
    return trial_merge(s, grams, grams, round_key(s, state), error);
}

/* A merged trial takes over as soon as it is clearly better, and is dropped once it cannot win the
 * round. */
static void judge_trial(nmf_solver *s, const search_state *state) {
    double behind = s->trial->convergence.objective - s->convergence.objective;
    if (behind < -least_gain(s) / 4)
        trial_adopt(s);
    else if (gain_to_come(s->trial, state) / 2 <= behind + least_gain(s))
        solver_destroy(&s->trial);
}

static bool iterate(nmf_solver *s, parnmf_error *error) {
    search_state *state = s->search_state;
    if (!advance_stage(s, state, error) || !take_iteration(s->trial ? s->trial : s, error))
        return false;
    if (s->trial && s->trial->options.k == s->options.k)
        judge_trial(s, state);
    return true;
}

static bool is_over(const nmf_solver *s) {
    return ((const search_state *)s->search_state)->over;
}

static void archive(nmf_solver *s, state_archive *archive) {
    search_state *state = s->search_state;
    archive_integer(archive, "search/rounds", &state->rounds, 0, INT_MAX);
    archive_integer(archive, "search/failures", &state->failures, 0, INT_MAX);
    archive_flag(archive, "search/over", &state->over);
    archive_integer(archive, "search/first_descent", &state->first_descent, 0, INT_MAX);
    archive_number(archive, "search/objective_before", &state->objective_before);
}

const search_operations grow_and_merge = {
    .state_size = sizeof(search_state),
    .widest_trial = grown_count,
    .iterate = iterate,
    .is_over = is_over,
    .archive = archive,
};
