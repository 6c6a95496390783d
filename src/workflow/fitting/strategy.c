#include "workflow/fitting/strategy.h"

#include "analysis/solving_options.h"
#include "base/clock.h"
#include "base/learnt_sums.h"
#include "dist/streamed.h"
#include "dist/workspace.h"
#include "io/reading/row_store.h"
#include "solver/loss.h"
#include "solver/transform.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/solved_weights.h"

#include <math.h>
#include <string.h>

/* How good a sample's optimum is depends on its rows for each component, not on its share of X.
 * Under KL every term counts, however rare, so short rows must be many more. */
static int64_t sample_rows(const parnmf_options *options, const row_block *x) {
    double entries = options->loss == PARNMF_KL ? 4e6 : 0;
    int64_t for_entries = (int64_t)(entries * (double)x->rows / (double)max64(x->entries, 1));
    return max64(max64(50000, 2000 * (int64_t)options->k), for_entries);
}

/* If so, a search on all rows would cost far more than it gains. */
static bool is_tall(const parnmf_options *options, const row_block *x) {
    return x->rows / 4 >= sample_rows(options, x);
}

/* Whether a fit in memory starts and searches on a sample, if it has no start of the caller's. */
static bool starts_on_sample(const parnmf_options *options, const row_block *x) {
    return options->refine == PARNMF_REFINE_AUTO && options->init == PARNMF_INIT_AUTO &&
           options->solver != PARNMF_SOLVER_MU && !options->missing && !options->known &&
           is_tall(options, x);
}

/* A checkpoint can be resumed only in the way that it was made. */
typedef enum { NO_CHECKPOINT, MADE_IN_MEMORY, MADE_STREAMING } checkpoint_kind;

static checkpoint_kind kind_of_checkpoint(const fit_run *run) {
    for (int g = NEWEST; g < GENERATIONS && !run->job->settings.force; g++) {
        json_auto_t *saved =
            run->checkpoints.found[g]
                ? model_describe(run->comm, run->checkpoints.paths[g], &(parnmf_error){0})
                : NULL;
        if (saved)
            return json_object_get(saved, "streamed") ? MADE_STREAMING : MADE_IN_MEMORY;
    }
    return NO_CHECKPOINT;
}

static bool survey(const fit_run *run, const row_block *x, row_survey *found) {
    return survey_rows(x, loss_operations_for(run->options.loss)->degree, run->options.threads,
                       found, &run->job->error);
}

static bool take_sample(fit_run *run, const dataset *data, const row_survey *found, bool streams) {
    sample_memory memory = memory_for_sample(data, &run->options, streams);
    sample_request request = {.seed = run->options.seed,
                              .most_rows = sample_rows(&run->options, &data->block),
                              .least_rows = run->options.k,
                              .fits = sample_fits,
                              .context = &memory};
    return draw_sample(&data->block, found, &request, run->options.precision, run->options.threads,
                       &run->sample, &run->job->error);
}

/* Rows that were read for the task move to the disk, and the caller's stay where they are. */
static bool make_room(parnmf_job *job, parnmf_matrix *matrix, const parnmf_options *options,
                      const char *folder) {
    dataset *data = &matrix->data;
    data->block.step_entries = step_entries_for(job->comm, options);
    if (data->genes.count > 0 && !matrix->reusable) {
        csr_free(&data->counts);
        names_free(&data->genes);
    }
    bool movable = !data->store && !data->block.source && !data->borrowed && !matrix->reusable;
    return !all_reduce_int64(job->comm, movable, MPI_MIN) ||
           row_store_take_over(data, folder, &job->error);
}

enum { LEAST_ROWS_FOR_EACH = 100 }; /* component, in the sample of a sweep */

/* A sweep holds its training rows beside all of them. */
static bool sweep_fits(const void *memory, sample_size size) {
    size.entries += size.entries / 2;
    return sample_fits(memory, size);
}

