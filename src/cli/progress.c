#include "cli/progress.h"

#include "base/clock.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In a log, the pause between lines grows with the run. */
static const double live_pause = 0.1, shortest_pause = 1, longest_pause = 60;

/* Under mpirun standard error is a pipe, which ends wherever mpirun's own does. From Open MPI 5 on,
 * it passes only whole lines, so a live one would never be seen. */
static bool launcher_has_terminal(void) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
    char link[64], target[64] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/2", (int)getppid());
    return getenv("OMPI_COMM_WORLD_SIZE") && readlink(link, target, sizeof target - 1) > 0 &&
           (strstr(target, "/dev/pts/") == target || strstr(target, "/dev/tty") == target);
#else
    return false;
#endif
}

progress_line progress_begin(const session *s) {
    const char *terminal = getenv("TERM");
    bool dumb = terminal && strcmp(terminal, "dumb") == 0;
    return (progress_line){.silent = s->quiet || s->rank != 0,
                           .live = !dumb && (isatty(STDERR_FILENO) || launcher_has_terminal()),
                           .begun = clock_seconds()};
}

bool progress_due(const progress_line *line) {
    return !line->silent && clock_seconds() >= line->next_due;
}

void progress_show(progress_line *line, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, line->live ? "\r%s\033[K" : "%s\n", text);
    line->line_open = line->live;
    double now = clock_seconds();
    double log_pause = fmin(longest_pause, fmax(shortest_pause, (now - line->begun) / 4));
    line->next_due = now + (line->live ? live_pause : log_pause);
}

void progress_clear(progress_line *line) {
    if (line->line_open)
        fputs("\r\033[K", stderr);
    line->line_open = false;
}
