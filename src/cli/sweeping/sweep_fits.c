/* The fits of a sweep. Each group of ranks takes every so many of them, and runs each as `fit`
 * would, with checkpoints. The groups meet only through a roll call. */
#include "cli/sweeping/sweep_run.h"

#include "analysis/choice_of_k.h"
#include "base/clock.h"
#include "cli/fitting/fit_run.h"
#include "cli/fitting/memory_check.h"
#include "cli/outputs.h"
#include "comm/async_allreduce.h"
#include "comm/collective.h"
#include "dist/groups.h"

#include <math.h>

/* A fit that needs more on one rank is long enough to be worth sharing. */
static const double most_bytes_for_a_rank = 1e9;

/* Planning */

static int trials_at(const sweep_run *run, int k) {
    const row_block *x = &run->data.block;
    if (run->heldout_rows == 0 || k > min64(x->rows - run->heldout_rows, x->cols))
        return 0;
    if (run->extent.ks.has[k])
        return run->extent.trials;
    bool probe = k == probe_above(run->greatest_k) || (k == probe_below(run->least_k) && k > 1);
    return probe && run->extent.trials > 0;
}

static bool list_fits(sweep_run *run, parnmf_error *error) {
    int64_t capacity = 0;
    run->heldout_rows = heldout_row_count(&run->data.block);
    for (fit_kind kind = FIT_TRIAL; kind <= FIT_RESTART; kind++)
        for (int k = PARNMF_MAX_K; k >= 1; k--) {
            int count = kind == FIT_TRIAL ? trials_at(run, k)
                                          : run->extent.ks.has[k] * run->extent.restarts;
            if (!reserve(&run->fits, &capacity, run->fit_count + count, sizeof(fit_id), error))
                return false;
            for (int index = 0; index < count; index++)
                run->fits[run->fit_count++] = (fit_id){kind, k, index};
        }
    return true;
}

parnmf_options largest_fit(const sweep_run *run) {
    parnmf_options largest = run->options;
    largest.k = run->greatest_k;
    largest.grid_rows = largest.grid_cols = 0;
    return largest;
}

/* The number does not depend on what is kept, so a resumed sweep rounds as an unbroken one does. */
static bool count_groups(sweep_run *run) {
    session *s = run->s;
    parnmf_options largest = largest_fit(run);
    int64_t size = (int64_t)run->options.grid_rows * run->options.grid_cols;
    int64_t groups = run->settings->groups;
    if (groups == 0 && size > 0)
        groups = s->ranks / size;
    else if (groups == 0)
        groups = min64(s->ranks / ranks_for_fit(&run->data.block, &largest, most_bytes_for_a_rank),
                       run->fit_count);
    run->groups = (int)max64(1, min64(groups, s->ranks));
    return check_fit_memory(&run->data.block, run->groups, &largest, &s->error);
}

/* One group's work */

typedef struct {
    sweep_run *run;
    session s; /* of the group, and quiet */
    rank_group group;
    async_allreduce call;
    progress_line progress;
    dist_matrix *matrix; /* of the training rows, and later of X */
    heldout_set heldout;
    fit_run fit;
} worker;

static void drop_layout(worker *w) {
    dist_matrix_destroy(&w->matrix);
    heldout_free(&w->heldout);
}

static void worker_free(worker *w) {
    drop_layout(w);
    rank_group_free(&w->group);
}

/* Leaves no matrix if all of X's non-zeros are held out. */
static bool lay_out(worker *w, fit_kind kind) {
    const parnmf_options *options = &w->run->options;
    parnmf_error *error = &w->s.error;
    drop_layout(w);
    if (kind == FIT_RESTART)
        return (w->matrix = dist_matrix_create(&w->group.x, true, options, error)) != NULL;
    SCOPED_BY(row_block_free) row_block training = {0};
    if (!heldout_split(&w->group.x, options->seed, &w->heldout, &training, error))
        return false;
    return training.entries == 0 ||
           (w->matrix = dist_matrix_create(&training, true, options, error)) != NULL;
}

/* Another group's alarm ends this one's time. */
static void listen(worker *w, deadline *d) {
    async_allreduce_poll(&w->call);
    if (w->call.heard.alarms > 0)
        d->limit_end = -INFINITY;
}

static bool monitor(const parnmf_progress *step, void *context) {
    worker *w = context;
    listen(w, &w->fit.deadline);
    if (progress_due(&w->progress))
        progress_show(&w->progress, "%lld of %lld fits done   k=%d at iteration %d   %.1f s",
                      (long long)w->run->fits_reused + w->call.heard.done,
                      (long long)w->run->fit_count, w->fit.options.k, step->iteration,
                      clock_seconds() - w->progress.begun);
    return between_iterations(step, &w->fit);
}

static bool keep_result(worker *w, fit_id id) {
    const fit_run *fit = &w->fit;
    parnmf_error *error = &w->s.error;
    if (id.kind == FIT_TRIAL) {
        trial_record trial = {0};
        return (!fit->solver ||
                record_trial(fit->solver, &w->heldout, &fit->options, &trial, error)) &&
               keep_trial(&w->run->kept, &fit->out, &trial, error);
    }
    SCOPED_BY(restart_record_free) restart_record restart = {0};
    return record_restart(fit->solver, w->s.comm, id.k, &restart, error) &&
           keep_restart(&w->run->kept, &fit->out, id.k, &restart, error);
}

