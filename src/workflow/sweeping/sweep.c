/* The task `sweep`: check the options and earlier work, read X, run the fits, summarize, save. */
#include "workflow/sweeping/sweep_run.h"

#include "base/choices.h"
#include "base/clock.h"
#include "io/stored/header.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/fitting/strategy.h"
#include "workflow/format_1.h"
#include "workflow/identity.h"
#include "workflow/text_defaults.h"

#include <stdlib.h>

enum { MAX_RESTARTS = 1000 };

/* The handle */

parnmf_sweep *sweep_create(parnmf_job *job, const char *path) {
    parnmf_sweep *sweep = allocate_zeroed(1, sizeof *sweep, &job->error);
    if (sweep)
        *sweep =
            (parnmf_sweep){job_retain(job), path ? format_text(&job->error, "%s", path) : NULL};
    if (!job_agree(job))
        sweep_release(&sweep);
    return sweep;
}

void parnmf_sweep_destroy(parnmf_sweep *sweep) {
    if (!sweep)
        return;
    sweep_contents_free(&sweep->contents);
    parnmf_job_destroy(sweep->maker);
    free(sweep->path);
    free(sweep);
}

void sweep_release(parnmf_sweep **sweep) {
    parnmf_sweep_destroy(*sweep);
    *sweep = NULL;
}

parnmf_sweep *sweep_load(parnmf_job *job, const char *path) {
    parnmf_sweep *sweep = sweep_create(job, path);
    if (sweep && sweep_read(job->comm, path, true, &sweep->contents, &job->error) &&
        sweep->contents.version == 1)
        format_1_read_origin(path, &sweep->contents, &job->error);
    if (job_agree(job) && sweep)
        restate_earlier_defaults(sweep->contents.identity, sweep->contents.origin);
    else
        sweep_release(&sweep);
    return sweep;
}

bool sweep_accept(parnmf_job *job, const parnmf_sweep *sweep) {
    protect_result(job, sweep->path, json_object_get(sweep->contents.origin, "paths"));
    return check_same_ranks(job, sweep->maker);
}

/* The task */

static bool check_options(sweep_run *run, const char *path) {
    parnmf_job *job = run->job;
    sweep_extent *extent = &run->extent;
    int k = run->options.k;
    if (k >= 1 && k <= PARNMF_MAX_K)
        *extent = (sweep_extent){.restarts = extent->restarts, .trials = extent->trials};
    else if (k != SEVERAL_KS || !was_given(&job->settings, "k"))
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "`k` takes K,FROM-TO[:STEP],... from 1 to %d, not '%d'", PARNMF_MAX_K, k);
    extent->ks.has[max64(k, 0)] = k > 0;
    if (extent->restarts < 1 || max64(extent->restarts, extent->trials) > MAX_RESTARTS)
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "`restarts` must be from 1 to %d, and `trials` from 0 to %d", MAX_RESTARTS,
                    MAX_RESTARTS);
    if (!path && job->settings.groups > 1)
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "`groups` needs a path, since groups hand over their fits through its folder");
    parnmf_options any_grid = largest_fit(run);
    if (!solver_check_options(&any_grid, job->ranks, &job->error))
        return false;
    if (run->options.init != PARNMF_INIT_AUTO && run->options.init != PARNMF_INIT_RANDOM)
        say(job, PARNMF_WARNING,
            "`init=%s` starts all restarts nearly alike, so they will agree more than seeds do",
            init_names[run->options.init]);
    run->identity = fit_options_to_json(&run->options);
    json_object_del(run->identity, "k");
    known_identify(&run->known, run->identity);
    return job_require(job, run->identity);
}

