#pragma once

#include "cli/session.h"
#include "io/input.h"
#include "io/stored/sweep.h"

/* Collective. Reads again the input of the sweep that is the session's first operand, as its
 * command did, and refuses one that has changed or is `out`. Further operands replace its files. */
bool read_sweep_input(session *s, const sweep_file *sweep, const output *out, dataset *data);
