/* The files that a model, weights or a sweep were made from. A command that is given only the
 * result must not replace them either. */
#pragma once

#include "cli/session.h"

/* A new array of the operands from `first` on, for the attribute "inputs". */
json_t *operands_json(const session *s, int first);

/* Local. That attribute of the first operand, as a new array; empty if it has none. */
json_t *recorded_inputs(const session *s);

/* Collective. Refuses a path to be written that is one of those, or lies in one. */
bool protect_sources(session *s, const char *path);
