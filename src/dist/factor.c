/* A factor's rows as doubles: by global index for files, and one at a time for everything that is
 * not worth a kernel. */
#include "dist/workspace.h"

#include "base/memory.h"
#include "comm/collective.h"

#include <string.h>

int64_t factor_length(const dist_factor *factor) {
    return factor_axis(factor)->length;
}

void factor_store_row(const dist_factor *factor, int64_t place, const double *row, double scale) {
    const factor_workspace *workspace = factor->workspace;
    size_t used = (size_t)workspace->k * real_size(workspace->matrix->precision);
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

/* Who owns which rows of the ranges that the ranks ask for. */
typedef struct {
    int64_t *owned_offsets, *wanted_offsets; /* by rank */
    int32_t *places;                         /* of the owned rows that others want */
    int64_t *wanted;                         /* the global indices of this rank's range, by owner */
    char *owned_rows, *wanted_rows;
    int ranks;
} transfer;

static void transfer_free(transfer *t) {
    free(t->owned_offsets);
    free(t->wanted_offsets);
    free(t->places);
    free(t->wanted);
    free(t->owned_rows);
    free(t->wanted_rows);
}

static range owned_within(const axis *a, range rows) {
    int64_t first = lower_bound(a->owned_lines, a->owned, rows.first);
    return (range){first, lower_bound(a->owned_lines, a->owned, range_end(rows)) - first};
}

static bool transfer_plan(transfer *t, const dist_factor *factor, range rows, parnmf_error *error) {
    const axis *a = factor_axis(factor);
    MPI_Comm comm = factor->workspace->matrix->comm;
    if (rows.count != 0 &&
        (rows.first < 0 || rows.count < 0 || rows.first > a->length - rows.count))
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "%lld rows from row %lld on are not within the factor's %lld",
                       (long long)rows.count, (long long)rows.first, (long long)a->length);
    t->ranks = comm_size(comm);
    SCOPED range *ranges = allocate(t->ranks, sizeof *ranges, error);
    t->owned_offsets = allocate(t->ranks + 1, sizeof(int64_t), error);
    t->wanted_offsets = allocate(t->ranks + 1, sizeof(int64_t), error);
    if (!agree(comm, error))
        return false;
    MPI_Allgather(&rows, sizeof rows, MPI_BYTE, ranges, sizeof rows, MPI_BYTE, comm);
    for (int r = 0; r < t->ranks; r++)
        t->owned_offsets[r] = (ranges[r] = owned_within(a, ranges[r])).count;
    int64_t count = sizes_to_offsets(t->owned_offsets, t->ranks);
    SCOPED int64_t *lines = allocate(count, sizeof *lines, error);
    t->places = allocate(count, sizeof(int32_t), error);
    t->owned_rows = allocate(count, factor->workspace->row_bytes, error);
    t->wanted_rows = allocate(rows.count, factor->workspace->row_bytes, error);
    for (int64_t r = 0, n = 0; !failed(error) && r < t->ranks; r++)
        for (int64_t i = ranges[r].first; i < range_end(ranges[r]); i++, n++) {
            lines[n] = a->owned_lines[i];
            t->places[n] = a->owned_places[i];
        }
    t->wanted = all_to_allv(comm, lines, t->owned_offsets, t->wanted_offsets, sizeof *lines, error);
    return t->wanted != NULL;
}

bool factor_get_rows(const dist_factor *factor, range rows, double *values, parnmf_error *error) {
    SCOPED_BY(transfer_free) transfer t = {0};
    if (!transfer_plan(&t, factor, rows, error))
        return false;
    const factor_workspace *workspace = factor->workspace;
    size_t bytes = workspace->row_bytes;
#pragma omp parallel for num_threads(workspace->matrix->threads)
    for (int64_t i = 0; i < t.owned_offsets[t.ranks]; i++)
        memcpy(t.owned_rows + (size_t)i * bytes, factor_row(factor, t.places[i]), bytes);
    all_to_all(workspace->matrix->comm, t.owned_rows, t.owned_offsets, t.wanted_rows,
               t.wanted_offsets, bytes);
#pragma omp parallel for num_threads(workspace->matrix->threads)
    for (int64_t i = 0; i < rows.count; i++)
        workspace->kernels->widen(t.wanted_rows + (size_t)i * bytes, workspace->k, factor->unit,
                                  values + (t.wanted[i] - rows.first) * workspace->k);
    return true;
}

bool factor_set_rows(dist_factor *factor, range rows, const double *values, parnmf_error *error) {
    SCOPED_BY(transfer_free) transfer t = {0};
    if (!transfer_plan(&t, factor, rows, error))
        return false;
    const factor_workspace *workspace = factor->workspace;
    size_t bytes = workspace->row_bytes;
    dist_factor outgoing = {factor->workspace, factor->side, t.wanted_rows};
    for (int64_t i = 0; i < rows.count; i++)
        factor_store_row(&outgoing, i, values + (t.wanted[i] - rows.first) * workspace->k,
                         1 / factor->unit);
    all_to_all(workspace->matrix->comm, t.wanted_rows, t.wanted_offsets, t.owned_rows,
               t.owned_offsets, bytes);
    for (int64_t i = 0; i < t.owned_offsets[t.ranks]; i++)
        memcpy(factor_row(factor, t.places[i]), t.owned_rows + (size_t)i * bytes, bytes);
    return true;
}

static bool get_from_factor(void *factor, range rows, double *values, parnmf_error *error) {
    return factor_get_rows(factor, rows, values, error);
}

factor_source source_in_factor(MPI_Comm comm, int k, dist_factor *factor) {
    return source_anywhere(comm, k, factor_length(factor), get_from_factor, factor);
}
