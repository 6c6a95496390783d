#include "comm/collective.h"

#include "base/memory.h"
#include "base/transfer.h"

#include <string.h>

enum { ALL_TO_ALL_TAG = 1 };

int comm_rank(MPI_Comm comm) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

int comm_size(MPI_Comm comm) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

void comm_free(MPI_Comm *comm) {
    if (*comm != MPI_COMM_NULL)
        MPI_Comm_free(comm);
}

void share_failure(MPI_Comm comm, parnmf_error *error) {
    int ranks = comm_size(comm);
    int64_t first = all_reduce_int64(comm, failed(error) ? comm_rank(comm) : ranks, MPI_MIN);
    if (first < ranks)
        MPI_Bcast(error, sizeof *error, MPI_BYTE, (int)first, comm);
}

void all_reduce(MPI_Comm comm, void *values, int64_t count, MPI_Datatype type, MPI_Op operation) {
    int size = 0;
    MPI_Type_size(type, &size);
    int64_t limit = transfer_limit((size_t)size);
    for (int64_t done = 0; done < count; done += limit)
        MPI_Allreduce(MPI_IN_PLACE, (char *)values + done * size, (int)min64(limit, count - done),
                      type, operation, comm);
}

int64_t all_reduce_int64(MPI_Comm comm, int64_t value, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, operation, comm);
    return value;
}

double all_reduce_double(MPI_Comm comm, double value, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, comm);
    return value;
}

int64_t sum_below(MPI_Comm comm, int64_t value) {
    int64_t through_here = 0;
    MPI_Scan(&value, &through_here, 1, MPI_INT64_T, MPI_SUM, comm);
    return through_here - value;
}

void broadcast(MPI_Comm comm, int root, void *elements, int64_t count, size_t size) {
    int64_t bytes = count * (int64_t)size, limit = transfer_limit(size) * (int64_t)size;
    for (int64_t done = 0; done < bytes; done += limit)
        MPI_Bcast((char *)elements + done, (int)min64(limit, bytes - done), MPI_BYTE, root, comm);
}

void *all_gather(MPI_Comm comm, const void *elements, int64_t count, size_t size, int64_t *total,
                 parnmf_error *error) {
    int ranks = comm_size(comm);
    *total = all_reduce_int64(comm, count, MPI_SUM);
    SCOPED int64_t *offsets = allocate(ranks + 1, sizeof *offsets, error);
    char *all = allocate(*total, size, error);
    if (!agree(comm, error)) {
        free(all);
        return NULL;
    }
    MPI_Allgather(&count, 1, MPI_INT64_T, offsets, 1, MPI_INT64_T, comm);
    sizes_to_offsets(offsets, ranks);
    if (count > 0)
        memcpy(all + (size_t)offsets[comm_rank(comm)] * size, elements, (size_t)count * size);
    for (int r = 0; r < ranks; r++)
        broadcast(comm, r, all + (size_t)offsets[r] * size, offsets[r + 1] - offsets[r], size);
    return all;
}

/* Pairwise, in as many steps as there are ranks: it needs no memory, and so cannot fail. */
void all_to_all(MPI_Comm comm, const void *send, const int64_t *send_offsets, void *receive,
                const int64_t *receive_offsets, size_t size) {
    int rank = comm_rank(comm), ranks = comm_size(comm);
    int64_t width = (int64_t)size, limit = transfer_limit(size) * width;
    for (int step = 0; step < ranks; step++) {
        int to = (rank + step) % ranks, from = (rank + ranks - step) % ranks;
        int64_t sent = send_offsets[to] * width, send_end = send_offsets[to + 1] * width;
        int64_t got = receive_offsets[from] * width, get_end = receive_offsets[from + 1] * width;
        while (sent < send_end || got < get_end) {
            int out = (int)min64(limit, send_end - sent), in = (int)min64(limit, get_end - got);
            MPI_Sendrecv(out ? (const char *)send + sent : NULL, out, MPI_BYTE,
                         out ? to : MPI_PROC_NULL, ALL_TO_ALL_TAG,
                         in ? (char *)receive + got : NULL, in, MPI_BYTE, in ? from : MPI_PROC_NULL,
                         ALL_TO_ALL_TAG, comm, MPI_STATUS_IGNORE);
            sent += out;
            got += in;
        }
    }
}

void *all_to_allv(MPI_Comm comm, const void *send, const int64_t *send_offsets,
                  int64_t *receive_offsets, size_t size, parnmf_error *error) {
    if (!agree(comm, error))
        return NULL;
    int ranks = comm_size(comm);
    for (int r = 0; r < ranks; r++)
        receive_offsets[r] = send_offsets[r + 1] - send_offsets[r];
    MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT64_T, receive_offsets, 1, MPI_INT64_T, comm);
    void *received = allocate(sizes_to_offsets(receive_offsets, ranks), size, error);
    if (!agree(comm, error)) {
        free(received);
        return NULL;
    }
    all_to_all(comm, send, send_offsets, received, receive_offsets, size);
    return received;
}
