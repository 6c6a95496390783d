#include "comm/collective.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/cores.h"

#include <string.h>

enum { POINT_TO_POINT_TAG = 1, PEERS_AT_ONCE = 1024 };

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

/* A job of a few ranks may share its machine, so it must be able to wait without spinning. A larger
 * one gains more from the blocking call, which has MPI's best algorithms. */
static void reduce_in_place(MPI_Comm comm, void *values, int count, MPI_Datatype type,
                            MPI_Op operation) {
    enum { FEW_RANKS = 15 };
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm_size(comm) == 1 || comm_size(comm) > FEW_RANKS) {
        MPI_Allreduce(MPI_IN_PLACE, values, count, type, operation, comm);
        return;
    }
    MPI_Iallreduce(MPI_IN_PLACE, values, count, type, operation, comm, &request);
    wait_for_requests(1, &request);
}

void all_reduce(MPI_Comm comm, void *values, int64_t count, MPI_Datatype type, MPI_Op operation) {
    int size = 0;
    MPI_Type_size(type, &size);
    int64_t limit = transfer_limit((size_t)size);
    for (int64_t done = 0; done < count; done += limit)
        reduce_in_place(comm, (char *)values + done * size, (int)min64(limit, count - done), type,
                        operation);
}

int64_t all_reduce_int64(MPI_Comm comm, int64_t value, MPI_Op operation) {
    reduce_in_place(comm, &value, 1, MPI_INT64_T, operation);
    return value;
}

double all_reduce_double(MPI_Comm comm, double value, MPI_Op operation) {
    reduce_in_place(comm, &value, 1, MPI_DOUBLE, operation);
    return value;
}

/* By recursive doubling, since Open MPI's MPI_Scan passes through the ranks one after another. */
int64_t reduce_below(MPI_Comm comm, int64_t value, MPI_Op operation) {
    int rank = comm_rank(comm), ranks = comm_size(comm);
    int64_t result = 0;
    for (int distance = 1; distance < ranks; distance *= 2) {
        int above = rank + distance < ranks ? rank + distance : MPI_PROC_NULL;
        int below = rank >= distance ? rank - distance : MPI_PROC_NULL;
        int64_t received = 0;
        MPI_Sendrecv(&value, 1, MPI_INT64_T, above, POINT_TO_POINT_TAG, &received, 1, MPI_INT64_T,
                     below, POINT_TO_POINT_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Reduce_local(&received, &value, 1, MPI_INT64_T, operation);
        MPI_Reduce_local(&received, &result, 1, MPI_INT64_T, operation);
    }
    return result;
}

void broadcast(MPI_Comm comm, int root, void *elements, int64_t count, size_t size) {
    int64_t bytes = count * (int64_t)size, limit = transfer_limit(size) * (int64_t)size;
    for (int64_t done = 0; done < bytes; done += limit)
        MPI_Bcast((char *)elements + done, (int)min64(limit, bytes - done), MPI_BYTE, root, comm);
}

static int64_t clamp(int64_t value, int64_t most) {
    return max64(0, min64(value, most));
}

void *all_gather(MPI_Comm comm, const void *elements, int64_t count, size_t size, int64_t *total,
                 parnmf_error *error) {
    int ranks = comm_size(comm);
    *total = all_reduce_int64(comm, count, MPI_SUM);
    SCOPED int64_t *offsets = allocate(ranks + 1, sizeof *offsets, error);
    SCOPED int *counts = allocate(ranks, sizeof *counts, error);
    SCOPED int *starts = allocate(ranks, sizeof *starts, error);
    char *all = allocate(*total, size, error);
    if (!agree(comm, error)) {
        free(all);
        return NULL;
    }
    MPI_Allgather(&count, 1, MPI_INT64_T, offsets, 1, MPI_INT64_T, comm);
    sizes_to_offsets(offsets, ranks);
    if (count > 0)
        memcpy(all + (size_t)offsets[comm_rank(comm)] * size, elements, (size_t)count * size);
    int64_t width = (int64_t)size, limit = transfer_limit(size) * width;
    for (int64_t done = 0; done < *total * width; done += limit) {
        for (int r = 0; r < ranks; r++) {
            starts[r] = (int)clamp(offsets[r] * width - done, limit);
            counts[r] = (int)clamp(offsets[r + 1] * width - done, limit) - starts[r];
        }
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all + done, counts, starts, MPI_BYTE, comm);
    }
    return all;
}

