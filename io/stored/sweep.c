#include "io/stored/sweep.h"

#include "comm/collective.h"
#include "io/stored/header.h"
#include "io/stored/stability_figures.h"
#include "io/stored/stored_factor.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    char text[64];
} object_name;

static object_name name_at(int k, const char *member) {
    object_name name;
    snprintf(name.text, sizeof name.text, "k%d/%s", k, member);
    return name;
}

/* JSON */

static json_t *components_json(const k_summary *at, int restarts) {
    json_t *components = json_array();
    for (int64_t c = 0; c < at->k; c++) {
        json_t *component = component_stability_json(&at->components[c]);
        json_t *cosines = json_array();
        for (int r = 0; r < restarts; r++)
            json_array_append_new(cosines, json_real(at->cosines[c * restarts + r]));
        json_object_set_new(component, "cosines", cosines);
        json_array_append_new(components, component);
    }
    return components;
}

static json_t *choice_json(const sweep_summary *summary) {
    return json_pack("{so ss si si}", "suggested_k",
                     summary->suggested_k ? json_integer(summary->suggested_k) : json_null(),
                     "reason", summary->reason, "restarts", summary->restarts, "trials",
                     summary->trials);
}

json_t *sweep_summary_json(const sweep_summary *summary) {
    json_t *object = choice_json(summary), *ranks = json_array();
    for (const k_summary *at = summary->ks; at < summary->ks + summary->count; at++) {
        json_t *rank = k_summary_json(at);
        json_object_set_new(rank, "parts", components_json(at, summary->restarts));
        json_array_append_new(ranks, rank);
    }
    json_object_set_new(object, "ranks", ranks);
    return object;
}

/* The file's own attributes. */
static json_t *header_json(const sweep_file *sweep) {
    json_t *ks = json_array();
    for (int i = 0; i < sweep->summary.count; i++)
        json_array_append_new(ks, json_integer(sweep->summary.ks[i].k));
    json_t *header = json_pack("{sI sI so}", "rows", (json_int_t)sweep->rows, "cols",
                               (json_int_t)sweep->cols, "k", ks);
    json_object_update_new(header, choice_json(&sweep->summary));
    return header;
}

/* Writing */

bool write_component_columns(const h5_file *file, const char *name, int k, int64_t cols,
                             range columns, const float *components, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_create(file, name, H5T_NATIVE_FLOAT, k, cols, &array, error))
        h5_write_block(&array, (range){0, k}, columns, H5T_NATIVE_FLOAT, components, error);
    return agree(file->comm, error);
}

bool sweep_write_components(const h5_file *file, int k, int64_t cols, const float *components,
                            const restart_record *best, parnmf_error *error) {
    return write_component_columns(file, name_at(k, "H").text, k, cols, best->columns, components,
                                   error) &&
           h5_write_whole(file, name_at(k, "row_penalty").text, H5T_NATIVE_DOUBLE, 2, k,
                          best->penalty, error);
}

static bool write_k(const h5_file *file, const k_summary *at, int restarts, parnmf_error *error) {
    return h5_write_attributes(file, name_at(at->k, ".").text, k_summary_json(at), error) &&
           write_component_stability(file, name_at(at->k, "stability").text, at->k, at->components,
                                     error) &&
           h5_write_whole(file, name_at(at->k, "cosines").text, H5T_NATIVE_DOUBLE, at->k, restarts,
                          at->cosines, error);
}

bool sweep_write(const h5_file *file, const sweep_file *sweep, parnmf_error *error) {
    json_t *header = header_json(sweep);
    json_object_set(header, "job", sweep->job);
    json_object_set_new(header, "parnmf_version", json_string(parnmf_version()));
    bool fine = header_write(file, STORED_SWEEP, header, error) &&
                h5_write_shared_names(file, "command", &sweep->command, error) &&
                (sweep->column_names.count == 0 ||
                 h5_write_shared_names(file, "column_names", &sweep->column_names, error));
    for (int i = 0; fine && i < sweep->summary.count; i++)
        fine = write_k(file, &sweep->summary.ks[i], sweep->summary.restarts, error);
    return fine;
}

/* Reading */

static bool damaged(const h5_file *file, const char *what, parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s is damaged: its %s cannot be right", file->path, what);
}

static bool read_k(const h5_file *file, int64_t k, int restarts, k_summary *at,
                   parnmf_error *error) {
    if (k < 1 || k > PARNMF_MAX_K)
        return damaged(file, "list of k", error);
    at->k = (int)k;
    json_auto_t *attributes = h5_read_attributes(file, name_at(at->k, ".").text, error);
    if (!k_summary_from_json(attributes, at))
        return damaged(file, "summary", error);
    at->cosines =
        h5_read_whole(file, name_at(at->k, "cosines").text, H5T_NATIVE_DOUBLE, k * restarts, error);
    at->components = allocate(k, sizeof *at->components, error);
    return read_component_stability(file, name_at(at->k, "stability").text, at->k, at->components,
                                    error);
}

