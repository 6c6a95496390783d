#include "dist/candidates.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/margins.h"
#include "dist/scatter.h"
#include "sparse/packing.h"

#include <math.h>
#include <string.h>

typedef struct {
    double energy;
    int32_t rank, place;
} contender;

static int heavier_first(const void *left, const void *right) {
    const contender *a = left, *b = right;
    return (a->energy < b->energy) - (a->energy > b->energy);
}

static int64_t keep_heaviest(contender *contenders, int64_t count, int most) {
    qsort(contenders, (size_t)count, sizeof *contenders, heavier_first);
    return min64(count, most);
}

/* `found` has room for twice `most`. */
static int64_t find_owned(const axis *a, int rank, const double *energies, int most, uint64_t key,
                          contender *found) {
    int64_t count = 0;
    double least = 0;
    for (int64_t i = 0; i < a->owned; i++) {
        double energy = energies[i] * jitter(key, a->global_index[i]);
        found[count] = (contender){energy, rank, (int32_t)i};
        count += energy > least;
        if (count == 2 * (int64_t)most) {
            count = keep_heaviest(found, count, most);
            least = found[most - 1].energy;
        }
    }
    return keep_heaviest(found, count, most);
}

/* Owners tell the holders of ghosts which of those are heavy. */
static bool find_places(candidates *heavy, const dist_matrix *matrix, const contender *winners,
                        parnmf_error *error) {
    const axis *a = &matrix->axes[heavy->side];
    int rank = comm_rank(matrix->comm);
    heavy->places = allocate(heavy->count, sizeof(int32_t), error);
    SCOPED int32_t *marks = allocate_zeroed(a->local, sizeof *marks, error);
    SCOPED int32_t *copies = allocate(axis_copies(a), sizeof *copies, error);
    if (!agree(matrix->comm, error))
        return false;
    for (int i = 0; i < heavy->count; i++) {
        heavy->places[i] = -1;
        heavy->share += winners[i].energy / matrix->squares;
        if (winners[i].rank == rank)
            marks[winners[i].place] = i + 1;
    }
    for (int64_t i = 0; i < axis_copies(a); i++)
        copies[i] = marks[a->copied[i]];
    all_to_all(a->comm, copies, a->copy_offsets, marks + a->owned, a->ghost_offsets, sizeof *marks);
    for (int32_t place = 0; place < a->local; place++)
        if (marks[place])
            heavy->places[marks[place] - 1] = place;
    return true;
}

bool candidates_find(candidates *heavy, const dist_matrix *matrix, parnmf_factor side, int most,
                     uint64_t key, parnmf_error *error) {
    *heavy = (candidates){side};
    SCOPED contender *own = allocate(2 * (int64_t)most, sizeof *own, error);
    SCOPED double *energies = margin_sums(matrix, side, true, error);
    if (!energies)
        return false;
    int64_t count =
        find_owned(&matrix->axes[side], comm_rank(matrix->comm), energies, most, key, own);
    SCOPED contender *all = all_gather(matrix->comm, own, count, sizeof *own, &count, error);
    if (!all)
        return false;
    heavy->count = (int)keep_heaviest(all, count, most);
    return find_places(heavy, matrix, all, error);
}

void candidates_free(candidates *heavy) {
    release(&heavy->places);
}

/* This rank's entries of the heavy lines, by the lines that cross them. */
static bool extract(const candidates *heavy, const dist_matrix *matrix, packed_rows *crossing,
                    parnmf_error *error) {
    const packed_rows *x = &matrix->axes[heavy->side].x;
    SCOPED_BY(packed_free) packed_rows lines = {0};
    if (!packed_begin(&lines, x->precision, heavy->count, error))
        return false;
    for (int i = 0; i < heavy->count; i++)
        lines.offsets[i] = heavy->places[i] < 0 ? 0 : packed_length(x, heavy->places[i]);
    if (!packed_allocate_entries(&lines, error))
        return false;
#pragma omp parallel for num_threads(matrix->threads) schedule(dynamic, 8)
    for (int i = 0; i < heavy->count; i++)
        if (heavy->places[i] >= 0)
            packed_copy_row(x, heavy->places[i], &lines, lines.offsets[i]);
    return packed_transpose(&lines, matrix->axes[other_factor(heavy->side)].local, matrix->threads,
                            crossing, error);
}

/* Each owned row of `x` followed by its pieces in `received`. */
static bool join_pieces(const axis *a, packed_rows *x, const packed_rows *received,
                        parnmf_error *error) {
    SCOPED_BY(packed_free) packed_rows own = *x;
    if (!packed_begin(x, own.precision, a->owned, error))
        return false;
    for (int64_t i = 0; i < a->owned; i++)
        x->offsets[i] = packed_length(&own, i);
    for (int64_t i = 0; i < received->rows; i++)
        x->offsets[a->copied[i]] += packed_length(received, i);
    if (!packed_allocate_entries(x, error))
        return false;
    for (int64_t i = 0; i < a->owned; i++) {
        int64_t at = packed_copy_row(&own, i, x, x->offsets[i]);
        for (int64_t p = i < a->shared ? a->inbox.offsets[i] : 0; at < x->offsets[i + 1]; p++)
            at = packed_copy_row(received, packed_index(&a->inbox, p), x, at);
    }
    return true;
}

