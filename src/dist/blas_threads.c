#include "dist/blas_threads.h"

#include <omp.h>

/* OpenBLAS's, and NULL under another BLAS. */
__attribute__((weak, visibility("default"))) int openblas_get_num_threads(void);
__attribute__((weak, visibility("default"))) void openblas_set_num_threads(int threads);
__attribute__((weak, visibility("default"))) int blas_thread_shutdown_(void);

static void set_threads(int threads) {
    int own = omp_get_max_threads();
    if (openblas_set_num_threads)
        openblas_set_num_threads(threads);
    omp_set_num_threads(own); /* which an OpenBLAS built on OpenMP has just changed */
}

int blas_hold_threads(void) {
    int held = openblas_get_num_threads ? openblas_get_num_threads() : 1;
    set_threads(1);
    return held;
}

void blas_restore_threads(const int *held) {
    set_threads(*held);
}

void blas_end_threads(void) {
    set_threads(1);
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
}
