#include "comm/roll_call.h"

static void begin_round(roll_call *call) {
    call->pending = call->own;
    MPI_Iallreduce(MPI_IN_PLACE, &call->pending, sizeof(roll_answer) / sizeof(int64_t), MPI_INT64_T,
                   MPI_SUM, call->comm, &call->request);
}

void roll_call_join(MPI_Comm comm, roll_call *call) {
    *call = (roll_call){.own.present = 1};
    MPI_Comm_dup(comm, &call->comm);
    begin_round(call);
}

void roll_call_poll(roll_call *call) {
    int complete = 0;
    MPI_Test(&call->request, &complete, MPI_STATUS_IGNORE);
    if (complete) {
        call->heard = call->pending;
        begin_round(call);
    }
}

void roll_call_leave(roll_call *call) {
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
