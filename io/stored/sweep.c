#include "io/stored/sweep.h"

#include "comm/collective.h"
#include "comm/held_rows.h"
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
    const int *ends = summary->suggested_range;
    return json_pack("{so? so? ss? ss si si}", "suggested_k",
                     summary->suggested_k ? json_integer(summary->suggested_k) : NULL,
                     "suggested_range", ends[0] ? json_pack("[ii]", ends[0], ends[1]) : NULL,
                     "basis", ends[0] ? basis_names[summary->basis] : NULL, "reason",
                     summary->reason, "restarts", summary->restarts, "trials", summary->trials);
}

json_t *sweep_summary_json(const sweep_summary *summary) {
    json_t *object = choice_json(summary), *ranks = json_array();
    for (const k_summary *at = summary->ks; at < summary->ks + summary->count; at++) {
        json_t *rank = k_summary_json(at);
        json_object_set_new(rank, "parts", components_json(at, summary->restarts));
        json_object_set_new(rank, "recurring",
                            at->verdict == VERDICT_UNCHECKED
                                ? json_null()
                                : json_integer(recurring_components(at)));
        json_array_append_new(ranks, rank);
    }
    json_object_set_new(object, "ranks", ranks);
    return object;
}

/* The file's own attributes. */
static json_t *header_json(const sweep_contents *sweep) {
    json_t *ks = json_array();
    for (int i = 0; i < sweep->summary.count; i++)
        json_array_append_new(ks, json_integer(sweep->summary.ks[i].k));
    json_t *header = json_pack("{sI sI so}", "rows", (json_int_t)sweep->rows, "cols",
                               (json_int_t)sweep->cols, "k", ks);
    json_object_update_new(header, choice_json(&sweep->summary));
    return header;
}

/* Writing */

static bool write_k(const h5_file *file, const sweep_contents *sweep, const k_summary *at,
                    parnmf_error *error) {
    int k = at->k;
    held_factor h = {file->comm, k, sweep->columns, at->h};
    object_name name = name_at(k, "H");
    const double *prior = prior_in(at->penalty, k);
    return factor_write(file, (stored_factor){name.text, true, PARNMF_SINGLE},
                        source_in_held(&h, sweep->cols), NULL, error) &&
           h5_write_whole(file, name_at(k, "row_penalty").text, H5T_NATIVE_DOUBLE, 2, k,
                          at->penalty, error) &&
           (!prior || h5_write_whole(file, name_at(k, "row_prior").text, H5T_NATIVE_DOUBLE,
                                     prior_size(k), H5_VECTOR, prior, error)) &&
           h5_write_attributes(file, name_at(k, ".").text, k_summary_json(at), error) &&
           write_component_stability(file, name_at(k, "stability").text, k, at->components,
                                     error) &&
           h5_write_whole(file, name_at(k, "cosines").text, H5T_NATIVE_DOUBLE, k,
                          sweep->summary.restarts, at->cosines, error);
}

static bool write_known(const h5_file *file, const sweep_contents *sweep, parnmf_error *error) {
    held_factor known = {file->comm, sweep->known.fixed + sweep->known.seeded, sweep->columns,
                         (double *)sweep->known.h};
    return known.k == 0 || factor_write(file, (stored_factor){"known", true, PARNMF_DOUBLE},
                                        source_in_held(&known, sweep->cols), NULL, error);
}

/* Arrays of names, not JSON, since a path need not be UTF-8. */
static bool write_origin(const h5_file *file, json_t *origin, parnmf_error *error) {
    const char *key = NULL;
    const json_t *list = NULL;
    json_object_foreach(origin, key, list) {
        SCOPED_BY(names_free) name_list texts = {0};
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *text = json_array_get(list, i);
            names_append(&texts, json_string_value(text), json_string_length(text), error);
        }
        object_name name;
        snprintf(name.text, sizeof name.text, "input/%s", key);
        if (json_array_size(list) > 0)
            h5_write_shared_names(file, name.text, &texts, error);
    }
    return !failed(error);
}

bool sweep_save(const output *out, const sweep_contents *sweep, parnmf_error *error) {
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!h5_create(out->comm, out->temporary, out->path, &file, error))
        return false;
    json_t *header = header_json(sweep);
    json_object_update_new(header, json_pack("{sO sO ss}", "job", sweep->identity, "inputs",
                                             sweep->inputs, "parnmf_version", parnmf_version()));
    bool fine = header_write(&file, STORED_SWEEP, header, error) &&
                write_origin(&file, sweep->origin, error) && write_known(&file, sweep, error) &&
                (sweep->column_names.count == 0 ||
                 h5_write_shared_names(&file, "column_names", &sweep->column_names, error));
    for (int i = 0; fine && i < sweep->summary.count; i++)
        fine = write_k(&file, sweep, &sweep->summary.ks[i], error);
    return fine && h5_finish(&file, error) && output_commit(out, error);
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
    int *ends = summary->suggested_range;
    ends[0] = ends[1] = summary->suggested_k;
    json_unpack(attributes, "{s?[ii]}", "suggested_range", &ends[0], &ends[1]);
    summary->basis = (suggestion_basis)max64(0, choice_of(attributes, "basis", basis_names));
    snprintf(summary->reason, sizeof summary->reason, "%s", reason);
    summary->count = (int)json_array_size(ks);
    summary->ks = allocate_zeroed(summary->count, sizeof *summary->ks, error);
    for (int i = 0; i < summary->count && !failed(error); i++)
        read_k(file, json_integer_value(json_array_get(ks, (size_t)i)), summary->restarts,
               &summary->ks[i], error);
    return !failed(error);
}

