/* The calls that need no job: each makes one for the time of the call. */
#include "solver/transform.h"
#include "workflow/model.h"

static void job_release(parnmf_job **job) {
    parnmf_job_destroy(*job);
}

parnmf_status parnmf_fit(MPI_Comm comm, const parnmf_csr *x, const parnmf_options *options,
                         parnmf_model **model, parnmf_error *error) {
    SCOPED_BY(job_release) parnmf_job *job = NULL;
    if (model)
        *model = NULL;
    parnmf_status status = parnmf_job_create(comm, &job, error);
    if (status != PARNMF_OK)
        return status;
    if (options)
        job->settings.fit = *options;
    if (!all_reduce_int64(job->comm, x && options && model, MPI_MIN))
        return refuse_call("x, options and model must not be NULL", error);
    return parnmf_run_fit(job, &(parnmf_input){.csr = x}, NULL, model, error);
}

parnmf_status parnmf_transform(MPI_Comm comm, const parnmf_csr *x, const parnmf_parts *parts,
                               const parnmf_options *options, double *w, parnmf_error *error) {
    SCOPED_BY(job_release) parnmf_job *job = NULL;
    parnmf_status status = parnmf_job_create(comm, &job, error);
    if (status != PARNMF_OK)
        return status;
    if (options)
        job->settings.fit = *options;
    MATRIX_SCOPED parnmf_matrix *matrix = NULL;
    if (task_begin(job, x && parts && (x->rows <= 0 || w), "x, parts and w") &&
        solver_check_options(&job->settings.fit, job->ranks, &job->error))
        matrix = matrix_for_fitting(job, &(parnmf_input){.csr = x}, &job->settings, NULL,
                                    (memory_room){0});
    if (matrix && parts) {
        parnmf_parts given = *parts;
        if (!job->settings.fit.missing)
            given.prior = NULL;
        transform_rows(&matrix->data.block, &given, &job->settings.fit, w, NULL, &job->error);
    }
    return task_end(job, error);
}
