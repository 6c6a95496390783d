/* Merging the components of a trial, for any loss's search. */
#include "solver/search.h"

#include "base/memory.h"
#include "solver/start/merging.h"

#include <string.h>

typedef struct {
    int count, k;
    const int *targets;
    const double *shares;
} merged_components;

static void merge_row(const void *context, int64_t index, double *row, double *sums) {
    const merged_components *m = context;
    (void)index, (void)sums;
    double *merged = memset(row + m->count, 0, (size_t)m->k * sizeof *row);
    for (int c = 0; c < m->count; c++)
        merged[m->targets[c]] += m->shares[c] * row[c];
    memcpy(row, merged, (size_t)m->k * sizeof *row);
}

/* Each copy of the wide factors is freed as early as it can be, which lowers the peak of memory. */
bool trial_merge(nmf_solver *s, double *w_gram, double *h_gram, uint64_t key, parnmf_error *error) {
    SCOPED_BY(solver_destroy) nmf_solver *wide = s->trial;
    int count = wide->options.k, k = s->options.k;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
        if (extrapolated(wide, side) != solver_factor(wide, side))
            factor_destroy(solver_factor(wide, side));
    SCOPED int *targets = allocate(count, sizeof *targets, error);
    SCOPED double *shares = allocate(2 * (int64_t)count, sizeof *shares, error);
    s->trial = trial_create(s, k, error);
    if (!s->trial)
        return false;
    component_set set = {.count = count,
                         .stride = count,
                         .w_gram = w_gram,
                         .h_gram = h_gram,
                         .targets = targets,
                         .w_shares = shares,
                         .h_shares = shares + count,
                         .known = known_count(s)};
    merge_components(set, k, key);
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        merged_components m = {count, k, targets, side == PARNMF_W ? set.w_shares : set.h_shares};
        factor_visit(extrapolated(wide, side), solver_factor(s->trial, side), merge_row, &m, 0);
        factor_destroy(extrapolated(wide, side));
    }
    restart_from_current(s->trial);
    return true;
}
