/* The task `report`: one HTML page, which is workflow/page around the result as JSON. */
#include "base/choices.h"
#include "workflow/outputs.h"
#include "workflow/page/page.h"
#include "workflow/results/topics.h"
#include "workflow/sweeping/sweep.h"
#include "workflow/user_text.h"

#include <errno.h>
#include <string.h>

/* The page holds more terms than it shows, for its search, within a bound on its size. */
enum { SEARCHED_TERMS = 50, SEARCHED_TERMS_IN_ALL = 25000, HISTORY_POINTS = 250, PAGE_DIGITS = 7 };

static int shown_terms(const settings *s) {
    return s->top ? s->top : DEFAULT_TOP;
}

static list_lengths lengths_for(const settings *s, int64_t topics) {
    int64_t searched = min64(SEARCHED_TERMS, SEARCHED_TERMS_IN_ALL / max64(topics, 1));
    int terms = (int)max64(shown_terms(s), searched);
    return (list_lengths){terms, terms, s->documents};
}

/* The first iterations, where the loss moves most, then evenly spaced ones, and the last. */
static json_t *history_json(const parnmf_progress *history, int count) {
    json_t *records = json_array();
    for (int i = 0; i < count; i++)
        if (i < HISTORY_POINTS || i % divide_up(count, HISTORY_POINTS) == 0 || i == count - 1)
            json_array_append_new(records, progress_json(history[i]));
    return records;
}

static json_t *page_data(const parnmf_job *job, const char *title, int64_t rows, int64_t cols,
                         parnmf_loss loss) {
    const char *slash = strrchr(title, '/');
    return json_pack("{so sI sI ss si s[]}", "file", json_text(slash ? slash + 1 : title), "rows",
                     (json_int_t)rows, "cols", (json_int_t)cols, "loss", loss_names[loss], "top",
                     shown_terms(&job->settings), "models");
}

static json_t *model_data(parnmf_job *job, parnmf_model *model, const parnmf_input *corpus) {
    const model_contents *contents = &model->contents;
    json_t *data =
        page_data(job, model_title(model), contents->w.length, contents->h.length, contents->loss);
    json_array_append_new(
        json_object_get(data, "models"),
        describe_model_topics(job, model, lengths_for(&job->settings, contents->k), corpus));
    json_object_set_new(data, "history", history_json(contents->history, contents->history_count));
    json_object_set(data, "attributes", model->attributes);
    return data;
}

/* A sweep keeps no recipe, but its identity tells of gene IDs and of the choice of genes. */
static bool is_of_cells(const sweep_contents *sweep) {
    const char *steps = json_string_value(json_object_get(sweep->identity, "preparation"));
    return json_object_get(sweep->identity, "ids_fingerprint") ||
           (steps && strstr(steps, "--variable-genes"));
}

static json_t *sweep_data(parnmf_job *job, const parnmf_sweep *sweep) {
    const sweep_contents *contents = &sweep->contents;
    const k_summary *first = contents->summary.ks, *end = first + contents->summary.count;
    int64_t topics = 0;
    for (const k_summary *at = first; at < end; at++)
        topics += at->k;
    json_t *data =
        page_data(job, sweep_title(sweep), contents->rows, contents->cols, contents->loss);
    for (const k_summary *at = first; at < end && !failed(&job->error); at++)
        json_array_append_new(
            json_object_get(data, "models"),
            describe_sweep_topics(job, contents, at, lengths_for(&job->settings, topics)));
    json_object_set_new(data, "nouns", nouns_json(is_of_cells(contents)));
    json_object_set_new(data, "sweep", sweep_summary_json(&contents->summary));
    return data;
}

/* With no '<' in it, no text in the data can end the element that holds it. */
static int write_data(const char *text, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], (FILE *)out);
    return 0;
}

static bool write_page(const output *out, const json_t *data, parnmf_error *error) {
    FILE *page = fopen(out->temporary, "we");
    bool written = page && fputs((const char *)page_before_data, page) >= 0 &&
                   json_dump_callback(data, write_data, page,
                                      JSON_COMPACT | JSON_REAL_PRECISION(PAGE_DIGITS)) == 0 &&
                   fputs((const char *)page_after_data, page) >= 0 && !ferror(page);
    if (page && fclose(page) != 0)
        written = false;
    return written ||
           fail(error, PARNMF_IO_ERROR, "cannot write %s: %s", out->path, strerror(errno));
}

static bool report(parnmf_job *job, parnmf_model *model, const parnmf_sweep *sweep,
                   const parnmf_input *corpus, const char *path) {
    if (sweep && (corpus || job->settings.details.field_count > 0))
        record_failure(&job->error, PARNMF_BAD_ARGUMENT,
                       "a sweep's report takes no corpus; for texts, coherence and `group_by`, run "
                       "'consensus' first");
    protect_task_input(job, corpus);
    SCOPED_BY(release_output) job_output out = {0};
    if (!(sweep ? sweep_accept(job, sweep) : model_accept(job, model, true)) ||
        !claim_output(job, job->comm, path, job->settings.force, NULL, &out))
        return false;
    json_auto_t *data = sweep ? sweep_data(job, sweep) : model_data(job, model, corpus);
    if (job->rank == 0 && !failed(&job->error))
        write_page(&out.file, data, &job->error);
    job->result = json_pack("{so}", "output", json_text(path));
    return output_commit(&out.file, &job->error);
}

parnmf_status parnmf_run_report(parnmf_job *job, parnmf_model *model, const parnmf_sweep *sweep,
                                const parnmf_input *corpus, const char *path, parnmf_error *error) {
    if (task_begin(job, path && !model != !sweep, "a path, and a model or else a sweep"))
        report(job, model, sweep, corpus, path);
    return task_end(job, error);
}
