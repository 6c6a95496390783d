#include "sparse/graphblas.h"

#include "base/memory.h"

#include <pthread.h>

bool graphblas_ok(GrB_Info info, parnmf_error *error) {
    if (info == GrB_OUT_OF_MEMORY)
        return fail(error, PARNMF_NO_MEMORY, "out of memory in GraphBLAS");
    return info >= GrB_SUCCESS ||
           fail(error, PARNMF_NUMERICAL_ERROR, "GraphBLAS failed with code %d", (int)info);
}

/* GrB_init fails harmlessly if the host has called it, and the settings are then the host's. Any
 * other failure shows in the next call. */
static void start_once(void) {
    if (GrB_init(GrB_NONBLOCKING) != GrB_SUCCESS)
        return;
#if GxB_IMPLEMENTATION_MAJOR >= 8
    GxB_Global_Option_set_INT32(GxB_JIT_C_CONTROL, GxB_JIT_OFF);
#endif
}

static bool limit_threads(graphblas_scope *scope, int threads, parnmf_error *error) {
#if GxB_IMPLEMENTATION_MAJOR >= 8
    GxB_Context context = NULL;
    bool made = graphblas_ok(GxB_Context_new(&context), error);
    scope->context = context;
    return made &&
           graphblas_ok(GxB_Context_set_INT32(context, GxB_CONTEXT_NTHREADS, threads), error) &&
           graphblas_ok(GxB_Context_engage(context), error);
#else
    return graphblas_ok(GxB_Desc_set(scope->plain, GxB_DESCRIPTOR_NTHREADS, threads), error) &&
           graphblas_ok(GxB_Desc_set(scope->masked_dot, GxB_DESCRIPTOR_NTHREADS, threads), error);
#endif
}

bool graphblas_begin(graphblas_scope *scope, int threads, parnmf_error *error) {
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_once);
    return graphblas_ok(GrB_Descriptor_new(&scope->plain), error) &&
           graphblas_ok(GrB_Descriptor_new(&scope->masked_dot), error) &&
           graphblas_ok(GrB_Descriptor_set(scope->masked_dot, GrB_MASK, GrB_STRUCTURE), error) &&
           graphblas_ok(GrB_Descriptor_set(scope->masked_dot, GrB_INP1, GrB_TRAN), error) &&
           limit_threads(scope, team_size(threads), error);
}

void graphblas_end(graphblas_scope *scope) {
    GrB_Descriptor_free(&scope->plain);
    GrB_Descriptor_free(&scope->masked_dot);
#if GxB_IMPLEMENTATION_MAJOR >= 8
    GxB_Context context = scope->context;
    if (context) {
        GxB_Context_disengage(context);
        GxB_Context_free(&context);
    }
#endif
}

/* Arrays are copied in and out, never handed over: a host may have given GraphBLAS its own malloc.
 */
bool graphblas_from_csr(const csr *matrix, range rows, GrB_Matrix *copy, parnmf_error *error) {
    int64_t first = matrix->offsets[rows.first], count = matrix->offsets[range_end(rows)] - first;
    SCOPED GrB_Index *offsets = allocate(rows.count + 1, sizeof *offsets, error);
    SCOPED GrB_Index *columns = allocate(count + 1, sizeof *columns, error);
    SCOPED double *values = allocate(count + 1, sizeof *values, error);
    if (!offsets || !columns || !values)
        return false;
    GrB_Index height = (GrB_Index)rows.count, entries = offsets[0] = 0;
    for (int64_t row = 0, p = first; row < rows.count; row++) {
        for (; p < matrix->offsets[rows.first + row + 1]; p++) {
            columns[entries] = (GrB_Index)csr_column(matrix, p);
            values[entries] = csr_value(matrix, p);
            entries += values[entries] != 0; /* a stored zero is no occurrence */
        }
        offsets[row + 1] = entries;
    }
    return graphblas_ok(GrB_Matrix_import_FP64(copy, GrB_FP64, height, (GrB_Index)matrix->cols,
                                               offsets, columns, values, height + 1, entries,
                                               entries, GrB_CSR_FORMAT),
                        error);
}

range graphblas_run_of_rows(const csr *matrix, int64_t first, int64_t entries) {
    const int64_t *ends = matrix->offsets + first + 1;
    int64_t fitting = lower_bound(ends, matrix->rows - first, matrix->offsets[first] + entries + 1);
    return (range){first, max64(fitting, 1)};
}
