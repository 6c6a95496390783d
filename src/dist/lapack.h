/* The BLAS, LAPACK and ScaLAPACK routines in use, which not every system declares in a header.
 * Matrices go by columns. The trailing sizes are the lengths of Fortran's strings. */
#pragma once

#include <mpi.h>
#include <stddef.h>

void sgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const float *alpha, const float *a, const int *lda, const float *b,
            const int *ldb, const float *beta, float *c, const int *ldc, size_t, size_t);
void dgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const double *alpha, const double *a, const int *lda, const double *b,
            const int *ldb, const double *beta, double *c, const int *ldc, size_t, size_t);
void dgemv_(const char *transpose, const int *m, const int *n, const double *alpha, const double *a,
            const int *lda, const double *x, const int *x_step, const double *beta, double *y,
            const int *y_step, size_t);
void dsyrk_(const char *triangle, const char *transpose, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *beta, double *c,
            const int *ldc, size_t, size_t);
double dnrm2_(const int *n, const double *x, const int *step);
void dpotrf_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dpotrs_(const char *triangle, const int *n, const int *right_sides, const double *a,
             const int *lda, double *b, const int *ldb, int *info, size_t);
void dpotri_(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t);
void dsyevd_(const char *job, const char *triangle, const int *n, double *a, const int *lda,
             double *values, double *work, const int *lwork, int *iwork, const int *liwork,
             int *info, size_t, size_t);
void dgesvd_(const char *job_u, const char *job_vt, const int *m, const int *n, double *a,
             const int *lda, double *sigma, double *u, const int *ldu, double *vt, const int *ldvt,
             double *work, const int *lwork, int *info, size_t, size_t);

int Csys2blacs_handle(MPI_Comm comm);
void Cfree_blacs_system_handle(int handle);
void Cblacs_gridinit(int *context, const char *order, int rows, int cols);
void Cblacs_gridexit(int context);
int numroc_(const int *n, const int *block, const int *position, const int *first,
            const int *ranks);
void pdpotrf_(const char *triangle, const int *n, double *a, const int *ia, const int *ja,
              const int *descriptor, int *info, size_t);
void pdpotri_(const char *triangle, const int *n, double *a, const int *ia, const int *ja,
              const int *descriptor, int *info, size_t);
void pdgeqrf_(const int *m, const int *n, double *a, const int *ia, const int *ja,
              const int *descriptor, double *tau, double *work, const int *lwork, int *info);
void pdorgqr_(const int *m, const int *n, const int *k, double *a, const int *ia, const int *ja,
              const int *descriptor, const double *tau, double *work, const int *lwork, int *info);

/* The ranks of a communicator, row by row, as ScaLAPACK's process grid. */
typedef struct {
    int handle, context;
} blacs_grid;

static inline blacs_grid blacs_grid_open(MPI_Comm comm, int rows, int cols) {
    int handle = Csys2blacs_handle(comm), context = handle;
    Cblacs_gridinit(&context, "Row", rows, cols);
    return (blacs_grid){handle, context};
}

static inline void blacs_grid_close(const blacs_grid *grid) {
    Cblacs_gridexit(grid->context);
    Cfree_blacs_system_handle(grid->handle);
}
