/* One run of the task `sweep`, shared by its files: sweep.c (the steps), sweep_fits.c (the fits)
 * and sweep_analysis.c (from the fits to the summary). */
#pragma once

#include "analysis/sweep_fit.h"
#include "io/stored/kept_fits.h"
#include "workflow/known/known.h"
#include "workflow/outputs.h"
#include "workflow/sweeping/sweep.h"

typedef struct {
    parnmf_job *job;
    parnmf_options options; /* with the threads */
    sweep_extent extent;    /* joined with that of an earlier run */
    int least_k, greatest_k;
    json_t *identity;
    known_components known;
    parnmf_matrix *matrix;
    row_block sample;   /* of its rows, if they are too many for the memory */
    const row_block *x; /* what is fitted: the sample, or else the matrix */
    job_output out;
    kept_fits kept;        /* without a folder, if the sweep has no file */
    parnmf_sweep *earlier; /* what the file held, or NULL */
    parnmf_sweep *result;

    int64_t heldout_rows, training_rows;
    fit_id *fits;             /* the trials and then the restarts, each from the greatest k down */
    trial_record *trials;     /* by their place in `fits` */
    restart_record *restarts; /* of one k at a time */
    int64_t fit_count, fits_reused, fits_run;
    int groups;
    parnmf_stop stopped;
    double read_seconds, fit_seconds, analysis_seconds;
} sweep_run;

/* The options by which memory is reckoned: the greatest k, on any grid. */
parnmf_options largest_fit(const sweep_run *run);

/* The rest are collective. */

/* Lists the fits and runs those that are not kept, unless it is stopped. */
bool run_fits(sweep_run *run);

/* Makes run->result, with a place for each k. */
bool begin_result(sweep_run *run);

/* Summarizes run->restarts, which are those of this k, and frees them. */
bool analyze_restarts(sweep_run *run, int k);

/* Reads what the folder keeps, if there is one, and completes run->result. */
bool finish_analysis(sweep_run *run);
