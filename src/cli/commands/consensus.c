#include "analysis/consensus.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_input.h"
#include "cli/fitting/fitting_options.h"
#include "cli/outputs.h"
#include "cli/results/topic_table.h"
#include "cli/sweeping/sweep_run.h"
#include "comm/collective.h"
#include "io/stored/model.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int k;
    const char *output;
} consensus_settings;

static const option_row consensus_options[] = {
    {"k", OPTION_COUNT, offsetof(consensus_settings, k), "K", .letter = 'k',
     .help = "one of the sweep's k (default: the suggested one)"},
    {"output", OPTION_TEXT, offsetof(consensus_settings, output), "MODEL", .letter = 'o',
     .required = true, .help = "the model file to write"},
    {0}};

typedef struct {
    session *s;
    const char *path; /* of the sweep */
    output out;
    sweep_file sweep;
    const k_summary *at;
    parnmf_options options;
    dataset data;
    consensus_model model;
} consensus_run;

static void consensus_run_free(consensus_run *run) {
    consensus_free(&run->model);
    dataset_free(&run->data);
    sweep_file_free(&run->sweep);
    release_output(&run->out);
}

static bool choose_summary(consensus_run *run, int asked) {
    const sweep_summary *summary = &run->sweep.summary;
    run->at = sweep_summary_at(summary, asked ? asked : summary->suggested_k);
    if (run->at)
        return true;
    char tried[256] = "";
    for (int i = 0; i < summary->count; i++)
        snprintf(strchr(tried, '\0'), sizeof tried - strlen(tried), "%s%d", i ? ", " : "",
                 summary->ks[i].k);
    if (asked)
        return fail(&run->s->error, PARNMF_BAD_ARGUMENT, "%s has no fits at k=%d; it has %s",
                    run->path, asked, tried);
    return fail(&run->s->error, PARNMF_BAD_ARGUMENT, "%s suggests no k; give -k, one of %s",
                run->path, tried);
}

/* The command that made the sweep, parsed again for how it read its input. */
typedef struct {
    session s;
    sweep_settings settings;
    char **words;
    char **paths; /* those that had to be made whole */
    int path_count;
} earlier_command;

static void earlier_command_free(earlier_command *earlier) {
    for (int i = 0; i < earlier->path_count; i++)
        free(earlier->paths[i]);
    free(earlier->paths);
    free(earlier->words);
}

/* A relative path means what it did in the sweep's folder. Failing that, all may have moved here.
 */
static char *seen_from(const char *folder, const char *path, earlier_command *earlier) {
    if (!path || *path == '/')
        return (char *)path;
    char *whole = format_text(&earlier->s.error, "%s/%s", folder, path);
    earlier->paths[earlier->path_count++] = whole;
    return whole && access(whole, F_OK) == 0 ? whole : (char *)path;
}

static bool parse_earlier_command(const consensus_run *run, earlier_command *earlier) {
    const name_list *stored = &run->sweep.command;
    session *s = &earlier->s;
    input_options *input = &earlier->settings.input;
    const char **files[] = {&input->vocab, &input->row_names, &input->prepare.stop_words};
    int count = (int)stored->count - 1;
    earlier->words = allocate_zeroed(count + 1, sizeof(char *), &s->error);
    earlier->paths = allocate(count + LENGTH_OF(files), sizeof(char *), &s->error);
    if (failed(&s->error))
        return false;
    for (int i = 0; i < count; i++)
        earlier->words[i] = stored->text + stored->starts[i + 1];
    bool helped = false;
    if (!parse_options(&sweep_command, count, earlier->words, s, &earlier->settings, &helped))
        return false;
    for (int i = 0; i < LENGTH_OF(files); i++)
        *files[i] = seen_from(names_get(stored, 0), *files[i], earlier);
    for (int i = 0; i < s->operand_count; i++)
        s->operands[i] = seen_from(names_get(stored, 0), s->operands[i], earlier);
    return !failed(&s->error);
}

static void choose_inputs(const consensus_run *run, session *reading) {
    session *s = run->s;
    if (s->operand_count > 1) {
        reading->operand_count = s->operand_count - 1;
        reading->operands = s->operands + 1;
        return;
    }
    for (int i = 0; i < reading->operand_count; i++)
        if (access(reading->operands[i], F_OK) != 0)
            record_failure(&reading->error, PARNMF_IO_ERROR,
                           "the sweep's input %s: %s; name it after %s, since W is fitted to it",
                           reading->operands[i], strerror(errno), run->path);
}

static bool read_earlier_input(consensus_run *run, earlier_command *earlier) {
    session *reading = &earlier->s;
    if (parse_earlier_command(run, earlier))
        choose_inputs(run, reading);
    reading->threads = run->s->threads;
    reading->quiet = run->s->quiet;
    if (!agree(reading->comm, &reading->error))
        return false;
    for (int i = 0; i < reading->operand_count; i++)
        output_protect(&run->out, reading->operands[i], &reading->error);
    return input_protect(&earlier->settings.input, &run->out, &reading->error) &&
           !failed(&reading->error) &&
           read_for_fitting(reading, &earlier->settings.input, run->options.loss, &run->data);
}

