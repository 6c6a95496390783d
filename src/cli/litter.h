/* Removing an output's hidden files when TERM or INT ends the process. */
#pragma once

#include "io/output.h"

/* Call it for each output once it is open, and with NULL before any is closed. */
void remove_on_signal(const output *out);

/* A folder to remove after the outputs, if that leaves it empty; or NULL for none. */
void remove_folder_on_signal(const char *path);

/* remove_on_signal(NULL), then output_close. */
void watched_output_close(output *out);

/* For a signal handler of the caller's own, which remove_on_signal leaves in place. */
void remove_litter(void);
