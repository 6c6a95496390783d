/* Failures, notes and progress. Progress is a live line on a terminal, or rare lines in a log. */
#include "cli/program.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In a log, the pause between lines grows with the run. */
static const double live_pause = 0.1, shortest_pause = 1, longest_pause = 60;

bool refuse(program *p, parnmf_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (p->error.status == PARNMF_OK) {
        p->error.status = status;
        vsnprintf(p->error.message, sizeof p->error.message, format, arguments);
    }
    va_end(arguments);
    return false;
}

bool agree_on_failure(program *p) {
    int first = INT_MAX;
    if (p->error.status != PARNMF_OK)
        MPI_Comm_rank(MPI_COMM_WORLD, &first);
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (first != INT_MAX)
        MPI_Bcast(&p->error, sizeof p->error, MPI_BYTE, first, MPI_COMM_WORLD);
    return first == INT_MAX;
}

static bool begins_with_option(const char *text) {
    size_t length = strcspn(text, "=`");
    for (int i = 0; parnmf_option_at(NULL, i); i++) {
        const char *name = parnmf_option_at(NULL, i)->name;
        if (strlen(name) == length && strncmp(text, name, length) == 0)
            return strchr(text, '`') != NULL;
    }
    return false;
}

void write_with_flags(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text != '`' || !begins_with_option(text + 1)) {
            putc(*text, out);
            continue;
        }
        fputs("--", out);
        text++;
        for (bool in_name = true; *text != '`'; in_name &= *text++ != '=')
            putc(in_name && *text == '_' ? '-' : in_name && *text == '=' ? ' ' : *text, out);
    }
}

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

static void show_progress(program *p, const char *text) {
    double now = MPI_Wtime();
    if (!p->progress.has_begun) {
        const char *terminal = getenv("TERM");
        bool dumb = terminal && strcmp(terminal, "dumb") == 0;
        p->progress.live = !dumb && (isatty(STDERR_FILENO) || launcher_has_terminal());
        p->progress.begun = p->progress.next_due = now;
        p->progress.has_begun = true;
    }
    if (now < p->progress.next_due)
        return;
    fprintf(stderr, p->progress.live ? "\r%s\033[K" : "%s\n", text);
    p->progress.line_open = p->progress.live;
    double log_pause = fmin(longest_pause, fmax(shortest_pause, (now - p->progress.begun) / 4));
    p->progress.next_due = now + (p->progress.live ? live_pause : log_pause);
}

void clear_progress(program *p) {
    if (p->progress.line_open)
        fputs("\r\033[K", stderr);
    p->progress.line_open = false;
}

/* "Note: " begins what the reading assumed or left out, which a user must know to trust a result.
 */
static bool is_warning(const parnmf_message *message) {
    return message->kind == PARNMF_WARNING || strstr(message->text, "Note: ") == message->text;
}

/* A line leaves in one write, so that a launcher does not mix it with others. */
void show_message(const parnmf_message *message, void *context) {
    program *p = context;
    if (!p->speaks || (p->quiet && !is_warning(message)))
        return;
    if (message->kind == PARNMF_PROGRESS) {
        show_progress(p, message->text);
        return;
    }
    char line[4096] = "";
    FILE *respelled = fmemopen(line, sizeof line - 1, "w");
    if (respelled) {
        write_with_flags(respelled, message->text);
        fclose(respelled);
    }
    clear_progress(p);
    fprintf(stderr, "%s%s\n", message->kind == PARNMF_WARNING ? "parnmf: " : "",
            respelled ? line : message->text);
}

void warn(program *p, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    show_message(&(parnmf_message){PARNMF_WARNING, text}, p);
}
