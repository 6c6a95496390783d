#include "analysis/consensus.h"

#include "analysis/shares.h"
#include "analysis/solving_options.h"
#include "base/memory.h"
#include "base/ranking.h"
#include "comm/collective.h"

#include <string.h>

/* Reorders each of `count` runs of k elements. `scratch` has room for one. */
static void reorder(void *runs, int64_t count, int k, size_t size, const int *order,
                    char *scratch) {
    for (char *run = runs; count > 0; count--, run += (size_t)k * size) {
        memcpy(scratch, run, (size_t)k * size);
        for (int c = 0; c < k; c++)
            memcpy(run + (size_t)c * size, scratch + (size_t)order[c] * size, size);
    }
}

static bool put_heaviest_first(const row_block *x, consensus_model *model, parnmf_error *error) {
    int k = model->k;
    SCOPED double *shares = allocate_zeroed(k, sizeof *shares, error);
    SCOPED int *order = allocate(k, sizeof *order, error);
    SCOPED char *scratch = allocate(k, sizeof(component_stability), error);
    if (!agree(x->comm, error))
        return false;
    add_rows(k, x->local.rows, model->w, shares);
    sums_to_shares(x->comm, k, shares);
    for (int c = 0; c < k; c++)
        model->stability[c].share = shares[c];
    order_by_weight(k, shares, order);
    reorder(model->w, x->local.rows, k, sizeof(double), order, scratch);
    reorder(model->h, model->columns.count, k, sizeof(double), order, scratch);
    reorder(model->penalty, 2, k, sizeof(double), order, scratch);
    reorder(model->stability, 1, k, sizeof(component_stability), order, scratch);
    return true;
}

bool consensus_refit(const row_block *x, const parnmf_options *options, consensus_model *model,
                     parnmf_error *error) {
    parnmf_parts components = {model->k,
                               options->loss,
                               {model->columns.first, model->columns.count, model->h},
                               model->penalty,
                               model->penalty + model->k};
    parnmf_options solving = solving_options(options);
    model->w = allocate(x->local.rows * model->k, sizeof *model->w, error);
    return agree(x->comm, error) &&
           transform_rows(x, &components, &solving, model->w, &model->fit, error) &&
           put_heaviest_first(x, model, error);
}

void consensus_free(consensus_model *model) {
    free(model->h);
    free(model->penalty);
    free(model->stability);
    free(model->w);
    *model = (consensus_model){0};
}
