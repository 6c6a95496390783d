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

static void *copy_of(const void *elements, int64_t count, size_t size, parnmf_error *error) {
    void *copy = allocate(count, size, error);
    return copy ? memcpy(copy, elements, (size_t)count * size) : NULL;
}

bool consensus_refit(const row_block *x, const parnmf_options *options, const k_summary *at,
                     range columns, consensus_model *model, parnmf_error *error) {
    int k = at->k;
    parnmf_parts components = {
        k, options->loss, {columns.first, columns.count, at->h}, at->penalty, at->penalty + k};
    parnmf_options solving = solving_options(options);
    *model =
        (consensus_model){.k = k,
                          .columns = columns,
                          .h = copy_of(at->h, columns.count * k, sizeof(double), error),
                          .penalty = copy_of(at->penalty, k, 2 * sizeof(double), error),
                          .stability = copy_of(at->components, k, sizeof *at->components, error),
                          .w = allocate(x->local.rows * k, sizeof(double), error)};
    if (agree(x->comm, error) &&
        transform_rows(x, &components, &solving, model->w, &model->fit, error) &&
        put_heaviest_first(x, model, error))
        return true;
    free(model->h);
    free(model->penalty);
    free(model->stability);
    free(model->w);
    return false;
}
