/* What a row carries besides its entries, on request: the start of its text, and its values of
 * some fields. They are packed into the row's name, and so are numbered, stacked and spilled as
 * names are. */
#pragma once

#include "base/names.h"

enum { MOST_FIELDS = 8, FIELD_VALUE_BYTES = 255, TEXT_START_BYTES = 420 };

/* {0} asks for none, and leaves the names as they are. */
typedef struct {
    bool text;
    int field_count;
    const char *fields[MOST_FIELDS];
} detail_options;

static inline bool wants_details(const detail_options *wanted) {
    return wanted->text || wanted->field_count > 0;
}

/* Adds a field, unless it is there already. For the table of options. */
bool parse_detail_field(const char *text, void *options);

/* The start of a text, with single spaces for its runs of blanks. {0} is empty. */
typedef struct {
    char bytes[TEXT_START_BYTES + 8];
    int length;
    bool cut; /* it ends in an ellipsis */
} text_start;

void text_start_add(text_start *start, const char *text, const char *end);

/* What is absent is empty. */
typedef struct {
    const char *text, *name;
    const char *values[MOST_FIELDS];
} row_details;

/* Appends the name of a row of a table, with its `values` of the wanted fields. Any of those may be
 * NULL, and so may the name. */
bool details_name(name_list *names, const detail_options *wanted, const char *const *values,
                  const char *name, size_t length, parnmf_error *error);

/* The same for a document. */
bool details_name_text(name_list *names, const detail_options *wanted, const text_start *start,
                       const char *const *values, const char *name, size_t length,
                       parnmf_error *error);

/* Adds the values of the wanted fields, row after row, to a list of all the rows' names or none. */
bool details_name_all(name_list *names, const detail_options *wanted, const char *const *values,
                      int64_t rows, parnmf_error *error);

/* Takes a name apart, in place. A plain name has no details. */
row_details details_unpack(char *packed);

/* Just the name. */
const char *bare_name(const char *packed);
