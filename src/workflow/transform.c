/* The weights W of new rows, under a model's components. */
#include "analysis/weights_source.h"
#include "base/clock.h"
#include "workflow/known/lacking_columns.h"
#include "workflow/outputs.h"
#include "workflow/results/normalized.h"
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

static json_t *attributes_of(const parnmf_matrix *matrix, const weights_solver *solver,
                             json_t *inherited) {
    const transform_summary *summary = &solver->summary;
    const parnmf_options *options = solver->options;
    json_t *all =
        json_pack("{so* so* sI sI sI sf si ss so}", "loss", json_real(summary->loss),
                  "relative_error", json_real(summary->relative_error), "unconverged_rows",
                  (json_int_t)summary->unconverged_rows, "matched_columns",
                  (json_int_t)matrix->matched, "nnz", (json_int_t)matrix->data.block.entries, "tol",
                  options->tol, "max_iter", options->max_iter, "precision",
                  precision_names[options->precision], "inputs", matrix_inputs_json(matrix));
    json_object_update(all, inherited);
    return all;
}

/* The rows are solved in batches as they are written, so no rank holds all of its W. */
static bool solve_into_file(parnmf_job *job, parnmf_model *weights, weights_solver *solver,
                            json_t *inherited, const output *out) {
    parnmf_error *error = &job->error;
    weights->contents.w = source_by_solving(solver);
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(job->comm, out->temporary, out->path, &file, error) &&
           model_write(&file, &weights->contents, NULL, error) &&
           h5_write_attributes(&file, "/", attributes_of(weights->matrix, solver, inherited),
                               error) &&
           h5_finish(&file, error) && output_commit(out, error);
}

static bool solve_in_memory(parnmf_job *job, parnmf_model *weights, weights_solver *solver) {
    const row_block *x = solver->x;
    int k = weights->contents.k;
    held_factor *w = &weights->held[PARNMF_W];
    *w = (held_factor){job->comm,
                       k,
                       {x->first_row, x->local.rows},
                       allocate(x->local.rows * k, sizeof(double), &job->error)};
    double begun = clock_seconds();
    bool solved = job_agree(job) && transform_rows(x, solver->components, solver->options,
                                                   w->values, &solver->summary, &job->error);
    solver->seconds = clock_seconds() - begun;
    if (solved)
        weights->contents.w = source_in_held(w, x->rows);
    return solved;
}

static parnmf_matrix *read_new_rows(parnmf_job *job, parnmf_model *model,
                                    const parnmf_input *input) {
    if (model->contents.kind == STORED_CHECKPOINT)
        record_failure(
            &job->error, PARNMF_BAD_INPUT,
            "%s is a checkpoint, whose components have no scale yet; finish the fit first",
            model_title(model));
    const dataset *trained = job_agree(job) ? model_dataset(job, model) : NULL;
    return trained ? matrix_like(job, input, trained) : NULL;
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
    MATRIX_SCOPED parnmf_matrix *matrix = read_new_rows(job, model, input);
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
    SCOPED_BY(weights_solver_free) weights_solver solver = {x, &components, &options};
    (*weights)->contents = (model_contents){
        .kind = STORED_WEIGHTS,
        .k = components.k,
        .loss = components.loss,
        .precision = model_precision(largest_value(x, job->threads), x->cols, options.precision),
        .h = source_anywhere(job->comm, components.k, 0, NULL, NULL),
        .data = &matrix->data};
    if (!(path ? solve_into_file(job, *weights, &solver, inherited, &out.file)
               : solve_in_memory(job, *weights, &solver)) ||
        !model_complete(job, *weights, attributes_of(matrix, &solver, inherited), NULL))
        return false;
    matrix_drop_entries(matrix);
    double total = clock_seconds() - job->begun;
    json_object_set_new(job->result, "seconds",
                        json_pack("{sf sf sf sf}", "read", read, "solve", solver.seconds, "write",
                                  total - read - solver.seconds, "total", total));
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
