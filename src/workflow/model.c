#include "workflow/model.h"

#include "analysis/markers.h"
#include "base/choices.h"
#include "workflow/outputs.h"
#include "workflow/user_text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

parnmf_model *model_create(parnmf_job *job, parnmf_matrix *matrix) {
    parnmf_model *model = allocate_zeroed(1, sizeof *model, &job->error);
    if (!job_agree(job)) {
        free(model);
        return NULL;
    }
    model->maker = job_retain(job);
    model->matrix = matrix;
    if (matrix) {
        matrix->references++;
        model->contents.data = &matrix->data;
    }
    return model;
}

void parnmf_model_destroy(parnmf_model *model) {
    if (!model)
        return;
    solver_destroy(&model->solver);
    dist_matrix_destroy(&model->layout);
    parnmf_matrix_destroy(model->matrix);
    model_close(&model->file);
    dataset_free(&model->stored);
    json_decref(model->attributes);
    free(model->held[PARNMF_W].values);
    free(model->held[PARNMF_H].values);
    free(model->penalty);
    free(model->learnt);
    free(model->stability);
    free(model->history);
    marker_table_free(&model->contents.markers);
    free(model->path);
    parnmf_job_destroy(model->maker);
    free(model);
}

void model_release(parnmf_model **model) {
    parnmf_model_destroy(*model);
    *model = NULL;
}

/* A model that no solver made has only the figures that its attributes give. */
static parnmf_summary summary_of(const json_t *attributes) {
    parnmf_summary summary = {.loss = NAN, .relative_error = NAN, .svd_bound = NAN, .kernels = ""};
    int converged = false;
    json_unpack((json_t *)attributes, "{s?i s?F s?F s?F s?b s?i}", "iterations",
                &summary.iterations, "loss", &summary.loss, "relative_error",
                &summary.relative_error, "svd_bound", &summary.svd_bound, "svd_bound_converged",
                &converged, "dead_parts", &summary.dead_parts);
    summary.svd_bound_converged = converged;
    summary.stop_reason =
        (parnmf_stop_reason)max64(0, choice_of(attributes, "stop_reason", stop_reason_names));
    return summary;
}

static void score_markers(parnmf_job *job, parnmf_model *model) {
    dataset *data = &model->matrix->data;
    marker_table *markers = &model->contents.markers;
    names_append_all(&markers->genes, data->genes.text, data->genes.bytes, &job->error);
    markers->scores = marker_scores(&data->counts, model->contents.w, job->threads, &job->error);
    if (!model->matrix->reusable)
        csr_free(&data->counts);
}

bool model_complete(parnmf_job *job, parnmf_model *model, json_t *more, const output *out) {
    const dataset *data = model->contents.data;
    if (data->genes.count > 0 && model->contents.kind == STORED_MODEL)
        score_markers(job, model);
    model->attributes = model_attributes(&model->contents, more);
    json_decref(more);
    model->summary = model->solver ? *solver_summary(model->solver) : summary_of(model->attributes);
    job->result = model_description(model->attributes, data->has_row_names,
                                    data->column_names.count > 0 && model->contents.h.length > 0);
    if (out && out->path)
        model->path = format_text(&job->error, "%s", out->path);
    return job_require(job, model->attributes) && (!model->path || model_store(job, model, out));
}

static bool get_stored_w(void *file, range rows, double *values, parnmf_error *error) {
    return model_read_factor(file, PARNMF_W, rows, values, error);
}

static bool get_stored_h(void *file, range columns, double *values, parnmf_error *error) {
    return model_read_factor(file, PARNMF_H, columns, values, error);
}

static bool open_model(parnmf_job *job, const char *path, parnmf_model *model) {
    model_file *file = &model->file;
    model_contents *contents = &model->contents;
    model->path = format_text(&job->error, "%s", path);
    if (!job_agree(job) || !model_open_any(job->comm, model->path, file, &job->error))
        return false;
    *contents = (model_contents){
        .kind = file->kind,
        .k = file->k,
        .loss = file->loss,
        .precision = file->w.element_size > sizeof(float) ? PARNMF_DOUBLE : PARNMF_SINGLE,
        .w = source_anywhere(job->comm, file->k, file->rows, get_stored_w, file),
        .h = source_anywhere(job->comm, file->k, file->cols, get_stored_h, file)};
    contents->penalty = model->penalty = model_read_penalty(file, &job->error);
    contents->learnt = model->learnt = model_read_learnt(file, &job->error);
    contents->stability = model->stability = model_read_stability(file, &job->error);
    contents->history = model->history =
        model_read_history(file, &contents->history_count, &job->error);
    model_read_markers(file, &contents->markers, &job->error);
    model->attributes = json_incref(file->attributes);
    model->summary = summary_of(file->attributes);
    return job_agree(job);
}

