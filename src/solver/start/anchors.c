/* The default start. It factorizes only a few hundred candidate columns, through their Gram matrix,
 * which costs about an iteration and leaves a fit a few iterations from its end. */
#include "solver/fit.h"

#include "base/memory.h"
#include "base/random.h"
#include "dist/cooccurrence.h"
#include "solver/start/reduced_nmf.h"

#include <math.h>
#include <string.h>

typedef struct {
    const dist_factor *factor;
    const membership *members;
    const double *components; /* over the candidates */
    uint64_t key;
    double stray_weight;
} expansion;

/* H' = S components. A column that is in no candidate gets a little weight in one component at
 * random. With none, a block that shares nothing with the candidates could never be fitted. */
static void expand_rows(const void *job, range rows, double *sums, void *scratch) {
    const expansion *e = job;
    const factor_workspace *workspace = e->factor->workspace;
    const int64_t *global_index = factor_axis(e->factor)->global_index;
    int64_t k = workspace->k;
    (void)sums, (void)scratch;
    for (int64_t j = rows.first; j < range_end(rows); j++) {
        membership member = e->members[j];
        if (member.candidate >= 0) {
            factor_store_row(e->factor, j, e->components + member.candidate * k, member.weight);
            continue;
        }
        size_t c = (size_t)(random_uniform(random_key(e->key, global_index[j])) * (double)k);
        char *row = memset(factor_row(e->factor, j), 0, workspace->row_bytes);
        workspace->kernels->narrow(&e->stray_weight, 1, 1,
                                   row + c * real_size(workspace->matrix->precision));
    }
}

bool start_anchors(nmf_solver *s, parnmf_factor *filled, parnmf_error *error) {
    const double stray_norm = 0.1; /* beside a component's anchor, which is near 1 */
    int k = s->options.k;
    uint64_t key = random_key((uint64_t)s->options.seed, -4);
    SCOPED_BY(candidates_free) candidates found = {0};
    if (!candidates_find(&found, s->matrix, k, random_key(key, 0), error))
        return false;
    SCOPED double *gram = candidates_gram(&found, s->matrix, random_key(key, 1), error);
    SCOPED double *components =
        gram ? reduced_nmf(s->matrix, gram, found.count, k, random_key(key, 2), error) : NULL;
    if (!components)
        return false;
    release(&gram);
    const dist_factor *factor = &s->sides[found.side].current;
    const axis *a = factor_axis(factor);
    expansion job = {.factor = factor,
                     .members = found.members,
                     .components = components,
                     .key = random_key(key, 3),
                     .stray_weight = stray_norm * sqrt(k / (double)a->nonempty)};
    workspace_run(factor->workspace, NULL, (range){0, a->owned}, expand_rows, &job, 0);
    *filled = found.side;
    return true;
}
