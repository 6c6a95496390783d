/* The default start. It factorizes only the heaviest few hundred columns of X, through their Gram
 * matrix, which costs less than an iteration and leaves a fit a few iterations from its end. */
#include "solver/fit.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/candidates.h"
#include "solver/start/reduced_nmf.h"

#include <math.h>

int anchor_candidates(int k) {
    return 256 + 3 * k;
}

/* Columns, unless they are all much alike and the rows are not, as when X is terms by documents. */
static bool find_candidates(const nmf_solver *s, uint64_t key, candidates *heavy,
                            parnmf_error *error) {
    const double telling_share = 0.1;
    int most = anchor_candidates(s->options.k);
    if (!candidates_find(heavy, s->matrix, PARNMF_H, most, key, error))
        return false;
    if (heavy->share >= telling_share)
        return true;
    SCOPED_BY(candidates_free) candidates rows = {0};
    if (!candidates_find(&rows, s->matrix, PARNMF_W, most, key, error))
        return false;
    if (rows.share > 1.5 * heavy->share) {
        candidates columns = *heavy;
        *heavy = rows;
        rows = columns;
    }
    return true;
}

typedef struct {
    int k;
    uint64_t key;
    double weight;
} scattering;

static void scatter_line(const void *context, int64_t index, double *row, double *sums) {
    const scattering *s = context;
    (void)sums;
    row[(int)(random_uniform(random_key(s->key, index)) * s->k)] = s->weight;
}

/* Every other line gets a little weight in one component. With none, a block of X that shares
 * nothing with the heavy lines could never enter the fit, however large it is. */
static void place_components(nmf_solver *s, const candidates *heavy, const double *components,
                             uint64_t key) {
    const double stray_norm = 0.1; /* beside a component's anchor, which is near 1 */
    const dist_factor *factor = &s->sides[heavy->side].current;
    double weight = stray_norm * sqrt(s->options.k / (double)factor_axis(factor)->nonempty);
    factor_visit(NULL, factor, scatter_line, &(scattering){s->options.k, key, weight}, 0);
    for (int64_t j = 0; j < heavy->count; j++)
        if (heavy->places[j] >= 0 && heavy->places[j] < factor_axis(factor)->owned)
            factor_store_row(factor, heavy->places[j], components + j * s->options.k, 1);
}

bool start_anchors(nmf_solver *s, parnmf_factor *filled, parnmf_error *error) {
    MPI_Comm comm = s->matrix->comm;
    uint64_t key = random_key((uint64_t)s->options.seed, -4);
    SCOPED_BY(candidates_free) candidates heavy = {0};
    if (!find_candidates(s, random_key(key, 0), &heavy, error))
        return false;
    SCOPED double *gram = candidates_gram(&heavy, s->matrix, random_key(key, 1), error);
    if (!gram)
        return false;
    int64_t size = (int64_t)s->options.k * heavy.count;
    SCOPED double *components = allocate(size, sizeof *components, error);
    if (components && comm_rank(comm) == 0)
        outline_components(gram, heavy.count, s->options.k, random_key(key, 2), s->matrix->threads,
                           components, error);
    if (!agree(comm, error))
        return false;
    broadcast(comm, 0, components, size, sizeof *components);
    place_components(s, &heavy, components, random_key(key, 3));
    *filled = heavy.side;
    return true;
}
