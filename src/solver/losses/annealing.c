/* The search under the KL loss: annealing by tempered steps (after Hofmann, 1999), and rounds that
 * split components and merge them again (after Ueda and others, 2000).
 *
 * A plain step soon ties each short row and rare term to one component, where it then stays. A
 * tempered step evens out each row's shares, which keeps it free to move. But no such step moves a
 * whole component from where it is least needed to where it is most: splitting and merging does. */
#include "solver/search.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/ranking.h"
#include "comm/collective.h"

#include <limits.h>
#include <math.h>

/* PLAIN steps show how distinct the components are, FIRST anneals them, and each round is a SPLIT
 * stage and then a MERGED one. Those three begin on a new trial. A streamed X has no W to split and
 * no room for a trial, so after one PLAIN pass its own H is annealed, IN_PASSES. */
typedef enum { PLAIN, FIRST, SPLIT, MERGED, OVER, IN_PASSES } stage;

static const struct {
    int steps;
    double heat; /* of the first step. It falls evenly to 0. */
} schedule[] = {[PLAIN] = {3, 0},
                [FIRST] = {36, 1},
                [SPLIT] = {24, 1},
                [MERGED] = {36, 0.6},
                [IN_PASSES] = {32, 1}};

enum { MOST_SPLITS = 64, MOST_AUTO_ROUNDS = 3 };

typedef struct {
    int stage, step;
    int rounds;              /* that have begun */
    double objective_before; /* the last of them */
    double distinctness;     /* a running mean, lest the temperature swing from step to step */
} search_state;

/* A few components have few optima, and a plain fit of them is soon over. So is the search. */
static int stage_steps(const nmf_solver *s, int which) {
    int steps = schedule[which].steps;
    if (which == PLAIN)
        return s->matrix->streamed ? 1 : steps;
    return steps * (int)min64(s->options.k + 2, 12) / 12;
}

static int widest_trial(int k) {
    return k + (int)min64(max64(k / 2, min64(k, 6)), MOST_SPLITS);
}

static uint64_t round_key(const nmf_solver *s) {
    const search_state *state = s->search_state;
    return random_key(random_key((uint64_t)s->options.seed, -5), state->rounds);
}

/* What each component of a trial's H sums to. Those of W then do too, on average. */
static double h_sum(const nmf_solver *s) {
    return sqrt(s->matrix->sum / s->options.k);
}

typedef struct {
    int k, splits;
    int kept; /* so many parents, from the first on, stay as they are */
    const int *parents;
    const double *scales;
    double both; /* the sum of a parent's two halves, over what it was */
    uint64_t key;
} splitting;

static void split_row(const void *context, int64_t index, double *row, double *sums) {
    const splitting *s = context;
    (void)sums;
    for (int c = 0; c < s->k; c++)
        row[c] *= s->scales[c];
    for (int j = 0; j < s->splits; j++) {
        double both = s->both * row[s->parents[j]];
        row[s->k + j] = both * random_uniform(random_key(random_key(s->key, index), j));
        if (s->parents[j] >= s->kept)
            row[s->parents[j]] = both - row[s->k + j];
    }
}

/* Makes a trial of the model, in which `splits` components are each cut at random in two. The first
 * round takes the heaviest; later ones leave more to chance, so as to try others. */
static bool split(nmf_solver *s, int splits, parnmf_error *error) {
    const search_state *state = s->search_state;
    int k = s->options.k;
    SCOPED double *weights = allocate(k, sizeof *weights, error);
    SCOPED int *parents = allocate(k, sizeof *parents, error);
    s->trial = trial_create(s, k + splits, error);
    if (!s->trial)
        return false;
    for (int c = 0; c < k; c++) {
        double luck = pow(jitter(round_key(s), 2 + c), state->rounds > 1 ? 50 : 1);
        weights[c] = luck * reported_sums(s, PARNMF_W)[c] * reported_sums(s, PARNMF_H)[c];
        s->scales[c] = reported_sums(s, PARNMF_H)[c] / h_sum(s);
    }
    order_by_weight(k, weights, parents);
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        splitting how = {.k = k,
                         .splits = splits,
                         .kept = side == PARNMF_H ? known_count(s) : 0,
                         .parents = parents,
                         .scales = s->scales,
                         .both = side == PARNMF_W ? 1 : 2,
                         .key = random_key(round_key(s), side)};
        factor_visit(extrapolated(s, side), solver_factor(s->trial, side), split_row, &how, 0);
        invert_scales(s);
    }
    restart_from_current(s->trial);
    return true;
}

