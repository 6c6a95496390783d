/* Loading and saving models and sweeps, and a model of the caller's components. */
#include "solver/caller_input.h"
#include "workflow/known/known.h"
#include "workflow/outputs.h"
#include "workflow/sweeping/sweep.h"
#include "workflow/user_text.h"

#include <string.h>

parnmf_status parnmf_run_load(parnmf_job *job, const char *file, parnmf_model **model,
                              parnmf_sweep **sweep, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *as_model = NULL;
    SWEEP_SCOPED parnmf_sweep *as_sweep = NULL;
    if (task_begin(job, file && (model || sweep), "a file, and a place for a model or a sweep")) {
        if (sweep && (!model || kind_of_file(job->comm, file, &job->error) == STORED_SWEEP))
            as_sweep = sweep_load(job, file);
        else
            as_model = model_load(job, file);
    }
    if (as_sweep)
        job->result = sweep_summary_json(&as_sweep->contents.summary);
    if (as_model)
        job->result = model_file_description(&as_model->file);
    parnmf_status status = task_end_with(job, &as_model, model, error);
    give_handle(status, &as_sweep, sweep);
    return status;
}

static bool save(parnmf_job *job, parnmf_model *model, const parnmf_sweep *sweep,
                 const char *path) {
    if (!(model ? model_accept(job, model, false) : sweep_accept(job, sweep)))
        return false;
    stored_kind kind = model ? model->contents.kind : STORED_SWEEP;
    if (kind != STORED_MODEL && kind != STORED_WEIGHTS && kind != STORED_SWEEP)
        return fail(&job->error, PARNMF_BAD_INPUT,
                    "%s is no finished model of parnmf's, so it cannot be saved as one",
                    model_title(model));
    SCOPED_BY(release_output) job_output out = {0};
    return claim_output(job, job->comm, path, job->settings.force, "h5", &out) &&
           (model ? model_store(job, model, &out.file)
                  : sweep_save(&out.file, &sweep->contents, &job->error));
}

parnmf_status parnmf_run_save(parnmf_job *job, parnmf_model *model, const parnmf_sweep *sweep,
                              const char *path, parnmf_error *error) {
    if (task_begin(job, path && !model != !sweep, "a path, and a model or else a sweep"))
        save(job, model, sweep, path);
    return task_end(job, error);
}

/* The values are checked by the tasks that use them. */
static bool copy_components(parnmf_job *job, const parnmf_parts *given, parnmf_model *model) {
    int k = given->k;
    range columns = {sum_below(job->comm, given->h.count), given->h.count};
    int64_t cols = all_reduce_int64(job->comm, columns.count, MPI_SUM);
    int64_t kind = 2 * (int64_t)k + given->loss;
    if (all_reduce_int64(job->comm, kind, MPI_MAX) != kind || k < 1 || k > PARNMF_MAX_K ||
        (unsigned)given->loss > PARNMF_KL)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "the ranks must give one known loss, and one k from 1 to %d", PARNMF_MAX_K);
    if (!check_slabs(job->comm, &given->h, "H", cols, &job->error))
        return false;
    held_factor *w = &model->held[PARNMF_W], *h = &model->held[PARNMF_H];
    *w = (held_factor){job->comm, k};
    *h = (held_factor){job->comm, k, columns,
                       allocate(columns.count * k, sizeof(double), &job->error)};
    double *penalty = model->penalty =
        allocate_zeroed(penalty_size(k), sizeof(double), &job->error);
    if (!job_agree(job))
        return false;
    if (columns.count > 0)
        memcpy(h->values, given->h.values, (size_t)(columns.count * k) * sizeof(double));
    for (int c = 0; c < k; c++) {
        penalty[c] = given->linear ? given->linear[c] : 0;
        penalty[k + c] = given->quadratic ? given->quadratic[c] : 0;
    }
    if (job->settings.fit.missing && given->prior)
        memcpy(penalty + prior_place(k), given->prior, (size_t)prior_size(k) * sizeof *penalty);
    model->stored = (dataset){.block.cols = cols, .recipe = json_object()};
    model->contents = (model_contents){.kind = STORED_MODEL,
                                       .k = k,
                                       .loss = given->loss,
                                       .precision = PARNMF_DOUBLE,
                                       .w = source_in_held(w, 0),
                                       .h = source_in_held(h, cols),
                                       .data = &model->stored,
                                       .penalty = penalty};
    return true;
}

parnmf_status parnmf_run_from_parts(parnmf_job *job, const parnmf_parts *parts,
                                    parnmf_model **model, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *made = NULL;
    if (task_begin(job, parts, "parts"))
        made = model_create(job, NULL);
    if (made && copy_components(job, parts, made))
        model_complete(job, made, NULL, NULL);
    return task_end_with(job, &made, model, error);
}

static bool make_from_table(parnmf_job *job, table_source source, parnmf_model **model) {
    SCOPED_BY(known_free) known_components known = {0};
    component_table *table = &known.fixed;
    if (!component_table_open(job->comm, source, table, &job->error) ||
        !(*model = model_create(job, NULL)))
        return false;
    range own = even_share(table->length, job->ranks, job->rank);
    parnmf_slab h = {own.first, own.count, table->values + own.first * table->k};
    if (!copy_components(job, &(parnmf_parts){table->k, job->settings.fit.loss, h}, *model))
        return false;
    (*model)->loss_is_open = job->loss_is_open;
    (*model)->stored.column_names = table->terms;
    (*model)->stored.column_ids = table->ids;
    table->terms = table->ids = (name_list){0};
    json_t *attributes = json_object();
    known.placed.fixed = table->k;
    known_identify(&known, attributes);
    if (source.path)
        json_object_set_new(attributes, "inputs", json_pack("[o]", json_text(source.path)));
    return model_complete(job, *model, attributes, NULL);
}

static bool load_for_loss(parnmf_job *job, const char *path, parnmf_model **model) {
    if (!(*model = model_load(job, path)))
        return false;
    job->result = model_file_description(&(*model)->file);
    parnmf_loss loss = (*model)->contents.loss;
    return job->loss_is_open || job->settings.fit.loss == loss ||
           fail(&job->error, PARNMF_BAD_ARGUMENT,
                "%s was fitted with `loss=%s`; only a table of components takes another", path,
                loss_names[loss]);
}

parnmf_status parnmf_run_from_table(parnmf_job *job, const parnmf_input *table,
                                    parnmf_model **model, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *made = NULL;
    if (task_begin(job, table && table->path_count <= 1, "one table") && table) {
        table_source source = {table->path_count && table->paths ? table->paths[0] : NULL, table};
        if (all_reduce_int64(job->comm, is_table(source), MPI_MIN))
            make_from_table(job, source, &made);
        else if (check_all_or_none(job, job->comm, source.path, "a model's path"))
            load_for_loss(job, source.path, &made);
    }
    return task_end_with(job, &made, model, error);
}
