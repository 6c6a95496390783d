#include "dist/cooccurrence.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/lapack.h"
#include "dist/scatter.h"
#include "sparse/packing.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 256, /* entries that are read between two checks for room */
    UNROLL = 4,
    DENSE_BATCH = 64,   /* long rows that go to the BLAS together */
    DENSE_SPEEDUP = 20, /* of its products, over those that a loop scatters */
    /* Costs are counted in such scattered products. */
    ENTRY_COST = 2,         /* of reading an entry of X */
    PRODUCTS_PER_ENTRY = 4, /* with the next, the budget */
    FREE_PRODUCTS = 1000000
};

/* What one thread works in. */
typedef struct {
    _Alignas(64) int length; /* of a row of X S, in which a group may appear more than once */
    int32_t *present;
    double *values;
    double *sums; /* by candidate; zero between rows */
    double *batch, *gram;
    int batched;
} accumulator;

typedef struct {
    const axis *rows;
    const candidates *found;
    packed_rows received; /* the peers' parts of the shared rows, by axis.copied */
    double *weights;      /* of each owned row in the sample: 0, or one over its chance */
    int shares;
    accumulator *accumulators;
} gram_job;

static void gram_job_free(gram_job *job) {
    packed_free(&job->received);
    free(job->weights);
    for (int s = 0; job->accumulators && s < job->shares; s++) {
        free(job->accumulators[s].present);
        free(job->accumulators[s].sums);
        free(job->accumulators[s].values);
        free(job->accumulators[s].batch);
    }
    free(job->accumulators);
}

static void move_to_sums(accumulator *row) {
    for (int n = 0, length = row->length; n < length; n++)
        row->sums[row->present[n]] += row->values[n];
    row->length = 0;
}

static void move_from_sums(accumulator *row, int count) {
    int length = 0;
    for (int32_t candidate = 0; candidate < count; candidate++) {
        double sum = row->values[length] = row->sums[candidate];
        row->present[length] = candidate;
        length += sum > 0;
    }
    memset(row->sums, 0, (size_t)count * sizeof(double));
    row->length = length;
}

/* Appends a row of `x`, times S if `members` is given. A branch for the entries that are in no
 * candidate would often be mispredicted. Returns true if the row grew so long that it went to the
 * sums, where repeats are added up. */
static inline bool append_row(packed_rows x, int64_t i, const membership *members, int longest,
                              accumulator *row) {
    bool summed = false;
    int32_t *present = row->present;
    double *values = row->values;
    for (int64_t p = x.offsets[i], end = x.offsets[i + 1]; p < end;) {
        int length = row->length;
        /* Loads go ahead of the stores, whose places depend on them. */
        for (int64_t stop = min64(p + BLOCK, end); p < stop; p += UNROLL) {
            membership next[UNROLL];
            for (int u = 0; u < UNROLL; u++) {
                uint32_t index = packed_index(&x, p + u);
                next[u] = members ? members[index] : (membership){(int32_t)index, 1};
            }
            for (int u = 0; u < UNROLL; u++) {
                present[length] = next[u].candidate;
                values[length] = (double)next[u].weight * packed_value(&x, p + u);
                length += (next[u].candidate >= 0) & (p + u < stop);
            }
        }
        if ((row->length = length) > longest) {
            move_to_sums(row);
            summed = true;
        }
    }
    return summed;
}

/* Makes an owned row of X S. A short row keeps its
 * repeats, which cost less than a pass over the sums. */
static void project_row(const gram_job *job, int64_t i, accumulator *row) {
    const packed_rows *inbox = &job->rows->inbox;
    int count = job->found->count, longest = count / 6;
    row->length = 0;
    bool summed = append_row(job->rows->x, i, job->found->members, longest, row);
    for (int64_t n = 0; i < job->rows->shared && n < packed_length(inbox, i); n++)
        summed |= append_row(job->received, packed_index(inbox, inbox->offsets[i] + n), NULL,
                             longest, row);
    if (summed) {
        move_to_sums(row);
        move_from_sums(row, count);
    }
}

/* Measures the ghosts' parts of X S, or stores them once `parts` has room. They keep their repeats,
 * so that the owner makes the same row on any grid. */
