/* Between iterations: progress, and the decisions to save and to stop. */
#include "cli/fitting/fit_run.h"

#include "base/clock.h"
#include "cli/fitting/job_estimate.h"
#include "comm/collective.h"

#include <math.h>

/* Until a save has been timed, the disk is taken to be slow. */
static const double assumed_bytes_per_second = 100e6, assumed_latency = 0.05;

/* An iteration or a save may take this many times as long as those before it. */
static const double safety_factor = 2;

/* The allowance for an iteration follows the slowest of late, since the first is often slow. */
static const double allowance_decay = 0.9;

static double estimate_save_seconds(const fit_run *run) {
    solver_state state = solver_get_state(run->solver);
    double numbers = 0;
    for (int i = 0; i < state.factor_count; i++)
        numbers += (double)factor_length(state.factors[i]) * run->options.k;
    const dataset *data = &run->data;
    double bytes = numbers * (double)real_size(run->options.precision) +
                   padded_name_bytes(run->s->comm, data->block.rows,
                                     names_longest(&data->row_names), &data->column_names);
    return assumed_latency + bytes / assumed_bytes_per_second;
}

static void show_step(fit_run *run, const parnmf_progress *step) {
    double elapsed = clock_seconds() - run->progress.begun;
    bool kl = run->options.loss == PARNMF_KL;
    progress_show(&run->progress, "iteration %4d   %s %-11.8g   %.3g iterations/s   %.1f s",
                  step->iteration, kl ? "divergence" : "error",
                  kl ? step->loss : step->relative_error,
                  (step->iteration - run->resumed_at) / elapsed, step->seconds);
}

static bool save(fit_run *run, const parnmf_progress *step) {
    double begun = clock_seconds();
    json_auto_t *attributes = checkpoint_attributes(run, step);
    if (!attributes)
        record_failure(&run->save_error, PARNMF_NO_MEMORY, "out of memory for a checkpoint");
    if (!checkpoints_save(&run->checkpoints, run->solver, &run->options, &run->data, attributes,
                          &run->save_error))
        return false;
    run->saved_at = step->iteration;
    run->last_save = run->last_call = clock_seconds();
    run->save_seconds = run->last_save - begun;
    run->seconds.checkpoints += run->save_seconds;
    progress_clear(&run->progress);
    say(run->s, "Saved iteration %d to %s in %.2f s", step->iteration,
        run->checkpoints.paths[NEWEST], run->save_seconds);
    return true;
}

/* Times the step that has just ended. Returns what to allow for another, and then a save. */
static double seconds_to_go_on(fit_run *run) {
    double now = clock_seconds();
    run->step_seconds = fmax(now - run->last_call, allowance_decay * run->step_seconds);
    run->last_call = now;
    return safety_factor * (run->step_seconds + run->save_seconds);
}

bool between_iterations(const parnmf_progress *step, void *context) {
    fit_run *run = context;
    double needed = seconds_to_go_on(run);
    if (progress_due(&run->progress))
        show_step(run, step);

    bool due = run->last_call - run->last_save >= run->settings->checkpoint_every;
    int wishes[] = {due, (int)deadline_check(&run->deadline, needed + due * run->save_seconds)};
    all_reduce(run->s->comm, wishes, LENGTH_OF(wishes), MPI_INT, MPI_MAX);
    run->stopped = (stop_cause)wishes[1];
    if ((wishes[0] || run->stopped != STOP_NONE) && !save(run, step))
        return false;
    return run->stopped == STOP_NONE;
}

static bool saves_succeeded(fit_run *run) {
    return !failed(&run->save_error) ||
           fail(&run->s->error, run->save_error.status, "%s", run->save_error.message);
}

bool iterate(fit_run *run) {
    session *s = run->s;
    run->progress = progress_begin(s);
    run->last_call = clock_seconds();
    run->last_save = run->last_call - solver_summary(run->solver)->start_seconds;
    run->save_seconds = estimate_save_seconds(run);
    hold_signals();
    bool ran = solver_run(run->solver, &s->error);
    progress_clear(&run->progress);
    return saves_succeeded(run) && ran;
}

bool secure_iterations(fit_run *run) {
    int count = 0;
    const parnmf_progress *history = solver_history(run->solver, &count);
    if (count > max64(run->resumed_at, run->saved_at))
        save(run, &history[count - 1]);
    return saves_succeeded(run);
}

static bool between_products(void *context) {
    fit_run *run = context;
    stop_cause cause = deadline_check(&run->deadline, seconds_to_go_on(run));
    run->stopped = (stop_cause)all_reduce_int64(run->s->comm, cause, MPI_MAX);
    return run->stopped == STOP_NONE;
}

bool search_for_bound(fit_run *run) {
    say(run->s, "Finding the SVD bound");
    run->stopped = STOP_NONE;
    run->last_call = clock_seconds();
    return solver_find_bound(run->solver, (svd_watch){between_products, run}, &run->s->error);
}