/* Without `force`, an existing output must be a sweep, which this run then repeats or extends. */
static bool claim_files(sweep_run *run, const char *path) {
    parnmf_job *job = run->job;
    if (!claim_output(job, job->comm, path, true, "h5", &run->out))
        return false;
    if (!path)
        return true;
    bool extends = run->out.file.existed && !job->settings.force;
    if (extends && kind_of_file(job->comm, path, &job->error) != STORED_SWEEP)
        return fail(&job->error, PARNMF_IO_ERROR, "%s exists; `force` replaces it", path);
    return (!extends || (run->earlier = sweep_load(job, path))) &&
           kept_fits_open(job->comm, path, run->identity, &run->kept, &job->error);
}

static bool check_identity(sweep_run *run, const json_t *earlier, const char *path) {
    identity_difference difference = compare_identities(earlier, run->identity);
    return !earlier || !*difference.text ||
           fail(&run->job->error, PARNMF_BAD_INPUT,
                "%s belongs to another sweep: %s; `force` starts again", path, difference.text);
}

/* With `force`, the fits of another sweep go, but only once the new input has proved sound. */
static bool check_earlier_sweep(sweep_run *run, bool input_is_read) {
    parnmf_job *job = run->job;
    if (!run->kept.folder)
        return true;
    bool force = job->settings.force;
    const json_t *finished = run->earlier ? run->earlier->contents.identity : NULL;
    json_auto_t *kept = job->rank == 0 ? kept_fits_job(&run->kept, &job->error) : NULL;
    if (!force || input_is_read)
        format_1_continue(job->comm, finished ? finished : kept, run->identity, &run->options);
    if (!force && check_identity(run, finished, run->out.file.path))
        check_identity(run, kept, run->kept.folder);
    if (force && input_is_read && kept && !json_equal(kept, run->identity))
        kept_fits_clear(&run->kept, &job->error);
    return job_agree(job);
}

/* Joins the earlier sweep's extent to the one asked for, and tells whether that adds anything. */
static bool join_extents(sweep_run *run) {
    const sweep_summary *earlier =
        run->earlier ? &run->earlier->contents.summary : &(sweep_summary){0};
    sweep_extent *extent = &run->extent;
    bool adds = extent->restarts > earlier->restarts || extent->trials > earlier->trials;
    extent->restarts = (int)max64(extent->restarts, earlier->restarts);
    extent->trials = (int)max64(extent->trials, earlier->trials);
    for (int k = 1; k <= PARNMF_MAX_K; k++) {
        bool had = sweep_summary_at(earlier, k) != NULL;
        adds |= extent->ks.has[k] && !had;
        extent->ks.has[k] |= had;
        if (extent->ks.has[k] && run->least_k == 0)
            run->least_k = k;
        if (extent->ks.has[k])
            run->greatest_k = k;
    }
    return adds;
}

/* Hundreds of streamed fits would take too long, so an X that is too large gives way to a sample.
 */
static bool choose_rows(sweep_run *run, const parnmf_options *largest) {
    parnmf_job *job = run->job;
    run->x = &run->matrix->data.block;
    if (!sample_if_too_large(job, run->matrix, largest, run->out.folder, &run->sample))
        return false;
    if (!run->sample.local.offsets)
        return true;
    say(job, PARNMF_WARNING,
        "for lack of memory, this sweep fits a sample of %lld of the %lld rows",
        (long long)run->sample.rows, (long long)run->x->rows);
    run->x = &run->sample;
    json_object_set_new(run->identity, "sample_rows", json_integer(run->sample.rows));
    return true;
}

static bool read_input(sweep_run *run, const parnmf_input *input) {
    parnmf_job *job = run->job;
    double begun = clock_seconds();
    parnmf_options largest = largest_fit(run), least = largest;
    least.k = run->least_k;
    memory_room room = room_for_fitting(job->comm, &largest, run->out.folder);
    if (!solver_check_options(&least, job->ranks, &job->error) ||
        !(run->matrix = matrix_for_fitting(job, input, &job->settings, &largest, room)) ||
        !identify_dataset(job, &run->matrix->data, run->identity) ||
        !known_place(job, &run->known, &run->matrix->data, run->identity) ||
        !choose_rows(run, &largest))
        return false;
    run->kept.rows = run->x->rows;
    run->kept.cols = run->x->cols;
    run->read_seconds = clock_seconds() - begun;
    return solver_check_k(run->greatest_k, &run->known.placed, run->kept.rows, run->kept.cols,
                          &job->error);
}

