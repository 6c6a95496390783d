/* The rows of the table of options, for options.c. */
#pragma once

#include "workflow/options.h"

typedef enum {
    OPTION_SWITCH,   /* bool */
    OPTION_COUNT,    /* int, 0 or more */
    OPTION_POSITIVE, /* int, 1 or more */
    OPTION_INT64,    /* int64_t, 0 or more */
    OPTION_AMOUNT,   /* double, finite and 0 or more */
    OPTION_TEXT,     /* const char * */
    OPTION_CHOICE,   /* an enum: the place in `choices` */
    OPTION_ROUNDS,   /* a count, or "auto" for -1 */
    OPTION_CUSTOM    /* whatever `parse` writes */
} option_type;

typedef struct {
    parnmf_option shown;
    const char *tasks; /* those that read it, with spaces between; NULL for all */
    option_type type;
    size_t offset; /* in `settings` */
    bool (*parse)(const char *text, void *field);
    const char *stored_as; /* its key in files, if it decides a fit's result */
    bool if_set; /* not stored at its default, so that files from before the option still match */
} option_row;

enum { MOST_OPTIONS = 128 };

/* It ends with a row that has no name. Where tasks describe an option differently, it has a row
 * for each, and the first says how it is parsed. */
extern const option_row option_table[];

/* Takes 1e6 too: that is how people write large counts. */
bool parse_whole(const char *text, int64_t limit, int64_t *whole);
