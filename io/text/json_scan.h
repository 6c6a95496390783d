/* Finds the members of a JSON object, and builds nothing. The libraries that Debian, conda-forge
 * and Spack all have take as long to parse a record as it takes to count its words, and refuse
 * much that Python writes: NaN, lone surrogates, or integers of over 64 bits.
 *
 * The text must end in a NUL, or in zeros as a text_block does. */
#pragma once

#include "base/names.h"

/* A value as it is written, a string with its quotes. {0} is one that is absent. */
typedef struct {
    char *begin, *end;
} json_span;

static inline bool json_span_is_string(json_span value) {
    return value.begin && *value.begin == '"';
}

/* Absent, null or NaN. */
bool json_span_is_missing(json_span value);

/* What to look for in an object. */
typedef struct {
    int count;
    const char *const *names;
    json_span *values; /* takes the last member of each name */
    name_list *all;    /* unless NULL, takes the name of every member */
} json_members;

char *json_skip_space(char *at);

/* These move `at` past what they scan, or else to the fault, and are false. */
bool json_scan_value(char **at, json_span *value);
bool json_scan_object(char **at, const json_members *members);

/* Writes a string decoded, or a number, true or false as it stands, with a terminator, and returns
 * the length. Any other value is empty. A line break or a NUL becomes a space. It is cut to fit
 * `size` bytes. A string may be decoded over itself. */
size_t json_span_text(json_span value, char *out, size_t size);
