/* Starting MPI, alone or under a launcher. */
#pragma once

#include <parnmf/parnmf.h>
#include <stdbool.h>

/* Initializes MPI, even if it then fails. `speaks` says whether this process is the one that
 * prints for the whole job. */
bool launch(int *argc, char ***argv, parnmf_error *error, bool *speaks);

/* Finalizes MPI. */
void launch_end(void);

/* After `launch`: a sentence with the cure if the launcher has left most of this node's cores
 * idle, or else NULL. */
const char *launch_idle_cores(void);
