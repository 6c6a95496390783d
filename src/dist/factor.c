/* A factor's rows as doubles: by global index for files, and one at a time for everything that is
 * not worth a kernel. */
#include "dist/workspace.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "comm/row_transfer.h"

#include <string.h>

int64_t factor_length(const dist_factor *factor) {
    bool held = factor->side == PARNMF_H || !factor->workspace->matrix->streamed;
    return held ? factor_axis(factor)->length : 0;
}

static size_t used_bytes(const factor_workspace *workspace) {
    return (size_t)workspace->k * real_size(workspace->matrix->precision);
}

void factor_store_row(const dist_factor *factor, int64_t place, const double *row, double scale) {
    const factor_workspace *workspace = factor->workspace;
    size_t used = used_bytes(workspace);
    workspace->kernels->narrow(row, workspace->k, scale, factor_row(factor, place));
    memset(factor_row(factor, place) + used, 0, workspace->row_bytes - used);
}

static void clear_rows(const void *job, range rows, double *sums, void *scratch) {
    const dist_factor *factor = job;
    (void)sums, (void)scratch;
    memset(factor_row(factor, rows.first), 0, (size_t)rows.count * factor->workspace->row_bytes);
}

void factor_clear(const dist_factor *factor) {
    workspace_run(factor->workspace, NULL, (range){0, factor_axis(factor)->owned}, clear_rows,
                  factor, 0);
}

typedef struct {
    const dist_factor *from, *to;
    row_visitor visitor;
    const void *context;
} visit;

static void visit_rows(const void *job, range rows, double *sums, void *scratch) {
    const visit *v = job;
    const int64_t *global_index = factor_axis(v->to ? v->to : v->from)->global_index;
    double *row = scratch;
    for (int64_t i = rows.first; i < range_end(rows); i++) {
        if (v->from)
            v->from->workspace->kernels->widen(factor_row(v->from, i), v->from->workspace->k, 1,
                                               row);
        else
            memset(row, 0, (size_t)v->to->workspace->k * sizeof *row);
        if (v->visitor)
            v->visitor(v->context, global_index[i], row, sums);
        if (v->to)
            factor_store_row(v->to, i, row, 1);
    }
}

const double *factor_visit(const dist_factor *from, const dist_factor *to, row_visitor visitor,
                           const void *context, int64_t sum_count) {
    const dist_factor *wider = !to || (from && from->workspace->k > to->workspace->k) ? from : to;
    double *totals = workspace_totals(wider->workspace, sum_count);
    workspace_run(wider->workspace, NULL, (range){0, factor_axis(wider)->owned}, visit_rows,
                  &(visit){from, to, visitor, context}, sum_count);
    all_reduce(wider->workspace->matrix->comm, totals, sum_count, MPI_DOUBLE, MPI_SUM);
    return totals;
}

/* A slab of a factor as doubles. A row travels as k numbers of the working precision. */
typedef struct {
    const dist_factor *factor;
    double *values;
} slab_view;

static void pack_owned(const void *context, int64_t position, void *message) {
    const dist_factor *factor = ((const slab_view *)context)->factor;
    memcpy(message, factor_row(factor, factor_axis(factor)->owned_places[position]),
           used_bytes(factor->workspace));
}

static void unpack_owned(const void *context, int64_t position, void *message) {
    const dist_factor *factor = ((const slab_view *)context)->factor;
    char *row = factor_row(factor, factor_axis(factor)->owned_places[position]);
    size_t used = used_bytes(factor->workspace);
    memcpy(row, message, used);
    memset(row + used, 0, factor->workspace->row_bytes - used);
}

static void pack_slab(const void *context, int64_t position, void *message) {
    const slab_view *slab = context;
    const factor_workspace *workspace = slab->factor->workspace;
    workspace->kernels->narrow(slab->values + position * workspace->k, workspace->k,
                               1 / slab->factor->unit, message);
}

static void unpack_slab(const void *context, int64_t position, void *message) {
    const slab_view *slab = context;
    const factor_workspace *workspace = slab->factor->workspace;
    workspace->kernels->widen(message, workspace->k, slab->factor->unit,
                              slab->values + position * workspace->k);
}

static bool transfer_slab(slab_view slab, range rows, transfer_direction direction,
                          parnmf_error *error) {
    const axis *a = factor_axis(slab.factor);
    const factor_workspace *workspace = slab.factor->workspace;
    if (rows.count != 0 &&
        (rows.first < 0 || rows.count < 0 || rows.first > a->length - rows.count))
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "%lld rows from row %lld on are not within the factor's %lld",
                       (long long)rows.count, (long long)rows.first, (long long)a->length);
    bool gets = direction == LISTS_TO_SLABS;
    if (gets && a->nonempty < a->length && rows.count > 0 && !failed(error))
        memset(slab.values, 0, (size_t)(rows.count * workspace->k) * sizeof(double));
    row_transfer transfer = {.comm = workspace->matrix->comm,
                             .threads = workspace->matrix->threads,
                             .slab = rows,
                             .list = a->owned_indices,
                             .listed = a->owned,
                             .row_bytes = used_bytes(workspace),
                             .pack = gets ? pack_owned : pack_slab,
                             .unpack = gets ? unpack_slab : unpack_owned,
                             .context = &slab};
    return transfer_rows(&transfer, direction, error);
}

bool factor_get_rows(const dist_factor *factor, range rows, double *values, parnmf_error *error) {
    return transfer_slab((slab_view){factor, values}, rows, LISTS_TO_SLABS, error);
}

bool factor_set_rows(dist_factor *factor, range rows, const double *values, parnmf_error *error) {
    return transfer_slab((slab_view){factor, (double *)values}, rows, SLABS_TO_LISTS, error);
}

bool factor_fill(dist_factor *factor, factor_source source, parnmf_error *error) {
    factor_clear(factor);
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, error);
    while (scan_next(&scan, error))
        factor_set_rows(factor, scan.rows, scan.values, error);
    return !failed(error);
}

static bool get_from_factor(void *factor, range rows, double *values, parnmf_error *error) {
    return factor_get_rows(factor, rows, values, error);
}

factor_source source_in_factor(MPI_Comm comm, int k, dist_factor *factor) {
    factor_source source = source_anywhere(comm, k, factor_length(factor), get_from_factor, factor);
    source.empty_rows = source.length - factor_axis(factor)->nonempty;
    return source;
}

static bool set_in_factor(void *factor, range rows, const double *values, parnmf_error *error) {
    return factor_set_rows(factor, rows, values, error);
}

factor_sink sink_in_factor(int k, dist_factor *factor) {
    return (factor_sink){k, factor_length(factor), set_in_factor, factor};
}
