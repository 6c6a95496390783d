#include "analysis/consensus.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_options.h"
#include "cli/outputs.h"
#include "cli/results/first_topics.h"
#include "cli/results/stored_result.h"
#include "cli/sources.h"
#include "cli/sweeping/sweep_input.h"
#include "io/stored/model.h"

#include <stdio.h>
#include <string.h>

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
    json_object_set_new(all, "inputs",
                        run->s->operand_count > 1 ? operands_json(run->s, 1)
                                                  : recorded_inputs(run->s));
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
                               .quadratic = model->penalty + model->k,
                               .stability = model->stability};
    json_auto_t *attributes = model_attributes_of(run);
    return model_save(&run->out, &contents, attributes, &s->error);
}

static bool print_summary(const consensus_run *run) {
    session *s = run->s;
    print_result(s, "Model           %s: %lld x %lld, k = %d\n", run->out.path,
                 (long long)run->data.block.rows, (long long)run->data.block.cols, run->at->k);
    print_result(s, "Restarts        %d: %s\n", run->sweep.summary.restarts,
                 verdict_names[run->at->verdict]);
    print_result(s, "Relative error  %.6g (the best restart's was %.6g)\n",
                 run->model.fit.relative_error, run->at->best_error);
    return print_stored_result(s, run->out.path, NULL) && show_first_topics(s, run->out.path);
}

static bool consensus(session *s, const void *given) {
    const consensus_settings *settings = given;
    SCOPED_BY(consensus_run_free)
    consensus_run run = {s, s->operands[0], .options = parnmf_default_options()};
    if (!sweep_read(s->comm, run.path, &run.sweep, &s->error) ||
        !choose_summary(&run, settings->k) || !protect_sources(s, settings->output) ||
        !claim_output(s, settings->output, s->force, NULL, &run.out))
        return false;
    fitting_options_from_json(run.sweep.job, &run.options);
    run.options.threads = s->threads;
    return read_sweep_input(s, &run.sweep, &run.out, &run.data) &&
           check_output_name(&run.out, "h5", &s->error) &&
           sweep_read_consensus(s->comm, run.path, &run.sweep, run.at, &run.model, &s->error) &&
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
