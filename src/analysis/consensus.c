#include "analysis/consensus.h"

#include "analysis/heldout.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <string.h>

static int heavier_first(const void *left, const void *right, void *totals) {
    int a = *(const int *)left, b = *(const int *)right;
    const double *total = totals;
    return total[a] != total[b] ? (total[a] < total[b]) - (total[a] > total[b]) : a - b;
}

/* Reorders each of `count` runs of k elements. `scratch` has room for one. */
static void reorder(void *runs, int64_t count, int k, size_t size, const int *order,
                    char *scratch) {
    for (char *run = runs; count > 0; count--, run += (size_t)k * size) {
        memcpy(scratch, run, (size_t)k * size);
        for (int c = 0; c < k; c++)
            memcpy(run + (size_t)c * size, scratch + (size_t)order[c] * size, size);
    }
}

static bool order_by_weight(const row_block *x, consensus_model *model, parnmf_error *error) {
    int k = model->k;
    SCOPED double *totals = allocate_zeroed(k, sizeof *totals, error);
    SCOPED int *order = allocate(k, sizeof *order, error);
    SCOPED char *scratch = allocate(k, sizeof(part_stability), error);
    if (!agree(x->comm, error))
        return false;
    for (int64_t row = 0; row < x->local.rows; row++)
        for (int c = 0; c < k; c++)
            totals[c] += model->w[row * k + c];
    all_reduce(x->comm, totals, k, MPI_DOUBLE, MPI_SUM);
    double sum = 0;
    for (int c = 0; c < k; c++)
        sum += totals[c];
    for (int c = 0; c < k; c++) {
        order[c] = c;
        model->stability[c].share = sum > 0 ? totals[c] / sum : 0;
    }
    qsort_r(order, (size_t)k, sizeof *order, heavier_first, totals);
    reorder(model->w, x->local.rows, k, sizeof(double), order, scratch);
    reorder(model->h, model->columns.count, k, sizeof(double), order, scratch);
    reorder(model->penalty, 2, k, sizeof(double), order, scratch);
    reorder(model->stability, 1, k, sizeof(part_stability), order, scratch);
    return true;
}

bool consensus_refit(const row_block *x, const parnmf_options *options, consensus_model *model,
                     parnmf_error *error) {
    parnmf_parts parts = {model->k,
                          options->loss,
                          {model->columns.first, model->columns.count, model->h},
                          model->penalty,
                          model->penalty + model->k};
    parnmf_options solving = solving_options(options);
    model->w = allocate(x->local.rows * model->k, sizeof *model->w, error);
    return agree(x->comm, error) &&
           transform_rows(x, &parts, &solving, model->w, &model->fit, error) &&
           order_by_weight(x, model, error);
}

void consensus_free(consensus_model *model) {
    free(model->h);
    free(model->penalty);
    free(model->stability);
    free(model->w);
    *model = (consensus_model){0};
}
