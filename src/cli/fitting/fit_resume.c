/* What earlier runs left beside the output, and whether it belongs to this job. */
#include "cli/fitting/fit_run.h"

#include "base/clock.h"
#include "cli/fitting/fitting_options.h"

/* Fails with PARNMF_BAD_ARGUMENT, and the difference as the message, if it is another job's. */
static bool is_of_this_job(const fit_run *run, const char *path, parnmf_error *error) {
    json_auto_t *job = model_read_job(run->s->comm, path, error);
    job_difference difference = compare_jobs(job, run->job);
    return job && (!*difference.text || fail(error, PARNMF_BAD_ARGUMENT, "%s is of another fit: %s",
                                             path, difference.text));
}

/* True of a failure that says nothing about the file, and so is no reason to replace it. */
static bool is_mishap(const parnmf_error *error) {
    return error->status == PARNMF_IO_ERROR || error->status == PARNMF_NO_MEMORY;
}

static bool pass_on(fit_run *run, const parnmf_error *error) {
    return fail(&run->s->error, error->status, "%s", error->message);
}

static bool check_model(fit_run *run) {
    parnmf_error error = {0};
    if (is_of_this_job(run, run->out.path, &error))
        return true;
    if (is_mishap(&error))
        return pass_on(run, &error);
    if (error.status == PARNMF_BAD_ARGUMENT)
        return fail(&run->s->error, PARNMF_BAD_INPUT, "the model %s; --force replaces it",
                    error.message);
    return fail(&run->s->error, PARNMF_IO_ERROR, "%s exists; --force replaces it", run->out.path);
}

/* The newest that can be read speaks for both. */
static bool check_checkpoints(fit_run *run) {
    for (int g = NEWEST; g < GENERATIONS; g++) {
        parnmf_error error = {0};
        if (run->checkpoints.found[g] && is_of_this_job(run, run->checkpoints.paths[g], &error))
            return true;
        if (error.status == PARNMF_NO_MEMORY)
            return pass_on(run, &error);
        if (error.status == PARNMF_BAD_ARGUMENT)
            return fail(&run->s->error, PARNMF_BAD_INPUT, "%s; --force starts again",
                        error.message);
    }
    return true;
}

bool check_earlier_work(fit_run *run) {
    return run->s->force || (run->out.existed ? check_model(run) : check_checkpoints(run));
}

void remove_own_checkpoints(fit_run *run) {
    if (run->checkpoints.found[NEWEST] &&
        is_of_this_job(run, run->checkpoints.paths[NEWEST], &(parnmf_error){0}))
        checkpoints_remove(&run->checkpoints);
}

static bool restore(fit_run *run, int generation, parnmf_error *error) {
    return is_of_this_job(run, run->checkpoints.paths[generation], error) &&
           checkpoints_restore(&run->checkpoints, generation, run->solver, error);
}

static void announce_resume(fit_run *run, int generation, const parnmf_error *damage) {
    const char *path = run->checkpoints.paths[generation];
    solver_history(run->solver, &run->resumed_at);
    if (failed(damage))
        warn(run->s, "the newest checkpoint is damaged (%s); falling back to %s", damage->message,
             path);
    say(run->s, "Resuming from %s after iteration %d", path, run->resumed_at);
}

static bool start_again(fit_run *run, const parnmf_error *reason) {
    session *s = run->s;
    if (is_mishap(reason))
        return pass_on(run, reason);
    if (!s->force)
        return fail(&s->error, PARNMF_BAD_INPUT,
                    "no checkpoint is sound (%s); --force starts again", reason->message);
    warn(s, "starting again: %s", reason->message);
    solver_destroy(&run->solver); /* it may hold part of a bad state */
    run->solver = solver_create(run->matrix, &run->options, &s->error);
    return run->solver != NULL;
}

bool resume_if_possible(fit_run *run) {
    double begun = clock_seconds();
    parnmf_error reason = {0};
    for (int g = NEWEST; g < GENERATIONS; g++) {
        parnmf_error error = {0};
        if (run->checkpoints.found[g] && restore(run, g, &error)) {
            announce_resume(run, g, &reason);
            run->seconds.restore = clock_seconds() - begun;
            return true;
        }
        if (error.status == PARNMF_NO_MEMORY)
            return pass_on(run, &error);
        if (!failed(&reason) || is_mishap(&error))
            reason = error;
    }
    return !failed(&reason) || start_again(run, &reason);
}
