/* Running totals over ranks that each work at their own pace. A rank never waits for the others
 * until it leaves, so what it hears is a little old. */
#pragma once

#include <mpi.h>
#include <stdint.h>

typedef struct {
    int64_t done;   /* pieces of work */
    int64_t alarms; /* ranks that want all to stop */
    int64_t present;
} roll_answer;

/* It must not be moved between roll_call_join and roll_call_leave. */
typedef struct {
    MPI_Comm comm;
    MPI_Request request;
    roll_answer own;   /* set `done` and `alarms` at any time */
    roll_answer heard; /* the sums of the last complete round */
    roll_answer pending;
} roll_call;

/* Collective. */
void roll_call_join(MPI_Comm comm, roll_call *call);

/* Local. Call it often. */
void roll_call_poll(roll_call *call);

/* Collective. Returns when all have left, with the final sums in `heard`. */
void roll_call_leave(roll_call *call);
