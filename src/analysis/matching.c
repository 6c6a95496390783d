#include "analysis/matching.h"

#include "analysis/assignment.h"
#include "base/memory.h"
#include "base/sweep_summary.h"
#include "comm/collective.h"
#include "dist/lapack.h"

#include <math.h>
#include <string.h>

/* BLAS sums this many columns in single precision; the partial sums are added in double. */
enum { COLUMNS_AT_ONCE = 1 << 14 };

/* Pairs of runs are compared in batches, which threads and ranks share out. */
enum { MOST_PAIRS = 64, MOST_COSINES = 1 << 23 };

/* OpenBLAS has buffers for only so many callers. */
enum { MOST_BLAS_CALLERS = 32 };

typedef struct {
    int r, s;        /* the runs, which may be the same */
    double *cosines; /* k x k: r's components by s's */
    float *products; /* k x k */
    int *partner;    /* for each of r's components, its match in s */
} run_pair;

typedef struct {
    const run_set *set;
    matching *result;
    double *norms;  /* count x k */
    double *toward; /* count x k x k: each component's summed cosines with each cluster's members */
    run_pair batch[MOST_PAIRS];
    int batch_count, batch_limit;
    double *cosines; /* these three hold the batch's arrays */
    float *products;
    int *partners;
} matcher;

static void matcher_free(matcher *m) {
    free(m->norms);
    free(m->toward);
    free(m->cosines);
    free(m->products);
    free(m->partners);
}

static void measure_norms(const matcher *m) {
    int k = m->set->k;
    int64_t components = (int64_t)m->set->count * k;
    for (int64_t i = 0; i < components; i++) {
        const restart_record *run = &m->set->runs[i / k];
        const float *component = run->components + i % k * run->columns.count;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < run->columns.count; j++)
            sum += (double)(component[j] * component[j]);
        m->norms[i] = sum;
    }
    all_reduce(m->set->comm, m->norms, components, MPI_DOUBLE, MPI_SUM);
    for (int64_t i = 0; i < components; i++)
        m->norms[i] = sqrt(m->norms[i]);
}

static void multiply_own_columns(const run_set *set, const run_pair *pair) {
    int k = set->k, columns = (int)set->runs[0].columns.count;
    int64_t cells = (int64_t)k * k;
    memset(pair->cosines, 0, (size_t)cells * sizeof *pair->cosines);
    for (int64_t first = 0; first < columns; first += COLUMNS_AT_ONCE) {
        int depth = (int)min64(COLUMNS_AT_ONCE, columns - first);
        sgemm_("T", "N", &k, &k, &depth, &(float){1}, set->runs[pair->s].components + first,
               &columns, set->runs[pair->r].components + first, &columns, &(float){0},
               pair->products, &k, 1, 1);
        for (int64_t i = 0; i < cells; i++)
            pair->cosines[i] += (double)pair->products[i];
    }
}

/* A dead component has the cosine 0 with every other. */
static void divide_by_norms(const matcher *m, const run_pair *pair) {
    int64_t k = m->set->k;
    for (int64_t a = 0; a < k; a++)
        for (int64_t b = 0; b < k; b++) {
            double scale = m->norms[pair->r * k + a] * m->norms[pair->s * k + b];
            double *cosine = &pair->cosines[a * k + b];
            *cosine = scale > 0 ? (*cosine < scale ? *cosine / scale : 1) : 0;
        }
}

static void measure_cosines(const matcher *m) {
    const run_set *set = m->set;
#pragma omp parallel for num_threads((int)min64(set->threads, MOST_BLAS_CALLERS)) schedule(dynamic)
    for (int p = 0; p < m->batch_count; p++)
        multiply_own_columns(set, &m->batch[p]);
    all_reduce(set->comm, m->cosines, (int64_t)m->batch_count * set->k * set->k, MPI_DOUBLE,
               MPI_SUM);
#pragma omp parallel for num_threads(set->threads)
    for (int p = 0; p < m->batch_count; p++)
        divide_by_norms(m, &m->batch[p]);
}

static bool find_partners(const matcher *m, parnmf_error *error) {
    const run_set *set = m->set;
    int rank = comm_rank(set->comm), ranks = comm_size(set->comm);
    int64_t count = (int64_t)m->batch_count * set->k;
    memset(m->partners, 0, (size_t)count * sizeof *m->partners);
#pragma omp parallel for num_threads(set->threads) schedule(dynamic)
    for (int p = rank; p < m->batch_count; p += ranks) {
        const run_pair *pair = &m->batch[p];
        parnmf_error own = {0};
        if (pair->r != pair->s && !best_assignment(set->k, pair->cosines, pair->partner, &own))
#pragma omp critical
            *error = own;
    }
    all_reduce(set->comm, m->partners, count, MPI_INT, MPI_SUM);
    return agree(set->comm, error);
}

