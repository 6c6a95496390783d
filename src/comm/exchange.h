/* The iteration's messages: runs of dense rows to and from each peer, without blocking. All memory
 * is taken beforehand, so an exchange cannot fail. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    MPI_Datatype row; /* the numbers of a row, without its padding */
    size_t row_bytes; /* with it */
    int64_t limit;    /* rows in one message */
    MPI_Request *requests;
    int pending;
} exchange;

/* For up to `peers` peers and `rows` rows, sent and received, at a time. */
bool exchange_create(exchange *e, size_t used_bytes, size_t row_bytes, int peers, int64_t rows,
                     parnmf_error *error);
void exchange_destroy(exchange *e);

void exchange_send(exchange *e, MPI_Comm comm, int peer, const void *rows, int64_t count);
void exchange_receive(exchange *e, MPI_Comm comm, int peer, void *rows, int64_t count);
void exchange_wait(exchange *e);
