#include "sparse/graphblas.h"

#include "base/memory.h"

bool graphblas_ok(GrB_Info info, parnmf_error *error) {
    if (info == GrB_OUT_OF_MEMORY)
        return fail(error, PARNMF_NO_MEMORY, "out of memory in GraphBLAS");
    return info >= GrB_SUCCESS ||
           fail(error, PARNMF_NUMERICAL_ERROR, "GraphBLAS failed with code %d", (int)info);
}

bool graphblas_start(int threads, parnmf_error *error) {
#if GxB_IMPLEMENTATION_MAJOR >= 8
    /* Starting unpacks the JIT's sources under the home folder, before any option can be set. */
    setenv("GRAPHBLAS_CACHE_PATH", "/dev/null", 0);
#endif
    GrB_Info started = GrB_init(GrB_NONBLOCKING);
    bool running_already = started == GrB_INVALID_VALUE;
    if (!running_already && !graphblas_ok(started, error))
        return false;
#if GxB_IMPLEMENTATION_MAJOR >= 8
    GxB_Global_Option_set_INT32(GxB_JIT_C_CONTROL, GxB_JIT_OFF);
#endif
    return graphblas_ok(GxB_Global_Option_set(GxB_GLOBAL_NTHREADS, threads), error);
}

/* GraphBLAS adopts these arrays and frees them with free(). */
bool graphblas_from_csr(const csr *matrix, range rows, GrB_Matrix *copy, parnmf_error *error) {
    int64_t first = matrix->offsets[rows.first], count = matrix->offsets[range_end(rows)] - first;
    SCOPED GrB_Index *offsets = allocate(rows.count + 1, sizeof *offsets, error);
    SCOPED GrB_Index *columns = allocate(count + 1, sizeof *columns, error);
    SCOPED double *values = allocate(count + 1, sizeof *values, error);
    if (!offsets || !columns || !values)
        return false;
    for (int64_t row = 0; row <= rows.count; row++)
        offsets[row] = (GrB_Index)(matrix->offsets[rows.first + row] - first);
    for (int64_t p = 0; p < count; p++) {
        columns[p] = (GrB_Index)csr_column(matrix, first + p);
        values[p] = csr_value(matrix, first + p);
    }
    GrB_Index height = (GrB_Index)rows.count, bytes = (GrB_Index)(count + 1) * sizeof *values;
    return graphblas_ok(GrB_Matrix_new(copy, GrB_FP64, height, (GrB_Index)matrix->cols), error) &&
           graphblas_ok(GxB_Matrix_pack_CSR(*copy, &offsets, &columns, (void **)&values,
                                            (height + 1) * sizeof *offsets, bytes, bytes, false,
                                            false, NULL),
                        error);
}

bool graphblas_to_csr(GrB_Matrix matrix, csr *moved, parnmf_error *error) {
    GrB_Index rows = 0, cols = 0, sizes[3];
    GrB_Matrix_nrows(&rows, matrix);
    GrB_Matrix_ncols(&cols, matrix);
    SCOPED GrB_Index *offsets = NULL, *columns = NULL;
    SCOPED double *values = NULL;
    /* The two NULLs ask for a value for every entry, and for sorted rows. */
    if (!graphblas_ok(GxB_Matrix_unpack_CSR(matrix, &offsets, &columns, (void **)&values, &sizes[0],
                                            &sizes[1], &sizes[2], NULL, NULL, NULL),
                      error) ||
        !csr_allocate(moved, (int64_t)rows, (int64_t)cols, (int64_t)offsets[rows], PARNMF_DOUBLE,
                      error))
        return false;
    for (int64_t row = 0; row <= moved->rows; row++)
        moved->offsets[row] = (int64_t)offsets[row];
    for (int64_t p = 0, count = csr_entries(moved); p < count; p++)
        csr_set(moved, p, (int64_t)columns[p], values[p]);
    return true;
}

range graphblas_run_of_rows(const csr *matrix, int64_t first, int64_t entries) {
    const int64_t *ends = matrix->offsets + first + 1;
    int64_t fitting = lower_bound(ends, matrix->rows - first, matrix->offsets[first] + entries + 1);
    return (range){first, max64(fitting, 1)};
}
