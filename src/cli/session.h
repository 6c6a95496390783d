/* What every command works with. Results go to standard output and messages to standard error,
 * from the first rank alone. */
#pragma once

#include "base/error.h"

#include <jansson.h>

enum { EXIT_USAGE = 2, EXIT_RESUMABLE = 75 };

typedef struct {
    MPI_Comm comm;
    int rank, ranks;
    int threads; /* this rank's share of the cores, within --threads */
    bool json, quiet, force;
    int word_count; /* the command's name, options and operands */
    char **words;
    int operand_count;
    char **operands;
    bool resumable;     /* set by a command that stopped at a checkpoint */
    parnmf_error error; /* main prints it; PARNMF_BAD_ARGUMENT is wrong usage */
} session;

/* A line of progress, or a notice, unless --quiet. */
void say(const session *s, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A line that even --quiet shows. */
void warn(const session *s, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Part of the readable result; nothing under --json. */
void print_result(const session *s, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The result under --json; nothing otherwise. Takes over the object. */
void print_json(session *s, json_t *object);
