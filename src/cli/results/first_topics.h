#pragma once

#include "cli/session.h"

/* Collective. Prints the top terms of a written model's first few topics, as part of the readable
 * result. It reads only those rows of H, and under --json nothing at all. */
bool show_first_topics(session *s, const char *model_path);
