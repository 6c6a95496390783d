/* Reading a fragment's entries again from the input file that they came from. */
#pragma once

#include "io/reading/reader.h"

/* Gives entries to a matrix that has only its shape and offsets. Fails unless they are as sound as
 * they were. */
bool origin_read(const entry_origin *origin, csr *matrix, parnmf_error *error);

/* Has the system begin to read them, and does not wait for it. */
void origin_read_ahead(const entry_origin *origin, int64_t entries);
