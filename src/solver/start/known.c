/* Known components in a start. The start is made as if there were none. Each known component then
 * takes the place of the one most like it, so that the others still cover the rest of X. */
#include "solver/fit.h"

#include "base/memory.h"
#include "base/ranking.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

typedef struct {
    const nmf_solver *s;
    bool as_roots;
    int component; /* that is being compared */
    int written;   /* how many of the known components are written into H */
    const int *order;
} placing;

static double known_value(const placing *p, int64_t column, int component) {
    double value = p->s->options.known->h[column * known_count(p->s) + component];
    return p->as_roots ? sqrt(value) : value;
}

/* One known component's products with the k of the start, and then its sum of squares. */
static void compare_row(const void *context, int64_t index, double *row, double *sums) {
    const placing *p = context;
    int k = p->s->options.k;
    double value = known_value(p, index, p->component);
    for (int c = 0; value > 0 && c < k; c++)
        sums[c] += value * row[c];
    sums[k] += value * value;
}

/* Fills k cosines for each known component. */
static void compare(placing p, double *cosines) {
    int k = p.s->options.k;
    const double *squares = p.s->sides[PARNMF_H].sums.components[CURRENT_SQUARES];
    for (p.component = 0; p.component < known_count(p.s); p.component++, cosines += k) {
        const double *sums =
            factor_visit(solver_factor(p.s, PARNMF_H), NULL, compare_row, &p, k + 1);
        for (int c = 0; c < k; c++)
            cosines[c] = sums[c] > 0 ? sums[c] / sqrt(sums[k] * squares[c]) : 0;
    }
}

/* For each place, the start's component that goes there. The closest pairs are matched first. */
static bool match(placing p, int *order, parnmf_error *error) {
    int k = p.s->options.k, known = known_count(p.s), pairs = known * k;
    SCOPED double *cosines = allocate(pairs, sizeof *cosines, error);
    SCOPED int *closest = allocate(pairs, sizeof *closest, error);
    SCOPED bool *taken = allocate_zeroed(k, sizeof *taken, error);
    if (!agree(p.s->matrix->comm, error))
        return false;
    compare(p, cosines);
    order_by_weight(pairs, cosines, closest);
    for (int c = 0; c < known; c++)
        order[c] = -1;
    for (const int *pair = closest; pair < closest + pairs; pair++)
        if (order[*pair / k] < 0 && !taken[*pair % k])
            taken[order[*pair / k] = *pair % k] = true;
    for (int c = 0, place = known; c < k; c++)
        if (!taken[c])
            order[place++] = c;
    return true;
}

static void reorder_row(const void *context, int64_t index, double *row, double *sums) {
    const placing *p = context;
    int k = p->s->options.k;
    (void)index, (void)sums;
    const double *before = memcpy(row + k, row, (size_t)k * sizeof *row);
    for (int c = 0; c < k; c++)
        row[c] = before[p->order[c]];
}

// NOLINTNEXTLINE(readability-non-const-parameter): row_visitor sets the signature
static void sum_known_row(const void *context, int64_t index, double *row, double *sums) {
    const placing *p = context;
    for (int c = 0; c < p->written; c++) {
        sums[c] += known_value(p, index, c);
        sums[p->written + c] += row[c];
    }
}

static void write_row(const void *context, int64_t index, double *row, double *sums) {
    const placing *p = context;
    (void)sums;
    for (int c = 0; c < p->written; c++)
        row[c] = (c < fixed_count(p->s) ? 0 : row[c]) + p->s->scales[c] * known_value(p, index, c);
}

/* A fixed component replaces its match, and seed words are added to theirs. Each gets the sum that
 * its match had, which suits that one's weights in W. */
static void write_known(nmf_solver *s, placing p) {
    const dist_factor *h = solver_factor(s, PARNMF_H);
    const double *sums = factor_visit(h, NULL, sum_known_row, &p, 2 * (int64_t)p.written);
    for (int c = 0; c < p.written; c++) {
        double replaced = sums[p.written + c] > 0 ? sums[p.written + c] : 1;
        s->scales[c] = sums[c] > 0 ? replaced / sums[c] : 0;
    }
    factor_visit(h, h, write_row, &p, 0);
    restart_from_current(s);
}

bool place_known(nmf_solver *s, bool as_roots, parnmf_error *error) {
    if (known_count(s) == 0)
        return true;
    SCOPED int *order = allocate(s->options.k, sizeof *order, error);
    placing p = {.s = s, .as_roots = as_roots, .written = known_count(s), .order = order};
    if (!match(p, order, error))
        return false;
    for (parnmf_factor side = PARNMF_W; side <= PARNMF_H; side++)
        factor_visit(solver_factor(s, side), solver_factor(s, side), reorder_row, &p, 0);
    write_known(s, p);
    return true;
}

void restore_fixed(nmf_solver *s) {
    if (fixed_count(s) > 0)
        write_known(s, (placing){.s = s, .written = fixed_count(s)});
}
