#include "comm/exchange.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/cores.h"

enum { EXCHANGE_TAG = 2 };

bool exchange_create(exchange *e, size_t used_bytes, size_t row_bytes, int peers, int64_t rows,
                     parnmf_error *error) {
    *e = (exchange){.row_bytes = row_bytes, .limit = transfer_limit(row_bytes)};
    e->requests = allocate(2 * (int64_t)peers + rows / e->limit, sizeof(MPI_Request), error);
    if (!e->requests)
        return false;
    MPI_Datatype used = MPI_DATATYPE_NULL;
    MPI_Type_contiguous((int)used_bytes, MPI_BYTE, &used);
    MPI_Type_create_resized(used, 0, (MPI_Aint)row_bytes, &e->row);
    MPI_Type_commit(&e->row);
    MPI_Type_free(&used);
    return true;
}

void exchange_destroy(exchange *e) {
    if (e->requests)
        MPI_Type_free(&e->row);
    release(&e->requests);
}

void exchange_send(exchange *e, MPI_Comm comm, int peer, const void *rows, int64_t count) {
    for (int64_t done = 0; done < count; done += e->limit)
        MPI_Isend((const char *)rows + (size_t)done * e->row_bytes,
                  (int)min64(e->limit, count - done), e->row, peer, EXCHANGE_TAG, comm,
                  &e->requests[e->pending++]);
}

void exchange_receive(exchange *e, MPI_Comm comm, int peer, void *rows, int64_t count) {
    for (int64_t done = 0; done < count; done += e->limit)
        MPI_Irecv((char *)rows + (size_t)done * e->row_bytes, (int)min64(e->limit, count - done),
                  e->row, peer, EXCHANGE_TAG, comm, &e->requests[e->pending++]);
}

void exchange_wait(exchange *e) {
    wait_for_requests(e->pending, e->requests);
    e->pending = 0;
}
