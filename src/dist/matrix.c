#include "dist/layout.h"

#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "dist/layout_statistics.h"
#include "dist/margins.h"
#include "dist/scatter.h"
#include "sparse/packing.h"
#include "sparse/unknown.h"

static void split_grid(dist_matrix *matrix, const row_block *block,
                       const layout_statistics *statistics) {
    if (matrix->grid_rows == 0) {
        grid_plan grid = best_grid(block, statistics);
        matrix->grid_rows = grid.rows;
        matrix->grid_cols = grid.cols;
    }
    int rank = comm_rank(matrix->comm);
    int row = rank / matrix->grid_cols, column = rank % matrix->grid_cols;
    MPI_Comm_split(matrix->comm, row, column, &matrix->axes[PARNMF_W].comm);
    MPI_Comm_split(matrix->comm, column, row, &matrix->axes[PARNMF_H].comm);
}

/* Within a grid column, the columns are sorted by this key: the commonest come first, so that their
 * rows of H share cache lines and pages. */
static int64_t sort_key(const nonempty_list *columns, int64_t j) {
    return HISTOGRAM_BINS - 1 - histogram_bin(columns->offsets[j + 1] - columns->offsets[j]);
}

static bool check_count(int64_t count, int bits, parnmf_error *error) {
    return count >> bits == 0 ||
           fail(error, PARNMF_BAD_INPUT,
                "a rank would index %lld rows or columns, and the limit is 2^%d - 1; use more "
                "ranks, or another grid",
                (long long)count, bits);
}

/* Fills the routes of all nonempty columns, and lists those of this rank's grid column. Every rank
 * finds the same routes on its own, by a counting sort of each grid column. */
static bool route_columns(const dist_matrix *matrix, const nonempty_list *columns,
                          column_routes routes, axis_members *own, parnmf_error *error) {
    enum { KEYS = HISTOGRAM_BINS + 1 };
    int groups = matrix->grid_cols, own_group = comm_rank(matrix->comm) % groups;
    SCOPED_BY(partition_free) partition p = {0};
    SCOPED int64_t *cursors = allocate_zeroed(groups, KEYS * sizeof *cursors, error);
    if (!partition_create(MPI_COMM_SELF, columns, groups, &p, error))
        return false;
    for (const index_run *run = p.runs; run < p.runs + p.count; run++)
        for (int64_t j = run->span.first; j < range_end(run->span); j++)
            cursors[(int64_t)run->group * KEYS + sort_key(columns, j)]++;
    for (int64_t group = 0; group < groups; group++)
        check_count(sizes_to_offsets(cursors + group * KEYS, HISTOGRAM_BINS),
                    (int)min64(31, 32 - routes.group_bits), error);
    own->count = cursors[(int64_t)own_group * KEYS + HISTOGRAM_BINS];
    own->indices = allocate(own->count, sizeof(int64_t), error);
    int32_t *next = own->ascending = allocate(own->count, sizeof(int32_t), error);
    for (const index_run *run = p.runs; !failed(error) && run < p.runs + p.count; run++)
        for (int64_t j = run->span.first; j < range_end(run->span); j++) {
            int64_t index = cursors[(int64_t)run->group * KEYS + sort_key(columns, j)]++;
            routes.by_column[columns->indices[j]] =
                (uint32_t)(index << routes.group_bits | run->group);
            if (run->group == own_group)
                own->indices[ *next++ = (int32_t)index] = columns->indices[j];
        }
    return !failed(error);
}

/* Moves the entries to the grid, and lists the rows and the columns that they are indexed by. */
static bool distribute(dist_matrix *matrix, row_block *block, bool consume, axis_members *rows,
                       axis_members *columns, parnmf_error *error) {
    SCOPED_BY(layout_statistics_free)
    layout_statistics statistics = {.all_columns = matrix->all_columns || matrix->missing};
    if (!layout_statistics_measure(block, matrix->threads, &statistics, error))
        return false;
    matrix->unit = statistics.unit;
    matrix->axes[PARNMF_W].nonempty =
        all_reduce_int64(matrix->comm, statistics.rows.count, MPI_SUM);
    matrix->axes[PARNMF_H].nonempty = statistics.columns.count;
    split_grid(matrix, block, &statistics);
    column_routes routes = {statistics.by_column}; /* they take the place of the counts */
    while (1 << routes.group_bits < matrix->grid_cols)
        routes.group_bits++;
    route_columns(matrix, &statistics.columns, routes, columns, error);
    rows->indices = scatter_entries(matrix, block, consume, &statistics.rows, routes, error);
    rows->count = matrix->axes[PARNMF_W].x.rows;
    check_count(rows->count, 31, error);
    return agree(matrix->comm, error);
}

