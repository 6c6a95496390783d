/* Removing an output's hidden files when TERM or INT ends the process. */
#pragma once

#include "io/output.h"

/* Call it once the output is open, and with NULL before it is closed. */
void remove_on_signal(const output *out);

/* For a signal handler of the caller's own, which remove_on_signal leaves in place. */
void remove_litter(void);