/* Takes over `result`. */
static void set_result(const sweep_run *run, json_t *result) {
    json_object_update_new(result, json_pack("{sI sI si s{sf sf sf sf}}", "fits_run",
                                             (json_int_t)run->fits_run, "fits_reused",
                                             (json_int_t)run->fits_reused, "groups", run->groups,
                                             "seconds", "read", run->read_seconds, "fits",
                                             run->fit_seconds, "analysis", run->analysis_seconds,
                                             "total", clock_seconds() - run->job->begun));
    run->job->result = result;
}

static bool end_stopped(const sweep_run *run) {
    set_result(run, json_pack("{ss sI}", "stop_reason", "interrupted", "fits",
                              (json_int_t)run->fit_count));
    return fail(&run->job->error, PARNMF_STOPPED, "stopped with %lld of %lld fits done",
                (long long)run->fits_reused + run->fits_run, (long long)run->fit_count);
}

static bool extend(sweep_run *run) {
    parnmf_job *job = run->job;
    sweep_release(&run->earlier);
    if (!begin_result(run) || !known_begin_sweep(job, &run->known, &run->result->contents) ||
        !run_fits(run))
        return false;
    if (run->fits_reused + run->fits_run < run->fit_count || run->stopped == PARNMF_STOP_NOW)
        return end_stopped(run);
    double begun = clock_seconds() - run->analysis_seconds;
    const output *out = &run->out.file;
    if (!finish_analysis(run) ||
        (out->path && !sweep_save(out, &run->result->contents, &job->error)))
        return false;
    run->analysis_seconds = clock_seconds() - begun;
    if (out->path)
        say(job, PARNMF_NOTE, "Wrote %s: fits %.2f s, analysis %.2f s", out->path, run->fit_seconds,
            run->analysis_seconds);
    return true;
}

static void run_sweep(sweep_run *run, const parnmf_input *input, const char *path) {
    parnmf_job *job = run->job;
    run->extent = job->settings.sweep;
    choose_loss(job, input);
    run->options = job->settings.fit;
    run->options.threads = job->threads;
    run->options.svd_bound = false;
    run->options.start_w = run->options.start_h = NULL;
    protect_task_input(job, input);
    if (!known_open(job, &run->known, &run->options) || !check_options(run, path) ||
        !claim_files(run, path) || !check_earlier_sweep(run, false))
        return;
    bool adds = join_extents(run);
    if (!read_input(run, input) || !check_earlier_sweep(run, true) || (adds && !extend(run)))
        return;
    if (!adds) {
        say(job, PARNMF_NOTE, "%s holds all of this sweep, so there is nothing to do", path);
        run->result = run->earlier;
        run->earlier = NULL;
    }
    set_result(run, sweep_summary_json(&run->result->contents.summary));
}

static void sweep_run_free(sweep_run *run) {
    for (int r = 0; run->restarts && r < run->extent.restarts; r++)
        restart_record_free(&run->restarts[r]);
    free(run->restarts);
    free(run->trials);
    free(run->fits);
    sweep_release(&run->earlier);
    sweep_release(&run->result);
    kept_fits_close(&run->kept);
    row_block_free(&run->sample);
    matrix_release(&run->matrix);
    known_free(&run->known);
    json_decref(run->identity);
    release_output(&run->out);
}

parnmf_status parnmf_run_sweep(parnmf_job *job, const parnmf_input *input, const char *path,
                               parnmf_sweep **sweep, parnmf_error *error) {
    SCOPED_BY(sweep_run_free) sweep_run run = {.job = job};
    if (task_begin(job, input, "an input"))
        run_sweep(&run, input, path);
    return task_end_with(job, &run.result, sweep, error);
}
