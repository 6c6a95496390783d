#include "analysis/weights_source.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_input.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "cli/results/stored_result.h"
#include "cli/sources.h"
#include "comm/collective.h"
#include "io/stored/model.h"
#include "solver/solver.h"

enum { AS_THE_MODEL = -1 };

typedef struct {
    const char *output;
    parnmf_options solving;
    int precision;
    input_options input;
} transform_settings;

#define FIELD(name) offsetof(transform_settings, name)

static const option_row options[] = {
    {"output", OPTION_TEXT, FIELD(output), "FILE", .letter = 'o', .required = true,
     .help = "the HDF5 file to write, with /W and /row_names"},
    {"tol", OPTION_AMOUNT, FIELD(solving.tol), "T", .help = "relative tolerance of each row"},
    {"max-iter", OPTION_COUNT, FIELD(solving.max_iter), "N",
     .help = "the most iterations for a row"},
    {"precision", OPTION_CHOICE, FIELD(precision), .choices = precision_names,
     .help = "of the weights (default: the model's)"},
    {0}};

static const option_group groups[] = {{"Options", options}, READING_GROUP(FIELD(input)), {0}};

static void set_defaults(void *settings) {
    *(transform_settings *)settings =
        (transform_settings){.solving = parnmf_default_options(), .precision = AS_THE_MODEL};
}

typedef struct {
    session *s;
    const transform_settings *settings;
    output out;
    model_file model;
    dataset data;
    int64_t matched;
    loaded_components h;
    parnmf_options solving;
    weights_solver weights;
} transform_run;

static void transform_run_free(transform_run *run) {
    weights_solver_free(&run->weights);
    loaded_components_free(&run->h);
    dataset_free(&run->data);
    model_close(&run->model);
    release_output(&run->out);
}

static bool open_files(transform_run *run) {
    session *s = run->s;
    if (!protect_sources(s, run->settings->output) ||
        !claim_output(s, run->settings->output, s->force, &run->settings->input, &run->out) ||
        !check_output_name(&run->out, "h5", &s->error) ||
        !model_open(s->comm, s->operands[0], &run->model, &s->error))
        return false;
    return run->model.kind != STORED_CHECKPOINT ||
           fail(&s->error, PARNMF_BAD_INPUT,
                "%s is a checkpoint, whose parts have no scale yet; finish the fit first",
                s->operands[0]);
}

static bool read_rows_and_components(transform_run *run) {
    session *s = run->s;
    if (read_like_model(s, &run->model, &run->settings->input, &run->data, &run->matched))
        model_read_components(&run->model, &run->h, &s->error);
    return agree(s->comm, &s->error);
}

static parnmf_precision choose_precision(const transform_run *run) {
    int precision = run->settings->precision;
    if (precision == AS_THE_MODEL)
        precision = choice_of(run->model.attributes, "precision", precision_names);
    return precision == PARNMF_DOUBLE ? PARNMF_DOUBLE : PARNMF_SINGLE;
}

static json_t *result_attributes(const transform_run *run) {
    const transform_summary *summary = &run->weights.summary;
    return json_pack("{so* so* sI sI sI sf si ss so}", "loss", json_real(summary->loss),
                     "relative_error", json_real(summary->relative_error), "unconverged_rows",
                     (json_int_t)summary->unconverged_rows, "matched_columns",
                     (json_int_t)run->matched, "nnz", (json_int_t)run->data.block.entries, "tol",
                     run->solving.tol, "max_iter", run->solving.max_iter, "precision",
                     precision_names[run->solving.precision], "inputs", operands_json(run->s, 1));
}

/* The rows are solved as they are written. */
static bool solve_and_write(transform_run *run) {
    session *s = run->s;
    const row_block *x = &run->data.block;
    run->solving.threads = s->threads;
    run->solving.precision = choose_precision(run);
    run->weights = (weights_solver){x, &run->h.components, &run->solving};
    model_contents contents = {STORED_WEIGHTS,
                               run->model.k,
                               run->model.loss,
                               model_precision(x, run->solving.precision, s->threads),
                               .w = source_by_solving(&run->weights),
                               .data = &run->data};
    SCOPED_BY(h5_close) h5_file file = {0};
    return h5_create(s->comm, run->out.temporary, run->out.path, &file, &s->error) &&
           model_write(&file, &contents, NULL, &s->error) &&
           h5_write_attributes(&file, "/", result_attributes(run), &s->error) &&
           h5_finish(&file, &s->error) && output_commit(&run->out, &s->error);
}

static void print_summary(const transform_run *run) {
    const transform_summary *summary = &run->weights.summary;
    const session *s = run->s;
    print_result(s, "Weights         %s: %lld x %d\n", run->out.path,
                 (long long)run->data.block.rows, run->model.k);
    print_result(s, "Columns         matched %lld of the model's %lld\n", (long long)run->matched,
                 (long long)run->model.cols);
    if (run->model.loss == PARNMF_KL)
        print_result(s, "KL divergence   %.9g\n", summary->loss);
    print_result(s, "Relative error  %.6g\n", summary->relative_error);
    if (summary->unconverged_rows > 0)
        print_result(s, "Not converged   %lld rows, at --max-iter %d\n",
                     (long long)summary->unconverged_rows, run->solving.max_iter);
}

static bool transform(session *s, const void *given) {
    const transform_settings *settings = given;
    SCOPED_BY(transform_run_free) transform_run run = {s, settings, .solving = settings->solving};
    double begun = clock_seconds();
    if (!open_files(&run) || !read_rows_and_components(&run))
        return false;
    double read = clock_seconds() - begun;
    if (!solve_and_write(&run))
        return false;
    print_summary(&run);
    double solve = run.weights.seconds, total = clock_seconds() - begun;
    return print_stored_result(s, run.out.path,
                               json_pack("{s{sf sf sf sf}}", "seconds", "read", read, "solve",
                                         solve, "write", total - read - solve, "total", total));
}

const command transform_command = {.name = "transform",
                                   .usage = "MODEL INPUT... -o FILE",
                                   .summary =
                                       "Find the weights W of new rows under a model's parts.",
                                   .min_operands = 2,
                                   .groups = groups,
                                   .settings_size = sizeof(transform_settings),
                                   .set_defaults = set_defaults,
                                   .run = transform};
