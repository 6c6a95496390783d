#include "comm/cores.h"

#include "base/clock.h"
#include "base/integers.h"
#include "base/memory_limit.h"
#include "base/system_files.h"
#include "comm/collective.h"

#include <math.h>
#include <omp.h>
#include <sched.h>

/* With OMP_PROC_BIND the calling thread is pinned to one place, so ask OpenMP for the rest. */
static void allowed_cores(cpu_set_t *allowed) {
    CPU_ZERO(allowed);
    sched_getaffinity(0, sizeof *allowed, allowed);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cores[CPU_SETSIZE];
        int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE)
            continue;
        omp_get_place_proc_ids(place, cores);
        for (int i = 0; i < count; i++)
            CPU_SET((size_t)cores[i], allowed);
    }
}

/* A thread maps about 200 MB, for its stack, its heap and BLAS. Under `ulimit -v`, three quarters
 * of the address space are kept for the data. */
static double threads_that_fit(void) {
    return address_space_limit() / 4 / 200e6;
}

int thread_share(MPI_Comm comm, int wanted) {
    cpu_set_t allowed;
    allowed_cores(&allowed);
    int claimants[CPU_SETSIZE];
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        claimants[core] = CPU_ISSET(core, &allowed) != 0;

    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(MPI_IN_PLACE, claimants, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    double quota = round(cgroup_cpu_limit() / comm_size(node));
    comm_free(&node);

    double share = 1e-9; /* so that three thirds make a whole */
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &allowed))
            share += 1.0 / claimants[core];
    double most = fmin(fmin(share, quota), threads_that_fit());
    return (int)max64(1, min64((int64_t)most, wanted > 0 ? wanted : omp_get_max_threads()));
}

/* It sleeps rather than yields, since a yield gives a busy neighbour the rest of a time slice. */
void wait_for_requests(int count, MPI_Request *requests) {
    const double longest_spin = 100e-6;
    double began = clock_seconds();
    for (int i = 0; i < count; i++) {
        int done = 0;
        while (!done && core_is_shared()) {
            MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
            if (!done && clock_seconds() - began > longest_spin)
                nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
        }
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
}
