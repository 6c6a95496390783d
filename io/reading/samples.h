/* Cells of several samples, whose barcodes recur. */
#pragma once

#include "io/reading/spill_buffer.h"

/* Collective. Adds to each row's name the number of its shard, as Seurat does: AAAC-1 of the second
 * becomes AAAC-1_2. `rows` has each shard's rows, or none for one whose names stay. Unless
 * `always`, it does so only if some name recurs. */
bool number_samples(MPI_Comm comm, spill_buffer *runs, const range *rows, int shards, bool always,
                    parnmf_error *error);
