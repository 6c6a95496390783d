/* Options are rows of tables. One table drives parsing, help and what files record. */
#pragma once

#include "cli/session.h"

#include <stddef.h>

typedef enum {
    OPTION_FLAG,     /* bool */
    OPTION_COUNT,    /* int, 0 or more */
    OPTION_POSITIVE, /* int, 1 or more */
    OPTION_INT64,    /* int64_t, 0 or more */
    OPTION_AMOUNT,   /* double, finite and 0 or more */
    OPTION_TEXT,     /* const char * */
    OPTION_CHOICE,   /* an enum: the index in `choices` */
    OPTION_CUSTOM    /* whatever `parse` writes */
} option_type;

typedef struct {
    const char *name; /* NULL ends a table */
    option_type type;
    size_t offset; /* of the field, in the group's struct */
    const char *value_name;
    const char *help;
    char letter;
    bool required;
    const char *const *choices;
    bool (*parse)(const char *text, void *field); /* false if the text is not a `value_name` */
} option_row;

typedef struct {
    const char *title; /* NULL ends a list of groups */
    const option_row *rows;
    size_t offset; /* of the group's struct, in the command's settings */
} option_group;

typedef struct {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    int min_operands, max_operands; /* a maximum of 0 is no limit */
    const option_group *groups;
    size_t settings_size;
    void (*set_defaults)(void *settings);          /* on zeroed settings; may be NULL */
    bool (*run)(session *s, const void *settings); /* collective; false with s->error set */
} command;

/* Fills the settings and the session from the words after the command's name. Sets *helped, and
 * does no more, if they ask for the help or the version. */
bool parse_options(const command *c, int argc, char **argv, session *s, void *settings,
                   bool *helped);

void print_version(session *s);
