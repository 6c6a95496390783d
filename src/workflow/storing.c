/* Loading and saving models and sweeps, and a model of the caller's components. */
#include "solver/caller_input.h"
#include "workflow/model.h"
#include "workflow/outputs.h"
#include "workflow/sweeping/sweep.h"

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
    double *penalty = model->penalty = allocate_zeroed(k, 2 * sizeof(double), &job->error);
    if (!job_agree(job))
        return false;
    if (columns.count > 0)
        memcpy(h->values, given->h.values, (size_t)(columns.count * k) * sizeof(double));
    for (int c = 0; c < k; c++) {
        penalty[c] = given->linear ? given->linear[c] : 0;
        penalty[k + c] = given->quadratic ? given->quadratic[c] : 0;
    }
    model->stored = (dataset){.block.cols = cols, .recipe = json_object()};
    model->contents = (model_contents){.kind = STORED_MODEL,
                                       .k = k,
                                       .loss = given->loss,
                                       .precision = PARNMF_DOUBLE,
                                       .w = source_in_held(w, 0),
                                       .h = source_in_held(h, cols),
                                       .data = &model->stored,
                                       .linear = penalty,
                                       .quadratic = penalty + k};
    return model_complete(job, model, NULL, NULL);
}

parnmf_status parnmf_run_from_parts(parnmf_job *job, const parnmf_parts *parts,
                                    parnmf_model **model, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *made = NULL;
    if (task_begin(job, parts, "parts"))
        made = model_create(job, NULL);
    if (made)
        copy_components(job, parts, made);
    return task_end_with(job, &made, model, error);
}
