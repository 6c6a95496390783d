#pragma once

#include "cli/session.h"

/* Collective. Under --json, prints the attributes of the model, checkpoint or weights that a
 * command has written, and then the members of `more`, which it takes over and which may be NULL.
 */
bool print_stored_result(session *s, const char *path, json_t *more);