bool sample_if_too_large(parnmf_job *job, parnmf_matrix *matrix, const parnmf_options *options,
                         const char *folder, row_block *sample) {
    dataset *data = &matrix->data;
    const row_block *x = &data->block;
    parnmf_options plain = *options;
    plain.refine = 0;
    parnmf_error shortage = {0};
    if (!can_stream(options) || (!x->source && check_fit_memory(x, 1, &plain, &shortage)))
        return true;
    if (failed(&shortage) && shortage.status != PARNMF_NO_MEMORY)
        return pass_on(&shortage, &job->error);
    SCOPED_BY(survey_free) row_survey found = {0};
    if (!make_room(job, matrix, options, folder) ||
        !survey_rows(x, 2, options->threads, &found, &job->error))
        return false;
    sample_memory memory = memory_for_sample(data, options, true);
    if (!sweep_fits(&memory,
                    (sample_size){min64(x->rows, LEAST_ROWS_FOR_EACH * (int64_t)options->k),
                                  found.filled_columns}))
        return refuse_as_too_large(x, options, &job->error);
    sample_request request = {.most_rows = x->rows,
                              .least_rows = options->k,
                              .unweighted = true,
                              .fits = sweep_fits,
                              .context = &memory};
    return_freed_memory(LARGE_ENTRIES);
    return draw_sample(x, &found, &request,
                       model_precision(found.unit, x->cols, options->precision), options->threads,
                       sample, &job->error);
}

static bool lay_out_streamed(fit_run *run, parnmf_matrix *matrix, dist_matrix **own, bool resumes) {
    parnmf_job *job = run->job;
    dataset *data = &matrix->data;
    SCOPED_BY(survey_free) row_survey found = {0};
    if (!make_room(job, matrix, &run->options, run->out.folder) ||
        !survey(run, &data->block, &found) ||
        !suit_step_to_memory(data, found.filled_columns, &run->options, &job->error))
        return false;
    return_freed_memory(LARGE_ENTRIES);
    say(job, PARNMF_NOTE,
        "Note: this fit streams X, a block of rows at a time, for lack of memory");
    const json_t *steps = json_object_get(data->recipe, "preparation");
    if (json_object_get(steps, "variable_genes") || has_unit_variance(data->recipe))
        say(job, PARNMF_WARNING, "marker scores need X in memory, so the model will have none");
    run->start.h_only = true;
    run->options.start_w = NULL;
    run->searches_in_passes = !is_tall(&run->options, &data->block);
    bool searches = !has_given_start(run) || run->options.refine > 0;
    if (searches && !resumes && data->block.entries > 0 && !take_sample(run, data, &found, true))
        return false;
    return_freed_memory(LARGE_ENTRIES);
    return (*own = dist_matrix_stream(&data->block, &found, false, &run->options, &job->error)) !=
           NULL;
}

/* The solver works in the unit of the new rows, and the earlier rows' sums get squared in it. */
static bool overflows_single(const double *learnt, int k, double unit) {
    double largest = 0;
    for (int c = 0; c < k; c++)
        largest = fmax(largest, learnt[LEARNT_SUMS + c]);
    return largest > 1e14 * unit;
}

bool lay_out_for_update(fit_run *run, parnmf_matrix *matrix, dist_matrix **own) {
    parnmf_error *error = &run->job->error;
    dataset *data = &matrix->data;
    SCOPED_BY(survey_free) row_survey found = {0};
    data->block.step_entries = step_entries_for(run->comm, &run->options);
    if (!survey(run, &data->block, &found))
        return false;
    if (overflows_single(run->earlier.learnt, run->options.k, found.unit))
        run->options.precision = PARNMF_DOUBLE;
    if (suit_step_to_memory(data, data->block.cols, &run->options, error))
        run->layout = *own = dist_matrix_stream(&data->block, &found, true, &run->options, error);
    return run->layout != NULL;
}

static bool lay_out_held(fit_run *run, parnmf_matrix *matrix, dist_matrix **own, bool samples) {
    SCOPED_BY(survey_free) row_survey found = {0};
    if (samples && matrix->data.block.entries > 0 &&
        !(survey(run, &matrix->data.block, &found) &&
          take_sample(run, &matrix->data, &found, false)))
        return false;
    run->layout = matrix_layout(run->job, matrix, &run->options, own);
    return_freed_memory(matrix->data.block.entries);
    return run->layout != NULL;
}

