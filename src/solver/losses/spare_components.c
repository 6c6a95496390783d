/* A model can lack a component in three ways, and there are spares for each.
 * - A few rows or columns are fitted badly. A spare begins at one of those, and the next half-step
 *   turns that into its residual. Such spares settle soonest, so the odd rounds have only these.
 * - One component stands for two. The even rounds split components, taking them in turn.
 * - A block of X is left out, though none of its rows stands out. In the even rounds the last spare
 *   begins at random in all rows, and so tends to the residual's first singular vector. */
#include "solver/losses/spare_components.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/ranking.h"
#include "comm/collective.h"
#include "dist/margins.h"
#include "solver/search.h"

#include <math.h>
#include <string.h>

enum { MOST_SPARES = 64, BUCKETS_PER_SPARE = 4, MOST_BUCKETS = BUCKETS_PER_SPARE * MOST_SPARES };

/* A quarter of k, and at least 6. The kernels take components in fours and rows in vectors of up to
 * 16, so round up to a four, but do not begin another vector for less than half of the spares. */
int grown_count(int k) {
    int wanted = (int)min64(max64(6, k / 4), MOST_SPARES - 3);
    int count = (int)round_up(k + wanted, 4), whole_vectors = count / 16 * 16;
    return whole_vectors - k >= 4 && 2 * (whole_vectors - k) >= wanted ? whole_vectors : count;
}

/* With a component for each row or column, the fit would be exact, and say nothing. */
int spare_count(const nmf_solver *s) {
    const axis *axes = s->matrix->axes;
    int64_t most = min64(axes[PARNMF_W].nonempty, axes[PARNMF_H].nonempty) - 1;
    return (int)max64(min64(grown_count(s->options.k), most) - s->options.k, 0);
}

/* The spares follow the k components: first the children of splits, then those that begin at one
 * row or column, then the random one. */
typedef struct {
    int k, spares, children;
    bool with_random;
    int parents[MOST_SPARES];
    parnmf_factor divided[MOST_SPARES]; /* the factor in which parent and child differ */
    uint64_t key;
    parnmf_factor side; /* that is being filled */
} spare_plan;

/* Over how many rows a component is spread, in effect: (sum w)^2 / sum w^2. */
static double spread(const nmf_solver *s, parnmf_factor side, int c) {
    return reported_sums(s, side)[c] * reported_sums(s, side)[c] / reported_squares(s, side)[c];
}

/* Two random halves of a few rows differ more than those of many, and so draw apart sooner. A known
 * component keeps all of its terms. */
static spare_plan plan_spares(const nmf_solver *s, int round, uint64_t key) {
    spare_plan plan = {.k = s->options.k, .spares = spare_count(s), .key = key};
    plan.with_random = round % 2 == 0;
    plan.children = plan.with_random ? (int)min64(plan.k, plan.spares - 1) : 0;
    for (int c = 0; c < plan.children; c++) {
        int parent = plan.parents[c] =
            (int)(((int64_t)(round / 2 - 1) * plan.children + c) % plan.k);
        bool has_fewer_terms = spread(s, PARNMF_H, parent) < spread(s, PARNMF_W, parent);
        plan.divided[c] = has_fewer_terms && parent >= known_count(s) ? PARNMF_H : PARNMF_W;
    }
    return plan;
}

/* In one factor a child takes over its parent's value in a random half of the rows, and in the
 * other it copies its parent. That leaves W H as it was. */
static void extend_row(const void *context, int64_t index, double *row, double *sums) {
    const spare_plan *plan = context;
    (void)sums;
    double *spares = memset(row + plan->k, 0, (size_t)plan->spares * sizeof *row);
    uint64_t coins = random_key(random_key(plan->key, plan->side), index);
    for (int c = 0; c < plan->children; c++) {
        double *parent = &row[plan->parents[c]];
        bool divides = plan->side == plan->divided[c];
        spares[c] = !divides || (coins >> c & 1) ? *parent : 0;
        *parent -= divides ? spares[c] : 0;
    }
    if (plan->with_random && plan->side == PARNMF_W)
        spares[plan->spares - 1] = spiky_draw(mix_bits(coins));
}

/* v' G v, for a v that has many zeros. */
static double quadratic_form(const double *gram, const double *v, int64_t k) {
    double total = 0;
    for (int64_t i = 0; i < k; i++) {
        if (v[i] == 0)
            continue;
        double dot = 0;
#pragma omp simd reduction(+ : dot)
        for (int64_t j = 0; j < k; j++)
            dot += gram[i * k + j] * v[j];
        total += v[i] * dot;
    }
    return total;
}

