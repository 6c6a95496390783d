#include "dist/double_copy.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "comm/collective.h"
#include "sparse/packing.h"

#include <sys/resource.h>

bool double_copy_fits(const dist_matrix *matrix, int k) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    double bytes = 1024.0 * (double)usage.ru_maxrss;
    for (const axis *a = matrix->axes; a < matrix->axes + 2; a++)
        bytes += (double)a->x.offsets[a->x.rows] * (double)entry_size(PARNMF_DOUBLE) +
                 (double)a->local * (double)(k + a->x.dense_cols) * (double)sizeof(double);
    SCOPED_BY(comm_free) MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(matrix->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    bool fits = all_reduce_double(node, bytes, MPI_SUM) <= node_memory_limit().bytes;
    return all_reduce_int64(matrix->comm, fits, MPI_MIN) != 0;
}

static void widen_rows(const packed_rows *x, int threads, packed_rows *wide, parnmf_error *error) {
    *wide = (packed_rows){0};
    if (!x->offsets || !packed_allocate_like(wide, PARNMF_DOUBLE, x->rows, x->offsets, error))
        return;
    const packed_rows from = *x, to = *wide;
#pragma omp parallel for num_threads(threads) firstprivate(from, to)
    for (int64_t p = 0; p < from.offsets[from.rows]; p++)
        packed_set(&to, p, packed_index(&from, p), packed_value(&from, p));
}

dist_matrix *double_copy_create(const dist_matrix *matrix, parnmf_error *error) {
    dist_matrix *copy = allocate(1, sizeof *copy, error);
    if (copy) {
        *copy = *matrix;
        copy->precision = PARNMF_DOUBLE;
    }
    for (int side = 0; copy && side < 2; side++) {
        widen_rows(&matrix->axes[side].x, matrix->threads, &copy->axes[side].x, error);
        widen_rows(&matrix->axes[side].inbox, matrix->threads, &copy->axes[side].inbox, error);
    }
    if (copy && !copy->streamed)
        dist_matrix_add_dense(copy, error);
    if (!agree(matrix->comm, error))
        double_copy_destroy(&copy);
    return copy;
}

void double_copy_destroy(dist_matrix **copy) {
    if (!*copy)
        return;
    dist_matrix_drop_entries(*copy);
    packed_free(&(*copy)->axes[PARNMF_W].inbox);
    packed_free(&(*copy)->axes[PARNMF_H].inbox);
    release(copy);
}
