/* Checks on what a caller of the library passes. All are collective. */
#pragma once

#include "sparse/row_block.h"

typedef struct {
    row_block block;
    bool copied; /* if not, the block points into the caller's arrays */
} caller_rows;

/* Copies the rows only if they are not canonical. */
bool accept_rows(MPI_Comm comm, const parnmf_csr *x, int threads, caller_rows *rows,
                 parnmf_error *error);
void caller_rows_free(caller_rows *rows);

bool accept_options(MPI_Comm comm, const parnmf_options *options, parnmf_error *error);

/* That the ranks' slabs tile a factor of this length, in rank order. */
bool check_slabs(MPI_Comm comm, const parnmf_slab *slab, const char *name, int64_t length,
                 parnmf_error *error);
