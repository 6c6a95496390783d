#include "workflow/results/export.h"

#include "workflow/outputs.h"
#include "workflow/results/corpus.h"
#include "workflow/user_text.h"

#include <string.h>

static bool check_extension(const char *path, parnmf_error *error) {
    bool is_file = foreign_extension(path) || is_named_as(path, "h5") || is_named_as(path, "txt");
    return !is_file || is_named_as(path, "h5ad") ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "export writes an .h5ad file or a folder of tables, not a %s file",
                strrchr(path, '.'));
}

static bool export_model(parnmf_job *job, parnmf_model *model, const parnmf_input *corpus,
                         const char *path) {
    if (corpus && job->settings.details.field_count == 0)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "an export takes an input only for `group_by`");
    check_extension(path, &job->error);
    if (!model_accept(job, model, false))
        return false;
    if (model->contents.kind == STORED_CHECKPOINT)
        return fail(&job->error, PARNMF_BAD_INPUT,
                    "%s is a checkpoint, whose weights are not in the input's units; finish the "
                    "fit first, or look at it with 'topics' or 'report'",
                    model_title(model));
    exported_model source = {model};
    json_t *tables = json_array();
    job->result = json_pack("{so so}", "output", json_text(path), "tables", tables);
    if (job_require(job, job->result) && normalize_model(job, model, &source.normalized))
        source.prevalence = read_prevalence(job, &source.normalized, corpus);
    bool done = !failed(&job->error) &&
                (is_named_as(path, "h5ad") ? export_anndata(job, &source, path)
                                           : export_tables(job, &source, path, tables));
    normalized_model_free(&source.normalized);
    json_decref(source.prevalence);
    return done;
}

parnmf_status parnmf_run_export(parnmf_job *job, parnmf_model *model, const char *path,
                                parnmf_error *error) {
    return parnmf_run_export_with(job, model, NULL, path, error);
}

parnmf_status parnmf_run_export_with(parnmf_job *job, parnmf_model *model,
                                     const parnmf_input *corpus, const char *path,
                                     parnmf_error *error) {
    if (task_begin(job, model && path, "a model and a path"))
        export_model(job, model, corpus, path);
    return task_end(job, error);
}