static void root_row(const void *k, int64_t index, double *row, double *sums) {
    (void)index, (void)sums;
    for (int c = 0; c < *(const int *)k; c++)
        row[c] = sqrt(row[c]);
}

typedef struct {
    int k;
    const double *other_sums; /* of the other factor's components */
    double weight;
} standardizing;

/* Divides a row by the root of its sum in W H. */
static void standardize_row(const void *context, int64_t index, double *row, double *sums) {
    const standardizing *s = context;
    (void)index, (void)sums;
    double total = 0;
    for (int c = 0; c < s->k; c++)
        total += row[c] * s->other_sums[c];
    double scale = total > 0 ? sqrt(s->weight / total) : 0;
    for (int c = 0; c < s->k; c++)
        row[c] *= scale;
}

/* The divergence is close to a squared distance between square roots (Hellinger's), so the
 * pairs to merge are those that the Frobenius loss would merge in the factors' roots. Roots do not
 * add up as a background and a topic do, so its sharing is judged by Pearson's chi-square. Its
 * weight beside the other is empirical. */
static bool merge(nmf_solver *s, parnmf_error *error) {
    const nmf_solver *trial = s->trial;
    int count = trial->options.k;
    int64_t size = (int64_t)count * count;
    SCOPED double *grams = allocate(4 * size, sizeof *grams, error);
    if (!agree(s->matrix->comm, error))
        return false;
    double *hellinger[] = {grams, grams + size}, *pearson[] = {grams + 2 * size, grams + 3 * size};
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        const dist_factor *spare = solver_factor(trial, side); /* which merging does not read */
        factor_visit(extrapolated(trial, side), spare, root_row, &count, 0);
        factor_gram(spare, false, hellinger[side]);
        standardizing how = {count, reported_sums(trial, other_factor(side)),
                             sqrt(0.625 * s->matrix->sum)};
        factor_visit(extrapolated(trial, side), spare, standardize_row, &how, 0);
        factor_gram(spare, false, pearson[side]);
    }
    return trial_merge(s, hellinger, pearson, round_key(s), error);
}

/* From 0 to 1. What the model explains is the information, in nats for each unit of X, that a row
 * gives about a column. k components can carry at most log k, which they do if they are disjoint.
 */
static double distinctness(const nmf_solver *model) {
    return fmax(model->baseline - model->convergence.loss, 0) /
           (model->matrix->sum * log(model->options.k));
}

/* Distinct components, as of short documents, need a high temperature; those that overlap would
 * melt into one at it. As they begin to, their distinctness falls, and the temperature with it. */
static kl_tempering tempering_for(const nmf_solver *s, const nmf_solver *model, double heat) {
    const search_state *state = s->search_state;
    double k = model->options.k, mean_entry = model->matrix->sum / (double)model->matrix->entries;
    double smoothing = heat * heat * affordable_smoothing(s);
    /* A pass solves W afresh, so there they would melt before that could show. */
    double hottest = s->matrix->streamed ? 0.3 * heat : 0.5;
    return (kl_tempering){.overrelaxation = 0.4 * model->convergence.momentum,
                          .least_share = 0.1 / k * heat * smoothing,
                          .added_count = 1.5 * mean_entry / k * smoothing,
                          .temperature = fmin(2.2 * heat * pow(state->distinctness, 1.5), hottest)};
}

/* Tempering gives a component one total in W and another in H, so scale would flow from one factor
 * to the other without end. W's half-step therefore takes H as if its sums were all `wanted`. */
static void hold_scales(const nmf_solver *model, double wanted) {
    double *sums = reported_sums(model, PARNMF_H), *squares = reported_squares(model, PARNMF_H);
    for (int c = 0; c < model->options.k; c++) {
        double scale = sums[c] > 0 ? wanted / sums[c] : 0;
        sums[c] *= scale;
        squares[c] *= scale * scale;
    }
}

/* In a stage's first half the heat may raise the loss. That is no sign of too much momentum, and
 * the trial may not yet become the model. */
