/* The task `update`: passes over new rows, beside the sums that stand for a model's own. */
#include "base/clock.h"
#include "base/learnt_sums.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/fitting/strategy.h"
#include "workflow/identity.h"
#include "workflow/known/known.h"
#include "workflow/known/lacking_columns.h"
#include "workflow/learnt.h"

#include <string.h>

typedef struct {
    fit_run run;
    job_output out;
    parnmf_model *earlier, *model;
    double *learnt;
    parnmf_known known; /* the fixed components, in the new columns */
} update_task;

static void update_task_free(update_task *task) {
    fit_run_free(&task->run);
    json_decref(task->run.identity);
    release_output(&task->out);
    model_release(&task->model);
    free(task->learnt);
    free((double *)task->known.h);
}

static bool check_model(parnmf_job *job, const parnmf_model *model) {
    if (model->contents.kind == STORED_CHECKPOINT)
        return fail(&job->error, PARNMF_BAD_INPUT, "%s is a checkpoint; finish the fit first",
                    model_title(model));
    if (job->settings.fit.missing)
        return fail(&job->error, PARNMF_BAD_ARGUMENT,
                    "an update cannot take `missing`; fit all the rows again");
    if (prior_in(model->contents.penalty, model->contents.k))
        return fail(&job->error, PARNMF_BAD_INPUT,
                    "a model that was fitted with `missing` cannot be updated; fit all the rows "
                    "again");
    return true;
}

/* The model decides k and the loss, and the penalties and the precision unless they are given. */
static bool choose_options(update_task *task) {
    static const char *const penalties[] = {"l1_w",    "l1_h",    "l2_w",    "l2_h",
                                            "alpha_w", "alpha_h", "l1_ratio"};
    parnmf_job *job = task->run.job;
    const parnmf_model *earlier = task->earlier;
    const settings *s = &job->settings;
    parnmf_options *options = &task->run.options;
    *options = s->fit;
    json_auto_t *inherited = json_object();
    for (int i = 0; i < LENGTH_OF(penalties); i++)
        if (!was_given(s, penalties[i]))
            json_object_set(inherited, penalties[i],
                            json_object_get(earlier->attributes, penalties[i]));
    if (!was_given(s, "precision") && options->precision == PARNMF_SINGLE)
        json_object_set(inherited, "precision", json_object_get(earlier->attributes, "precision"));
    fit_options_from_json(inherited, options);
    task->known.fixed = (int)json_integer_value(json_object_get(earlier->attributes, "fix"));
    options->known = task->known.fixed > 0 ? &task->known : NULL;
    options->k = earlier->contents.k;
    options->loss = earlier->contents.loss;
    options->solver = PARNMF_SOLVER_AUTO;
    options->init = PARNMF_INIT_AUTO;
    options->refine = options->grid_rows = options->grid_cols = 0;
    options->svd_bound = false;
    options->start_w = options->start_h = NULL;
    options->threads = job->threads;
    return solver_check_options(options, job->ranks, &job->error);
}

/* The new model has the earlier one's recipe, whatever the format of the new rows. */
static bool read_new_rows(update_task *task, const parnmf_input *input) {
    fit_run *run = &task->run;
    parnmf_job *job = run->job;
    const dataset *trained = model_dataset(job, task->earlier);
    input_options reading = job->settings.input;
    reading.room = room_for_fitting(job->comm, &run->options, task->out.folder);
    reading.adds_terms = true;
    reading.earlier_rows = task->learnt[LEARNT_ROWS];
    MATRIX_SCOPED parnmf_matrix *matrix =
        trained ? matrix_like_with(job, input, trained, reading) : NULL;
    if (!matrix || !(task->model = model_create(job, matrix)))
        return false;
    dataset *data = &matrix->data;
    run->data = data;
    if (lacks_measurements(&job->settings, trained, data))
        return fail(&job->error, PARNMF_BAD_INPUT,
                    "the input lacks %lld of the model's columns, and an update would take them "
                    "for zeros; if they are words that did not occur, give `lacking_columns=zero`",
                    (long long)(data->block.cols - matrix->matched));
    if (!matrix->reusable) {
        json_decref(data->recipe);
        data->recipe = json_incref(trained->recipe);
        names_append_all(&data->column_ids, trained->column_ids.text, trained->column_ids.bytes,
                         &job->error);
    }
    return job_agree(job);
}

