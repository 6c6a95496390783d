/* The fits of a sweep. The ranks form groups, and each group takes every so many of the fits. The
 * groups meet only in a non-blocking allreduce, which counts finished fits and spreads a stop. */
#include "workflow/sweeping/sweep_run.h"

#include "analysis/choice_of_k.h"
#include "base/clock.h"
#include "comm/async_allreduce.h"
#include "dist/groups.h"
#include "sparse/row_scan.h"
#include "workflow/fitting/fit_run.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/format_1.h"

#include <math.h>

/* A fit that needs more on one rank is long enough to be worth sharing. */
static const double most_bytes_for_a_rank = 1e9;

/* Planning */

static int trials_at(const sweep_run *run, int k) {
    const row_block *x = run->x;
    if (run->heldout_rows == 0 || k < run->known.placed.fixed + run->known.placed.seeded ||
        k > min64(run->training_rows, x->cols))
        return 0;
    bool probe = k == probe_above(run->greatest_k) || (k == probe_below(run->least_k) && k > 1);
    return probe || run->extent.ks.has[k] ? run->extent.trials : 0;
}

static bool list_fits(sweep_run *run, parnmf_error *error) {
    int64_t capacity = 0;
    run->heldout_rows = heldout_row_count(run->x);
    run->training_rows = training_row_count(run->x);
    for (fit_kind kind = FIT_TRIAL; kind <= FIT_RESTART; kind++) {
        for (int k = PARNMF_MAX_K; k >= 1; k--) {
            int count = kind == FIT_TRIAL ? trials_at(run, k)
                                          : run->extent.ks.has[k] * run->extent.restarts;
            if (!reserve(&run->fits, &capacity, run->fit_count + count, sizeof(fit_id), error))
                return false;
            for (int index = 0; index < count; index++)
                run->fits[run->fit_count++] = (fit_id){kind, k, index};
        }
        if (kind == FIT_TRIAL)
            run->trials = allocate_zeroed(run->fit_count, sizeof *run->trials, error);
    }
    return !failed(error);
}

parnmf_options largest_fit(const sweep_run *run) {
    parnmf_options largest = run->options;
    largest.k = run->greatest_k;
    largest.grid_rows = largest.grid_cols = 0;
    return largest;
}

/* The count does not depend on what is kept, so a resumed sweep rounds as an unbroken one does.
 * Groups hand over their fits through the folder, so without one there is a single group. */
static bool count_groups(sweep_run *run) {
    parnmf_job *job = run->job;
    const row_block *x = run->x;
    parnmf_options largest = largest_fit(run);
    int64_t size = (int64_t)run->options.grid_rows * run->options.grid_cols;
    int64_t groups = run->kept.folder ? job->settings.groups : 1;
    if (groups == 0 && size > 0)
        groups = job->ranks / size;
    else if (groups == 0)
        groups =
            min64(job->ranks / ranks_for_fit(x, &largest, most_bytes_for_a_rank), run->fit_count);
    run->groups = (int)max64(1, min64(groups, job->ranks));
    bool fits = suit_search_to_memory(job, x, run->groups, &largest, &job->error);
    run->options.refine = largest.refine;
    return fits;
}

/* One group's work */

typedef struct {
    sweep_run *run;
    parnmf_error *error;
    rank_group group;
    async_allreduce totals;
    const int64_t *pending; /* places in run->fits */
    int64_t pending_count;
    int64_t estimated_at; /* the fits that were done when expected_end was set */
    double begun, expected_end;
    int k;               /* of the fit under way */
    dist_matrix *layout; /* of the training rows, and later of X */
    heldout_set heldout;
} worker;

static void drop_layout(worker *w) {
    dist_matrix_destroy(&w->layout);
    heldout_free(&w->heldout);
}

static void worker_free(worker *w) {
    drop_layout(w);
    rank_group_free(&w->group);
}

