/* Merging the components of a trial, for any loss's search. */
#include "solver/search.h"

#include "base/memory.h"
#include "solver/start/merging.h"

#include <string.h>

typedef struct {
    int count, k;
    const int *targets;
    const double *shares;
    const double *background_shares; /* for H alone */
} merged_components;

static void merge_row(const void *context, int64_t index, double *row, double *sums) {
    const merged_components *m = context;
    (void)index, (void)sums;
    double *merged = memset(row + m->count, 0, (size_t)(m->k + 1) * sizeof *row);
    for (int c = 0; c < m->count; c++)
        merged[m->targets[c]] += m->shares[c] * row[c];
    for (int c = 0; m->background_shares && c < m->k; c++)
        merged[c] += m->background_shares[c] * merged[m->k];
    memcpy(row, merged, (size_t)m->k * sizeof *row);
}

/* Each copy of the wide factors is freed as early as it can be, which lowers the peak of memory. */
bool trial_merge(nmf_solver *s, double *const for_pairs[2], double *const for_background[2],
                 uint64_t key, parnmf_error *error) {
    SCOPED_BY(solver_destroy) nmf_solver *wide = s->trial;
    int count = wide->options.k, k = s->options.k;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
        if (extrapolated(wide, side) != solver_factor(wide, side))
            factor_destroy(solver_factor(wide, side));
    SCOPED int *targets = allocate(count, sizeof *targets, error);
    SCOPED double *shares = allocate_zeroed(3 * (int64_t)count, sizeof *shares, error);
    s->trial = trial_create(s, k, error);
    if (!s->trial)
        return false;
    component_set set = {.count = count,
                         .stride = count,
                         .w_gram = for_pairs[PARNMF_W],
                         .h_gram = for_pairs[PARNMF_H],
                         .targets = targets,
                         .w_shares = shares,
                         .h_shares = shares + count,
                         .known = known_count(s),
                         .background = {for_background[PARNMF_W], for_background[PARNMF_H],
                                        shares + 2 * (int64_t)count}};
    merge_components(set, k, key);
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++) {
        merged_components m = {count, k, targets, side == PARNMF_W ? set.w_shares : set.h_shares,
                               side == PARNMF_H ? set.background.shares : NULL};
        factor_visit(extrapolated(wide, side), solver_factor(s->trial, side), merge_row, &m, 0);
        factor_destroy(extrapolated(wide, side));
    }
    restart_from_current(s->trial);
    return true;
}
