#include "analysis/stability.h"

#include "analysis/matching.h"
#include "analysis/median.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

/* A k is stable if each component recurs, pairs of runs have this mean cosine, and at most this
 * share of the weight moves.
 */
#define STABLE_COSINE 0.9
#define STABLE_SPREAD 0.1

/* Runs tie if their losses differ by this share, or if both are as good as exact. */
#define TIED_LOSS 1e-5
#define EXACT_ERROR 0.01

/* Tied runs disagree if this share of the weight moves: more than stopping early explains. */
#define DISAGREEING_SPREAD 0.01

/* A component is a single column if that has this share of its squared norm. */
#define SINGLE_COLUMN 0.95

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : (double)NAN;
}

static int best_run(const restart_record *runs, int count) {
    int best = 0;
    for (int r = 1; r < count; r++)
        if (runs[r].outcome.loss < runs[best].outcome.loss)
            best = r;
    return best;
}

static void summarize_errors(const run_set *set, double *scratch, k_summary *summary) {
    for (int r = 0; r < set->count; r++) {
        scratch[r] = set->runs[r].outcome.relative_error;
        summary->unconverged += set->runs[r].outcome.stop_reason == PARNMF_MAX_ITER;
    }
    summary->median_error = sort_for_median(scratch, set->count);
    summary->best_error = set->runs[set->best].outcome.relative_error;
    summary->worst_error = scratch[set->count - 1];
}

static void summarize_pairs(double *cosines, int64_t count, k_summary *summary) {
    double sum = 0, high = 0, low = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += cosines[i];
        high += cosines[i] > 0.9;
        low += cosines[i] < 0.5;
    }
    summary->stability = ratio(sum, (double)count);
    summary->median_cosine = sort_for_median(cosines, count);
    summary->share_above_0_9 = ratio(high, (double)count);
    summary->share_below_0_5 = ratio(low, (double)count);
}

static const cluster_member *member(const run_set *set, const matching *m, int run, int cluster) {
    return &m->members[(int64_t)run * set->k + cluster];
}

/* The Bray-Curtis distance of some runs' weights on some components from the best run's. */
static double weight_spread(const run_set *set, const matching *m, range runs, range clusters) {
    const restart_record *best = &set->runs[set->best];
    double moved = 0, total = 0;
    for (int r = (int)runs.first; r < range_end(runs); r++)
        for (int64_t row = 0; r != set->best && row < best->sampled_rows; row++)
            for (int c = (int)clusters.first; c < range_end(clusters); c++) {
                double ours = best->weights[row * set->k + c];
                double theirs =
                    set->runs[r].weights[row * set->k + member(set, m, r, c)->component];
                moved += fabs(ours - theirs);
                total += ours + theirs;
            }
    return ratio(moved, total);
}

static component_stability summarize_component(const run_set *set, const matching *m, int cluster,
                                               double *cosines) {
    component_stability component = {.share = set->runs[set->best].shares[cluster],
                                     .min_cosine = NAN};
    for (int r = 0; r < set->count; r++) {
        const cluster_member *match = member(set, m, r, cluster);
        cosines[r] = match->cosine;
        component.silhouette += match->silhouette;
        component.found += match->found;
        if (r != set->best) {
            component.mean_cosine += match->cosine;
            component.min_cosine = fmin(component.min_cosine, match->cosine);
        }
    }
    component.silhouette /= set->count;
    component.found /= set->count;
    component.mean_cosine = ratio(component.mean_cosine, set->count - 1);
    component.weight_spread = weight_spread(set, m, (range){0, set->count}, (range){cluster, 1});
    return component;
}

static void summarize_components(const run_set *set, const matching *m, k_summary *summary) {
    summary->min_silhouette = NAN;
    for (int c = 0; c < set->k; c++) {
        component_stability component =
            summarize_component(set, m, c, summary->cosines + (int64_t)c * set->count);
        summary->components[c] = component;
        summary->silhouette += component.silhouette / set->k;
        summary->min_silhouette = fmin(summary->min_silhouette, component.silhouette);
    }
    summary->weight_spread = weight_spread(set, m, (range){0, set->count}, (range){0, set->k});
}

