/* Collective operations with 64-bit counts, and agreement on failure.
 *
 * The rule for failures: do what can fail locally, then agree. Never return, or enter another
 * collective, between a local failure and the agreement. */
#pragma once

#include "base/error.h"

#include <stddef.h>

int comm_rank(MPI_Comm comm);
int comm_size(MPI_Comm comm);

/* Frees a communicator unless it is MPI_COMM_NULL. */
void comm_free(MPI_Comm *comm);

/* Gives every rank the failure of the lowest rank that has one. */
void share_failure(MPI_Comm comm, parnmf_error *error);

/* True on all ranks if none has failed. */
static inline bool agree(MPI_Comm comm, parnmf_error *error) {
    bool fine_here = !failed(error);
    share_failure(comm, error);
    return fine_here && !failed(error);
}

/* In place. */
void all_reduce(MPI_Comm comm, void *values, int64_t count, MPI_Datatype type, MPI_Op operation);
int64_t all_reduce_int64(MPI_Comm comm, int64_t value, MPI_Op operation);
double all_reduce_double(MPI_Comm comm, double value, MPI_Op operation);

/* The MPI_SUM, or the MPI_MAX, of zero and the lower ranks' values. */
int64_t reduce_below(MPI_Comm comm, int64_t value, MPI_Op operation);

static inline int64_t sum_below(MPI_Comm comm, int64_t value) {
    return reduce_below(comm, value, MPI_SUM);
}

void broadcast(MPI_Comm comm, int root, void *elements, int64_t count, size_t size);

/* Every rank's elements, in rank order, in a new array of *total; NULL on all ranks on failure. */
void *all_gather(MPI_Comm comm, const void *elements, int64_t count, size_t size, int64_t *total,
                 parnmf_error *error);

/* An allreduce of a whole array, in log(ranks) steps. `merge` takes another rank's array into this
 * rank's `elements`, which it reaches through the context. */
typedef void (*merge_function)(void *context, void *other);
bool all_merge(MPI_Comm comm, void *elements, int64_t count, size_t size, merge_function merge,
               void *context, parnmf_error *error);

/* Sends elements [send_offsets[r], send_offsets[r + 1]) to each rank r, and receives likewise. */
void all_to_all(MPI_Comm comm, const void *send, const int64_t *send_offsets, void *receive,
                const int64_t *receive_offsets, size_t size);

/* As all_to_all, where the receiver does not know the sizes. Fills receive_offsets (ranks + 1) and
 * returns a new array; NULL on all ranks on failure, an earlier local one included. */
void *all_to_allv(MPI_Comm comm, const void *send, const int64_t *send_offsets,
                  int64_t *receive_offsets, size_t size, parnmf_error *error);
