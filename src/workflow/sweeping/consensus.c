/* The task `consensus`: a model of a sweep's consensus components, with W solved for them. */
#include "analysis/solving_options.h"
#include "base/choices.h"
#include "solver/transform.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/format_1.h"
#include "workflow/identity.h"
#include "workflow/known/known.h"
#include "workflow/outputs.h"
#include "workflow/solved_weights.h"
#include "workflow/sweeping/sweep.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const k_summary *choose_summary(parnmf_job *job, const parnmf_sweep *sweep) {
    const sweep_summary *summary = &sweep->contents.summary;
    int asked = (int)max64(0, job->settings.fit.k);
    const k_summary *at = sweep_summary_at(summary, asked ? asked : summary->suggested_k);
    char tried[256] = "";
    for (int i = 0; !at && i < summary->count; i++)
        snprintf(strchr(tried, '\0'), sizeof tried - strlen(tried), "%s%d", i ? ", " : "",
                 summary->ks[i].k);
    if (!at && asked)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "%s has no fits at k=%d; it has %s",
                       sweep_title(sweep), asked, tried);
    else if (!at)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "%s suggests no k; give `k`, one of %s",
                       sweep_title(sweep), tried);
    return at;
}

/* Reading the sweep's input again */

typedef struct {
    settings settings;
    json_t *files;      /* where the sweep's own are now */
    const char **paths; /* the same */
    parnmf_input input;
} sweep_input;

static void sweep_input_free(sweep_input *again) {
    settings_free(&again->settings);
    json_decref(again->files);
    free(again->paths);
}

/* A new string. A relative path is sought in the folder that the sweep ran in, then beside the
 * sweep's file, which may have moved with it, and last from here. */
static json_t *locate(const parnmf_sweep *sweep, const char *path, parnmf_error *error) {
    const char *folder =
        json_string_value(json_array_get(json_object_get(sweep->contents.origin, "folder"), 0));
    SCOPED char *as_then =
        folder && *path != '/' ? format_text(error, "%s/%s", folder, path) : NULL;
    SCOPED char *beside = sweep->path ? path_beside(sweep->path, path, error) : NULL;
    return json_string_nocheck(as_then && access(as_then, F_OK) == 0 ? as_then
                               : beside && access(beside, F_OK) == 0 ? beside
                                                                     : path);
}

static void restore_setting(const parnmf_sweep *sweep, const char *name, const char *text,
                            sweep_input *again, parnmf_error *error) {
    bool is_path = strcmp(name, "paths") == 0;
    json_auto_t *found = is_path || names_a_file(name, text) ? locate(sweep, text, error) : NULL;
    if (is_path && json_array_append(again->files, found) != 0)
        record_failure(error, PARNMF_NO_MEMORY, "out of memory for the sweep's inputs");
    if (!is_path && strcmp(name, "folder") != 0)
        settings_set(&again->settings, name, found ? json_string_value(found) : text, error);
}

static void use_own_files(const parnmf_sweep *sweep, sweep_input *again, parnmf_error *error) {
    int count = (int)json_array_size(again->files);
    again->paths = allocate(count, sizeof *again->paths, error);
    again->input = (parnmf_input){.path_count = count, .paths = again->paths};
    if (count == 0)
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "%s was not made from files; give its input again, since W is fitted to it",
                       sweep_title(sweep));
    for (int i = 0; again->paths && i < count; i++) {
        again->paths[i] = json_string_value(json_array_get(again->files, (size_t)i));
        if (access(again->paths[i], F_OK) != 0)
            record_failure(error, PARNMF_IO_ERROR,
                           "the sweep's input %s: %s; name it after %s, since W is fitted to it",
                           again->paths[i], strerror(errno), sweep_title(sweep));
    }
}

static bool find_input(parnmf_job *job, const parnmf_sweep *sweep, const parnmf_input *given,
                       sweep_input *again) {
    *again = (sweep_input){settings_create(), json_array()};
    fit_options_from_json(sweep->contents.identity, &again->settings.fit);
    const char *name = NULL;
    const json_t *texts = NULL;
    json_object_foreach(sweep->contents.origin, name, texts) {
        for (size_t i = 0; i < json_array_size(texts); i++)
            restore_setting(sweep, name, json_string_value(json_array_get(texts, i)), again,
                            &job->error);
    }
    if (given)
        again->input = *given;
    else
        use_own_files(sweep, again, &job->error);
    protect_input(job, &again->input, &again->settings.input);
    protect_task_input(job, given);
    return job_agree(job);
}

static bool check_same_input(parnmf_job *job, const parnmf_sweep *sweep, const dataset *data) {
    json_auto_t *now = json_object();
    if (!identify_dataset(job, data, now))
        return false;
    /* It names files by paths that may have changed. The fingerprints cover its effect. */
    json_object_del(now, "preparation");
    format_1_continue(job->comm, sweep->contents.identity, now, &(parnmf_options){0});
    identity_difference difference = compare_identities(sweep->contents.identity, now);
    return !*difference.text ||
           fail(&job->error, PARNMF_BAD_INPUT, "the input is not the one that %s was made from: %s",
                sweep_title(sweep), difference.text);
}

/* The model */

