/* What earlier runs left beside the output, and whether it belongs to this fit. */
#include "workflow/fitting/fit_run.h"

#include "base/clock.h"
#include "io/stored/model.h"
#include "workflow/format_1.h"
#include "workflow/identity.h"

/* Fails with PARNMF_BAD_ARGUMENT, and the difference as the message, if it is another fit's. */
static bool is_of_this_fit(fit_run *run, const char *path, parnmf_error *error) {
    json_auto_t *stored = model_read_job(run->comm, path, error);
    if (!run->in_sweep)
        format_1_continue(run->comm, stored, run->identity, &run->options);
    identity_difference difference = compare_identities(stored, run->identity);
    return stored && (!*difference.text || fail(error, PARNMF_BAD_ARGUMENT,
                                                "%s is of another fit: %s", path, difference.text));
}

static bool check_model(fit_run *run) {
    const char *path = run->out.file.path;
    parnmf_error error = {0};
    if (is_of_this_fit(run, path, &error))
        return true;
    if (is_system_failure(&error))
        return pass_on(&error, &run->job->error);
    if (error.status == PARNMF_BAD_ARGUMENT)
        return fail(&run->job->error, PARNMF_BAD_INPUT, "the model %s; `force` replaces it",
                    error.message);
    return fail(&run->job->error, PARNMF_IO_ERROR, "%s exists; `force` replaces it", path);
}

/* Only the newest checkpoint that can be read is checked: the other is of the same fit. */
static bool check_checkpoints(fit_run *run) {
    for (int g = NEWEST; g < GENERATIONS; g++) {
        parnmf_error error = {0};
        if (run->checkpoints.found[g] && is_of_this_fit(run, run->checkpoints.paths[g], &error))
            return true;
        if (error.status == PARNMF_NO_MEMORY)
            return pass_on(&error, &run->job->error);
        if (error.status == PARNMF_BAD_ARGUMENT)
            return fail(&run->job->error, PARNMF_BAD_INPUT, "%s; `force` starts again",
                        error.message);
    }
    return true;
}

bool check_earlier_work(fit_run *run) {
    return run->job->settings.force ||
           (run->out.file.existed ? check_model(run) : check_checkpoints(run));
}

void remove_own_checkpoints(fit_run *run) {
    if (run->checkpoints.found[NEWEST] &&
        is_of_this_fit(run, run->checkpoints.paths[NEWEST], &(parnmf_error){0}))
        checkpoints_remove(&run->checkpoints);
}

static void announce_resume(fit_run *run, const char *path, const parnmf_error *failure) {
    solver_history(run->solver, &run->resumed_at);
    if (failed(failure))
        say(run->job, PARNMF_WARNING, "the newest checkpoint %s (%s); falling back to %s",
            is_system_failure(failure) ? "cannot be read" : "is damaged", failure->message, path);
    if (!run->in_sweep)
        say(run->job, PARNMF_NOTE, "Resuming from %s after iteration %d", path, run->resumed_at);
}

static bool may_start_again(fit_run *run, const parnmf_error *reason) {
    if (is_system_failure(reason))
        return pass_on(reason, &run->job->error);
    if (!run->in_sweep && !run->job->settings.force)
        return fail(&run->job->error, PARNMF_BAD_INPUT,
                    "no checkpoint is sound (%s); `force` starts again", reason->message);
    say(run->job, PARNMF_WARNING, "starting again: %s", reason->message);
    return true;
}

/* A solver that failed to resume may hold part of a bad state, so each attempt gets a new one. */
static bool renew_solver(fit_run *run, const parnmf_options *options) {
    solver_destroy(&run->solver);
    run->solver = solver_create(run->layout, options, &run->job->error);
    return run->solver != NULL;
}

bool create_or_resume(fit_run *run, const parnmf_options *options) {
    parnmf_error reason = {0};
    for (int g = NEWEST; g < GENERATIONS; g++) {
        if (!run->checkpoints.found[g])
            continue;
        if (!renew_solver(run, options))
            return false;
        double begun = clock_seconds();
        parnmf_error error = {0};
        if (is_of_this_fit(run, run->checkpoints.paths[g], &error) &&
            checkpoints_restore(&run->checkpoints, g, run->solver, &error)) {
            announce_resume(run, run->checkpoints.paths[g], &reason);
            run->seconds.restore = clock_seconds() - begun;
            return true;
        }
        if (error.status == PARNMF_NO_MEMORY)
            return pass_on(&error, &run->job->error);
        if (!failed(&reason) || is_system_failure(&error))
            reason = error;
    }
    return (!failed(&reason) || may_start_again(run, &reason)) && renew_solver(run, options);
}