/* A binomial tree to the first rank, and a broadcast from there. */
bool all_merge(MPI_Comm comm, void *elements, int64_t count, size_t size, merge_function merge,
               void *context, parnmf_error *error) {
    SCOPED char *other = allocate(count, size, error);
    if (!agree(comm, error))
        return false;
    int rank = comm_rank(comm), ranks = comm_size(comm);
    int64_t bytes = count * (int64_t)size, limit = transfer_limit(size) * (int64_t)size;
    for (int distance = 1; distance < ranks && rank % distance == 0; distance *= 2) {
        bool sends = rank & distance, receives = !sends && rank + distance < ranks;
        for (int64_t done = 0; done < bytes; done += limit) {
            int piece = (int)min64(limit, bytes - done);
            MPI_Sendrecv((char *)elements + done, piece, MPI_BYTE,
                         sends ? rank - distance : MPI_PROC_NULL, POINT_TO_POINT_TAG, other + done,
                         piece, MPI_BYTE, receives ? rank + distance : MPI_PROC_NULL,
                         POINT_TO_POINT_TAG, comm, MPI_STATUS_IGNORE);
        }
        if (receives)
            merge(context, other);
    }
    broadcast(comm, 0, elements, count, size);
    return true;
}

/* The bytes of the next piece of a message, of which `done` elements have travelled. */
static range next_piece(const int64_t *offsets, int peer, int64_t done, int64_t limit,
                        size_t size) {
    int64_t first = offsets[peer] + done;
    return (range){first * (int64_t)size, clamp(offsets[peer + 1] - first, limit) * (int64_t)size};
}

/* Only peers with something to exchange get a message. The requests are on the stack, so it cannot
 * fail. Each rank begins with its neighbours, so that no rank is everyone's first. */
void all_to_all(MPI_Comm comm, const void *send, const int64_t *send_offsets, void *receive,
                const int64_t *receive_offsets, size_t size) {
    int rank = comm_rank(comm), ranks = comm_size(comm);
    int64_t limit = transfer_limit(size);
    MPI_Request requests[2 * PEERS_AT_ONCE];
    for (int nearest = 0; nearest < ranks; nearest += PEERS_AT_ONCE)
        for (int64_t done = 0, pending = 1; pending > 0; done += limit) {
            pending = 0;
            for (int step = nearest; step < min64(ranks, nearest + PEERS_AT_ONCE); step++) {
                int to = (rank + step) % ranks, from = (rank + ranks - step) % ranks;
                range in = next_piece(receive_offsets, from, done, limit, size);
                range out = next_piece(send_offsets, to, done, limit, size);
                if (in.count > 0)
                    MPI_Irecv((char *)receive + in.first, (int)in.count, MPI_BYTE, from,
                              POINT_TO_POINT_TAG, comm, &requests[pending++]);
                if (out.count > 0)
                    MPI_Isend((const char *)send + out.first, (int)out.count, MPI_BYTE, to,
                              POINT_TO_POINT_TAG, comm, &requests[pending++]);
            }
            wait_for_requests((int)pending, requests);
        }
}

void *all_to_allv(MPI_Comm comm, const void *send, const int64_t *send_offsets,
                  int64_t *receive_offsets, size_t size, parnmf_error *error) {
    int ranks = comm_size(comm);
    SCOPED int64_t *counts = allocate(ranks, sizeof *counts, error);
    if (!agree(comm, error))
        return NULL;
    for (int r = 0; r < ranks; r++)
        counts[r] = send_offsets[r + 1] - send_offsets[r];
    /* Not in place, which Open MPI does in as many steps as there are ranks. */
    MPI_Alltoall(counts, 1, MPI_INT64_T, receive_offsets, 1, MPI_INT64_T, comm);
    void *received = allocate(sizes_to_offsets(receive_offsets, ranks), size, error);
    if (!agree(comm, error)) {
        free(received);
        return NULL;
    }
    all_to_all(comm, send, send_offsets, received, receive_offsets, size);
    return received;
}
