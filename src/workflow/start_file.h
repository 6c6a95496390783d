/* A start given by the user: any HDF5 file with /H, and perhaps /W. */
#pragma once

#include "solver/solver.h"
#include "sparse/row_block.h"

typedef struct {
    const char *path; /* NULL: there is none */
    bool h_only;      /* pass over /W */
} start_file;

/* Collective. Checks the factors' shapes and values, and hashes them. */
bool start_file_check(start_file start, const row_block *x, int k, uint64_t *fingerprint,
                      parnmf_error *error);

/* Collective. Starts the solver from them. */
bool start_file_load(MPI_Comm comm, start_file start, int k, nmf_solver *solver,
                     parnmf_error *error);