/* Leaves no layout if all of X's non-zeros are held out. */
static bool lay_out(worker *w, fit_kind kind) {
    const parnmf_options *options = &w->run->options;
    drop_layout(w);
    if (kind == FIT_RESTART)
        return (w->layout = dist_matrix_create(&w->group.x, true, options, w->error)) != NULL;
    SCOPED_BY(row_block_free) row_block training = {0};
    /* Every seed holds out the same rows, so that the choice of k depends on the data alone. */
    int64_t seed = format_1_is_continued(w->run->identity) ? options->seed : 0;
    if (!heldout_split(&w->group.x, seed, &w->heldout, &training, w->error))
        return false;
    double largest = largest_in_rows(&training.local, options->threads);
    if (all_reduce_double(training.comm, largest, MPI_MAX) == 0)
        return true;
    w->layout = dist_matrix_create(&training, true, options, w->error);
    return w->layout && (!options->missing || heldout_cells_find_baseline(
                                                  &w->heldout.cells, w->layout, options, w->error));
}

static bool others_go_on(worker *w) {
    async_allreduce_poll(&w->totals);
    return w->totals.heard.alarms == 0;
}

/* Fits end roughly in their order, and take time in proportion to k plus a constant. */
static double seconds_left(const worker *w) {
    double costs[2] = {0}; /* of those that are left, and of those that are done */
    for (int64_t i = 0; i < w->pending_count; i++)
        costs[i < w->totals.heard.done] += w->run->fits[w->pending[i]].k + 10;
    return (clock_seconds() - w->begun) * costs[0] / costs[1];
}

static bool monitor(const parnmf_progress *step, void *context) {
    worker *w = context;
    const sweep_run *run = w->run;
    long long done = run->fits_reused + w->totals.heard.done;
    if (w->totals.heard.done > w->estimated_at) {
        w->estimated_at = w->totals.heard.done;
        w->expected_end = clock_seconds() + seconds_left(w);
    }
    double left = fmax(0, w->expected_end - clock_seconds());
    char estimate[48] = "";
    if (w->estimated_at > 0)
        snprintf(estimate, sizeof estimate, ", about %.0f %s left",
                 ceil(left < 100 ? left : left / 60), left < 100 ? "s" : "min");
    say_progress(run->job, done, run->fit_count,
                 "%lld of %lld fits done   k=%d at iteration %d   %.1f s%s", done,
                 (long long)run->fit_count, w->k, step->iteration, clock_seconds() - w->begun,
                 estimate);
    return others_go_on(w);
}

static bool keep_as_trial(worker *w, const fit_run *fit, trial_record *trial) {
    return (!fit->solver ||
            record_trial(fit->solver, &w->heldout, &fit->options, trial, w->error)) &&
           (!has_checkpoints(fit) || keep_trial(&w->run->kept, &fit->out.file, trial, w->error));
}

/* Without a folder, the restarts of a k are summarized as soon as they are all there. */
static bool keep_as_restart(worker *w, const fit_run *fit, fit_id id) {
    sweep_run *run = w->run;
    restart_record *restart = &run->restarts[id.index];
    if (!record_restart(fit->solver, fit->comm, id.k, restart, w->error))
        return false;
    if (!has_checkpoints(fit))
        return id.index < run->extent.restarts - 1 || analyze_restarts(run, id.k);
    factor_source h = source_in_factor(fit->comm, id.k, solver_factor(fit->solver, PARNMF_H));
    keep_restart(&run->kept, &fit->out.file, restart, h, w->error);
    restart_record_free(restart);
    return !failed(w->error);
}

static void run_fit(worker *w, int64_t place) {
    sweep_run *run = w->run;
    fit_id id = run->fits[place];
    dataset shape = {.block = {.rows = id.kind == FIT_TRIAL ? run->training_rows : run->kept.rows,
                               .cols = run->kept.cols}};
    SCOPED char *path = run->kept.folder ? kept_fit_path(&run->kept, id, w->error) : NULL;
    SCOPED_BY(fit_run_free)
    fit_run fit = {.job = run->job,
                   .comm = w->group.x.comm,
                   .in_sweep = true,
                   .options = fit_options(&run->options, id, run->x->entries),
                   .identity = run->identity,
                   .data = &shape,
                   .layout = w->layout};
    fit.options.monitor = monitor;
    fit.options.monitor_context = w;
    w->k = id.k;
    bool solved = agree(fit.comm, w->error) && fit_run_claim(&fit, path) &&
                  (!w->layout || fit_run_solve(&fit));
    run->stopped = fit.stopped;
    if (!solved || (fit.solver && solver_summary(fit.solver)->stop_reason == PARNMF_INTERRUPTED) ||
        !(id.kind == FIT_TRIAL ? keep_as_trial(w, &fit, &run->trials[place])
                               : keep_as_restart(w, &fit, id)))
        return;
    if (path)
        checkpoints_remove(&fit.checkpoints);
    w->totals.own.done += comm_rank(fit.comm) == 0;
}

