#include "dist/candidates.h"

#include "base/integers.h"
#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/margins.h"

#include <math.h>
#include <string.h>

typedef struct {
    double weight;
    int64_t index; /* in X */
} ranked;

/* The heaviest rows or columns of X, by weights that the key has jittered to settle ties. */
typedef struct {
    parnmf_factor side;
    int most, count;
    uint64_t key;
    double *weights; /* by local index */
    ranked *list;    /* heaviest first, then zeros; it has room for twice `most` */
} ranking;

static void ranking_free(ranking *r) {
    release(&r->weights);
    release(&r->list);
}

static int heavier_first(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : (a->index > b->index) - (a->index < b->index);
}

static ranked jittered(const ranking *r, const axis *a, int64_t i) {
    return (ranked){r->weights[i] * jitter(r->key, a->global_index[i]), a->global_index[i]};
}

static void merge_rankings(void *context, void *other) {
    const ranking *r = context;
    memcpy(r->list + r->most, other, (size_t)r->most * sizeof *r->list);
    qsort(r->list, 2 * (size_t)r->most, sizeof *r->list, heavier_first);
}

/* Collective. Fills the list from the weights, which are NULL after a failure. */
static bool rank_heaviest(ranking *r, const dist_matrix *matrix, parnmf_error *error) {
    const axis *a = &matrix->axes[r->side];
    r->list = allocate_zeroed(2 * (int64_t)r->most, sizeof *r->list, error);
    if (!agree(matrix->comm, error))
        return false;
    size_t listed = 0;
    double least = 0;
    for (int64_t i = 0; i < a->owned; i++) {
        if (2 * r->weights[i] > least && (r->list[listed] = jittered(r, a, i)).weight > least)
            listed++;
        if (listed == 2 * (size_t)r->most) {
            qsort(r->list, listed, sizeof *r->list, heavier_first);
            listed = (size_t)r->most;
            least = r->list[listed - 1].weight;
        }
    }
    qsort(r->list, listed, sizeof *r->list, heavier_first);
    if (!all_merge(matrix->comm, r->list, r->most, sizeof *r->list, merge_rankings, r, error))
        return false;
    while (r->count < r->most && r->list[r->count].weight > 0)
        r->count++;
    return true;
}

/* The place of a local index in the list, or -1. */
static int32_t place_in(const ranking *r, const axis *a, int64_t i) {
    if (r->count == 0 || 2 * r->weights[i] < r->list[r->count - 1].weight)
        return -1;
    ranked wanted = jittered(r, a, i);
    const ranked *found = bsearch(&wanted, r->list, (size_t)r->count, sizeof wanted, heavier_first);
    return found ? (int32_t)(found - r->list) : -1;
}

/* Collective. `share` is the part of |X|^2 that the heaviest hold. */
static bool rank_by_energy(ranking *r, const dist_matrix *matrix, double *share,
                           parnmf_error *error) {
    r->weights = margin_sums(matrix, r->side, true, error);
    if (!rank_heaviest(r, matrix, error))
        return false;
    for (int i = 0; i < r->count; i++)
        *share += r->list[i].weight / matrix->squares;
    return true;
}

/* Columns, unless they are all much alike and the rows are not, as when X is terms by documents. */
static bool choose_singles(ranking *singles, const dist_matrix *matrix, parnmf_error *error) {
    const double telling_share = 0.1;
    double of_columns = 0, of_rows = 0;
    SCOPED_BY(ranking_free) ranking rows = {PARNMF_W, singles->most, .key = singles->key};
    if (!rank_by_energy(singles, matrix, &of_columns, error) ||
        (of_columns < telling_share && !rank_by_energy(&rows, matrix, &of_rows, error)))
        return false;
    if (of_rows > 1.5 * of_columns) {
        ranking columns = *singles;
        *singles = rows;
        rows = columns;
    }
    return true;
}

/* A score above a row's local index, so that one maximum finds both. Positive floats are ordered
 * as their bits are. */
static uint64_t best_entry(packed_rows x, int64_t column, const float *luck) {
    uint64_t best = 0;
    for (int64_t p = x.offsets[column], end = x.offsets[column + 1]; p < end; p++) {
        float score = (float)packed_value(&x, p) * luck[packed_index(&x, p)];
        uint32_t bits = 0;
        memcpy(&bits, &score, sizeof bits);
        uint64_t entry = (uint64_t)bits << 32 | packed_index(&x, p);
        best = entry > best ? entry : best;
    }
    return best;
}

/* Where the columns that are no candidates yet have gone. */
typedef struct {
    int32_t *pivots; /* a column's row, on the rank that has that entry; elsewhere -1 */
    double *scores;  /* by column */
    double *won;     /* by row: the squares of its entries in the columns that joined it */
} grouping;

static void grouping_free(grouping *g) {
    free(g->pivots);
    free(g->scores);
    free(g->won);
}

/* Weighted min-hashing: each row i draws a uniform u_i, and column j joins the pivot row with the
 * largest x_ij^2 / u_i. Similar columns tend to join the same row, however light their block is. */
