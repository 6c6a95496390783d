#include "workflow/solved_weights.h"

#include "base/clock.h"
#include "solver/transform.h"
#include "sparse/row_scan.h"

#include <string.h>

typedef struct {
    int k;
    transformer *transformer;
    row_scan scan;
    double *weights; /* of the scan's step */
    int64_t capacity;
    double seconds;
} weights_solver;

static void weights_solver_free(weights_solver *solver) {
    transformer_destroy(&solver->transformer);
    row_scan_close(&solver->scan);
    free(solver->weights);
}

static bool solve_step(weights_solver *solver, parnmf_error *error) {
    const csr *rows = &solver->scan.rows;
    double began = clock_seconds();
    bool solved = row_scan_next(&solver->scan, error) &&
                  reserve(&solver->weights, &solver->capacity, rows->rows * solver->k,
                          sizeof *solver->weights, error) &&
                  transformer_solve(solver->transformer, rows, solver->weights, true, error);
    const row_block *x = solver->scan.block;
    if (solver->scan.first + rows->rows == x->first_row + x->local.rows && x->source) {
        transformer_end_solving(solver->transformer);
        return_freed_memory(LARGE_ENTRIES);
    }
    solver->seconds += clock_seconds() - began;
    return solved;
}

/* The rows must be asked for in order. */
static bool get_weights(void *context, range rows, double *values, parnmf_error *error) {
    weights_solver *solver = context;
    const row_scan *scan = &solver->scan;
    while (rows.count > 0) {
        if (rows.first == scan->first + scan->rows.rows && !solve_step(solver, error))
            return false;
        int64_t count = min64(rows.count, scan->first + scan->rows.rows - rows.first);
        values = mempcpy(values, solver->weights + (rows.first - scan->first) * solver->k,
                         (size_t)(count * solver->k) * sizeof *values);
        rows = (range){rows.first + count, rows.count - count};
    }
    return true;
}

/* Adds the figures of the solved rows to the attributes, and returns them as a new object.
 * json_real gives NULL for a NaN, which "o*" leaves out. */
static json_t *add_figures(const parnmf_model *model, weights_solver *solver, json_t *attributes) {
    transform_summary summary = transformer_summarize(solver->transformer);
    json_t *figures = json_pack("{so* so*}", "loss", json_real(summary.loss), "relative_error",
                                json_real(summary.relative_error));
    if (model->contents.kind == STORED_WEIGHTS)
        json_object_set_new(figures, "unconverged_rows", json_integer(summary.unconverged_rows));
    json_object_update(attributes, figures);
    return figures;
}

static bool solve_into_file(parnmf_job *job, parnmf_model *model, weights_solver *solver,
                            json_t *attributes, const output *out) {
    parnmf_error *error = &job->error;
    const row_block *x = solver->scan.block;
    model->contents.w = (factor_source){.comm = job->comm,
                                        .k = solver->k,
                                        .length = x->rows,
                                        .own = {x->first_row, x->local.rows},
                                        .get = get_weights,
                                        .context = solver};
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(job->comm, out->temporary, out->path, &file, error) &&
           model_write(&file, &model->contents, attributes, error) &&
           h5_write_attributes(&file, "/", add_figures(model, solver, attributes), error) &&
           h5_finish(&file, error) && output_commit(out, error);
}

static bool solve_in_memory(parnmf_job *job, parnmf_model *model, weights_solver *solver,
                            json_t *attributes) {
    const row_block *x = solver->scan.block;
    held_factor *w = &model->held[PARNMF_W];
    *w = (held_factor){job->comm,
                       solver->k,
                       {x->first_row, x->local.rows},
                       allocate(x->local.rows * solver->k, sizeof(double), &job->error)};
    if (w->values)
        get_weights(solver, w->rows, w->values, &job->error);
    if (!job_agree(job))
        return false;
    json_decref(add_figures(model, solver, attributes));
    model->contents.w = source_in_held(w, x->rows);
    return true;
}

bool reopen_solved(parnmf_job *job, parnmf_model **model, const output *out) {
    matrix_drop_entries((*model)->matrix);
    if (out->path) {
        bool streamed = (*model)->matrix->data.store != NULL;
        model_release(model);
        return_freed_memory(streamed ? LARGE_ENTRIES : 0);
        *model = model_load(job, out->path);
    }
    return *model != NULL;
}

bool complete_by_solving(parnmf_job *job, parnmf_model *model, const parnmf_parts *components,
                         const parnmf_options *options, json_t *attributes, const output *out,
                         double *solving_seconds) {
    json_auto_t *all = attributes;
    json_object_del(all, "loss");
    json_object_del(all, "relative_error");
    const row_block *x = &model->contents.data->block;
    double began = clock_seconds();
    SCOPED_BY(weights_solver_free)
    weights_solver solver = {.k = components->k,
                             .transformer = transformer_create(x, components, options, &job->error),
                             .scan = row_scan_open(x, components->k)};
    solver.seconds = clock_seconds() - began;
    bool solved = solver.transformer && (out->path ? solve_into_file(job, model, &solver, all, out)
                                                   : solve_in_memory(job, model, &solver, all));
    *solving_seconds = solver.seconds;
    return solved && model_complete(job, model, json_incref(all), NULL);
}
