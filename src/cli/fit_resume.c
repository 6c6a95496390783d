/* What earlier runs left beside the output, and whether it belongs to this job. */
#include "cli/fit_run.h"

#include "base/clock.h"
#include "cli/fitting_options.h"

enum { DIFFERENCE_SIZE = 400 };

typedef enum { SAME_JOB, OTHER_JOB, UNKNOWN_JOB } ownership;

static ownership owner_of(const fit_run *run, const char *path, char difference[DIFFERENCE_SIZE]) {
    json_auto_t *job = model_read_job(run->s->comm, path);
    if (!job)
        return UNKNOWN_JOB;
    return find_difference(job, run->job, difference, DIFFERENCE_SIZE) ? OTHER_JOB : SAME_JOB;
}

static bool check_model(fit_run *run) {
    const char *path = run->out.path;
    char difference[DIFFERENCE_SIZE];
    ownership owner = owner_of(run, path, difference);
    if (owner == OTHER_JOB)
        return fail(&run->s->error, PARNMF_BAD_INPUT,
                    "%s exists, and is the model of another fit: %s; --force replaces it", path,
                    difference);
    return owner == SAME_JOB ||
           fail(&run->s->error, PARNMF_IO_ERROR, "%s exists; --force replaces it", path);
}

/* The newest that can be read speaks for both. */
static bool check_checkpoints(fit_run *run) {
    ownership owner = UNKNOWN_JOB;
    for (int g = NEWEST; g < GENERATIONS && owner == UNKNOWN_JOB; g++) {
        char difference[DIFFERENCE_SIZE];
        if (run->checkpoints.found[g])
            owner = owner_of(run, run->checkpoints.paths[g], difference);
        if (owner == OTHER_JOB)
            return fail(&run->s->error, PARNMF_BAD_INPUT,
                        "%s is the checkpoint of another fit: %s; --force starts again",
                        run->checkpoints.paths[g], difference);
    }
    return true;
}

bool check_earlier_work(fit_run *run) {
    return run->s->force || (run->out.existed ? check_model(run) : check_checkpoints(run));
}

void remove_own_checkpoints(fit_run *run) {
    char difference[DIFFERENCE_SIZE];
    if (run->checkpoints.found[NEWEST] &&
        owner_of(run, run->checkpoints.paths[NEWEST], difference) == SAME_JOB)
        checkpoints_remove(&run->checkpoints);
}

static bool restore(fit_run *run, int generation, parnmf_error *error) {
    const char *path = run->checkpoints.paths[generation];
    char difference[DIFFERENCE_SIZE];
    ownership owner = owner_of(run, path, difference);
    if (owner == OTHER_JOB)
        return fail(error, PARNMF_BAD_INPUT, "%s belongs to another fit: %s", path, difference);
    if (owner == SAME_JOB)
        return checkpoints_restore(&run->checkpoints, generation, run->solver, error);
    SCOPED_BY(model_close) model_file unreadable = {0};
    return model_open(run->s->comm, path, &unreadable, error) &&
           fail(error, PARNMF_BAD_INPUT, "%s does not say which fit it belongs to", path);
}

static void announce_resume(fit_run *run, int generation, const parnmf_error *damage) {
    const char *path = run->checkpoints.paths[generation];
    solver_history(run->solver, &run->resumed_at);
    if (failed(damage))
        warn(run->s, "the newest checkpoint is damaged (%s); falling back to %s", damage->message,
             path);
    say(run->s, "Resuming from %s after iteration %d", path, run->resumed_at);
}

bool resume_if_possible(fit_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    parnmf_error first = {0};
    for (int g = NEWEST; g < GENERATIONS; g++) {
        parnmf_error error = {0};
        if (run->checkpoints.found[g] && restore(run, g, &error)) {
            announce_resume(run, g, &first);
            run->seconds.restore = clock_seconds() - begun;
            return true;
        }
        if (error.status == PARNMF_NO_MEMORY) /* no fault of the file's */
            return fail(&s->error, error.status, "%s", error.message);
        if (!failed(&first))
            first = error;
    }
    if (failed(&first) && !s->force)
        return fail(&s->error, first.status,
                    "cannot resume from a damaged checkpoint (%s); --force starts again",
                    first.message);
    if (failed(&first))
        warn(s, "starting again: %s", first.message);
    return true;
}
