/* Times GraphBLAS and ScaLAPACK beside parnmf's own loops, on the work that either could do:
 *
 *     build/tests/bench_libraries MATRIX K           GraphBLAS, with the copy of X that it needs
 *     mpirun -np 2 build/tests/bench_libraries       ScaLAPACK, against LAPACK on every rank
 *
 * Each rank uses one thread. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "dist/cooccurrence.h"
#include "dist/inverse.h"
#include "io/input.h"
#include "sparse/columns.h"
#include "sparse/graphblas.h"

#include <math.h>
#include <stdio.h>

static parnmf_error error;
static graphblas_scope graphblas;
static csr x;
static dist_matrix *matrix;
static candidates found;
static int64_t *shuffle;
static int order;

static double least_milliseconds(void (*job)(void)) {
    double least = HUGE_VAL;
    for (int repeat = 0; repeat < 3; repeat++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double began = clock_seconds();
        job();
        least = fmin(least, all_reduce_double(MPI_COMM_WORLD, clock_seconds() - began, MPI_MAX));
    }
    return 1000 * least;
}

static void compare(const char *work, void (*with_library)(void), void (*without)(void)) {
    double library = least_milliseconds(with_library), own = least_milliseconds(without);
    if (comm_rank(MPI_COMM_WORLD) == 0)
        printf("| %s | %.3g | %.3g |\n", work, library, own);
}

/* X times `right`, which it frees. */
static GrB_Matrix times_x(GrB_Matrix right, int64_t cols) {
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix copy = NULL, owned = right;
    GrB_Matrix product = NULL;
    graphblas_from_csr(&x, (range){0, x.rows}, &copy, &error);
    GrB_Matrix_new(&product, GrB_FP64, (GrB_Index)x.rows, (GrB_Index)cols);
    GrB_mxm(product, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP64, copy, owned, graphblas.plain);
    return product;
}

static void gram_by_graphblas(void) {
    const axis *columns = &matrix->axes[PARNMF_H];
    GrB_Index count = (GrB_Index)found.count;
    GrB_Matrix s = NULL;
    GrB_Matrix_new(&s, GrB_FP64, (GrB_Index)x.cols, count);
    for (int64_t j = 0; j < columns->local; j++)
        if (found.members[j].candidate >= 0)
            GrB_Matrix_setElement_FP64(s, (double)found.members[j].weight,
                                       (GrB_Index)columns->global_index[j],
                                       (GrB_Index)found.members[j].candidate);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix xs = times_x(s, found.count), gram = NULL;
    GrB_Matrix_new(&gram, GrB_FP64, count, count);
    GrB_mxm(gram, NULL, NULL, GrB_PLUS_TIMES_SEMIRING_FP64, xs, xs, GrB_DESC_T0);
}

static void gram_by_loop(void) {
    free(candidates_gram(&found, matrix, 0, &error));
}

static void sums_by_graphblas(void) {
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix copy = NULL;
    SCOPED_BY(GrB_Vector_free) GrB_Vector sums = NULL;
    graphblas_from_csr(&x, (range){0, x.rows}, &copy, &error);
    GrB_Vector_new(&sums, GrB_FP64, (GrB_Index)x.cols);
    GrB_Matrix_reduce_Monoid(sums, NULL, NULL, GrB_PLUS_MONOID_FP64, copy, GrB_DESC_T0);
}

static void sums_by_loop(void) {
    SCOPED_BY(column_counts_free) column_counts counts = {0};
    column_counts_add(&counts, &x, &error);
}

static void reorder_by_graphblas(void) {
    GrB_Matrix permutation = NULL;
    GrB_Matrix_new(&permutation, GrB_FP64, (GrB_Index)x.cols, (GrB_Index)x.cols);
    for (int64_t j = 0; j < x.cols; j++)
        GrB_Matrix_setElement_FP64(permutation, 1, (GrB_Index)j, (GrB_Index)shuffle[j]);
    SCOPED_BY(GrB_Matrix_free) GrB_Matrix product = times_x(permutation, x.cols);
    GrB_Matrix_wait(product, GrB_MATERIALIZE); /* sorts the rows */
}

static void reorder_by_loop(void) {
    columns_move(&x, shuffle, x.cols, 1, &error);
}

static void time_graphblas(const char *path, int k) {
    dataset data = {0};
    if (!graphblas_begin(&graphblas, 1, &error) ||
        !input_read(MPI_COMM_SELF, 1, &(parnmf_input){1, &path}, &(input_options){0}, &data,
                    &error) ||
        !(matrix =
              dist_matrix_create(&data.block, false, &(parnmf_options){.threads = 1}, &error)) ||
        !candidates_find(&found, matrix, k, 0, &error))
        return;
    GxB_Global_Option_set(GxB_GLOBAL_NTHREADS, 1);
    x = data.block.local;
    if (found.side == PARNMF_H)
        compare("the candidates' Gram matrix", gram_by_graphblas, gram_by_loop);
    compare("column sums", sums_by_graphblas, sums_by_loop);
    shuffle = allocate(x.cols, sizeof *shuffle, &error);
    for (int64_t j = 0; shuffle && j < x.cols; j++) { /* an inside-out shuffle */
        int64_t other = (int64_t)(random_key(0, j) % (uint64_t)(j + 1));
        shuffle[j] = other == j ? j : shuffle[other];
        shuffle[other] = j;
    }
    if (shuffle)
        compare("columns into another order", reorder_by_graphblas, reorder_by_loop);
}

static void invert_on(MPI_Comm comm) {
    SCOPED double *gram = allocate((int64_t)order * order, sizeof *gram, &error);
    for (int i = 0; gram && i < order * order; i++)
        gram[i] = 1 + (i % (order + 1) == 0);
    if (agree(MPI_COMM_WORLD, &error))
        invert_gram(comm, order, gram, &error);
}

static void invert_by_scalapack(void) {
    invert_on(MPI_COMM_WORLD);
}

static void invert_by_lapack(void) {
    invert_on(MPI_COMM_SELF);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (comm_rank(MPI_COMM_WORLD) == 0)
        printf("| work | ms with the library | without |\n| --- | --- | --- |\n");
    if (argc == 3)
        time_graphblas(argv[1], (int)strtol(argv[2], NULL, 10));
    for (order = 1024; argc != 3 && order <= 2048; order *= 2) {
        SCOPED char *work = format_text(&error, "the inverse of order %d", order);
        compare(work, invert_by_scalapack, invert_by_lapack);
    }
    if (failed(&error))
        fprintf(stderr, "%s\n", error.message);
    MPI_Finalize();
    return failed(&error);
}
