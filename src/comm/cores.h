#pragma once

#include <mpi.h>

/* Collective. The threads that this rank may run: `wanted`, or OpenMP's default if that is 0, but
 * never more than its share of the cores that it is allowed on and of its cgroup's CPU quota, or
 * than its address space has room for. */
int thread_share(MPI_Comm comm, int wanted);

/* MPI_Waitall, except that it sleeps where spinning would keep others from the core. */
void wait_for_requests(int count, MPI_Request *requests);
