#include "analysis/weights_source.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_options.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "comm/collective.h"
#include "io/stored/model.h"
#include "solver/solver.h"

enum { AS_THE_MODEL = -1 };

typedef struct {
    const char *output;
    double tol;
    int max_iter, precision;
    input_options input;
} transform_settings;

#define FIELD(name) offsetof(transform_settings, name)

static const option_row options[] = {
    {"output", OPTION_TEXT, FIELD(output), "FILE", .letter = 'o', .required = true,
     .help = "the HDF5 file to write, with /W and /row_names"},
    {"tol", OPTION_AMOUNT, FIELD(tol), "T", .help = "relative tolerance of each row"},
    {"max-iter", OPTION_COUNT, FIELD(max_iter), "N", .help = "the most iterations for a row"},
    {"precision", OPTION_CHOICE, FIELD(precision), .choices = precision_names,
     .help = "of the weights (default: the model's)"},
    {0}};

static const option_group groups[] = {{"Options", options}, READING_GROUP(FIELD(input)), {0}};

static void set_defaults(void *settings) {
    parnmf_options defaults = parnmf_default_options();
    *(transform_settings *)settings = (transform_settings){
        .tol = defaults.tol, .max_iter = defaults.max_iter, .precision = AS_THE_MODEL};
}

typedef struct {
    session *s;
    const transform_settings *settings;
    output out;
    model_file model;
    dataset data;
    int64_t matched;
    double *h, *linear, *quadratic;
} transform_run;

static void transform_run_free(transform_run *run) {
    free(run->h);
    free(run->linear);
    free(run->quadratic);
    dataset_free(&run->data);
    model_close(&run->model);
    release_output(&run->out);
}

static bool open_files(transform_run *run) {
    session *s = run->s;
    if (!claim_output(s, run->settings->output, s->force, &run->settings->input, &run->out) ||
        !model_open(s->comm, s->operands[0], &run->model, &s->error))
        return false;
    return run->model.kind != STORED_CHECKPOINT ||
           fail(&s->error, PARNMF_BAD_INPUT,
                "%s is a checkpoint, whose parts have no scale yet; finish the fit first",
                s->operands[0]);
}

static bool read_new_rows(transform_run *run) {
    session *s = run->s;
    SCOPED_BY(dataset_free) dataset trained = {0};
    model_read_training(&run->model, &trained, &s->error);
    if (!agree(s->comm, &s->error) ||
        !input_read_like(s->comm, s->threads, s->operand_count - 1, s->operands + 1,
                         &run->settings->input, &trained, &run->data, &run->matched, &s->error))
        return false;
    say_notes(s, &run->data.notes);
    return true;
}

static bool read_parts(transform_run *run, parnmf_parts *parts) {
    session *s = run->s;
    const model_file *model = &run->model;
    range own = even_share(model->cols, s->ranks, s->rank);
    run->linear = model_read_penalty(model, false, &s->error);
    run->quadratic = model_read_penalty(model, true, &s->error);
    run->h = allocate(own.count * model->k, sizeof *run->h, &s->error);
    model_read_factor(model, PARNMF_H, own, run->h, &s->error);
    *parts = (parnmf_parts){
        model->k, model->loss, {own.first, own.count, run->h}, run->linear, run->quadratic};
    return agree(s->comm, &s->error);
}

static parnmf_options solving_options(const transform_run *run) {
    const transform_settings *settings = run->settings;
    parnmf_options trained = parnmf_default_options(), solving = trained;
    fitting_options_from_json(run->model.attributes, &trained);
    solving.tol = settings->tol;
    solving.max_iter = settings->max_iter;
    solving.threads = run->s->threads;
    solving.precision = settings->precision == AS_THE_MODEL ? trained.precision
                                                            : (parnmf_precision)settings->precision;
    return solving;
}

static json_t *result_attributes(const transform_run *run, const parnmf_options *solving,
                                 const transform_summary *summary) {
    return json_pack("{so* so* sI sI sI sf si ss}", "loss", json_real(summary->loss),
                     "relative_error", json_real(summary->relative_error), "unconverged_rows",
                     (json_int_t)summary->unconverged_rows, "matched_columns",
                     (json_int_t)run->matched, "nnz", (json_int_t)run->data.block.entries, "tol",
                     solving->tol, "max_iter", solving->max_iter, "precision",
                     precision_names[solving->precision]);
}

/* The rows are solved as they are written. */
static bool solve_and_write(transform_run *run, const parnmf_parts *parts,
                            transform_summary *summary, double *solving_seconds) {
    session *s = run->s;
    parnmf_options solving = solving_options(run);
    SCOPED_BY(weights_solver_free) weights_solver weights = {&run->data.block, parts, &solving};
    model_contents contents = {STORED_WEIGHTS,
                               parts->k,
                               parts->loss,
                               model_precision(&run->data.block, solving.precision, s->threads),
                               .w = source_by_solving(&weights),
                               .data = &run->data};
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!h5_create(s->comm, run->out.temporary, run->out.path, &file, &s->error) ||
        !model_write(&file, &contents, NULL, &s->error))
        return false;
    *summary = weights.summary;
    *solving_seconds = weights.seconds;
    return h5_write_attributes(&file, "/", result_attributes(run, &solving, summary), &s->error) &&
           h5_finish(&file, &s->error) && output_commit(&run->out, &s->error);
}

static void print_summary(const transform_run *run, const transform_summary *summary) {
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
                     (long long)summary->unconverged_rows, run->settings->max_iter);
}

static bool transform(session *s, const void *settings) {
    SCOPED_BY(transform_run_free) transform_run run = {s, settings};
    parnmf_parts parts;
    transform_summary summary;
    double begun = clock_seconds();
    if (!open_files(&run) || !read_new_rows(&run) || !read_parts(&run, &parts))
        return false;
    double read = clock_seconds(), solving = 0;
    if (!solve_and_write(&run, &parts, &summary, &solving))
        return false;
    print_summary(&run, &summary);
    json_t *result =
        s->json && s->rank == 0 ? model_describe(MPI_COMM_SELF, run.out.path, &s->error) : NULL;
    json_object_set_new(result, "seconds",
                        json_pack("{sfsfsfsf}", "read", read - begun, "solve", solving, "write",
                                  clock_seconds() - read - solving, "total",
                                  clock_seconds() - begun));
    if (result)
        print_json(s, result);
    return agree(s->comm, &s->error);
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
