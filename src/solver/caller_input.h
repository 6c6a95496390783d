/* Checks on what a caller of the library passes. All are collective. */
#pragma once

#include "sparse/row_block.h"

/* That the ranks' slabs tile a factor of this length, in rank order. */
bool check_slabs(MPI_Comm comm, const parnmf_slab *slab, const char *name, int64_t length,
                 parnmf_error *error);
