/* The weights W of new rows, under a model's components. */
#include "solver/transform.h"
#include "base/clock.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/known/lacking_columns.h"
#include "workflow/outputs.h"
#include "workflow/results/normalized.h"
#include "workflow/solved_weights.h"
#include "workflow/text_defaults.h"

/* The model decides what the caller left at its default, by name and through parnmf_job_options. */
static parnmf_options row_options(const parnmf_job *job, const parnmf_model *model) {
    parnmf_options options = job->settings.fit, defaults = parnmf_default_options();
    options.threads = job->threads;
    if (!was_given(&job->settings, "precision") && options.precision == defaults.precision)
        options.precision = model->contents.precision;
    const json_t *model_error = json_object_get(model->attributes, "relative_error");
    if (!was_given(&job->settings, "tol") && options.tol == defaults.tol && model_error)
        options.tol = transform_default_tol(json_number_value(model_error));
    return options;
}

static json_t *attributes_of(const parnmf_matrix *matrix, const parnmf_options *options,
                             json_t *inherited) {
    json_t *all = json_pack(
        "{sI sI sf si ss so}", "matched_columns", (json_int_t)matrix->matched, "nnz",
        (json_int_t)matrix->data.block.entries, "tol", options->tol, "max_iter", options->max_iter,
        "precision", precision_names[options->precision], "inputs", matrix_inputs_json(matrix));
    json_object_update(all, inherited);
    return all;
}

static parnmf_matrix *read_new_rows(parnmf_job *job, parnmf_model *model, const parnmf_input *input,
                                    const char *folder) {
    if (model->contents.kind == STORED_CHECKPOINT)
        record_failure(
            &job->error, PARNMF_BAD_INPUT,
            "%s is a checkpoint, whose components have no scale yet; finish the fit first",
            model_title(model));
    const dataset *trained = job_agree(job) ? model_dataset(job, model) : NULL;
    input_options reading = job->settings.input;
    reading.room = room_for_reading(job->comm, &job->settings.fit, 0, folder);
    parnmf_matrix *matrix = trained ? matrix_like_with(job, input, trained, reading) : NULL;
    if (matrix)
        matrix->data.block.step_entries = room_step_entries(reading.room.bytes);
    return matrix;
}

static bool transform(parnmf_job *job, parnmf_model *model, const parnmf_input *input,
                      const char *path, parnmf_model **weights) {
    SCOPED_BY(release_output) job_output out = {0};
    protect_task_input(job, input);
    if (!model_accept(job, model, true) ||
        !claim_output(job, job->comm, path, job->settings.force, "h5", &out))
        return false;
    parnmf_parts components;
    SCOPED double *known_columns = NULL;
    MATRIX_SCOPED parnmf_matrix *matrix = read_new_rows(job, model, input, out.folder);
    json_auto_t *inherited = json_pack("{sO*}", "component_names",
                                       json_object_get(model->attributes, "component_names"));
    if (!matrix || !model_components(job, model, &components) ||
        !leave_out_unknown_columns(job, model->contents.data, &matrix->data, &components,
                                   &known_columns) ||
        !record_lengths(job, model, inherited) || !(*weights = model_create(job, matrix)))
        return false;
    if (model->loss_is_open) {
        choose_loss(job, input);
        components.loss = job->settings.fit.loss;
    }
    double read = clock_seconds() - job->begun;

    const row_block *x = &matrix->data.block;
    parnmf_options options = row_options(job, model);
    (*weights)->contents = (model_contents){
        .kind = STORED_WEIGHTS,
        .k = components.k,
        .loss = components.loss,
        .precision = model_precision(largest_value(job, x), x->cols, options.precision),
        .h = source_anywhere(job->comm, components.k, 0, NULL, NULL),
        .data = &matrix->data};
    double solving = 0;
    if (!complete_by_solving(job, *weights, &components, &options,
                             attributes_of(matrix, &options, inherited), &out.file, &solving))
        return false;
    matrix_drop_entries(matrix);
    double total = clock_seconds() - job->begun;
    json_object_set_new(job->result, "seconds",
                        json_pack("{sf sf sf sf}", "read", read, "solve", solving, "write",
                                  total - read - solving, "total", total));
    return true;
}

parnmf_status parnmf_run_transform(parnmf_job *job, parnmf_model *model, const parnmf_input *input,
                                   const char *path, parnmf_model **weights, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *solved = NULL;
    if (task_begin(job, model && input, "a model and an input") &&
        transform(job, model, input, path, &solved) && path &&
        all_reduce_int64(job->comm, weights != NULL, MPI_MAX)) {
        model_release(&solved); /* its W is in the file alone */
        solved = model_load(job, path);
    }
    return task_end_with(job, &solved, weights, error);
}