parnmf_model *model_load(parnmf_job *job, const char *path) {
    parnmf_model *model = model_create(job, NULL);
    if (model && !open_model(job, path, model))
        model_release(&model);
    return model;
}

bool model_accept(parnmf_job *job, const parnmf_model *model, bool needs_h) {
    if (needs_h && model->contents.kind == STORED_WEIGHTS)
        record_failure(
            &job->error, PARNMF_BAD_INPUT,
            "%s holds the weights of new rows, and no components; name the model instead",
            model_title(model));
    protect_result(job, model->path, json_object_get(model->attributes, "inputs"));
    return check_same_ranks(job, model->maker);
}

const dataset *model_dataset(parnmf_job *job, parnmf_model *model) {
    if (model->contents.data)
        return model->contents.data;
    dataset_free(&model->stored);
    model_read_training(&model->file, &model->stored, &job->error);
    return job_agree(job) ? model->contents.data = &model->stored : NULL;
}

bool model_names(parnmf_job *job, const parnmf_model *model, parnmf_factor which, range wanted,
                 name_list *names) {
    if (!model->matrix)
        return wanted.count == 0 ||
               model_read_names(&model->file, which, wanted, names, &job->error);
    const dataset *data = &model->matrix->data;
    if (which == PARNMF_W)
        return !data->has_row_names ||
               fetch_names(job->comm, &data->row_names, data->block.first_row, wanted, names,
                           &job->error);
    const name_list *all = &data->column_names;
    for (int64_t j = wanted.first; j < min64(range_end(wanted), all->count); j++)
        names_append(names, names_get(all, j), names_length(all, j), &job->error);
    return !failed(&job->error);
}

bool model_store(parnmf_job *job, parnmf_model *model, const output *out) {
    if (!model_dataset(job, model))
        return false;
    if (model->file.names[PARNMF_W].file && !model->stored.has_row_names) {
        model_names(job, model, PARNMF_W, model->contents.w.own, &model->stored.row_names);
        model->stored.has_row_names = job_agree(job);
    }
    return job_agree(job) && model_save(out, &model->contents, model->attributes, &job->error);
}

bool model_components(parnmf_job *job, parnmf_model *model, parnmf_parts *components) {
    const model_contents *contents = &model->contents;
    held_factor *h = &model->held[PARNMF_H];
    if (!h->values) {
        *h = (held_factor){
            /* with the model's communicator, which outlives this job's */
            contents->h.comm, contents->k, contents->h.own,
            allocate(contents->h.own.count * contents->k, sizeof(double), &job->error)};
        SCOPED_BY(scan_close) factor_scan scan = scan_open(contents->h, &job->error);
        while (scan_next(&scan, &job->error))
            memcpy(h->values + (scan.rows.first - h->rows.first) * h->k, scan.values,
                   (size_t)(scan.rows.count * h->k) * sizeof(double));
        if (!job_agree(job))
            release(&h->values);
    }
    *components = parts_with_penalty(contents->k, contents->loss,
                                     (parnmf_slab){h->rows.first, h->rows.count, h->values},
                                     contents->penalty);
    return h->values != NULL;
}

json_t *progress_json(parnmf_progress step) {
    return json_pack("{si so? so? so?}", "iteration", step.iteration, "seconds",
                     json_real(step.seconds), "loss", json_real(step.loss), "relative_error",
                     json_real(step.relative_error));
}

/* The public calls on a model */

const parnmf_summary *parnmf_model_summary(const parnmf_model *model) {
    return model ? &model->summary : NULL;
}

static factor_source model_factor(const parnmf_model *model, parnmf_factor which) {
    return which == PARNMF_W ? model->contents.w : model->contents.h;
}

