/* A model, whatever holds it: a finished solver, arrays, or an open file. */
#pragma once

#include "comm/held_rows.h"
#include "io/stored/model.h"
#include "solver/solver.h"
#include "workflow/matrix.h"

struct parnmf_model {
    parnmf_job *maker;
    model_contents contents; /* `data` is NULL for a file until model_dataset reads it */
    json_t *attributes;      /* as its file has them */
    parnmf_summary summary;
    bool loss_is_open; /* it is of a table, for which no loss was named */
    char *path;        /* where it was loaded from, or saved by the task that made it; or NULL */

    /* What `contents` points into. Each may be unused. */
    parnmf_matrix *matrix;
    dist_matrix *layout;
    nmf_solver *solver;
    held_factor held[2]; /* by parnmf_factor */
    double *penalty;     /* as in base/row_penalty.h */
    double *learnt;
    component_stability *stability;
    parnmf_progress *history;
    model_file file;
    dataset stored;
};

void model_release(parnmf_model **model);
#define MODEL_SCOPED SCOPED_BY(model_release)

/* What messages call it. */
static inline const char *model_title(const parnmf_model *model) {
    return model->path ? model->path : "the model";
}

/* A new object of one record of a history. */
json_t *progress_json(parnmf_progress step);

/* The rest are collective, and record failures in the job. */

/* An empty model, of this matrix unless that is NULL. */
parnmf_model *model_create(parnmf_job *job, parnmf_matrix *matrix);

/* Once `contents` is filled: sets the attributes, which include `more` (taken over), and makes them
 * the task's result. Saves the model, unless `out` is NULL or was not opened. */
bool model_complete(parnmf_job *job, parnmf_model *model, json_t *more, const output *out);

parnmf_model *model_load(parnmf_job *job, const char *path);
bool model_store(parnmf_job *job, parnmf_model *model, const output *out);

/* Checks that a task may use the model, and keeps its outputs off the model's files. */
bool model_accept(parnmf_job *job, const parnmf_model *model, bool needs_h);

/* Its columns' names, recipe and weights; NULL on failure. */
const dataset *model_dataset(parnmf_job *job, parnmf_model *model);

/* Appends the names of the rows of W, or columns of H, that this rank wants, if it has names. */
bool model_names(parnmf_job *job, const parnmf_model *model, parnmf_factor which, range wanted,
                 name_list *names);

/* This rank's share of H, with the penalties, in arrays that the model keeps. */
bool model_components(parnmf_job *job, parnmf_model *model, parnmf_parts *components);
