/* The task `info`: describes matrices, models, checkpoints and sweeps. */
#include "io/describe.h"
#include "io/stored/model.h"
#include "io/stored/sweep.h"
#include "workflow/job.h"
#include "workflow/user_text.h"

#include <string.h>

static void put(json_t *object, const char *key, json_t *value) {
    json_object_set_new(object, key, value ? value : json_null());
}

static json_t *commonest_columns(const matrix_description *d) {
    const name_list *names = &d->stream.in.column_names;
    json_t *list = json_array();
    for (int i = 0; i < d->commonest_count; i++) {
        int64_t j = d->commonest[i];
        char label[LABEL_SIZE];
        json_array_append_new(list, json_text(names->count ? names_get(names, j)
                                                           : numbered_label(PARNMF_H, j, label)));
    }
    return list;
}

static void put_values(json_t *object, const matrix_statistics *statistics) {
    put(object, "sum", json_real(statistics->sum));
    put(object, "min", json_real(statistics->least));
    put(object, "max", json_real(statistics->greatest));
    put(object, "whole_numbers", json_boolean(!statistics->fractional));
    put(object, "negative_values", json_integer(statistics->negatives));
}

static json_t *matrix_json(const matrix_description *d, int shards, bool transposed) {
    const loader *in = &d->stream.in;
    int64_t rows = in->rows, cols = d->stream.plan.cols;
    SCOPED char *steps = preparation_describe(in->recipe);
    json_t *object = json_object();
    put(object, "format", json_string(in->format->title));
    if (shards > 1)
        put(object, "shards", json_integer(shards));
    put(object, "samples",
        json_sprintf(transposed ? "not %s, but the other axis" : "%s", in->format->samples));
    put(object, "rows", json_integer(rows));
    put(object, "cols", json_integer(cols));
    int64_t non_zeros = d->statistics.entries - d->statistics.zeros;
    put(object, "nnz", json_integer(non_zeros));
    put(object, "density", json_real((double)non_zeros / (double)rows / (double)cols));
    if (in->missing == PARNMF_MISSING_ABSENT)
        put(object, "known_cells", json_integer(d->statistics.entries));
    if (in->missing == PARNMF_MISSING_NAN)
        put(object, "unknown_cells", json_integer(d->statistics.zeros));
    put(object, "empty_rows", json_integer(rows - d->statistics.filled_rows));
    put(object, "empty_cols", json_integer(d->empty_columns));
    put_values(object, &d->statistics);
    put(object, "row_names", json_boolean(in->has_row_names));
    put(object, "column_names", json_boolean(in->column_names.count > 0));
    put(object, "commonest", commonest_columns(d));
    if (json_object_get(in->recipe, "index_base"))
        json_object_set(object, "index_base", json_object_get(in->recipe, "index_base"));
    if (steps)
        put(object, "preparation", json_text(steps));
    json_object_update_missing(object, in->details);
    return object;
}

static json_t *describe_matrix(parnmf_job *job, const parnmf_input *input) {
    const settings *s = &job->settings;
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    if (!matrix_describe(job->comm, job->threads, input, &s->input, buffer_bytes(s), &d,
                         &job->error))
        return NULL;
    say_notes(job, &d.stream.in.notes);
    return matrix_json(&d, input->path_count, s->input.transpose);
}

/* Takes over the description, which is NULL after a failure. The path may be NULL. */
static bool add_description(parnmf_job *job, json_t *all, const char *path, json_t *description) {
    json_t *named = json_pack("{so*}", "file", path ? json_text(path) : NULL);
    json_object_update_missing_new(named, description);
    return job_require(job, json_array_append_new(all, named) == 0 ? all : NULL);
}

/* The files that parnmf did not store are shards of one matrix, as they are to every task. */
static bool describe_all(parnmf_job *job, const parnmf_input *input) {
    json_auto_t *all = json_array();
    int count = input->paths ? (int)max64(input->path_count, 0) : 0;
    SCOPED const char **shards = allocate(count, sizeof *shards, &job->error);
    parnmf_input matrix = count > 0 ? (parnmf_input){.paths = shards} : *input;
    for (int i = 0; i < count && job_agree(job); i++) {
        const char *path = input->paths[i];
        stored_kind kind = path ? kind_of_file(job->comm, path, &job->error) : STORED_OTHER;
        if (kind == STORED_OTHER)
            shards[matrix.path_count++] = path;
        else
            add_description(job, all, path,
                            (kind == STORED_SWEEP ? sweep_describe
                                                  : model_describe)(job->comm, path, &job->error));
    }
    if (!failed(&job->error) && (count == 0 || matrix.path_count > 0))
        add_description(job, all, count > 0 ? shards[0] : NULL, describe_matrix(job, &matrix));
    job->result = json_array_size(all) == 1 ? json_incref(json_array_get(all, 0))
                                            : json_pack("{sO}", "files", all);
    return !failed(&job->error);
}

parnmf_status parnmf_run_info(parnmf_job *job, const parnmf_input *input, parnmf_error *error) {
    if (task_begin(job, input, "an input"))
        describe_all(job, input);
    return task_end(job, error);
}
