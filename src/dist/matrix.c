#include "dist/layout.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "dist/layout_statistics.h"
#include "dist/margins.h"
#include "dist/scatter.h"
#include "sparse/packing.h"

/* What exists only while X is being laid out. Pairs are indexed by parnmf_factor. */
typedef struct {
    layout_statistics statistics;
    partition deals[2];
    line_group groups[2];
    column_route *routes;
} blueprint;

static void blueprint_free(blueprint *plan) {
    layout_statistics_free(&plan->statistics);
    for (int side = 0; side < 2; side++) {
        partition_free(&plan->deals[side]);
        line_group_free(&plan->groups[side]);
    }
    free(plan->routes);
}

static bool list_group(const partition *deal, int index, line_group *group, parnmf_error *error) {
    group->members = partition_members(deal, index, &group->count, error);
    if (group->count > INT32_MAX)
        return fail(error, PARNMF_BAD_INPUT,
                    "a rank would index %lld rows or columns, and the limit is 2^31 - 1; use more "
                    "ranks",
                    (long long)group->count);
    group->touched = allocate_zeroed(group->count, sizeof(bool), error);
    group->labels = allocate(group->count, sizeof(int32_t), error);
    return !failed(error);
}

/* The commonest columns come first, so that their rows of H share cache lines and pages. */
static bool rank_columns(const layout_statistics *statistics, line_group *group,
                         parnmf_error *error) {
    group->priority = allocate(group->count, sizeof(uint8_t), error);
    for (int64_t i = 0; !failed(error) && i < group->count; i++) {
        const int64_t *offsets = statistics->column_offsets + group->members[i];
        group->priority[i] = (uint8_t)histogram_bin(offsets[1] - offsets[0]);
    }
    return !failed(error);
}

static bool route_columns(blueprint *plan, int64_t cols, int groups, parnmf_error *error) {
    plan->routes = allocate(cols, sizeof(column_route), error);
    SCOPED int32_t *filled = allocate_zeroed(groups, sizeof *filled, error);
    const partition *deal = &plan->deals[PARNMF_H];
    for (const index_run *run = deal->runs; !failed(error) && run < deal->runs + deal->count; run++)
        for (int64_t j = run->lines.first; j < range_end(run->lines); j++)
            plan->routes[j] = (column_route){(int32_t)run->group, filled[run->group]++};
    return !failed(error);
}

static bool draw_grid(dist_matrix *matrix, const row_block *block, blueprint *plan,
                      parnmf_error *error) {
    MPI_Comm comm = matrix->comm;
    if (matrix->grid_rows == 0) {
        grid_plan grid = best_grid(block, &plan->statistics);
        matrix->grid_rows = grid.rows;
        matrix->grid_cols = grid.cols;
    }
    int rank = comm_rank(comm), row = rank / matrix->grid_cols, column = rank % matrix->grid_cols;
    MPI_Comm_split(comm, row, column, &matrix->axes[PARNMF_W].comm);
    MPI_Comm_split(comm, column, row, &matrix->axes[PARNMF_H].comm);
    range rows = {block->first_row, block->local.rows};
    range columns = even_share(block->cols, comm_size(comm), rank);
    if (!partition_create(comm, rows, block->local.offsets, matrix->grid_rows,
                          &plan->deals[PARNMF_W], error) ||
        !partition_create(comm, columns, plan->statistics.column_offsets + columns.first,
                          matrix->grid_cols, &plan->deals[PARNMF_H], error))
        return false;
    if (list_group(&plan->deals[PARNMF_W], row, &plan->groups[PARNMF_W], error) &&
        list_group(&plan->deals[PARNMF_H], column, &plan->groups[PARNMF_H], error) &&
        rank_columns(&plan->statistics, &plan->groups[PARNMF_H], error))
        route_columns(plan, block->cols, matrix->grid_cols, error);
    return agree(comm, error);
}

static bool build_axis(dist_matrix *matrix, parnmf_factor side, const blueprint *plan,
                       parnmf_error *error) {
    return axis_build(&matrix->axes[side], matrix->comm, &plan->groups[side], matrix->precision,
                      error);
}

/* With one grid row, a rank owns all its columns whichever it touches. Their local indices are
 * then known beforehand, and the entries arrive with them. */
static bool label_columns_first(dist_matrix *matrix, const blueprint *plan, parnmf_error *error) {
    const line_group *group = &plan->groups[PARNMF_H];
    int64_t cols = matrix->axes[PARNMF_H].length;
    SCOPED int32_t *labels = allocate_zeroed(cols, sizeof *labels, error);
    if (!build_axis(matrix, PARNMF_H, plan, error))
        return false;
    for (int64_t i = 0; i < group->count; i++)
        labels[group->members[i]] = group->labels[i];
    all_reduce(matrix->comm, labels, cols, MPI_INT32_T, MPI_SUM);
    for (int64_t j = 0; j < cols; j++)
        plan->routes[j].index = labels[j];
    return true;
}

