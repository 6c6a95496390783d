/* Priority sampling (Duffield, Lund and Thorup, 2007). A row's priority is its importance over a
 * uniform draw, and the rows above a threshold are taken, each with the chance
 *
 *     p = min(1, importance / threshold)
 *
 * Scaling it by p^(-1 / degree) makes the sample's loss an unbiased estimate of X's. Half of the
 * importance goes by a row's mass. The other half counts each entry's mass over the root of its
 * column's, which favours the rows of a rare topic, since their terms are rare. */
#include "sparse/sample.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "sparse/row_scan.h"

#include <math.h>

/* Priorities are counted in levels, of which the first holds the highest. */
enum { LEVELS_PER_OCTAVE = 16, LEVELS = 128 * LEVELS_PER_OCTAVE, TOP_OCTAVE = 48 };

static int level_of(double priority) {
    double level = (TOP_OCTAVE - log2(priority)) * LEVELS_PER_OCTAVE;
    return (int)fmin(fmax(level, 0), LEVELS - 1);
}

typedef struct {
    int64_t count, entries;
} level_size;

typedef struct {
    const row_block *x;
    const row_survey *survey;
    const sample_request *request;
    int threads;
    double *importances; /* of a unit of mass in each column; 0 if it is left out */
    int64_t cols;        /* that are kept */
    int levels;          /* that are taken */
} sampler;

/* The draw parts columns of equal mass. */
static int column_level(const sampler *s, int64_t column) {
    double draw = random_uniform(random_key(random_key(0, -8), column));
    return level_of(s->survey->masses[column] / s->survey->sum * (1 + draw));
}

static void weigh_columns(sampler *s) {
    const double *masses = s->survey->masses;
    int64_t counts[LEVELS] = {0};
    for (int64_t j = 0; j < s->x->cols; j++)
        counts[column_level(s, j)] += masses[j] > 0;
    int levels = 0;
    while (levels < LEVELS &&
           (counts[levels] == 0 || s->cols == 0 || s->request->unweighted ||
            s->request->fits(s->request->context, (sample_size){.cols = s->cols + counts[levels]})))
        s->cols += counts[levels++];
    double total = 0, total_of_roots = 0;
    for (int64_t j = 0; j < s->x->cols; j++) {
        double mass = s->importances[j] = column_level(s, j) < levels ? masses[j] : 0;
        total += mass;
        total_of_roots += sqrt(mass);
    }
    for (int64_t j = 0; j < s->x->cols; j++)
        if (s->importances[j] > 0)
            s->importances[j] = (1 / total + 1 / (sqrt(masses[j]) * total_of_roots)) / 2;
}

typedef struct {
    double importance;
    int32_t entries, level;
} row_rank;

static row_rank rank_row(const sampler *s, csr x, int64_t row, int64_t first_row) {
    double importance = 0, scale = 1 / s->survey->unit;
    int32_t entries = 0;
    for (int64_t p = x.offsets[row]; p < x.offsets[row + 1]; p++) {
        double value = csr_value(&x, p) * scale, of_column = s->importances[csr_column(&x, p)];
        importance += (s->survey->degree == 2 ? value * value : value) * of_column;
        entries += of_column > 0;
    }
    if (s->request->unweighted)
        importance = 1;
    uint64_t key = random_key(random_key((uint64_t)s->request->seed, -7), first_row + row);
    return (row_rank){importance, entries, level_of(importance / random_uniform(key))};
}

/* A new array, for the rows of the scan's step. */
static row_rank *rank_rows(const sampler *s, const row_scan *scan, parnmf_error *error) {
    row_rank *ranks = allocate(scan->rows.rows, sizeof *ranks, error);
#pragma omp parallel for num_threads(s->threads) schedule(dynamic, 256)
    for (int64_t row = 0; row < (ranks ? scan->rows.rows : 0); row++)
        ranks[row] = rank_row(s, scan->rows, row, scan->first);
    return ranks;
}