bool lay_out_for_fit(fit_run *run, parnmf_matrix *matrix, dist_matrix **own) {
    parnmf_job *job = run->job;
    const row_block *x = &matrix->data.block;
    double began = clock_seconds();
    if (!solver_check_k(run->options.k, run->options.known, x->rows, x->cols, &job->error))
        return false;
    checkpoint_kind checkpoint = kind_of_checkpoint(run);
    bool samples = !has_given_start(run) && starts_on_sample(&run->options, x);
    bool streams = x->source || checkpoint == MADE_STREAMING;
    parnmf_options on_all_rows = run->options;
    if (samples || (has_given_start(run) && on_all_rows.refine == PARNMF_REFINE_AUTO))
        on_all_rows.refine = 0;
    parnmf_error shortage = {0};
    if (!streams && suit_search_to_memory(job, x, 1, &on_all_rows, &shortage)) {
        run->options.refine = samples ? run->options.refine : on_all_rows.refine;
        lay_out_held(run, matrix, own, samples && checkpoint == NO_CHECKPOINT);
    } else if (!can_stream(&run->options)) {
        pass_on(&shortage, &job->error);
    } else if (checkpoint == MADE_IN_MEMORY) {
        record_failure(&job->error, PARNMF_NO_MEMORY,
                       "the checkpoint is of a fit that held X in memory, and now there is too "
                       "little for that; give it more, or `force` starts again and streams X");
    } else if (lay_out_streamed(run, matrix, own, checkpoint != NO_CHECKPOINT)) {
        run->layout = *own;
    }
    if (run->layout && run->sample.local.offsets)
        (*own ? *own : matrix->layout)->seconds = clock_seconds() - began;
    return run->layout != NULL;
}

json_t *finished_attributes(const fit_run *run, const parnmf_matrix *matrix) {
    const parnmf_summary *summary = solver_summary(run->solver);
    json_t *all = fit_attributes(run, summary->iterations, summary->stop_reason, summary->loss,
                                 summary->relative_error);
    json_object_set_new(all, "nnz", json_integer(run->data->block.entries));
    json_object_set_new(all, "inputs", matrix_inputs_json(matrix));
    json_object_set_new(all, "dead_parts", json_integer(summary->dead_parts));
    if (run->options.svd_bound) {
        json_object_set_new(all, "svd_bound", json_real(summary->svd_bound));
        json_object_set_new(all, "svd_bound_converged", json_boolean(summary->svd_bound_converged));
    }
    return all;
}

static bool get_weight_sums(void *solver, range rows, double *values, parnmf_error *error) {
    (void)error;
    const dist_factor *w = solver_factor(solver, PARNMF_W);
    memcpy(values, solver_weight_sums(solver),
           (size_t)(rows.count * w->workspace->k) * sizeof *values);
    return true;
}

void take_solver(fit_run *run, parnmf_model *model) {
    nmf_solver *solver = model->solver = run->solver;
    int k = run->options.k;
    run->solver = NULL;
    model->contents =
        (model_contents){.kind = STORED_MODEL,
                         .k = k,
                         .loss = run->options.loss,
                         .precision = model_precision(run->layout->unit, run->data->block.cols,
                                                      solver_precision(solver)),
                         .w = run->layout->streamed
                                  ? source_anywhere(run->comm, k, 1, get_weight_sums, solver)
                                  : source_in_factor(run->comm, k, solver_factor(solver, PARNMF_W)),
                         .h = source_in_factor(run->comm, k, solver_factor(solver, PARNMF_H)),
                         .data = &model->matrix->data,
                         .penalty = solver_row_penalty(solver)};
    model->contents.history = solver_history(solver, &model->contents.history_count);
}

/* About the relative error, where the history has one. */
static double latest_error(const model_contents *contents) {
    int count = contents->history_count;
    return count > 0 ? fmin(contents->history[count - 1].relative_error, 1) : 1;
}

bool complete_from_components(fit_run *run, parnmf_model **model, json_t *attributes,
                              const output *out) {
    parnmf_job *job = run->job;
    parnmf_model *made = *model;
    json_auto_t *all = attributes;
    parnmf_parts components;
    int64_t x_entries = run->earlier.learnt ? run->data->block.entries : LARGE_ENTRIES;
    return_freed_memory(x_entries);
    if (!model_components(job, made, &components))
        return false;
    made->contents.h = source_in_held(&made->held[PARNMF_H], made->contents.h.length);
    factor_destroy(solver_factor(made->solver, PARNMF_H));
    return_freed_memory(x_entries);
    parnmf_options solving = solving_options(&run->options);
    solving.tol = transform_default_tol(latest_error(&made->contents));
    if (run->options.loss == PARNMF_KL) /* which leaves W as close as a fit in memory does */
        solving.tol =
            100 * (run->options.tol > 0 ? fmin(run->options.tol, solving.tol) : solving.tol);
    if (!complete_by_solving(job, made, &components, &solving, json_incref(all), out, &(double){0}))
        return false;
    parnmf_summary summary = made->summary;
    summary.loss = json_number_value(json_object_get(all, "loss"));
    summary.relative_error = json_number_value(json_object_get(all, "relative_error"));
    if (reopen_solved(job, model, out))
        (*model)->summary = summary;
    return *model != NULL;
}
