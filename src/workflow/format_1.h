/* The migration of files of format version 1: all that only they have is read here. */
#pragma once

#include "io/stored/model.h"
#include "io/stored/sweep.h"
#include "solver/solver.h"

/* Collective. Loads a checkpoint's factors and state into the solver. Returns their checksum. */
uint64_t format_1_read_state(const model_file *model, nmf_solver *solver, parnmf_error *error);

/* Local. Fills a sweep's origin from the command line that it stored. */
bool format_1_read_origin(const char *path, sweep_contents *sweep, parnmf_error *error);

/* Collective; the first rank's `earlier` counts, and may be NULL. Version 1 had no search for a
 * better optimum. If the earlier work is of that version and is otherwise this run's, the run goes
 * on without one too, under the same identity. */
void format_1_continue(MPI_Comm comm, const json_t *earlier, json_t *identity,
                       parnmf_options *options);

/* Whether work is of version 1, or continues such. Such a sweep holds out rows by its seed. */
static inline bool format_1_is_continued(const json_t *identity) {
    return !json_object_get(identity, "refine");
}
