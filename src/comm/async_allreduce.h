/* Running totals over ranks that each work at their own pace. A rank never waits for the others
 * until it leaves, so what it hears is a little old. */
#pragma once

#include <mpi.h>
#include <stdint.h>

typedef struct {
    int64_t done;   /* pieces of work */
    int64_t alarms; /* ranks that want all to stop */
    int64_t present;
} progress_totals;

/* It must not be moved between async_allreduce_begin and async_allreduce_end. */
typedef struct {
    MPI_Comm comm;
    MPI_Request request;
    progress_totals own;   /* set `done` and `alarms` at any time */
    progress_totals heard; /* the sums of the last complete round */
    progress_totals pending;
} async_allreduce;

/* Collective. */
void async_allreduce_begin(MPI_Comm comm, async_allreduce *call);

/* Local. Call it often. */
void async_allreduce_poll(async_allreduce *call);

/* Collective. Returns when all have left, with the final sums in `heard`. */
void async_allreduce_end(async_allreduce *call);