/* The rows of X are hashed into buckets, and so are its columns. Each bucket has one candidate: its
 * member with the highest score. So ranks need only agree on a few maxima. */
typedef struct {
    int buckets;                      /* of the rows, and then as many of the columns */
    double scores[2 * MOST_BUCKETS];  /* the same on all ranks */
    int64_t places[2 * MOST_BUCKETS]; /* the local index on the rank that owns it; elsewhere -1 */
    int order[2 * MOST_BUCKETS];      /* by falling score */
} candidate_list;

/* A row's score is its squared residual, which is |x|^2 - w' (H H') w since w solves least squares.
 * A random factor keeps rounds from trying the same rows. Most rows are ruled out by
 * |x|^2 alone. */
static bool find_candidates(const nmf_solver *s, parnmf_factor side, uint64_t key,
                            candidate_list *list, parnmf_error *error) {
    const dist_factor *factor = solver_factor(s, side);
    const axis *a = factor_axis(factor);
    const double *gram = s->sides[other_factor(side)].sums.gram;
    SCOPED double *squares = margin_sums(s->matrix, side, true, error);
    if (!squares)
        return false;
    int64_t first = (int64_t)side * list->buckets;
    double own[MOST_BUCKETS] = {0}, *row = s->scales;
    for (int64_t i = 0; i < a->owned; i++) {
        double draw = random_uniform(random_key(key, a->global_index[i])) * list->buckets;
        int bucket = (int)draw;
        double luck = sqrt(draw - bucket);
        if (luck * squares[i] <= own[bucket])
            continue;
        s->workspace.kernels->widen(factor_row(factor, i), s->options.k, 1, row);
        double score = luck * (squares[i] - quadratic_form(gram, row, s->options.k));
        if (score > own[bucket]) {
            list->scores[first + bucket] = own[bucket] = score;
            list->places[first + bucket] = i;
        }
    }
    all_reduce(s->matrix->comm, list->scores + first, list->buckets, MPI_DOUBLE, MPI_MAX);
    for (int bucket = 0; bucket < list->buckets; bucket++)
        if (own[bucket] == 0 || own[bucket] < list->scores[first + bucket])
            list->places[first + bucket] = -1;
    return true;
}

/* The best candidates get a weight of 1 in one of the spares each. Does that for those of one side,
 * and returns how many they are. */
static int seed_spares(nmf_solver *trial, parnmf_factor side, const candidate_list *list,
                       range spares) {
    const dist_factor *factor = solver_factor(trial, side);
    double *row = trial->scales;
    int seeded = 0;
    for (int i = 0; i < spares.count; i++) {
        int bucket = list->order[i];
        bool is_of_side = bucket / list->buckets == (int)side;
        seeded += is_of_side;
        if (!is_of_side || list->places[bucket] < 0)
            continue;
        trial->workspace.kernels->widen(factor_row(factor, list->places[bucket]), trial->options.k,
                                        1, row);
        row[spares.first + i] = 1;
        factor_store_row(factor, list->places[bucket], row, 1);
    }
    return seeded;
}

bool add_spare_components(nmf_solver *s, int round, uint64_t key, parnmf_error *error) {
    spare_plan plan = plan_spares(s, round, random_key(key, 2));
    range seeded = {plan.k + plan.children, plan.spares - plan.children - plan.with_random};
    candidate_list list = {.buckets = BUCKETS_PER_SPARE * (int)seeded.count};
    for (parnmf_factor side = PARNMF_W; seeded.count > 0 && side <= PARNMF_H; side++)
        if (!find_candidates(s, side, random_key(key, side), &list, error))
            return false;
    order_by_weight(2 * list.buckets, list.scores, list.order);
    nmf_solver *trial = s->trial = trial_create(s, plan.k + plan.spares, error);
    if (!trial)
        return false;
    for (plan.side = PARNMF_W; plan.side <= PARNMF_H; plan.side++)
        factor_visit(solver_factor(s, plan.side), solver_factor(trial, plan.side), extend_row,
                     &plan, 0);
    /* An iteration begins by solving for W, which would erase a spare that is only in W. */
    if (seed_spares(trial, PARNMF_W, &list, seeded) > 0 || plan.with_random) {
        restart_from_current(trial);
        take_half_step(trial, PARNMF_H, (step_style){0});
    } else {
        reset_extrapolation(trial, PARNMF_W);
    }
    seed_spares(trial, PARNMF_H, &list, seeded);
    reset_extrapolation(trial, PARNMF_H);
    return true;
}