static bool label_columns_after(dist_matrix *matrix, const blueprint *plan, parnmf_error *error) {
    const packed_rows x = matrix->axes[PARNMF_W].x;
    const line_group *group = &plan->groups[PARNMF_H];
    bool *touched = group->touched;
    for (int64_t p = 0, end = x.offsets[x.rows]; p < end; p++)
        touched[packed_index(&x, p)] = true;
    if (!build_axis(matrix, PARNMF_H, plan, error))
        return false;
    packed_relabel(&x, group->labels, matrix->threads);
    return true;
}

static bool label_rows(dist_matrix *matrix, const blueprint *plan, parnmf_error *error) {
    axis *rows = &matrix->axes[PARNMF_W];
    const line_group *group = &plan->groups[PARNMF_W];
    for (int64_t i = 0; i < group->count; i++)
        group->touched[i] = packed_length(&rows->x, i) > 0;
    if (!build_axis(matrix, PARNMF_W, plan, error))
        return false;
    if (rows->peers > 1)
        packed_reorder(&rows->x, group->labels, rows->local, matrix->threads, error);
    return agree(matrix->comm, error);
}

static bool lay_out_rows(dist_matrix *matrix, row_block *block, bool consume, parnmf_error *error) {
    SCOPED_BY(blueprint_free) blueprint plan = {0};
    if (!layout_statistics_measure(block, matrix->threads, &plan.statistics, error) ||
        !draw_grid(matrix, block, &plan, error))
        return false;
    matrix->unit = plan.statistics.unit;
    bool one_row = matrix->grid_rows == 1;
    return (!one_row || label_columns_first(matrix, &plan, error)) &&
           scatter_entries(matrix, block, consume, &plan.deals[PARNMF_W], plan.routes, error) &&
           (one_row || label_columns_after(matrix, &plan, error)) &&
           label_rows(matrix, &plan, error);
}

static bool lay_out(dist_matrix *matrix, row_block *block, bool consume, parnmf_error *error) {
    if (!lay_out_rows(matrix, block, consume, error))
        return false;
    sum_values(matrix);
    axis *columns = &matrix->axes[PARNMF_H];
    packed_rows *by_row = &matrix->axes[PARNMF_W].x;
    if (packed_transpose(by_row, columns->local, matrix->threads, &columns->x, error)) {
        packed_add_dense(by_row, &columns->x, matrix->threads, error);
        packed_add_dense(&columns->x, by_row, matrix->threads, error);
    }
    return agree(matrix->comm, error);
}

dist_matrix *dist_matrix_create(row_block *block, bool consume, const parnmf_options *options,
                                parnmf_error *error) {
    double began = clock_seconds();
    if (block->entries == 0)
        record_failure(error, PARNMF_BAD_INPUT,
                       "the matrix (%lld x %lld) is all zeros: there is nothing to factorize",
                       (long long)block->rows, (long long)block->cols);
    dist_matrix *matrix = allocate(1, sizeof *matrix, error);
    if (!agree(block->comm, error)) {
        free(matrix);
        return NULL;
    }
    *matrix = (dist_matrix){
        .precision = options->precision,
        .threads = thread_share(block->comm, options->threads),
        .grid_rows = options->grid_rows,
        .grid_cols = options->grid_cols,
        .entries = block->entries,
        .axes = {{MPI_COMM_NULL, .length = block->rows}, {MPI_COMM_NULL, .length = block->cols}}};
    MPI_Comm_dup(block->comm, &matrix->comm);
    if (lay_out(matrix, block, consume, error))
        matrix->seconds = clock_seconds() - began;
    else
        dist_matrix_destroy(&matrix);
    return matrix;
}

bool dist_matrix_root(const dist_matrix *matrix, dist_matrix *root, parnmf_error *error) {
    *root = *matrix;
    for (int side = 0; side < 2; side++)
        packed_root(&matrix->axes[side].x, matrix->threads, &root->axes[side].x, error);
    if (!agree(matrix->comm, error))
        return false;
    sum_values(root);
    return true;
}

void dist_matrix_drop_entries(dist_matrix *matrix) {
    packed_free(&matrix->axes[PARNMF_W].x);
    packed_free(&matrix->axes[PARNMF_H].x);
}

void dist_matrix_destroy(dist_matrix **matrix) {
    if (!*matrix)
        return;
    axis_free(&(*matrix)->axes[PARNMF_W]);
    axis_free(&(*matrix)->axes[PARNMF_H]);
    comm_free(&(*matrix)->comm);
    release(matrix);
}