static void pack_ghosts(const gram_job *job, const packed_rows *parts) {
    const packed_rows *x = &job->rows->x;
#pragma omp parallel for num_threads(job->shares) schedule(dynamic, 1024)
    for (int64_t ghost = 0; ghost < parts->rows; ghost++) {
        int64_t i = job->rows->owned + ghost, length = 0;
        for (int64_t p = x->offsets[i]; p < x->offsets[i + 1]; p++) {
            membership member = job->found->members[packed_index(x, p)];
            if (parts->entries && member.candidate >= 0)
                packed_set(parts, parts->offsets[ghost] + length, (uint32_t)member.candidate,
                           (double)member.weight * packed_value(x, p));
            length += member.candidate >= 0;
        }
        if (!parts->entries)
            parts->offsets[ghost] = length;
    }
}

/* A product of two entries needs both on one rank, so the parts of a row go to its owner. */
static bool gather_rows(gram_job *job, MPI_Comm world, parnmf_error *error) {
    const axis *a = job->rows;
    SCOPED_BY(packed_free) packed_rows parts = {0};
    if (!failed(error) && packed_begin(&parts, a->x.precision, a->local - a->owned, error)) {
        pack_ghosts(job, &parts);
        if (packed_allocate_entries(&parts, error))
            pack_ghosts(job, &parts);
    }
    if (agree(world, error))
        send_rows(a->comm, &parts, a->ghost_offsets, &job->received, error);
    return agree(world, error);
}

static double dense_cost(const gram_job *job) {
    return (double)job->found->count * job->found->count / 2 / DENSE_SPEEDUP;
}

/* The share of the entries of X that are in a candidate. */
static double member_share(const candidates *found, const dist_matrix *matrix) {
    const axis *columns = &matrix->axes[found->side];
    int64_t entries = 0;
    for (int64_t j = 0; j < columns->local; j++)
        entries += found->members[j].candidate >= 0 ? packed_length(&columns->x, j) : 0;
    return (double)all_reduce_int64(matrix->comm, entries, MPI_SUM) / (double)matrix->entries;
}

/* A row is kept with a chance in proportion to energy / sqrt(cost), which gives the least variance
 * for a total cost. But no row gets much less than an even share of the budget, so that the short
 * rows of a light block are seen. */
static bool draw_sample(gram_job *job, const dist_matrix *matrix, uint64_t key,
                        parnmf_error *error) {
    const axis *a = job->rows;
    const double *energies = job->found->row_energies;
    double *costs = job->weights = allocate(a->local, sizeof(double), error);
    for (int64_t i = 0; costs && i < a->local; i++)
        costs[i] = (double)packed_length(&a->x, i);
    if (!axis_reduce(a, matrix->comm, costs, MPI_SUM, error) || !costs)
        return false;
    double share = member_share(job->found, matrix), dense = dense_cost(job), totals[2] = {0};
    for (int64_t i = 0; i < a->owned; i++) {
        double pairs = share * costs[i] * share * costs[i] / 2;
        totals[0] += costs[i] = ENTRY_COST * costs[i] + (pairs < dense ? pairs : dense);
        totals[1] += energies[i] * sqrt(costs[i]);
    }
    all_reduce(matrix->comm, totals, 2, MPI_DOUBLE, MPI_SUM);
    double budget = FREE_PRODUCTS + PRODUCTS_PER_ENTRY * (double)matrix->entries;
    double rate = budget / totals[1], least = budget / 4 / (double)a->nonempty;
#pragma omp parallel for num_threads(matrix->threads)
    for (int64_t i = 0; i < a->owned; i++) {
        double wanted = rate * energies[i] * sqrt(costs[i]);
        double weight = totals[0] > budget ? costs[i] / (wanted > least ? wanted : least) : 1;
        bool kept = random_uniform(random_key(key, a->global_index[i])) * weight < 1;
        job->weights[i] = kept * (weight > 1 ? weight : 1);
    }
    return true;
}

