/* An input that can be read only once: standard input, as "-", or another pipe. Readers look ahead
 * and ranks share a file out, so it is copied to a file first. */
#pragma once

#include "io/output.h"

/* Collective. Whether the input is one path, and the first rank finds a pipe there. */
bool is_pipe(MPI_Comm comm, const parnmf_input *input);

/* What messages and the names of rows call it. */
const char *pipe_name(const char *path);

/* Collective. The first rank copies it to the output's temporary file. */
bool pipe_copy(const char *path, const output *copy, parnmf_error *error);

/* Puts the pipe's name in the place of its copy's path. */
void name_pipe_in(parnmf_error *error, const char *copy, const char *name);
