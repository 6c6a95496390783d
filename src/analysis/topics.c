#include "analysis/topics.h"

#include "analysis/shares.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/lapack.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool summary_create(topic_summary *summary, const factor_source factors[2],
                           const topic_request *request, parnmf_error *error) {
    int k = summary->k = factors[PARNMF_H].k;
    int64_t rows = factors[PARNMF_W].length, cols = factors[PARNMF_H].length;
    summary->masses = allocate_zeroed(k, sizeof(double), error);
    summary->shares = allocate(k, sizeof(double), error);
    summary->own_documents = allocate_zeroed(k, sizeof(anchor_search), error);
    summary->own_terms = allocate_zeroed(k, sizeof(anchor_search), error);
    summary->nearest = allocate(k, sizeof(nearest_component), error);
    top_k_create(&summary->documents, k, (int)min64(request->documents, rows), error);
    top_k_create(&summary->heavy_terms, k, (int)min64(request->heavy_terms, cols), error);
    top_k_create(&summary->specific_terms, k, (int)min64(request->specific_terms, cols), error);
    return !failed(error);
}

void topic_summary_free(topic_summary *summary) {
    release(&summary->masses);
    release(&summary->shares);
    release(&summary->own_documents);
    release(&summary->own_terms);
    release(&summary->nearest);
    top_k_free(&summary->documents);
    top_k_free(&summary->heavy_terms);
    top_k_free(&summary->specific_terms);
}

static void add_document(topic_summary *summary, const double *lengths, int64_t row,
                         const double *weights) {
    int k = summary->k;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int c = 0; c < k; c++)
        total += weights[c] * lengths[c];
    const double *thresholds = summary->documents.thresholds;
    for (int c = 0; c < k; c++)
        if (__builtin_expect(weights[c] >= thresholds[c], false))
            top_k_offer(&summary->documents, c,
                        (top_entry){weights[c], weights[c], weights[c] * lengths[c] / total, row});
}

static void add_term(topic_summary *summary, int64_t column, const double *weights) {
    const double *masses = summary->masses;
    int k = summary->k;
    double in_corpus = 0;
#pragma omp simd reduction(+ : in_corpus)
    for (int c = 0; c < k; c++)
        in_corpus += masses[c] * weights[c];
    double per_corpus = in_corpus >= DBL_MIN ? 1 / in_corpus : 0;
    for (int c = 0; c < k; c++) {
        double h = weights[c], lift = h * per_corpus;
        if (h >= summary->heavy_terms.thresholds[c])
            top_k_offer(&summary->heavy_terms, c, (top_entry){h, h, masses[c] * lift, column});
        /* The lift is more than its logarithm, which is therefore seldom needed. */
        if (h * lift >= summary->specific_terms.thresholds[c] && lift > 0)
            top_k_offer(&summary->specific_terms, c,
                        (top_entry){h * log(lift), h, masses[c] * lift, column});
    }
}

static bool scan_documents(const factor_source *source, const double *lengths,
                           topic_summary *summary, parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(*source, error);
    while (scan_next(&scan, error)) {
        for (int64_t i = 0; i < scan.rows.count; i++)
            add_document(summary, lengths, scan.rows.first + i, scan.values + i * source->k);
        add_rows(source->k, scan.rows.count, scan.values, summary->masses);
        anchor_search_add(summary->own_documents, source->k, scan.rows, scan.values);
    }
    if (failed(error))
        return false;
    summary->total = sums_to_shares(source->comm, source->k, summary->masses);
    return anchor_search_share(source->comm, summary->own_documents, source->k, error) &&
           top_k_finish(source->comm, &summary->documents, error);
}

static void find_nearest(const double *gram, int64_t k, nearest_component *nearest) {
    for (int a = 0; a < k; a++) {
        nearest[a] = (nearest_component){.component = -1};
        for (int b = 0; b < k; b++) {
            double product = a == b ? 0 : gram[max64(a, b) * k + min64(a, b)];
            double cosine = product > 0 ? product / sqrt(gram[a * k + a] * gram[b * k + b]) : 0;
            if (cosine > nearest[a].cosine)
                nearest[a] = (nearest_component){b, fmin(cosine, 1)};
        }
    }
}

static bool scan_terms(const factor_source *source, topic_summary *summary, parnmf_error *error) {
    int k = source->k;
    SCOPED double *gram = allocate_zeroed((int64_t)k * k, sizeof *gram, error); /* H H', lower */
    SCOPED_BY(scan_close) factor_scan scan = scan_open(*source, error);
    while (scan_next(&scan, error)) {
        int count = (int)scan.rows.count;
        for (int64_t j = 0; j < count; j++)
            add_term(summary, scan.rows.first + j, scan.values + j * k);
        anchor_search_add(summary->own_terms, k, scan.rows, scan.values);
        const double one = 1;
        dsyrk_("U", "N", &k, &count, &one, scan.values, &k, &one, gram, &k, 1, 1);
    }
    if (failed(error))
        return false;
    all_reduce(source->comm, gram, (int64_t)k * k, MPI_DOUBLE, MPI_SUM);
    find_nearest(gram, k, summary->nearest);
    return anchor_search_share(source->comm, summary->own_terms, k, error) &&
           top_k_finish(source->comm, &summary->heavy_terms, error) &&
           top_k_finish(source->comm, &summary->specific_terms, error);
}

/* No threads: only the main one may read, and reading is half of the work. */
bool topics_summarize(const factor_source factors[2], const topic_request *request,
                      topic_summary *summary, parnmf_error *error) {
    summary_create(summary, factors, request, error);
    if (!scan_documents(&factors[PARNMF_W], request->lengths, summary, error))
        return false;
    if (request->masses)
        memcpy(summary->masses, request->masses, (size_t)summary->k * sizeof(double));
    weights_to_shares(summary->k, summary->masses, request->lengths, summary->shares);
    return scan_terms(&factors[PARNMF_H], summary, error);
}

bool rank_terms(factor_source h, int components, int terms, top_k *best, parnmf_error *error) {
    top_k_create(best, (int)min64(components, h.k), (int)min64(terms, h.length), error);
    SCOPED_BY(scan_close) factor_scan scan = scan_open(h, error);
    while (scan_next(&scan, error))
        for (int64_t j = 0; j < scan.rows.count; j++)
            for (int c = 0; c < best->k; c++) {
                double weight = scan.values[j * h.k + c];
                if (weight >= best->thresholds[c])
                    top_k_offer(best, c, (top_entry){weight, weight, NAN, scan.rows.first + j});
            }
    return !failed(error) && top_k_finish(h.comm, best, error);
}
