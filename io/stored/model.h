/* The model file. A checkpoint is a model file with more in it, and `transform` writes one with W
 * alone. docs/files.md gives the layouts. */
#pragma once

#include "base/sweep_summary.h"
#include "io/input.h"
#include "io/output.h"
#include "io/stored/header.h"
#include "io/stored/stored_factor.h"

/* The marker scores of all genes, kept or not, on every rank. {0} is none. */
typedef struct {
    name_list genes;
    double *scores; /* k for each gene */
} marker_table;

void marker_table_free(marker_table *markers);

/* Writing: h5_create, model_write, anything more of the caller's own, h5_finish, output_commit. */

typedef struct {
    stored_kind kind;
    int k;
    parnmf_loss loss;
    parnmf_precision precision; /* of /W and /H; see model_precision */
    factor_source w, h;         /* `h` is unused for STORED_WEIGHTS */
    const dataset *data;        /* its shape, names, recipe and column weights; not its entries */
    const parnmf_progress *history;
    int history_count;
    const double *penalty; /* as in base/row_penalty.h; may be NULL */
    const double *learnt;  /* as in base/learnt_sums.h, if W lacks some of the rows; or NULL */
    const component_stability *stability; /* of a consensus, or NULL */
    marker_table markers;
    uint64_t *checksum; /* unless NULL, the factors' checksums are added to it */
} model_contents;

/* The precision asked for, unless W in X's units could leave the range of a float. `largest` is X's
 * largest entry, to within a factor of two. */
parnmf_precision model_precision(double largest, int64_t cols, parnmf_precision asked);

/* A new object of the attributes format, format_version, parnmf_version, rows, cols, k,
 * loss_function and recipe, and those of `more`, which it borrows and which may be NULL. */
json_t *model_attributes(const model_contents *contents, json_t *more);

/* Collective. Writes the contents, with those attributes. */
bool model_write(const h5_file *file, const model_contents *contents, json_t *attributes,
                 parnmf_error *error);

/* Collective. All of those steps, for a caller that adds nothing. */
bool model_save(const output *out, const model_contents *contents, json_t *attributes,
                parnmf_error *error);

/* Reading: `SCOPED_BY(model_close) model_file model = {0}`. It must not be copied once open. In a
 * checkpoint the components are neither scaled nor ordered, and W H is X times a power of two. */

typedef struct {
    h5_file file;
    h5_array w, h;     /* m x k and k x n */
    h5_array names[2]; /* by parnmf_factor; {0} where it has none */
    stored_kind kind;
    int64_t rows, cols;
    int k;
    parnmf_loss loss;
    json_t *attributes;
} model_file;

/* Collective. Opens a model or a checkpoint. */
bool model_open(MPI_Comm comm, const char *path, model_file *model, parnmf_error *error);

/* Collective. Opens a file of STORED_WEIGHTS too, which has no H and so has 0 for `cols`. */
bool model_open_any(MPI_Comm comm, const char *path, model_file *model, parnmf_error *error);

void model_close(model_file *model);

/* Each is a new object of the attributes that users are shown. The last is collective. */
json_t *model_description(json_t *attributes, bool has_row_names, bool has_column_names);
json_t *model_file_description(const model_file *model);
json_t *model_describe(MPI_Comm comm, const char *path, parnmf_error *error);

/* The rest are local. Rows of W, or columns of H, as runs of k numbers. */
bool model_read_factor(const model_file *model, parnmf_factor which, range rows, double *values,
                       parnmf_error *error);

/* Appends the names of a range of W's rows or H's columns; nothing if the model has none. */
bool model_read_names(const model_file *model, parnmf_factor which, range rows, name_list *names,
                      parnmf_error *error);

/* A new array, which may be empty; NULL on failure. */
parnmf_progress *model_read_history(const model_file *model, int *count, parnmf_error *error);

/* The k of a consensus, in a new array; NULL for any other model, or on failure. */
component_stability *model_read_stability(const model_file *model, parnmf_error *error);

/* A new array, as in base/row_penalty.h; zeros if it has none. */
double *model_read_penalty(const model_file *model, parnmf_error *error);

/* A new array, as in base/learnt_sums.h; NULL if it has none, or on failure. */
double *model_read_learnt(const model_file *model, parnmf_error *error);

/* Leaves the table empty if the model has none. */
bool model_read_markers(const model_file *model, marker_table *markers, parnmf_error *error);

/* Fills what input_read_like needs of `trained`, which dataset_free releases. */
bool model_read_training(const model_file *model, dataset *trained, parnmf_error *error);

/* Collective. The attribute "job" of a model or a checkpoint, as a new object: all that decided the
 * result. NULL on failure. */
json_t *model_read_job(MPI_Comm comm, const char *path, parnmf_error *error);
