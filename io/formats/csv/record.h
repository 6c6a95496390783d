/* A row of CSV as fields, and a field as a number. */
#pragma once

#include "io/input.h"
#include "io/text/lines.h"

typedef struct {
    _Alignas(64) struct csv_parser *parser; /* a cache line to each thread */
    char delimiter;
    text_buffer text; /* the fields, each with its terminator */
    int64_t *starts;
    int64_t count, capacity;
    int64_t filled; /* fields that are not empty */
    bool ended;     /* the line has ended the record */
    parnmf_error *error;
} record;

/* Splits the line at `line`, and returns the next one, or NULL on failure. With a space as the
 * delimiter, any run of blanks is one. `r` starts as {0}. */
const char *record_split(record *r, char delimiter, const text_block *block, const char *line,
                         parnmf_error *error);

/* Splits the file's next row that is not blank, whose quoted fields may hold line breaks. `place`
 * is where it began, for messages. False at the end and on failure. */
bool record_read(record *r, char delimiter, text_file *file, text_block *place,
                 parnmf_error *error);

void record_free(record *r);

/* Empty if there is no such field. */
static inline const char *record_field(const record *r, int64_t field) {
    return field >= 0 && field < r->count ? r->text.bytes + r->starts[field] : "\0\0\0\0\0\0\0\0";
}

/* The fields up to the last that is not empty. */
int64_t record_width(const record *r);

typedef enum { FIELD_NUMBER, FIELD_AMBIGUOUS, FIELD_MISSING, FIELD_TEXT } field_kind;

/* Under DECIMAL_AUTO, 1,5 and 1.5 are numbers, and 1,500 and 1.500 are ambiguous. */
field_kind read_field(const char *field, decimal_mark mark, double *value);

/* Whether it is a number under some decimal mark. */
bool is_numeric(const char *field);
int64_t count_numbers(const record *r);

/* Whether it is a whole number with no leading zero, which would make it a code. */
bool read_index(const char *field, int64_t *index);
