#include "analysis/topics.h"

#include "analysis/row_sums.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <float.h>
#include <math.h>
#include <omp.h>
#include <string.h>

void dsyrk_(const char *triangle, const char *transpose, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *beta, double *c,
            const int *ldc, size_t triangle_length, size_t transpose_length);

/* Each thread fills a summary of its own, with sums of W in place of shares. */
typedef struct {
    int count;
    topic_summary *of_thread;
} tallies;

static bool summary_create(topic_summary *summary, const scan_source *source,
                           const topic_request *request, parnmf_error *error) {
    int k = summary->k = source->k;
    int64_t rows = source->length[PARNMF_W], cols = source->length[PARNMF_H];
    summary->shares = allocate_zeroed(k, sizeof(double), error);
    summary->own_documents = allocate_zeroed(k, sizeof(witness), error);
    summary->own_terms = allocate_zeroed(k, sizeof(witness), error);
    summary->nearest = allocate(k, sizeof(nearest_part), error);
    leaderboard_create(&summary->documents, k, (int)min64(request->documents, rows), error);
    leaderboard_create(&summary->heavy_terms, k, (int)min64(request->heavy_terms, cols), error);
    leaderboard_create(&summary->specific_terms, k, (int)min64(request->specific_terms, cols),
                       error);
    return !failed(error);
}

void topic_summary_free(topic_summary *summary) {
    release(&summary->shares);
    release(&summary->own_documents);
    release(&summary->own_terms);
    release(&summary->nearest);
    leaderboard_free(&summary->documents);
    leaderboard_free(&summary->heavy_terms);
    leaderboard_free(&summary->specific_terms);
}

static void tallies_free(tallies *all) {
    for (int t = 0; all->of_thread && t < all->count; t++)
        topic_summary_free(&all->of_thread[t]);
    free(all->of_thread);
}

static void add_document(topic_summary *tally, int64_t row, const double *weights) {
    int k = tally->k;
    double total = row_total(weights, k), *restrict sums = tally->shares;
    for (int c = 0; c < k; c++)
        sums[c] += weights[c];
    const double *bars = tally->documents.bars;
    for (int c = 0; c < k; c++)
        if (__builtin_expect(weights[c] >= bars[c], false))
            leaderboard_offer(&tally->documents, c,
                              (leader){weights[c], weights[c], weights[c] / total, row});
    witnesses_add(tally->own_documents, k, (range){row, 1}, weights);
}

static void add_term(topic_summary *tally, const double *shares, int64_t column,
                     const double *weights) {
    int k = tally->k;
    double in_corpus = 0;
#pragma omp simd reduction(+ : in_corpus)
    for (int c = 0; c < k; c++)
        in_corpus += shares[c] * weights[c];
    double per_corpus = in_corpus >= DBL_MIN ? 1 / in_corpus : 0;
    for (int c = 0; c < k; c++) {
        double h = weights[c], lift = h * per_corpus;
        if (h >= tally->heavy_terms.bars[c])
            leaderboard_offer(&tally->heavy_terms, c, (leader){h, h, shares[c] * lift, column});
        /* The lift is more than its logarithm, which is therefore seldom needed. */
        if (h * lift >= tally->specific_terms.bars[c] && lift > 0)
            leaderboard_offer(&tally->specific_terms, c,
                              (leader){h * log(lift), h, shares[c] * lift, column});
    }
    witnesses_add(tally->own_terms, k, (range){column, 1}, weights);
}

static bool tally_documents(const scan_source *source, const tallies *all, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, PARNMF_W, error);
    while (scan_next(&scan, error)) {
#pragma omp parallel for num_threads(all->count) schedule(static)
        for (int64_t i = 0; i < scan.rows.count; i++)
            add_document(&all->of_thread[omp_get_thread_num()], scan.rows.first + i,
                         scan.values + i * source->k);
    }
    return !failed(error);
}

/* Also adds to the lower triangle of H H'. */
static bool tally_terms(const scan_source *source, const tallies *all, const double *shares,
                        double *gram, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, PARNMF_H, error);
    while (scan_next(&scan, error)) {
        int k = source->k, count = (int)scan.rows.count;
        const double one = 1;
        dsyrk_("U", "N", &k, &count, &one, scan.values, &k, &one, gram, &k, 1, 1);
#pragma omp parallel for num_threads(all->count) schedule(static)
        for (int64_t i = 0; i < count; i++)
            add_term(&all->of_thread[omp_get_thread_num()], shares, scan.rows.first + i,
                     scan.values + i * k);
    }
    return !failed(error);
}

static void sum_shares(MPI_Comm comm, const tallies *all, double *shares, int k) {
    for (int t = 0; t < all->count; t++)
        for (int c = 0; c < k; c++)
            shares[c] += all->of_thread[t].shares[c];
    all_reduce(comm, shares, k, MPI_DOUBLE, MPI_SUM);
    double total = 0;
    for (int c = 0; c < k; c++)
        total += shares[c];
    for (int c = 0; c < k && total > 0; c++)
        shares[c] /= total;
}

static void find_nearest(const double *gram, int64_t k, nearest_part *nearest) {
    for (int a = 0; a < k; a++) {
        nearest[a] = (nearest_part){.part = -1};
        for (int b = 0; b < k; b++) {
            double product = a == b ? 0 : gram[max64(a, b) * k + min64(a, b)];
            double cosine = product > 0 ? product / sqrt(gram[a * k + a] * gram[b * k + b]) : 0;
            if (cosine > nearest[a].cosine)
                nearest[a] = (nearest_part){b, fmin(cosine, 1)};
        }
    }
}

static bool join_tallies(MPI_Comm comm, const tallies *all, topic_summary *summary,
                         parnmf_error *error) {
    for (const topic_summary *t = all->of_thread; t < all->of_thread + all->count; t++) {
        leaderboard_join(&summary->documents, &t->documents);
        leaderboard_join(&summary->heavy_terms, &t->heavy_terms);
        leaderboard_join(&summary->specific_terms, &t->specific_terms);
        witnesses_join(summary->own_documents, t->own_documents, summary->k);
        witnesses_join(summary->own_terms, t->own_terms, summary->k);
    }
    witnesses_share(comm, summary->own_documents, summary->k);
    witnesses_share(comm, summary->own_terms, summary->k);
    return leaderboard_finish(comm, &summary->documents, error) &&
           leaderboard_finish(comm, &summary->heavy_terms, error) &&
           leaderboard_finish(comm, &summary->specific_terms, error);
}

bool topics_summarize(const scan_source *source, const topic_request *request, int threads,
                      topic_summary *summary, parnmf_error *error) {
    int k = source->k;
    SCOPED double *gram = allocate_zeroed((int64_t)k * k, sizeof *gram, error);
    SCOPED_BY(tallies_free)
    tallies all = {threads, allocate_zeroed(threads, sizeof *summary, error)};
    summary_create(summary, source, request, error);
    for (int t = 0; t < threads && !failed(error); t++)
        summary_create(&all.of_thread[t], source, request, error);
    if (!agree(source->comm, error) || !tally_documents(source, &all, error))
        return false;
    if (request->shares)
        memcpy(summary->shares, request->shares, (size_t)k * sizeof(double));
    else
        sum_shares(source->comm, &all, summary->shares, k);
    if (!tally_terms(source, &all, summary->shares, gram, error))
        return false;
    all_reduce(source->comm, gram, (int64_t)k * k, MPI_DOUBLE, MPI_SUM);
    find_nearest(gram, k, summary->nearest);
    return join_tallies(source->comm, &all, summary, error);
}
