#include "cli/results/export.h"

#include "cli/outputs.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/hdf5/h5ad_writer.h"

/* anndata refuses a whole file for one name that is not UTF-8. */
static bool read_valid_names(const model_file *model, parnmf_factor which, range rows,
                             name_list *valid, parnmf_error *error) {
    SCOPED_BY(names_free) name_list stored = {0};
    model_read_names(model, which, rows, &stored, error);
    for (int64_t i = 0; i < stored.count && !failed(error); i++) {
        json_auto_t *name = json_text(names_get(&stored, i));
        if (!name)
            return fail(error, PARNMF_NO_MEMORY, "out of memory for the names");
        names_append(valid, json_string_value(name), json_string_length(name), error);
    }
    return !failed(error);
}

static bool write_axis(session *s, const scanned_model *model, parnmf_factor which,
                       h5ad_writer *writer) {
    bool is_w = which == PARNMF_W;
    h5ad_axis axis = is_w ? H5AD_OBS : H5AD_VAR;
    const h5_array *stored = is_w ? &model->file.w : &model->file.h;
    parnmf_precision precision =
        stored->element_size > sizeof(float) ? PARNMF_DOUBLE : PARNMF_SINGLE;
    int64_t length = model->factors[which].length;
    SCOPED_BY(names_free) name_list names = {0};
    read_valid_names(&model->file, which, model->factors[which].own, &names, &s->error);
    if (!agree(s->comm, &s->error) || !h5ad_write_names(writer, axis, length, &names, &s->error))
        return false;
    if (length > 0 &&
        !h5ad_begin_array(writer, axis, is_w ? "W" : "H", model->file.k, precision, &s->error))
        return false;
    SCOPED_BY(scan_close) factor_scan scan = scan_open(model->factors[which], &s->error);
    while (scan_next(&scan, &s->error))
        h5ad_write_array_rows(writer, scan.rows, scan.values, &s->error);
    return !failed(&s->error);
}

static bool write_attributes(session *s, const model_file *model, h5ad_writer *writer) {
    SCOPED char *text = json_dumps(model->attributes, JSON_COMPACT);
    if (!text)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the model's attributes");
    return agree(s->comm, &s->error) && h5ad_write_note(writer, "parnmf_model", text, &s->error);
}

bool export_anndata(session *s, const scanned_model *model, const char *path) {
    SCOPED_BY(release_output) output out = {0};
    if (!claim_output(s, path, s->force, NULL, &out))
        return false;
    SCOPED_BY(h5ad_writer_free) h5ad_writer *writer = h5ad_create(&out, &s->error);
    return writer && write_axis(s, model, PARNMF_W, writer) &&
           write_axis(s, model, PARNMF_H, writer) && write_attributes(s, &model->file, writer) &&
           h5ad_finish(writer, &s->error) && output_commit(&out, &s->error);
}
