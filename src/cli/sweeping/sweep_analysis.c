/* From the kept fits to the sweep file, one k at a time. Each rank takes a share of the columns. */
#include "cli/sweeping/sweep_run.h"

#include "analysis/choice_of_k.h"
#include "analysis/stability.h"
#include "base/clock.h"
#include "cli/sources.h"
#include "comm/collective.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int count;
    restart_record *runs;
} restart_list;

static void restart_list_free(restart_list *list) {
    for (int r = 0; list->runs && r < list->count; r++)
        restart_record_free(&list->runs[r]);
    free(list->runs);
}

static bool analyze_k(const sweep_run *run, const h5_file *file, int k, k_summary *summary) {
    session *s = run->s;
    SCOPED_BY(restart_list_free) restart_list list = {run->extent.restarts};
    list.runs = allocate_zeroed(list.count, sizeof *list.runs, &s->error);
    int64_t columns = even_share(run->kept.cols, s->ranks, s->rank).count;
    SCOPED float *consensus = allocate(k * columns, sizeof *consensus, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    for (int r = 0; r < list.count; r++)
        if (!read_kept_restart(s->comm, &run->kept, (fit_id){FIT_RESTART, k, r}, &list.runs[r],
                               &s->error))
            return false;
    return summarize_restarts(s->comm, s->threads, k, list.count, list.runs, summary, consensus,
                              &s->error) &&
           sweep_write_components(file, k, run->kept.cols, consensus,
                                  &list.runs[summary->best_restart], &s->error);
}

static bool compare_trials(const sweep_run *run, sweep_summary *summary) {
    session *s = run->s;
    SCOPED heldout_point *points = allocate(run->fit_count, sizeof *points, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    int count = 0;
    for (int64_t i = run->fit_count - 1; i >= 0; i--) {
        heldout_point point = {run->fits[i].k};
        if (run->fits[i].kind != FIT_TRIAL)
            continue;
        if (!read_kept_trial(s->comm, &run->kept, run->fits[i], &point.trial, &s->error))
            return false;
        add_heldout_point(points, &count, &point);
    }
    choose_k(count, points, run->heldout_rows, summary);
    return true;
}

static bool record_command(const session *s, name_list *words, parnmf_error *error) {
    SCOPED char *folder = get_current_dir_name();
    if (!folder)
        return fail(error, PARNMF_IO_ERROR, "the current folder: %s", strerror(errno));
    names_append(words, folder, strlen(folder), error);
    for (int i = 0; i < s->word_count; i++)
        names_append(words, s->words[i], strlen(s->words[i]), error);
    return !failed(error);
}

static bool begin_result(sweep_run *run) {
    session *s = run->s;
    sweep_file *result = &run->result;
    sweep_file_free(result);
    *result = (sweep_file){run->kept.rows, run->kept.cols, run->options.loss,
                           run->data.column_names, json_incref(run->job)};
    run->data.column_names = (name_list){0};
    sweep_summary *summary = &result->summary;
    *summary = (sweep_summary){.restarts = run->extent.restarts, .trials = run->extent.trials};
    summary->ks = allocate_zeroed(run->greatest_k, sizeof *summary->ks, &s->error);
    record_command(s, &result->command, &s->error);
    return agree(s->comm, &s->error);
}

bool analyze_and_write(sweep_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    sweep_summary *summary = &run->result.summary;
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!begin_result(run) ||
        !h5_create(s->comm, run->out.temporary, run->out.path, &file, &s->error))
        return false;
    for (int k = run->least_k; k <= run->greatest_k; k++)
        if (run->extent.ks.has[k] && !analyze_k(run, &file, k, &summary->ks[summary->count++]))
            return false;
    bool written = compare_trials(run, summary) && sweep_write(&file, &run->result, &s->error) &&
                   h5_write_attributes(&file, "/", json_pack("{so}", "inputs", operands_json(s, 0)),
                                       &s->error) &&
                   h5_finish(&file, &s->error) && output_commit(&run->out, &s->error);
    run->analysis_seconds = clock_seconds() - begun;
    return written;
}
