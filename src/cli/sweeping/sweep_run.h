/* One run of `sweep`, shared by the files that it is made of: commands/sweep.c (the steps),
 * sweep_fits.c (the fits), sweep_analysis.c (from fits to the file) and sweep_table.c. */
#pragma once

#include "cli/fitting/deadline.h"
#include "io/input.h"
#include "io/stored/kept_fits.h"
#include "io/stored/sweep.h"

typedef struct {
    bool has[PARNMF_MAX_K + 1];
} k_set;

/* How much is asked for. It may grow from run to run. */
typedef struct {
    k_set ks;
    int restarts, trials;
} sweep_extent;

typedef struct {
    const char *output;
    sweep_extent extent;
    int groups;
    parnmf_options fitting;
    double checkpoint_every, time_limit;
    input_options input;
} sweep_settings;

typedef struct {
    session *s;
    const sweep_settings *settings;
    parnmf_options options; /* with the threads */
    sweep_extent extent;    /* with that of an earlier run */
    int least_k, greatest_k;
    deadline deadline;
    output out;
    json_t *job;
    dataset data;
    kept_fits kept;
    sweep_file result;

    int64_t heldout_rows;
    fit_id *fits; /* the trials and then the restarts, each from the greatest k down */
    int64_t fit_count, fits_reused, fits_run;
    int groups;
    stop_cause stopped;
    double read_seconds, fit_seconds, analysis_seconds;
} sweep_run;

/* The options by which memory is reckoned: the greatest k, on any grid. */
parnmf_options largest_fit(const sweep_run *run);

/* Collective. Lists the fits and runs those that are not kept, unless it is stopped. It consumes
 * the entries of run->data. */
bool run_fits(sweep_run *run);

/* Collective. Fills run->result from the kept fits, and writes the output. */
bool analyze_and_write(sweep_run *run);

void print_sweep_table(const session *s, const sweep_summary *summary);
