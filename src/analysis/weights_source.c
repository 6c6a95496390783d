#include "analysis/weights_source.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"

#include <math.h>
#include <string.h>

/* A batch is many steps of the scan long, since each pays for gathering the components. */
enum { STEPS_PER_BATCH = 64 };

/* Rows of `whole` that share its entries, with `offsets` of their own. */
static csr view_of_rows(const csr *whole, range rows, int64_t *offsets) {
    int64_t first = whole->offsets[rows.first];
    for (int64_t r = 0; r <= rows.count; r++)
        offsets[r] = whole->offsets[rows.first + r] - first;
    return (csr){rows.count,
                 whole->cols,
                 offsets,
                 whole->columns32 ? whole->columns32 + first : NULL,
                 whole->columns64 ? whole->columns64 + first : NULL,
                 whole->values32 ? whole->values32 + first : NULL,
                 whole->values64 ? whole->values64 + first : NULL};
}

static void add_to_summary(transform_summary *total, const transform_summary *batch) {
    double norm = hypot(total->norm, batch->norm);
    if (norm > 0)
        total->relative_error = hypot(total->relative_error * (total->norm / norm),
                                      batch->relative_error * (batch->norm / norm));
    total->norm = norm;
    total->loss += batch->loss;
    total->unconverged_rows += batch->unconverged_rows;
}

static bool solve_batch(weights_solver *solver, range step, parnmf_error *error) {
    const row_block *x = solver->x;
    int64_t done = step.first - x->first_row;
    int64_t count = min64(x->local.rows - done, STEPS_PER_BATCH * step.count);
    solver->batch = (range){step.first, count};
    if (!solver->weights) /* the first batch is the longest */
        solver->weights = allocate(count * solver->components->k, sizeof *solver->weights, error);
    SCOPED int64_t *offsets = allocate(count + 1, sizeof *offsets, error);
    if (!agree(x->comm, error))
        return false;
    row_block batch =
        row_block_stack(x->comm, view_of_rows(&x->local, (range){done, count}, offsets));
    transform_summary solved;
    double began = clock_seconds();
    if (!transform_rows(&batch, solver->components, solver->options, solver->weights, &solved,
                        error))
        return false;
    solver->seconds += clock_seconds() - began;
    add_to_summary(&solver->summary, &solved);
    return true;
}

static bool get_weights(void *context, range rows, double *values, parnmf_error *error) {
    weights_solver *solver = context;
    if (solver->steps++ % STEPS_PER_BATCH == 0 && !solve_batch(solver, rows, error))
        return false;
    int k = solver->components->k;
    memcpy(values, solver->weights + (rows.first - solver->batch.first) * k,
           (size_t)(rows.count * k) * sizeof *values);
    return true;
}

factor_source source_by_solving(weights_solver *solver) {
    const row_block *x = solver->x;
    return (factor_source){x->comm,     solver->components->k,
                           x->rows,     {x->first_row, x->local.rows},
                           get_weights, solver};
}

void weights_solver_free(weights_solver *solver) {
    release(&solver->weights);
}
