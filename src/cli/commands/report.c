#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "cli/results/report_page.h"
#include "cli/results/topic_json.h"
#include "cli/sources.h"
#include "cli/user_text.h"
#include "io/stored/sweep.h"
#include "solver/solver.h"

#include <string.h>

/* The page holds more terms than it shows, for its search, within a bound on its size. */
enum { SEARCHED_TERMS = 50, SEARCHED_TERMS_IN_ALL = 40000, HISTORY_POINTS = 250 };

typedef struct {
    const char *output;
    int top, documents;
    input_options reading;
} report_settings;

#define FIELD(name) offsetof(report_settings, name)
static const option_row report_options[] = {
    {"output", OPTION_TEXT, FIELD(output), "FILE", .help = "the HTML page to write", .letter = 'o',
     .required = true},
    {"top", OPTION_POSITIVE, FIELD(top), "N", .help = "terms on each topic's card (default 10)"},
    {"documents", OPTION_COUNT, FIELD(documents), "N",
     .help = "documents on each topic's card (default 3)"},
    {0}};

static const option_group groups[] = {
    {"Report", report_options}, READING_GROUP(FIELD(reading)), {0}};

static void set_defaults(void *settings) {
    *(report_settings *)settings = (report_settings){.top = 10, .documents = 3};
}

static list_lengths lengths_for(const report_settings *settings, int64_t topics) {
    int64_t searched = min64(SEARCHED_TERMS, SEARCHED_TERMS_IN_ALL / max64(topics, 1));
    return (list_lengths){(int)max64(settings->top, searched), settings->top, settings->documents};
}

/* The first iterations, where the loss moves most, then evenly spaced ones, and the last. */
static json_t *history_json(const model_file *model, parnmf_error *error) {
    int count = 0;
    SCOPED parnmf_progress *history = model_read_history(model, &count, error);
    json_t *records = json_array();
    for (int i = 0; history && i < count; i++) {
        parnmf_progress p = history[i];
        if (i < HISTORY_POINTS || i % divide_up(count, HISTORY_POINTS) == 0 || i == count - 1)
            json_array_append_new(records,
                                  json_pack("{si so? so? so?}", "iteration", p.iteration, "seconds",
                                            json_real(p.seconds), "loss", json_real(p.loss),
                                            "relative_error", json_real(p.relative_error)));
    }
    return records;
}

static json_t *page_data(const char *path, int64_t rows, int64_t cols, parnmf_loss loss, int top) {
    const char *slash = strrchr(path, '/');
    return json_pack("{so sI sI ss si s[]}", "file", json_text(slash ? slash + 1 : path), "rows",
                     (json_int_t)rows, "cols", (json_int_t)cols, "loss", loss_names[loss], "top",
                     top, "models");
}

static json_t *model_data(session *s, const report_settings *settings) {
    SCOPED_BY(scanned_model_close) scanned_model model = {0};
    const model_file *file = &model.file;
    if (!scanned_model_open(s->comm, s->operands[0], false, &model, &s->error))
        return NULL;
    json_t *data = page_data(s->operands[0], file->rows, file->cols, file->loss, settings->top);
    json_array_append_new(
        json_object_get(data, "models"),
        describe_model_topics(s, &model, lengths_for(settings, file->k), &settings->reading));
    json_object_set_new(data, "history", history_json(file, &s->error));
    json_object_set(data, "attributes", file->attributes);
    return data;
}

static json_t *sweep_data(session *s, const report_settings *settings) {
    const char *path = s->operands[0];
    SCOPED_BY(sweep_file_free) sweep_file sweep = {0};
    if (!sweep_read(s->comm, path, &sweep, &s->error))
        return NULL;
    const k_summary *end = sweep.summary.ks + sweep.summary.count;
    int64_t topics = 0;
    for (const k_summary *at = sweep.summary.ks; at < end; at++)
        topics += at->k;
    json_t *data = page_data(path, sweep.rows, sweep.cols, sweep.loss, settings->top);
    for (const k_summary *at = sweep.summary.ks; at < end && !failed(&s->error); at++) {
        SCOPED_BY(sweep_components_close) sweep_components components = {0};
        if (sweep_components_open(s->comm, path, at->k, sweep.cols, &components, &s->error))
            json_array_append_new(json_object_get(data, "models"),
                                  describe_components(s, components.source, at->components,
                                                      &sweep.column_names,
                                                      lengths_for(settings, topics)));
    }
    json_object_set_new(data, "sweep", sweep_summary_json(&sweep.summary));
    return data;
}

static bool run_report(session *s, const void *chosen) {
    const report_settings *settings = chosen;
    bool of_sweep = kind_of_file(s->comm, s->operands[0]) == STORED_SWEEP;
    if (of_sweep && s->operand_count > 1)
        return fail(&s->error, PARNMF_BAD_ARGUMENT,
                    "a sweep's report takes no corpus; for coherence, run 'consensus' first");
    SCOPED_BY(release_output) output out = {0};
    if (!protect_sources(s, settings->output) ||
        !claim_output(s, settings->output, s->force, &settings->reading, &out))
        return false;
    json_auto_t *data = of_sweep ? sweep_data(s, settings) : model_data(s, settings);
    if (s->rank == 0 && !failed(&s->error))
        write_report_page(&out, data, &s->error);
    if (!output_commit(&out, &s->error))
        return false;
    print_result(s, "Wrote %s\n", settings->output);
    print_json(s, json_pack("{so}", "output", json_text(settings->output)));
    return true;
}

const command report_command = {.name = "report",
                                .usage = "MODEL [INPUT...] -o report.html | SWEEP -o report.html",
                                .summary = "Show a model or a sweep as one HTML page.",
                                .min_operands = 1,
                                .groups = groups,
                                .settings_size = sizeof(report_settings),
                                .set_defaults = set_defaults,
                                .run = run_report};
