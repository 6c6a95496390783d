#include "workflow/learnt.h"

#include "analysis/shares.h"
#include "base/learnt_sums.h"
#include "dist/lapack.h"

#include <math.h>
#include <string.h>

/* A model that is no update has learnt from the rows of its W, and no others. */
static bool sum_factors(const model_contents *contents, double *learnt, parnmf_error *error) {
    int k = contents->k;
    double *gram = learnt + learnt_gram_place(k);
    SCOPED double *h_sums = allocate_zeroed(2 * (int64_t)k, sizeof *h_sums, error);
    SCOPED_BY(scan_close) factor_scan scan = scan_open(contents->w, error);
    while (scan_next(&scan, error)) {
        add_rows(k, scan.rows.count, scan.values, learnt + LEARNT_SUMS);
        dsyrk_("L", "N", &k, &(int){(int)scan.rows.count}, &(double){1}, scan.values, &k,
               &(double){1}, gram, &k, 1, 1);
    }
    if (failed(error) || !measure_components(contents->h, PARNMF_KL, h_sums, h_sums + k, error))
        return false;
    all_reduce(contents->w.comm, learnt, learnt_size(k), MPI_DOUBLE, MPI_SUM);
    for (int64_t c = 0; c < k; c++)
        for (int64_t d = 0; d < c; d++)
            gram[c * k + d] = gram[d * k + c];
    learnt[LEARNT_ROWS] = (double)contents->w.length;
    scale_learnt(learnt, k, h_sums);
    return true;
}

static bool check_learnt(const parnmf_model *model, const double *learnt, parnmf_error *error) {
    for (int64_t i = 0; i < learnt_size(model->contents.k); i++)
        if (!(learnt[i] >= 0 && learnt[i] < HUGE_VAL))
            return fail(error, PARNMF_BAD_INPUT, "the sums of %s hold the value %g",
                        model_title(model), learnt[i]);
    return true;
}

static bool get_learnt(parnmf_job *job, const parnmf_model *model, double *learnt) {
    size_t bytes = (size_t)learnt_size(model->contents.k) * sizeof *learnt;
    const double *known = model->solver ? solver_learnt(model->solver) : model->contents.learnt;
    if (known)
        memcpy(learnt, known, bytes);
    return known || sum_factors(&model->contents, memset(learnt, 0, bytes), &job->error);
}

double *model_learnt(parnmf_job *job, const parnmf_model *model) {
    double *learnt = allocate(learnt_size(model->contents.k), sizeof *learnt, &job->error);
    if (job_agree(job) && get_learnt(job, model, learnt))
        check_learnt(model, learnt, &job->error);
    if (!job_agree(job))
        release(&learnt);
    return learnt;
}

parnmf_status parnmf_model_get_sums(const parnmf_model *model, double *sums, parnmf_error *error) {
    if (!model)
        return refuse_call("this call needs a model", error);
    parnmf_job *job = model->maker;
    if (task_begin_briefly(job, sums, "a place for the sums") && model_accept(job, model, true))
        get_learnt(job, model, sums);
    return task_end_quietly(job, error);
}

static void set_learnt(parnmf_job *job, parnmf_model *model, const double *sums) {
    int64_t size = learnt_size(model->contents.k);
    if (model->solver || model->contents.w.length > 0)
        record_failure(&job->error, PARNMF_BAD_ARGUMENT, "this model has sums of its own");
    else if (check_learnt(model, sums, &job->error) &&
             reserve(&model->learnt, &(int64_t){0}, size, sizeof *sums, &job->error))
        model->contents.learnt = memcpy(model->learnt, sums, (size_t)size * sizeof *sums);
}

parnmf_status parnmf_model_set_sums(parnmf_model *model, const double *sums, parnmf_error *error) {
    if (!model)
        return refuse_call("this call needs a model", error);
    if (task_begin_briefly(model->maker, sums, "sums"))
        set_learnt(model->maker, model, sums);
    return task_end_quietly(model->maker, error);
}
