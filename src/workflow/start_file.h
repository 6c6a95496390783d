/* A start given by the user: a table of components, or any HDF5 file with /H and perhaps /W. Where
 * both the file and X name their columns, those are matched by name, and a column that the file
 * lacks starts at zero. */
#pragma once

#include "solver/solver.h"
#include "workflow/known/component_table.h"

typedef struct {
    table_source source;
    bool h_only; /* pass over /W */
} start_file;

/* Collective. Checks the factors' shapes and values, and hashes them. */
bool start_file_check(start_file start, const dataset *data, int k, uint64_t *fingerprint,
                      parnmf_error *error);

/* Collective. Starts the solver from them, and counts the columns of X that the file has. */
bool start_file_load(start_file start, const dataset *data, int k, nmf_solver *solver,
                     int64_t *matched, parnmf_error *error);
