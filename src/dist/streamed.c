#include "dist/streamed.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "dist/layout.h"
#include "sparse/packing.h"

static void list_columns(const dist_matrix *matrix, const row_survey *survey, axis_members *columns,
                         parnmf_error *error) {
    const axis *a = &matrix->axes[PARNMF_H];
    columns->indices = allocate(a->nonempty, sizeof *columns->indices, error);
    columns->touched = allocate(a->nonempty, sizeof *columns->touched, error);
    for (int64_t j = 0; j < a->length && !failed(error); j++)
        if (matrix->all_columns || survey->masses[j] > 0) {
            columns->touched[columns->count] = survey->touched[j];
            columns->indices[columns->count++] = j;
        }
}

static bool build_axis(dist_matrix *matrix, parnmf_factor side, axis_members *members,
                       parnmf_error *error) {
    axis *a = &matrix->axes[side];
    MPI_Comm_dup(side == PARNMF_H ? matrix->comm : MPI_COMM_SELF, &a->comm);
    a->peers = comm_size(a->comm);
    if (!agree(matrix->comm, error) ||
        !axis_build(a, matrix->comm, members, matrix->precision, error))
        return false;
    if (packed_begin(&a->x, matrix->precision, a->local, error))
        packed_allocate_entries(&a->x, error);
    return agree(matrix->comm, error);
}

dist_matrix *dist_matrix_stream(const row_block *block, const row_survey *survey, bool all_columns,
                                const parnmf_options *options, parnmf_error *error) {
    dist_matrix *matrix = dist_matrix_begin(block, options, error);
    if (!matrix)
        return NULL;
    matrix->streamed = block;
    matrix->all_columns |= all_columns;
    matrix->grid_rows = comm_size(block->comm);
    matrix->grid_cols = 1;
    matrix->unit = survey->unit;
    matrix->sum = survey->sum;
    matrix->squares = survey->squares;
    matrix->divergence = survey->divergence;
    matrix->axes[PARNMF_W].nonempty = survey->filled_rows;
    matrix->axes[PARNMF_H].nonempty = matrix->all_columns ? block->cols : survey->filled_columns;
    SCOPED_BY(axis_members_free) axis_members rows = {0}, columns = {0};
    list_columns(matrix, survey, &columns, error);
    if (!build_axis(matrix, PARNMF_H, &columns, error) ||
        !build_axis(matrix, PARNMF_W, &rows, error))
        dist_matrix_destroy(&matrix);
    return matrix;
}
