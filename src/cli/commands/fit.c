#include "base/clock.h"
#include "cli/commands.h"
#include "cli/fitting/fit_run.h"
#include "cli/fitting/fitting_input.h"
#include "cli/fitting/fitting_options.h"
#include "cli/fitting/memory_check.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "cli/results/first_topics.h"
#include "comm/collective.h"

#include <malloc.h>

#define FIELD(name) offsetof(fit_settings, name)

static const option_row output_option[] = {{"output", OPTION_TEXT, FIELD(output), "MODEL",
                                            .letter = 'o', .required = true,
                                            .help = "the model file to write"},
                                           {0}};

static const option_row start_and_bound_options[] = {
    {"init-from", OPTION_TEXT, FIELD(start.path), "FILE",
     .help = "start from /W and /H of an HDF5 file, or from /H if it has no /W"},
    {"h-only", OPTION_FLAG, FIELD(start.h_only),
     .help = "with --init-from, pass over /W: it may be of other rows"},
    {"svd-bound", OPTION_FLAG, FIELD(fitting.svd_bound),
     .help = "also find the least error of any matrix of rank K"},
    {0}};

static const option_group groups[] = {{"Required", k_option, FIELD(fitting)},
                                      {"Output", output_option},
                                      {"Fitting", fitting_options, FIELD(fitting)},
                                      {"Start and bound", start_and_bound_options},
                                      {"Checkpoints", checkpoint_option, FIELD(checkpoint_every)},
                                      {"Deadline", time_limit_option, FIELD(time_limit)},
                                      READING_GROUPS(FIELD(input)),
                                      {0}};

static void set_defaults(void *settings) {
    *(fit_settings *)settings = (fit_settings){.fitting = parnmf_default_options(),
                                               .checkpoint_every = DEFAULT_CHECKPOINT_SECONDS};
}

static bool check_settings(fit_run *run) {
    session *s = run->s;
    start_file start = run->settings->start;
    if (start.h_only && !start.path)
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "--h-only needs --init-from");
    if (start.path && run->options.init != PARNMF_INIT_AUTO)
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "give --init or --init-from, not both");
    run->job = fitting_options_to_json(&run->options);
    if (json_object_set_new(run->job, "svd_bound", json_boolean(run->options.svd_bound)) != 0)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the job's description");
    solver_check_options(&run->options, s->ranks, &s->error);
    return agree(s->comm, &s->error);
}

/* Whether an existing model may stay or go is for check_earlier_work to say. */
static bool claim_files(fit_run *run) {
    session *s = run->s;
    const fit_settings *settings = run->settings;
    if (!claim_output(s, settings->output, true, &settings->input, &run->out) ||
        !check_output_name(&run->out, "h5", &s->error) ||
        !output_protect(&run->out, settings->start.path, &s->error) ||
        !checkpoints_open(&run->out, &run->checkpoints, &s->error))
        return false;
    for (int g = 0; g < GENERATIONS; g++) {
        output checkpoint = {s->comm, run->checkpoints.paths[g]};
        if (protect_inputs(s, &settings->input, &checkpoint))
            output_protect(&checkpoint, settings->start.path, &s->error);
    }
    return !failed(&s->error);
}

static bool identify_start(fit_run *run) {
    session *s = run->s;
    start_file start = run->settings->start;
    uint64_t hash = 0;
    if (start.path && !start_file_check(start, &run->data.block, run->options.k, &hash, &s->error))
        return false;
    json_t *fingerprint = start.path ? json_fingerprint(hash) : json_string("none");
    if (json_object_set_new(run->job, "init_from_fingerprint", fingerprint) != 0)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the job's description");
    return agree(s->comm, &s->error);
}

/* A small fit reuses the reader's pages, since fresh ones would take a third of its time. In a
 * large one, freed arrays would add a quarter to the memory. */
static void keep_freed_arrays(bool keep) {
    int largest = keep ? 32 << 20 : 4 << 20;
    mallopt(M_MMAP_THRESHOLD, largest);
    mallopt(M_TRIM_THRESHOLD, 2 * largest);
}

static bool read_input(fit_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    if (!check_reading_memory(s, &run->settings->input, &run->options) ||
        !read_for_fitting(s, &run->settings->input, run->options.loss, &run->data) ||
        !identify_dataset(s, &run->data, run->job) || !identify_start(run))
        return false;
    run->storage = model_precision(&run->data.block, run->options.precision, s->threads);
    run->seconds.read = clock_seconds() - begun;
    return true;
}

