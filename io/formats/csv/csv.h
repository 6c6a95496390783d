/* What the rows and fields of a CSV file stand for. sample.c takes its first rows, and layout.c
 * judges by those and by the headings. Each point is settled by an option, or is certain from the
 * sample, or is refused with the option's name. */
#pragma once

#include "io/formats/csv/record.h"
#include "io/reading/reader.h"

enum { SAMPLE_ROWS = 100 };

/* {0} may be freed. */
typedef struct {
    const char *path;
    char delimiter;
    decimal_mark decimal; /* DECIMAL_AUTO: each number must show its own mark */
    int count;
    record rows[SAMPLE_ROWS]; /* from the first row of the table, without blank ones */
    int64_t lines[SAMPLE_ROWS];
    int64_t width; /* the fields of a row of data */
} csv_sample;

/* Local. Passes over comments and titles. */
bool sample_read(const char *path, const input_options *options, csv_sample *sample,
                 parnmf_error *error);
void sample_free(csv_sample *sample);

enum { NO_ROLE = -1, ROW_FIELD, COLUMN_FIELD, VALUE_FIELD, TRIPLET_FIELDS };

typedef enum { EITHER_LAYOUT, TABLE, TRIPLETS } layout_kind;

typedef struct {
    layout_kind kind;
    bool header;
    int64_t margin;    /* fields of a table's rows that come before its first column */
    bool name_column;  /* of a table */
    bool short_header; /* it has no field above the names, as in R's tables */
    int64_t fields[TRIPLET_FIELDS];
    bool keyed[2]; /* whether the triplets' rows, and columns, are names and not positions */
} csv_layout;

/* layout->kind may be set already. */
bool layout_find(const csv_sample *sample, const input_options *options, csv_layout *layout,
                 parnmf_error *error);

/* Whether a file is named as CSV or TSV is, or most of its lines are fields that end in a number.
 */
bool looks_delimited(const file_head *head);

/* What a heading says of its column. */
int role_of(const char *name);              /* in a triplet: "doc_id", "gene", "count" */
bool names_an_identifier(const char *name); /* "index", "cell", "customer_id", "EntrezID" */
bool names_an_old_index(const char *name);  /* pandas' "Unnamed: 0" */
bool names_a_total(const char *name);       /* "Total", "All" */
bool names_documents(const char *name);     /* "text", "abstract" */
