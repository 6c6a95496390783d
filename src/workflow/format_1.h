/* Reading what only files of format version 1 have. */
#pragma once

#include "io/stored/model.h"
#include "solver/solver.h"

/* Collective. Loads a checkpoint's factors and state into the solver, and returns their checksum.
 */
uint64_t format_1_read_state(const model_file *model, nmf_solver *solver, parnmf_error *error);