/* False if it failed or was stopped. */
static bool solve(worker *w) {
    fit_run *fit = &w->fit;
    parnmf_error *error = &w->s.error;
    fit->solver = solver_create(w->matrix, &fit->options, error);
    if (!fit->solver || !resume_if_possible(fit) ||
        (fit->resumed_at == 0 && !solver_start(fit->solver, error)) || !iterate(fit))
        return false;
    w->run->deadline = fit->deadline;
    w->run->stopped = fit->stopped;
    return solver_summary(fit->solver)->stop_reason != PARNMF_INTERRUPTED &&
           solver_finish(fit->solver, error);
}

static void run_fit(worker *w, fit_id id) {
    const sweep_run *run = w->run;
    parnmf_error *error = &w->s.error;
    fit_settings settings = {.checkpoint_every = run->settings->checkpoint_every};
    fit_run *fit = &w->fit;
    *fit = (fit_run){&w->s,           &settings,           fit_options(&run->options, id),
                     .job = run->job, .matrix = w->matrix, .deadline = run->deadline};
    fit->options.monitor = monitor;
    fit->options.monitor_context = w;
    fit->data.block.rows = run->kept.rows - (id.kind == FIT_TRIAL ? run->heldout_rows : 0);
    fit->data.block.cols = run->kept.cols;
    SCOPED char *path = kept_fit_path(&run->kept, id, error);
    if (agree(w->s.comm, error) && claim_output(&w->s, path, true, NULL, &fit->out) &&
        checkpoints_open(&fit->out, &fit->checkpoints, error) && (!w->matrix || solve(w)) &&
        keep_result(w, id)) {
        checkpoints_remove(&fit->checkpoints);
        w->call.own.done += w->s.rank == 0;
    }
    solver_destroy(&fit->solver);
    checkpoints_close(&fit->checkpoints);
    release_output(&fit->out);
    *fit = (fit_run){0};
}

static void agree_on_stop(sweep_run *run, MPI_Comm comm) {
    int64_t cause = max64(run->stopped, deadline_check(&run->deadline, 0));
    run->stopped = (stop_cause)all_reduce_int64(comm, cause, MPI_MAX);
}

static bool must_stop(worker *w) {
    sweep_run *run = w->run;
    listen(w, &run->deadline);
    agree_on_stop(run, w->s.comm);
    return failed(&w->s.error) || run->stopped != STOP_NONE;
}

/* The first fit is always begun, so that every run makes progress. */
static void work_through(worker *w, const fit_id *pending, int64_t count) {
    int64_t step = w->group.count;
    for (int64_t i = w->group.index; i < count; i += step) {
        if (i >= step && must_stop(w))
            break;
        bool laid_out = i >= step && pending[i].kind == pending[i - step].kind;
        if (laid_out || lay_out(w, pending[i].kind))
            run_fit(w, pending[i]);
    }
    w->call.own.alarms = failed(&w->s.error) || w->run->stopped != STOP_NONE;
}

static bool form_groups(worker *w) {
    sweep_run *run = w->run;
    session *s = run->s;
    if (!count_groups(run) ||
        !rank_group_create(&run->data.block, run->groups, &w->group, &s->error))
        return false;
    MPI_Comm comm = w->group.x.comm;
    w->s =
        (session){comm, comm_rank(comm), comm_size(comm), s->threads, .quiet = true, .force = true};
    solver_check_options(&run->options, w->s.ranks, &s->error);
    return agree(s->comm, &s->error);
}

static bool run_pending(sweep_run *run, const fit_id *pending, int64_t count) {
    session *s = run->s;
    SCOPED_BY(worker_free) worker w = {run, .group.x.comm = MPI_COMM_NULL};
    if (!form_groups(&w))
        return false;
    say(s, "Running %lld fits, %d at a time; %lld are kept from before", (long long)count,
        run->groups, (long long)run->fits_reused);
    w.progress = progress_begin(s);
    if (run->groups > 1) /* any of them may be the last at work */
        deadline_share(&run->deadline, s->comm);
    hold_signals();
    async_allreduce_begin(s->comm, &w.call);
    work_through(&w, pending, count);
    async_allreduce_end(&w.call);
    release_signals();
    progress_clear(&w.progress);
    run->fits_run = w.call.heard.done;
    agree_on_stop(run, s->comm);
    s->error = w.s.error;
    return agree(s->comm, &s->error);
}

bool run_fits(sweep_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    list_fits(run, &s->error);
    SCOPED fit_id *pending = allocate(run->fit_count, sizeof *pending, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < run->fit_count; i++)
        if (!fit_is_kept(s->comm, &run->kept, run->fits[i], &s->error))
            pending[count++] = run->fits[i];
    run->fits_reused = run->fit_count - count;
    bool fine = !failed(&s->error) && (count == 0 || run_pending(run, pending, count));
    row_block_free(&run->data.block);
    run->fit_seconds = clock_seconds() - begun;
    return fine;
}