static void agree_on_stop(sweep_run *run, MPI_Comm comm) {
    int64_t wish = max64(run->stopped, job_should_stop(run->job, 0));
    run->stopped = (parnmf_stop)all_reduce_int64(comm, wish, MPI_MAX);
}

static bool must_stop(worker *w) {
    sweep_run *run = w->run;
    if (!others_go_on(w) && run->stopped == PARNMF_GO_ON)
        run->stopped = PARNMF_STOP_FOR_TIME;
    agree_on_stop(run, w->group.x.comm);
    return failed(w->error) || run->stopped != PARNMF_GO_ON;
}

/* The first fit is always begun, so that every run makes progress. */
static void work_through(worker *w) {
    const int64_t *pending = w->pending;
    const fit_id *fits = w->run->fits;
    int64_t step = w->group.count;
    for (int64_t i = w->group.index; i < w->pending_count; i += step) {
        if (i >= step && must_stop(w))
            break;
        fit_kind kind = fits[pending[i]].kind;
        if ((i >= step && kind == fits[pending[i - step]].kind) || lay_out(w, kind))
            run_fit(w, pending[i]);
    }
    w->totals.own.alarms = failed(w->error) || w->run->stopped != PARNMF_GO_ON;
}

static bool take_rows(sweep_run *run, row_block *x) {
    if (run->x != &run->sample)
        return matrix_take_rows(run->job, run->matrix, x);
    *x = run->sample;
    run->sample.local = (csr){0};
    return true;
}

static bool form_groups(worker *w) {
    sweep_run *run = w->run;
    SCOPED_BY(row_block_free) row_block x = {0};
    if (!count_groups(run) || !take_rows(run, &x) ||
        !rank_group_create(&x, run->groups, &w->group, w->error))
        return false;
    solver_check_options(&run->options, comm_size(w->group.x.comm), w->error);
    return job_agree(run->job);
}

static bool run_pending(sweep_run *run, const int64_t *pending, int64_t count) {
    parnmf_job *job = run->job;
    SCOPED_BY(worker_free)
    worker w = {run, &job->error, .group.x.comm = MPI_COMM_NULL, .pending = pending,
                .pending_count = count};
    if (!form_groups(&w))
        return false;
    say(job, PARNMF_NOTE, "Running %lld fits, %d at a time; %lld are kept from before",
        (long long)count, run->groups, (long long)run->fits_reused);
    w.begun = clock_seconds();
    job->has_unsaved_work = run->kept.folder != NULL;
    async_allreduce_begin(job->comm, &w.totals);
    work_through(&w);
    async_allreduce_end(&w.totals);
    job->has_unsaved_work = false;
    run->fits_run = w.totals.heard.done;
    agree_on_stop(run, job->comm);
    return job_agree(job);
}

bool run_fits(sweep_run *run) {
    parnmf_job *job = run->job;
    double begun = clock_seconds();
    list_fits(run, &job->error);
    SCOPED int64_t *pending = allocate(run->fit_count, sizeof *pending, &job->error);
    if (!job_agree(job))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < run->fit_count; i++)
        if (!run->kept.folder || !fit_is_kept(job->comm, &run->kept, run->fits[i], &job->error))
            pending[count++] = i;
    run->fits_reused = run->fit_count - count;
    bool fine = !failed(&job->error) && (count == 0 || run_pending(run, pending, count));
    matrix_drop_entries(run->matrix);
    run->fit_seconds = clock_seconds() - begun - run->analysis_seconds;
    return fine;
}