static bool read_input(consensus_run *run) {
    session *s = run->s;
    SCOPED_BY(earlier_command_free) earlier_command earlier = {*s};
    if (!read_earlier_input(run, &earlier)) {
        s->error = earlier.s.error;
        return false;
    }
    char difference[400];
    json_auto_t *input = json_object();
    if (!identify_dataset(s, &run->data, input))
        return false;
    /* It names files by paths that may have changed. The fingerprints cover its effect. */
    json_object_del(input, "preparation");
    return !find_difference(run->sweep.job, input, difference, sizeof difference) ||
           fail(&s->error, PARNMF_BAD_INPUT, "the input is not the one that %s was made from: %s",
                run->path, difference);
}

static bool load_parts(consensus_run *run) {
    session *s = run->s;
    consensus_model *model = &run->model;
    int k = run->at->k;
    SCOPED_BY(sweep_parts_close) sweep_parts parts = {0};
    if (!sweep_parts_open(s->comm, run->path, k, run->sweep.cols, &parts, &s->error))
        return false;
    *model = (consensus_model){k, parts.source.own};
    model->h = allocate(model->columns.count * k, sizeof *model->h, &s->error);
    model->stability = allocate(k, sizeof *model->stability, &s->error);
    model->penalty = sweep_read_penalty(&parts, &s->error);
    if (!failed(&s->error) &&
        parts.source.get(parts.source.context, model->columns, model->h, &s->error))
        memcpy(model->stability, run->at->parts, (size_t)k * sizeof *model->stability);
    return agree(s->comm, &s->error);
}

static json_t *model_attributes_of(const consensus_run *run) {
    const k_summary *at = run->at;
    json_t *all = json_pack(
        "{so* so* si ss si ss so* so* so* so*}", "loss", json_real(run->model.fit.loss),
        "relative_error", json_real(run->model.fit.relative_error), "iterations", 0, "stop_reason",
        stop_reason_names[at->unconverged || run->model.fit.unconverged_rows ? PARNMF_MAX_ITER
                                                                             : PARNMF_CONVERGED],
        "restarts", run->sweep.summary.restarts, "verdict", verdict_names[at->verdict], "stability",
        json_real(at->stability), "silhouette", json_real(at->silhouette), "weight_spread",
        json_real(at->weight_spread), "best_restart_error", json_real(at->best_error));
    json_object_update_missing(all, run->sweep.job);
    return all;
}

static bool write_model(consensus_run *run) {
    session *s = run->s;
    const consensus_model *model = &run->model;
    const row_block *x = &run->data.block;
    held_rows w = {{x->first_row, x->local.rows, model->w}, model->k};
    held_rows h = {{model->columns.first, model->columns.count, model->h}, model->k};
    model_contents contents = {STORED_MODEL,
                               model->k,
                               run->options.loss,
                               model_precision(x, run->options.precision, s->threads),
                               .w = source_in_memory(s->comm, x->rows, &w),
                               .h = source_in_memory(s->comm, x->cols, &h),
                               .data = &run->data,
                               .linear = model->penalty,
                               .quadratic = model->penalty + model->k};
    json_auto_t *attributes = model_attributes_of(run);
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(s->comm, run->out.temporary, run->out.path, &file, &s->error) &&
           model_write(&file, &contents, attributes, &s->error) &&
           write_part_stability(&file, "stability", model->k, model->stability, &s->error) &&
           h5_finish(&file, &s->error) && output_commit(&run->out, &s->error);
}

static bool print_summary(const consensus_run *run) {
    session *s = run->s;
    print_result(s, "Model           %s: %lld x %lld, k = %d\n", run->out.path,
                 (long long)run->data.block.rows, (long long)run->data.block.cols, run->at->k);
    print_result(s, "Restarts        %d: %s\n", run->sweep.summary.restarts,
                 verdict_names[run->at->verdict]);
    print_result(s, "Relative error  %.6g (the best restart's was %.6g)\n",
                 run->model.fit.relative_error, run->at->best_error);
    json_t *result = s->json ? model_describe(s->comm, run->out.path, &s->error) : NULL;
    if (result)
        print_json(s, result);
    return agree(s->comm, &s->error) && show_first_topics(s, run->out.path);
}

static bool consensus(session *s, const void *given) {
    const consensus_settings *settings = given;
    SCOPED_BY(consensus_run_free)
    consensus_run run = {s, s->operands[0], .options = parnmf_default_options()};
    if (!sweep_read(s->comm, run.path, &run.sweep, &s->error) ||
        !choose_summary(&run, settings->k) ||
        !claim_output(s, settings->output, s->force, NULL, &run.out))
        return false;
    fitting_options_from_json(run.sweep.job, &run.options);
    run.options.threads = s->threads;
    return read_input(&run) && load_parts(&run) &&
           consensus_refit(&run.data.block, &run.options, &run.model, &s->error) &&
           write_model(&run) && print_summary(&run);
}

const command consensus_command = {
    .name = "consensus",
    .usage = "SWEEP [INPUT...] [-k K] -o MODEL",
    .summary = "Make one model from a sweep: median parts, W refitted.",
    .min_operands = 1,
    .groups = (const option_group[]){{"Consensus", consensus_options}, {0}},
    .settings_size = sizeof(consensus_settings),
    .run = consensus};
