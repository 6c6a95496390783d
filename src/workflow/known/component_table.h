/* Components that the user gives: a model, a table with a line for each term and a column for each
 * component, or a file of seed words. Every rank reads them for itself, so no call communicates but
 * the opening of a model. */
#pragma once

#include "io/hdf5/h5.h"
#include "workflow/options.h"

/* `SCOPED_BY(component_table_free) component_table table = {0}`. It must not be moved once open. */
typedef struct {
    const char *title; /* what messages call it */
    int k;
    int64_t length;       /* its terms */
    name_list names;      /* of the first components */
    name_list terms, ids; /* each has all of them, or none */
    double *values;       /* k for each term; NULL for a model, whose H stays in its file */
    h5_file file;
    h5_array h;
} component_table;

static inline bool is_given(table_source source) {
    return source.path || source.memory;
}

static inline const char *source_title(table_source source) {
    return source.path ? source.path : "the table";
}

/* False for a model. */
bool is_table(table_source source);

/* Collective. */
bool component_table_open(MPI_Comm comm, table_source source, component_table *table,
                          parnmf_error *error);

/* seed_words.c. Each line of the file is a component, as `name: word word ...`. */
bool read_seed_words(const char *path, component_table *table, parnmf_error *error);

void component_table_free(component_table *table);

/* Plans to bring the terms into X's columns: by name if both have names, and else by position. */
bool component_table_match(const component_table *table, const dataset *data, preparation *plan,
                           parnmf_error *error);

/* Follows the plan for a range of X's columns, whose runs of k numbers lie `stride` apart. A column
 * that the table lacks is left as it is. */
bool component_table_place(const component_table *table, const preparation *plan, range columns,
                           int64_t stride, double *values, parnmf_error *error);
