/* The names of rows, which grow with the corpus and so are kept in a spill buffer too. Each of its
 * pieces has no entries, but the names of the rows from `first` on. */
#pragma once

#include "io/reading/spill_buffer.h"

enum { NAMES_PER_RUN = 1 << 12 };

/* Takes the list over, and leaves it empty. */
bool name_runs_add(spill_buffer *runs, int64_t first_row, name_list *names, parnmf_error *error);

/* Adds a copy of a range of a list, as the names of the rows from `first_row` on. */
bool name_runs_copy(spill_buffer *runs, int64_t first_row, const name_list *names, range which,
                    parnmf_error *error);

/* Names rows by their numbers. */
bool name_runs_number(spill_buffer *runs, range rows, parnmf_error *error);

/* How many names the runs from `first_run` on hold. */
int64_t name_runs_count(const spill_buffer *runs, int64_t first_run);

/* Collective. Removes the runs from `first_run` on, which over all ranks name every row once, and
 * lists the names of this rank's rows. The ranks' ranges follow each other from 0. */
bool name_runs_collect(MPI_Comm comm, spill_buffer *runs, int64_t first_run, range mine,
                       name_list *names, parnmf_error *error);
