/* From the fits to the sweep's summary, one k at a time. Each rank takes a share of the columns. */
#include "workflow/sweeping/sweep_run.h"

#include "analysis/choice_of_k.h"
#include "analysis/stability.h"
#include "base/clock.h"

#include <string.h>

bool begin_result(sweep_run *run) {
    parnmf_job *job = run->job;
    const dataset *data = &run->matrix->data;
    if (!(run->result = sweep_create(job, run->out.file.path)))
        return false;
    sweep_contents *contents = &run->result->contents;
    *contents = (sweep_contents){
        .rows = data->block.rows,
        .cols = data->block.cols,
        .loss = run->options.loss,
        .identity = json_incref(run->identity),
        .origin = json_incref(run->matrix->origin),
        .inputs = matrix_inputs_json(run->matrix),
        .summary = {.restarts = run->extent.restarts, .trials = run->extent.trials},
        .columns = even_share(data->block.cols, job->ranks, job->rank)};
    names_append_all(&contents->column_names, data->column_names.text, data->column_names.bytes,
                     &job->error);
    sweep_summary *summary = &contents->summary;
    summary->ks = allocate_zeroed(run->greatest_k, sizeof *summary->ks, &job->error);
    for (int k = run->least_k; summary->ks && k <= run->greatest_k; k++)
        if (run->extent.ks.has[k])
            summary->ks[summary->count++].k = k;
    run->restarts = allocate_zeroed(summary->restarts, sizeof *run->restarts, &job->error);
    return job_agree(job);
}

bool analyze_restarts(sweep_run *run, int k) {
    parnmf_job *job = run->job;
    double begun = clock_seconds();
    k_summary *at = sweep_summary_at(&run->result->contents.summary, k);
    summarize_restarts(job->comm, job->threads, run->extent.restarts, run->restarts, at,
                       &job->error);
    for (int r = 0; r < run->extent.restarts; r++)
        restart_record_free(&run->restarts[r]);
    run->analysis_seconds += clock_seconds() - begun;
    return !failed(&job->error);
}

static bool analyze_kept_fits(sweep_run *run) {
    parnmf_job *job = run->job;
    for (int64_t i = 0; i < run->fit_count && !failed(&job->error); i++) {
        fit_id id = run->fits[i];
        if (id.kind == FIT_TRIAL)
            read_kept_trial(job->comm, &run->kept, id, &run->trials[i], &job->error);
        else if (read_kept_restart(job->comm, &run->kept, id, &run->restarts[id.index],
                                   &job->error) &&
                 id.index == run->extent.restarts - 1)
            analyze_restarts(run, id.k);
    }
    return !failed(&job->error);
}

bool finish_analysis(sweep_run *run) {
    SCOPED heldout_point *points = allocate(run->fit_count, sizeof *points, &run->job->error);
    if (!job_agree(run->job) || (run->kept.folder && !analyze_kept_fits(run)))
        return false;
    int count = 0;
    for (int64_t i = run->fit_count - 1; i >= 0; i--)
        if (run->fits[i].kind == FIT_TRIAL)
            add_heldout_point(points, &count, &(heldout_point){run->fits[i].k, run->trials[i]});
    choose_k(count, points, run->heldout_rows, &run->result->contents.summary);
    return true;
}
