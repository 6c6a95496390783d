/* The reader table: which format a file has. */
#pragma once

#include "io/reading/reader.h"

/* Collective. The format named `wanted`, or if that is NULL the first that recognizes the file.
 * NULL on failure. */
const matrix_format *format_choose(MPI_Comm comm, const char *path, const char *wanted,
                                   parnmf_error *error);

/* As --from names it; NULL if there is none. */
const matrix_format *format_named(const char *name);
