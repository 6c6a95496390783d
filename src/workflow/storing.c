/* Loading and saving models and sweeps. */
#include "workflow/model.h"
#include "workflow/outputs.h"
#include "workflow/sweeping/sweep.h"

parnmf_status parnmf_run_load(parnmf_job *job, const char *file, parnmf_model **model,
                              parnmf_sweep **sweep, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *as_model = NULL;
    SWEEP_SCOPED parnmf_sweep *as_sweep = NULL;
    if (task_begin(job, file && (model || sweep), "a file, and a place for a model or a sweep")) {
        if (sweep && (!model || kind_of_file(job->comm, file) == STORED_SWEEP))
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
