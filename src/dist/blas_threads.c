#include "dist/blas_threads.h"

#include "base/memory.h"
#include "base/memory_limit.h"

#include <math.h>
#include <omp.h>
#include <sys/mman.h>

/* Each is NULL under another BLAS. */
#define IF_LINKED __attribute__((weak, visibility("default")))
IF_LINKED void openblas_set_num_threads(int threads);
IF_LINKED int blas_thread_shutdown_(void);
IF_LINKED void *blas_memory_alloc(int position);
IF_LINKED void blas_memory_free(void *buffer);
IF_LINKED void bli_thread_set_num_threads(int64_t threads);
IF_LINKED void MKL_Set_Num_Threads(int threads);
IF_LINKED int MKL_Set_Num_Threads_Local(int threads);

int blas_hold_threads(void) {
    return MKL_Set_Num_Threads_Local ? MKL_Set_Num_Threads_Local(1) : 0;
}

void blas_restore_threads(const int *held) {
    if (MKL_Set_Num_Threads_Local)
        MKL_Set_Num_Threads_Local(*held);
}

void blas_end_threads(void) {
    int own = omp_get_max_threads();
    if (MKL_Set_Num_Threads)
        MKL_Set_Num_Threads(1);
    if (bli_thread_set_num_threads)
        bli_thread_set_num_threads(1);
    if (openblas_set_num_threads)
        openblas_set_num_threads(1);
    if (blas_thread_shutdown_)
        blas_thread_shutdown_();
    omp_set_num_threads(own); /* which an OpenBLAS built on OpenMP has just changed */
}

static bool can_map(size_t bytes) {
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* OpenBLAS keeps a buffer that is freed, for its next caller. */
bool blas_reserve_buffers(int threads, parnmf_error *error) {
    enum { BUFFER_BYTES = 129 << 20 };
    if (!blas_memory_alloc || isinf(address_space_limit()))
        return true;
    SCOPED void **buffers = allocate(threads, sizeof *buffers, error);
    int held = 0;
    while (buffers && held < threads && can_map(BUFFER_BYTES))
        buffers[held++] = blas_memory_alloc(0);
    for (int i = 0; i < held; i++)
        blas_memory_free(buffers[i]);
    return held == threads ||
           fail(error, PARNMF_NO_MEMORY,
                "out of memory: OpenBLAS needs %.0f MB of address space, and too little is left of "
                "the %.0f MB that this process may map; see 'ulimit -v'",
                1e-6 * BUFFER_BYTES * threads, 1e-6 * address_space_limit());
}
