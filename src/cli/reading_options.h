/* The options of every command that takes a matrix, as groups over one input_options:
 *
 *     READING_GROUPS(offsetof(my_settings, input)), ... in the command's list of groups. */
#pragma once

#include "cli/options.h"
#include "io/input.h"

extern const option_row reading_options[];     /* what the files hold */
extern const option_row preparation_options[]; /* not for `transform`: a model has its recipe */

#define READING_GROUP(offset)                                                                      \
    { "Reading", reading_options, offset }
#define READING_GROUPS(offset)                                                                     \
    READING_GROUP(offset), {                                                                       \
        "Preparation", preparation_options, offset                                                 \
    }

/* Tells the user a dataset's notes. */
void say_notes(const session *s, const name_list *notes);

/* For the commands that stream: --buffer, over a double. */
extern const option_row buffer_option[];
int64_t buffer_bytes(double option);