/* A product of two entries needs both on one rank, so each crossing line goes to its owner. */
static bool make_whole(const axis *a, MPI_Comm world, packed_rows *x, parnmf_error *error) {
    if (a->peers == 1)
        return true;
    SCOPED_BY(packed_free) packed_rows received = {0};
    packed_rows ghosts = {x->precision, a->local - a->owned, x->offsets + a->owned, x->entries};
    if (send_rows(a->comm, &ghosts, a->ghost_offsets, &received, error))
        join_pieces(a, x, &received, error);
    return agree(world, error);
}

static double row_energy(const packed_rows *x, int64_t row) {
    double energy = 0;
    for (int64_t p = x->offsets[row]; p < x->offsets[row + 1]; p++)
        energy += packed_value(x, p) * packed_value(x, p);
    return energy;
}

/* A line is kept with the chance rate * energy / length, which gives the least variance for a cost
 * that goes as its length squared. Returns the rate that meets the budget, or 0 to keep all. */
static double sampling_rate(const dist_matrix *matrix, const packed_rows *x, int64_t rows) {
    enum { PAIRS_PER_ENTRY = 2, FREE_PAIRS = 2000000 };
    int64_t budget = FREE_PAIRS + PAIRS_PER_ENTRY * matrix->entries, squared_lengths = 0;
    for (int64_t i = 0; i < rows; i++)
        squared_lengths += packed_length(x, i) * packed_length(x, i);
    if (all_reduce_int64(matrix->comm, squared_lengths, MPI_SUM) / 2 <= budget)
        return 0;
    double weighted = 0;
    for (int64_t i = 0; i < rows; i++)
        weighted += row_energy(x, i) * (double)packed_length(x, i) / 2;
    return (double)budget / all_reduce_double(matrix->comm, weighted, MPI_SUM);
}

typedef struct {
    packed_rows x;
    const int64_t *global_index;
    double rate;
    uint64_t key;
    int count;
} sample;

/* Each pair of entries lands on one side of the diagonal or the other. */
static void add_pairs(sample s, range rows, double *gram) {
    memset(gram, 0, (size_t)s.count * (size_t)s.count * sizeof *gram);
    for (int64_t i = rows.first; i < range_end(rows); i++) {
        int64_t first = s.x.offsets[i], end = s.x.offsets[i + 1];
        double chance = 1;
        if (s.rate > 0 && end > first)
            chance = fmin(1, s.rate * row_energy(&s.x, i) / (double)(end - first));
        if (chance < 1 && random_uniform(random_key(s.key, s.global_index[i])) >= chance)
            continue;
        for (int64_t p = first; p < end; p++) {
            double weight = packed_value(&s.x, p) / chance;
            double *products = gram + (int64_t)packed_index(&s.x, p) * s.count;
            for (int64_t q = first; q <= p; q++)
                products[packed_index(&s.x, q)] += weight * packed_value(&s.x, q);
        }
    }
}

static void fold_shares(int64_t count, int shares, double *grams) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j <= i; j++) {
            double sum = 0;
            for (const double *gram = grams; gram < grams + shares * count * count;
                 gram += count * count)
                sum += gram[i * count + j] + (i == j ? 0 : gram[j * count + i]);
            grams[i * count + j] = grams[j * count + i] = sum;
        }
}

int heavy_gram_copies(int64_t count, int threads) {
    enum { MOST_CELLS = 1 << 24 };
    return (int)min64(threads, 1 + MOST_CELLS / (count * count));
}

double *candidates_gram(const candidates *heavy, const dist_matrix *matrix, uint64_t key,
                        parnmf_error *error) {
    const axis *a = &matrix->axes[other_factor(heavy->side)];
    SCOPED_BY(packed_free) packed_rows crossing = {0};
    extract(heavy, matrix, &crossing, error);
    if (!agree(matrix->comm, error) || !make_whole(a, matrix->comm, &crossing, error))
        return NULL;
    int64_t cells = (int64_t)heavy->count * heavy->count;
    int shares = heavy_gram_copies(heavy->count, matrix->threads);
    double *grams = allocate(shares * cells, sizeof *grams, error);
    if (!agree(matrix->comm, error)) {
        free(grams);
        return NULL;
    }
    sample s = {crossing, a->global_index, sampling_rate(matrix, &crossing, a->owned), key,
                heavy->count};
#pragma omp parallel for num_threads(matrix->threads)
    for (int share = 0; share < shares; share++)
        add_pairs(s, share_by_cost(crossing.offsets, (range){0, a->owned}, 1, shares, share),
                  grams + share * cells);
    fold_shares(heavy->count, shares, grams);
    all_reduce(matrix->comm, grams, cells, MPI_DOUBLE, MPI_SUM);
    return grams;
}
