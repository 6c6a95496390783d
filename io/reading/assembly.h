/* From a bucket's pieces to its rows. */
#pragma once

#include "io/reading/routing.h"

/* Local. This rank's rows in a round, canonical. With `consume` the pieces are freed as they are
 * copied, or not copied at all if one of them is the result; without it they can be used again. */
bool assemble_rows(spill_buffer *p, const routing *r, int64_t round, int64_t cols, int threads,
                   bool consume, csr *rows, parnmf_error *error);
