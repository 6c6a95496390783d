/* X as it enters the solver: each rank holds a run of rows, stacked in rank order. */
#pragma once

#include "sparse/csr.h"

typedef struct row_source row_source; /* in row_scan.h */

typedef struct {
    MPI_Comm comm;               /* borrowed */
    int64_t rows, cols, entries; /* of the whole matrix */
    int64_t first_row;           /* of `local` */
    csr local;                   /* canonical, with global column indices */

    /* For a row_scan. With a source, `local` has only its shape. */
    const row_source *source;
    int64_t step_entries; /* 0: the usual */
} row_block;

/* Collective. Takes over `local`'s arrays. */
row_block row_block_stack(MPI_Comm comm, csr local);

void row_block_free(row_block *block);

/* A hash of X's shape and entries that no rank count or storage width changes. Add up the hashes of
 * all batches of rows, and then finish, collectively. */
uint64_t rows_hash(const csr *local, int64_t first_row, int threads);
uint64_t rows_fingerprint(MPI_Comm comm, uint64_t hashes, int64_t rows, int64_t cols);
