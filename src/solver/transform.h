/* W for new rows under fixed components. */
#pragma once

#include "sparse/row_block.h"

typedef struct {
    double loss, relative_error; /* KL leaves out terms that are in no component */
    double norm;                 /* of X */
    int64_t unconverged_rows;    /* rows that reached max_iter */
} transform_summary;

/* The default tol for a model with this relative error on its own data. A row must be solved more
 * closely than the model fits it, or a huge column would hide all the others. */
double transform_default_tol(double model_error);

/* Solves some rows of X at a time. A row's result depends on no other row. */
typedef struct transformer transformer;

/* Collective. Borrows the components. Reads tol, max_iter, precision and threads, and works in
 * double if single could not meet tol. NULL on failure. */
transformer *transformer_create(const row_block *x, const parnmf_parts *components,
                                const parnmf_options *options, parnmf_error *error);
void transformer_destroy(transformer **t);

/* Local. `w` takes k numbers for each of the rows. With `measures` they count in the summary. */
bool transformer_solve(transformer *t, const csr *rows, double *w, bool measures,
                       parnmf_error *error);

/* Local. Frees what only transformer_solve needs, which is as large as H. */
void transformer_end_solving(transformer *t);

/* Collective, and the last call. */
transform_summary transformer_summarize(transformer *t);

/* Collective. All of those steps, for all of this rank's rows. The summary may be NULL. */
bool transform_rows(const row_block *x, const parnmf_parts *components,
                    const parnmf_options *options, double *w, transform_summary *summary,
                    parnmf_error *error);