static bool check_range(parnmf_job *job, const parnmf_model *model, parnmf_factor which,
                        range rows) {
    if (which != PARNMF_W && which != PARNMF_H)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "name W or H");
    if (all_reduce_int64(job->comm, which, MPI_MAX) != which)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "the ranks ask for different factors");
    if (!job_agree(job) || !model_accept(job, model, which == PARNMF_H))
        return false;
    long long length = model_factor(model, which).length;
    if (rows.count < 0 || (rows.count > 0 && (rows.first < 0 || rows.first > length - rows.count)))
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "%lld from %lld on lie outside a factor of length %lld",
                       (long long)rows.count, (long long)rows.first, length);
    return job_agree(job);
}

/* These three run on the job that made the model, and leave its result alone. */
parnmf_status parnmf_model_get(const parnmf_model *model, parnmf_factor factor, int64_t first,
                               int64_t count, double *values, parnmf_error *error) {
    if (!model)
        return refuse_call("this call needs a model", error);
    parnmf_job *job = model->maker;
    range rows = {count > 0 ? first : 0, count};
    if (task_begin_briefly(job, count <= 0 || values, "a place for the values") &&
        check_range(job, model, factor, rows)) {
        factor_source source = model_factor(model, factor);
        source.get(source.context, rows, values, &job->error);
    }
    return task_end_quietly(job, error);
}

parnmf_status parnmf_model_get_single(const parnmf_model *model, parnmf_factor factor,
                                      int64_t first, int64_t count, float *values,
                                      parnmf_error *error) {
    if (!model)
        return refuse_call("this call needs a model", error);
    parnmf_job *job = model->maker;
    factor_source source = model_factor(model, factor);
    source.own = (range){count > 0 ? first : 0, count};
    if (task_begin_briefly(job, count <= 0 || values, "a place for the values") &&
        check_range(job, model, factor, source.own)) {
        SCOPED_BY(scan_close) factor_scan scan = scan_open(source, &job->error);
        while (scan_next(&scan, &job->error))
            for (int64_t i = 0; i < scan.rows.count * source.k; i++)
                *values++ = (float)scan.values[i];
    }
    return task_end_quietly(job, error);
}

parnmf_status parnmf_model_parts(parnmf_model *model, parnmf_parts *parts, parnmf_error *error) {
    if (!model)
        return refuse_call("this call needs a model", error);
    parnmf_job *job = model->maker;
    if (task_begin(job, parts, "a place for the parts") && model_accept(job, model, true))
        model_components(job, model, parts);
    return task_end_quietly(job, error);
}

parnmf_status parnmf_run_names(parnmf_job *job, parnmf_model *model, parnmf_factor factor,
                               int64_t first, int64_t count, parnmf_error *error) {
    SCOPED_BY(names_free) name_list names = {0};
    if (task_begin(job, model, "a model") &&
        check_range(job, model, factor, (range){first, count}) &&
        model_names(job, model, factor, (range){first, count}, &names)) {
        json_auto_t *list = json_array();
        for (int64_t i = 0; i < names.count; i++)
            json_array_append_new(list, json_text(names_get(&names, i)));
        free(job->result_text); /* this result is each rank's own, not the first rank's */
        job->result_text = json_dumps(list, 0);
        if (!job->result_text || (int64_t)json_array_size(list) < names.count)
            record_failure(&job->error, PARNMF_NO_MEMORY, "out of memory for the names");
    }
    return task_end_quietly(job, error);
}

static json_t *numbers_json(const double *values, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_real(values ? values[i] : 0));
    return list;
}

parnmf_status parnmf_run_details(parnmf_job *job, parnmf_model *model, parnmf_error *error) {
    if (task_begin(job, model, "a model") && model_accept(job, model, false) &&
        model_dataset(job, model)) {
        const model_contents *all = &model->contents;
        parnmf_parts parts = parts_with_penalty(all->k, all->loss, (parnmf_slab){0}, all->penalty);
        json_t *history = json_array();
        for (int i = 0; i < all->history_count; i++)
            json_array_append_new(history, progress_json(all->history[i]));
        job->result = json_pack("{so ss sO? so so}", "history", history, "precision",
                                precision_names[all->precision], "recipe", all->data->recipe,
                                "linear", numbers_json(parts.linear, all->k), "quadratic",
                                numbers_json(parts.quadratic, all->k));
        if (parts.prior)
            json_object_set_new(job->result, "prior",
                                numbers_json(parts.prior, (int)prior_size(all->k)));
        job_require(job, job->result);
    }
    return task_end(job, error);
}
