#include "analysis/coherence.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/collective.h"
#include "sparse/graphblas.h"

#include <math.h>

/* Place p of component c has the slot c * COHERENCE_TERMS + p. A table has a row of COHERENCE_TERMS
 * counts for each slot: the documents that hold its term and that of each place up to its own. */
enum { TABLE_SIZE = COHERENCE_TERMS * COHERENCE_TERMS, ENTRIES_IN_A_RUN = 1 << 20 };

/* `slots` (terms x slots) maps a term to its slots; `pairs` (slots x slots) says what to count. */
static bool mark_slots(const top_k *terms, GrB_Matrix slots, GrB_Matrix pairs,
                       parnmf_error *error) {
    for (int c = 0; c < terms->k; c++) {
        GrB_Index first = (GrB_Index)c * COHERENCE_TERMS;
        GrB_Index length = (GrB_Index)top_k_length(terms, c, COHERENCE_TERMS);
        for (GrB_Index a = 0; a < length; a++) {
            GrB_Index term = (GrB_Index)top_k_list(terms, c)[a].row;
            graphblas_ok(GrB_Matrix_setElement_BOOL(slots, true, term, first + a), error);
            for (GrB_Index b = 0; b <= a; b++)
                graphblas_ok(GrB_Matrix_setElement_BOOL(pairs, true, first + a, first + b), error);
        }
    }
    return !failed(error);
}

/* With A = X slots, as a pattern: counts<pairs> += A' A. The mask keeps the work to the pairs
 * within a component, and nothing is of size terms x terms. */
static bool count_run(const graphblas_scope *scope, const csr *x, range rows, GrB_Matrix slots,
                      GrB_Matrix pairs, GrB_Matrix counts, parnmf_error *error) {
    GrB_Index width = 0;
    GrB_Matrix_ncols(&width, slots);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix run = NULL, a = NULL, by_slot = NULL;
    return graphblas_from_csr(x, rows, &run, error) &&
           graphblas_ok(GrB_Matrix_new(&a, GrB_BOOL, (GrB_Index)rows.count, width), error) &&
           graphblas_ok(GrB_Matrix_new(&by_slot, GrB_BOOL, width, (GrB_Index)rows.count), error) &&
           graphblas_ok(GrB_mxm(a, NULL, NULL, GxB_ANY_PAIR_BOOL, run, slots, scope->plain),
                        error) &&
           graphblas_ok(GrB_transpose(by_slot, NULL, NULL, a, scope->plain), error) &&
           graphblas_ok(GrB_mxm(counts, pairs, GrB_PLUS_INT64, GxB_PLUS_PAIR_INT64, by_slot,
                                by_slot, scope->masked_dot),
                        error);
}

static bool count_together(const graphblas_scope *scope, const csr *x, const top_k *terms,
                           int64_t *tables, parnmf_error *error) {
    GrB_Index width = (GrB_Index)terms->k * COHERENCE_TERMS;
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix slots = NULL, pairs = NULL, counts = NULL;
    if (!graphblas_ok(GrB_Matrix_new(&slots, GrB_BOOL, (GrB_Index)x->cols, width), error) ||
        !graphblas_ok(GrB_Matrix_new(&pairs, GrB_BOOL, width, width), error) ||
        !graphblas_ok(GrB_Matrix_new(&counts, GrB_INT64, width, width), error) ||
        !mark_slots(terms, slots, pairs, error))
        return false;
    int64_t entries = min64(ENTRIES_IN_A_RUN, transfer_limit(sizeof(double)));
    for (range rows = {0}; range_end(rows) < x->rows;) {
        rows = graphblas_run_of_rows(x, range_end(rows), entries);
        if (!count_run(scope, x, rows, slots, pairs, counts, error))
            return false;
    }
    for (GrB_Index slot = 0; slot < width; slot++) {
        GrB_Index first = slot - slot % COHERENCE_TERMS;
        for (GrB_Index b = 0; first + b <= slot; b++) {
            int64_t count = 0;
            graphblas_ok(GrB_Matrix_extractElement_INT64(&count, counts, slot, first + b), error);
            tables[slot * COHERENCE_TERMS + b] += count;
        }
    }
    return !failed(error);
}

static double npmi(double with_a, double with_b, double with_both, double documents) {
    if (with_both == 0 || with_both == documents)
        return with_both == 0 ? -1 : 1;
    return log(with_both * documents / (with_a * with_b)) / log(documents / with_both);
}

static double mean_npmi(const int64_t *table, int64_t documents) {
    double sum = 0;
    int pairs = 0;
    for (int a = 0; a < COHERENCE_TERMS; a++)
        for (int b = 0; b < a; b++) {
            int64_t with_a = table[a * COHERENCE_TERMS + a],
                    with_b = table[b * COHERENCE_TERMS + b];
            if (with_a > 0 && with_b > 0) {
                sum += npmi((double)with_a, (double)with_b, (double)table[a * COHERENCE_TERMS + b],
                            (double)documents);
                pairs++;
            }
        }
    return pairs > 0 ? sum / pairs : (double)NAN;
}

/* The components' tables, and then the number of rows. */
int64_t *coherence_counts_create(int k, parnmf_error *error) {
    return allocate_zeroed((int64_t)k * TABLE_SIZE + 1, sizeof(int64_t), error);
}

bool coherence_count(const csr *rows, int threads, const top_k *terms, int64_t *counts,
                     parnmf_error *error) {
    SCOPED_BY(graphblas_end) graphblas_scope scope = {0};
    counts[(int64_t)terms->k * TABLE_SIZE] += rows->rows;
    return graphblas_begin(&scope, threads, error) &&
           count_together(&scope, rows, terms, counts, error);
}

void coherence_finish(MPI_Comm comm, int k, int64_t *counts, double *coherence) {
    int64_t size = (int64_t)k * TABLE_SIZE;
    all_reduce(comm, counts, size + 1, MPI_INT64_T, MPI_SUM);
    for (int64_t c = 0; c < k; c++)
        coherence[c] = mean_npmi(counts + c * TABLE_SIZE, counts[size]);
}
