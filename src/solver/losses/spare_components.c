/* A model can lack a component in three ways, and there are spares for each.
 * - One component stands for two. Two fifths of the spares split a heavy component.
 * - A few rows or columns are fitted badly. Most other spares begin at one of those, and the next
 *   half-step turns that into its residual.
 * - A block of X is left out, though none of its rows stands out. The last spare begins at random
 *   in all rows, and so tends to the residual's first singular vector. */
#include "solver/losses/spare_components.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/ranking.h"
#include "comm/collective.h"
#include "dist/margins.h"
#include "solver/search.h"

#include <string.h>

enum { MOST_SPARES = 64, BUCKETS_PER_SPARE = 4, MOST_BUCKETS = BUCKETS_PER_SPARE * MOST_SPARES };

/* A quarter of k, and at least 4. The kernels take components in fours and rows in vectors of up to
 * 16, so round up to a four, but do not begin another vector for less than half of the spares. */
int grown_count(int k) {
    int wanted = (int)min64(max64(4, k / 4), MOST_SPARES - 3);
    int count = (int)round_up(k + wanted, 4), whole_vectors = count / 16 * 16;
    return whole_vectors - k >= 4 && 2 * (whole_vectors - k) >= wanted ? whole_vectors : count;
}

/* With a component for each row or column, the fit would be exact, and say nothing. */
int spare_count(const nmf_solver *s) {
    const axis *axes = s->matrix->axes;
    int64_t most = min64(axes[PARNMF_W].nonempty, axes[PARNMF_H].nonempty) - 1;
    return (int)max64(min64(grown_count(s->options.k), most) - s->options.k, 0);
}

typedef struct {
    int k, spares, children;
    const int *parents;
    uint64_t key;
    parnmf_factor side;
} splits;

/* Child c is component k + c. It has its parent's row of H, and takes over the parent's weight in
 * a random half of the rows of W. That leaves W H as it was. The last spare is drawn. */
static void split_row(const void *context, int64_t index, double *row, double *sums) {
    const splits *p = context;
    (void)sums;
    uint64_t coins = random_key(p->key, index);
    if (p->side == PARNMF_W)
        row[p->k + p->spares - 1] = spiky_draw(mix_bits(coins));
    memset(row + p->k, 0, (size_t)p->spares * sizeof *row);
    for (int c = 0; c < p->children; c++) {
        double *parent = &row[p->parents[c]], *child = &row[p->k + c];
        *child = p->side == PARNMF_H || (coins >> c & 1) ? *parent : 0;
        *parent -= p->side == PARNMF_W ? *child : 0;
    }
}

/* Orders the components by their share of the sum of W H, times a random number. */
static void rank_parents(const nmf_solver *s, uint64_t key, int *parents) {
    for (int c = 0; c < s->options.k; c++)
        s->scales[c] = reported_sums(s, PARNMF_W)[c] * reported_sums(s, PARNMF_H)[c] *
                       random_uniform(random_key(key, c));
    order_by_weight(s->options.k, s->scales, parents);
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
 * A random factor from 0.3 to 1 keeps rounds from trying the same rows. Most rows are ruled out by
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
        double luck = 1 - (draw - bucket) * 0.7;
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

bool add_spare_components(nmf_solver *s, uint64_t key, parnmf_error *error) {
    int k = s->options.k, spares = spare_count(s), children = (int)min64(k, 2 * spares / 5);
    range seeded = {k + children, spares - children - 1};
    candidate_list list = {.buckets = BUCKETS_PER_SPARE * spares};
    SCOPED int *parents = allocate(k, sizeof *parents, error);
    if (!agree(s->matrix->comm, error) ||
        !find_candidates(s, PARNMF_W, random_key(key, 0), &list, error) ||
        !find_candidates(s, PARNMF_H, random_key(key, 1), &list, error))
        return false;
    order_by_weight(2 * list.buckets, list.scores, list.order);
    rank_parents(s, random_key(key, 2), parents);
    nmf_solver *trial = s->trial = trial_create(s, k + spares, error);
    if (!trial)
        return false;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
        factor_visit(solver_factor(s, side), solver_factor(trial, side), split_row,
                     &(splits){k, spares, children, parents, random_key(key, 3), side}, 0);
    /* An iteration begins by solving for W, which would erase a spare that is only in W. */
    seed_spares(trial, PARNMF_W, &list, seeded);
    restart_from_current(trial);
    take_half_step(trial, PARNMF_H, (step_style){0});
    if (seed_spares(trial, PARNMF_H, &list, seeded) > 0)
        reset_extrapolation(trial, PARNMF_H);
    return true;
}
