#include "workflow/fitting/fit_run.h"

#include "base/choices.h"
#include "base/clock.h"
#include "dist/workspace.h"
#include "solver/caller_input.h"
#include "workflow/fitting/job_estimate.h"
#include "workflow/user_text.h"

#include <math.h>

/* Until a save has been timed, the disk is taken to be slow. */
static const double assumed_bytes_per_second = 100e6, assumed_latency = 0.05;
/* An iteration or a save may take this many times as long as those before it. */
static const double safety_factor = 2;
/* The allowance for an iteration follows the slowest of late, since the first is often slow. */
static const double allowance_decay = 0.9;

bool fit_run_claim(fit_run *run, const char *path) {
    return claim_output(run->job, run->comm, path, true, "h5", &run->out) &&
           (!path || (checkpoints_open(&run->out.file, &run->checkpoints, &run->job->error) &&
                      check_writable(run->job, run->comm, run->checkpoints.paths[NEWEST]) &&
                      check_writable(run->job, run->comm, run->checkpoints.paths[OLDER])));
}

void fit_run_free(fit_run *run) {
    solver_destroy(&run->solver);
    row_block_free(&run->sample);
    checkpoints_close(&run->checkpoints);
    release_output(&run->out);
}

/* json_real gives NULL for a NaN, which "o*" leaves out. */
json_t *fit_attributes(const fit_run *run, int iterations, parnmf_stop_reason reason, double loss,
                       double relative_error) {
    const parnmf_summary *summary = solver_summary(run->solver);
    const settings *s = &run->job->settings;
    bool given = has_given_start(run);
    json_t *all = json_pack(
        "{si ss so* so* ss ss si so si ss sI so* sf sf sO}", "iterations", iterations,
        "stop_reason", stop_reason_names[reason], "loss", json_real(loss), "relative_error",
        json_real(relative_error), "solver", solver_names[summary->solver], "init",
        given ? "given" : init_names[summary->init], "ranks", comm_size(run->comm), "grid",
        json_sprintf("%dx%d", summary->grid_rows, summary->grid_cols), "threads", summary->threads,
        "kernels", summary->kernels, "bytes_sent_per_iteration",
        (json_int_t)summary->bytes_sent_per_iteration, "imbalance", json_real(summary->imbalance),
        "checkpoint_every", s->checkpoint_every, "time_limit", s->time_limit, "job", run->identity);
    json_object_update_missing(all, run->identity);
    json_object_del(all, "svd_bound"); /* in a model, that names the bound itself */
    if (run->start.source.path)
        json_object_set_new(all, "init_from", json_text(run->start.source.path));
    if (!given)
        json_object_del(all, "init_from_fingerprint");
    if (run->layout->streamed && !run->earlier.learnt)
        json_object_set_new(all, "streamed", json_true());
    if (run->sample.rows > 0)
        json_object_set_new(all, "sample_rows", json_integer(run->sample.rows));
    return all;
}

/* Between iterations: progress, and the decisions to save and to stop */

static double estimate_save_seconds(const fit_run *run) {
    const dataset *data = run->data;
    double bytes = solver_state_bytes(run->solver) +
                   saved_name_bytes(run->comm, data->block.rows, names_lengths(&data->row_names),
                                    &data->column_names);
    return assumed_latency + bytes / assumed_bytes_per_second;
}

static void show_step(const fit_run *run, const parnmf_progress *step) {
    bool has_error = !isnan(step->relative_error);
    double rate = (step->iteration - run->resumed_at) / (clock_seconds() - run->began_iterating);
    const char *kind = run->on_sample ? "on the sample, " : "";
    say_progress(run->job, step->iteration, 0,
                 "%siteration %4d   %s %-11.8g   %.3g iterations/s   %.1f s", kind, step->iteration,
                 has_error ? "error" : "divergence", has_error ? step->relative_error : step->loss,
                 rate, step->seconds);
}