static bool keep_fixed(update_task *task) {
    parnmf_job *job = task->run.job;
    int fixed = task->known.fixed;
    if (fixed == 0)
        return true;
    int64_t count = task->run.data->block.cols * fixed;
    double *values = allocate_zeroed(count, sizeof *values, &job->error);
    task->known.h = values;
    SCOPED_BY(scan_close) factor_scan scan = scan_open(task->earlier->contents.h, &job->error);
    while (scan_next(&scan, &job->error))
        for (int64_t j = 0; j < scan.rows.count; j++)
            memcpy(values + (scan.rows.first + j) * fixed, scan.values + j * scan.source.k,
                   (size_t)fixed * sizeof *values);
    if (!failed(&job->error))
        all_reduce(job->comm, values, count, MPI_DOUBLE, MPI_SUM);
    return !failed(&job->error);
}

static bool identify(update_task *task) {
    static const char *const kept[] = {"fix", "seed_words", "component_names"};
    fit_run *run = &task->run;
    const parnmf_model *earlier = task->earlier;
    run->identity = fit_options_to_json(&run->options);
    for (int i = 0; i < LENGTH_OF(kept); i++)
        json_object_set(run->identity, kept[i], json_object_get(earlier->attributes, kept[i]));
    json_object_update_new(
        run->identity,
        json_pack("{sI sI}", "earlier_rows", (json_int_t)task->learnt[LEARNT_ROWS], "new_terms",
                  (json_int_t)(run->data->block.cols - earlier->contents.h.length)));
    return job_require(run->job, run->identity) &&
           (!run->data->is_raw_text || identify_dataset(run->job, run->data, run->identity));
}

static bool update(update_task *task, const parnmf_input *input, const char *path) {
    fit_run *run = &task->run;
    parnmf_job *job = run->job;
    run->comm = job->comm;
    protect_task_input(job, input);
    if (!model_accept(job, task->earlier, true) || !check_model(job, task->earlier) ||
        !choose_options(task) ||
        !claim_output(job, job->comm, path, job->settings.force, "h5", &task->out) ||
        !(task->learnt = model_learnt(job, task->earlier)) || !read_new_rows(task, input) ||
        !keep_fixed(task) || !identify(task))
        return false;
    double read = clock_seconds() - job->begun;
    run->earlier = (earlier_model){task->earlier->contents.h, task->learnt};
    if (!lay_out_for_update(run, task->model->matrix, &task->model->layout) || !fit_run_solve(run))
        return false;
    if (run->stopped != PARNMF_GO_ON)
        return fail(&job->error, PARNMF_STOPPED, "stopped before the update was done");
    double solved = clock_seconds() - job->begun;
    json_t *attributes = finished_attributes(run, task->model->matrix);
    take_solver(run, task->model);
    task->model->contents.learnt = solver_learnt(task->model->solver);
    restore_given_values(job, task->model,
                         known_from_column(task->known, task->model->contents.h.own.first));
    if (!complete_from_components(run, &task->model, attributes, &task->out.file))
        return false;
    double total = clock_seconds() - job->begun;
    json_object_set_new(job->result, "seconds",
                        json_pack("{sf sf sf sf}", "read", read, "iterate", solved - read, "write",
                                  total - solved, "total", total));
    return true;
}

parnmf_status parnmf_run_update(parnmf_job *job, parnmf_model *model, const parnmf_input *input,
                                const char *path, parnmf_model **next, parnmf_error *error) {
    SCOPED_BY(update_task_free) update_task task = {.run.job = job, .earlier = model};
    if (task_begin(job, model && input, "a model and an input"))
        update(&task, input, path);
    return task_end_with(job, &task.model, next, error);
}