static json_t *attributes_of(const sweep_contents *sweep, const k_summary *at,
                             const transform_summary *fit, json_t *inputs) {
    bool converged = !at->unconverged && !fit->unconverged_rows;
    json_t *all =
        json_pack("{so* so* si ss si ss so* so* so* so* sO*}", "loss", json_real(fit->loss),
                  "relative_error", json_real(fit->relative_error), "iterations", 0, "stop_reason",
                  stop_reason_names[converged ? PARNMF_CONVERGED : PARNMF_MAX_ITER], "restarts",
                  sweep->summary.restarts, "verdict", verdict_names[at->verdict], "stability",
                  json_real(at->stability), "silhouette", json_real(at->silhouette),
                  "weight_spread", json_real(at->weight_spread), "best_restart_error",
                  json_real(at->best_error), "inputs", inputs);
    json_object_update_missing(all, sweep->identity);
    return all;
}

static void *copy_of(const void *elements, int64_t count, size_t size, parnmf_error *error) {
    void *copy = allocate(count, size, error);
    return copy ? memcpy(copy, elements, (size_t)count * size) : NULL;
}

/* The components keep their order, so that topics have the numbers that the sweep's page shows. */
static bool fill_model(parnmf_job *job, parnmf_model *model, const k_summary *at,
                       const sweep_contents *sweep, const parnmf_options *options) {
    const row_block *x = &model->matrix->data.block;
    parnmf_error *error = &job->error;
    int k = at->k;
    range columns = sweep->columns;
    held_factor *h = &model->held[PARNMF_H];
    *h = (held_factor){job->comm, k, columns,
                       copy_of(at->h, columns.count * k, sizeof(double), error)};
    model->penalty = copy_of(at->penalty, penalty_size(k), sizeof(double), error);
    model->stability = copy_of(at->components, k, sizeof *at->components, error);
    if (!job_agree(job))
        return false;
    model->contents = (model_contents){.kind = STORED_MODEL,
                                       .k = k,
                                       .loss = options->loss,
                                       .data = &model->matrix->data,
                                       .penalty = model->penalty,
                                       .stability = model->stability};
    model->contents.precision = model_precision(largest_value(job, x), x->cols, options->precision);
    model->contents.h = source_in_held(h, x->cols);
    return restore_given_values(job, model, sweep->known);
}

static bool solve_in_memory(parnmf_job *job, parnmf_model *model, const parnmf_parts *components,
                            const parnmf_options *solving, transform_summary *fit) {
    const row_block *x = &model->matrix->data.block;
    held_factor *w = &model->held[PARNMF_W];
    *w = (held_factor){job->comm,
                       components->k,
                       {x->first_row, x->local.rows},
                       allocate(x->local.rows * components->k, sizeof(double), &job->error)};
    if (!job_agree(job))
        return false;
    bool solved = transform_rows(x, components, solving, w->values, fit, &job->error);
    if (solved)
        model->contents.w = source_in_held(w, x->rows);
    matrix_drop_entries(model->matrix);
    return solved;
}

static bool consensus(parnmf_job *job, const parnmf_sweep *sweep, const parnmf_input *input,
                      const char *path, parnmf_model **model) {
    const k_summary *at = sweep_accept(job, sweep) ? choose_summary(job, sweep) : NULL;
    SCOPED_BY(sweep_input_free) sweep_input again = {0};
    SCOPED_BY(release_output) job_output out = {0};
    if (!at || !check_all_or_none(job, job->comm, input, "the input") ||
        !find_input(job, sweep, input, &again) ||
        !claim_output(job, job->comm, path, job->settings.force, "h5", &out))
        return false;
    memory_room room = room_for_reading(job->comm, &job->settings.fit, at->k, out.folder);
    MATRIX_SCOPED parnmf_matrix *matrix =
        matrix_for_fitting(job, &again.input, &again.settings, NULL, room);
    parnmf_options options = again.settings.fit;
    options.threads = job->threads;
    parnmf_parts components;
    if (!matrix || !check_same_input(job, sweep, &matrix->data) ||
        !(*model = model_create(job, matrix)) ||
        !fill_model(job, *model, at, &sweep->contents, &options) ||
        !model_components(job, *model, &components))
        return false;
    parnmf_options solving = solving_options(&options);
    solving.tol = transform_default_tol(at->best_error);
    transform_summary fit = {0};
    json_auto_t *inputs = input ? matrix_inputs_json(matrix) : json_incref(sweep->contents.inputs);
    if (matrix->data.block.source)
        return complete_by_solving(job, *model, &components, &solving,
                                   attributes_of(&sweep->contents, at, &fit, inputs), &out.file,
                                   &(double){0}) &&
               reopen_solved(job, model, &out.file);
    if (!solve_in_memory(job, *model, &components, &solving, &fit))
        return false;
    if (sweep->contents.version == 1 && fit.relative_error > at->best_error * (1 + 1e-4))
        say(job, PARNMF_WARNING,
            "%s holds a blend of its restarts, which fits worse than the best of them; repeat the "
            "sweep with `force` to get that one",
            sweep_title(sweep));
    json_t *attributes = attributes_of(&sweep->contents, at, &fit, inputs);
    judge_seeds(job, *model, sweep->contents.known, attributes);
    return model_complete(job, *model, attributes, &out.file);
}

parnmf_status parnmf_run_consensus(parnmf_job *job, const parnmf_sweep *sweep,
                                   const parnmf_input *input, const char *path,
                                   parnmf_model **model, parnmf_error *error) {
    MODEL_SCOPED parnmf_model *made = NULL;
    if (task_begin(job, sweep, "a sweep"))
        consensus(job, sweep, input, path, &made);
    return task_end_with(job, &made, model, error);
}