static bool find_pivots(const candidates *found, const dist_matrix *matrix, uint64_t key,
                        grouping *g, parnmf_error *error) {
    const axis *columns = &matrix->axes[found->side];
    const axis *rows = &matrix->axes[other_factor(found->side)];
    *g = (grouping){.pivots = allocate(columns->local, sizeof(int32_t), error),
                    .scores = allocate(columns->local, sizeof(double), error),
                    .won = allocate_zeroed(rows->local, sizeof(double), error)};
    SCOPED float *luck = allocate(rows->local, sizeof *luck, error);
    SCOPED float *own_scores = allocate(columns->local, sizeof *own_scores, error);
    if (!agree(matrix->comm, error))
        return false;
#pragma omp parallel num_threads(matrix->threads)
    {
#pragma omp for
        for (int64_t i = 0; i < rows->local; i++)
            luck[i] = 1 / sqrtf((float)random_uniform(random_key(key, rows->global_index[i])));
#pragma omp for schedule(dynamic, 256)
        for (int64_t j = 0; j < columns->local; j++) {
            uint64_t best = found->members[j].candidate < 0 ? best_entry(columns->x, j, luck) : 0;
            memcpy(&own_scores[j], &(uint32_t){(uint32_t)(best >> 32)}, sizeof(float));
            g->pivots[j] = (int32_t)(uint32_t)best;
            g->scores[j] = (double)own_scores[j];
        }
    }
    if (!axis_reduce(columns, matrix->comm, g->scores, MPI_MAX, error))
        return false;
    for (int64_t j = 0; j < columns->local; j++)
        if (own_scores[j] > 0 && (double)own_scores[j] == g->scores[j]) {
            double value = g->scores[j] / (double)luck[g->pivots[j]];
            g->won[g->pivots[j]] += value * value;
        } else {
            g->pivots[j] = -1;
        }
    return axis_reduce(rows, matrix->comm, g->won, MPI_SUM, error);
}

/* A group is ranked by its columns' energy, times the cube of the share of its pivot row that it
 * holds. The luckiest row of a block wins all its columns, and later ones only what is left, so the
 * second factor keeps one large block from filling the list. */
static bool rank_groups(ranking *groups, const dist_matrix *matrix, const grouping *g,
                        const double *energies, const double *row_energies, parnmf_error *error) {
    const axis *rows = &matrix->axes[groups->side];
    groups->weights = allocate_zeroed(rows->local, sizeof(double), error);
    for (int64_t j = 0; !failed(error) && j < matrix->axes[other_factor(groups->side)].local; j++) {
        int32_t pivot = g->pivots[j];
        double share = pivot < 0 ? 0 : g->won[pivot] / row_energies[pivot];
        if (share > 0)
            groups->weights[pivot] += energies[j] * share * share * share;
    }
    return axis_reduce(rows, matrix->comm, groups->weights, MPI_SUM, error) &&
           rank_heaviest(groups, matrix, error);
}

/* S has sqrt(its energy / its group's) for each column of a group. Few groups are kept that weigh
 * less than `least`, since they would seldom win a component from the single columns. */
static bool add_groups(candidates *found, const dist_matrix *matrix, const double *energies,
                       double least, ranking *groups, parnmf_error *error) {
    enum { LIGHT_GROUPS = 8 };
    const axis *columns = &matrix->axes[found->side], *rows = &matrix->axes[groups->side];
    SCOPED_BY(grouping_free) grouping g = {0};
    SCOPED double *totals = allocate_zeroed(groups->most, sizeof *totals, error);
    if (!find_pivots(found, matrix, random_key(groups->key, -1), &g, error) ||
        !rank_groups(groups, matrix, &g, energies, found->row_energies, error))
        return false;
    while (groups->count > LIGHT_GROUPS && groups->list[groups->count - 1].weight < least)
        groups->count--;
    double *places = g.scores;
    for (int64_t j = 0; j < columns->local; j++) {
        int32_t place = g.pivots[j] < 0 ? -1 : place_in(groups, rows, g.pivots[j]);
        if ((places[j] = place) >= 0)
            totals[place] += energies[j];
    }
    all_reduce(matrix->comm, totals, groups->count, MPI_DOUBLE, MPI_SUM);
    if (!axis_reduce(columns, matrix->comm, places, MPI_MAX, error))
        return false;
    for (int64_t j = 0; j < columns->local; j++) {
        int32_t place = (int32_t)places[j];
        if (place >= 0)
            found->members[j] =
                (membership){found->count + place, (float)sqrt(energies[j] / totals[place])};
    }
    found->count += groups->count;
    return true;
}

/* Fewer for a small X, whose reduced NMF would otherwise cost many iterations. Past k = 512 they
 * grow more slowly, since their Gram matrix is on every rank. */
static int most_singles(int k, int64_t entries) {
    return (int)(max64(96, min64(entries / 768, 256)) + k + 2 * min64(k, 512));
}

static int most_groups(int k) {
    return 32 + (int)min64(k, 512);
}

int most_candidates(int k) {
    return most_singles(k, INT64_MAX) + most_groups(k);
}

bool candidates_find(candidates *found, const dist_matrix *matrix, int k, uint64_t key,
                     parnmf_error *error) {
    SCOPED_BY(ranking_free)
    ranking heaviest = {PARNMF_H, most_singles(k, matrix->entries), .key = random_key(key, 0)};
    if (!choose_singles(&heaviest, matrix, error))
        return false;
    const axis *columns = &matrix->axes[heaviest.side];
    *found = (candidates){.side = heaviest.side,
                          .count = heaviest.count,
                          .members = allocate(columns->local, sizeof(membership), error)};
    found->row_energies = margin_sums(matrix, other_factor(found->side), true, error);
    if (!found->row_energies)
        return false;
    for (int64_t j = 0; j < columns->local; j++)
        found->members[j] = (membership){place_in(&heaviest, columns, j), 1};
    SCOPED_BY(ranking_free)
    ranking groups = {other_factor(found->side), most_groups(k), .key = random_key(key, 1)};
    return found->count == columns->nonempty ||
           add_groups(found, matrix, heaviest.weights, heaviest.list[k - 1].weight, &groups, error);
}

void candidates_free(candidates *found) {
    release(&found->members);
    release(&found->row_energies);
}
