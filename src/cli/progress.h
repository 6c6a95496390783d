/* Progress on standard error: one live line on a terminal, and occasional plain lines in a log. */
#pragma once

#include "cli/session.h"

typedef struct {
    bool silent, live, line_open;
    double begun, next_due;
} progress_line;

progress_line progress_begin(const session *s);

/* True when it is time for progress_show. */
bool progress_due(const progress_line *line);

void progress_show(progress_line *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Erases the live line. Call it before any other output. */
void progress_clear(progress_line *line);