static cluster_member *members_of(const matcher *m, int run) {
    return m->result->members + (int64_t)run * m->set->k;
}

/* The pair is the best run and another. */
static void join_clusters(const matcher *m, const run_pair *pair) {
    int64_t k = m->set->k;
    for (int c = 0; c < k; c++) {
        int component = pair->partner[c];
        double cosine = pair->cosines[c * k + component];
        bool found = cosine >= FOUND_COSINE;
        for (int other = 0; found && other < k; other++)
            found = pair->cosines[other * k + component] <= cosine;
        members_of(m, pair->s)[c] = (cluster_member){component, found, cosine, NAN};
    }
}

static void tally_pair(const matcher *m, const run_pair *pair) {
    int64_t k = m->set->k;
    int r = pair->r, s = pair->s;
    if (r != s && r == m->set->best)
        join_clusters(m, pair);
    for (int64_t a = 0; r != s && a < k; a++)
        m->result->pair_cosines[m->result->pair_count++] = pair->cosines[a * k + pair->partner[a]];
    for (int a = 0; a < k; a++)
        for (int b = 0; b < k; b++) {
            double cosine =
                pair->cosines[members_of(m, r)[a].component * k + members_of(m, s)[b].component];
            if (r != s || a != b)
                m->toward[(r * k + a) * k + b] += cosine;
            if (r != s)
                m->toward[(s * k + b) * k + a] += cosine;
        }
}

static bool compare_batch(matcher *m, parnmf_error *error) {
    measure_cosines(m);
    if (!find_partners(m, error))
        return false;
    for (int p = 0; p < m->batch_count; p++)
        tally_pair(m, &m->batch[p]);
    m->batch_count = 0;
    return true;
}

static bool add_pair(matcher *m, int r, int s, parnmf_error *error) {
    int64_t k = m->set->k, p = m->batch_count++;
    m->batch[p] =
        (run_pair){r, s, m->cosines + p * k * k, m->products + p * k * k, m->partners + p * k};
    return m->batch_count < m->batch_limit || compare_batch(m, error);
}

static double silhouette(const double *toward, int k, int runs, int cluster) {
    double within = 1 - toward[cluster] / (runs - 1), between = INFINITY;
    for (int other = 0; other < k; other++)
        if (other != cluster)
            between = fmin(between, 1 - toward[other] / runs);
    double larger = fmax(within, between);
    return larger > 0 ? (between - within) / larger : 0;
}

/* The best run's pairs come first, since they form the clusters. */
static bool compare_all_pairs(matcher *m, parnmf_error *error) {
    int k = m->set->k, runs = m->set->count, best = m->set->best;
    for (int c = 0; c < k; c++) {
        bool alive = m->norms[(int64_t)best * k + c] > 0;
        members_of(m, best)[c] = (cluster_member){c, alive, alive, NAN};
    }
    for (int r = 0; r < runs; r++)
        for (int s = r; s < runs; s++)
            if (!add_pair(m, (best + r) % runs, (best + s) % runs, error))
                return false;
    if (!compare_batch(m, error))
        return false;
    for (int64_t i = 0; k > 1 && runs > 1 && i < (int64_t)runs * k; i++)
        m->result->members[i].silhouette = silhouette(m->toward + i * k, k, runs, (int)(i % k));
    return true;
}

bool match_runs(const run_set *set, matching *result, parnmf_error *error) {
    int64_t k = set->k, runs = set->count;
    *result = (matching){0};
    result->members = allocate(runs * k, sizeof *result->members, error);
    result->pair_cosines = allocate(runs * (runs - 1) / 2 * k, sizeof(double), error);
    SCOPED_BY(matcher_free) matcher m = {.set = set, .result = result};
    m.norms = allocate(runs * k, sizeof *m.norms, error);
    m.toward = allocate_zeroed(runs * k * k, sizeof *m.toward, error);
    int64_t pairs = min64(min64(MOST_PAIRS, runs * (runs + 1) / 2), divide_up(MOST_COSINES, k * k));
    m.batch_limit = (int)pairs;
    m.cosines = allocate(pairs * k * k, sizeof *m.cosines, error);
    m.products = allocate(pairs * k * k, sizeof *m.products, error);
    m.partners = allocate(pairs * k, sizeof *m.partners, error);
    if (set->runs[0].columns.count > INT32_MAX)
        record_failure(error, PARNMF_BAD_INPUT, "a sweep needs a rank for every 2^31 columns");
    if (!agree(set->comm, error))
        return false;
    measure_norms(&m);
    return compare_all_pairs(&m, error);
}

void matching_free(matching *result) {
    free(result->members);
    free(result->pair_cosines);
    *result = (matching){0};
}
