/* Moving the rows of a factor between the two ways in which ranks hold them: as slabs of
 * consecutive rows, which files and callers use, and as lists of scattered rows, which follow the
 * entries of X. A row travels between every slab and every list that have it. */
#pragma once

#include "base/error.h"
#include "base/integers.h"

#include <stddef.h>

/* Copies a row to or from its place in a message. `position` counts from the start of this rank's
 * slab, or of its list. Runs on any thread. */
typedef void (*row_copier)(const void *context, int64_t position, void *message);

typedef struct {
    MPI_Comm comm;
    int threads;
    range slab;
    const int64_t *list; /* ascending */
    int64_t listed;
    size_t row_bytes; /* in a message; the same on every rank, so without padding */
    row_copier pack, unpack;
    const void *context;
} row_transfer;

typedef enum { SLABS_TO_LISTS, LISTS_TO_SLABS } transfer_direction;

/* Collective, and agrees on failures, an earlier local one included. */
bool transfer_rows(const row_transfer *transfer, transfer_direction direction, parnmf_error *error);
