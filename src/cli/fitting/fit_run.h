/* One run of `fit`, shared by the files that it is made of: commands/fit.c (the steps),
 * fit_resume.c (earlier runs' work), fit_monitor.c (between iterations) and fit_summary.c. */
#pragma once

#include "cli/fitting/deadline.h"
#include "cli/progress.h"
#include "workflow/checkpoint.h"
#include "workflow/start_file.h"

typedef struct {
    const char *output;
    parnmf_options fitting;
    start_file start;
    double checkpoint_every, time_limit;
    input_options input;
} fit_settings;

/* The phases that the solver does not time itself. */
typedef struct {
    double read, restore, checkpoints, write;
} phase_seconds;

typedef struct {
    session *s;
    const fit_settings *settings;
    parnmf_options options; /* with the threads and the monitor */
    output out;
    checkpoints checkpoints;
    json_t *job; /* all that decides the result; the input's component joins it once that is read */
    dataset data;
    parnmf_precision storage;
    dist_matrix *matrix;
    nmf_solver *solver;
    phase_seconds seconds;
    int resumed_at, saved_at; /* iterations, or 0 */

    deadline deadline;
    progress_line progress;
    double last_call, last_save;       /* by the clock */
    double step_seconds, save_seconds; /* what to allow for an iteration or product, and a save */
    stop_cause stopped;
    parnmf_error save_error;
} fit_run;

/* fit_resume.c. Each is collective. */

/* Without --force, refuses a model or a checkpoint of another job. */
bool check_earlier_work(fit_run *run);

/* Removes checkpoints of this job, which a kill just after its model was written has left. */
void remove_own_checkpoints(fit_run *run);

/* Resumes from the newest sound checkpoint, and sets resumed_at. True if there is none. */
bool resume_if_possible(fit_run *run);

/* fit_monitor.c */

bool between_iterations(const parnmf_progress *step, void *context);

/* Collective. Runs the solver, with progress and checkpoints, until it ends or is stopped. */
bool iterate(fit_run *run);

/* Collective. Saves the last iteration, unless a checkpoint has it. */
bool secure_iterations(fit_run *run);

/* Collective. Sets `stopped` if a signal or the deadline cuts it short. */
bool search_for_bound(fit_run *run);

/* fit_summary.c */

/* New objects, for a checkpoint at this step and for the finished model. */
json_t *checkpoint_attributes(const fit_run *run, const parnmf_progress *step);
json_t *model_attributes(const fit_run *run);

/* The result of a run that left a model or a checkpoint at `path`. */
bool print_fit_json(fit_run *run, const char *path);
void print_fit_summary(const fit_run *run);