static bool save(fit_run *run, const parnmf_progress *step) {
    double begun = clock_seconds();
    json_auto_t *attributes =
        fit_attributes(run, step->iteration, PARNMF_INTERRUPTED, step->loss, step->relative_error);
    if (!attributes)
        record_failure(&run->save_error, PARNMF_NO_MEMORY, "out of memory for a checkpoint");
    if (!checkpoints_save(&run->checkpoints, run->solver, &run->options, run->data, attributes,
                          &run->save_error))
        return false;
    run->saved_at = step->iteration;
    run->last_save = run->last_call = clock_seconds();
    run->seconds.save = run->last_save - begun;
    run->seconds.checkpoints += run->seconds.save;
    if (!run->in_sweep)
        say(run->job, PARNMF_NOTE, "Saved iteration %d to %s in %.2f s", step->iteration,
            run->checkpoints.paths[NEWEST], run->seconds.save);
    return true;
}

/* Times the step that has just ended. Returns what to allow for another, and then a save. */
static double seconds_to_go_on(fit_run *run) {
    double now = clock_seconds();
    run->seconds.step = fmax(now - run->last_call, allowance_decay * run->seconds.step);
    run->last_call = now;
    return safety_factor * (run->seconds.step + run->seconds.save);
}

static bool between_iterations(const parnmf_progress *step, void *context) {
    fit_run *run = context;
    const parnmf_options *options = &run->options;
    double needed = seconds_to_go_on(run);
    if (!run->in_sweep)
        show_step(run, step);
    bool due = run->last_call - run->last_save >= run->job->settings.checkpoint_every;
    enum { SAVE, STOP };
    int wishes[] = {
        [SAVE] = due, [STOP] = (int)job_should_stop(run->job, needed + due * run->seconds.save)};
    if (options->monitor && !options->monitor(step, options->monitor_context))
        wishes[STOP] = (int)max64(wishes[STOP], PARNMF_STOP_FOR_TIME);
    if (run->on_sample && wishes[STOP] == PARNMF_STOP_FOR_TIME) /* or no run would get further */
        wishes[STOP] = PARNMF_GO_ON;
    all_reduce(run->comm, wishes, LENGTH_OF(wishes), MPI_INT, MPI_MAX);
    run->stopped = (parnmf_stop)wishes[STOP];
    bool saves = has_checkpoints(run) && (wishes[SAVE] || run->stopped != PARNMF_GO_ON);
    return (!saves || save(run, step)) && run->stopped == PARNMF_GO_ON;
}

/* The steps of a fit */

static bool load_slab(fit_run *run, parnmf_factor which, const parnmf_slab *slab) {
    dist_factor *factor = solver_factor(run->solver, which);
    parnmf_error *error = &run->job->error;
    return check_slabs(run->comm, slab, which == PARNMF_W ? "W" : "H", factor_length(factor),
                       error) &&
           factor_set_rows(factor, (range){slab->first, slab->count}, slab->values, error);
}

static bool start_from_file(fit_run *run) {
    int64_t matched = 0, cols = run->data->block.cols;
    if (!start_file_load(run->start, run->data, run->options.k, run->solver, &matched,
                         &run->job->error))
        return false;
    if (matched < cols)
        say(run->job, PARNMF_NOTE,
            "Note: %s names %lld of the matrix's %lld columns; the others start at zero",
            source_title(run->start.source), (long long)matched, (long long)cols);
    return true;
}

/* The sample has the whole ordinary fit, with its start and its search. It is in a unit of its own,
 * so it goes without the penalties that are in X's. */