/* Finds the owners, and gives the entries the local indices that follow from them. */
static bool build_axis(dist_matrix *matrix, parnmf_factor side, axis_members *members,
                       parnmf_error *error) {
    axis *a = &matrix->axes[side];
    packed_rows *x = &matrix->axes[PARNMF_W].x;
    a->peers = comm_size(a->comm);
    if (a->peers > 1 && (members->touched = allocate_zeroed(members->count, 1, error))) {
        for (int64_t i = 0; side == PARNMF_W && i < x->rows; i++)
            members->touched[i] = packed_length(x, i) > 0;
        for (int64_t p = 0; side == PARNMF_H && p < x->offsets[x->rows]; p++)
            members->touched[packed_index(x, p)] = true;
    }
    if (!axis_build(a, matrix->comm, members, matrix->precision, error))
        return false;
    if (members->labels && side == PARNMF_H)
        packed_relabel(x, members->labels, matrix->threads);
    else if (members->labels)
        packed_reorder(x, members->labels, a->local, matrix->threads, error);
    return agree(matrix->comm, error);
}

static bool lay_out_rows(dist_matrix *matrix, row_block *block, bool consume, parnmf_error *error) {
    SCOPED_BY(axis_members_free) axis_members rows = {0}, columns = {0};
    return distribute(matrix, block, consume, &rows, &columns, error) &&
           build_axis(matrix, PARNMF_H, &columns, error) &&
           build_axis(matrix, PARNMF_W, &rows, error);
}

/* Newton steps, which unknown cells need, have no dense kernel. */
void dist_matrix_add_dense(dist_matrix *matrix, parnmf_error *error) {
    for (int side = 0; side < 2 && !matrix->missing && !failed(error); side++)
        packed_add_dense(&matrix->axes[side].x, &matrix->axes[1 - side].x, matrix->threads, error);
}

static bool lay_out(dist_matrix *matrix, row_block *block, bool consume, parnmf_error *error) {
    if (!lay_out_rows(matrix, block, consume, error))
        return false;
    sum_values(matrix);
    if (matrix->sum == 0)
        return fail(error, PARNMF_BAD_INPUT,
                    "the matrix has no known value above zero: there is nothing to factorize");
    axis *columns = &matrix->axes[PARNMF_H];
    packed_transpose(&matrix->axes[PARNMF_W].x, columns->local, matrix->threads, &columns->x,
                     error);
    dist_matrix_add_dense(matrix, error);
    return agree(matrix->comm, error);
}

dist_matrix *dist_matrix_begin(const row_block *block, const parnmf_options *options,
                               parnmf_error *error) {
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
        .all_columns = needs_all_columns(options),
        .missing = block->local.missing,
        .known_cells = count_known(block),
        .entries = block->entries,
        .axes = {{MPI_COMM_NULL, .length = block->rows}, {MPI_COMM_NULL, .length = block->cols}}};
    MPI_Comm_dup(block->comm, &matrix->comm);
    return matrix;
}

dist_matrix *dist_matrix_create(row_block *block, bool consume, const parnmf_options *options,
                                parnmf_error *error) {
    double began = clock_seconds();
    dist_matrix *matrix = dist_matrix_begin(block, options, error);
    if (matrix && lay_out(matrix, block, consume, error))
        matrix->seconds = clock_seconds() - began;
    else
        dist_matrix_destroy(&matrix);
    return matrix;
}

bool dist_matrix_root(const dist_matrix *matrix, dist_matrix *root, parnmf_error *error) {
    *root = *matrix;
    for (int side = 0; side < 2; side++)
        packed_root(&matrix->axes[side].x, matrix->threads, &root->axes[side].x, error);
    dist_matrix_add_dense(root, error);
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
