/* A row of CSV as fields, and a field as a number. The splitter is our own, since no C library for
 * CSV is in Debian, conda-forge and Spack alike. */
#pragma once

#include "io/input.h"
#include "io/reading/keys.h"
#include "io/text/lines.h"

/* A cell that opens with a quote, and is not quoted as CSV demands, is kept as it stands. */
typedef enum { QUOTES_SOUND, QUOTE_STRAY, QUOTE_UNCLOSED } quote_fault;

/* {0} may be split into, and freed. */
typedef struct {
    _Alignas(64) text_buffer text; /* the fields, with terminators; a cache line to each thread */
    int64_t *starts;
    int64_t count, capacity;
    int64_t filled;          /* fields that are not empty */
    const char *begin, *end; /* the lines that it was split from */
    quote_fault fault;
} record;

/* Splits the row that starts at `at`, in whole lines that go up to `end`. As delimiters, ' ' stands
 * for any run of blanks and ':' for two colons also.
 *
 * Plain TSV has no quoting, but pandas and R quote TSV as they do CSV. So quotes span a tab or a
 * line break only where this line or the next would otherwise not have `width` fields. */
bool record_split(record *r, char delimiter, int64_t width, const char *at, const char *end,
                  parnmf_error *error);
void record_free(record *r);

/* Refuses faulty quotes, or another count of fields than `width`; empty ones may follow. */
bool record_check(const record *r, char delimiter, int64_t width, const text_block *block,
                  parnmf_error *error);

/* Empty if there is no such field. */
static inline const char *record_field(const record *r, int64_t field) {
    return field >= 0 && field < r->count ? r->text.bytes + r->starts[field] : "\0\0\0\0\0\0\0\0";
}

/* The fields up to the last that is not empty. */
int64_t record_width(const record *r);

/* The first field from `from` on that reads `name`, or -1. */
int64_t record_find(const record *r, const char *name, int64_t from);

static inline name_listing record_listed(const record *r) {
    return names_listed(
        &(name_list){.count = r->count, .starts = r->starts, .text = r->text.bytes});
}

typedef enum { FIELD_NUMBER, FIELD_AMBIGUOUS, FIELD_MISSING, FIELD_TEXT } field_kind;

/* Under DECIMAL_AUTO, 1,5 and 1.5 are numbers, and 1,500 and 1.500 are ambiguous. */
field_kind read_field(const char *field, decimal_mark mark, double *value);

/* Under some decimal mark. A missing value is neither. */
bool is_numeric(const char *field);
bool is_text(const char *field);
int64_t count_numbers(const record *r);

/* Whether it is a whole number with no leading zero, which would make it a code. */
bool read_index(const char *field, int64_t *index);
