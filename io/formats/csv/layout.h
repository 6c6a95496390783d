/* What the rows and fields of a CSV file stand for. Each point is settled by an option, or is
 * certain from the sample, or is refused with the option's name. */
#pragma once

#include "io/formats/csv/headings.h"
#include "io/formats/csv/sample.h"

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
