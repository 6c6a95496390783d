/* The task `fit`: check the options and the output, read X, lay it out, solve, save. */
#include "base/clock.h"
#include "dist/layout.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/fitting/strategy.h"
#include "workflow/identity.h"
#include "workflow/known/known.h"
#include "workflow/text_defaults.h"

typedef struct {
    fit_run run;
    known_components known;
    parnmf_model *model; /* holds the matrix and its layout, and at the end the solver */
    double read_seconds, write_seconds;
} fit_task;

static void fit_task_free(fit_task *task) {
    fit_run_free(&task->run);
    json_decref(task->run.identity);
    model_release(&task->model);
    known_free(&task->known);
}

static bool check_options(fit_task *task) {
    fit_run *run = &task->run;
    parnmf_error *error = &run->job->error;
    const parnmf_options *options = &run->options;
    if (run->start.h_only && !is_given(run->start.source))
        return fail(error, PARNMF_BAD_ARGUMENT, "`h_only` needs `init_from`");
    if (is_given(run->start.source) && (options->init != PARNMF_INIT_AUTO || options->start_h))
        return fail(error, PARNMF_BAD_ARGUMENT, "give `init` or `init_from`, not both");
    if (options->start_w && !options->start_h)
        return fail(error, PARNMF_BAD_ARGUMENT, "start_w needs start_h");
    if (!check_single_k(&run->job->settings, error) ||
        !solver_check_options(options, run->job->ranks, error))
        return false;
    run->identity = fit_options_to_json(options);
    json_object_set_new(run->identity, "svd_bound", json_boolean(options->svd_bound));
    known_identify(&task->known, run->identity);
    return job_require(run->job, run->identity);
}

static uint64_t hash_slab(const parnmf_slab *slab, int k) {
    return slab && slab->values ? checksum_of(slab->values, slab->first * k, slab->count * k) : 0;
}

static bool identify_start(fit_run *run) {
    const parnmf_options *options = &run->options;
    uint64_t hash =
        3 * hash_slab(options->start_w, options->k) + hash_slab(options->start_h, options->k);
    all_reduce(run->comm, &hash, 1, MPI_UINT64_T, MPI_SUM);
    if (is_given(run->start.source) &&
        !start_file_check(run->start, run->data, options->k, &hash, &run->job->error))
        return false;
    json_object_set_new(run->identity, "init_from_fingerprint",
                        has_given_start(run) ? json_fingerprint(hash) : json_string("none"));
    return true;
}

/* Fingerprints take a pass over X, and only files need them. */
static bool read_input(fit_task *task, const parnmf_input *input) {
    fit_run *run = &task->run;
    parnmf_job *job = run->job;
    double begun = clock_seconds();
    memory_room room = room_for_fitting(run->comm, &run->options, run->out.folder);
    MATRIX_SCOPED parnmf_matrix *matrix =
        matrix_for_fitting(job, input, &job->settings, &run->options, room);
    if (!matrix || !(task->model = model_create(job, matrix)))
        return false;
    run->data = &matrix->data;
    /* The fingerprint of texts also tells later whether a corpus is the model's own. */
    bool identified = !(has_checkpoints(run) || run->data->is_raw_text) ||
                      (identify_dataset(job, run->data, run->identity) && identify_start(run));
    task->read_seconds = clock_seconds() - begun;
    return identified && known_place(job, &task->known, run->data, run->identity);
}

static void add_timing(const fit_task *task, const parnmf_summary *solver) {
    const fit_run *run = &task->run;
    json_t *seconds = json_pack("{sf sf sf sf sf sf sf sf sf sf}", "read", task->read_seconds,
                                "layout", solver->layout_seconds, "start", solver->start_seconds,
                                "restore", run->seconds.restore, "iterate", solver->iterate_seconds,
                                "checkpoints", run->seconds.checkpoints, "finish",
                                solver->finish_seconds, "bound", solver->bound_seconds, "write",
                                task->write_seconds, "total", clock_seconds() - run->job->begun);
    json_object_update_new(run->job->result,
                           json_pack("{so si}", "seconds", seconds, "resumed_at", run->resumed_at));
}

static bool end_finished(fit_task *task) {
    fit_run *run = &task->run;
    parnmf_model *model = task->model;
    double begun = clock_seconds();
    json_t *attributes = finished_attributes(run, model->matrix);
    bool streamed = run->layout->streamed != NULL;
    take_solver(run, model);
    if (!streamed)
        matrix_drop_entries(model->matrix);
    parnmf_known own = known_from_column(task->known.placed, model->contents.h.own.first);
    if (restore_given_values(run->job, model, own))
        judge_seeds(run->job, model, own, attributes);
    if (!(streamed ? complete_from_components(run, &task->model, attributes, &run->out.file)
                   : model_complete(run->job, model, attributes, &run->out.file)))
        return false;
    if (has_checkpoints(run)) {
        checkpoints_remove(&run->checkpoints);
        task->write_seconds = clock_seconds() - begun;
    }
    add_timing(task, &task->model->summary);
    return true;
}

static bool end_repeated(fit_task *task) {
    fit_run *run = &task->run;
    const char *path = run->out.file.path;
    remove_own_checkpoints(run);
    say(run->job, PARNMF_NOTE, "%s is the finished model of this fit, so there is nothing to do",
        path);
    model_release(&task->model);
    if (!(task->model = model_load(run->job, path)))
        return false;
    run->job->result = model_file_description(&task->model->file);
    add_timing(task, &(parnmf_summary){0});
    return true;
}

static bool end_stopped(fit_task *task) {
    fit_run *run = &task->run;
    const checkpoints *files = &run->checkpoints;
    const parnmf_summary *summary = solver_summary(run->solver);
    const char *saved = files->paths[files->newest_is_good ? NEWEST : OLDER];
    run->job->result = summary->iterations > 0 /* with none, there was nothing to save */
                           ? model_describe(run->comm, saved, &run->job->error)
                           : json_pack("{si}", "iterations", 0);
    add_timing(task, summary);
    return fail(&run->job->error, PARNMF_STOPPED, "stopped after iteration %d, at a checkpoint",
                summary->iterations);
}

/* Earlier work is checked twice, so that other options are refused without a wait for the input. */
static bool fit(fit_task *task, const parnmf_input *input, const char *path) {
    fit_run *run = &task->run;
    parnmf_job *job = run->job;
    const settings *s = &job->settings;
    run->comm = job->comm;
    choose_loss(job, input);
    run->options = s->fit;
    run->options.threads = job->threads;
    run->start = (start_file){s->init_from, s->h_only};
    protect_task_input(job, input);
    protect_file(job, s->init_from.path);
    if (!check_all_or_none(job, job->comm, s->init_from.memory, "the table for `init_from`") ||
        !known_open(job, &task->known, &run->options) || !check_options(task) ||
        !fit_run_claim(run, path) || !check_earlier_work(run) || !read_input(task, input) ||
        !check_earlier_work(run))
        return false;
    if (run->out.file.existed && !s->force)
        return end_repeated(task);
    if (lay_out_for_fit(run, task->model->matrix, &task->model->layout) && fit_run_solve(run))
        return end_finished(task);
    return !failed(&job->error) && end_stopped(task);
}

parnmf_status parnmf_run_fit(parnmf_job *job, const parnmf_input *input, const char *path,
                             parnmf_model **model, parnmf_error *error) {
    SCOPED_BY(fit_task_free) fit_task task = {.run.job = job};
    if (task_begin(job, input, "an input"))
        fit(&task, input, path);
    return task_end_with(job, &task.model, model, error);
}
