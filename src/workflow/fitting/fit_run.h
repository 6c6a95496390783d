/* One fit on a laid-out matrix, from its start or its checkpoint to its finished factors. The task
 * `fit` runs one, and a sweep runs many. */
#pragma once

#include "workflow/checkpoint.h"
#include "workflow/outputs.h"
#include "workflow/start_file.h"

/* What an update goes on from; see solver_start_update. */
typedef struct {
    factor_source h;
    const double *learnt; /* NULL unless the fit is an update */
} earlier_model;

/* `SCOPED_BY(fit_run_free) fit_run run = {...}`. It must not be moved once it has an output. */
typedef struct {
    /* Set by the caller. */
    parnmf_job *job;
    MPI_Comm comm;  /* the job's, or a group's */
    bool in_sweep;  /* it is silent, and replaces a checkpoint that it cannot use */
    bool on_sample; /* it is the start of another fit, and has no checkpoints */
    parnmf_options options;
    start_file start;
    earlier_model earlier;
    json_t *identity; /* borrowed */
    const dataset *data;
    const dist_matrix *layout;
    row_block sample;        /* to start on, if it has arrays; the run frees them */
    bool searches_in_passes; /* as well as on the sample */

    job_output out; /* unopened if there are no checkpoints */
    checkpoints checkpoints;
    nmf_solver *solver;
    int resumed_at, saved_at; /* iterations, or 0 */
    parnmf_stop stopped;
    struct {
        double restore, checkpoints; /* the phases that the solver does not time itself */
        double step, save;           /* what to allow for an iteration or a product, and a save */
    } seconds;
    double began_iterating, last_call, last_save; /* by the clock */
    parnmf_error save_error;
} fit_run;

void fit_run_free(fit_run *run);

static inline bool has_checkpoints(const fit_run *run) {
    return run->out.job != NULL;
}

static inline bool has_given_start(const fit_run *run) {
    return is_given(run->start.source) || run->options.start_h || run->earlier.learnt;
}

/* The rest are collective. */

/* Claims the file that the result will go to, if any. The checkpoints are kept beside it. */
bool fit_run_claim(fit_run *run, const char *path);

/* Creates the solver, resumes or starts it, iterates and finishes. False on failure, and also with
 * no failure if it was stopped and left a checkpoint. */
bool fit_run_solve(fit_run *run);

/* A new object of the attributes that a model and a checkpoint share. */
json_t *fit_attributes(const fit_run *run, int iterations, parnmf_stop_reason reason, double loss,
                       double relative_error);

/* fit_resume.c */

/* Without the option `force`, refuses a model or a checkpoint of another fit. */
bool check_earlier_work(fit_run *run);

/* Removes checkpoints of this fit, which a kill just after its model was written has left. */
void remove_own_checkpoints(fit_run *run);

/* Creates the solver, and resumes it from the newest sound checkpoint if there is one. */
bool create_or_resume(fit_run *run, const parnmf_options *options);
