#include "workflow/process.h"

#include "dist/blas_threads.h"
#include "io/hdf5/h5.h"

#include <stdlib.h>

void parnmf_own_process(void) {
    blas_end_threads();
    h5_start();
    /* From version 8, GraphBLAS unpacks its compiler's sources under the home folder as it starts.
     */
    setenv("GRAPHBLAS_CACHE_PATH", "/dev/null", 0);
}