static bool read_summary(const h5_file *file, json_t *attributes, sweep_summary *summary,
                         parnmf_error *error) {
    const json_t *ks = json_object_get(attributes, "k");
    const char *reason = NULL;
    if (json_unpack(attributes, "{si si ss s?i}", "restarts", &summary->restarts, "trials",
                    &summary->trials, "reason", &reason, "suggested_k",
                    &summary->suggested_k) != 0 ||
        summary->restarts < 1 || json_array_size(ks) < 1 || json_array_size(ks) > PARNMF_MAX_K)
        return damaged(file, "attributes", error);
    snprintf(summary->reason, sizeof summary->reason, "%s", reason);
    summary->count = (int)json_array_size(ks);
    summary->ks = allocate_zeroed(summary->count, sizeof *summary->ks, error);
    for (int i = 0; i < summary->count && !failed(error); i++)
        read_k(file, json_integer_value(json_array_get(ks, (size_t)i)), summary->restarts,
               &summary->ks[i], error);
    return !failed(error);
}

static bool read_names(const h5_file *file, const char *name, name_list *names,
                       parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    return !h5_exists(file, name) || (h5_array_open(file, name, &array, error) &&
                                      h5_read_names(&array, (range){0, array.rows}, names, error));
}

static bool read_contents(const h5_file *file, sweep_file *sweep, parnmf_error *error) {
    json_auto_t *attributes = header_read(file, error);
    if (kind_in_header(attributes) != STORED_SWEEP)
        return fail(error, PARNMF_BAD_INPUT, "%s was not made by 'parnmf sweep'", file->path);
    sweep->version = (int)json_integer_value(json_object_get(attributes, "format_version"));
    sweep->rows = json_integer_value(json_object_get(attributes, "rows"));
    sweep->cols = json_integer_value(json_object_get(attributes, "cols"));
    sweep->job = job_of(attributes);
    sweep->loss = (parnmf_loss)max64(0, choice_of(sweep->job, "loss_function", loss_names));
    if (!read_names(file, "command", &sweep->command, error) ||
        !read_names(file, "column_names", &sweep->column_names, error))
        return false;
    if (!sweep->job || sweep->cols < 1 || sweep->command.count < 2 ||
        (sweep->column_names.count > 0 && sweep->column_names.count != sweep->cols))
        return damaged(file, "description of the input", error);
    return read_summary(file, attributes, &sweep->summary, error);
}

bool sweep_read(MPI_Comm comm, const char *path, sweep_file *sweep, parnmf_error *error) {
    *sweep = (sweep_file){0};
    SCOPED_BY(h5_close) h5_file file = {0};
    if (h5_open(MPI_COMM_SELF, path, &file, error))
        read_contents(&file, sweep, error);
    return agree(comm, error);
}

static bool get_components(void *array, range columns, double *values, parnmf_error *error) {
    const h5_array *h = array;
    return factor_read_rows(h, true, columns, values, error) &&
           factor_check_rows(h, true, columns, values, error);
}

bool sweep_components_open(MPI_Comm comm, const char *path, int k, int64_t cols,
                           sweep_components *components, parnmf_error *error) {
    h5_open(MPI_COMM_SELF, path, &components->file, error);
    if (h5_array_open(&components->file, name_at(k, "H").text, &components->h, error) &&
        (components->h.rows != k || components->h.cols != cols))
        damaged(&components->file, "parts", error);
    components->source = source_anywhere(comm, k, cols, get_components, &components->h);
    return agree(comm, error);
}

void sweep_components_close(sweep_components *components) {
    h5_array_close(&components->h);
    h5_close(&components->file);
}

bool sweep_read_consensus(MPI_Comm comm, const char *path, const sweep_file *sweep,
                          const k_summary *at, consensus_model *model, parnmf_error *error) {
    int k = at->k;
    SCOPED_BY(sweep_components_close) sweep_components components = {0};
    if (!sweep_components_open(comm, path, k, sweep->cols, &components, error))
        return false;
    *model = (consensus_model){k, components.source.own};
    model->h = allocate(model->columns.count * k, sizeof *model->h, error);
    model->stability = allocate(k, sizeof *model->stability, error);
    model->penalty = h5_read_whole(&components.file, name_at(k, "row_penalty").text,
                                   H5T_NATIVE_DOUBLE, 2 * (int64_t)k, error);
    if (!failed(error) && get_components(&components.h, model->columns, model->h, error))
        memcpy(model->stability, at->components, (size_t)k * sizeof *model->stability);
    return agree(comm, error);
}

void sweep_file_free(sweep_file *sweep) {
    names_free(&sweep->column_names);
    names_free(&sweep->command);
    json_decref(sweep->job);
    sweep_summary_free(&sweep->summary);
    *sweep = (sweep_file){0};
}

json_t *sweep_describe(MPI_Comm comm, const char *path, parnmf_error *error) {
    SCOPED_BY(sweep_file_free) sweep_file sweep = {0};
    if (!sweep_read(comm, path, &sweep, error))
        return NULL;
    json_t *description =
        json_pack("{ss si}", "format", "parnmf sweep", "format_version", sweep.version);
    json_object_update_new(description, header_json(&sweep));
    json_object_update_missing(description, sweep.job);
    json_t *stability = json_array(), *heldout = json_array();
    for (int i = 0; i < sweep.summary.count; i++) {
        json_array_append_new(stability, real_or_null(sweep.summary.ks[i].stability));
        json_array_append_new(heldout, real_or_null(sweep.summary.ks[i].heldout_loss));
    }
    json_object_set_new(description, "stability", stability);
    json_object_set_new(description, "heldout_loss", heldout);
    return description;
}