static bool take_tempered_iteration(nmf_solver *s, parnmf_error *error) {
    search_state *state = s->search_state;
    nmf_solver *model = s->trial ? s->trial : s;
    convergence_state *convergence = &model->convergence;
    double left = 1 - (double)state->step / stage_steps(s, state->stage);
    bool cooling = left <= 0.5;
    if (!cooling)
        convergence->momentum = convergence->momentum_ceiling = s->trial ? 0.82 : 0.7;
    else if (convergence->overshot)
        restart_from_current(model);
    convergence->overshot = false;
    if (!s->matrix->streamed) /* or else W is not tempered */
        hold_scales(model, h_sum(s));
    kl_tempering tempering = tempering_for(s, model, left * schedule[state->stage].heat);
    model->tempering = &tempering;
    bool done = take_iteration(model, error);
    model->tempering = NULL;
    state->distinctness += (distinctness(model) - state->distinctness) / 4;
    if (done && cooling && s->trial && state->stage != SPLIT &&
        convergence->objective < s->convergence.objective)
        trial_adopt(s);
    return done;
}

/* Left to itself, the search ends with the first round that adds under 2% to what is explained. */
static bool wants_round(const nmf_solver *s) {
    const search_state *state = s->search_state;
    if (s->options.refine != PARNMF_REFINE_AUTO)
        return state->rounds < s->options.refine;
    double objective = s->convergence.objective;
    return state->rounds == 0 ||
           (state->rounds < MOST_AUTO_ROUNDS &&
            state->objective_before - objective > 0.02 * (s->baseline - objective));
}

static void end_stage(nmf_solver *s) {
    search_state *state = s->search_state;
    state->step = 0;
    if (state->stage == PLAIN)
        state->distinctness = distinctness(s);
    if (state->stage == PLAIN || state->stage == SPLIT) {
        state->stage = s->matrix->streamed ? IN_PASSES : state->stage + 1;
        return;
    }
    solver_destroy(&s->trial);
    bool goes_on = state->stage != IN_PASSES && wants_round(s) && !s->convergence.exact;
    state->stage = goes_on ? SPLIT : OVER;
    state->rounds += state->stage == SPLIT;
    state->objective_before = s->convergence.objective;
}

static bool begin_stage(nmf_solver *s, int which, parnmf_error *error) {
    int k = s->options.k;
    if (which == MERGED && s->trial)
        return merge(s, error);
    return which == PLAIN || which == IN_PASSES ||
           split(s, which == SPLIT ? widest_trial(k) - k : 0, error);
}

static bool iterate(nmf_solver *s, parnmf_error *error) {
    search_state *state = s->search_state;
    if (state->step == 0 && !begin_stage(s, state->stage, error))
        return false;
    if (!(state->stage == PLAIN ? take_iteration(s, error) : take_tempered_iteration(s, error)))
        return false;
    if (++state->step >= stage_steps(s, state->stage))
        end_stage(s);
    return true;
}

/* An annealing overtakes plain steps only in its last quarter. Cut short, it would be wasted. */
static bool has_time_to_pay(const nmf_solver *s) {
    return (s->options.refine != PARNMF_REFINE_AUTO && !s->matrix->streamed) ||
           s->options.max_iter > stage_steps(s, PLAIN) + stage_steps(s, FIRST) * 3 / 4;
}

/* One component has one optimum. */
static bool is_over(const nmf_solver *s) {
    return s->options.k == 1 || !has_time_to_pay(s) ||
           ((const search_state *)s->search_state)->stage == OVER;
}

static void archive(nmf_solver *s, state_archive *archive) {
    search_state *state = s->search_state;
    archive_integer(archive, "search/stage", &state->stage, PLAIN, IN_PASSES);
    archive_integer(archive, "search/step", &state->step, 0, schedule[MERGED].steps);
    archive_integer(archive, "search/rounds", &state->rounds, 0, INT_MAX - 1);
    archive_number(archive, "search/objective_before", &state->objective_before);
    archive_number(archive, "search/distinctness", &state->distinctness);
}

const search_operations annealing = {.state_size = sizeof(search_state),
                                     .widest_trial = widest_trial,
                                     .iterate = iterate,
                                     .is_over = is_over,
                                     .archive = archive};