json_t *read_text_list(const h5_file *file, const char *name, parnmf_error *error) {
    SCOPED_BY(names_free) name_list texts = {0};
    h5_read_list(file, name, &texts, error);
    json_t *list = json_array();
    for (int64_t i = 0; i < texts.count; i++)
        json_array_append_new(list, json_string_nocheck(names_get(&texts, i)));
    return list;
}

static json_t *read_origin(const h5_file *file, parnmf_error *error) {
    SCOPED_BY(names_free) name_list keys = {0};
    if (h5_exists(file, "input"))
        h5_list(file, "input", &keys, error);
    json_t *origin = json_object();
    for (int64_t i = 0; i < keys.count; i++) {
        object_name name;
        snprintf(name.text, sizeof name.text, "input/%s", names_get(&keys, i));
        json_object_set_new(origin, names_get(&keys, i), read_text_list(file, name.text, error));
    }
    return origin;
}

static bool read_contents(const h5_file *file, sweep_contents *sweep, parnmf_error *error) {
    json_auto_t *attributes = header_read(file, error);
    if (kind_in_header(attributes) != STORED_SWEEP)
        return fail(error, PARNMF_BAD_INPUT, "%s was not made by 'parnmf sweep'", file->path);
    sweep->version = (int)json_integer_value(json_object_get(attributes, "format_version"));
    sweep->rows = json_integer_value(json_object_get(attributes, "rows"));
    sweep->cols = json_integer_value(json_object_get(attributes, "cols"));
    sweep->identity = job_of(attributes);
    sweep->loss = (parnmf_loss)max64(0, choice_of(sweep->identity, "loss_function", loss_names));
    sweep->origin = read_origin(file, error);
    json_t *inputs = json_object_get(attributes, "inputs");
    sweep->inputs = inputs ? json_incref(inputs) : json_array();
    if (!h5_read_list(file, "column_names", &sweep->column_names, error))
        return false;
    if (!sweep->identity || sweep->cols < 1 ||
        (sweep->column_names.count > 0 && sweep->column_names.count != sweep->cols))
        return damaged(file, "description of the input", error);
    return read_summary(file, attributes, &sweep->summary, error);
}

/* A new array of this rank's columns of k components. */
static double *read_columns(const h5_file *file, const char *name, const sweep_contents *sweep,
                            int64_t k, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array h = {0};
    if (h5_array_open(file, name, &h, error) && (h.rows != k || h.cols != sweep->cols))
        damaged(file, "components", error);
    double *values =
        failed(error) ? NULL : allocate(sweep->columns.count * k, sizeof *values, error);
    if (values && factor_read_rows(&h, true, sweep->columns, values, error))
        factor_check_rows(&h, true, sweep->columns, values, error);
    return values;
}

static void read_components(const h5_file *file, sweep_contents *sweep, parnmf_error *error) {
    parnmf_known *known = &sweep->known;
    json_unpack(sweep->identity, "{s?i s?i}", "fix", &known->fixed, "seed_words", &known->seeded);
    int64_t count = (int64_t)known->fixed + known->seeded;
    if (count > 0)
        known->h = read_columns(file, "known", sweep, count, error);
    for (int i = 0; i < sweep->summary.count && !failed(error); i++) {
        k_summary *at = &sweep->summary.ks[i];
        if (known->fixed < 0 || known->seeded < 0 || count > at->k)
            damaged(file, "count of known components", error);
        at->h = read_columns(file, name_at(at->k, "H").text, sweep, at->k, error);
        at->penalty = allocate_zeroed(penalty_size(at->k), sizeof *at->penalty, error);
        if (at->penalty &&
            h5_read_numbers(file, name_at(at->k, "row_penalty").text, prior_place(at->k),
                            at->penalty, error) &&
            h5_exists(file, name_at(at->k, "row_prior").text))
            h5_read_numbers(file, name_at(at->k, "row_prior").text, prior_size(at->k),
                            at->penalty + prior_place(at->k), error);
    }
}

bool sweep_read(MPI_Comm comm, const char *path, bool with_components, sweep_contents *sweep,
                parnmf_error *error) {
    *sweep = (sweep_contents){0};
    SCOPED_BY(h5_close) h5_file file = {0};
    if (h5_open(comm, path, &file, error))
        read_contents(&file, sweep, error);
    sweep->columns = even_share(sweep->cols, comm_size(comm), comm_rank(comm));
    if (with_components && !failed(error))
        read_components(&file, sweep, error);
    return agree(comm, error);
}

void sweep_contents_free(sweep_contents *sweep) {
    names_free(&sweep->column_names);
    free((double *)sweep->known.h);
    json_decref(sweep->origin);
    json_decref(sweep->inputs);
    json_decref(sweep->identity);
    sweep_summary_free(&sweep->summary);
    *sweep = (sweep_contents){0};
}

json_t *sweep_describe(MPI_Comm comm, const char *path, parnmf_error *error) {
    SCOPED_BY(sweep_contents_free) sweep_contents sweep = {0};
    if (!sweep_read(comm, path, false, &sweep, error))
        return NULL;
    json_t *description =
        json_pack("{ss si}", "format", "parnmf sweep", "format_version", sweep.version);
    json_object_update_new(description, header_json(&sweep));
    json_object_update_missing(description, sweep.identity);
    json_t *stability = json_array(), *heldout = json_array();
    for (int i = 0; i < sweep.summary.count; i++) {
        json_array_append_new(stability, real_or_null(sweep.summary.ks[i].stability));
        json_array_append_new(heldout, real_or_null(sweep.summary.ks[i].heldout_loss));
    }
    json_object_set_new(description, "stability", stability);
    json_object_set_new(description, "heldout_loss", heldout);
    return description;
}
