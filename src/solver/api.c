/* The public calls: they check what the caller gave, then use the layers below. */
#include "base/clock.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "comm/cores.h"
#include "dist/blas_threads.h"
#include "dist/layout.h"
#include "solver/caller_input.h"
#include "solver/solver.h"
#include "solver/transform.h"

struct parnmf_model {
    dist_matrix *matrix;
    nmf_solver *solver;
    int k;
    parnmf_loss loss;
    double *h_slab; /* for parnmf_model_parts */
};

/* Calls take a NULL error, and one that holds an older failure. */
static parnmf_status report(const parnmf_error *outcome, parnmf_error *error) {
    if (error)
        *error = *outcome;
    return outcome->status;
}

/* MPI would end the process. */
static bool check_communicator(MPI_Comm comm, parnmf_error *error) {
    int begun = 0, ended = 0;
    MPI_Initialized(&begun);
    MPI_Finalized(&ended);
    return (begun && !ended && comm != MPI_COMM_NULL) ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "this call needs a communicator, between MPI_Init_thread and MPI_Finalize");
}

static bool load_start(const parnmf_model *model, parnmf_factor which, const parnmf_slab *slab,
                       parnmf_error *error) {
    dist_factor *factor = solver_factor(model->solver, which);
    return check_slabs(model->matrix->comm, slab, which == PARNMF_W ? "W" : "H",
                       factor_length(factor), error) &&
           factor_set_rows(factor, (range){slab->first, slab->count}, slab->values, error);
}

static bool start(const parnmf_model *model, const parnmf_options *options, parnmf_error *error) {
    if (!options->start_h)
        return solver_start(model->solver, error);
    return (!options->start_w || load_start(model, PARNMF_W, options->start_w, error)) &&
           load_start(model, PARNMF_H, options->start_h, error) &&
           solver_start_given(model->solver, options->start_w != NULL, error);
}

static bool lay_out(parnmf_model *model, MPI_Comm comm, const parnmf_csr *x,
                    const parnmf_options *options, parnmf_error *error) {
    double began = clock_seconds();
    SCOPED_BY(caller_rows_free) caller_rows rows = {0};
    if (!accept_options(comm, options, error) ||
        !accept_rows(comm, x, thread_share(comm, options->threads), &rows, error))
        return false;
    model->matrix = dist_matrix_create(&rows.block, rows.copied, options, error);
    if (model->matrix)
        model->matrix->seconds = clock_seconds() - began;
    return model->matrix != NULL;
}

static bool fit(parnmf_model *model, MPI_Comm comm, const parnmf_csr *x,
                const parnmf_options *options, parnmf_error *error) {
    SCOPED_BY(blas_restore_threads) int held = blas_hold_threads();
    if (!lay_out(model, comm, x, options, error))
        return false;
    model->k = options->k;
    model->loss = options->loss;
    model->solver = solver_create(model->matrix, options, error);
    if (!model->solver || !start(model, options, error) || !solver_run(model->solver, error) ||
        !solver_finish(model->solver, error) ||
        (options->svd_bound && !solver_find_bound(model->solver, (svd_watch){0}, error)))
        return false;
    dist_matrix_drop_entries(model->matrix);
    return true;
}

parnmf_status parnmf_fit(MPI_Comm comm, const parnmf_csr *x, const parnmf_options *options,
                         parnmf_model **model, parnmf_error *error) {
    parnmf_error outcome = {0};
    parnmf_model *fitted = allocate_zeroed(1, sizeof *fitted, &outcome);
    if (!x || !options || !model)
        record_failure(&outcome, PARNMF_BAD_ARGUMENT, "x, options and model must not be NULL");
    if (!check_communicator(comm, &outcome) || !agree(comm, &outcome) ||
        !fit(fitted, comm, x, options, &outcome)) {
        parnmf_model_destroy(fitted);
        fitted = NULL;
    }
    if (model)
        *model = fitted;
    return report(&outcome, error);
}

const parnmf_summary *parnmf_model_summary(const parnmf_model *model) {
    return solver_summary(model->solver);
}

parnmf_status parnmf_model_get(const parnmf_model *model, parnmf_factor factor, int64_t first,
                               int64_t count, double *values, parnmf_error *error) {
    parnmf_error outcome = {0};
    if ((factor != PARNMF_W && factor != PARNMF_H) || (count > 0 && !values))
        record_failure(&outcome, PARNMF_BAD_ARGUMENT, "name W or H, and a place for the values");
    if (agree(model->matrix->comm, &outcome))
        factor_get_rows(solver_factor(model->solver, factor), (range){first, count}, values,
                        &outcome);
    return report(&outcome, error);
}

parnmf_status parnmf_model_parts(parnmf_model *model, parnmf_parts *components,
                                 parnmf_error *error) {
    parnmf_error outcome = {0};
    MPI_Comm comm = model->matrix->comm;
    const dist_factor *h = solver_factor(model->solver, PARNMF_H);
    range own = even_share(factor_length(h), comm_size(comm), comm_rank(comm));
    if (!model->h_slab)
        model->h_slab = allocate(own.count * model->k, sizeof(double), &outcome);
    if (agree(comm, &outcome) && factor_get_rows(h, own, model->h_slab, &outcome))
        *components = (parnmf_parts){model->k,
                                     model->loss,
                                     {own.first, own.count, model->h_slab},
                                     solver_row_penalty(model->solver, false),
                                     solver_row_penalty(model->solver, true)};
    return report(&outcome, error);
}

void parnmf_model_destroy(parnmf_model *model) {
    if (!model)
        return;
    solver_destroy(&model->solver);
    dist_matrix_destroy(&model->matrix);
    free(model->h_slab);
    free(model);
}

parnmf_status parnmf_transform(MPI_Comm comm, const parnmf_csr *x, const parnmf_parts *components,
                               const parnmf_options *options, double *w, parnmf_error *error) {
    parnmf_error outcome = {0};
    if (!check_communicator(comm, &outcome))
        return report(&outcome, error);
    SCOPED_BY(blas_restore_threads) int held = blas_hold_threads();
    parnmf_options defaults = parnmf_default_options();
    options = options ? options : &defaults;
    if (!x || !components || (x->rows > 0 && !w))
        record_failure(&outcome, PARNMF_BAD_ARGUMENT, "x, parts and w must not be NULL");
    MPI_Comm own = MPI_COMM_NULL; /* keeps these messages apart from the caller's */
    MPI_Comm_dup(comm, &own);
    SCOPED_BY(caller_rows_free) caller_rows rows = {0};
    if (agree(own, &outcome) && accept_options(own, options, &outcome) &&
        accept_rows(own, x, thread_share(own, options->threads), &rows, &outcome))
        transform_rows(&rows.block, components, options, w, NULL, &outcome);
    comm_free(&own);
    return report(&outcome, error);
}
