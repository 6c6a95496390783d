/* Writes AnnData files: the matrix file, with X in CSR form, and exports, with no X.
 * What a file holds does not depend on the rank count. Every call is collective, and agrees
 * on failure, unless it says otherwise.
 *
 *     h5ad_create
 *     h5ad_begin_matrix, then h5ad_write_rows any number of times
 *     h5ad_write_names for both axes, and arrays and attributes after it
 *     h5ad_finish, and h5ad_writer_free in any case */
#pragma once

#include "base/integers.h"
#include "base/names.h"
#include "io/output.h"
#include "sparse/csr.h"

#include <jansson.h>

/* What parnmf adds to a matrix file. anndata drops these attributes when it saves a file again, so
 * they never describe values that a user has changed. */
enum { MATRIX_FILE_VERSION = 1 };
#define H5AD_VERSION_ATTRIBUTE "parnmf_format_version" /* of / */
#define H5AD_RECIPE_ATTRIBUTE "parnmf_recipe"          /* of /X */
#define H5AD_NUMBERED_ATTRIBUTE "parnmf_numbered"      /* of /obs or /var, if it had no names */
#define H5AD_IDF_COLUMN "idf"                          /* in /var, as are the next two */
#define H5AD_SCALE_COLUMN "scale"
#define H5AD_IDS_COLUMN "gene_ids"

typedef struct h5ad_writer h5ad_writer;

typedef enum { H5AD_OBS, H5AD_VAR } h5ad_axis; /* rows, columns */

/* Creates the output's temporary file, which is to be committed once finished. NULL on failure. */
h5ad_writer *h5ad_create(const output *out, parnmf_error *error);

/* Sizes X to hold the rows and entries that each rank will write, which may be none, stacked in
 * rank order. */
bool h5ad_begin_matrix(h5ad_writer *writer, int64_t rows, int64_t cols, int64_t entries,
                       parnmf_precision precision, parnmf_error *error);

/* Local: the next collective call agrees on a failure. Writes the next of the rows that this rank
 * has reserved. Their columns ascend; either precision will do. */
bool h5ad_write_rows(h5ad_writer *writer, const csr *rows, parnmf_error *error);

/* Makes /obs or /var, of `count` names in all. The ranks' lists are stacked in rank order, so for
 * names that every rank has, all but one pass NULL. If there are none, they are numbered from 0. */
bool h5ad_write_names(h5ad_writer *writer, h5ad_axis axis, int64_t count, const name_list *names,
                      parnmf_error *error);

/* The same in two steps, for names that come in runs. Any rank may write any run, or an
 * empty one; the next collective call agrees on a failure. */
bool h5ad_begin_names(h5ad_writer *writer, h5ad_axis axis, int64_t count, name_lengths own,
                      parnmf_error *error);
bool h5ad_write_name_run(h5ad_writer *writer, int64_t first, const name_list *names,
                         parnmf_error *error);

/* Adds an array with `width` numbers for each name to /obsm or /varm. */
bool h5ad_begin_array(h5ad_writer *writer, h5ad_axis axis, const char *name, int64_t width,
                      parnmf_precision precision, parnmf_error *error);

/* Local, like h5ad_write_rows. Writes any rows of the array that was begun last. */
bool h5ad_write_array_rows(h5ad_writer *writer, range rows, const double *values,
                           parnmf_error *error);

/* Adds a string to /uns. It is the same on every rank. */
bool h5ad_write_note(h5ad_writer *writer, const char *name, const char *text, parnmf_error *error);

/* The same for a list of strings. */
bool h5ad_write_list(h5ad_writer *writer, const char *name, const name_list *strings,
                     parnmf_error *error);

/* Adds a data frame to /uns, with a column for each topic. Every rank has all names and values. */
bool h5ad_write_topic_table(h5ad_writer *writer, const char *name, const name_list *names, int k,
                            const double *values, parnmf_error *error);

/* After the columns' names: keeps a dataset's recipe, column weights (or NULL) and gene IDs, so
 * that a model fitted on this file can read new rows alike. */
bool h5ad_write_recipe(h5ad_writer *writer, const json_t *recipe, const double *column_weights,
                       const name_list *ids, parnmf_error *error);

/* Completes and closes the file. */
bool h5ad_finish(h5ad_writer *writer, parnmf_error *error);

/* For SCOPED_BY; accepts NULL. Closes an unfinished file. */
void h5ad_writer_free(h5ad_writer **writer);
