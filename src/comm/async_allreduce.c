#include "comm/async_allreduce.h"

static void begin_round(async_allreduce *call) {
    call->pending = call->own;
    MPI_Iallreduce(MPI_IN_PLACE, &call->pending, sizeof(progress_totals) / sizeof(int64_t),
                   MPI_INT64_T, MPI_SUM, call->comm, &call->request);
}

void async_allreduce_begin(MPI_Comm comm, async_allreduce *call) {
    *call = (async_allreduce){.own.present = 1};
    MPI_Comm_dup(comm, &call->comm);
    begin_round(call);
}

void async_allreduce_poll(async_allreduce *call) {
    int complete = 0;
    MPI_Test(&call->request, &complete, MPI_STATUS_IGNORE);
    if (complete) {
        call->heard = call->pending;
        begin_round(call);
    }
}

void async_allreduce_end(async_allreduce *call) {
    call->own.present = 0;
    for (;;) {
        MPI_Wait(&call->request, MPI_STATUS_IGNORE);
        call->heard = call->pending;
        if (call->heard.present == 0)
            break;
        begin_round(call);
    }
    MPI_Comm_free(&call->comm);
}
