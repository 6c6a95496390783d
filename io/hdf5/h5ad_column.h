/* A column of one of AnnData's data frames, obs or var, as text. */
#pragma once

#include "io/hdf5/h5.h"

/* {0} may be closed. */
typedef struct {
    h5_array cells;      /* one for each row: values, or codes into the categories */
    h5_array categories; /* {0} if it has none */
    h5_array mask;       /* likewise: true where a value is missing */
} h5ad_column;

/* Local, as are the rest. */
bool h5ad_column_open(const h5_file *file, const char *frame, const char *name, h5ad_column *column,
                      parnmf_error *error);
void h5ad_column_close(h5ad_column *column);

static inline bool h5ad_column_has_strings(const h5ad_column *column) {
    return (column->categories.file ? &column->categories : &column->cells)->kind == H5T_STRING;
}

/* Appends the values of some rows. One that is missing is empty. */
bool h5ad_column_read(const h5ad_column *column, range rows, name_list *values,
                      parnmf_error *error);