static bool tied(const fit_outcome *best, const fit_outcome *other) {
    return other->loss <= best->loss * (1 + TIED_LOSS) || other->relative_error <= EXACT_ERROR;
}

static stability_verdict judge(const run_set *set, const matching *m, const k_summary *summary) {
    if (set->count == 1)
        return VERDICT_UNCHECKED;
    bool stable = recurring_components(summary) == set->k && summary->stability >= STABLE_COSINE &&
                  !(summary->weight_spread > STABLE_SPREAD);
    if (stable && set->runs[set->best].unique)
        return VERDICT_UNIQUE;
    /* A flat valley of the loss shows in most of the runs. One run may just have stopped early. */
    int ties = 0, disagreeing = 0;
    for (int r = 0; r < set->count; r++) {
        bool tie = r != set->best && tied(&set->runs[set->best].outcome, &set->runs[r].outcome);
        ties += tie;
        disagreeing +=
            tie && weight_spread(set, m, (range){r, 1}, (range){0, set->k}) > DISAGREEING_SPREAD;
    }
    if (disagreeing > 0 && 2 * disagreeing >= ties && (stable || ties == set->count - 1))
        return VERDICT_NOT_IDENTIFIED;
    return stable ? VERDICT_STABLE : VERDICT_UNSTABLE;
}

/* A blend of runs that ended in different optima can be worse than every one of them, and can lose
 * a component. So the consensus is the best run itself, and the others say how far to trust it. */
static void take_consensus(const restart_record *best, k_summary *summary) {
    int64_t k = summary->k, columns = best->columns.count;
    for (int64_t j = 0; j < columns; j++)
        for (int c = 0; c < k; c++)
            summary->h[j * k + c] = (double)best->components[c * columns + j];
    memcpy(summary->penalty, best->penalty,
           (size_t)penalty_size(summary->k) * sizeof *summary->penalty);
}

static int count_single_columns(MPI_Comm comm, const restart_record *best, int k) {
    int count = 0;
    for (int c = 0; c < k; c++) {
        const float *component = best->components + c * best->columns.count;
        double largest = 0, squares = 0;
        for (int64_t j = 0; j < best->columns.count; j++) {
            largest = fmax(largest, component[j]);
            squares += (double)(component[j] * component[j]);
        }
        largest = all_reduce_double(comm, largest, MPI_MAX);
        count += largest * largest > SINGLE_COLUMN * all_reduce_double(comm, squares, MPI_SUM);
    }
    return count;
}

bool summarize_restarts(MPI_Comm comm, int threads, int count, const restart_record *runs,
                        k_summary *summary, parnmf_error *error) {
    int k = summary->k;
    int64_t columns = runs[0].columns.count;
    run_set set = {comm, k, count, best_run(runs, count), runs, threads};
    *summary = (k_summary){.k = k, .best_restart = set.best};
    summary->components = allocate(k, sizeof *summary->components, error);
    summary->cosines = allocate((int64_t)k * count, sizeof *summary->cosines, error);
    summary->h = allocate(columns * k, sizeof *summary->h, error);
    summary->penalty = allocate(penalty_size(k), sizeof *summary->penalty, error);
    SCOPED double *scratch = allocate(count, sizeof *scratch, error);
    SCOPED_BY(matching_free) matching m = {0};
    if (!agree(comm, error) || !match_runs(&set, &m, error))
        return false;
    summarize_errors(&set, scratch, summary);
    summarize_pairs(m.pair_cosines, m.pair_count, summary);
    summarize_components(&set, &m, summary);
    summary->verdict = judge(&set, &m, summary);
    take_consensus(&runs[set.best], summary);
    summary->single_columns = count_single_columns(comm, &runs[set.best], k);
    return true;
}
