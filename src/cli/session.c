#include "cli/session.h"

#include <stdarg.h>
#include <stdio.h>

static void write_line(const char *prefix, const char *format, va_list arguments) {
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "%s%s\n", prefix, line);
}

void say(const session *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (s->rank == 0 && !s->quiet)
        write_line("", format, arguments);
    va_end(arguments);
}

void warn(const session *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (s->rank == 0)
        write_line("parnmf: ", format, arguments);
    va_end(arguments);
}

void print_result(const session *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (s->rank == 0 && !s->json)
        vprintf(format, arguments);
    va_end(arguments);
}

void print_json(session *s, json_t *object) {
    if (s->rank == 0 && s->json) {
        if (json_dumpf(object, stdout, JSON_INDENT(2)) != 0)
            record_failure(&s->error, PARNMF_IO_ERROR, "could not write the result as JSON");
        putchar('\n');
    }
    json_decref(object);
}