static bool start_on_sample(fit_run *run) {
    parnmf_error *error = &run->job->error;
    say(run->job, PARNMF_NOTE, "Starting on a sample of %lld rows", (long long)run->sample.rows);
    parnmf_options options = run->options;
    options.alpha_w = options.alpha_h = 0;
    options.svd_bound = false;
    options.monitor = NULL;
    SCOPED_BY(dist_matrix_destroy)
    dist_matrix *layout = dist_matrix_create(&run->sample, true, &options, error);
    if (layout) {
        layout->is_sample = run->layout->streamed != NULL;
        trim_heap(layout);
    }
    SCOPED_BY(fit_run_free)
    fit_run part = {.job = run->job,
                    .comm = run->comm,
                    .on_sample = true,
                    .options = options,
                    .start = run->start,
                    .data = run->data,
                    .layout = layout};
    if (!layout || !fit_run_solve(&part) || (part.stopped != PARNMF_GO_ON && has_checkpoints(run)))
        return false;
    dist_matrix_drop_entries(layout);
    factor_destroy(solver_factor(part.solver, PARNMF_W));
    return_freed_memory(LARGE_ENTRIES);
    return solver_start_from_sample(run->solver, part.solver, run->searches_in_passes, error);
}

static bool start(fit_run *run) {
    const parnmf_options *options = &run->options;
    parnmf_error *error = &run->job->error;
    if (run->earlier.learnt)
        return solver_start_update(run->solver, run->earlier.h, run->earlier.learnt, error);
    if (run->sample.local.offsets)
        return start_on_sample(run);
    if (is_given(run->start.source))
        return start_from_file(run);
    if (!options->start_h)
        return solver_start(run->solver, error);
    return (!options->start_w || load_slab(run, PARNMF_W, options->start_w)) &&
           load_slab(run, PARNMF_H, options->start_h) &&
           solver_start_given(run->solver, options->start_w != NULL, error);
}

static bool iterate(fit_run *run) {
    run->began_iterating = run->last_call = clock_seconds();
    run->last_save = run->last_call - solver_summary(run->solver)->start_seconds;
    if (has_checkpoints(run)) {
        run->seconds.save = estimate_save_seconds(run);
        run->job->has_unsaved_work = true;
    }
    bool ran = solver_run(run->solver, &run->job->error);
    return pass_on(&run->save_error, &run->job->error) && ran;
}

/* The search for the SVD bound and the pass that writes W are long, and cannot be saved. */
static bool save_last_iteration(fit_run *run) {
    int count = 0;
    const parnmf_progress *history = solver_history(run->solver, &count);
    if (has_checkpoints(run) && count > max64(run->resumed_at, run->saved_at))
        save(run, &history[count - 1]);
    return pass_on(&run->save_error, &run->job->error);
}

static bool between_products(void *context) {
    fit_run *run = context;
    parnmf_stop wish = job_should_stop(run->job, seconds_to_go_on(run));
    run->stopped = (parnmf_stop)all_reduce_int64(run->comm, wish, MPI_MAX);
    return run->stopped == PARNMF_GO_ON;
}

/* If time runs out, the SVD bound is left to the next run, which has no iterations to do. If that
 * one runs out too, it settles for an estimate. */
static bool find_bound(fit_run *run) {
    say(run->job, PARNMF_NOTE, "Finding the SVD bound");
    run->stopped = PARNMF_GO_ON;
    run->last_call = clock_seconds();
    if (!solver_find_bound(run->solver, (svd_watch){between_products, run}, &run->job->error))
        return false;
    if (run->stopped == PARNMF_GO_ON)
        return true;
    if (has_checkpoints(run) && (run->stopped >= PARNMF_STOP_SOON || run->saved_at > 0))
        return false;
    say(run->job, PARNMF_WARNING,
        "the search for the SVD bound stopped ahead of the time limit, so the model has only an "
        "estimate");
    return true;
}

bool fit_run_solve(fit_run *run) {
    parnmf_options watched = run->options;
    watched.monitor = between_iterations;
    watched.monitor_context = run;
    if (!create_or_resume(run, &watched) || (run->resumed_at == 0 && !start(run)))
        return false;
    if (run->sample.rows > 0)
        return_freed_memory(LARGE_ENTRIES);
    if (!iterate(run))
        return false;
    if (has_checkpoints(run) && solver_summary(run->solver)->stop_reason == PARNMF_INTERRUPTED)
        return false;
    bool bound = run->options.svd_bound, saves = bound || run->layout->streamed;
    return (!saves || save_last_iteration(run)) && solver_finish(run->solver, &run->job->error) &&
           (!bound || find_bound(run));
}