/* The BLAS adds whole squares to the diagonal, where they should count half. */
static void add_batch(int count, accumulator *row) {
    const double one = 1;
    if (row->batched > 0)
        dsyrk_("U", "N", &count, &row->batched, &one, row->batch, &count, &one, row->gram, &count,
               1, 1);
    for (; row->batched > 0; row->batched--) {
        const double *dense = row->batch + (int64_t)(row->batched - 1) * count;
        for (int64_t c = 0; c < count; c++)
            row->gram[c * count + c] -= dense[c] * dense[c] / 2;
    }
}

/* The Gram matrix is row->gram plus its transpose, so a product of two entries may land on either
 * side of the diagonal, and a square counts half. */
static void add_row(const gram_job *job, int64_t i, accumulator *row) {
    double scale = job->weights[i];
    if (scale == 0)
        return;
    project_row(job, i, row);
    int64_t count = job->found->count;
    const int32_t *present = row->present;
    const double *values = row->values;
    if ((double)row->length * row->length / 2 < dense_cost(job)) {
        for (int p = 0, length = row->length; p < length; p++) {
            double weight = values[p] * scale, *products = row->gram + present[p] * count;
            for (int q = 0; q < p; q++)
                products[present[q]] += weight * values[q];
            products[present[p]] += weight * values[p] / 2;
        }
        return;
    }
    double *dense = memset(row->batch + row->batched * count, 0, (size_t)count * sizeof *dense);
    for (int p = 0; p < row->length; p++)
        dense[present[p]] += values[p] * sqrt(scale);
    if (++row->batched == DENSE_BATCH)
        add_batch(job->found->count, row);
}

/* Sums the threads' copies and their two triangles into the first, in tiles that stay in cache. */
static void fold_copies(const gram_job *job, double *grams) {
    enum { TILE = 16 };
    int64_t count = job->found->count, cells = count * count;
#pragma omp parallel for num_threads(job->shares) schedule(static, 1)
    for (int64_t tile = 0; tile < count; tile += TILE)
        for (int64_t i = tile; i < count; i++)
            for (int64_t j = tile; j < min64(tile + TILE, i + 1); j++) {
                double sum = 0;
                for (const double *gram = grams; gram < grams + job->shares * cells; gram += cells)
                    sum += gram[i * count + j] + gram[j * count + i];
                grams[i * count + j] = grams[j * count + i] = sum;
            }
}

int gram_copies(int64_t count, int threads) {
    enum { MOST_CELLS = 1 << 24 };
    return (int)min64(threads, 1 + MOST_CELLS / (count * count));
}

double *candidates_gram(const candidates *found, const dist_matrix *matrix, uint64_t key,
                        parnmf_error *error) {
    int64_t count = found->count, cells = count * count;
    SCOPED_BY(gram_job_free)
    gram_job job = {.rows = &matrix->axes[other_factor(found->side)],
                    .found = found,
                    .shares = gram_copies(count, matrix->threads)};
    double *grams = allocate(job.shares * cells, sizeof *grams, error);
    job.accumulators = allocate_zeroed(job.shares, sizeof(accumulator), error);
    for (int s = 0; !failed(error) && s < job.shares; s++)
        job.accumulators[s] =
            (accumulator){.present = allocate(count + BLOCK, sizeof(int32_t), error),
                          .values = allocate(count + BLOCK, sizeof(double), error),
                          .sums = allocate_zeroed(count, sizeof(double), error),
                          .batch = allocate(DENSE_BATCH * count, sizeof(double), error),
                          .gram = grams + s * cells};
    if (!gather_rows(&job, matrix->comm, error) || !draw_sample(&job, matrix, key, error)) {
        free(grams);
        return NULL;
    }
#pragma omp parallel for num_threads(job.shares)
    for (int s = 0; s < job.shares; s++) {
        range own =
            share_by_cost(job.rows->x.offsets, (range){0, job.rows->owned}, 8, job.shares, s);
        memset(grams + s * cells, 0, (size_t)cells * sizeof *grams);
        for (int64_t i = own.first; i < range_end(own); i++)
            add_row(&job, i, &job.accumulators[s]);
        add_batch(found->count, &job.accumulators[s]);
    }
    fold_copies(&job, grams);
    all_reduce(matrix->comm, grams, cells, MPI_DOUBLE, MPI_SUM);
    return grams;
}
