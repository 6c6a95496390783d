#include "analysis/matching.h"

#include "analysis/assignment.h"
#include "analysis/sweep_summary.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/lapack.h"

#include <math.h>
#include <string.h>

/* BLAS sums this many columns in single precision; the partial sums are added in double. */
enum { COLUMNS_AT_ONCE = 1 << 14 };

typedef struct {
    const run_set *set;
    matching *result;
    double *norms;   /* count x k */
    double *toward;  /* count x k x k: each part's summed cosines with each cluster's members */
    double *cosines; /* k x k, of the pair of runs at hand */
    float *products; /* k x k */
    int *partner;    /* k */
} matcher;

static void matcher_free(matcher *m) {
    free(m->norms);
    free(m->toward);
    free(m->cosines);
    free(m->products);
    free(m->partner);
}

static void measure_norms(const matcher *m) {
    int k = m->set->k;
    int64_t parts = (int64_t)m->set->count * k;
    for (int64_t i = 0; i < parts; i++) {
        const restart_record *run = &m->set->runs[i / k];
        const float *part = run->parts + i % k * run->columns.count;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < run->columns.count; j++)
            sum += (double)(part[j] * part[j]);
        m->norms[i] = sum;
    }
    all_reduce(m->set->comm, m->norms, parts, MPI_DOUBLE, MPI_SUM);
    for (int64_t i = 0; i < parts; i++)
        m->norms[i] = sqrt(m->norms[i]);
}

/* A dead part has the cosine 0 with every other. */
static void measure_cosines(const matcher *m, int r, int s) {
    int k = m->set->k, columns = (int)m->set->runs[r].columns.count;
    int64_t cells = (int64_t)k * k;
    memset(m->cosines, 0, (size_t)cells * sizeof *m->cosines);
    for (int64_t first = 0; first < columns; first += COLUMNS_AT_ONCE) {
        int depth = (int)min64(COLUMNS_AT_ONCE, columns - first);
        sgemm_("T", "N", &k, &k, &depth, &(float){1}, m->set->runs[s].parts + first, &columns,
               m->set->runs[r].parts + first, &columns, &(float){0}, m->products, &k, 1, 1);
        for (int64_t i = 0; i < cells; i++)
            m->cosines[i] += (double)m->products[i];
    }
    all_reduce(m->set->comm, m->cosines, cells, MPI_DOUBLE, MPI_SUM);
    for (int64_t i = 0; i < cells; i++) {
        double scale = m->norms[(int64_t)r * k + i / k] * m->norms[(int64_t)s * k + i % k];
        m->cosines[i] = scale > 0 ? fmin(1, m->cosines[i] / scale) : 0;
    }
}

static cluster_member *members_of(const matcher *m, int run) {
    return m->result->members + (int64_t)run * m->set->k;
}

/* The pair at hand is the best run and `run`. */
static void join_clusters(const matcher *m, int run) {
    int64_t k = m->set->k;
    for (int c = 0; c < k; c++) {
        int part = m->partner[c];
        double cosine = m->cosines[c * k + part];
        bool found = cosine >= FOUND_COSINE;
        for (int other = 0; found && other < k; other++)
            found = m->cosines[other * k + part] <= cosine;
        members_of(m, run)[c] = (cluster_member){part, found, cosine, NAN};
    }
}

static void tally_pair(const matcher *m, int r, int s) {
    int64_t k = m->set->k;
    for (int a = 0; a < k; a++)
        for (int b = 0; b < k; b++) {
            double cosine = m->cosines[members_of(m, r)[a].part * k + members_of(m, s)[b].part];
            if (r != s || a != b)
                m->toward[(r * k + a) * k + b] += cosine;
            if (r != s)
                m->toward[(s * k + b) * k + a] += cosine;
        }
}

/* A failure is local, and the collective steps go on regardless. */
static void compare_pair(const matcher *m, int r, int s, parnmf_error *error) {
    int k = m->set->k;
    measure_cosines(m, r, s);
    if (failed(error) || (r != s && !best_assignment(k, m->cosines, m->partner, error)))
        return;
    if (r != s && r == m->set->best)
        join_clusters(m, s);
    for (int64_t a = 0; r != s && a < k; a++)
        m->result->pair_cosines[m->result->pair_count++] = m->cosines[a * k + m->partner[a]];
    tally_pair(m, r, s);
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
static void compare_all_pairs(const matcher *m, parnmf_error *error) {
    int k = m->set->k, runs = m->set->count, best = m->set->best;
    for (int c = 0; c < k; c++) {
        bool alive = m->norms[(int64_t)best * k + c] > 0;
        members_of(m, best)[c] = (cluster_member){c, alive, alive, NAN};
    }
    for (int r = 0; r < runs; r++)
        for (int s = r; s < runs; s++)
            compare_pair(m, (best + r) % runs, (best + s) % runs, error);
    for (int64_t i = 0; k > 1 && runs > 1 && i < (int64_t)runs * k; i++)
        m->result->members[i].silhouette = silhouette(m->toward + i * k, k, runs, (int)(i % k));
}

bool match_runs(const run_set *set, matching *result, parnmf_error *error) {
    int64_t k = set->k, runs = set->count;
    *result = (matching){0};
    result->members = allocate(runs * k, sizeof *result->members, error);
    result->pair_cosines = allocate(runs * (runs - 1) / 2 * k, sizeof(double), error);
    SCOPED_BY(matcher_free) matcher m = {.set = set, .result = result};
    m.norms = allocate(runs * k, sizeof *m.norms, error);
    m.toward = allocate_zeroed(runs * k * k, sizeof *m.toward, error);
    m.cosines = allocate(k * k, sizeof *m.cosines, error);
    m.products = allocate(k * k, sizeof *m.products, error);
    m.partner = allocate(k, sizeof *m.partner, error);
    if (set->runs[0].columns.count > INT32_MAX)
        record_failure(error, PARNMF_BAD_INPUT, "a sweep needs a rank for every 2^31 columns");
    if (!agree(set->comm, error))
        return false;
    measure_norms(&m);
    compare_all_pairs(&m, error);
    return agree(set->comm, error);
}

void matching_free(matching *result) {
    free(result->members);
    free(result->pair_cosines);
    *result = (matching){0};
}
