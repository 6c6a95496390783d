/* The names of rows, which grow with the corpus and so are kept in a spill buffer too. Each of its
 * fragments has no entries, but the names of the rows from `first` on. */
#pragma once

#include "io/reading/spill_buffer.h"

enum { NAMES_PER_RUN = 1 << 12 };

/* Takes the list over, unless it is empty. `place` has the run's `first`, and maybe its `order`. */
bool name_runs_add(spill_buffer *runs, fragment place, name_list *names, parnmf_error *error);

/* Names some rows from the list of all rows' names, or by their numbers if that is empty. */
bool name_runs_copy(spill_buffer *runs, range rows, const name_list *all, parnmf_error *error);

/* How many names the runs from `first_run` on hold. */
int64_t name_runs_count(const spill_buffer *runs, int64_t first_run);

/* Collective. Removes the runs from `first_run` on, which over all ranks name every row once, and
 * lists the names of this rank's rows. The ranks' ranges follow each other from 0. */
bool name_runs_collect(MPI_Comm comm, spill_buffer *runs, int64_t first_run, range mine,
                       name_list *names, parnmf_error *error);
