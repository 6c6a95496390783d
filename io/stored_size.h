/* The size of matrix files, without reading their entries. */
#pragma once

#include "io/input.h"

/* Collective. Of those shards whose headers state it, stacked as the options say. Any other counts
 * as empty, as does an input in memory, and what is wrong with one is left for its reader to say.
 */
stored_size stored_size_of(MPI_Comm comm, const parnmf_input *input, const input_options *options);
