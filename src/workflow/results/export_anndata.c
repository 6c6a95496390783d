#include "workflow/results/export.h"

#include "io/hdf5/h5ad_writer.h"
#include "workflow/outputs.h"
#include "workflow/user_text.h"

#include <string.h>

/* anndata refuses a whole file for one name that is not UTF-8. */
static bool copy_valid_names(const name_list *stored, name_list *valid, parnmf_error *error) {
    for (int64_t i = 0; i < stored->count && !failed(error); i++) {
        json_auto_t *name = json_text(names_get(stored, i));
        if (!name)
            return fail(error, PARNMF_NO_MEMORY, "out of memory for the names");
        names_append(valid, json_string_value(name), json_string_length(name), error);
    }
    return !failed(error);
}

static bool write_axis(parnmf_job *job, const exported_model *source, parnmf_factor which,
                       h5ad_writer *writer) {
    bool is_w = which == PARNMF_W;
    h5ad_axis side = is_w ? H5AD_OBS : H5AD_VAR;
    factor_source factor = exported_factor(&source->normalized, which);
    int64_t length = factor.length;
    SCOPED_BY(names_free) name_list names = {0};
    SCOPED_BY(names_free) name_list stored = {0};
    model_names(job, source->model, which, even_share(length, job->ranks, job->rank), &stored);
    copy_valid_names(&stored, &names, &job->error);
    names_free(&stored);
    if (!job_agree(job) || !h5ad_write_names(writer, side, length, &names, &job->error))
        return false;
    if (length > 0 && !h5ad_begin_array(writer, side, is_w ? "W" : "H", factor.k,
                                        source->model->contents.precision, &job->error))
        return false;
    SCOPED_BY(scan_close) factor_scan scan = scan_open(factor, &job->error);
    while (scan_next(&scan, &job->error))
        h5ad_write_array_rows(writer, scan.rows, scan.values, &job->error);
    return !failed(&job->error);
}

static bool write_markers(parnmf_job *job, const model_contents *model, h5ad_writer *writer) {
    SCOPED_BY(names_free) name_list genes = {0};
    copy_valid_names(&model->markers.genes, &genes, &job->error);
    return job_agree(job) &&
           (genes.count == 0 || h5ad_write_topic_table(writer, "marker_scores", &genes, model->k,
                                                       model->markers.scores, &job->error));
}

static bool write_component_names(parnmf_job *job, const parnmf_model *model, h5ad_writer *writer) {
    if (!json_object_get(model->attributes, "component_names"))
        return true;
    SCOPED_BY(names_free) name_list names = {0};
    for (int c = 0; c < model->contents.k; c++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "topic_%d", c + 1);
        const char *given = component_name(model->attributes, c), *name = given ? given : numbered;
        names_append(&names, name, strlen(name), &job->error);
    }
    return job_agree(job) && h5ad_write_list(writer, "component_names", &names, &job->error);
}

static bool write_json(parnmf_job *job, const char *name, const json_t *value,
                       h5ad_writer *writer) {
    SCOPED char *text = json_dumps(value, JSON_COMPACT);
    if (!text)
        record_failure(&job->error, PARNMF_NO_MEMORY, "out of memory for /uns/%s", name);
    return job_agree(job) && h5ad_write_note(writer, name, text, &job->error);
}

bool export_anndata(parnmf_job *job, const exported_model *source, const char *path) {
    SCOPED_BY(release_output) job_output out = {0};
    if (!claim_output(job, job->comm, path, job->settings.force, NULL, &out))
        return false;
    SCOPED_BY(h5ad_writer_free) h5ad_writer *writer = h5ad_create(&out.file, &job->error);
    return writer && write_axis(job, source, PARNMF_W, writer) &&
           write_axis(job, source, PARNMF_H, writer) &&
           write_markers(job, &source->model->contents, writer) &&
           write_component_names(job, source->model, writer) &&
           write_json(job, "parnmf_model", source->model->attributes, writer) &&
           (!source->prevalence ||
            write_json(job, "parnmf_prevalence", source->prevalence, writer)) &&
           h5ad_finish(writer, &job->error) && output_commit(&out.file, &job->error);
}
