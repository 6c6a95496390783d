#pragma once

#include <stdbool.h>

/* An option's parser: seconds from "90", "1h30m", or Slurm's "1:30:00" and "2-12:00:00". */
bool parse_duration(const char *text, void *seconds);
