/* The reader table: which format a file has. */
#pragma once

#include "io/reading/reader.h"

/* Collective. The format that the options name, or else the first that recognizes the file. NULL
 * on failure. */
const matrix_format *format_choose(MPI_Comm comm, const char *path, const input_options *options,
                                   parnmf_error *error);

/* As --from names it; NULL if there is none. */
const matrix_format *format_named(const char *name);
