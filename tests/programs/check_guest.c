/* A host that has set up GraphBLAS and OpenBLAS in its own way, and fits on two threads at once. */
#include "base/memory.h"
#include "sparse/columns.h"

#include <GraphBLAS.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 60, COLS = 40, K = 2, HOST_THREADS = 3, HEADER = 64 };

__attribute__((weak, visibility("default"))) int openblas_get_num_threads(void);
__attribute__((weak, visibility("default"))) void openblas_set_num_threads(int threads);

static atomic_int failures;

static void expect(bool holds, const char *what) {
    if (!holds && failures++ == 0)
        fprintf(stderr, "failed: %s\n", what);
}

/* Its blocks lie within malloc's, so a block that changes hands between the two is fatal. */
static void *host_malloc(size_t bytes) {
    char *block = calloc(1, HEADER + bytes);
    return block ? block + HEADER : NULL;
}

static void host_free(void *block) {
    free(block ? (char *)block - HEADER : NULL);
}

static void check_settings(void) {
    int threads = 0;
    GxB_Global_Option_get(GxB_GLOBAL_NTHREADS, &threads);
    expect(threads == HOST_THREADS, "GraphBLAS keeps the host's threads");
    expect(!openblas_get_num_threads || openblas_get_num_threads() == HOST_THREADS,
           "OpenBLAS keeps the host's threads");
}

static bool check_during_fit(const parnmf_progress *progress, void *context) {
    (void)progress, (void)context;
    check_settings();
    return true;
}

/* Two blocks of rank 1. */
static double x_at(int64_t row, int64_t column) {
    return row % K == column % K ? (double)((1 + row) * (1 + column)) : 0;
}

static void fill(csr *x) {
    int64_t entries = 0;
    for (int64_t row = 0; row < ROWS; row++) {
        for (int64_t column = row % K; column < COLS; column += K)
            csr_set(x, entries++, column, x_at(row, column));
        x->offsets[row + 1] = entries;
    }
}

static void check_fit(MPI_Comm comm, const csr *x) {
    parnmf_options options = parnmf_default_options();
    options.k = K;
    options.monitor = check_during_fit;
    parnmf_csr given = {.rows = ROWS,
                        .cols = COLS,
                        .offsets = x->offsets,
                        .columns32 = x->columns32,
                        .values64 = x->values64};
    parnmf_model *model = NULL;
    expect(parnmf_fit(comm, &given, &options, &model, NULL) == PARNMF_OK &&
               parnmf_model_summary(model)->relative_error < 1e-3,
           "a fit is exact");
    parnmf_model_destroy(model);
}

/* Reversing the columns takes a product in GraphBLAS. */
static void check_reversal(csr *x) {
    int64_t targets[COLS];
    for (int column = 0; column < COLS; column++)
        targets[column] = COLS - 1 - column;
    expect(columns_move(x, targets, COLS, 2, &(parnmf_error){0}) &&
               csr_entries(x) == ROWS * COLS / K,
           "the columns move");
    for (int64_t row = 0; row < ROWS; row++)
        for (int64_t p = x->offsets[row]; p < x->offsets[row + 1]; p++)
            expect(csr_value(x, p) == x_at(row, COLS - 1 - csr_column(x, p)) &&
                       (p == x->offsets[row] || csr_column(x, p - 1) < csr_column(x, p)),
                   "the moved rows are right, and sorted");
}

static void *work(void *comm) {
    omp_set_num_threads(HOST_THREADS);
    for (int repeat = 0; repeat < 5; repeat++) {
        SCOPED_BY(csr_free) csr x = {0};
        if (!csr_allocate(&x, ROWS, COLS, ROWS * COLS / K, PARNMF_DOUBLE, &(parnmf_error){0}))
            abort();
        fill(&x);
        check_fit(*(MPI_Comm *)comm, &x);
        check_reversal(&x);
    }
    expect(omp_get_max_threads() == HOST_THREADS, "OpenMP keeps the host's threads");
    return NULL;
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    GxB_init(GrB_BLOCKING, host_malloc, NULL, NULL, host_free);
    GxB_Global_Option_set(GxB_GLOBAL_NTHREADS, HOST_THREADS);
    GxB_Global_Option_set(GxB_FORMAT, GxB_BY_COL);
    if (openblas_set_num_threads)
        openblas_set_num_threads(HOST_THREADS);
    MPI_Comm comms[2];
    pthread_t threads[2];
    for (int t = 0; t < 2; t++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[t]);
        pthread_create(&threads[t], NULL, work, &comms[t]);
    }
    for (int t = 0; t < 2; t++)
        pthread_join(threads[t], NULL);
    check_settings();
    MPI_Finalize();
    return failures > 0;
}