static bool set_up_solver(fit_run *run) {
    session *s = run->s;
    if (!check_fit_memory(&run->data.block, 1, &run->options, &s->error))
        return false;
    keep_freed_arrays(run->data.block.entries < LARGE_ENTRIES);
    run->matrix = dist_matrix_create(&run->data.block, true, &run->options, &s->error);
    run->solver = run->matrix ? solver_create(run->matrix, &run->options, &s->error) : NULL;
    if (!run->solver || !resume_if_possible(run))
        return false;
    if (run->resumed_at > 0)
        return true;
    start_file start = run->settings->start;
    return start.path ? start_file_load(s->comm, start, run->options.k, run->solver, &s->error)
                      : solver_start(run->solver, &s->error);
}

static bool write_model(fit_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    model_contents contents = {
        STORED_MODEL,
        run->options.k,
        run->options.loss,
        run->storage,
        .w = source_in_factor(s->comm, run->options.k, solver_factor(run->solver, PARNMF_W)),
        .h = source_in_factor(s->comm, run->options.k, solver_factor(run->solver, PARNMF_H)),
        .data = &run->data,
        .linear = solver_row_penalty(run->solver, false),
        .quadratic = solver_row_penalty(run->solver, true)};
    contents.history = solver_history(run->solver, &contents.history_count);
    json_auto_t *attributes = model_attributes(run);
    if (!attributes)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the model's attributes");
    if (!model_save(&run->out, &contents, attributes, &s->error))
        return false;
    checkpoints_remove(&run->checkpoints);
    run->seconds.write = clock_seconds() - begun;
    return true;
}

static bool end_repeated(fit_run *run) {
    remove_own_checkpoints(run);
    say(run->s, "%s is the finished model of this fit, so there is nothing to do", run->out.path);
    return print_fit_json(run, run->out.path);
}

static bool end_interrupted(fit_run *run) {
    run->s->resumable = true;
    warn(run->s, "stopped %s after iteration %d; run the same command again to go on",
         stop_cause_text(run->stopped), solver_summary(run->solver)->iterations);
    const checkpoints *files = &run->checkpoints;
    if (solver_summary(run->solver)->iterations == 0) /* --max-iter 0 has nothing to save */
        return true;
    return print_fit_json(run, files->paths[files->newest_is_good ? NEWEST : OLDER]);
}

/* The search for the bound cannot be saved. One that runs out of time is left to the next run,
 * which has no iterations to do, and then has to settle for an estimate. */
static bool leaves_bound_to_next_run(const fit_run *run) {
    return run->stopped >= STOP_USR1 || (run->stopped != STOP_NONE && run->saved_at > 0);
}

static bool end_finished(fit_run *run) {
    bool bound = run->options.svd_bound;
    if ((bound && !secure_iterations(run)) || !solver_finish(run->solver, &run->s->error) ||
        (bound && !search_for_bound(run)))
        return false;
    if (bound && leaves_bound_to_next_run(run))
        return end_interrupted(run);
    if (bound && run->stopped != STOP_NONE)
        warn(run->s, "the search for the SVD bound stopped %s, so the model has only an estimate",
             stop_cause_text(run->stopped));
    if (!write_model(run))
        return false;
    print_fit_summary(run);
    return print_fit_json(run, run->out.path) && show_first_topics(run->s, run->out.path);
}

static void fit_run_free(fit_run *run) {
    solver_destroy(&run->solver);
    dist_matrix_destroy(&run->matrix);
    dataset_free(&run->data);
    json_decref(run->job);
    checkpoints_close(&run->checkpoints);
    release_output(&run->out);
}

static bool fit(session *s, const void *given) {
    const fit_settings *settings = given;
    SCOPED_BY(fit_run_free)
    fit_run run = {s, settings, settings->fitting,
                   .deadline = deadline_begin(s, settings->time_limit)};
    run.options.threads = s->threads;
    run.options.monitor = between_iterations;
    run.options.monitor_context = &run;
    /* Earlier work is checked twice: other options are refused without the wait for the input. */
    if (!check_settings(&run) || !claim_files(&run) || !check_earlier_work(&run) ||
        !read_input(&run) || !check_earlier_work(&run))
        return false;
    if (run.out.existed && !s->force)
        return end_repeated(&run);
    if (!set_up_solver(&run) || !iterate(&run))
        return false;
    bool interrupted = solver_summary(run.solver)->stop_reason == PARNMF_INTERRUPTED;
    return interrupted ? end_interrupted(&run) : end_finished(&run);
}

const command fit_command = {.name = "fit",
                             .usage = "INPUT... -k K -o MODEL",
                             .summary = "Factorize a matrix, X ~ W H, and write the model.",
                             .min_operands = 1,
                             .groups = groups,
                             .settings_size = sizeof(fit_settings),
                             .set_defaults = set_defaults,
                             .run = fit};
