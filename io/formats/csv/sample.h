/* The first rows of a CSV file, and what they show of its dialect. */
#pragma once

#include "io/formats/csv/record.h"

enum { SAMPLE_ROWS = 100 };

/* {0} may be freed. */
typedef struct {
    const char *path;
    char delimiter;
    decimal_mark decimal; /* DECIMAL_AUTO: each number must speak for itself */
    int count;
    record rows[SAMPLE_ROWS]; /* from the first row of the table, without blank ones */
    int64_t lines[SAMPLE_ROWS];
    int64_t width; /* the fields of a row of data */
} csv_sample;

/* Local. Passes over comments and titles. */
bool sample_read(const char *path, const input_options *options, csv_sample *sample,
                 parnmf_error *error);

void sample_free(csv_sample *sample);