static void count_levels(const sampler *s, level_size *sizes, parnmf_error *error) {
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(s->x, 0);
    while (row_scan_next(&scan, error)) {
        SCOPED row_rank *ranks = rank_rows(s, &scan, error);
        for (int64_t row = 0; ranks && row < scan.rows.rows; row++) {
            sizes[ranks[row].level].count += ranks[row].entries > 0;
            sizes[ranks[row].level].entries += ranks[row].entries;
        }
    }
}

/* Collective. Takes as many levels as it may, and returns this rank's share of them. */
static level_size choose_levels(sampler *s, const level_size *own, level_size *all) {
    for (int level = 0; level < LEVELS; level++)
        all[level] = own[level];
    all_reduce(s->x->comm, all, 2 * (int64_t)LEVELS, MPI_INT64_T, MPI_SUM);
    level_size taken = {0};
    for (sample_size size = {.cols = s->cols}; s->levels < LEVELS; s->levels++) {
        bool adds_to_some = size.rows > 0 && all[s->levels].count > 0;
        size.rows += all[s->levels].count;
        size.entries += all[s->levels].entries;
        if (adds_to_some &&
            (size.rows > s->request->most_rows || !s->request->fits(s->request->context, size)))
            break;
        taken.count += own[s->levels].count;
        taken.entries += own[s->levels].entries;
    }
    return taken;
}

static double weight_of(const sampler *s, row_rank rank) {
    if (s->request->unweighted)
        return 1;
    double threshold = exp2(TOP_OCTAVE - (double)s->levels / LEVELS_PER_OCTAVE);
    double stands_for = s->levels < LEVELS ? fmax(1, threshold / rank.importance) : 1;
    return pow(stands_for, 1.0 / s->survey->degree) / s->survey->unit;
}

static void append_row(const sampler *s, const csr *x, int64_t row, double weight, csr *sample) {
    int64_t end = csr_entries(sample);
    for (int64_t p = x->offsets[row]; p < x->offsets[row + 1]; p++)
        if (s->importances[csr_column(x, p)] > 0)
            csr_set(sample, end++, csr_column(x, p), csr_value(x, p) * weight);
    sample->offsets[++sample->rows] = end;
}

/* The sample has room for `size`, which only a changed input could exceed. */
static void copy_rows(const sampler *s, level_size size, csr *sample, parnmf_error *error) {
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(s->x, 0);
    while (row_scan_next(&scan, error)) {
        SCOPED row_rank *ranks = rank_rows(s, &scan, error);
        for (int64_t row = 0; ranks && row < scan.rows.rows; row++)
            if (ranks[row].level < s->levels && ranks[row].entries > 0 &&
                sample->rows < size.count &&
                csr_entries(sample) + ranks[row].entries <= size.entries)
                append_row(s, &scan.rows, row, weight_of(s, ranks[row]), sample);
    }
}

bool draw_sample(const row_block *x, const row_survey *survey, const sample_request *request,
                 parnmf_precision precision, int threads, row_block *sample, parnmf_error *error) {
    SCOPED double *importances = allocate(x->cols, sizeof *importances, error);
    SCOPED level_size *sizes = allocate_zeroed(2 * (int64_t)LEVELS, sizeof *sizes, error);
    sampler s = {x, survey, request, threads, importances};
    if (!agree(x->comm, error))
        return false;
    weigh_columns(&s);
    count_levels(&s, sizes, error);
    level_size own = choose_levels(&s, sizes, sizes + LEVELS);
    int64_t lacking = request->least_rows - all_reduce_int64(x->comm, own.count, MPI_SUM);
    int64_t rows = own.count + (comm_rank(x->comm) == 0 ? max64(lacking, 0) : 0);
    csr local = {0};
    if (csr_allocate(&local, rows, x->cols, own.entries, precision, error)) {
        local.rows = 0;
        copy_rows(&s, own, &local, error);
        for (; local.rows < rows; local.rows++)
            local.offsets[local.rows + 1] = csr_entries(&local);
    }
    if (!agree(x->comm, error)) {
        csr_free(&local);
        return false;
    }
    *sample = row_block_stack(x->comm, local);
    return true;
}
