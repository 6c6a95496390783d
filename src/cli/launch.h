/* Starting MPI, alone or under a launcher. */
#pragma once

#include "cli/session.h"

/* Initializes MPI and fills the session's communicator and ranks. */
bool launch(int *argc, char ***argv, session *s);
