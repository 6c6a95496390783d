#include "dist/blas_threads.h"
#include "io/hdf5/h5.h"

#include <malloc.h>
#include <stdlib.h>

void parnmf_own_process(void) {
    blas_end_threads();
    /* A small fit reuses the reader's pages, since fresh ones would take a third of its time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    h5_start();
    /* From version 8, GraphBLAS would unpack source files under the home folder as it starts. */
    setenv("GRAPHBLAS_CACHE_PATH", "/dev/null", 0);
}
