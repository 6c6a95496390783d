#include "cli/results/export.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/sources.h"
#include "cli/user_text.h"

#include <string.h>

#define FIELD(name) offsetof(export_settings, name)
static const option_row export_options[] = {
    {"output", OPTION_TEXT, FIELD(output), "PATH", .letter = 'o', .required = true,
     .help = "an .h5ad file, or a folder for tab-separated tables"},
    {0}};
static const option_row table_options[] = {
    {"top", OPTION_POSITIVE, FIELD(top), "N", .help = "terms for each topic (default 20)"},
    {"document-topics", OPTION_POSITIVE, FIELD(document_topics), "N",
     .help = "topics for each document (default 3)"},
    {"factors", OPTION_FLAG, FIELD(factors), .help = "also write all of W and H"},
    {0}};

static const option_group groups[] = {{"Output", export_options}, {"Tables", table_options}, {0}};

static void set_defaults(void *settings) {
    *(export_settings *)settings = (export_settings){.top = 20, .document_topics = 3};
}

static bool check_extension(const char *path, parnmf_error *error) {
    bool is_file = foreign_extension(path) || is_named_as(path, "h5") || is_named_as(path, "txt");
    return !is_file || is_named_as(path, "h5ad") ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "export writes an .h5ad file or a folder of tables, not a %s file",
                strrchr(path, '.'));
}

static bool run_export(session *s, const void *chosen) {
    const export_settings *settings = chosen;
    SCOPED_BY(scanned_model_close) scanned_model model = {0};
    if (!check_extension(settings->output, &s->error) || !protect_sources(s, settings->output) ||
        !scanned_model_open(s->comm, s->operands[0], true, &model, &s->error))
        return false;
    if (model.file.kind == STORED_CHECKPOINT)
        return fail(&s->error, PARNMF_BAD_INPUT,
                    "%s is a checkpoint, whose weights are not in the input's units; finish the "
                    "fit first, or look at it with 'topics' or 'report'",
                    s->operands[0]);
    json_auto_t *tables = json_array();
    if (!(is_named_as(settings->output, "h5ad") ? export_anndata(s, &model, settings->output)
                                                : export_tables(s, &model, settings, tables)))
        return false;
    print_result(s, "Wrote %s", settings->output);
    for (size_t i = 0; i < json_array_size(tables); i++)
        print_result(s, "%s %s", i ? "," : ":", json_string_value(json_array_get(tables, i)));
    print_result(s, "\n");
    print_json(s, json_pack("{so sO}", "output", json_text(settings->output), "tables", tables));
    return true;
}

const command export_command = {.name = "export",
                                .usage = "MODEL -o OUT.h5ad | -o DIR",
                                .summary = "Write a model as tables, or as an AnnData file.",
                                .min_operands = 1,
                                .max_operands = 1,
                                .groups = groups,
                                .settings_size = sizeof(export_settings),
                                .set_defaults = set_defaults,
                                .run = run_export};
