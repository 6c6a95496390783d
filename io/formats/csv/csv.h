/* What the rows and columns of a CSV file stand for. sample.c takes its first rows, profile.c tells
 * what their columns hold, and layout.c gives each column a role. A point that neither an option
 * nor the sample settles is refused with the option's name. */
#pragma once

#include "io/formats/csv/record.h"
#include "io/reading/reader.h"

enum { SAMPLE_ROWS = 100, TELLING_RUN = 4 }; /* fewer numbers are in order too often by chance */
enum { NO_DELIMITER = '\x1f' };              /* of a single column, whose commas are text */

/* {0} may be freed. */
typedef struct {
    const input_options *options;
    text_file file;
    text_block block; /* the start of the file, which the rows point into */
    char delimiter;
    decimal_mark decimal; /* DECIMAL_AUTO: each number must show its own mark */
    int64_t width;        /* the fields of a row of data */
    int count;
    record *rows; /* from the first row of the table, without blank ones */
    record with_titles[SAMPLE_ROWS];
} csv_sample;

/* Local. For `documents`, the first row is the one that has the option `text_field`, if any has. */
bool sample_read(const char *path, const input_options *options, bool documents, csv_sample *sample,
                 parnmf_error *error);
void sample_free(csv_sample *sample);

static inline const char *heading(const csv_sample *sample, int64_t column) {
    return record_field(sample->rows, column);
}

/* The column that an option names by its number from 1, or by its heading; -1 on failure. */
int64_t find_column(const csv_sample *sample, const char *word, const char *option,
                    parnmf_error *error);

/* Whether a file is named as CSV or TSV is, or most of its rows are alike and end in a number. */
bool looks_delimited(const file_head *head);

/* The sampled cells of a column, without the row that may be the header. */
typedef struct {
    int cells, empty, texts, numbers, indices, fractions, zeros, repeats, distinct, rises, falls;
    bool leading_zero, in_series;
    double least, greatest;
    bool unusual; /* beside the other columns, its numbers look like identifiers or labels */
} profile;

profile *profile_columns(const csv_sample *sample, parnmf_error *error); /* a new array */

/* One mistyped number must not turn values into names. */
static inline bool holds_text(const profile *column) {
    return column->texts > column->numbers;
}

/* Whether the first of several columns may be an index or a scale, and the first row headings. */
bool may_name_rows(const profile *column, bool header);
bool first_row_is_unusual(const csv_sample *sample, const profile *columns);

/* The first three are the parts of a triplet. A BLANK column must stay as empty as it starts. */
typedef enum { ROW, COLUMN, VALUE, NAME, SKIP, BLANK, UNDECIDED } column_role;

/* What a heading says of its column. */
column_role part_named(const char *name); /* "doc_id", "gene", "count"; or UNDECIDED */
typedef enum { SOURCE_NODE, TIME, LABEL, TOTAL, DOCUMENTS } heading_kind;
bool heading_is(heading_kind kind, const char *name);

typedef enum { EITHER_LAYOUT, TABLE, TRIPLETS } layout_kind;

typedef struct {
    layout_kind kind;
    bool header;
    bool keeps_empty_rows;       /* as rows of unknown cells */
    column_role *roles;          /* of a table's columns; the caller frees them */
    int64_t groups[MOST_FIELDS]; /* the columns that `group_by` names */
    int64_t parts[VALUE + 1];    /* the columns of a triplet; without a value, a line counts 1 */
    bool keyed[COLUMN + 1];      /* whether the rows, and columns, are names and not positions */
    bool ratings;                /* with a time beside each */
    bool square;                 /* both are the nodes of one graph */
} csv_layout;

/* layout->kind may be set already. */
bool layout_find(const csv_sample *sample, csv_layout *layout, parnmf_error *error);
